"""Batches of clips. Each clip is scored once, and every eligible pair in the batch counts in the loss."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import combinations
from pathlib import Path

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from uppsqa_edge.audio import RATE, levelled
from uppsqa_edge.metrics import group_means
from uppsqa_edge.pooling import bounded
from uppsqa_edge.ratings import Ratings

from . import augment, faults
from .hints import HINT_FRAMES, Hints
from .ladders import Rung
from .recipe import Recipe
from .store import Store

CROP_STEP = HINT_FRAMES * RATE // 50
"""Crops are multiples of this, since kernels are compiled for each length, and start near a hint's edge."""
JITTER = RATE // 25
HARM_STEP = 0.3


@dataclass(frozen=True)
class Batch:
    clips: list[Tensor]
    hints: list[Tensor | None]
    mos: Tensor
    """NaN where there is no label."""
    pairs: Tensor
    """Rows of two places in `clips`."""
    labels: Tensor
    """For each pair: 1 if the first is better, -1 if the second is, 0 for a tie. Votes give shares, and ladders the
    step in severity."""
    events: list[tuple[int, float, float]] = field(default_factory=list)
    """A clip, and the share of its length at which a glitch starts and ends."""


def _batch(
    clips: list[Tensor], hints: list, mos: Sequence[float], pairs: dict[tuple[int, int], float], events: list
) -> Batch:
    places = torch.tensor(list(pairs), dtype=torch.long).reshape(-1, 2)
    return Batch(clips, hints, torch.tensor(mos).float(), places, torch.tensor(list(pairs.values())).float(), events)


class RatedBatches:
    def __init__(self, ratings: Ratings, store: Store, recipe: Recipe, hints: Hints | None) -> None:
        self.ratings, self.store, self.recipe, self.hints = ratings, store, recipe, hints
        self.mos, self.system, self.content = ratings.mos, ratings.groups("system"), ratings.groups("content")
        self.seconds = np.array([store.seconds(clip.path) for clip in ratings.clips])
        self.voted = np.array(list(ratings.votes))
        # A test of one system, or of one text, still has pairs.
        self.apart = [groups for groups in (self.system, self.content) if groups.max() > 0]

    def plan(self, rng: Generator) -> list[np.ndarray]:
        """One epoch's batches, as clip numbers."""
        size = self.recipe.batch
        if self.ratings.votes:
            lengths = self.seconds[self.voted].min(1) * rng.uniform(0.85, 1.15, len(self.voted))
            order = self.voted[np.argsort(lengths)].ravel()
            size -= size % 2
        elif self.recipe.matched:
            texts = group_means(self.content, self.seconds)
            texts *= rng.uniform(0.85, 1.15, len(texts))
            order = np.lexsort([rng.random(len(self.mos)), texts[self.content]])
        else:
            order = np.argsort(self.seconds * rng.uniform(0.85, 1.15, len(self.seconds)))
        batches = [np.unique(order[start : start + size]) for start in range(0, len(order), size)]
        return [batches[index] for index in rng.permutation(len(batches))]

    def load(self, members: np.ndarray, rng: Generator) -> Batch:
        paths = [self.ratings.clips[member].path for member in members]
        places = [(path, int(rng.integers(self.store.count(path)))) for path in paths]
        clips = [self.store.window(*place) for place in places]
        hints = [self.hints.of(*place) if self.hints else None for place in places]
        if clips[0].ndim == 1:
            waves = [augment.pad(clip.numpy(), self.recipe.augment, rng) for clip in clips]
            length = _crop_length([wave[JITTER:] for wave in waves])
            for index, wave in enumerate(waves):
                if self.recipe.crop:
                    steps = int(rng.integers((len(wave) - JITTER - length) // CROP_STEP + 1))
                    wave = wave[steps * CROP_STEP + rng.integers(JITTER) :][:length]
                    hints[index] = None if (hint := hints[index]) is None else hint[steps:][: length // CROP_STEP]
                clips[index] = _finished(wave, self.store, self.recipe, rng)
        mos = self.mos[members]
        for index, hint in enumerate(hints):
            if hint is not None and len(hint):
                mos[index] += self.recipe.teacher_share * (bounded(float(hint[:, -1].mean())) - mos[index])
        labels = {
            (i, j): self._label(members[i], members[j], mos[i] - mos[j])
            for i, j in combinations(range(len(members)), 2)
        }
        return _batch(clips, hints, mos.tolist(), {k: v for k, v in labels.items() if v is not None}, [])

    def _label(self, a: int, b: int, difference: float) -> float | None:
        if self.ratings.votes:
            return self.ratings.votes.get((a, b))
        if self.recipe.matched:
            eligible = self.content[a] == self.content[b]
        else:
            eligible = all(groups[a] != groups[b] for groups in self.apart)
        return float(np.sign(round(difference, 9))) if eligible else None


class LadderBatches:
    def __init__(
        self, folder: Path, ladders: list[list[Rung]], store: Store, recipe: Recipe, hints: Hints | None
    ) -> None:
        self.folder, self.ladders, self.store, self.recipe, self.hints = folder, ladders, store, recipe, hints
        self.seconds = np.array([min(store.seconds(folder / rung.path) for rung in ladder) for ladder in ladders])

    def plan(self, rng: Generator) -> list[np.ndarray]:
        size, order = self.recipe.ladder_batch, np.argsort(self.seconds * rng.uniform(0.95, 1.05, len(self.seconds)))
        return [order[start : start + size] for start in rng.permutation(range(0, len(order), size))]

    def load(self, members: np.ndarray, rng: Generator) -> Batch:
        rungs = [rung for member in members for rung in self.ladders[member]]
        waves = [self.store.window(self.folder / rung.path, 0).numpy() for rung in rungs]
        spare = int(rng.integers(JITTER))
        length = _crop_length([wave[JITTER:] for wave in waves])
        clips = [_finished(wave[spare : spare + length], self.store, self.recipe, rng) for wave in waves]
        pairs = {
            (i, j): worse.severity - milder.severity
            for (i, milder), (j, worse) in combinations(enumerate(rungs), 2)
            if milder.ladder == worse.ladder and milder.severity < worse.severity and worse.start * RATE < length
        }
        events = [
            (index, (rung.start * RATE - spare) / length, (rung.end * RATE - spare) / length)
            for index, rung in enumerate(rungs)
            if 0 < rung.end * RATE < length
        ]
        hints = [self.hints.of(self.folder / rung.path, 0) if self.hints else None for rung in rungs]
        return _batch(
            clips, hints, [rung.mos if rung.start * RATE < length else np.nan for rung in rungs], pairs, events
        )


def harmed_batch(waves: list[np.ndarray], material: faults.Material, level: float, rng: Generator) -> Batch:
    """Each wave at two levels of a fault. The pairs count on the waves' own scores following these clips'."""
    clips, pairs = list[Tensor](), dict[tuple[int, int], float]()
    for whole, wave in enumerate(waves, 2 * len(waves)):
        fault, seed = faults.QUICK[rng.integers(len(faults.QUICK))], rng.integers(2**32)
        milder = rng.uniform(0.3, 1 - HARM_STEP)
        pairs |= {(whole, len(clips)): milder, (len(clips), len(clips) + 1): HARM_STEP}
        for severity in (milder, milder + HARM_STEP):
            harmed = fault(wave, severity, np.random.default_rng(seed), material).astype(np.float32)
            clips.append(torch.from_numpy(levelled(harmed, level)[0]))
    return _batch(clips, [None] * len(clips), [np.nan] * (3 * len(waves)), pairs, [])


def _crop_length(waves: list[np.ndarray]) -> int:
    shortest = min(map(len, waves))
    return shortest // CROP_STEP * CROP_STEP if shortest > 2 * CROP_STEP else shortest


def _finished(wave: np.ndarray, store: Store, recipe: Recipe, rng: Generator) -> Tensor:
    wave = augment.colour(augment.hush(wave, recipe.augment, rng), recipe.augment, rng)
    return torch.from_numpy(levelled(wave, store.model.config.preprocessing.level)[0])
