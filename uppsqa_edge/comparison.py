"""Is the candidate system better than the baseline, and how sure is that?"""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from .intervals import MIN_CLIPS, Estimate, difference_intervals
from .preference import preference
from .results import ClipScore, length_warning
from .scorer import PreferenceScorer
from .systems import Folder, Problem, Progress, System, chosen_margin, direction, score_systems

Gate = Literal["pass", "failed_clips", "worse", "too_few_clips"]
Outcome = Literal["tie", "candidate", "baseline"]
_OUTCOMES: dict[int, Outcome] = {0: "tie", 1: "candidate", -1: "baseline"}
LISTED = 5


@dataclass(frozen=True)
class Change:
    name: str
    baseline: ClipScore | None
    candidate: ClipScore | None
    difference: float
    """Candidate less baseline; if unpaired, less the baseline's mean."""


@dataclass(frozen=True)
class SystemComparison:
    """Differences, wins and preferences are the candidate's: above zero, or one half, means that it is better."""

    baseline: str
    candidate: str
    paired: bool
    winner: Outcome
    gate: Gate
    """Is "pass" only if no candidate clip failed and the interval rules out a drop larger than the margin."""
    difference: Estimate
    margin: float
    win_rate: float
    mean_preference: float
    mos_baseline: float
    mos_candidate: float
    mos_scale: bool
    regressions: list[Change]
    wins: list[Change]
    failures: list[Problem]
    warnings: list[Problem]
    baseline_scores: dict[str, float]
    candidate_scores: dict[str, float]
    """As counted: a failed clip has the lowest score."""

    @property
    def clips(self) -> int:
        return min(len(self.baseline_scores), len(self.candidate_scores))

    @property
    def verdict(self) -> str:
        d, unit = self.difference, "MOS" if self.mos_scale else "points (not MOS)"
        if d.low is None:
            return f"No verdict: too few clips to tell ({self.clips}; it takes at least {MIN_CLIPS})."
        figures = f"{d.value:+.2f} {unit} (95% interval {d.low:+.2f} to {d.high:+.2f})"
        if self.winner != "tie":
            return f"The candidate is {'better' if self.winner == 'candidate' else 'worse'}: {figures}."
        why = "is inside the margin" if abs(d.value) <= self.margin else "could be chance, with these clips"
        return f"A tie: the difference of {figures} {why}."

    @property
    def gate_reason(self) -> str:
        drop = f"a drop of more than {self.margin:.2f}"
        failed = sum(problem.system == self.candidate for problem in self.failures)
        return {
            "pass": f"{drop} is ruled out",
            "failed_clips": f"{failed} of the candidate's clips failed or are missing",
            "worse": "the candidate is worse",
            "too_few_clips": f"too few clips to tell: {drop} can't be ruled out",
        }[self.gate]


def compare_systems(
    baseline: Folder,
    candidate: Folder,
    scorer: PreferenceScorer | None = None,
    *,
    paired: bool = True,
    margin: float | None = None,
    seed: int = 0,
    progress: Progress | None = None,
) -> SystemComparison:
    """Compare two folders. Paired files have the same relative path, whatever their extensions."""
    scorer = scorer or PreferenceScorer()
    margin = chosen_margin(margin, scorer)
    old, new = score_systems([baseline, candidate], scorer, paired, progress)
    return judge(old, new, paired, margin, seed, scorer.info.scale.mos)


def judge(old: System, new: System, paired: bool, margin: float, seed: int, mos_scale: bool) -> SystemComparison:
    def difference_over(names: list[str]) -> Estimate:
        values = [new.values(names if paired else new.clips), old.values(names)]
        return difference_intervals(values, [(0, 1)], paired, seed)[0]

    old_names = list(old.clips)
    new_names = old_names if paired else list(new.clips)
    before, after = old.values(old_names), new.values(new_names)
    difference = difference_over(old_names)
    failed = new.failures(dict.fromkeys([*new_names, *new.clips]))

    # The baseline's broken clips count against it, but must not hide the candidate's losses elsewhere.
    sound = [name for name in old_names if not old.clips[name].error]
    strict = difference if sound == old_names else difference_over(sound) if sound else Estimate(0, None, None)
    sign = direction(difference, margin)
    gate: Gate = "too_few_clips"
    if failed:
        gate = "failed_clips"
    elif direction(strict, margin) < 0:
        gate = "worse"
    elif strict.low is not None and strict.low >= -margin:
        gate = "pass"

    gaps = after - (before if paired else before.mean())
    order = np.argsort(gaps, kind="stable")

    def changes(indices: np.ndarray) -> list[Change]:
        named = ((new_names[index], float(gaps[index])) for index in indices[:LISTED])
        return [Change(n, old.clips[n] if paired else None, new.clips.get(n), gap) for n, gap in named]

    rivals = before[:, None] if paired else np.broadcast_to(before, (len(after), len(before)))
    wins, preferences = zip(*(_duel(score - others) for score, others in zip(after, rivals, strict=True)), strict=True)
    return SystemComparison(
        baseline=old.folder,
        candidate=new.folder,
        paired=paired,
        winner=_OUTCOMES[sign],
        gate=gate,
        difference=difference,
        margin=margin,
        win_rate=float(np.mean(wins)),
        mean_preference=float(np.mean(preferences)),
        mos_baseline=float(before.mean()),
        mos_candidate=float(after.mean()),
        mos_scale=mos_scale,
        regressions=changes(order[gaps[order] < 0]),
        wins=changes(order[gaps[order] > 0][::-1]),
        failures=failed + old.failures(old_names),
        warnings=_warnings(old, new) if paired else [],
        baseline_scores=dict(zip(old_names, before.tolist(), strict=True)),
        candidate_scores=dict(zip(new_names, after.tolist(), strict=True)),
    )


def _duel(gaps: np.ndarray) -> tuple[float, float]:
    """One clip's share of wins over its rivals, a draw counting half, and its mean preference."""
    return (1 + np.sign(gaps).sum() / len(gaps)) / 2, preference(gaps).sum() / len(gaps)


def _warnings(old: System, new: System) -> list[Problem]:
    notes = (
        (name, length_warning(clip.seconds, [old.seconds(name)]) if name in old.clips else "no partner, so left out")
        for name, clip in new.clips.items()
    )
    return [Problem(new.folder, name, note) for name, note in notes if note]
