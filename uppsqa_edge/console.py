"""What all the commands share: options, output, and clean endings."""

import argparse
import io
import json
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from .errors import UppsqaError

if TYPE_CHECKING:
    from .layouts import ReadOptions

Item = TypeVar("Item")
NO_MOS_SCALE = "This model was trained without MOS labels: its scores have no MOS scale, and only differences count."


def run(parser: argparse.ArgumentParser, argv: Sequence[str] | None) -> int:
    """Parse, and call the `command` that the parser sets. Gives 2 for bad input, and never a traceback for it."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    args = parser.parse_args(argv)
    try:
        status = args.command(args) or 0
        sys.stdout.flush()
        return status
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python complains as it exits
        return 141
    except KeyboardInterrupt:
        note("interrupted")
        return 130
    except (UppsqaError, OSError) as error:
        note(f"{parser.prog}: error: {error}")
        return 2


def note(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def print_json(result: Any) -> None:
    print(json.dumps(result, indent=2, default=asdict))


def print_table(rows: Sequence[Sequence[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip())


def progress(items: Iterator[Item], total: int) -> Iterable[Item]:
    if not sys.stderr.isatty():
        return items
    from tqdm import tqdm

    return tqdm(items, total=total, unit="clip", leave=False, delay=0.5)


def at_least(least: int) -> Callable[[str], int]:
    def whole_number(text: str) -> int:
        if int(text) < least:
            raise argparse.ArgumentTypeError(f"must be at least {least}")
        return int(text)

    return whole_number


def add_ratings_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("ratings", type=Path, help="a CSV of ratings or A/B votes, or a BVCC, BC2019, SOMOS or NISQA file or folder")
    add("--scale", nargs=2, type=float, metavar=("WORST", "BEST"), help="the rating scale, if not 1 5 or 0 100")
    add("--audio-dir", type=Path, metavar="DIR", help="where the audio is, if not beside the ratings")
    add("--skip-missing", action="store_true", help="go on without the clips whose audio is absent")
    add("--db", help="keep one database of a NISQA corpus file")


def read_options(args: argparse.Namespace) -> "ReadOptions":
    from .layouts import ReadOptions

    return ReadOptions(args.scale and tuple(args.scale), args.audio_dir, args.skip_missing, args.db)
