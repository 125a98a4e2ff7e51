"""Pretrained wav2vec 2.0, WavLM and Whisper encoders, loaded by transformers and cut to the layers in use.

Each maps waveforms (batch, samples) to all its hidden states: the input of the first layer, then each
layer's output, and last the details, if it takes any.
They run on a clip's true length, with no layer drop and no masking.
"""

from itertools import islice
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from uppsqa_edge.errors import ModelError

from .config import EncoderConfig
from .layers import Block, Convolution, Unfold, capped_gelu, linear, pool
from .spectra import Details, LogMel, Spectrum


class WhisperEncoder(nn.Module):
    positions: Tensor

    def __init__(self, source: Any, config: EncoderConfig, window_seconds: float) -> None:
        super().__init__()
        self.width, self.pool, self.gelu = source.config.d_model, config.pool, nn.GELU()
        self.spectrum: nn.Module = Spectrum()
        self.mel = LogMel(source.config.num_mel_bins)
        self.details = Details(2 * config.pool) if config.details else None
        if config.details:
            self.from_details = linear(torch.zeros(self.width, Details.WIDTH), None)
        self.conv1, self.conv2 = Convolution(source.conv1), Convolution(source.conv2)
        self.capped = capped_gelu(config.ceiling)
        table = source.embed_positions.weight.detach()[: int(window_seconds * 50) // config.pool]
        self.register_buffer("positions", table.clone() if config.positions else table.mean(0, keepdim=True))
        self.blocks = nn.ModuleList(
            Block(s.self_attn, [s.self_attn_layer_norm, s.fc1, s.fc2, s.final_layer_norm], True, config)
            for s in source.layers[: config.layers]
        )

    def forward(self, wave: Tensor, depth: int | None = None) -> list[Tensor]:
        with torch.autocast(wave.device.type, enabled=False):
            real, imaginary = self.spectrum(wave)
            power = real * real + imaginary * imaginary
            mel = self.mel(power)
            details = self.details(wave, real, imaginary, power) if self.details else None
        x = pool(self.gelu(self.conv2(self.capped(self.conv1(mel)))), self.pool)
        if details is not None:
            x = x[:, : details.shape[1]] + self.from_details(details)
        positions = self.positions
        if len(positions) > 1:  # past a window's length, they repeat
            positions = F.embedding(torch.arange(x.shape[1], device=x.device) % len(positions), positions)
        states = [x + positions]
        for block in islice(self.blocks, depth):
            states.append(block(states[-1]))
        return states if details is None else [*states, details]


class FirstLayer(nn.Module):
    """wav2vec's first convolution with its group norm, which normalises each channel over time.

    The output's mean and variance follow from those of the ten input taps, so the norm folds into the
    weights and never touches the large output.
    """

    def __init__(self, source: Any) -> None:
        super().__init__()
        self.unfold = Unfold(source.conv.kernel_size[0], source.conv.stride[0])
        self.weight = nn.Parameter(source.conv.weight.detach()[:, 0].T.contiguous())
        self.gain, self.bias, self.eps = source.layer_norm.weight, source.layer_norm.bias, source.layer_norm.eps

    def forward(self, x: Tensor) -> Tensor:
        with torch.autocast(x.device.type, enabled=False):
            taps = self.unfold(x)
            taps = taps - taps.mean(1, keepdim=True)
            # In float64: speech's taps are so alike that a high-pass channel's variance is a tiny difference.
            wide, filters = taps.double(), self.weight.double()
            variance = ((wide.transpose(1, 2) @ wide @ filters) * filters).sum(1, keepdim=True).float() / taps.shape[1]
            weight = torch.cat([self.weight * self.gain * (variance + self.eps).rsqrt(), variance * 0 + self.bias], 1)
            return F.pad(taps, (0, 1), value=1.0) @ weight


class PositionConvolution(nn.Module):
    def __init__(self, source: nn.Conv1d) -> None:
        super().__init__()
        # The weight norm is folded in; in float64, or the result would depend on the thread count.
        self.weight = nn.Parameter(source.double().weight.detach().float())
        self.bias = source.float().bias
        self.groups, self.padding = source.groups, source.padding

    def forward(self, x: Tensor) -> Tensor:
        y = F.conv1d(x.transpose(1, 2), self.weight, self.bias, padding=self.padding, groups=self.groups)
        return y[..., : x.shape[1]].transpose(1, 2)


class PositionBias(nn.Module):
    """WavLM's learned bias for each head and each distance between two frames."""

    buckets: Tensor

    def __init__(self, attention: Any) -> None:
        super().__init__()
        self.reach, self.table = attention.max_distance, attention.rel_attn_embed
        distances = torch.arange(-self.reach, self.reach + 1)
        self.register_buffer("buckets", attention._relative_positions_bucket(distances), persistent=False)

    def forward(self, x: Tensor) -> Tensor:
        steps = torch.arange(x.shape[1], device=x.device)
        distance = (steps - steps[:, None]).clamp(-self.reach, self.reach) + self.reach
        return F.embedding(distance, self.table(self.buckets)).permute(2, 0, 1)


class Wav2VecEncoder(nn.Module):
    """wav2vec 2.0 and WavLM, base or large."""

    def __init__(self, source: Any, config: EncoderConfig) -> None:
        super().__init__()
        self.width, self.pool, self.gelu = source.config.hidden_size, config.pool, nn.GELU()
        self.norm_first = source.config.do_stable_layer_norm
        self.front = nn.Sequential()
        for layer in source.feature_extractor.conv_layers:
            norm = getattr(layer, "layer_norm", None)
            if isinstance(norm, nn.GroupNorm):
                self.front.append(nn.Sequential(FirstLayer(layer), nn.GELU()))
            else:
                self.front.append(nn.Sequential(Convolution(layer.conv), norm or nn.Identity(), nn.GELU()))
        self.project = nn.Sequential(source.feature_projection.layer_norm, source.feature_projection.projection)
        self.position = PositionConvolution(source.encoder.pos_conv_embed.conv)
        self.norm = nn.Identity() if self.norm_first else source.encoder.layer_norm
        first = source.encoder.layers[0].attention
        self.bias = PositionBias(first) if hasattr(first, "rel_attn_embed") else None
        self.blocks = nn.ModuleList(
            Block(
                s.attention,
                [s.layer_norm, s.feed_forward.intermediate_dense, s.feed_forward.output_dense, s.final_layer_norm],
                self.norm_first,
                config,
            )
            for s in source.encoder.layers[: config.layers]
        )

    def forward(self, wave: Tensor, depth: int | None = None) -> list[Tensor]:
        wave = wave * (wave.square().mean(1, keepdim=True) + 1e-7).rsqrt()
        x = self.project(self.front(wave[..., None]))
        states = [pool(self.norm(x + self.gelu(self.position(x))), self.pool)]
        bias = self.bias(states[0]) if self.bias else None
        for block in islice(self.blocks, depth):
            states.append(block(states[-1], bias))
        return states


Encoder = WhisperEncoder | Wav2VecEncoder


def build_encoder(config: EncoderConfig, window_seconds: float, architecture: dict | None) -> tuple[Encoder, dict]:
    """An encoder and its transformers config: pretrained, or, given that config, empty for a checkpoint to fill."""
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    if architecture is None:
        source = _pretrained(config.source)
    else:
        source = _empty(transformers.AutoConfig.for_model(**architecture))
    whisper = source.config.model_type == "whisper"
    depth = "encoder_layers" if whisper else "num_hidden_layers"
    if (config.layers or 0) > getattr(source.config, depth):
        raise ModelError(f"{config.source} has {getattr(source.config, depth)} layers, not {config.layers}")
    encoder = WhisperEncoder(source, config, window_seconds) if whisper else Wav2VecEncoder(source, config)
    if config.details and not whisper:
        raise ModelError(f"details are for Whisper encoders; {config.source} hears the waveform itself")
    kept = {key: value for key, value in source.config.to_diff_dict().items() if not key.endswith("_tokens")}
    kept.pop("_name_or_path", None)
    return encoder, {**kept, depth: len(encoder.blocks)}


def _empty(config: Any) -> Any:
    import transformers

    if config.model_type == "whisper":
        return transformers.models.whisper.modeling_whisper.WhisperEncoder(config)
    return transformers.AutoModel.from_config(config)


def _pretrained(name: str) -> Any:
    import transformers

    try:
        model, report = transformers.AutoModel.from_pretrained(name, dtype=torch.float32, output_loading_info=True)
    except (OSError, ValueError) as error:
        cause = str(error).splitlines()[0]
        raise ModelError(f"can't load the encoder {name}; give a hub name or a local folder. {cause}") from error
    if model.config.model_type not in ("wav2vec2", "wavlm", "whisper"):
        raise ModelError(f"{name} is a {model.config.model_type} model; use wav2vec2, wavlm or whisper")
    # transformers fills missing weights with random ones, and only logs it.
    if missing := sorted(k for k in report["missing_keys"] if not k.startswith(("masked_spec", "decoder."))):
        raise ModelError(f"{name} lacks {len(missing)} of its weights, such as {missing[0]}")
    return model.encoder if model.config.model_type == "whisper" else model
