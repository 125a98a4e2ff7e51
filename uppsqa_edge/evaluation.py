"""A model against listeners."""

from dataclasses import dataclass

import numpy as np

from .errors import DataError, listing
from .info import Scale
from .metrics import Accuracy, agreements, calibration_error, pair_accuracy, srcc, system_agreement
from .ratings import Ratings
from .scorer import PreferenceScorer
from .systems import Progress


@dataclass(frozen=True)
class Evaluation:
    """A figure is None where the ratings can't give it."""

    clips: int
    skipped: int
    pair_accuracy: Accuracy | None
    same_text_accuracy: Accuracy | None
    within_system_accuracy: Accuracy | None
    clip_srcc: float | None
    system_srcc: float | None
    system_pair_accuracy: float | None
    calibration_error: float | None
    mos_scale: bool


def score_ratings(ratings: Ratings, scorer: PreferenceScorer, progress: Progress | None = None) -> np.ndarray:
    stream = scorer.score_many(clip.path for clip in ratings.clips)
    results = list(progress(stream, len(ratings.clips)) if progress else stream)
    if failed := [f"line {ratings.clips[r.index].line}: {r.error}" for r in results if r.error]:
        raise DataError(f"{len(failed)} clips can't be scored:{listing(failed)}")
    return np.array([result.score for result in results])


def evaluate_scores(scores: np.ndarray, ratings: Ratings, scale: Scale) -> Evaluation:
    margins = agreements(scores, ratings)
    system_srcc, system_pairs = system_agreement(scores, ratings)
    return Evaluation(
        clips=len(scores),
        skipped=ratings.skipped,
        pair_accuracy=pair_accuracy(scores, ratings),
        same_text_accuracy=pair_accuracy(scores, ratings, "same_text"),
        within_system_accuracy=pair_accuracy(scores, ratings, "within"),
        clip_srcc=srcc(scores, ratings.mos),
        system_srcc=system_srcc,
        system_pair_accuracy=system_pairs,
        calibration_error=calibration_error(margins, scale.slope) if scale.slope and len(margins) else None,
        mos_scale=scale.mos,
    )
