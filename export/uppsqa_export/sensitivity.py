"""How each matrix product takes int8, measured on speech."""

from dataclasses import dataclass

import numpy as np
import onnx

from uppsqa_edge.audio import Preprocessing, windows
from uppsqa_edge.runtime import CLIPS, available_cpus, open_session

from .graphs import constants, rebuilt

WEIGHT_STEPS = 63
"""Seven bits. With eight, sums can saturate on x86 without VNNI, and scores would depend on the CPU."""
ROWS = 96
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
    for path in sorted(CLIPS.glob("*.flac")):
        samples = next(windows(path, None, settings)).samples
        for name, value in zip(names, session.run(names, {"samples": samples[None]}), strict=True):
            x = value.reshape(-1, value.shape[-1])
            seen[name].append((x[np.linspace(0, len(x) - 1, ROWS).astype(int)], x.min(0), x.max(0)))
    return {name: Activations(*map(np.stack, zip(*clips, strict=True))) for name, clips in seen.items()}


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
    steps = np.round(balanced / scales)

    x, low, high = ((part - shift) * gain for part in (seen.rows, seen.low, seen.high))
    step = (high.max(1).clip(TINY) - low.min(1).clip(None, 0))[:, None, None] / 255
    exact = seen.rows.reshape(-1, len(w)) @ w
    missed = exact - (np.round(x / step) * step).reshape(-1, len(w)) @ steps * scales
    # Rounding shifts every frame alike, which no average over time removes, so the offset takes that shift back.
    error = np.sqrt(missed.var(0).mean() / (exact.var(0).mean() + TINY))
    return Int8Product(shift, gain, steps.astype(np.int8), scales, missed.mean(0), float(error))
