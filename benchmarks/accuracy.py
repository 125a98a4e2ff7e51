"""The model card's figures: a model beside the peers on the test sets, on faults, and against PyTorch.

    python benchmarks/accuracy.py DATA [--run RUN] [--ladders DIR]

DATA holds bvcc/, tcd_voip/ and bvrnn/, each with test.csv and the peers' scores in test_peers.csv.
RUN is a training run with its int8.onnx; without it, the bundled model is measured.
"""

import argparse
import json
from dataclasses import asdict
from pathlib import Path

import numpy as np

from uppsqa_edge import PreferenceScorer
from uppsqa_edge.evaluation import evaluate_scores, score_ratings
from uppsqa_edge.info import Scale
from uppsqa_edge.layouts import read_ratings
from uppsqa_edge.metrics import agreements, reliability
from uppsqa_edge.tables import read_columns
from uppsqa_export.verify import drift_of
from uppsqa_train.checkpoint import BUNDLED, load_checkpoint
from uppsqa_train.ladders import order_accuracy, read_ladders

PEERS = {"utmos": "UTMOS", "distillmos": "Distill-MOS", "dnsmosp808": "DNSMOS P.808"}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--run", type=Path)
    parser.add_argument("--ladders", type=Path)
    args = parser.parse_args()
    scorer, checkpoint = PreferenceScorer(args.run and args.run / "int8.onnx"), load_checkpoint(args.run or BUNDLED)
    name, scale = scorer.info.name, scorer.info.scale
    results: dict = {"checksum": scorer.checksum, "sets": {}, "reliability": {}}
    for corpus in ("bvcc", "tcd_voip", "bvrnn"):
        ratings = read_ratings(args.data / corpus / "test.csv")
        scores = score_ratings(ratings, scorer)
        figures = results["sets"][corpus] = {name: evaluate_scores(scores, ratings, scale)}
        rows = {Path(row["path"]).name: row for row in read_columns(args.data / corpus / "test_peers.csv", "path")}
        for column in (column for column in PEERS if not args.run and column in next(iter(rows.values()))):
            theirs = np.array([float(rows[clip.path.name][column]) for clip in ratings.clips])
            figures[PEERS[column]] = evaluate_scores(theirs, ratings, Scale())
        if scale.slope:
            results["reliability"][corpus] = np.round(reliability(agreements(scores, ratings), scale.slope), 4).tolist()
        if corpus == "bvcc":
            results["drift"] = drift_of(scores, np.array([checkpoint.score(c.path) for c in ratings.clips]), "int8")
    if args.ladders:
        ladders = read_ladders(args.ladders, "test")
        paths = [rung.path for ladder in ladders for rung in ladder]
        results["faults"] = order_accuracy(ladders, {path: scorer.score(args.ladders / path) for path in paths})
    rounded = json.loads(json.dumps(results, default=asdict), parse_float=lambda text: round(float(text), 4))
    (Path(__file__).with_name("results") / f"accuracy-{name}.json").write_text(json.dumps(rounded, indent=1) + "\n")


if __name__ == "__main__":
    main()
