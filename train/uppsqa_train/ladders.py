"""Ladders: the same speech at rising levels of one fault, so that the order is known without listeners."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import astuple, dataclass, fields
from itertools import combinations
from pathlib import Path

import numpy as np

from uppsqa_edge.metrics import pair_accuracy
from uppsqa_edge.ratings import Clip, Ratings
from uppsqa_edge.tables import number, read_columns, write_table

INDEX = "ladders.csv"
SINGLE = "none"
GOOD = 3.5


@dataclass(frozen=True)
class Rung:
    path: str
    ladder: int
    split: str
    source: str
    """natural, synthetic, processed or rated: the kind of speech under the fault."""
    fault: str
    """`SINGLE` marks a clip that stands alone, to be learnt only from the teachers."""
    severity: float = 0.0
    start: float = 0.0
    end: float = 0.0
    """With `start`, the seconds that a glitch or dropout covers."""
    mos: float = float("nan")
    """The target: model-labelled, except for the unharmed rung of a rated clip."""


def read_ladders(folder: Path, split: str | None = None) -> list[list[Rung]]:
    ladders = defaultdict(list)
    for row in read_columns(folder / INDEX, *(f.name for f in fields(Rung))):
        numbers = (number(row[name]) for name in ("severity", "start", "end", "mos"))
        rung = Rung(row["path"], int(row["ladder"]), row["split"], row["source"], row["fault"], *numbers)
        if split in (None, rung.split):
            ladders[rung.ladder].append(rung)
    return list(ladders.values())


def write_ladders(folder: Path, rungs: Sequence[Rung]) -> None:
    write_table(folder / INDEX, [f.name for f in fields(Rung)], map(astuple, rungs))


def order_accuracy(ladders: list[list[Rung]], scores: dict[str, float]) -> dict[str, float]:
    """For each fault, the share of pairs of rungs in which the milder one scores higher."""
    right = defaultdict(list)
    for ladder in ladders:
        for milder, worse in combinations(ladder, 2):
            right[worse.fault].append(scores[milder.path] > scores[worse.path])
    return {fault: float(np.mean(results)) for fault, results in sorted(right.items())}


def scale_accuracy(ladders: list[list[Rung]], scores: dict[str, float]) -> float | None:
    """The share of pairs, of any two voices and faults, ordered as their targets are. It takes good speech only, or
    the voices would decide most pairs."""
    rungs = [rung for ladder in ladders if ladder[0].mos >= GOOD for rung in ladder]
    targets = Ratings([Clip(Path(rung.path), rung.mos) for rung in rungs])
    accuracy = pair_accuracy(np.array([scores[rung.path] for rung in rungs]), targets, draws=0) if rungs else None
    return accuracy.value if accuracy else None
