"""Simulated faults. Each takes speech and a severity from 0 (barely audible) to 1 (severe).

A fault draws its other choices from `rng`, so the same seed gives the same fault at every severity.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import soxr
from numpy.random import Generator
from scipy import signal

from uppsqa_edge.audio import RATE, load
from uppsqa_edge.decode import decode

from . import resynthesis
from .neural_codec import NeuralCodec
from .resynthesis import between


@dataclass(frozen=True)
class Material:
    """Recordings to mix in, and a codec to pass through."""

    speech: list[Path]
    noise: list[Path]
    rooms: list[Path]
    codec: NeuralCodec | None = None


Fault = Callable[[np.ndarray, float, Generator, Material], np.ndarray]


def _mix(x: np.ndarray, other: np.ndarray, decibels: float) -> np.ndarray:
    return x + other * x.std() / (other.std() + 1e-9) * 10 ** (-decibels / 20)


def recording(files: list[Path], length: int, rng: Generator) -> np.ndarray:
    """The louder of two random stretches of a random file."""
    samples = load(files[rng.integers(len(files))])
    return max((np.resize(np.roll(samples, shift), length) for shift in rng.integers(len(samples), size=2)), key=np.std)


def coloured_noise(length: int, rng: Generator) -> np.ndarray:
    return signal.lfilter([1], [1, -rng.choice([0, rng.uniform(-0.3, 0.95)])], rng.standard_normal(length))


def noise(x: np.ndarray, severity: float, rng: Generator, material: Material) -> np.ndarray:
    kind = rng.random()
    if kind < 0.25:
        added = coloured_noise(len(x), rng)
    elif kind < 0.4:
        added = np.sum([recording(material.speech, len(x), rng) for _ in range(6)], 0)
    else:
        added = recording(material.noise, len(x), rng)
    return _mix(x, added, 42 - 47 * severity)


def hiss(x: np.ndarray, severity: float, rng: Generator, material: Material) -> np.ndarray:
    return _mix(x, coloured_noise(len(x), rng), 42 - 47 * severity)


def reverberation(x: np.ndarray, severity: float, rng: Generator, material: Material) -> np.ndarray:
    samples, rate = next(decode(material.rooms[rng.integers(len(material.rooms))], None))
    tail = soxr.resample(samples[:, 0], rate, RATE)
    tail[: np.abs(tail).argmax() + RATE // 100] = 0
    return _ringing(x, tail, severity)


def decay(x: np.ndarray, severity: float, rng: Generator, material: Material) -> np.ndarray:
    """Reverberation in a made-up room."""
    length = int(between(0.25, 2, rng.random()) * RATE)
    tail = coloured_noise(length, rng) * np.logspace(0, -3, length)
    return _ringing(x, np.pad(tail, (RATE // 100, 0)), severity)


def _ringing(x: np.ndarray, tail: np.ndarray, severity: float) -> np.ndarray:
    return _mix(x, signal.fftconvolve(x, tail)[: len(x)], 22 - 28 * severity)


def echo(x: np.ndarray, severity: float, rng: Generator, material: Material) -> np.ndarray:
    delay, gain = int(between(0.025, 0.4, rng.random()) * RATE), between(0.025, 0.7, severity)
    repeats = range(1, rng.integers(2, 5))
    return x + sum(gain**n * np.pad(x, (n * delay, 0))[: len(x)] for n in repeats)


def talker(x: np.ndarray, severity: float, rng: Generator, material: Material) -> np.ndarray:
    return _mix(x, recording(material.speech, len(x), rng), 38 - 36 * severity)


def clipping(x: np.ndarray, severity: float, rng: Generator, material: Material) -> np.ndarray:
    limit = between(0.7, 0.025, severity) * np.quantile(np.abs(x), 0.999)
    return np.clip(x, -limit, limit) if rng.random() < 0.8 else np.tanh(x / limit)


def band_limit(x: np.ndarray, severity: float, rng: Generator, material: Material) -> np.ndarray:
    low, high = between(120, 1300, severity), between(6200, 1100, severity)
    edges, kind = [(high, "lowpass"), (high, "lowpass"), (low, "highpass"), ([low / 2, high], "bandpass")][
        rng.integers(4)
    ]
    return signal.sosfilt(signal.butter(rng.integers(5, 14), edges, kind, fs=RATE, output="sos"), x)


def packet_loss(x: np.ndarray, severity: float, rng: Generator, material: Material) -> np.ndarray:
    size = int(rng.choice([10, 20, 20, 30, 40, 60])) * RATE // 1000
    count, concealment = len(x) // size, rng.choice(["silence", "silence", "repeat", "fade", "skip"])
    packets = x[: count * size].reshape(count, size).copy()
    lost = np.sort(rng.permutation(np.arange(1, count))[: max(1, round(count * between(0.01, 0.35, severity)))])
    if concealment == "skip":
        return np.pad(np.delete(packets, lost, 0).ravel(), (0, len(x) - (count - len(lost)) * size), "reflect")
    for index in lost:
        packets[index] = packets[index - 1] * {"silence": 0, "repeat": 1, "fade": 0.5}[concealment]
    return np.concatenate([packets.ravel(), x[count * size :]])


def modulated_noise(x: np.ndarray, severity: float, rng: Generator, material: Material) -> np.ndarray:
    return _mix(x, x * coloured_noise(len(x), rng), 36 - 33 * severity)


def event(x: np.ndarray, severity: float, rng: Generator) -> slice:
    """Where a glitch or a dropout strikes: around a loud moment."""
    margin = RATE // 3
    power = x[margin:-margin].astype(np.float64) ** 2
    middle = margin + rng.choice(len(power), p=power / power.sum())
    half = int(between(0.05, 0.45, severity) * RATE / 2)
    return slice(middle - half, middle + half)


def glitch(x: np.ndarray, severity: float, rng: Generator, material: Material) -> np.ndarray:
    where, y = event(x, severity, rng), x.copy()
    steps = np.arange(where.stop - where.start)
    kind, phase, gain = rng.integers(6), 2 * np.pi * between(80, 4000, rng.random()) * steps / RATE, rng.uniform(1, 4)
    burst = [np.sin(phase), np.sign(np.sin(phase)), np.sign(x[where] + 1e-9)][kind] if kind < 3 else None
    burst = coloured_noise(len(steps), rng) if burst is None else burst
    y[where] += burst / burst.std() * x.std() * gain * between(1, 3, severity) if burst.std() else x.std()
    return y


def dropout(x: np.ndarray, severity: float, rng: Generator, material: Material) -> np.ndarray:
    y = x.copy()
    y[event(x, severity, rng)] = 0
    return y


def warble(x: np.ndarray, severity: float, rng: Generator, material: Material) -> np.ndarray:
    steps, hertz = np.arange(len(x)), rng.uniform(5, 14)
    swing = between(0.03, 0.3, severity) * RATE / (2 * np.pi * hertz)
    moved = steps + swing * np.sin(2 * np.pi * hertz * steps / RATE)
    return np.interp(4 * moved, np.arange(4 * len(x)), signal.resample_poly(x, 4, 1))


def bit_depth(x: np.ndarray, severity: float, rng: Generator, material: Material) -> np.ndarray:
    step = between(0.04, 1.6, severity) * x.std()
    return np.round(x / step) * step


def compound(x: np.ndarray, severity: float, rng: Generator, material: Material) -> np.ndarray:
    names = rng.choice(
        [name for name in TRAINED if name not in ("compound", "neural_codec", *EVENTS)], 2, replace=False
    )
    for name, seed in zip(names, rng.integers(2**32, size=2), strict=True):
        x = TRAINED[name](x, 0.8 * severity, np.random.default_rng(seed), material)
    return x


def denoiser(x: np.ndarray, severity: float, rng: Generator, material: Material, added: Fault = noise) -> np.ndarray:
    return resynthesis.suppress(x, added(x, 0.4 + 0.6 * severity, rng, material), rng)


hiss_denoiser = partial(denoiser, added=hiss)


def vocoder(x: np.ndarray, severity: float, rng: Generator, material: Material) -> np.ndarray:
    return resynthesis.VOCODERS[rng.integers(len(resynthesis.VOCODERS))](x, severity, rng)


def codec(x: np.ndarray, severity: float, rng: Generator, material: Material) -> np.ndarray:
    return resynthesis.transcode(x, severity, rng)


def neural_codec(x: np.ndarray, severity: float, rng: Generator, material: Material) -> np.ndarray:
    assert material.codec
    return material.codec.round_trip(x, round(between(20, 2, severity)))


def not_speech(length: int, rng: Generator, material: Material) -> np.ndarray:
    steps, kind = np.arange(length), rng.integers(6)
    if kind == 0:
        return coloured_noise(length, rng)
    if kind in (1, 2):
        hertz = between(50, 7000, rng.random()) * (1 + rng.choice([0, 0, -0.8]) * steps / length)
        tone = np.sin(2 * np.pi * np.cumsum(hertz) / RATE)
        return tone if rng.random() < 0.7 else np.sign(tone)
    if kind == 3:
        return (steps % int(between(80, 8000, rng.random())) < rng.choice([1, 1, 4, 16])).astype(float)
    return recording(material.noise, length, rng)


TRAINED: dict[str, Fault] = {
    fault.__name__: fault
    for fault in (noise, reverberation, echo, talker, clipping, band_limit, packet_loss, modulated_noise, glitch,
                  dropout, denoiser, vocoder, codec, neural_codec, compound)
}  # fmt: skip
HELD_OUT: dict[str, Fault] = {"warble": warble, "bit_depth": bit_depth}
"""Never trained on, so that they show how a model does on faults that it has not met."""
QUICK: list[Fault] = [band_limit, echo, glitch, hiss, hiss, clipping, clipping, talker, talker, decay, decay,
                      hiss_denoiser, hiss_denoiser, dropout, dropout, dropout]  # fmt: skip
"""Fast enough to simulate while training, from speech alone. Those whose order is hardest to learn come more often."""
EVENTS = ("glitch", "dropout")
