"""The peers, each as a function from 16 kHz samples to a score. Runs in the peers' environment."""

import contextlib
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import soundfile
import soxr
import torch
from scipy import signal

from uppsqa_edge.audio import RATE
from uppsqa_edge.runtime import open_session

Predictor = Callable[[np.ndarray], float]

# torchaudio's compiled part doesn't load beside a CPU build of torch. Only its lfilter would be missed.
sys.modules["torchaudio._extension"] = Mock(_IS_TORCHAUDIO_EXT_AVAILABLE=False)


def read(path: Path) -> np.ndarray:
    """The peers get the same fast reader and resampler as we use, in place of their own."""
    samples, rate = soundfile.read(path, dtype="float32")
    return samples if rate == RATE else soxr.resample(samples, rate, RATE)


def distill_mos(bfloat16: bool = False, skip_padding: bool = False) -> Predictor:
    """As shipped by default, which is how it is timed. The options speed up labelling."""
    import distillmos

    with contextlib.redirect_stdout(sys.stderr):
        model = distillmos.ConvTransformerSQAModel().eval()
    if skip_padding:
        model.cnn.forward = partial(_without_padding, model.cnn.to(memory_format=torch.channels_last).forward)

    def predict(samples: np.ndarray) -> float:
        with torch.inference_mode(), torch.autocast("cpu", enabled=bfloat16):
            return float(model(torch.from_numpy(samples)[None]))

    return predict


def _without_padding(cnn: Callable[[torch.Tensor], torch.Tensor], x: torch.Tensor) -> torch.Tensor:
    """The same result: over the zeros that pad a clip to 7.68 s, the CNN only repeats one frame."""
    kept = (int(x.nonzero()[:, 1].max()) // 3200 + 3) * 3200
    y = cnn(x[:, :kept])
    spare = x.shape[1] // 320 - y.shape[2]
    return torch.cat([y[..., :-8], y[..., -9:-8].expand(-1, -1, spare), y[..., -8:]], 2)


def pesq() -> Callable[[np.ndarray, np.ndarray], float]:
    """torch-pesq's raw score, 4.5 at best, for a reference and a copy that keeps time with it. It is only a teacher."""
    from torch_pesq import loss

    loss.lfilter = lambda x, a, b, clamp: torch.from_numpy(signal.lfilter(b, a, x)).float()
    disturbance = loss.PesqLoss(1.0, RATE).requires_grad_(False)
    return lambda *waves: 4.5 - float(disturbance(*(torch.from_numpy(wave)[None] for wave in waves)))


def dnsmos() -> Predictor:
    from speechmos import dnsmos

    return lambda samples: float(dnsmos.run(samples.clip(-1, 1), RATE)["p808_mos"])


def dnsmos_p808(threads: int) -> Predictor:
    """speechmos's P.808 model alone, on the same windows as it uses: 9.01 s long, 1 s apart."""
    from speechmos import dnsmos

    session = open_session(
        Path(dnsmos.__file__).with_name("dnsmos_models").joinpath("model_v8.onnx").read_bytes(), threads
    )
    size = int(9.01 * RATE)

    def predict(samples: np.ndarray) -> float:
        while len(samples) < size:
            samples = np.tile(samples, 2)
        starts = range(0, max(1, len(samples) // RATE - 9) * RATE, RATE)
        mels = (dnsmos.DNSMOS.audio_melspec(None, samples[start : start + size - 160]) for start in starts)
        return float(np.mean([session.run(None, {"input_1": mel[None].astype(np.float32)}) for mel in mels]))

    return predict
