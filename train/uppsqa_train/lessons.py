"""All that a training step learns from: rated clips, ladders, single clips, and twins and harmed copies of them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from uppsqa_edge.audio import RATE
from uppsqa_edge.ratings import Clip, Ratings

from . import augment
from .batches import Batch, LadderBatches, RatedBatches, harmed_batch
from .faults import Material
from .hints import Hints
from .ladders import SINGLE, Rung
from .losses import ladder_loss, order_loss, rated_loss, twin_loss
from .recipe import Recipe
from .store import Store

SETTLING_TWINS, SETTLING_WEIGHT = 16, 6000


@dataclass(frozen=True)
class _Stream:
    batches: RatedBatches | LadderBatches
    loss: Callable[[list[Tensor], Batch, Recipe], Tensor]


class Lessons:
    def __init__(
        self, rated: Ratings, folder: Path, ladders: list[list[Rung]], store: Store, recipe: Recipe, hints: Hints | None
    ) -> None:
        self.recipe, self.level = recipe, store.settings.level
        self.material = Material([clip.path for clip in rated.clips], [], [])
        self.streams = [_Stream(RatedBatches(rated, store, recipe, hints), rated_loss)]
        singles = [top for top, *_ in ladders if top.fault == SINGLE and not np.isnan(top.mos)]
        if singles:
            labelled = Ratings([Clip(folder / single.path, single.mos) for single in singles])
            plain = replace(recipe, batch=max(2, recipe.single_batch), matched=False, teacher_share=0)
            self.streams.append(_Stream(RatedBatches(labelled, store, plain, hints), rated_loss))
        if climbed := [ladder for ladder in ladders if ladder[0].fault != SINGLE]:
            batches = LadderBatches(folder, climbed, store, recipe, hints)
            self.streams.append(_Stream(batches, ladder_loss))

    def plan(self, rng: Generator) -> list[tuple[np.ndarray, ...]]:
        """One pass over the rated clips. The other streams go round as often as that takes."""
        plans = [stream.batches.plan(rng) for stream in self.streams]
        for stream, plan in zip(self.streams, plans, strict=True):
            while len(plan) < len(plans[0]):
                plan += stream.batches.plan(rng)
        return list(zip(*plans, strict=False))

    def loss(
        self, student: Callable, epoch: int, step: tuple[np.ndarray, ...], rng: Generator, device: torch.device
    ) -> Tensor:
        recipe, change = self.recipe, augment.nudge
        if epoch >= recipe.epochs:
            recipe = replace(recipe, twins=SETTLING_TWINS, twin_weight=SETTLING_WEIGHT)
            change = augment.round_off
        batches = [stream.batches.load(members, rng) for stream, members in zip(self.streams, step, strict=True)]
        clips, hints = [c for batch in batches for c in batch.clips], [h for batch in batches for h in batch.hints]
        waves = [index for index in rng.permutation(len(clips)) if clips[index].ndim == 1]
        doubled = waves[: recipe.twins]
        twins = [torch.from_numpy(change(clips[index].numpy(), rng)) for index in doubled]
        # A ladder's clips, which come last, are not harmed: they may be no speech, or have that fault already.
        plain = sum(len(b.clips) for s, b in zip(self.streams, batches, strict=True) if s.loss is rated_loss)
        bases = [index for index in waves if index < plain and len(clips[index]) > RATE][: recipe.harmed]
        harmed = harmed_batch([clips[index].numpy() for index in bases], self.material, self.level, rng)

        made = harmed.clips + twins
        frames, (features, states) = student([clip.to(device) for clip in clips + made], hints + [None] * len(made))
        loss, rest = recipe.feature_hint_weight * features + recipe.state_hint_weight * states, iter(frames)
        for stream, batch in zip(self.streams, batches, strict=True):
            loss = loss + stream.loss(list(islice(rest, len(batch.clips))), batch, recipe)
        if bases:
            compared = [*islice(rest, len(harmed.clips)), *(frames[index] for index in bases)]
            loss = loss + order_loss(compared, harmed, recipe)
        if twins:
            loss = loss + recipe.twin_weight * twin_loss([frames[index] for index in doubled], list(rest))
        return loss
