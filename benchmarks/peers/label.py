"""Add Distill-MOS's scores (model-labelled) for a folder of ladders to its distill_mos.csv. Resumable."""

import argparse
from pathlib import Path

from predictors import distill_mos, read
from tqdm import tqdm

from uppsqa_edge.tables import read_columns, write_table


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ladders", type=Path)
    parser.add_argument("--bfloat16", action="store_true", help="twice as fast on CPUs that have it")
    args = parser.parse_args()
    out, predict = args.ladders / "distill_mos.csv", distill_mos(args.bfloat16, skip_padding=True)
    scores = {row["path"]: row["score"] for row in read_columns(out, "path", "score")} if out.exists() else {}
    rows = read_columns(args.ladders / "ladders.csv", "path", "split", "source")
    wanted = [r["path"] for r in rows if r["split"] == "train" and r["source"] != "none" and r["path"] not in scores]
    for count, path in enumerate(tqdm(wanted, disable=None), 1):
        scores[path] = f"{predict(read(args.ladders / path)):.4f}"
        if count % 200 == 0 or count == len(wanted):
            write_table(out, ["path", "score"], scores.items())


if __name__ == "__main__":
    main()
