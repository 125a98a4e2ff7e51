"""Decoded windows, or a frozen model's features of them, kept on disk so that memory doesn't grow with the corpus."""

import hashlib
import json
import os
import zlib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from safetensors import safe_open
from safetensors.torch import save_file
from torch import Tensor
from tqdm import tqdm

from uppsqa_edge.audio import windows
from uppsqa_edge.errors import AudioError, DataError, listing
from uppsqa_edge.info import INFO_KEY
from uppsqa_edge.parallel import ordered_map
from uppsqa_edge.pooling import Heard, clip_score
from uppsqa_edge.ratings import Clip
from uppsqa_edge.runtime import available_cpus

from .model import SAMOS


@dataclass(frozen=True)
class _Entry:
    key: str
    windows: list[Heard]
    """Where each window lies, without its frame scores."""


class Store:
    def __init__(self, folder: Path, model: SAMOS, trim: bool = True) -> None:
        """Clips to train on are not trimmed: they are cropped anyway, and must line up with hints and glitches."""
        self.settings = model.config.preprocessing
        if not trim:
            self.settings = replace(self.settings, trim=0.0, margin_seconds=0.0)
        folder.mkdir(parents=True, exist_ok=True)
        self.folder, self.model = folder, model
        self.entries: dict[Path, _Entry] = {}
        self.branches = [
            fingerprint(model.encoders[index], (layers, model.encoders[index].pool, model.config.head_pool))
            for index, layers in (model.reads if model.frozen else [])
        ]

    def add(self, clips: Sequence[Clip]) -> None:
        """Decode every clip, and report all that can't be used before any is trained on."""
        fresh = [clip for clip in clips if clip.path not in self.entries]
        results = ordered_map(self._decode, fresh, available_cpus())
        if problems := [p for p in tqdm(results, "reading audio", len(fresh), leave=False, disable=None) if p]:
            raise DataError(f"{len(problems)} clips can't be used:{listing(problems)}")
        missing = [
            (clip.path, branch)
            for branch, key in enumerate(self.branches)
            for clip in sorted(fresh, key=lambda clip: self.seconds(clip.path))
            if not self._file(clip.path, key).exists()
        ]
        device = next(self.model.parameters()).device
        self.model.eval()
        for path, branch in tqdm(missing, "storing features", leave=False, disable=None):
            with torch.no_grad():
                waves = (self._read(path, "wave", i).float().to(device) for i in range(self.count(path)))
                features = [self.model.features(wave, branch) for wave in waves]
            _write(self._file(path, self.branches[branch]), features, [])

    def count(self, path: Path) -> int:
        return len(self.entries[path].windows)

    def seconds(self, path: Path) -> float:
        """The length of the first window."""
        return self.entries[path].windows[0].seconds

    def window(self, path: Path, index: int) -> Tensor:
        if not self.branches:
            return self._read(path, "wave", index).float()
        parts = [self._read(path, key, index) for key in self.branches]
        return torch.cat([part[: min(map(len, parts))].float() for part in parts], -1)

    @torch.no_grad()
    def scores(self, paths: Iterable[Path], mos_scale: bool) -> np.ndarray:
        """Score whole clips as the runtime would."""
        model, paths = self.model.eval(), list(paths)
        device = next(model.parameters()).device
        jobs = [(path, i) for path in sorted(set(paths), key=self.seconds) for i in range(self.count(path))]
        heard: dict[Path, list[Heard]] = {path: [] for path in paths}
        step = 32 if self.branches else 8
        for start in range(0, len(jobs), step):
            batch = jobs[start : start + step]
            for (path, index), frames in zip(
                batch, model([self.window(*job).to(device) for job in batch]), strict=True
            ):
                mean = np.array([frames.mean().item()])
                heard[path].append(replace(self.entries[path].windows[index], frames=mean))
        return np.array([clip_score(heard[path], mos_scale) for path in paths])

    def _decode(self, clip: Clip) -> str | None:
        try:
            stat = clip.path.stat()
            key = hashlib.sha1(
                repr((clip.path.resolve(), stat.st_size, stat.st_mtime_ns, self.settings)).encode()
            ).hexdigest()
            file = self.folder / f"{key}.wave"
            if not file.exists():
                cut = list(windows(clip.path, None, self.settings))
                places = [[w.start, w.seconds, w.loudness] for w in cut]
                _write(file, [torch.from_numpy(w.samples) for w in cut], places)
        except (AudioError, FileNotFoundError) as error:
            return f"line {clip.line}: {error}" if clip.line else str(error)
        with safe_open(file, "pt") as stored:
            places = json.loads(stored.metadata()[INFO_KEY])
        self.entries[clip.path] = _Entry(key, [Heard(np.empty(0), s, length, loud) for s, length, loud in places])
        return None

    def derived(self, path: Path, index: int, kind: str, make: Callable[[Tensor], Tensor]) -> Tensor:
        """Something made from a window, stored on first use."""
        if not self._file(path, kind).exists():
            _write(self._file(path, kind), [make(self.window(path, i)) for i in range(self.count(path))], [])
        return self._read(path, kind, index).float()

    def _file(self, path: Path, kind: str) -> Path:
        return self.folder / f"{self.entries[path].key}.{kind}"

    def _read(self, path: Path, kind: str, index: int) -> Tensor:
        with safe_open(self._file(path, kind), "pt") as file:
            return file.get_tensor(str(index))


def fingerprint(module: torch.nn.Module, settings: object) -> str:
    """From a sample of the weights, rounded as a checkpoint stores them, so that it finds its own run's features."""
    key = zlib.crc32(repr(settings).encode())
    for weight in module.state_dict().values():
        key = zlib.crc32(weight.flatten()[:1024].half().cpu().numpy().tobytes(), key)
    return f"{key:08x}"


def _write(file: Path, tensors: list[Tensor], places: list[list[float]]) -> None:
    # Renamed into place, but not flushed to the disk: there are thousands, and each can be made again.
    draft = file.with_suffix(f".{os.getpid()}.draft")
    save_file(
        {str(i): t.half().cpu().contiguous() for i, t in enumerate(tensors)}, draft, {INFO_KEY: json.dumps(places)}
    )
    draft.replace(file)
