"""What a scorer returns."""

from collections.abc import Sequence
from dataclasses import dataclass

from .preference import Winner

LENGTH_RATIO = 1.4


@dataclass(frozen=True)
class Preference:
    score: float
    """The paper's p, in (-1, 1); above 0 means that a is better."""
    mos_a: float
    mos_b: float
    probability: float | None
    """The chance that a listening panel's MOS for a exceeds that for b; None if the model is uncalibrated."""
    winner: Winner
    mos_scale: bool = True
    """False if the model was trained without MOS labels: then only mos_a - mos_b has meaning."""


@dataclass(frozen=True)
class ClipScore:
    index: int
    """The clip's place in the input."""
    path: str | None
    score: float | None
    """None if the clip could not be scored."""
    seconds: float | None
    """Its length, without digital silence at either end."""
    error: str | None = None
    warning: str | None = None


def length_warning(seconds: float | None, others: Sequence[float | None]) -> str | None:
    """A quality model can't hear missing or repeated words, but the length gives them away."""
    known = sorted(other for other in others if other)
    if not seconds or not known:
        return None
    usual = min(known[(len(known) - 1) // 2], known[len(known) // 2], key=lambda middle: abs(middle - seconds))
    if max(seconds / usual, usual / seconds) < LENGTH_RATIO:
        return None
    shorter, words = ("shorter", "missing") if seconds < usual else ("longer", "repeated or added")
    return f"much {shorter} ({seconds:.1f} s against {usual:.1f} s): words may be {words}"
