"""How well scores agree with listeners."""

from dataclasses import dataclass

import numpy as np

from .intervals import Estimate, resample_counts
from .preference import probability
from .ratings import PairKind, Ratings


@dataclass(frozen=True)
class Accuracy(Estimate):
    """The share of untied pairs ordered as listeners did. The 95% interval resamples clips."""

    pairs: int
    with_ties: float
    """The same share, with pairs that listeners tied counted as wrong."""


def pair_tallies(scores: np.ndarray, ratings: Ratings, kind: PairKind, counts: np.ndarray) -> np.ndarray:
    """Right, untied and all pairs, for each row of `counts`: how often each clip is drawn."""
    tallies = np.zeros((3, len(counts)))
    for rows, labels in ratings.labels(kind):
        right = np.sign(scores[rows, None] - scores) * labels > 0
        for tally, mask in zip(tallies, (right, np.abs(labels) > 0, ~np.isnan(labels)), strict=True):
            tally += (counts[:, rows] * (counts @ mask.T.astype(np.float32))).sum(1, dtype=np.float64)
    return tallies


def pair_accuracy(
    scores: np.ndarray, ratings: Ratings, kind: PairKind = "across", draws: int = 1000
) -> Accuracy | None:
    """None where the ratings hold no untied pair of that kind."""
    counts = resample_counts(len(scores), draws, np.random.default_rng(0))
    right, untied, every = pair_tallies(scores, ratings, kind, np.vstack([np.ones(len(scores), np.float32), counts]))
    if not untied[0]:
        return None
    shares = right[untied > 0] / untied[untied > 0]
    low, high = np.quantile(shares, [0.025, 0.975]).tolist()
    return Accuracy(float(shares[0]), low, high, int(untied[0]), float(right[0] / every[0]))


def srcc(x: np.ndarray, y: np.ndarray) -> float | None:
    """Spearman's rank correlation; None where it is undefined."""
    if len(x) < 3 or np.isnan(y).any() or np.ptp(x) == 0 or np.ptp(y) == 0:
        return None
    ranks = [np.searchsorted(np.sort(v), v, "left") + np.searchsorted(np.sort(v), v, "right") for v in (x, y)]
    return float(np.corrcoef(np.array(ranks, float))[0, 1])


def group_means(groups: np.ndarray, values: np.ndarray, count: int = 0) -> np.ndarray:
    """By group number, for at least `count` groups. An empty group's is 0."""
    return np.bincount(groups, values, count) / np.bincount(groups, minlength=count).clip(1)


def system_agreement(scores: np.ndarray, ratings: Ratings) -> tuple[float | None, float | None]:
    """The SRCC of the systems' means, and the share of untied system pairs ordered as listeners did."""
    if ratings.votes or not all(clip.system for clip in ratings.clips):
        return None, None
    system = ratings.groups("system")
    ours, theirs = (group_means(system, values) for values in (scores, ratings.mos))
    labels = np.sign((theirs[:, None] - theirs).round(9))
    right = np.sign(ours[:, None] - ours) * labels > 0
    return srcc(ours, theirs), float(right.sum() / np.abs(labels).sum()) if labels.any() else None


def agreements(scores: np.ndarray, ratings: Ratings, most: int = 3000) -> np.ndarray:
    """For each untied pair, the listeners' choice's score less the other's. Large tests are thinned to `most` clips."""
    if len(scores) > most and not ratings.votes:
        kept = np.random.default_rng(0).choice(len(scores), most, replace=False)
        scores, ratings = scores[kept], ratings.subset(kept)
    return np.concatenate([((scores[rows, None] - scores) * y)[np.abs(y) > 0] for rows, y in ratings.labels()])


def reliability(margins: np.ndarray, slope: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The mean probability, the observed frequency and the pair count of ten bins, taking each pair both ways."""
    predicted = probability(np.concatenate([margins, -margins]), slope)
    bins = np.minimum((predicted * 10).astype(int), 9)
    counts = np.bincount(bins)
    means = [
        np.bincount(bins, v)[counts > 0] / counts[counts > 0] for v in (predicted, np.repeat([1, 0], len(margins)))
    ]
    return means[0], means[1], counts[counts > 0]


def calibration_error(margins: np.ndarray, slope: float) -> float:
    predicted, observed, counts = reliability(margins, slope)
    return float(np.average(np.abs(predicted - observed), weights=counts))
