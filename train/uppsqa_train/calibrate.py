"""What a model's scores mean, fitted on development data."""

from dataclasses import replace

import numpy as np
from scipy.optimize import minimize_scalar

from uppsqa_edge.info import Scale
from uppsqa_edge.metrics import agreements
from uppsqa_edge.preference import TIE_BAND
from uppsqa_edge.ratings import Ratings

MIN_CLIPS = 20


def fit_scale(scores: np.ndarray, dev: Ratings, mos_scale: bool) -> Scale:
    """Too few clips, or a model no better than chance, stay uncalibrated."""
    margins = agreements(scores, dev)
    if len(scores) < MIN_CLIPS or not len(margins) or margins.mean() <= 0:
        return Scale(mos_scale)
    # Platt's smoothing, by the count of clips: a few perfectly ordered ones must not promise certainty.
    doubt, unit = 1 / (len(scores) + 2), np.abs(margins).mean()

    def loss(slope: float) -> float:
        return float(np.mean(np.logaddexp(0, -slope * margins) + doubt * slope * margins))

    scale = Scale(mos_scale, float(minimize_scalar(loss, bounds=(0, 100 / unit)).x))
    return replace(scale, margin=_margin(scores, dev, scale))


def _margin(scores: np.ndarray, dev: Ratings, scale: Scale) -> float:
    """The median error of a difference between two systems that more clips would not remove.

    It comes from the between-system variance of the residuals, by a one-way analysis of variance. It is never
    less than half the difference at which two clips tie, which is all there is to go on without systems.
    """
    assert scale.slope
    least = float(np.arctanh(2 * TIE_BAND) / scale.slope)
    system = dev.groups("system")
    sizes, clips = np.bincount(system), len(system)
    if dev.votes or not 3 <= len(sizes) < clips:
        return 2 * least
    residuals = scores - dev.mos * scores.std() / dev.mos.std()
    means = np.bincount(system, residuals) / sizes
    within = ((residuals - means[system]) ** 2).sum() / (clips - len(sizes))
    between = (sizes * (means - residuals.mean()) ** 2).sum() / (len(sizes) - 1)
    variance = max(between - within, 0) / ((clips - (sizes**2).sum() / clips) / (len(sizes) - 1))
    return max(least, float(0.6745 * np.sqrt(2 * variance)))
