"""Whatever a caller passes as audio, as blocks of float samples at its own rate."""

import copy
import io
import os
from collections.abc import Iterator
from itertools import chain
from numbers import Real
from typing import IO, Any

import numpy as np
import soundfile

from .errors import AudioError, needs_extra

Audio = str | os.PathLike[str] | bytes | IO[bytes] | np.ndarray | tuple[Any, int]
Block = tuple[np.ndarray, int]
"""Float32 samples, shaped (frames, channels), and their rate."""

BLOCK_FRAMES = 1 << 18
MAX_CHANNELS = 8
_UNFINISHED = (8).to_bytes(4, "little")
"""The RIFF size at which libsndfile reads an apparently empty WAV to the end of the file."""


def name_of(audio: Audio) -> str | None:
    """The path of a file or an open file; None for audio in memory."""
    name = audio if isinstance(audio, str | os.PathLike) else getattr(audio, "name", None)
    return os.fspath(name) if isinstance(name, str | os.PathLike) else None


def detached(audio: Audio) -> Audio:
    """A copy of samples that their owner might overwrite before they are scored."""
    if isinstance(audio, tuple) and len(audio) == 2:
        return detached(audio[0]), audio[1]
    return audio if isinstance(audio, np.memmap) or hasattr(audio, "read") else copy.copy(audio)


def decode(audio: Audio, sample_rate: int | None) -> Iterator[Block]:
    try:
        if isinstance(audio, str | os.PathLike):
            if "\0" in os.fspath(audio):
                raise AudioError("not a valid path")
            with open(audio, "rb", buffering=0) as file:
                yield from _file_blocks(file) if file.seekable() else _file_blocks(io.BytesIO(file.read()))
        elif isinstance(audio, bytes | bytearray | memoryview):
            yield from _file_blocks(io.BytesIO(audio))
        elif isinstance(audio, io.TextIOBase):
            raise AudioError("the file is open in text mode; open it with 'rb'")
        elif hasattr(audio, "read"):
            yield from _borrowed_blocks(audio)
        elif isinstance(audio, tuple) and len(audio) == 2:
            yield from _array_blocks(*audio)
        else:
            yield from _array_blocks(audio, sample_rate)
    except OSError as error:
        raise AudioError(error.strerror or str(error)) from error


def _array_blocks(data: Any, rate: Any) -> Iterator[Block]:
    try:
        samples = np.asarray(data)
    except (TypeError, ValueError, RuntimeError) as error:
        raise AudioError(f"not an array of samples: {error}") from error
    if samples.dtype.kind not in "fiu" or samples.ndim == 0:
        raise AudioError("expected a path, bytes, an open file, an array of samples, or a (samples, rate) pair")
    if rate is None:
        raise AudioError("an array has no sample rate: pass sample_rate=, or a (samples, rate) pair")
    if not isinstance(rate, Real) or rate % 1:
        raise AudioError(f"the sample rate must be a whole number of hertz, not {rate!r}")
    samples = np.atleast_2d(samples.squeeze())
    if samples.ndim > 2 or min(samples.shape) > MAX_CHANNELS:
        raise AudioError(f"shape {samples.shape} is not one clip of up to {MAX_CHANNELS} channels; use score_many")
    if samples.shape[0] < samples.shape[1]:
        samples = samples.T
    zero = np.iinfo(samples.dtype).max // 2 + 1 if samples.dtype.kind == "u" else 0
    for start in range(0, len(samples) if samples.size else 0, BLOCK_FRAMES):
        with np.errstate(over="ignore"):
            block = np.ascontiguousarray(samples[start : start + BLOCK_FRAMES], np.float32)
        yield block - np.float32(zero) if zero else block, int(float(rate))


def _borrowed_blocks(file: Any) -> Iterator[Block]:
    """Read a caller's file from its start, and leave it where it was, so that it can be scored twice."""
    if getattr(file, "closed", False):
        raise AudioError("the file is closed")
    if not getattr(file, "seekable", bool)():
        yield from _file_blocks(io.BytesIO(file.read()))
        return
    position = file.tell()
    try:
        yield from _file_blocks(file)
    finally:
        if not file.closed:
            file.seek(position)


class _Stream(soundfile.SoundFile):
    def seekable(self) -> bool:
        # soundfile seeks after each read, which makes MP3s glitch and fails on a FLAC of unknown length.
        return False


def _file_blocks(file: IO[bytes]) -> Iterator[Block]:
    file.seek(0)
    header = file.read(12)
    file.seek(0)
    if not header:
        raise AudioError("the file is empty")
    if header[4:8] == b"ftyp" or header[:4] == b"\x1a\x45\xdf\xa3":
        yield from _media_blocks(file)
        return
    try:
        # A descriptor is read without the GIL. libsndfile closes it, on failure too.
        with _Stream(os.dup(file.fileno()) if isinstance(file, io.FileIO) else file) as sound:
            if not sound.frames and header[:4] == b"RIFF" and header[4:8] != _UNFINISHED:
                # Streaming servers put a length of zero in the header.
                file.seek(8)
                yield from _file_blocks(io.BytesIO(b"RIFF" + _UNFINISHED + file.read()))
            # numpy widens 16-bit samples several times faster than libsndfile does, to the same values.
            whole = sound.subtype == "PCM_16"
            while len(block := sound.read(BLOCK_FRAMES, "int16" if whole else "float32", always_2d=True)):
                yield np.multiply(block, 2.0**-15, dtype=np.float32) if whole else block, sound.samplerate
    except soundfile.LibsndfileError as error:
        raise AudioError(f"not readable as audio: {error.error_string}") from error


def _media_blocks(file: IO[bytes]) -> Iterator[Block]:
    with needs_extra("media", "reading M4A or WebM", AudioError):
        import av
    try:
        with av.open(file, "r") as container:
            if not container.streams.audio:
                raise AudioError("the file has no audio track")
            planar = av.AudioResampler("fltp", frame_size=BLOCK_FRAMES // 8)
            for packet in chain(container.decode(audio=0), [None]):
                for frame in planar.resample(packet):
                    yield np.ascontiguousarray(frame.to_ndarray().T), frame.sample_rate
    except (av.FFmpegError, ValueError) as error:
        raise AudioError(f"not readable as audio: {error}") from error
