"""Changes to a waveform that must not change its score."""

import numpy as np
import soxr
import torch
from numpy.random import Generator
from torch import Tensor

from uppsqa_edge.audio import RATE


def stretch(x: np.ndarray, hint: Tensor | None, factor: float) -> tuple[np.ndarray, Tensor | None]:
    """Longer and deeper, or shorter and higher: another speaker, so that clips can't be learned by heart."""
    if factor == 1:
        return x, hint
    if hint is not None:
        places = ((torch.arange(int(len(hint) * factor)) + 0.5) / factor - 0.5).clamp(0, len(hint) - 1)
        hint = hint[places.floor().long()].lerp(hint[places.ceil().long()], places.frac()[:, None])
    return soxr.resample(x, RATE, RATE * factor), hint


def stretch_factor(most: float, rng: Generator) -> float:
    return round(rng.uniform(1 - most, 1 + most), 2) if most else 1


def pad(x: np.ndarray, chance: float, rng: Generator) -> np.ndarray:
    """Silence at the end, where it shifts nothing."""
    return np.pad(x, (0, int(rng.uniform(0.1, 1) * RATE))) if rng.random() < chance / 2 else x


def colour(x: np.ndarray, chance: float, rng: Generator) -> np.ndarray:
    """A microphone's gentle tilt, and noise too faint to hear."""
    if rng.random() < chance:
        x = x + np.float32(rng.uniform(-0.25, 0.25)) * np.roll(x, 1)
    if rng.random() < chance:
        x = x + rng.standard_normal(len(x), np.float32) * x.std() * np.float32(10 ** (rng.uniform(-65, -48) / 20))
    return x
