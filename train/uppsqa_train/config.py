"""What defines a model: stored in each checkpoint, and part of each recipe."""

from dataclasses import dataclass, field
from typing import Any

from uppsqa_edge.audio import Preprocessing


@dataclass(frozen=True)
class EncoderConfig:
    source: str
    """A hub name or a folder."""
    layers: int | None = None
    """Keep this many transformer layers; None keeps all."""
    pool: int = 1
    """Average this many 20 ms frames before the first layer."""
    positions: bool = True
    """False gives every Whisper frame the mean position, so that a sound counts the same wherever it falls."""
    details: bool = False
    """Also give a Whisper encoder what mel bands blur: harmonics, phase and the pulses of the voice."""
    feed: int = 0
    """Keep this many units of each feed-forward layer; 0 keeps all."""
    ceiling: float = 0.0
    """Cap the activations that feed a product, since their rare peaks leave int8 few steps for the rest; 0 doesn't."""
    frozen: bool = False
    dropout: float = 0.0


@dataclass(frozen=True)
class ModelConfig:
    encoders: tuple[EncoderConfig, ...]
    """The semantic branch reads the first, and the acoustic branch the last. One may feed both."""
    semantic_layer: int | None = -1
    """The hidden state that the semantic branch reads; None for a learned sum of all."""
    acoustic: bool = True
    processor: int = 64
    """The inner width of each branch's feature processor; 0 leaves them out."""
    bottleneck: int = 0
    """Project the branches' output to this width for the BiLSTM, which can't run in int8; 0 gives it all."""
    lstm: int = 128
    """The BiLSTM's width in each direction; 0 leaves it out."""
    hidden: int = 64
    """The width of the head's hidden layer; 0 makes the head linear."""
    summary: int = 0
    """The width of a layer that shows the head each channel's mean and deviation over the window; 0 leaves it out."""
    head_pool: int = 1
    """Average this many encoder frames before the branches."""
    dropout: float = 0.0
    preprocessing: Preprocessing = field(default_factory=Preprocessing)

    @property
    def frames_pooled(self) -> int:
        """How many 20 ms frames make one of the head's."""
        return self.encoders[0].pool * self.head_pool

    def __post_init__(self) -> None:
        if len(self.encoders) not in (1, 2) or len({encoder.pool for encoder in self.encoders}) > 1:
            raise ValueError("a model has one encoder, or two with the same pool")
        if not 1 <= self.frames_pooled <= 8:
            raise ValueError("pool times head_pool must be from 1 to 8, so that the shortest clip keeps a frame")

    @classmethod
    def from_dict(cls, values: dict[str, Any]) -> "ModelConfig":
        nested = {
            "encoders": tuple(EncoderConfig(**encoder) for encoder in values["encoders"]),
            "preprocessing": Preprocessing(**values.get("preprocessing", {})),
        }
        return cls(**{**values, **nested})
