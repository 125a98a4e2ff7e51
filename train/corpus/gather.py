"""Gather the output of many speech systems, and speech in more languages, from the repositories in sources.csv.

    python train/corpus/gather.py OUT

Checks each out under OUT, unless it is there, and writes OUT/files.csv (path,source). Needs git.
"""

import argparse
import subprocess
from pathlib import Path

import numpy as np

from uppsqa_edge.audio import RATE, load
from uppsqa_edge.errors import AudioError
from uppsqa_edge.tables import read_columns, write_table

SOURCES = Path(__file__).with_name("sources.csv")
LEAST_SECONDS = 1.8


def check_out(repository: str, commit: str, folder: Path) -> None:
    draft = folder.with_name(folder.name + ".part")
    subprocess.run(["git", "init", "-q", draft], check=True)
    for command in (["fetch", "--depth=1", f"https://github.com/{repository}", commit], ["checkout", "-f", commit]):
        subprocess.run(["git", "-C", draft, *command, "-q"], check=True)
    draft.rename(folder)


def long_enough(path: Path) -> bool:
    try:
        return len(load(path)) >= LEAST_SECONDS * RATE
    except AudioError:
        return False


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    out = parser.parse_args().out
    rows = []
    for source in read_columns(SOURCES, "repository", "source", "files", "commit", "patterns"):
        folder = out / source["repository"].replace("/", "+")
        if not folder.exists():
            check_out(source["repository"], source["commit"], folder)
        found = sorted({path for pattern in source["patterns"].split() for path in folder.glob(pattern)})
        spread = np.unique(np.linspace(0, len(found), int(source["files"]), endpoint=False, dtype=int))
        rows += [(found[i].relative_to(out).as_posix(), source["source"]) for i in spread if long_enough(found[i])]
    write_table(out / "files.csv", ["path", "source"], rows)


if __name__ == "__main__":
    main()
