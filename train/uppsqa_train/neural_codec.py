"""Mimi, a neural codec whose quality falls as codebooks are left out."""

from typing import Any

import numpy as np
import soxr
import torch

from uppsqa_edge.audio import RATE
from uppsqa_edge.errors import ModelError


class NeuralCodec:
    def __init__(self, source: str) -> None:
        """`source` is a hub name or a folder."""
        import transformers

        transformers.logging.disable_progress_bar()
        try:
            self.model: Any = transformers.MimiModel.from_pretrained(source)
        except (OSError, ValueError, RuntimeError) as error:
            cause = str(error).splitlines()[0]
            raise ModelError(f"can't load the codec {source}; give a Mimi's hub name or folder. {cause}") from error
        self.rate = self.model.config.sampling_rate
        self.last: tuple[bytes, torch.Tensor] = (b"", torch.empty(0))

    @torch.inference_mode()
    def round_trip(self, x: np.ndarray, codebooks: int) -> np.ndarray:
        if self.last[0] != x.tobytes():  # a ladder asks for one clip at several rates
            samples = soxr.resample((0.7 * x / np.abs(x).max()).astype(np.float32), RATE, self.rate)
            self.last = x.tobytes(), self.model.encode(torch.from_numpy(samples)[None, None]).audio_codes
        y = self.model.decode(self.last[1][:, :codebooks]).audio_values.numpy().ravel()
        return np.resize(soxr.resample(y, self.rate, RATE), len(x))
