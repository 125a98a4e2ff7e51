"""A model file on onnxruntime: the device, the threads, and one window a call."""

import ctypes
import io
import math
import os
import threading
from contextlib import redirect_stdout, suppress
from pathlib import Path
from typing import Any

import numpy as np

from .errors import ModelError
from .info import CHECKSUM_KEY, ModelInfo, checksum

# onnxruntime reads this once, on import, and otherwise sends telemetry.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

import onnxruntime

DATA = Path(__file__).with_name("data")
BUNDLED = {"cpu": DATA / "edge-int8.onnx", "cuda": DATA / "edge-float.onnx"}
CLIPS = DATA / "clips"
"""Synthesized speech, on which exports and devices are checked."""
CPU, CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"
DEVICES = ("cpu", "cuda", "auto")
MAX_THREADS = 1024
_CUDA_FIX = "Run: pip uninstall -y onnxruntime onnxruntime-gpu && pip install 'onnxruntime-gpu[cuda,cudnn]'"


def check_clips() -> list[Path]:
    return sorted(CLIPS.glob("*.flac"))


def available_cpus(cgroup: Path = Path("/sys/fs/cgroup")) -> int:
    """The CPUs that this process may use, within its affinity mask and a container's quota."""
    cpus = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    for files in (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]):
        with suppress(OSError, ValueError):  # no such file, or a quota of "max"
            quota, period = map(int, " ".join((cgroup / name).read_text() for name in files).split())
            if quota > 0:
                cpus = min(cpus, math.ceil(quota / period))
    return cpus


def open_session(file: bytes, threads: int, device: str = "cpu") -> Any:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.inter_op_num_threads = threads, 1
    options.log_severity_level = 4
    # A memory plan is kept for each input length, which would grow without end.
    options.enable_mem_pattern = False
    options.add_session_config_entry("session.force_spinning_stop", "1")
    providers = [(CUDA, {"cudnn_conv_algo_search": "HEURISTIC"}), CPU] if device == "cuda" else [CPU]
    # onnxruntime 1.16 would fuse a float64 product into an operator that it has no kernel for.
    unfused = {"MatmulTransposeFusion"}
    session = onnxruntime.InferenceSession(file, options, providers, disabled_optimizers=unfused, enable_fallback=0)
    session.disable_fallback()
    return session


def _load_cuda_libraries() -> None:
    """Fail here, quietly, where onnxruntime would print its own complaints."""
    ctypes.CDLL("nvcuda.dll" if os.name == "nt" else "libcuda.so.1")
    if hasattr(onnxruntime, "preload_dlls"):
        with redirect_stdout(io.StringIO()) as said:
            onnxruntime.preload_dlls()
        if "Failed to load" in said.getvalue():
            raise RuntimeError(said.getvalue().splitlines()[0])


class Runner:
    """One checked model file, with a session for each thread count in use."""

    def __init__(self, model: Path | bytes | None, device: str, threads: int) -> None:
        self.device, self.threads = "cpu", threads
        self._sessions: dict[tuple[int, int], Any] = {}
        self._lock = threading.Lock()
        if device == "auto":
            device = "cuda" if CUDA in onnxruntime.get_available_providers() else "cpu"
            with suppress(ModelError):
                self._load(model, device)
                return
            device = "cpu"
        self._load(model, device)

    def frames(self, samples: np.ndarray, alone: bool = True) -> np.ndarray:
        """Raw frame scores. A call that is not `alone` takes one thread, and leaves the rest to its fellows."""
        session = self.session(self.threads if alone else 1)
        try:
            frames = session.run(None, {"samples": samples[None]})[0]
        except Exception as error:  # onnxruntime's errors share no narrower base class
            raise ModelError(f"{self.source} failed to run: {error}") from error
        if not np.isfinite(frames).all():
            raise ModelError(f"{self.source} gave a score that is not a number")
        return frames

    def session(self, threads: int) -> Any:
        # A forked child lacks its parent's worker threads, so it opens sessions of its own.
        key = (os.getpid(), 1 if self.device == "cuda" else min(threads, 8))
        if key not in self._sessions:
            with self._lock:
                if key not in self._sessions:
                    self._sessions[key] = open_session(self.file, key[1], self.device)
        return self._sessions[key]

    def _load(self, model: Path | bytes | None, device: str) -> None:
        model = BUNDLED[device] if model is None else model
        self.source = "the model" if isinstance(model, bytes) else str(model)
        try:
            self.file = model if isinstance(model, bytes) else model.read_bytes()
        except OSError as error:
            raise ModelError(f"{self.source}: {error.strerror}") from error
        self.checksum, self.device = checksum(self.file), "cpu"
        self._sessions.clear()
        sealed = CHECKSUM_KEY.encode() in self.file[-32:]
        damaged = ModelError(f"{self.source} is damaged, or was edited after export: its checksum is wrong")
        if sealed and self.file[-8:] != self.checksum.encode():
            raise damaged
        try:
            metadata = self.session(self.threads).get_modelmeta().custom_metadata_map
        except Exception as error:
            cause = f"can't be loaded by onnxruntime {onnxruntime.__version__}" if sealed else "is damaged, or not ONNX"
            raise ModelError(
                f"{self.source} {cause} (uppsqa-export makes a model from a checkpoint): {error}"
            ) from error
        self.info = ModelInfo.from_metadata(metadata, self.source)
        if not sealed:
            raise damaged
        if device == "cuda":
            self._move_to_cuda()

    def _move_to_cuda(self) -> None:
        if self.info.precision == "int8":
            raise ModelError(f"{self.source} is int8, which CUDA can't run; use a float export (no --quantize)")
        if CUDA not in onnxruntime.get_available_providers():
            raise ModelError(f"this onnxruntime has no CUDA support. {_CUDA_FIX}")
        self.device = "cuda"
        self._sessions.clear()
        try:
            _load_cuda_libraries()
            # A provider that fails to start is only logged, and the session runs on the CPU.
            if self.session(1).get_providers()[0] != CUDA:
                raise RuntimeError("its libraries did not load")
        except Exception as error:
            raise ModelError(
                f"CUDA can't run here: {str(error)[:300]}. Check the GPU and its driver with nvidia-smi. {_CUDA_FIX}"
            ) from error
