"""Changes to a waveform that must not change its score."""

import numpy as np
from numpy.random import Generator

from uppsqa_edge.audio import RATE


def pad(x: np.ndarray, chance: float, rng: Generator) -> np.ndarray:
    """Silence at the end, where it shifts nothing."""
    return np.pad(x, (0, int(rng.uniform(0.1, 1) * RATE))) if rng.random() < chance / 2 else x


def hush(x: np.ndarray, chance: float, rng: Generator) -> np.ndarray:
    """Silent ends, as where the runtime makes up a margin."""
    x = x.copy()
    for side in (x, x[::-1]):
        if rng.random() < chance and len(x) > RATE:
            side[: int(rng.uniform(0, 0.15) * RATE)] = 0
    return x


def nudge(x: np.ndarray, rng: Generator) -> np.ndarray:
    """Faint noise, and a start some samples off."""
    shifted = np.roll(x, round(rng.choice([-1, 1]) * 0.3 * 200 ** rng.random()))
    return shifted + _faint_noise(x, rng.uniform(-54, -43), rng)


def round_off(x: np.ndarray, rng: Generator) -> np.ndarray:
    """A quiet clip really rounded, which also turns its faintest stretches to zeros."""
    step = np.float32(x.std() * 12**0.5 * 10 ** (rng.uniform(-56, -47) / 20) + 1e-12)
    return np.round(np.roll(x, rng.integers(-2, 3)) / step) * step


def colour(x: np.ndarray, chance: float, rng: Generator) -> np.ndarray:
    """A microphone's gentle tilt, and noise too faint to hear."""
    if rng.random() < chance:
        x = x + np.float32(rng.uniform(-0.25, 0.25)) * np.roll(x, 1)
    if rng.random() < chance:
        x = x + _faint_noise(x, rng.uniform(-65, -48), rng)
    return x


def _faint_noise(x: np.ndarray, decibels: float, rng: Generator) -> np.ndarray:
    return rng.standard_normal(len(x), np.float32) * x.std() * np.float32(10 ** (decibels / 20))
