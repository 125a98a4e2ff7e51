"""The public scorer."""

import os
import threading
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import chain, islice, takewhile
from pathlib import Path
from typing import Any

from .audio import Window, windows
from .decode import Audio, detached, name_of
from .errors import AudioError, ModelError
from .info import ModelInfo
from .parallel import ordered_map
from .pooling import Heard, Segment, clip_score, timeline
from .preference import preference, probability, winner
from .results import ClipScore, Preference, length_warning
from .runtime import DEVICES, MAX_THREADS, Runner, available_cpus


class PreferenceScorer:
    """Scores and compares speech. Safe to share between threads, and to pickle.

    Audio is a path, bytes, an open file, an array with `sample_rate=`, or a `(samples, rate)` pair.

    Args:
        model: an ONNX file from `uppsqa-export`, or its bytes; by default the bundled model.
        device: "cpu", "cuda" (an error where CUDA can't run) or "auto" (see `.device` for its choice).
        threads: by default, every CPU that this process may use.
    """

    def __init__(
        self, model: str | os.PathLike[str] | bytes | None = None, device: str = "cpu", threads: int | None = None
    ) -> None:
        if device not in DEVICES:
            raise ModelError(f"device must be one of {', '.join(DEVICES)}, not {device!r}")
        if threads is not None and not (isinstance(threads, int) and 1 <= threads <= MAX_THREADS):
            raise ModelError(f"threads must be a whole number from 1 to {MAX_THREADS}, not {threads!r}")
        source = model if model is None or isinstance(model, bytes) else Path(model).absolute()
        self._arguments = (source, device, threads)
        self._runner = Runner(source, device, threads or available_cpus())

    @property
    def info(self) -> ModelInfo:
        return self._runner.info

    @property
    def checksum(self) -> str:
        """Identifies the model file."""
        return self._runner.checksum

    @property
    def size(self) -> int:
        """Of the model file, in bytes."""
        return len(self._runner.file)

    @property
    def device(self) -> str:
        """The device in use: "cpu" or "cuda"."""
        return self._runner.device

    @property
    def provider(self) -> str:
        """The execution provider that onnxruntime reports."""
        return self._runner.session(self.threads).get_providers()[0]

    @property
    def threads(self) -> int:
        return self._runner.threads

    def score(self, audio: Audio, sample_rate: int | None = None) -> float:
        """The predicted MOS, from 1 to 5. Raises AudioError for a clip that can't be scored."""
        return clip_score(self._hear(audio, sample_rate), self.info.scale.mos)

    def timeline(self, audio: Audio, sample_rate: int | None = None) -> list[Segment]:
        """Quality over time, about four segments a second. Long pauses have none."""
        return timeline(self._hear(audio, sample_rate), self.info.scale.mos)

    def compare(self, a: Audio, b: Audio, sample_rate: int | None = None) -> Preference:
        mos_a, mos_b = self.score(a, sample_rate), self.score(b, sample_rate)
        difference, scale = mos_a - mos_b, self.info.scale
        chance = None if scale.slope is None else float(probability(difference, scale.slope))
        verdict = winner(difference, scale.slope)
        return Preference(float(preference(difference)), mos_a, mos_b, chance, verdict, scale.mos)

    def score_many(self, clips: Iterable[Audio], sample_rate: int | None = None) -> Iterator[ClipScore]:
        """Lazy, in order and parallel. A clip that can't be scored gives a result with its error."""
        if isinstance(clips, str | bytes | os.PathLike) or getattr(clips, "ndim", 2) < 2:
            raise AudioError("expected several clips, in a list or an iterator; for one clip, use score")
        return self._score_many(clips if isinstance(clips, Sequence) else map(detached, clips), sample_rate)

    def rank(self, candidates: Iterable[Audio], sample_rate: int | None = None) -> list[ClipScore]:
        """Takes of one text, best first. Failed takes come last; one of an odd length has a warning."""
        takes = list(self.score_many(candidates, sample_rate))
        lengths = [take.seconds for take in takes if take.seconds]
        for take in takes:
            # Of two takes, neither is the usual one, so each is set against the other.
            others = lengths if len(lengths) != 2 else [t.seconds for t in takes if t is not take]
            takes[take.index] = replace(take, warning=length_warning(take.seconds, others))
        return sorted(takes, key=lambda take: (take.score is None, -(take.score or 0)))

    def _hear(self, audio: Audio, sample_rate: int | None) -> list[Heard]:
        """A short clip has all the threads on its window. A long one has a window on each, while it is decoded."""
        stream = windows(audio, sample_rate, self.info.preprocessing)
        first = list(islice(stream, 4))
        if len(first) < 4:
            return [Heard.of(window, self._runner.frames(window.samples)) for window in first]
        return list(ordered_map(self._hear_beside_others, chain(first, stream), self.threads))

    def _hear_beside_others(self, window: Window) -> Heard:
        return Heard.of(window, self._runner.frames(window.samples, alone=False))

    def _score_many(self, clips: Iterable[Audio], sample_rate: int | None) -> Iterator[ClipScore]:
        abandoned, alone = threading.Event(), isinstance(clips, Sequence) and len(clips) == 1

        def hear(audio: Audio) -> list[Heard]:
            stream = takewhile(lambda _: not abandoned.is_set(), windows(audio, sample_rate, self.info.preprocessing))
            return list(map(self._hear_beside_others, stream))

        def score(item: tuple[int, Audio]) -> ClipScore:
            index, audio = item
            try:
                heard = self._hear(audio, sample_rate) if alone else hear(audio)
            except AudioError as error:
                return ClipScore(index, name_of(audio), None, None, str(error))
            seconds = heard[-1].start + heard[-1].seconds - heard[0].start
            return ClipScore(index, name_of(audio), clip_score(heard, self.info.scale.mos), seconds)

        try:
            # The caller may close or reuse an open file as soon as the next clip is drawn.
            yield from ordered_map(
                score, enumerate(clips), 1 if alone else self.threads, lambda item: hasattr(item[1], "read")
            )
        finally:
            abandoned.set()

    def __reduce__(self) -> tuple[Any, ...]:
        return _restore, (*self._arguments, self.checksum)


@lru_cache(maxsize=4)
def _restore(model: Path | bytes | None, device: str, threads: int | None, checksum: str) -> PreferenceScorer:
    """A process pool unpickles the scorer for every task; each process loads it once."""
    scorer = PreferenceScorer(model, device, threads)
    if scorer.checksum != checksum and (model is not None or device != "auto"):
        raise ModelError(f"{scorer._runner.source} is not the file that this scorer was made from")
    return scorer
