"""Checking an exported file against PyTorch, on speech."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from uppsqa_edge import PreferenceScorer
from uppsqa_edge.audio import RATE, load
from uppsqa_edge.decode import Audio
from uppsqa_edge.runtime import check_clips

LIMITS = {"float32": (1e-3, 1e-3), "float16": (0.01, 0.05), "int8": (0.03, 0.2)}
"""The most that scores may drift from PyTorch's: on average, and on any one clip."""
CLEAR = 0.1
MAX_CLEAR_FLIPS = 0.01
"""The share that may flip, of pairs whose PyTorch scores are at least CLEAR apart."""


@dataclass(frozen=True)
class Drift:
    clips: int
    mean: float
    largest: float
    pairs: int
    flipped: int
    passed: bool

    def __str__(self) -> str:
        return (
            f"on {self.clips} clips, scores drift from PyTorch's by {self.mean:.4f} on average and {self.largest:.4f} "
            f"at most, and {self.flipped} of {self.pairs} preferences flip"
        )


def shipped_clips() -> list[Audio]:
    """The shipped speech, and cuts of it from half a second to several windows long."""
    paths = check_clips()
    joined = np.concatenate([load(path) for path in paths])
    return [*paths, *((joined[RATE:][: int(seconds * RATE)], RATE) for seconds in (0.5, 3.7, 19))]


def measure_drift(scorer: PreferenceScorer, clips: Sequence[Audio], expected: np.ndarray) -> Drift:
    return drift_of(np.array([scorer.score(clip) for clip in clips]), expected, scorer.info.precision)


def drift_of(scores: np.ndarray, expected: np.ndarray, precision: str) -> Drift:
    errors = np.abs(scores - expected)
    tallies = np.zeros(4, int)
    for index in range(len(scores)):
        gaps = expected[index] - expected[:index]
        flips, wide = (np.sign(scores[index] - scores[:index]) != np.sign(gaps)) & (gaps != 0), abs(gaps) >= CLEAR
        tallies += np.sum([gaps != 0, flips, wide, flips & wide], 1)
    pairs, flipped, clear, clear_flipped = tallies.tolist()
    mean_limit, limit = LIMITS[precision]
    passed = errors.mean() <= mean_limit and errors.max() <= limit and clear_flipped <= MAX_CLEAR_FLIPS * clear
    return Drift(len(scores), float(errors.mean()), float(errors.max()), pairs, flipped, bool(passed))
