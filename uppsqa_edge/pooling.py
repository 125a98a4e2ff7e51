"""From a model's frame scores to a clip's score and its quality over time."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from .audio import RATE, Window

SEGMENT_SECONDS = 0.25


@dataclass(frozen=True)
class Segment:
    start: float
    end: float
    score: float


@dataclass(frozen=True)
class Heard:
    """A scored window, without its samples."""

    frames: np.ndarray
    start: float
    seconds: float
    loudness: float
    context: float = 0.0
    sound: tuple[float, float] = (0.0, float("inf"))

    @classmethod
    def of(cls, window: Window, frames: np.ndarray) -> "Heard":
        context = len(window.samples) / RATE - window.seconds
        return cls(frames, window.start, window.seconds, window.loudness, context, window.sound)


def bounded(raw: Any) -> Any:
    """Squeeze floats, arrays or tensors into (1, 5). The tails are algebraic, so bad clips keep their order."""
    return 3 + (((raw - 1) ** 2 + 0.1) ** 0.5 - ((raw - 5) ** 2 + 0.1) ** 0.5) / 2


def clip_score(heard: Sequence[Heard], mos_scale: bool) -> float:
    """A soft minimum over the windows, since listeners judge a long clip mostly by its worst stretch."""
    scores = np.array([window.frames.mean(dtype=np.float64) for window in heard])
    if mos_scale:
        scores = bounded(scores)
    if len(heard) == 1:
        return float(scores[0])
    weights = _presence(heard) * [window.seconds for window in heard]
    worst = scores[weights > 0].min()
    return float(worst - np.log(np.average(np.exp(np.minimum(worst - scores, 0)), weights=weights)))


def timeline(heard: Sequence[Heard], mos_scale: bool) -> list[Segment]:
    segments = []
    for window, presence in zip(heard, _presence(heard), strict=True):
        if not presence:
            continue
        skipped = int(len(window.frames) * window.context / (window.context + window.seconds))
        frames = window.frames[skipped:]
        parts = np.array_split(frames, min(len(frames), max(1, round(window.seconds / SEGMENT_SECONDS))))
        edges = window.start + window.seconds * np.cumsum([0, *map(len, parts)]) / len(frames)
        for (start, end), part in zip(pairwise(edges.clip(*window.sound).tolist()), parts, strict=True):
            raw = float(part.mean())
            if start < end:
                segments.append(Segment(start, end, bounded(raw) if mos_scale else raw))
    return segments


def _presence(heard: Sequence[Heard]) -> np.ndarray:
    """Windows 20 to 30 dB under the loudest fade out: they are pauses, which levelling turned into loud noise."""
    loudness = np.array([window.loudness for window in heard])
    share = np.minimum([window.seconds for window in heard], 1)
    return np.clip((20 * np.log10(loudness / (loudness * share).max()) + 30) / 10, 0, 1)
