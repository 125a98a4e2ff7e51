"""Changes to a waveform that must not change its score."""

import numpy as np
from numpy.random import Generator

from uppsqa_edge.audio import RATE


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
