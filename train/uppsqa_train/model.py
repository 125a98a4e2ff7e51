"""SA-MOS: a semantic and an acoustic branch, a BiLSTM and a linear head. The twin is this model, run on each clip."""

from collections import defaultdict
from collections.abc import Sequence
from functools import reduce

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from uppsqa_edge.errors import ModelError

from .config import ModelConfig
from .encoders import build_encoder
from .layers import BiLSTM, Summary, pool
from .spectra import Details

DETAILS = -1
"""Where an encoder's details stand among its hidden states."""
States = list[list[Tensor]]
"""For each branch, the hidden states that it reads, each (..., frames, width)."""


class Branch(nn.Module):
    """A learned weighted sum of hidden states, then the feature processor.

    What tells clips apart is small beside each channel's offset, so channels are first standardised, with
    statistics taken once before training. Without that, the head takes many times longer to learn.
    """

    mean: Tensor
    gain: Tensor

    def __init__(self, states: int, width: int, processor: int) -> None:
        super().__init__()
        self.weights = nn.Parameter(torch.zeros(states)) if states > 1 else None
        self.register_buffer("mean", torch.zeros(states, width))
        self.register_buffer("gain", torch.ones(states, width))
        self.processor = None
        if processor:
            self.processor = nn.Sequential(nn.Linear(width, processor), nn.GELU(), nn.Linear(processor, width))

    def mix(self, states: list[Tensor]) -> Tensor:
        gains = self.gain if self.weights is None else self.gain * self.weights.softmax(0)[:, None]
        return sum((state * gain for state, gain in zip(states, gains, strict=True)), -(self.mean * gains).sum(0))

    def forward(self, states: list[Tensor]) -> Tensor:
        x = self.mix(states)
        return x + self.processor(x) if self.processor else x


class SAMOS(nn.Module):
    def __init__(self, config: ModelConfig, architectures: Sequence[dict] | None = None) -> None:
        """With pretrained encoders or, given their `architectures`, empty ones for a checkpoint to fill."""
        super().__init__()
        self.config = config
        known: list[dict | None] = list(architectures) if architectures else [None] * len(config.encoders)
        seconds = config.preprocessing.window_seconds
        built = [build_encoder(c, seconds, a) for c, a in zip(config.encoders, known, strict=True)]
        self.architectures = [architecture for _, architecture in built]
        encoders = [
            encoder.requires_grad_(not c.frozen) for (encoder, _), c in zip(built, config.encoders, strict=True)
        ]

        first, last = (list(range(len(encoder.blocks) + 1)) for encoder in (encoders[0], encoders[-1]))
        if config.semantic_layer is not None and not -len(first) <= config.semantic_layer < len(first):
            raise ModelError(f"semantic_layer is {config.semantic_layer}, but its encoder has {len(first) - 1} layers")
        self.reads = [(0, first if config.semantic_layer is None else [first[config.semantic_layer]])]
        if config.acoustic:
            self.reads.append((len(encoders) - 1, last))
        self.encoders = nn.ModuleList(encoders)
        widths = [encoders[encoder].width for encoder, _ in self.reads]
        for index in (index for index, encoder in enumerate(config.encoders) if encoder.details):
            self.reads.append((index, [DETAILS]))
            widths.append(Details.WIDTH)
        self.branches = nn.ModuleList(
            Branch(len(layers), width, config.processor) for (_, layers), width in zip(self.reads, widths, strict=True)
        )
        self.widths, self.width = widths, sum(widths)
        self.dropout = nn.Dropout(config.dropout)
        width = config.bottleneck or self.width
        self.bottleneck = nn.Linear(self.width, width, bias=False) if config.bottleneck else nn.Identity()
        self.recurrent: nn.Module | None = BiLSTM(width, config.lstm) if config.lstm else None
        width = 2 * config.lstm or width
        self.summary = Summary(self.width, config.summary, width, config.dropout) if config.summary else None
        hidden = [nn.Linear(width, config.hidden), nn.ReLU()] if config.hidden else []
        self.head = nn.Sequential(*hidden, nn.Linear(config.hidden or width, 1))

    @property
    def frozen(self) -> bool:
        return all(encoder.frozen for encoder in self.config.encoders)

    def train(self, mode: bool = True) -> "SAMOS":
        super().train(mode)
        for encoder, config in zip(self.encoders, self.config.encoders, strict=True):
            encoder.train(mode and not config.frozen)
        return self

    def encode(self, waves: Tensor) -> States:
        """For waveforms of one length. Only the layers that some branch reads are run."""
        depths: dict[int, int] = defaultdict(int)
        for encoder, layers in self.reads:
            depths[encoder] = max(depths[encoder], layers[-1])
        hidden = {encoder: self.encoders[encoder](waves, depth) for encoder, depth in depths.items()}
        frames = reduce(torch.sym_min, (states[0].shape[1] for states in hidden.values()))
        read = {(encoder, layer) for encoder, layers in self.reads for layer in layers}
        states = {key: self._condensed(hidden[key[0]][key[1]][:, :frames], key[1]) for key in sorted(read)}
        return [[states[encoder, layer] for layer in layers] for encoder, layers in self.reads]

    def _condensed(self, state: Tensor, layer: int) -> Tensor:
        state = pool(state, self.config.head_pool)
        # Layers differ widely in scale, so each is normalised before it joins a sum.
        return state if layer == DETAILS else F.layer_norm(state, state.shape[-1:])

    def joined(self, states: States) -> Tensor:
        return torch.cat([branch(read) for branch, read in zip(self.branches, states, strict=True)], -1)

    def frame_scores(self, joined: Tensor, lengths: list[int]) -> Tensor:
        """Raw scores for the frames of clips laid end to end."""
        x = self.bottleneck(self.dropout(joined))
        if self.recurrent:
            x = self.recurrent(x, lengths)
        with torch.autocast(x.device.type, enabled=False):
            if self.summary:
                x = x + self.summary(joined.float(), lengths)
            return self.head(x.float()).flatten() + 3

    def forward(self, clips: Sequence[Tensor]) -> list[Tensor]:
        """Each clip's frame scores; their mean is its raw score."""
        return [frames for frames, _ in self.hear(clips)]

    def hear(self, clips: Sequence[Tensor]) -> list[tuple[Tensor, Tensor]]:
        """Each clip's frame scores, and its branches' output.

        A clip is a waveform, or its stored features: (frames, states side by side). Nothing is padded, since
        group norm would see the padding: waveforms of one length run together, and others apart.
        """
        groups = defaultdict(list)
        for index, clip in enumerate(clips):
            groups[len(clip) if clip.ndim == 1 else None].append(index)
        scores: dict[int, tuple[Tensor, Tensor]] = {}
        for samples, indices in groups.items():
            members = [clips[index] for index in indices]
            if samples is None:
                states, lengths = self.unpacked(members), [len(member) for member in members]
            else:
                states = self.encode(torch.stack(members))
                lengths = [states[0][0].shape[1]] * len(members)
                states = [[state.flatten(0, 1) for state in branch] for branch in states]
            joined = self.joined(states)
            each = zip(self.frame_scores(joined, lengths).split(lengths), joined.split(lengths), strict=True)
            scores.update(zip(indices, each, strict=True))
        return [scores[index] for index in range(len(clips))]

    @torch.no_grad()
    def standardise(self, clips: Sequence[Tensor]) -> None:
        """Take the branches' statistics from a sample of waveforms or of stored features."""
        each = [self.encode(clip[None]) if clip.ndim == 1 else self.unpacked([clip]) for clip in clips]
        for index, branch in enumerate(self.branches):
            frames = torch.cat([torch.stack(states[index]).float().flatten(1, -2) for states in each], 1)
            deviation = frames.std(1, correction=0)
            branch.mean, branch.gain = frames.mean(1), 1 / (deviation + 0.1 * deviation.mean() + 1e-3)

    def features(self, wave: Tensor, branch: int) -> Tensor:
        """All that one branch reads of one waveform, to be stored while the encoders are frozen."""
        encoder, layers = self.reads[branch]
        hidden = self.encoders[encoder](wave[None], max(0, layers[-1]))
        return torch.cat([self._condensed(hidden[layer], layer)[0] for layer in layers], -1)

    def unpacked(self, clips: list[Tensor]) -> States:
        widths = [width * len(layers) for width, (_, layers) in zip(self.widths, self.reads, strict=True)]
        parts = torch.cat(clips).split(widths, -1)
        return [list(part.chunk(len(layers), -1)) for part, (_, layers) in zip(parts, self.reads, strict=True)]
