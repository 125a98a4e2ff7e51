"""Audio as every model hears it, in training and in deployment: mono, 16 kHz, in levelled windows."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain

import numpy as np
import soxr

from .decode import BLOCK_FRAMES, Audio, Block, decode, name_of
from .errors import AudioError
from .trimming import spoken

RATE = 16_000
MIN_RATE, MAX_RATE = 4_000, 768_000
MIN_SECONDS = 0.25
_FRAME = RATE // 50


@dataclass(frozen=True)
class Preprocessing:
    """Stored with each model, so that it always hears what it was trained on."""

    window_seconds: float = 8.0
    min_tail_seconds: float = 3.0
    level: float = 0.05
    trim: float = 0.0
    """Where speech begins and ends: see `trimming.spoken`. 0 cuts only digital silence, which is always cut.

    Without it, rounding to 16 bits would move a clip's start wherever it turns a faint lead-in into zeros.
    """
    margin_seconds: float = 0.0
    """How much is heard before and after the speech. Silence makes up what a clip lacks of it."""


@dataclass(frozen=True)
class Window:
    samples: np.ndarray
    """Levelled. A last window may begin with samples of the one before, as context."""
    start: float
    """Where in the clip, in seconds, the part that no earlier window covers begins."""
    seconds: float
    """The length of that part."""
    loudness: float
    """The RMS of the louder frames before levelling, which a brief burst does not move."""
    sound: tuple[float, float]
    """Where the clip's own samples start and stop. A margin may reach past either."""


def windows(audio: Audio, sample_rate: int | None, settings: Preprocessing) -> Iterator[Window]:
    """Stream a clip in bounded memory. Digital silence at either end, and silent windows, are left out."""
    try:
        signal = _Signal(decode(audio, sample_rate))
        heard = False
        for samples, start, fresh, end in _cut(signal, settings):
            if len(samples) < MIN_SECONDS * RATE:
                raise AudioError(f"too short: {len(samples) / RATE:.3f} s of sound, and {MIN_SECONDS} s is the least")
            samples, loudness = levelled(samples, settings.level)
            if loudness:
                heard = True
                sound = signal.lead, signal.lead + end / RATE
                yield Window(samples, signal.lead + start / RATE, fresh / RATE, loudness, sound)
        if not heard:
            raise AudioError("the audio is silent")
    except AudioError as error:
        raise AudioError(f"{name_of(audio) or 'audio in memory'}: {error}") from error.__cause__


def load(audio: Audio, sample_rate: int | None = None) -> np.ndarray:
    """A whole short clip, levelled."""
    whole = Preprocessing(window_seconds=24 * 3600)
    return next(windows(audio, sample_rate, whole)).samples


def excerpt(audio: Audio, start: float, seconds: float, max_rate: int) -> tuple[np.ndarray, int]:
    """A stretch for people to listen to: mono, and at the clip's own rate up to `max_rate`."""
    signal, parts, seen = _Signal(decode(audio, None)), [], 0
    first, last = int(start * signal.rate), int((start + seconds) * signal.rate)
    for block in _downmix(signal.blocks):
        parts.append(block[max(0, first - seen) : last - seen].copy())
        if (seen := seen + len(block)) >= last:
            break
    rate = min(signal.rate, max_rate)
    return soxr.resample(np.concatenate(parts), signal.rate, rate), rate


def levelled(samples: np.ndarray, level: float) -> tuple[np.ndarray, float]:
    """Remove DC and bring the RMS of the active frames to `level`. Also gives the loudness: 0 for silence."""
    low, high = float(samples.min()), float(samples.max())
    if high - low <= max(1e-12, 1e-6 * abs(high)):
        return samples, 0.0
    samples = samples * np.float32(1 / (high - low))
    samples -= samples.mean()
    frames = samples[: len(samples) // _FRAME * _FRAME].reshape(-1, _FRAME)
    power = np.einsum("ij,ij->i", frames, frames) + np.float32(1e-12)
    # Frames 15 dB under the mean are pauses. The gate is soft, so that the level never jumps.
    active = power / (power + 0.03 * power.mean())
    rms = (float((active * power).sum()) / float(active.sum()) / _FRAME) ** 0.5
    samples *= np.float32(level / rms)
    return samples, (float(np.sort(power)[int(0.8 * len(power))]) / _FRAME) ** 0.5 * (high - low)


class _Signal:
    """Decoded blocks as mono 16 kHz samples, without the digital silence at either end."""

    def __init__(self, blocks: Iterator[Block]) -> None:
        first = next(blocks, None)
        if first is None:
            raise AudioError("the audio has no samples")
        self.rate = first[1]
        if not MIN_RATE <= self.rate <= MAX_RATE:
            raise AudioError(f"a sample rate of {self.rate} Hz is outside {MIN_RATE} to {MAX_RATE} Hz")
        self.blocks = (block for block, _ in chain([first], blocks))
        self.lead = 0.0

    def __iter__(self) -> Iterator[np.ndarray]:
        blocks = self._trim(_downmix(self.blocks))
        if self.rate == RATE:
            yield from blocks
            return
        stream = soxr.ResampleStream(self.rate, RATE, 1)
        yield from map(stream.resample_chunk, blocks)
        yield stream.resample_chunk(np.empty(0, np.float32), last=True)

    def _trim(self, blocks: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
        zeros, started = 0, False
        for block in blocks:
            first, end = (0, len(block)) if len(block) and block[0] and block[-1] else _span(block != 0)
            if not end:
                zeros += len(block)
                continue
            if started:
                for held in range(zeros + first, 0, -BLOCK_FRAMES):
                    yield np.zeros(min(held, BLOCK_FRAMES), np.float32)
            else:
                # A few zeros stay, so that the resampler's grid falls where it would have.
                kept = (zeros + first) % (self.rate // math.gcd(self.rate, RATE))
                self.lead, started = (zeros + first - kept) / self.rate, True
                if kept:
                    yield np.zeros(kept, np.float32)
            yield block[first:end]
            zeros = len(block) - end


def _span(mask: np.ndarray) -> tuple[int, int]:
    """From the first true value to just past the last; the end is 0 if there is none."""
    flags = mask.tobytes()
    return flags.find(1), flags.rfind(1) + 1


def _downmix(blocks: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
    """Average the channels, inverting any that would cancel the loudest."""
    products = np.zeros(1)
    for block in blocks:
        if not (block.min() > -1e15 and block.max() < 1e15):
            raise AudioError("the samples include NaN, infinite or absurdly large values")
        if block.shape[1] == 1:
            yield block[:, 0]
            continue
        channels = np.ascontiguousarray(block.T)
        products = products + np.einsum("in,jn->ij", channels, channels)
        energy = products.diagonal()
        loudest = energy.argmax()
        signs = np.where(products[loudest] < -0.3 * np.sqrt(energy * energy[loudest]), -1, 1)
        yield np.einsum("i,in->n", (signs * signs[0] / len(signs)).astype(np.float32), channels)


def _cut(blocks: Iterable[np.ndarray], settings: Preprocessing) -> Iterator[tuple[np.ndarray, int, int, int]]:
    """Back-to-back windows, each with the offset and the count of its new samples, and where its sound ends.

    A short remainder borrows context from the window before and counts only for its own length,
    so a score changes smoothly as a clip grows.
    """
    size, context = int(settings.window_seconds * RATE), int(settings.min_tail_seconds * RATE)
    blocks, opening = iter(blocks), list[np.ndarray]()
    for block in blocks:
        opening.append(block)
        if sum(map(len, opening)) >= size:
            break
    if not sum(map(len, opening)):
        return
    head = np.concatenate(opening)
    start = _heard(head[:size], settings)[0]
    pending = previous = head[:0]
    for block in chain([_stretch(head, start, len(head))], blocks):
        pending = np.concatenate([pending, block]) if len(pending) else block
        while len(pending) >= 2 * size:  # a window is held back, in case the speech ends in it
            previous, pending = pending[:size], pending[size:]
            yield previous, start, size, start + size
            start += size
    stop, pending = start + len(pending), _stretch(pending, 0, _heard(pending, settings)[1])
    for offset in range(0, len(pending), size):
        fresh = pending[offset : offset + size]
        borrowed = previous[max(0, len(previous) + len(fresh) - context) :]
        yield np.concatenate([borrowed, fresh]) if len(borrowed) else fresh, start + offset, len(fresh), stop
        previous = fresh


def _heard(samples: np.ndarray, settings: Preprocessing) -> tuple[int, int]:
    first, end = spoken(samples, settings.trim * RATE)
    margin = int(settings.margin_seconds * RATE)
    # A lone click may be all that stands out, and then nothing is cut.
    return (first - margin, end + margin) if end - first >= MIN_SECONDS * RATE else (0, len(samples))


def _stretch(samples: np.ndarray, first: int, end: int) -> np.ndarray:
    """A slice that may reach past either end."""
    if first >= 0 and end <= len(samples):
        return samples[first:end]
    before, after = (np.full(max(0, count), samples.mean()) for count in (-first, end - len(samples)))
    return np.concatenate([before, samples[max(0, first) : end], after])
