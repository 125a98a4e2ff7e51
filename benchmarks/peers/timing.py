"""Time us and the peers on real speech, interleaved in one run."""

import argparse
import json
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import soundfile
import soxr
import torch
from optimum_export import stock_encoders
from predictors import distill_mos, dnsmos, dnsmos_p808, read

from uppsqa_bench.machine import describe
from uppsqa_bench.measure import elapsed_ms
from uppsqa_edge import PreferenceScorer
from uppsqa_edge.audio import RATE
from uppsqa_edge.console import print_table
from uppsqa_edge.folders import expand
from uppsqa_edge.runtime import BUNDLED
from uppsqa_train.checkpoint import load_checkpoint

LENGTHS = (1, 5, 7.5, 12, 60)
Calls = dict[str, Callable[[Any], object]]


def interleaved(calls: Calls, audio: Any, rounds: int) -> dict[str, float]:
    """Median milliseconds. In each round, every entrant runs for about 0.1 s, and at least once."""
    times: dict[str, list[float]] = {name: [] for name in calls}
    for round_ in range(rounds + 1):
        for name, call in calls.items():
            time.sleep(0.25)  # the last entrant's idle threads spin for a while, and would slow this one
            turn = [elapsed_ms(partial(call, audio))]
            while sum(turn) < 100:
                turn.append(elapsed_ms(partial(call, audio)))
            times[name] += turn if round_ else []  # the first round warms up
    return {name: round(float(np.median(each)), 2) for name, each in times.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("speech", help="a folder with at least a minute of speech")
    parser.add_argument("--run", type=Path, action="append", default=[], help="a run with int8.onnx and float.onnx")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("-o", "--out", type=Path, default=Path(__file__).parents[1] / "results/peers.json")
    args = parser.parse_args()
    torch.set_num_threads(args.threads)
    speech = np.concatenate([read(Path(path)) for path in expand([args.speech])[:60]])[RATE:]

    def ours(model: Path) -> Callable[[Any], float]:
        return partial(PreferenceScorer(model, threads=args.threads).score, sample_rate=RATE)

    headline: Calls = {"edge int8": ours(BUNDLED["cpu"]), "Distill-MOS": distill_mos()}
    peers: Calls = {**headline, "DNSMOS": dnsmos(), "DNSMOS P.808": dnsmos_p808(args.threads)}
    everyone, sizes = dict(peers), dict[str, int]()
    models = [(load_checkpoint(), BUNDLED["cpu"], BUNDLED["cuda"])]
    for checkpoint, int8, exact in models + [(load_checkpoint(r), r / "int8.onnx", r / "float.onnx") for r in args.run]:
        name = checkpoint.name
        everyone[f"{name} Optimum int8"], stock_size = stock_encoders(checkpoint.model.architectures, args.threads)
        everyone |= {f"{name} PyTorch": partial(checkpoint.score, sample_rate=RATE), f"{name} float": ours(exact)}
        everyone[f"{name} int8"] = ours(int8)
        sizes |= {f"{name} int8": int8.stat().st_size, f"{name} float": exact.stat().st_size}
        sizes[f"{name} Optimum int8"] = stock_size

    results = {}
    for seconds in LENGTHS:
        clip = speech[: int(seconds * RATE)]
        results[f"{seconds} s"] = interleaved(
            everyone if seconds == 5 else peers, clip, args.rounds if seconds < 60 else 2
        )
    from_file: Calls = {**headline, "Distill-MOS": lambda path: headline["Distill-MOS"](read(path))}
    with tempfile.TemporaryDirectory() as folder:
        for seconds in (5, 12):
            soundfile.write(Path(folder, "a.wav"), soxr.resample(speech[: seconds * RATE], RATE, 44100), 44100)
            results[f"{seconds} s, 44.1 kHz file"] = interleaved(from_file, Path(folder, "a.wav"), args.rounds)

    report = {"machine": {**describe(), "torch": torch.__version__}, "threads": args.threads, "bytes": sizes}
    args.out.write_text(json.dumps({**report, "median_ms": results}, indent=2) + "\n")
    for case, times in results.items():
        print_table([[case, name, f"{ms} ms", f"{ms / times['edge int8']:.1f}x"] for name, ms in times.items()])


if __name__ == "__main__":
    main()
