"""Ladders: the same speech at rising levels of one fault, so that the order is known without listeners."""

import zlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import astuple, dataclass, fields, replace
from itertools import combinations
from pathlib import Path

import numpy as np
import soundfile
import soxr
from tqdm import tqdm

from uppsqa_edge.audio import RATE, load
from uppsqa_edge.errors import DataError
from uppsqa_edge.ratings import Ratings
from uppsqa_edge.tables import cell_path, number, read_columns, write_table

from . import faults

INDEX = "ladders.csv"
SECONDS = (2, 2.5, 3, 4, 5, 8)
AUDIBLE = (0.4, 0.68, 0.96)
"""The severities of development and test ladders."""
EMPHASIS = {"noise": 2, "vocoder": 3, "codec": 2, "packet_loss": 1.5, "compound": 1.5}


@dataclass(frozen=True)
class Rung:
    path: str
    ladder: int
    split: str
    source: str
    """natural, synthetic or rated: the kind of speech under the fault."""
    fault: str
    severity: float = 0.0
    start: float = 0.0
    end: float = 0.0
    """With `start`, the seconds that a glitch or dropout covers."""
    mos: float = float("nan")
    """The target: model-labelled, except for the unharmed rung of a rated clip."""


@dataclass(frozen=True)
class _Speech:
    path: Path
    split: str
    source: str
    mos: float = float("nan")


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


def build_ladders(
    out: Path,
    speech: dict[str, Path],
    rated: Ratings,
    noise: Path,
    rooms: Path,
    count: int,
    held_out: int,
    seed: int,
) -> None:
    """Write `count` training ladders, and `held_out` of each fault for dev and for test.

    Speakers, noise classes and rooms are divided between the splits, so none is heard in two.
    """
    (out / "audio").mkdir(parents=True, exist_ok=True)
    pool = [_Speech(path, split, source) for source, folder in speech.items() for path, split in _listed(folder)]
    pool += [_Speech(clip.path, "train", "rated", clip.mos) for clip in rated.clips if clip.mos >= 3.5]
    weights = np.array([EMPHASIS.get(name, 1) for name in faults.TRAINED] + [0.6])
    drawn = np.random.default_rng(seed).choice([*faults.TRAINED, "not_speech"], count, p=weights / weights.sum())
    checked = [*faults.TRAINED, *faults.HELD_OUT] * held_out
    rungs: list[Rung] = []
    for split, names in (("train", drawn.tolist()), ("dev", checked), ("test", checked)):
        voices = [voice for voice in pool if voice.split == split]
        mixed_in = [[path for path, part in _listed(folder) if part == split] for folder in (noise, rooms)]
        material = faults.Material([voice.path for voice in voices], *mixed_in)
        for name in tqdm(names, desc=f"{split} ladders", disable=None):
            ladder = rungs[-1].ladder + 1 if rungs else 0
            rng = np.random.default_rng([seed, ladder])
            voice = voices[rng.integers(len(voices))]
            base = Rung("", ladder, split, voice.source, name, mos=voice.mos)
            for step, (samples, rung) in enumerate(_climb(base, _excerpt(voice, rng), rng, material)):
                rungs.append(replace(rung, path=f"audio/{ladder:05}-{step}.flac"))
                soundfile.write(out / rungs[-1].path, 0.9 * samples / np.abs(samples).max(), RATE)
    write_ladders(out, rungs)


def _listed(folder: Path) -> list[tuple[Path, str]]:
    """Each file of a folder's files.csv, with the split of its group: one in ten for dev, and one for test."""
    rows = read_columns(folder / "files.csv", "path", "group")
    groups = sorted({row["group"] for row in rows}, key=lambda group: zlib.crc32(group.encode()))
    if len(groups) < 3:
        raise DataError(f"{folder / 'files.csv'} needs at least three groups, so that two can be held out")
    splits = {group: {1: "dev", 2: "test"}.get(index % 10, "train") for index, group in enumerate(groups)}
    return [(folder / cell_path(row["path"]), splits[row["group"]]) for row in rows]


def _excerpt(voice: _Speech, rng: np.random.Generator) -> np.ndarray:
    """A stretch of one of a few lengths, so that ladders batch without padding."""
    x = load(voice.path)
    if voice.split == "train" and voice.source != "rated" and rng.random() < 0.6:
        x = soxr.resample(x, RATE * rng.uniform(0.92, 1.08), RATE)
    fitting = [int(seconds * RATE) for seconds in SECONDS if seconds * RATE <= len(x)] or [SECONDS[0] * RATE]
    length = int(fitting[-1] if rng.random() < 0.5 else rng.choice(fitting))
    start = rng.integers(max(1, len(x) - length))
    return np.resize(x[start:], length)


def _climb(
    base: Rung, x: np.ndarray, rng: np.random.Generator, material: faults.Material
) -> Iterator[tuple[np.ndarray, Rung]]:
    if base.fault == "not_speech":
        for _ in range(4):
            yield faults.not_speech(len(x), rng, material) + 1e-9, replace(base, source="none", mos=1.0)
        return
    yield x, base
    seed = rng.integers(2**32)
    for severity in (np.arange(3) + rng.uniform(0.15, 0.95, 3)) / 3 if base.split == "train" else AUDIBLE:
        rung = replace(base, severity=round(float(severity), 3), mos=float("nan"))
        if base.fault in faults.EVENTS:
            where = faults.event(x, rung.severity, np.random.default_rng(seed))
            rung = replace(rung, start=where.start / RATE, end=where.stop / RATE)
        fault = {**faults.TRAINED, **faults.HELD_OUT}[base.fault]
        yield fault(x, rung.severity, np.random.default_rng(seed), material), rung
