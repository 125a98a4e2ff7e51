"""Score a folder of ladders with Distill-MOS and PESQ, into its distill_mos.csv and pesq.csv. Resumable.

The scores are model-labelled.
"""

import argparse
from collections.abc import Callable
from pathlib import Path

from predictors import distill_mos, pesq, read
from tqdm import tqdm

from uppsqa_edge.tables import read_columns, write_table


def label(out: Path, paths: list[str], score: Callable[[str], float]) -> None:
    scores = {row["path"]: float(row["score"]) for row in read_columns(out, "path", "score")} if out.exists() else {}
    wanted = [path for path in paths if path not in scores]
    for count, path in enumerate(tqdm(wanted, out.stem, disable=None), 1):
        scores[path] = round(score(path), 4)
        if count % 200 == 0 or count == len(wanted):
            write_table(out, ["path", "score"], scores.items())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ladders", type=Path)
    parser.add_argument("--bfloat16", action="store_true", help="twice as fast on CPUs that have it")
    args = parser.parse_args()
    folder, predict, compare = args.ladders, distill_mos(args.bfloat16, skip_padding=True), pesq()
    rows = read_columns(folder / "ladders.csv", "path", "ladder", "split", "source")
    ladder = {r["path"]: r["ladder"] for r in rows if r["split"] != "test" and r["source"] != "none"}
    top = {number: path for path, number in reversed(ladder.items())}
    label(folder / "distill_mos.csv", list(ladder), lambda path: predict(read(folder / path)))
    label(
        folder / "pesq.csv", list(ladder), lambda path: compare(read(folder / top[ladder[path]]), read(folder / path))
    )


if __name__ == "__main__":
    main()
