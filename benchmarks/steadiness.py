"""How far changes that must not matter move a model's scores.

    python benchmarks/steadiness.py DATA [--model MODEL.onnx] [-o RESULTS.json]

Runs on all of DATA/bvcc/dev.csv and on every eighth file of DATA/speech/files.csv, except those that peak under -40 dB.
"""

import argparse
import json
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import soundfile
import soxr

from uppsqa_edge import PreferenceScorer
from uppsqa_edge.audio import RATE
from uppsqa_edge.tables import read_columns

Change = Callable[[np.ndarray], tuple[np.ndarray, int]]


def rounded(gain: float, x: np.ndarray) -> tuple[np.ndarray, int]:
    return np.round(gain * x * 32767).clip(-32768, 32767).astype(np.int16), RATE


def resampled(rate: int, x: np.ndarray) -> tuple[np.ndarray, int]:
    return soxr.resample(x, RATE, rate), rate


DITHER = np.random.default_rng(0).integers(-1, 2, RATE) / 32768
CHANGES: dict[str, tuple[float, Change]] = {
    "gain 0.1": (0.02, lambda x: (0.1 * x, RATE)),
    "rounded to 16 bits": (0.02, partial(rounded, 1)),
    "gain 0.1, then rounded to 16 bits": (0.02, partial(rounded, 0.1)),
    **{f"resampled to {rate} Hz": (0.05, partial(resampled, rate)) for rate in (22050, 24000, 44100, 48000)},
    "a second of silence at each end": (0.05, lambda x: (np.pad(x, RATE), RATE)),
    "a second of dither before": (0.05, lambda x: (np.r_[DITHER, x], RATE)),
}
"""Each with its tolerance."""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--model", type=Path)
    parser.add_argument("-o", "--out", type=Path, default=Path(__file__).with_name("results") / "steadiness.json")
    args = parser.parse_args()
    lists = [(args.data / "bvcc/dev.csv", 1), (args.data / "speech/files.csv", 8)]
    paths = [file.parent / row["path"] for file, step in lists for row in read_columns(file, "path")[::step]]
    scorer, moves = PreferenceScorer(args.model), []
    for path in paths:
        x = soxr.resample(*soundfile.read(path, dtype="float32"), RATE)
        if np.abs(x).max() < 0.01:  # so faint that 16 bits really do harm it
            continue
        x /= max(1, np.abs(x).max())  # a decoder may overshoot, and rounding is not to clip
        moves.append(np.array([scorer.score(change(x)) for _, change in CHANGES.values()]) - scorer.score(x, RATE))
    results = {
        name: {"tolerance": limit, "mean": round(float(moved.mean()), 4), "largest": round(float(moved.max()), 4)}
        | {"beyond": int((moved > limit).sum())}
        for (name, (limit, _)), moved in zip(CHANGES.items(), np.abs(moves).T, strict=True)
    }
    args.out.write_text(json.dumps({"checksum": scorer.checksum, "clips": len(moves), **results}, indent=1) + "\n")
    print(*(f"{name}: {figures}" for name, figures in results.items()), sep="\n")


if __name__ == "__main__":
    main()
