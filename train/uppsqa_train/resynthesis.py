"""Speech taken apart and put together again, imperfectly: codecs, vocoders and noise suppression."""

import io

import numpy as np
import soxr
import torch
from numpy.random import Generator
from scipy import fft, linalg, ndimage, signal

from uppsqa_edge.audio import RATE
from uppsqa_edge.errors import needs_extra

# An FFmpeg encoder, its container, its sample rate, and its bit rates from mild to severe.
CODECS = [
    ("libopus", "ogg", 16000, [20000, 16000, 12000, 10000, 9000, 8000, 7000, 6000, 5000]),
    ("libopus", "ogg", 16000, [16000, 12000, 10000, 8000, 7000, 6000, 5000]),
    ("libmp3lame", "mp3", 16000, [32000, 24000, 16000, 8000]),
    ("aac", "adts", 16000, [28000, 22000, 18000, 14000, 11000, 8000]),
    ("g726", "wav", 8000, [40000, 32000, 24000, 16000]),
    ("g723_1", "g723_1", 8000, [6300]),
]


def between(mild: float, severe: float, severity: float) -> float:
    return float(mild * (severe / mild) ** severity)


def transcode(x: np.ndarray, severity: float, rng: Generator) -> np.ndarray:
    """A real codec at a falling bit rate or, if it has only one, ever more times in a row."""
    name, container, rate, bit_rates = CODECS[rng.integers(len(CODECS))]
    for _ in range(1 + int(4 * severity) if len(bit_rates) == 1 else 1):
        x = round_trip(x, name, container, rate, bit_rates[min(int(severity * len(bit_rates)), len(bit_rates) - 1)])
    return x


def round_trip(x: np.ndarray, name: str, container: str, rate: int, bit_rate: int) -> np.ndarray:
    with needs_extra("media", "simulating codecs"):
        import av
    samples = soxr.resample((0.7 * x / np.abs(x).max()).astype(np.float32), RATE, rate)
    frame = av.AudioFrame.from_ndarray(samples[None], format="flt", layout="mono")
    frame.sample_rate, frame.pts = rate, 0
    file = io.BytesIO()
    with av.open(file, "w", format=container) as out:
        stream: av.AudioStream = out.add_stream(name, rate, layout="mono")  # type: ignore[assignment]
        stream.codec_context.bit_rate = bit_rate
        out.mux([*stream.encode(frame), *stream.encode(None)])
    with av.open(io.BytesIO(file.getvalue()), "r", format="aac" if container == "adts" else container) as coded:
        convert = av.AudioResampler("flt", "mono", RATE)
        y = np.concatenate([f.to_ndarray()[0] for part in coded.decode(audio=0) for f in convert.resample(part)])
    delay = int(signal.correlate(y, x[:-2400], "valid")[:2400].argmax())
    return np.pad(y[delay:], (0, len(x)))[: len(x)]


def _spectrum(x: np.ndarray) -> np.ndarray:
    return torch.stft(torch.tensor(x).float(), 512, 128, window=torch.hann_window(512), return_complex=True).numpy()


def _wave(spectrum: np.ndarray, length: int) -> np.ndarray:
    return torch.istft(
        torch.tensor(spectrum, dtype=torch.complex64), 512, 128, window=torch.hann_window(512), length=length
    ).numpy()


def _phase(spectrum: np.ndarray) -> np.ndarray:
    return spectrum / (np.abs(spectrum) + 1e-9)


def suppress(clean: np.ndarray, noisy: np.ndarray, rng: Generator) -> np.ndarray:
    """Spectral subtraction, which leaves musical noise, or a blurred ideal mask, as a neural denoiser leaves."""
    mixed, noise = _spectrum(noisy), np.abs(_spectrum(noisy - clean)) ** 2
    if rng.random() < 0.5:
        gain = 1 - rng.uniform(1.5, 4) * noise.mean(1, keepdims=True) / (np.abs(mixed) ** 2 + 1e-12)
    else:
        speech = np.abs(_spectrum(clean)) ** 2
        gain = ndimage.gaussian_filter(speech / (speech + rng.uniform(1, 6) * noise + 1e-12), rng.uniform(0.5, 3))
    return _wave(mixed * np.maximum(gain, rng.uniform(0.003, 0.08)), len(clean))


def mel_inversion(x: np.ndarray, severity: float, rng: Generator) -> np.ndarray:
    """Griffin-Lim from ever fewer mel bands."""
    mel = np.log1p(np.linspace(0, 8000, 257) / 700)
    centres = np.linspace(0, mel[-1], int(between(110, 16, severity)))
    bands = np.maximum(0, 1 - np.abs(mel - centres[:, None]) / centres[1])
    magnitude = bands.T @ (bands / (bands.sum(1, keepdims=True) + 1e-9)) @ np.abs(_spectrum(x))
    phase = np.exp(2j * np.pi * rng.random(magnitude.shape))
    for _ in range(int(between(16, 4, severity))):
        phase = _phase(_spectrum(_wave(magnitude * phase, len(x))))
    return _wave(magnitude * phase, len(x))


def phase_noise(x: np.ndarray, severity: float, rng: Generator) -> np.ndarray:
    """Harmonics turn rough, from the top down, as under a weak neural vocoder."""
    spectrum = _spectrum(x)
    spread = np.minimum(np.linspace(0, 8000, 257) / between(5000, 150, severity), 3)[:, None]
    y = _spectrum(_wave(spectrum * np.exp(1j * spread * rng.standard_normal(spectrum.shape)), len(x)))
    level = [ndimage.uniform_filter(np.abs(s) ** 2, (13, 3)).clip(1e-12) for s in (spectrum, y)]
    return _wave(y * np.sqrt(level[0] / level[1]), len(x))


def coarse_envelope(x: np.ndarray, severity: float, rng: Generator) -> np.ndarray:
    """The spectral envelope blurred in time and quantised, as by a codec that is short of bits."""
    spectrum = _spectrum(x)
    cepstrum = fft.dct(np.log(np.abs(spectrum) + 1e-4), axis=0, norm="ortho")
    envelope, step = cepstrum[:24], between(1.0, 9, severity) * rng.uniform(0.6, 1.2)
    coarse = np.round(ndimage.gaussian_filter1d(envelope, between(0.8, 6, severity), 1) / step) * step
    cepstrum[:24] = ndimage.gaussian_filter1d(coarse, 1, 1)
    cepstrum[24:] *= 1 - 0.6 * severity
    return _wave(np.exp(fft.idct(cepstrum, axis=0, norm="ortho")) * _phase(spectrum), len(x))


def coarse_excitation(x: np.ndarray, severity: float, rng: Generator) -> np.ndarray:
    """Linear prediction, with ever more of the residual replaced by a buzz or by noise."""
    size, period, share = 512, rng.integers(70, 170), between(0.12, 0.95, severity)
    source = rng.standard_normal(len(x)) if rng.random() < 0.6 else (np.arange(len(x)) % period == 0) * period**0.5
    y, window = np.zeros(len(x)), signal.get_window("hann", size)
    for start in range(0, len(x) - size + 1, size // 2):
        part = slice(start, start + size)
        lags = np.correlate(x[part] * window, x[part] * window, "full")[size - 1 : size + 18]
        lags[0] = lags[0] * 1.0001 + 1e-10
        inverse = np.r_[1, -linalg.solve_toeplitz(lags[:-1], lags[1:])]
        gain = np.sqrt(max(inverse @ lags, 0) / (window**2).sum())
        y[part] += signal.lfilter([gain], inverse, source[part]) * window
    return (1 - share) * x + share * y


VOCODERS = [mel_inversion, phase_noise, coarse_envelope, coarse_excitation]
