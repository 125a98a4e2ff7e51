"""From a checkpoint to a checked file."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import onnx

from uppsqa_edge import ModelError, PreferenceScorer
from uppsqa_edge.decode import Audio
from uppsqa_edge.files import replacing
from uppsqa_edge.info import ModelInfo
from uppsqa_edge.runtime import check_clips
from uppsqa_train.checkpoint import BUNDLED, Checkpoint, load_checkpoint

from .float16 import to_float16
from .graphs import halved, sealed
from .quantize import quantize
from .trace import trace
from .verify import LIMITS, Drift, measure_drift, shipped_clips

MAX_BYTES = 2**31 - 2**24
"""One ONNX file holds at most 2 GB."""


@dataclass(frozen=True)
class Exported:
    path: str
    precision: str
    size_mb: float
    mos_scale: bool
    drift: Drift


def export(source: Path | None, out: Path, precision: str = "float32", clips: Sequence[Audio] = ()) -> Exported:
    """Write `out` only if it agrees with PyTorch on `clips`, or else on the shipped speech."""
    checkpoint = load_checkpoint(source or BUNDLED)
    if 4 * sum(weight.numel() for weight in checkpoint.model.parameters()) > MAX_BYTES:
        raise ModelError("the model is too large for one ONNX file (2 GB); keep fewer layers")
    clips = clips or shipped_clips()
    expected = np.array([checkpoint.score(clip) for clip in clips])
    file = model_file(checkpoint, trace(checkpoint.model), precision)
    drift = measure_drift(PreferenceScorer(file), clips, expected)
    if not drift.passed:
        mean, largest = LIMITS[precision]
        hint = "" if precision == "float32" else "; a float export would be exact"
        raise ModelError(
            f"nothing was written: {drift}. {precision} may drift {mean} on average, {largest} at most{hint}"
        )
    with replacing(out) as draft:
        draft.write_bytes(file)
    return Exported(str(out), precision, len(file) / 1e6, checkpoint.scale.mos, drift)


def model_file(checkpoint: Checkpoint, graph: onnx.ModelProto, precision: str) -> bytes:
    """A traced graph at a precision, with its metadata and its reference scores."""
    preprocessing = checkpoint.model.config.preprocessing
    if precision == "int8":
        graph = quantize(graph, preprocessing)
    graph = halved(to_float16(graph) if precision == "float16" else graph)
    tolerance = 0.005 if precision == "float32" else 0.05
    info = ModelInfo(checkpoint.name, precision, preprocessing, checkpoint.scale, tolerance=tolerance)
    scorer = PreferenceScorer(sealed(graph, info))
    reference = {path.name: round(scorer.score(path), 4) for path in check_clips()}
    return sealed(graph, replace(info, reference=reference))
