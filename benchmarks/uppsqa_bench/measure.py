"""Measuring one model, through the public API."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from uppsqa_edge import PreferenceScorer
from uppsqa_edge.audio import RATE, load
from uppsqa_edge.runtime import CLIPS, check_clips

from .machine import peak_memory_mb

THROUGHPUT_SECONDS = 5


@dataclass(frozen=True)
class Latency:
    call: str
    """Either "clip" (score) or "pair" (compare)."""
    seconds: float
    runs: int
    p50_ms: float
    p95_ms: float
    p99_ms: float
    real_time_factor: float
    """The median time over the length of the audio."""


@dataclass(frozen=True)
class Throughput:
    threads: int
    clips_per_second: float


@dataclass(frozen=True)
class Check:
    """This device's scores against those stored in the file at export."""

    largest_difference: float
    tolerance: float
    passed: bool


@dataclass(frozen=True)
class Measurement:
    model: str
    precision: str
    size_mb: float
    provider: str
    threads: int
    load_ms: float
    first_call_ms: float
    latency: list[Latency]
    throughput: list[Throughput]
    peak_memory_mb: float | None
    check: Check


def speech(seconds: float) -> np.ndarray:
    return np.resize(np.concatenate([load(path) for path in check_clips()]), int(seconds * RATE))


def elapsed_ms(call: Callable[[], object]) -> float:
    began = time.perf_counter()
    call()
    return (time.perf_counter() - began) * 1000


def check_scores(scorer: PreferenceScorer) -> Check:
    largest = max(abs(scorer.score(CLIPS / name) - score) for name, score in scorer.info.reference.items())
    return Check(largest, scorer.info.tolerance, largest <= scorer.info.tolerance)


def measure(
    model: Path | None, device: str, threads: int | None, lengths: Sequence[float], budget: float
) -> Measurement:
    """Each figure gets `budget` seconds, and at least five runs."""
    clip = speech(THROUGHPUT_SECONDS)
    began = time.perf_counter()
    scorer = PreferenceScorer(model, device, threads)
    load_ms = (time.perf_counter() - began) * 1000
    first_call_ms = elapsed_ms(partial(scorer.score, clip, RATE))
    latency = []
    for seconds in lengths:
        a = speech(seconds)
        latency.append(_latency("clip", seconds, partial(scorer.score, a, RATE), budget))
        latency.append(_latency("pair", seconds, partial(scorer.compare, a, np.roll(a, len(a) // 3), RATE), budget))
    check, peak = check_scores(scorer), peak_memory_mb()
    counts = sorted({2**power for power in range(scorer.threads.bit_length())} | {scorer.threads})
    throughput = [_throughput(PreferenceScorer(model, device, count), clip, budget) for count in counts]
    name, info = model.name if model else "bundled", scorer.info
    figures = (load_ms, first_call_ms, latency, throughput, peak, check)
    return Measurement(name, info.precision, scorer.size / 1e6, scorer.provider, scorer.threads, *figures)


def _latency(call: str, seconds: float, run: Callable[[], object], budget: float) -> Latency:
    run()
    times: list[float] = []
    while len(times) < 5 or sum(times) < 1000 * budget:
        times.append(elapsed_ms(run))
    p50, p95, p99 = np.percentile(times, [50, 95, 99]).tolist()
    return Latency(call, seconds, len(times), p50, p95, p99, p50 / 1000 / seconds / (2 if call == "pair" else 1))


def _throughput(scorer: PreferenceScorer, clip: np.ndarray, budget: float) -> Throughput:
    def rate(count: int) -> float:
        return 1000 * count / elapsed_ms(lambda: list(scorer.score_many([clip] * count, RATE)))

    rate(scorer.threads)
    return Throughput(scorer.threads, rate(max(2 * scorer.threads, int(budget * rate(2 * scorer.threads)))))
