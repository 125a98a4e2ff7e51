"""A listening test: clips with their mean ratings, or with direct A/B votes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import numpy as np

PairKind = Literal["across", "same_text", "other_text", "within"]
"""Which two clips make a pair: of different systems (any text, the same text, other texts), or of one system."""


@dataclass(frozen=True)
class Clip:
    path: Path
    mos: float = float("nan")
    """On 1 to 5, whatever the test's own scale. NaN where there are only A/B votes."""
    system: str = ""
    content: str = ""
    split: str = ""
    line: int = 0
    transcript: str = ""


@dataclass(frozen=True)
class Ratings:
    clips: Sequence[Clip]
    votes: dict[tuple[int, int], float] = field(default_factory=dict)
    """For clips (a, b): the share of votes for a, less the share for b."""
    skipped: int = 0
    """Clips left out because their audio is missing."""

    @property
    def mos(self) -> np.ndarray:
        return np.array([clip.mos for clip in self.clips])

    def groups(self, by: Literal["system", "content"]) -> np.ndarray:
        """A group number for each clip. A clip with an empty cell is alone in its group."""
        numbers: dict[str | int, int] = {}
        return np.array([numbers.setdefault(getattr(c, by) or i, len(numbers)) for i, c in enumerate(self.clips)])

    def subset(self, indices: Sequence[int] | np.ndarray) -> "Ratings":
        moved = {int(old): new for new, old in enumerate(indices)}
        votes = {(moved[a], moved[b]): vote for (a, b), vote in self.votes.items() if a in moved and b in moved}
        return Ratings([self.clips[index] for index in moved], votes, self.skipped)

    def part(self, split: str) -> "Ratings":
        return self.subset([index for index, clip in enumerate(self.clips) if clip.split == split])

    def labels(self, kind: PairKind = "across") -> Iterator[tuple[slice, np.ndarray]]:
        """The matrix of pair labels, a few rows at a time: 1, -1, 0 for a tie, and NaN where there is no pair.

        Each pair appears once. Under "across", every voted pair counts, whatever its systems.
        """
        count, mos = len(self.clips), self.mos.round(9)
        system, content = self.groups("system"), self.groups("content")
        voted, signs = np.array(list(self.votes), int).reshape(-1, 2), np.sign(list(self.votes.values()))
        step = max(1, 2_000_000 // max(count, 1))
        for start in range(0, count, step):
            rows = slice(start, start + step)
            labels = np.sign(mos[rows, None] - mos).astype(np.float32)
            labels[np.arange(count)[rows, None] >= np.arange(count)] = np.nan
            here = (voted[:, 0] >= start) & (voted[:, 0] < start + step)
            labels[voted[here, 0] - start, voted[here, 1]] = signs[here]
            if kind != "across" or not self.votes:
                labels[(system[rows, None] == system) != (kind == "within")] = np.nan
            if kind in ("same_text", "other_text"):
                labels[(content[rows, None] == content) != (kind == "same_text")] = np.nan
            yield rows, labels
