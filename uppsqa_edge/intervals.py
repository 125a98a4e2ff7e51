"""Seeded 95% intervals for means, by the symmetric bootstrap-t, which keeps its coverage on few clips."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

DRAWS = 2000
MIN_CLIPS = 10
"""With fewer, no interval is given, and so no verdict."""


@dataclass(frozen=True)
class Estimate:
    value: float
    low: float | None
    high: float | None


def resample_counts(clips: int, draws: int, rng: np.random.Generator) -> np.ndarray:
    """How often each clip is drawn, in each of `draws` resamples."""
    picks = rng.integers(clips, size=(draws, clips)) + clips * np.arange(draws)[:, None]
    return np.bincount(picks.ravel(), minlength=draws * clips).reshape(draws, clips).astype(np.float32)


def mean_interval(values: np.ndarray, seed: int = 0) -> Estimate:
    return _intervals(_resample(values[:, None], np.random.default_rng(seed)), len(values))[0]


def difference_intervals(
    systems: Sequence[np.ndarray], pairs: Sequence[tuple[int, int]], paired: bool, seed: int = 0
) -> list[Estimate]:
    """mean(systems[i]) - mean(systems[j]) for each (i, j). All the intervals hold together, 95% of the time."""
    rng = np.random.default_rng(seed)
    if paired:
        moments = _resample(np.stack([systems[i] - systems[j] for i, j in pairs], 1), rng)
    else:
        each = np.concatenate([_resample(scores[:, None], rng) for scores in systems], 2)
        first, second = np.array(pairs).T
        moments = np.stack([each[0][:, first] - each[0][:, second], each[1][:, first] + each[1][:, second]])
    return _intervals(moments, min(map(len, systems)))


def _resample(values: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Each column's mean and that mean's variance: of the data in row 0, then of each resample."""
    clips, mean = len(values), values.mean(0)
    powers = np.hstack([values - mean, (values - mean) ** 2])
    step = max(1, 200_000 // clips)
    drawn = [resample_counts(clips, min(step, left), rng) @ powers / clips for left in range(DRAWS, 0, -step)]
    shift, square = np.hsplit(np.vstack([powers.mean(0), *drawn]), 2)
    return np.stack([mean + shift, np.maximum(square - shift**2, 0) / max(clips - 1, 1)])


def _intervals(moments: np.ndarray, clips: int) -> list[Estimate]:
    means, errors = moments[0], np.sqrt(moments[1])
    if clips < MIN_CLIPS:
        return [Estimate(mean, None, None) for mean in means[0].tolist()]
    # The floor keeps a resample of equal values, as when most clips are unchanged, from dividing by zero.
    t = np.abs(means[1:] - means[0]) / np.maximum(errors[1:], 0.2 * errors[0] + 1e-12)
    widths = np.quantile(t.max(1), 0.95) * errors[0]
    return [Estimate(m, m - w, m + w) for m, w in zip(means[0].tolist(), widths.tolist(), strict=True)]
