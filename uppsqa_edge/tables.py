"""CSV files as spreadsheets save them."""

import csv
import io
import math
import re
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path, PurePosixPath
from typing import Any

from .errors import DataError, listing
from .files import replacing

Row = tuple[int, dict[str, str]]
"""A line number, and that line's cells by column name."""
Header = Callable[[list[str]], list[str] | None]


def read_table(path: Path, header: Header, expected: str, headless: Header | None = None) -> list[Row]:
    """Read the rows under the first line for which `header` returns column names, whatever its separator.

    `header` sees names in lower case without spaces or punctuation. `headless` may name the columns of a
    file that starts with data.
    """
    try:
        text = path.read_text(encoding="utf-8-sig")
        for recognise, skip in ((header, 1), (headless, 0)):
            for separator in ",;\t|" if recognise else "":
                reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
                lines = ((reader.line_num, [cell.strip() for cell in cells]) for cells in reader)
                filled = [line for line in lines if any(line[1])]
                for position, (_, cells) in enumerate(filled[: 50 if skip else 1]):
                    if recognise and (names := recognise([_plain(cell) for cell in cells] if skip else cells)):
                        return _rows(path, names, filled[position + skip :])
    except UnicodeDecodeError as error:
        raise DataError(f"{path} is not UTF-8 text; in a spreadsheet, save it as 'CSV UTF-8'") from error
    except (OSError, csv.Error) as error:
        raise DataError(f"{path}: {getattr(error, 'strerror', error)}") from error
    raise DataError(f"{path} has no header row with {expected}")


def read_columns(path: Path, *required: str) -> list[dict[str, str]]:
    """The rows of a table that has these columns."""
    wanted = {_plain(name): name for name in required}

    def header(cells: list[str]) -> list[str] | None:
        return [wanted.get(cell, cell) for cell in cells] if wanted.keys() <= set(cells) else None

    return [cells for _, cells in read_table(path, header, "the columns " + ", ".join(required))]


def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name.lower())


def _rows(path: Path, names: list[str], lines: list[tuple[int, list[str]]]) -> list[Row]:
    if twice := sorted({name for name in names if name and names.count(name) > 1}):
        raise DataError(f"{path} has more than one column for: {', '.join(twice)}")
    width = max(index for index, name in enumerate(names) if name) + 1
    if long := [f"line {line}" for line, cells in lines if any(cells[max(width, len(names)) :])]:
        cause = "more cells than the header; quote any cell that holds the separator, such as a decimal comma"
        raise DataError(f"{path} has rows with {cause}:{listing(long)}")
    if not lines:
        raise DataError(f"{path} has no rows under its header")
    return [(line, dict(zip(names, cells + [""] * width, strict=False))) for line, cells in lines]


def number(cell: str) -> float:
    """A number with a decimal point or comma; NaN for anything else. No rating needs a thousands separator."""
    cell = cell.replace("\N{MINUS SIGN}", "-")
    return (
        float(cell.replace(",", ".")) if re.fullmatch(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?", cell) else math.nan
    )


def cell_path(cell: str) -> PurePosixPath:
    return PurePosixPath(cell.replace("\\", "/"))


def safe_path(path: str) -> str:
    """The same path, spelled so that a spreadsheet won't run it as a formula."""
    return "./" + path if path.lstrip()[:1] in tuple("=+-@") or path[:1].isspace() else path


def write_table(path: Path, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    with replacing(path) as draft, draft.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(header)
        writer.writerows(["'" + c if isinstance(c, str) and safe_path(c) != c else c for c in row] for row in rows)
