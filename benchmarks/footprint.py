"""Whole commands on small and large inputs: start-up, an hour of audio, and 10,000 files. Linux only."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import soundfile
import soxr

from uppsqa_bench.measure import speech
from uppsqa_edge.audio import RATE
from uppsqa_edge.console import print_table

UPPSQA = str(Path(sys.executable).with_name("uppsqa"))
MODEL_ALONE = """
import sys, time, soundfile
from concurrent.futures import ThreadPoolExecutor
from uppsqa_edge.runtime import Runner, available_cpus
runner, samples = Runner(None, "cpu", 1), soundfile.read(sys.argv[1], dtype="float32")[0]
with ThreadPoolExecutor(available_cpus()) as pool:
    began = time.perf_counter()
    list(pool.map(lambda _: [runner.frames(samples) for _ in range(1000)], range(available_cpus())))
print(1000 * available_cpus() / (time.perf_counter() - began))
"""
MIXED_CALLS = """
import sys, numpy as np, soundfile, uppsqa_edge
scorer, samples = uppsqa_edge.PreferenceScorer(), np.resize(soundfile.read(sys.argv[1])[0], 16000 * 20)
for length in np.random.default_rng(0).integers(8000, len(samples), int(sys.argv[2])):
    scorer.score(samples[:length], 16000)
"""


def timed(*command: str | Path, runs: int = 1) -> list[str]:
    """The median wall time and the peak memory, which GNU time reads."""
    seconds = []
    for _ in range(runs):
        began = time.perf_counter()
        done = subprocess.run(["time", "-f", "%M", *command], capture_output=True, text=True, check=True)
        seconds.append(time.perf_counter() - began)
    return [f"{np.median(seconds):.3f} s", f"{int(done.stderr.split()[-1]) * 1024 / 1e6:.0f} MB"]


def main(folder: Path) -> None:
    clip, python = folder / "clip.wav", sys.executable
    soundfile.write(clip, speech(5), RATE)
    minute = np.stack([soxr.resample(speech(60), RATE, 48000)] * 2, 1)
    with soundfile.SoundFile(folder / "hour.wav", "w", 48000, 2) as hour:
        for _ in range(60):
            hour.write(minute)
    for name, count in (("few", 1000), ("many", 10_000)):
        (folder / name).mkdir()
        for index in range(count):
            os.link(clip, folder / name / f"{index}.wav")
    alone = float(subprocess.run([python, "-c", MODEL_ALONE, clip], capture_output=True, check=True).stdout)
    print_table(
        [
            [
                "import numpy, onnxruntime, soundfile",
                *timed(python, "-c", "import numpy, onnxruntime, soundfile", runs=21),
            ],
            ["compare two 5 s files", *timed(UPPSQA, "compare", clip, clip, runs=21)],
            ["score an hour, 48 kHz stereo", *timed(UPPSQA, "score", folder / "hour.wav")],
            ["score 1,000 files of 5 s", *timed(UPPSQA, "score", folder / "few", "--csv")],
            ["score 10,000 files of 5 s", *timed(UPPSQA, "score", folder / "many", "--csv")],
            ["the graph alone, scaled to 10,000 runs", f"{10_000 / alone:.3f} s", ""],
            [
                "compare 1,000 with 10,000 files",
                *timed(UPPSQA, "compare", folder / "few", folder / "many", "--unpaired"),
            ],
            *([f"{n} calls of mixed lengths", *timed(python, "-c", MIXED_CALLS, clip, str(n))] for n in (100, 1000)),
        ]
    )


if __name__ == "__main__":
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary))
