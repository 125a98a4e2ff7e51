"""How each matrix product takes int8, measured on speech."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

import numpy as np
import onnx
import torch

from uppsqa_edge.audio import RATE, Preprocessing, load, windows
from uppsqa_edge.runtime import available_cpus, check_clips, open_session

from .graphs import constants, rebuilt

WEIGHT_STEPS = 63
"""Seven bits. With eight, sums can saturate on x86 without VNNI, and scores would depend on the CPU."""
ROWS = 96
DAMPING = 0.1
TINY = 1e-12


@dataclass(frozen=True)
class Activations:
    """A product's input: for each clip, some frames, and the extremes of every channel over all frames."""

    rows: np.ndarray
    low: np.ndarray
    high: np.ndarray


@dataclass(frozen=True)
class Int8Product:
    """((x - shift) * gain) @ (weights * scales) + offset stands for x @ w."""

    shift: np.ndarray
    gain: np.ndarray
    weights: np.ndarray
    scales: np.ndarray
    offset: np.ndarray
    error: float
    """Relative to how much the exact output varies."""


def observe(model: onnx.ModelProto, names: list[str], settings: Preprocessing) -> dict[str, Activations]:
    watched = rebuilt(model, list(model.graph.node), constants(model), names)
    session = open_session(watched.SerializeToString(), available_cpus())
    seen: dict[str, list[tuple[np.ndarray, ...]]] = {name: [] for name in names}
    for samples in _calibration_clips(settings):
        for name, value in zip(names, session.run(names, {"samples": samples[None]}), strict=True):
            x = value.reshape(-1, value.shape[-1])
            seen[name].append((x[np.linspace(0, len(x) - 1, ROWS).astype(int)], x.min(0), x.max(0)))
    return {name: Activations(*map(np.stack, zip(*clips, strict=True))) for name, clips in seen.items()}


def _calibration_clips(settings: Preprocessing) -> Iterator[np.ndarray]:
    """The shipped speech as deeper and as higher voices, some in noise: more varied, and not what is checked on."""
    rng = np.random.default_rng(0)
    for path, speed in product(check_clips(), (0.85, 1.12)):
        samples = load(path)
        samples += rng.standard_normal(len(samples)) * samples.std() * rng.choice([0, 0, 0.01, 0.1])
        yield next(windows(samples, int(speed * RATE), settings)).samples


def _round_together(w: np.ndarray, x: np.ndarray, block: int = 64) -> np.ndarray:
    """Round row by row, and let the later rows make up for each one's error on inputs like `x` (GPTQ)."""
    inputs, rest = torch.from_numpy(x - x.mean(0)), torch.from_numpy(w.copy())
    covariance = inputs.T @ inputs
    covariance.diagonal().add_(DAMPING * covariance.diagonal().mean() + TINY)
    spread = torch.linalg.cholesky(torch.cholesky_inverse(torch.linalg.cholesky(covariance)), upper=True)
    for start in range(0, len(w), block):
        end = min(start + block, len(w))
        errors = torch.empty_like(rest[start:end])
        for row in range(start, end):
            rounded = rest[row].round().clamp(-WEIGHT_STEPS, WEIGHT_STEPS)
            errors[row - start] = (rest[row] - rounded) / spread[row, row]
            rest[row + 1 : end].addr_(spread[row, row + 1 : end], errors[row - start], alpha=-1)
            rest[row] = rounded
        rest[end:].addmm_(spread[start:end, end:].T, errors, alpha=-1)
    return rest.numpy()


def fit_product(w: np.ndarray, seen: Activations, balance: bool) -> Int8Product:
    """Round the weights, a scale for each column, and measure the error with onnxruntime's rounding of the input.

    That rounding has one scale for the whole input, so a few wide channels can leave the rest with no resolution.
    To `balance` is to centre each channel, and give it a gain that shares its range with the weights (SmoothQuant).
    """
    shift, gain = np.zeros(len(w), np.float32), np.ones(len(w), np.float32)
    if balance:
        shift = seen.rows.mean((0, 1))
        reach, size = np.maximum(seen.high.max(0) - shift, shift - seen.low.min(0)), np.sqrt((w**2).mean(1))
        gain = np.sqrt((size + 0.05 * size.mean() + TINY) / (reach + 0.05 * reach.mean() + TINY))
    balanced = w / gain[:, None]
    scales = np.maximum(np.abs(balanced).max(0), TINY) / WEIGHT_STEPS
    x, low, high = ((part - shift) * gain for part in (seen.rows, seen.low, seen.high))
    steps = _round_together(balanced / scales, x.reshape(-1, len(w)))
    step = (high.max(1).clip(TINY) - low.min(1).clip(None, 0))[:, None, None] / 255
    exact = seen.rows.reshape(-1, len(w)) @ w
    missed = exact - (np.round(x / step) * step).reshape(-1, len(w)) @ steps * scales
    # Rounding shifts every frame alike, which no average over time removes, so the offset takes that shift back.
    error = np.sqrt(missed.var(0).mean() / (exact.var(0).mean() + TINY))
    return Int8Product(shift, gain, steps.astype(np.int8), scales, missed.mean(0), float(error))
