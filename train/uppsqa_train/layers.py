"""Building blocks on (batch, time, channels) tensors.

Convolutions are written as matrix products, which train faster on CPUs and which int8 export can take.
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence, pad_sequence

from .config import EncoderConfig


class Unfold(nn.Module):
    """Each `kernel` frames side by side, every `stride` frames. Where gradients flow, slices make them cheaper."""

    def __init__(self, kernel: int, stride: int) -> None:
        super().__init__()
        self.kernel, self.stride = kernel, stride

    def forward(self, x: Tensor) -> Tensor:
        if not x.requires_grad:
            return x.unfold(1, self.kernel, self.stride).transpose(2, 3).flatten(2)
        last = x.shape[1] - self.kernel
        return torch.cat([x[:, tap : tap + last + 1 : self.stride] for tap in range(self.kernel)], -1)


def pool(x: Tensor, factor: int) -> Tensor:
    """Average each `factor` frames, dropping a remainder."""
    if factor == 1:
        return x
    frames = x.shape[1] // factor
    return x[:, : frames * factor].reshape(x.shape[0], frames, factor, x.shape[2]).mean(2)


def joined(*parts: nn.Linear) -> nn.Linear:
    """One layer whose output is the parts' outputs side by side."""
    biases: list[Tensor] = [torch.zeros(part.out_features) if part.bias is None else part.bias for part in parts]
    return linear(torch.cat([part.weight.detach() for part in parts]), torch.cat(biases))


def linear(weight: Tensor, bias: Tensor | None) -> nn.Linear:
    layer = nn.Linear(weight.shape[1], weight.shape[0], bias is not None, device="meta")
    layer.weight = nn.Parameter(weight.detach().contiguous())
    if bias is not None:
        layer.bias = nn.Parameter(bias.detach())
    return layer


def capped_gelu(ceiling: float) -> nn.Module:
    return nn.Sequential(nn.GELU(), nn.Hardtanh(-1, ceiling)) if ceiling else nn.GELU()


def narrow(up: nn.Linear, down: nn.Linear, width: int) -> tuple[nn.Linear, nn.Linear]:
    """A feed-forward layer with only the units whose weights are largest."""
    kept = (up.weight.norm(dim=1) * down.weight.norm(dim=0)).argsort(descending=True, stable=True)[:width]
    return linear(up.weight[kept], up.bias[kept]), linear(down.weight[:, kept], down.bias)


class Convolution(nn.Module):
    """A pretrained Conv1d, channels last."""

    def __init__(self, source: nn.Conv1d) -> None:
        super().__init__()
        self.unfold, self.padding = Unfold(source.kernel_size[0], source.stride[0]), int(source.padding[0])
        self.product = linear(source.weight.permute(0, 2, 1).flatten(1), source.bias)

    def forward(self, x: Tensor) -> Tensor:
        if self.padding:
            x = F.pad(x, (0, 0, self.padding, self.padding))
        return self.product(self.unfold(x))


class Attend(nn.Module):
    """Self-attention on joined queries, keys and values. The exporter swaps it for a fused operator."""

    def __init__(self, heads: int) -> None:
        super().__init__()
        self.heads = heads

    def forward(self, qkv: Tensor, bias: Tensor | None) -> Tensor:
        query, key, value = qkv.unflatten(-1, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        # Spelled out, since at these lengths it trains several times faster on CPUs than the fused kernel.
        logits = (query * query.shape[-1] ** -0.5) @ key.transpose(-1, -2)
        return ((logits if bias is None else logits + bias).softmax(-1) @ value).transpose(1, 2).flatten(2)


class BiLSTM(nn.Module):
    """Runs over clips laid end to end, and never lets one see another's frames or any padding."""

    def __init__(self, width: int, hidden: int) -> None:
        super().__init__()
        self.lstm = nn.LSTM(width, hidden, batch_first=True, bidirectional=True)

    def forward(self, frames: Tensor, lengths: list[int]) -> Tensor:
        if len(set(lengths)) == 1:
            return self.lstm(frames.unflatten(0, (len(lengths), -1)))[0].flatten(0, 1)
        padded = pad_sequence(list(frames.split(lengths)), batch_first=True)
        packed = pack_padded_sequence(padded, torch.tensor(lengths), batch_first=True, enforce_sorted=False)
        out, _ = pad_packed_sequence(self.lstm(packed)[0], batch_first=True)
        return out[(torch.arange(out.shape[1]) < torch.tensor(lengths)[:, None]).to(out.device)]


class Summary(nn.Module):
    """For each frame of clips laid end to end: what its whole clip is like."""

    def __init__(self, width: int, hidden: int, out: int, dropout: float) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            nn.Dropout(dropout), nn.Linear(2 * width, hidden), nn.GELU(), nn.Linear(hidden, out)
        )

    def forward(self, frames: Tensor, lengths: list[int]) -> Tensor:
        if len(lengths) < 2:
            return self.layers(self._moments(frames))
        each = self.layers(torch.cat([self._moments(clip) for clip in frames.split(lengths)]))
        return each.repeat_interleave(torch.tensor(lengths, device=frames.device), 0)

    def _moments(self, x: Tensor) -> Tensor:
        mean = x.mean(-2, keepdim=True)
        centred = x - mean
        deviation = ((centred * centred).mean(-2, keepdim=True) + 1e-2).sqrt()
        return torch.cat([mean, deviation - 1], -1)


class Block(nn.Module):
    """A transformer layer, put together from a pretrained one's parts."""

    def __init__(self, source: Any, parts: list[Any], norm_first: bool, config: EncoderConfig) -> None:
        super().__init__()
        self.qkv = joined(source.q_proj, source.k_proj, source.v_proj)
        self.attend = Attend(source.num_heads)
        self.out = source.out_proj
        self.norm1, self.up, self.down, self.norm2 = parts
        if config.feed:
            self.up, self.down = narrow(self.up, self.down, config.feed)
        self.norm_first = norm_first
        self.gelu, self.dropout = capped_gelu(config.ceiling), nn.Dropout(config.dropout)
        # WavLM scales its position bias by a gate that depends on each frame.
        self.gate = getattr(source, "gru_rel_pos_linear", None)
        self.gate_scale = getattr(source, "gru_rel_pos_const", None)

    def forward(self, x: Tensor, bias: Tensor | None = None) -> Tensor:
        if self.norm_first:
            x = x + self._attention(self.norm1(x), bias)
            return x + self._feed(self.norm2(x))
        x = self.norm1(x + self._attention(x, bias))
        return self.norm2(x + self._feed(x))

    def _attention(self, x: Tensor, bias: Tensor | None) -> Tensor:
        if self.gate is not None:
            gates = self.gate(x.unflatten(-1, (self.attend.heads, -1))).unflatten(-1, (2, 4)).sum(-1)
            a, b = gates.sigmoid().transpose(1, 2).chunk(2, -1)
            bias = (a * (b * self.gate_scale - 1) + 2) * bias
        return self.dropout(self.out(self.attend(self.qkv(x), bias)))

    def _feed(self, x: Tensor) -> Tensor:
        return self.dropout(self.down(self.gelu(self.up(x))))
