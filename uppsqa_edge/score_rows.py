"""The rows of `uppsqa score`: written as they come, and read back to resume."""

import csv
import io
import json
from dataclasses import asdict
from pathlib import Path

from .errors import DataError
from .results import ClipScore
from .scorer import PreferenceScorer
from .tables import safe_path

COLUMNS = ["index", "path", "score", "seconds", "error", "mos_scale", "model"]


def header(style: str) -> str:
    return ",".join(COLUMNS) + "\n" if style == "csv" else ""


def row(clip: ClipScore, style: str, scorer: PreferenceScorer) -> str:
    if style == "text":
        return f"{'error' if clip.score is None else format(clip.score, '.3f')}\t{clip.path}\n"
    values = {**asdict(clip), "mos_scale": scorer.info.scale.mos, "model": f"crc-{scorer.checksum}"}
    if style == "json":
        return json.dumps({name: values[name] for name in COLUMNS}) + "\n"
    line = io.StringIO()
    # An error begins with its path, so the same spelling keeps both from being read as formulas.
    cells = (safe_path(value) if isinstance(value := values[name], str) else value for name in COLUMNS)
    csv.writer(line).writerow(cells)
    return line.getvalue()[:-2] + "\n"


def key(path: str) -> str:
    """A path as it reads back from either style."""
    return safe_path(path).encode(errors="backslashreplace").decode()


def resume(file: Path, style: str, scorer: PreferenceScorer) -> dict[str, bool]:
    """For each clip in an earlier run's file, whether it failed. A row that was cut short is removed."""
    data = file.read_bytes()
    whole = data[: data.rfind(b"\n") + 1]
    try:
        lines = io.StringIO(whole.decode(), newline="")
        opening = (header(style) or '{"index": ').encode()
        if not opening.startswith(data[: len(opening)]):
            raise ValueError("it starts differently")
        rows = csv.DictReader(lines, strict=True) if style == "csv" else map(json.loads, lines)
        done = {}
        for earlier in rows:
            if earlier["model"] != f"crc-{scorer.checksum}":
                raise DataError(f"{file} holds another model's scores; choose another --output")
            done[key(earlier["path"])] = bool(earlier["error"])
    except (ValueError, KeyError, TypeError, csv.Error) as error:
        raise DataError(
            f"{file} is not as `uppsqa score --{style}` left it, so it can't be resumed: {error}"
        ) from error
    with file.open("rb+") as out:
        out.truncate(len(whole))
    return done
