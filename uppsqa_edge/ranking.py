"""Ordering several systems."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path

from .errors import DataError
from .intervals import Estimate, difference_intervals, mean_interval
from .results import length_warning
from .scorer import PreferenceScorer
from .systems import Folder, Problem, Progress, chosen_margin, direction, score_systems


@dataclass(frozen=True)
class Standing:
    system: str
    mos: Estimate
    clips: int
    failed: int


@dataclass(frozen=True)
class Match:
    a: str
    b: str
    difference: Estimate
    """a less b. The intervals of all the matches hold together, 95% of the time."""
    winner: str
    """Either "a" or "tie", since a is the one that ranks higher."""


@dataclass(frozen=True)
class Ranking:
    systems: list[Standing]
    """Best first."""
    matches: list[Match]
    paired: bool
    margin: float
    mos_scale: bool
    failures: list[Problem]
    warnings: list[Problem]


def rank_systems(
    folders: Sequence[Folder],
    scorer: PreferenceScorer | None = None,
    *,
    paired: bool = True,
    margin: float | None = None,
    seed: int = 0,
    progress: Progress | None = None,
) -> Ranking:
    """Order folders. If `paired`, a name that any system has is expected of all."""
    if isinstance(folders, str) or len({Path(folder).resolve() for folder in folders}) < max(2, len(folders)):
        raise DataError("ranking takes two or more folders, each named once")
    scorer = scorer or PreferenceScorer()
    margin = chosen_margin(margin, scorer)
    systems = score_systems(folders, scorer, paired, progress)
    every = sorted({name for system in systems for name in system.clips})
    names = {system.folder: every if paired else list(system.clips) for system in systems}
    systems.sort(key=lambda system: -system.values(names[system.folder]).mean())
    values = [system.values(names[system.folder]) for system in systems]
    failures = [system.failures(names[system.folder]) for system in systems]
    pairs = list(combinations(range(len(systems)), 2))
    matches = [
        Match(systems[i].folder, systems[j].folder, difference, "a" if direction(difference, margin) > 0 else "tie")
        for (i, j), difference in zip(pairs, difference_intervals(values, pairs, paired, seed), strict=True)
    ]
    standings = [
        Standing(system.folder, mean_interval(scores, seed), len(scores), len(failed))
        for system, scores, failed in zip(systems, values, failures, strict=True)
    ]
    warnings = [
        Problem(system.folder, name, note)
        for system in (systems if paired else [])
        for name in system.clips
        if (note := length_warning(system.seconds(name), [s.seconds(name) for s in systems if s is not system]))
    ]
    failed = [problem for problems in failures for problem in problems]
    return Ranking(standings, matches, paired, margin, scorer.info.scale.mos, failed, warnings)
