"""What a Whisper encoder is given of a waveform: a log-mel spectrogram and, if asked, the details that it blurs.

Both stop at 7.3 kHz, above which resamplers differ. Both have a fixed floor under the levelled speech, so that 16-bit
rounding of a quiet clip stays unheard.
"""

import numpy as np
import torch
from torch import Tensor, nn

from uppsqa_edge.audio import RATE

from .layers import Unfold, pool

SIZE, HOP, BINS = 400, 160, 184


class Spectrum(nn.Module):
    """The real and imaginary parts of each 10 ms frame. The exporter swaps it for matrix products."""

    def forward(self, wave: Tensor) -> tuple[Tensor, Tensor]:
        frames = wave.unfold(1, SIZE, HOP) * torch.hann_window(SIZE, device=wave.device)
        spectrum = torch.fft.rfft(frames)[..., :BINS]
        return spectrum.real.contiguous(), spectrum.imag.contiguous()


class LogMel(nn.Module):
    FLOOR = 1e-7
    """White noise 50 dB under the speech."""
    filters: Tensor

    def __init__(self, bands: int) -> None:
        from transformers.audio_utils import mel_filter_bank

        super().__init__()
        filters = mel_filter_bank(SIZE // 2 + 1, bands, 0, RATE / 2, RATE, "slaney", "slaney")
        self.register_buffer("filters", torch.tensor(filters[:BINS], dtype=torch.float32), persistent=False)

    def forward(self, power: Tensor) -> Tensor:
        return torch.log(power @ self.filters + self.FLOOR) * (0.25 / np.log(10)) + 1


class Details(nn.Module):
    """Where vocoders and codecs give themselves away, and mel bands can't see. Four measures, each in bands:

    - depth: how far harmonics stand over the gaps between them;
    - steadiness: how much of that pattern lasts from one frame to the next;
    - drift: how unevenly the phase advances;
    - flutter: how much the level moves from one 2 ms to the next, as it does between the pulses of a voice.
    """

    FLOOR = 1e-7
    """The power of white noise 44 dB under the speech."""
    BAND, PHASE_BINS, BRIEF, BRIEF_BINS = 8, 96, 32, 14
    WIDTH = (2 * BINS + PHASE_BINS) // BAND - 2 + BRIEF_BINS
    cosines: Tensor
    sines: Tensor

    def __init__(self, frames: int) -> None:
        """Each output frame is the mean of this many 10 ms `frames`."""
        super().__init__()
        self.frames, self.unfold = frames, Unfold(self.BRIEF, self.BRIEF // 2)
        steps = torch.arange(self.BRIEF)[:, None] + 0.5
        window = torch.sin(np.pi * steps / self.BRIEF).square()
        angles = 2 * np.pi * steps * torch.arange(self.BRIEF_BINS) / self.BRIEF
        self.register_buffer("cosines", window * angles.cos(), persistent=False)
        self.register_buffer("sines", window * angles.sin(), persistent=False)

    def forward(self, wave: Tensor, real: Tensor, imaginary: Tensor, power: Tensor) -> Tensor:
        count = (power.shape[1] - 2) // self.frames * self.frames
        size = (power + self.FLOOR * 3 / 8 * SIZE).sqrt()
        # Flat, so that a neighbour in frequency or in time is one plain slice away. The top band wraps, and goes.
        ripple = _steps(size.flatten(1)[:, : (count + 1) * BINS + 1])
        now, before = ripple[:, BINS:], ripple[:, :-BINS]
        measures = [
            4 * self._banded(now.abs(), BINS)[..., :-1] + 0.3,
            16 * self._banded(now * before, BINS)[..., :-1].relu() + 0.3,
            1.2 - self._banded(self._phase_match(real, imaginary, size, count), self.PHASE_BINS),
            4 * self._flutter(wave, count) + 0.3,
        ]
        return 2 * torch.cat(measures, -1).log()

    def _banded(self, x: Tensor, bins: int) -> Tensor:
        means = x.reshape(x.shape[0], -1, self.frames, bins).mean(2)
        return means.unflatten(-1, (-1, self.BAND)).mean(-1)

    def _phase_match(self, real: Tensor, imaginary: Tensor, size: Tensor, count: int) -> Tensor:
        """The cosine of the change in the phase's advance; 0 under the floor."""
        real, imaginary, size = (x[:, : count + 2, : self.PHASE_BINS] for x in (real, imaginary, size))
        a, b = real / size, imaginary / size
        a1, b1, a0, b0 = a[:, 1:], b[:, 1:], a[:, :-1], b[:, :-1]
        cosine, sine = a1 * a0 + b1 * b0, b1 * a0 - a1 * b0
        return cosine[:, 1:] * cosine[:, :-1] + sine[:, 1:] * sine[:, :-1]

    def _flutter(self, wave: Tensor, count: int) -> Tensor:
        # The pieces overlap by half, or a shift of a few samples would change what they catch of each pulse.
        start, half = (SIZE + HOP) // 2 - self.BRIEF, self.BRIEF // 2
        pieces = self.unfold(wave[:, start : start + 3 * half + count * HOP, None])
        real, imaginary = pieces @ self.cosines, pieces @ self.sines
        size = (real * real + imaginary * imaginary + self.FLOOR * 3 / 8 * self.BRIEF).sqrt()
        return pool(_steps(size, 2).abs(), self.frames * HOP // half)


def _steps(size: Tensor, lag: int = 1) -> Tensor:
    """Each size's rise over the one `lag` before, from -1 to 1: much like a difference of logarithms, and cheaper."""
    after, before = size[:, lag:], size[:, :-lag]
    return (after - before) / (after + before)
