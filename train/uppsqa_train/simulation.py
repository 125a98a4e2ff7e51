"""Making ladders from folders of speech, noise and rooms."""

import zlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import soundfile
import soxr
from numpy.random import Generator
from tqdm import tqdm

from uppsqa_edge.audio import RATE, load
from uppsqa_edge.errors import DataError
from uppsqa_edge.ratings import Ratings
from uppsqa_edge.tables import cell_path, read_columns

from . import faults
from .ladders import SINGLE, Rung, write_ladders
from .neural_codec import NeuralCodec
from .resynthesis import round_trip

SECONDS = (2, 2.5, 3, 4, 5, 8)
AUDIBLE = (0.4, 0.68, 0.96)
"""The severities of development and test ladders."""
EMPHASIS = {"noise": 2, "vocoder": 3, "codec": 2, "neural_codec": 2, "packet_loss": 1.5, "compound": 1.5,
            "not_speech": 0.6}  # fmt: skip
SOURCES = {"natural": 0.45, "rated": 0.23, "synthetic": 0.32, "processed": 0.0}
"""Each kind of speech's share of the training ladders."""
PLAIN_EMPHASIS = {"noise": 2.5, "reverberation": 1.2, "echo": 1.5, "talker": 2, "clipping": 1.2, "band_limit": 1,
                  "packet_loss": 2, "modulated_noise": 0.5, "glitch": 0.5, "dropout": 1.5, "denoiser": 1.2}  # fmt: skip
PLAIN_SOURCES = {"natural": 0.78, "rated": 0.22}
"""Plain ladders are of calls' and recordings' faults, on natural or well-rated speech. Our own teacher, which is slow,
has no say on them, so there can be many."""
SYNTHESIZED_WEIGHT = 5
"""The synthesized clips are few, and include the robotic voices whose flaws a fault can mask."""


@dataclass(frozen=True)
class Voice:
    path: Path
    split: str
    source: str
    single: bool = False
    """Also to be learnt as it is, with no fault."""
    mos: float = float("nan")
    weight: float = 1.0
    """How often it is drawn for a training ladder, among speech of its source."""


@dataclass(frozen=True)
class Counts:
    mixed: int
    plain: int
    held_out: int
    """Of each fault, for dev and for test."""


@dataclass(frozen=True)
class _Job:
    voice: Voice
    fault: str
    material: faults.Material
    rng: Generator
    paused: bool = False


def list_voices(speech: Path, synthetic: Path | None, gathered: Path | None, rated: Ratings) -> list[Voice]:
    """Gathered and rated speech is for training alone."""
    voices = [Voice(path, split, "natural") for path, split in _listed(speech)]
    if synthetic:
        voices += [
            Voice(path, split, "synthetic", split == "train", weight=SYNTHESIZED_WEIGHT)
            for path, split in _listed(synthetic)
        ]
    if gathered:
        for row in read_columns(gathered / "files.csv", "path", "source"):
            if row["source"] not in ("natural", "synthetic", "processed"):
                raise DataError(
                    f"the source of {row['path']} is {row['source']!r}: use natural, synthetic or processed"
                )
            voices.append(Voice(gathered / cell_path(row["path"]), "train", row["source"], True))
    return voices + [Voice(clip.path, "train", "rated", mos=clip.mos) for clip in rated.clips if clip.mos >= 3.5]


def build_ladders(
    out: Path, pool: list[Voice], noise: Path, rooms: Path, codec: str, counts: Counts, seed: int
) -> None:
    """Write the ladders, and the single clips.

    Speakers, noise classes and rooms are divided between the splits, so none is heard in two.
    """
    mixed_in, neural = [_listed(noise), _listed(rooms)], NeuralCodec(codec)
    (out / "audio").mkdir(parents=True, exist_ok=True)
    rungs: list[Rung] = []
    for ladder, job in enumerate(tqdm(list(_plan(pool, mixed_in, neural, counts, seed)), "ladders", disable=None)):
        base = Rung("", ladder, job.voice.split, job.voice.source, job.fault, mos=job.voice.mos)
        for step, (samples, rung) in enumerate(_climb(base, _excerpt(job), job.rng, job.material)):
            rungs.append(replace(rung, path=f"audio/{ladder:05}-{step}.flac"))
            soundfile.write(out / rungs[-1].path, 0.9 * samples / np.abs(samples).max(), RATE)
    write_ladders(out, rungs)


def _plan(
    pool: list[Voice], mixed_in: list[list[tuple[Path, str]]], codec: NeuralCodec, counts: Counts, seed: int
) -> Iterator[_Job]:
    """Each part is seeded apart, so the held-out ladders stay the same whatever there is to train on."""

    def material(split: str) -> faults.Material:
        noise, rooms = ([path for path, its in listed if its == split] for listed in mixed_in)
        return faults.Material([voice.path for voice in pool if voice.split == split], noise, rooms, codec)

    def jobs(part: int, split: str, names: list[str], sources: dict[str, float] | None) -> Iterator[_Job]:
        voices, its_material = [voice for voice in pool if voice.split == split], material(split)
        sizes = {source: sum(v.weight for v in voices if v.source == source) for source in SOURCES}
        shares = np.array([sources.get(v.source, 0) * v.weight / sizes[v.source] if sources else 1 for v in voices])
        for number, name in enumerate(names):
            rng = np.random.default_rng([seed, part, number])
            yield _Job(voices[rng.choice(len(voices), p=shares / shares.sum())], name, its_material, rng)

    def drawn(emphasis: dict[str, float], count: int) -> list[str]:
        weights = np.array(list(emphasis.values()))
        return np.random.default_rng(seed).choice(list(emphasis), count, p=weights / weights.sum()).tolist()

    yield from jobs(0, "train", drawn(dict.fromkeys(faults.TRAINED, 1.0) | EMPHASIS, counts.mixed), SOURCES)
    for part, split in enumerate(("dev", "test"), 1):
        yield from jobs(part, split, [*faults.TRAINED, *faults.HELD_OUT] * counts.held_out, None)
    for number, voice in enumerate(voice for voice in pool if voice.single):
        yield _Job(voice, SINGLE, faults.Material([], [], []), np.random.default_rng([seed, 3, number]))
    for job in jobs(4, "train", drawn(PLAIN_EMPHASIS, counts.plain), PLAIN_SOURCES):
        yield replace(job, paused=job.fault not in faults.EVENTS and job.rng.random() < 0.3)


def _listed(folder: Path) -> list[tuple[Path, str]]:
    """Each file of a folder's files.csv, with the split of its group: one in ten for dev, and one for test."""
    rows = read_columns(folder / "files.csv", "path", "group")
    groups = sorted({row["group"] for row in rows}, key=lambda group: zlib.crc32(group.encode()))
    if len(groups) < 3:
        raise DataError(f"{folder / 'files.csv'} needs at least three groups, so that two can be held out")
    splits = {group: {1: "dev", 2: "test"}.get(index % 10, "train") for index, group in enumerate(groups)}
    return [(folder / cell_path(row["path"]), splits[row["group"]]) for row in rows]


def _excerpt(job: _Job) -> np.ndarray:
    """A stretch of one of a few lengths, so that ladders batch without padding."""
    voice, fault, rng = job.voice, job.fault, job.rng
    x, varied = load(voice.path), voice.split == "train" and voice.source != "rated"
    if varied and fault != SINGLE and rng.random() < 0.6:
        x = soxr.resample(x, RATE * rng.uniform(0.92, 1.08), RATE)
    if job.paused:  # as between two sentences, where a fault is heard with no speech over it
        x = np.concatenate([x[-3 * RATE :], np.zeros(int(rng.uniform(0.2, 1.5) * RATE), x.dtype), x[: 3 * RATE]])
    lengths = SECONDS[:-1] if fault == SINGLE else SECONDS
    fitting = [int(seconds * RATE) for seconds in lengths if seconds * RATE <= len(x)] or [SECONDS[0] * RATE]
    length = int(fitting[-1] if fault == SINGLE or job.paused or rng.random() < 0.5 else rng.choice(fitting))
    x = np.resize(x[rng.integers(max(1, len(x) - length)) :], length)
    # Rated corpora are often stored with a codec too mild to hear, which must not be what tells them from the rest.
    return round_trip(x, "libopus", "ogg", RATE, 50_000) if varied and rng.random() < 0.4 else x


def _climb(base: Rung, x: np.ndarray, rng: Generator, material: faults.Material) -> Iterator[tuple[np.ndarray, Rung]]:
    if base.fault == "not_speech":
        for _ in range(4):
            yield faults.not_speech(len(x), rng, material) + 1e-9, replace(base, source="none", mos=1.0)
        return
    yield x, base
    if base.fault == SINGLE:
        return
    seed = rng.integers(2**32)
    for severity in (np.arange(3) + rng.uniform(0.15, 0.95, 3)) / 3 if base.split == "train" else AUDIBLE:
        rung = replace(base, severity=round(float(severity), 3), mos=float("nan"))
        if base.fault in faults.EVENTS:
            where = faults.event(x, rung.severity, np.random.default_rng(seed))
            rung = replace(rung, start=where.start / RATE, end=where.stop / RATE)
        fault = {**faults.TRAINED, **faults.HELD_OUT}[base.fault]
        yield fault(x, rung.severity, np.random.default_rng(seed), material), rung
