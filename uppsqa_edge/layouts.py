"""Reading listening tests: our CSV, BVCC, BC2019, SOMOS, NISQA, SHEET, and A/B votes."""

import math
import os
import re
from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from .errors import DataError, listing
from .ratings import Clip, Ratings
from .tables import Row, cell_path, number, read_table

# For each column, the names that it goes by, best first.
COLUMNS = {
    "path": ["path", "wavpath", "filepathdeg", "filepath", "audiopath", "file", "filename", "utteranceid",
             "audio", "clip"],
    "rating": ["mos", "score", "rating", "mushra", "avgscore", "mean", "choice"],
    "system": ["system", "systemid", "con", "condition"],
    "content": ["content", "contentid"],
    "transcript": ["transcript", "text"],
    "split": ["split"],
    "db": ["db"],
}  # fmt: skip
VOTE_COLUMNS = {
    "a": ["a", "patha", "filea", "clipa"],
    "b": ["b", "pathb", "fileb", "clipb"],
    "winner": ["winner", "choice", "preference", "vote"],
    "split": ["split"],
}
VOTES = {"a": 1, "b": -1, "tie": 0, "equal": 0, "same": 0, "no preference": 0}
SPLITS = {"train": "train", "dev": "dev", "val": "dev", "test": "test"}
LISTS = {
    "train": ["train.csv", "TRAINSET", "train_mos_list.txt"],
    "dev": ["dev.csv", "DEVSET", "VALIDSET", "val_mos_list.txt", "valid_mos_list.txt"],
    "test": ["test.csv", "TESTSET", "test_mos_list.txt"],
}
EXPECTED = "the columns path and mos (or score, rating), or the columns a, b and winner"


@dataclass(frozen=True)
class ReadOptions:
    scale: tuple[float, float] | None = None
    """The worst and the best rating. By default 1 to 5, or 0 to 100 if most ratings are above 10."""
    audio_dir: Path | None = None
    skip_missing: bool = False
    db: str | None = None
    """Keep one database of a NISQA corpus file."""


def find_list(corpus: Path, split: str) -> Path | None:
    """The file that lists one split of a corpus folder."""
    folders = [corpus, corpus / "sets", corpus / "DATA/sets", corpus / "training_files/split1/clean"]
    names = [*LISTS[split], "NISQA_corpus_file.csv"]
    return next((folder / name for folder in folders for name in names if (folder / name).is_file()), None)


def read_ratings(path: Path | str, split: str | None = None, options: ReadOptions | None = None) -> Ratings:
    """Read a table, or one split of a corpus folder. If the table marks its splits, keep `split` alone."""
    path, options = Path(path), options or ReadOptions()
    if path.is_dir():
        if not (found := find_list(path, split or "train")):
            raise DataError(f"{path} has none of {', '.join(LISTS[split or 'train'])}; name the ratings file itself")
        path = found
    rows = read_table(path, _header, EXPECTED, _headless)
    if options.db:
        rows = [row for row in rows if row[1].get("db") == options.db]
    elif split and any(_split(cells) for _, cells in rows):
        if blank := [f"line {line}" for line, cells in rows if _split(cells) not in LISTS]:
            raise DataError(f"{path} has rows whose split is not train, dev or test:{listing(blank)}")
        rows = [row for row in rows if _split(row[1]) == split]
    if not rows:
        return Ratings([])
    reader = _Reader(path, options)
    return reader.checked(reader.votes(rows) if "winner" in rows[0][1] else reader.ratings(rows))


def _header(cells: list[str]) -> list[str] | None:
    for columns, required in ((VOTE_COLUMNS, {"a", "b", "winner"}), (COLUMNS, {"path", "rating"})):
        chosen = {next((n for n in names if n in cells), None): column for column, names in columns.items()}
        names = [chosen.get(cell, "") for cell in cells]
        if required <= set(names):
            return names
    return None


def _headless(cells: list[str]) -> list[str] | None:
    names = {5: ["system", "path", "rating", "", ""], 2: ["path", "rating"]}.get(len(cells))
    if names is None or math.isnan(number(cells[names.index("rating")])):
        return None
    return names if len(names) == 5 else ["prefixed", "rating"]


def _split(cells: dict[str, str]) -> str:
    words = re.findall("[a-z]+", (cells.get("split") or cells.get("db", "")).lower())
    return next(
        (split for w in words for start, split in SPLITS.items() if w.startswith(start)), cells.get("split", "")
    )


class _Reader:
    """Gathers every problem in a table, so that one message can list them."""

    def __init__(self, table: Path, options: ReadOptions) -> None:
        self.table, self.options = table, options
        here = table.absolute().parent
        corpus_roots = [here / "../wav", here / "../../../audios", here / "wav", Path.cwd()]
        self.roots = [options.audio_dir.absolute()] if options.audio_dir else [here, *corpus_roots]
        self.clips: list[Clip] = []
        self.known: dict[Path, int] = {}
        self.located: dict[str, Path] = {}
        self.problems: list[str] = []

    def ratings(self, rows: list[Row]) -> Ratings:
        values = [number(cells["rating"]) for _, cells in rows]
        hundred = sum(value > 10 for value in values) > len(values) / 2
        worst, best = self.options.scale or ((0, 100) if hundred else (1, 5))
        if worst == best:
            raise DataError("the two ends of the scale must differ")
        given = defaultdict(list)
        for (line, cells), value in zip(rows, values, strict=True):
            if math.isnan(value):
                self.problems.append(f"line {line}: the rating {cells['rating']!r} is not a number")
            elif not min(worst, best) <= value <= max(worst, best):
                self.problems.append(
                    f"line {line}: the rating {value:g} is outside {worst:g} to {best:g} "
                    "(for another scale, pass --scale WORST BEST)"
                )
            given[self._clip(cells.get("path", cells.get("prefixed", "")), line, cells)].append(value)
        means = (1 + 4 * (float(np.mean(given[i])) - worst) / (best - worst) for i in range(len(self.clips)))
        return Ratings([replace(clip, mos=mos) for clip, mos in zip(self.clips, means, strict=True)])

    def votes(self, rows: list[Row]) -> Ratings:
        given = defaultdict(list)
        for line, cells in rows:
            a, b = (self._clip(cells[side], line, cells) for side in "ab")
            vote = {**VOTES, cells["a"].lower(): 1, cells["b"].lower(): -1}.get(cells["winner"].lower())
            if vote is None:
                self.problems.append(f"line {line}: the winner {cells['winner']!r} is not a, b or tie")
            elif a != b:
                given[min(a, b), max(a, b)].append(vote if a < b else -vote)
        if not given and not self.problems:
            self.problems.append("every row compares a clip with itself")
        return Ratings(self.clips, {pair: float(np.mean(votes)) for pair, votes in given.items()})

    def checked(self, ratings: Ratings) -> Ratings:
        present = [os.path.isfile(clip.path) for clip in ratings.clips]
        missing = [f"line {c.line}: {c.path}" for c, ok in zip(ratings.clips, present, strict=True) if not ok]
        messages = [f"{self.table} has {len(self.problems)} bad rows:{listing(self.problems)}"] if self.problems else []
        if missing and not (self.options.skip_missing and any(present)):
            messages.append(
                f"{self.table}: {len(missing)} of {len(present)} clips have no audio "
                f"(pass --audio-dir to say where it is, or --skip-missing to go on without them):{listing(missing)}"
            )
        if messages:
            raise DataError("\n".join(messages))
        return replace(ratings.subset(np.flatnonzero(present)), skipped=len(missing))

    def _clip(self, name: str, line: int, cells: dict[str, str]) -> int:
        if not name:
            self.problems.append(f"line {line}: no path")
        system = name.split("-")[0] if "prefixed" in cells and "-" in name else cells.get("system", "")
        if system and cells.get("db"):
            system = f"{cells['db']}/{system}"
        # Equal transcripts are one text; `uppsqa-train pairs` also joins those that nearly match.
        transcript = "" if cells.get("content") else cells.get("transcript", "")
        content = cells.get("content") or transcript
        clip = Clip(self._locate(name), math.nan, system, content, _split(cells), line, transcript)
        index = self.known.setdefault(clip.path, len(self.clips))
        if index == len(self.clips):
            self.clips.append(clip)
        first = self.clips[index]
        if (first.system, first.split) != (clip.system, clip.split):
            self.problems.append(f"line {line}: {name} has another system or split on line {first.line}")
        return index

    def _locate(self, name: str) -> Path:
        if name not in self.located:
            parts = cell_path(name).parts
            # A path from another machine is looked for under --audio-dir, by its longest tail that exists.
            foreign = self.options.audio_dir and parts and (parts[0] == "/" or parts[0].endswith(":"))
            tails = [Path(*parts[i:]) for i in range(len(parts) if foreign else 1)]
            tries = [f"{root / tail}{suffix}" for tail in tails for root in self.roots for suffix in ("", ".wav")]
            self.located[name] = Path(os.path.abspath(next(filter(os.path.isfile, tries), tries[0])))
        return self.located[name]
