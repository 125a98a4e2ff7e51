"""The paper's preference function, and the calibrated probability beside it."""

from typing import Any, Literal

import numpy as np

Winner = Literal["a", "b", "tie"]
TIE_BAND = 0.1
"""A probability within this of one half is a tie."""


def preference(difference: Any, tanh: Any = np.tanh) -> Any:
    """p = 2 / (1 + exp(-d)) - 1, for d = mos_a - mos_b. Training passes torch's tanh."""
    return tanh(difference / 2)


def probability(difference: Any, slope: float) -> Any:
    """The chance that a panel's MOS favours a: a logistic curve with no intercept, so that it is symmetric."""
    return (1 + preference(slope * difference)) / 2


def winner(difference: float, slope: float | None) -> Winner:
    if difference == 0 or (slope is not None and abs(probability(difference, slope) - 0.5) <= TIE_BAND):
        return "tie"
    return "a" if difference > 0 else "b"
