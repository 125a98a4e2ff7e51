"""Scoring the folders of several systems, so that a failure never flatters one."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from .errors import DataError
from .folders import clips_by_name
from .intervals import Estimate
from .results import ClipScore
from .scorer import PreferenceScorer

Folder = str | os.PathLike[str]
Progress = Callable[[Iterator[ClipScore], int], Iterable[ClipScore]]
"""Wraps the stream of results, given their count; for a progress bar."""


@dataclass(frozen=True)
class Problem:
    system: str
    name: str
    message: str


@dataclass(frozen=True)
class System:
    folder: str
    clips: dict[str, ClipScore]
    floor: float
    """What a failed or missing clip counts as: no real clip scores less."""

    def values(self, names: Iterable[str]) -> np.ndarray:
        scores = (self.clips[name].score if name in self.clips else None for name in names)
        return np.array([self.floor if score is None else score for score in scores])

    def seconds(self, name: str) -> float | None:
        return self.clips[name].seconds if name in self.clips else None

    def failures(self, names: Iterable[str]) -> list[Problem]:
        errors = ((name, self.clips[name].error if name in self.clips else "missing") for name in names)
        return [Problem(self.folder, name, error) for name, error in errors if error]


def score_systems(
    folders: Sequence[Folder], scorer: PreferenceScorer, paired: bool, progress: Progress | None
) -> list[System]:
    """Score each clip once."""
    listed = [clips_by_name(Path(folder)) for folder in folders]
    for folder, clips in zip(folders[1:], listed[1:], strict=True):
        if paired and not clips.keys() & listed[0].keys():
            raise DataError(
                f"{os.fspath(folders[0])} and {os.fspath(folder)} have no file names in common; "
                "if they say different texts, pass --unpaired (in Python, paired=False)"
            )
    paths = list(dict.fromkeys(path for clips in listed for path in clips.values()))
    stream = scorer.score_many(paths)
    scored = dict(zip(paths, progress(stream, len(paths)) if progress else stream, strict=True))
    lowest = min((clip.score for clip in scored.values() if clip.score is not None), default=0)
    floor = 1.0 if scorer.info.scale.mos else lowest - 1
    return [
        System(os.fspath(folder), {name: scored[path] for name, path in clips.items()}, floor)
        for folder, clips in zip(folders, listed, strict=True)
    ]


def chosen_margin(margin: float | None, scorer: PreferenceScorer) -> float:
    if margin is not None and not 0 <= margin < float("inf"):
        raise DataError(f"the margin must be zero or more, not {margin}")
    return scorer.info.scale.margin if margin is None else margin


def direction(difference: Estimate, margin: float) -> int:
    """1 or -1 if the interval excludes zero and the difference exceeds the margin; 0 for a tie."""
    if difference.low is None or difference.high is None or abs(difference.value) <= margin:
        return 0
    return 1 if difference.low > 0 else -1 if difference.high < 0 else 0
