"""The one trainer, on Accelerate. A run is seeded step by step, so a resumed run ends as an unbroken one does."""

import hashlib
import math
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, astuple, dataclass, field, fields
from pathlib import Path

import numpy as np
import torch
from accelerate import Accelerator
from tqdm import tqdm

from uppsqa_edge.errors import DataError, ModelError
from uppsqa_edge.info import Scale
from uppsqa_edge.metrics import pair_accuracy, system_agreement
from uppsqa_edge.ratings import Clip, PairKind, Ratings
from uppsqa_edge.tables import write_table

from .calibrate import fit_scale
from .checkpoint import FILE_NAME, Checkpoint, load_checkpoint, read_tensors, save_checkpoint, write_tensors
from .engine import build_optimizers
from .hints import Hints, Student
from .ladders import order_accuracy, read_ladders, scale_accuracy
from .lessons import Lessons
from .model import SAMOS
from .recipe import Recipe
from .store import Store
from .teachers import taught


@dataclass(frozen=True)
class Data:
    train: Ratings
    dev: Ratings
    cache: Path
    ladders: Path | None = None
    teacher: Path | None = None


@dataclass(frozen=True)
class Evaluation:
    epoch: int
    seconds: float
    loss: float | None
    accuracy: float
    system_srcc: float | None
    ladder_accuracy: float | None = None
    scale_accuracy: float | None = None

    @property
    def merit(self) -> float:
        return self.accuracy + ((self.ladder_accuracy or 0) + (self.scale_accuracy or 0)) / 2


@dataclass
class _Progress:
    run: str
    """A digest of the recipe, the data and the seed."""
    history: list[Evaluation] = field(default_factory=list)
    scale: Scale = field(default_factory=Scale)


class Trainer:
    """Trains `model` in place. With `out`, it keeps the best checkpoint there, and resumes from there."""

    def __init__(
        self,
        engine: Accelerator,
        model: SAMOS,
        recipe: Recipe,
        data: Data,
        seed: int,
        out: Path | None = None,
        save_best: bool = True,
    ) -> None:
        self.save_best, self.last_epoch = save_best, recipe.epochs + recipe.settling
        self.engine, self.model, self.recipe, self.data, self.seed, self.out = engine, model, recipe, data, seed, out
        self.dev_kind = _dev_kind(data, recipe)
        if model.frozen and (data.ladders or data.teacher):
            raise DataError("ladders and teachers need a recipe that tunes its encoder")
        model.to(engine.device)
        ladders = {split: read_ladders(data.ladders, split) if data.ladders else [] for split in ("train", "dev")}
        self.dev_ladders, self.ladder_folder = ladders["dev"], data.ladders or Path()
        rungs = [rung for part in ladders.values() for ladder in part for rung in ladder]
        with engine.local_main_process_first(), engine.autocast():
            self.store, whole = Store(data.cache, model), Store(data.cache, model, trim=False)
            for store, ratings, split in ((whole, data.train, "train"), (self.store, data.dev, "dev")):
                store.add([*ratings.clips, *(Clip(self.ladder_folder / r.path) for r in rungs if r.split == split)])
            hints = Hints(load_checkpoint(data.teacher).model.to(engine.device), data.cache) if data.teacher else None
            if hints:
                heard = taught([rung for rung in rungs if rung.split == "train"])
                hints.store.add([*data.train.clips, *(Clip(self.ladder_folder / rung.path) for rung in heard)])
        self.lessons = Lessons(data.train, self.ladder_folder, ladders["train"], whole, recipe, hints)
        if recipe.model:
            sample = data.train.clips[:: math.ceil(len(data.train.clips) / 64)]
            model.eval().standardise([whole.window(clip.path, 0).to(engine.device) for clip in sample])

        student = Student(model, hints).to(engine.device)
        self.weights = {name: weight for name, weight in student.named_parameters() if weight.requires_grad}
        self.average, self.best = _copy(self.weights), _copy(self.weights)
        self.parallel, *self.optimizers = engine.prepare(student, *build_optimizers(self.weights, recipe))
        tables = [
            ([(c.path.name, c.mos, c.system, c.content) for c in r.clips], r.votes) for r in (data.train, data.dev)
        ]
        start = sum(float(weight.detach().double().sum()) for weight in self.weights.values())
        run = (recipe, tables, rungs, seed, engine.num_processes, round(start, 3))
        self.progress = _Progress(hashlib.sha1(repr(run).encode()).hexdigest())

    @property
    def history(self) -> list[Evaluation]:
        return self.progress.history

    @property
    def kept(self) -> Evaluation:
        """The best evaluation so far, a settling one if there is any; of equals, the earliest."""
        return max(self.history, key=lambda evaluation: (evaluation.epoch > self.recipe.epochs, evaluation.merit))

    def fit(self) -> Checkpoint:
        """Train, and leave the model with its best weights."""
        if not self._resume():
            self._evaluate(0, 0, None)
        while not self._finished():
            began, first = time.perf_counter(), self.history[-1].epoch
            last = min(first + self.recipe.evaluate_every, self.last_epoch)
            loss = float(np.mean([self._epoch(epoch) for epoch in range(first, last)]))
            self._evaluate(last, self.history[-1].seconds + time.perf_counter() - began, loss)
        self._assign(self.best)
        self._keep_best()
        return Checkpoint(self.model.eval(), self.recipe.name, self.progress.scale)

    def _finished(self) -> bool:
        stale = len(self.history) - 1 - self.history.index(self.kept)
        return self.history[-1].epoch >= self.last_epoch or 0 < self.recipe.patience <= stale

    def _epoch(self, epoch: int) -> float:
        rank, world = self.engine.process_index, self.engine.num_processes
        rng = np.random.default_rng([self.seed, epoch])
        plan = self.lessons.plan(rng)
        steps = math.ceil(len(plan) / world)
        self.parallel.train()
        total = 0.0
        for step in tqdm(range(steps), f"epoch {epoch + 1}", leave=False, disable=True if rank else None):
            place, done = step * world + rank, epoch * steps + step
            rng = np.random.default_rng([self.seed, epoch, place, 1])
            torch.manual_seed(int(rng.integers(2**63)))
            loss = self.lessons.loss(self.parallel, epoch, plan[place % len(plan)], rng, self.engine.device)
            self._update(loss, done, self.last_epoch * steps)
            total += loss.item()
        if not math.isfinite(total):
            raise ModelError("training diverged; lower encoder_rate or head_rate")
        return total / steps

    def _update(self, loss: torch.Tensor, done: int, steps: int) -> None:
        share = (done + 0.5) / steps
        rate = min(share / 0.05, 0.525 + 0.475 * math.cos(math.pi * share))
        for group in (group for optimizer in self.optimizers for group in optimizer.param_groups):
            group["lr"] = group["peak"] * rate
        self.engine.backward(loss)
        self.engine.clip_grad_norm_(self.weights.values(), 2.0)
        for optimizer in self.optimizers:
            optimizer.step()
            optimizer.zero_grad()
        for name, weight in self.weights.items():
            self.average[name].lerp_(weight.detach(), 1 - min(self.recipe.average, (1 + done) / (10 + done)))

    def _evaluate(self, epoch: int, seconds: float, loss: float | None) -> None:
        with self._averaged():
            scores = self.store.scores((clip.path for clip in self.data.dev.clips), self.recipe.mos_loss)
            accuracy = pair_accuracy(scores, self.data.dev, self.dev_kind, draws=0)
            assert accuracy
            srcc, _ = system_agreement(scores, self.data.dev)
            result = Evaluation(epoch, round(seconds, 1), loss, accuracy.value, srcc, *self._ladder_accuracies())
            self.history.append(result)
            if self.kept is result:
                self.best, self.progress.scale = (
                    _copy(self.average),
                    fit_scale(scores, self.data.dev, self.recipe.mos_loss),
                )
                if epoch:
                    self._keep_best()
        if self.out and self.engine.is_main_process:
            self._save_state(self.out)
            shown = (f"{name} {value:.4g}" for name, value in asdict(result).items() if value is not None)
            print(", ".join(shown).replace("accuracy", "dev accuracy", 1), file=sys.stderr, flush=True)

    def _ladder_accuracies(self) -> tuple[float | None, float | None]:
        if not self.dev_ladders:
            return None, None
        names = [rung.path for ladder in self.dev_ladders for rung in ladder]
        scores = dict(zip(names, self.store.scores((self.ladder_folder / n for n in names), False), strict=True))
        order = float(np.mean(list(order_accuracy(self.dev_ladders, scores).values())))
        return order, scale_accuracy(self.dev_ladders, scores)

    @contextmanager
    def _averaged(self) -> Iterator[None]:
        current = _copy(self.weights)
        self._assign(self.average)
        yield
        self._assign(current)

    def _assign(self, values: dict[str, torch.Tensor]) -> None:
        for name, weight in self.weights.items():
            weight.detach().copy_(values[name])

    def _keep_best(self) -> None:
        if self.out and self.save_best and self.engine.is_main_process:
            save_checkpoint(Checkpoint(self.model, self.recipe.name, self.progress.scale), self.out / FILE_NAME)

    def _save_state(self, out: Path) -> None:
        parts: dict[str, Mapping] = {"weights": self.weights, "average": self.average, "best": self.best}
        for number, optimizer in enumerate(self.optimizers):
            parts |= {f"{number}.{index}": moments for index, moments in optimizer.state_dict()["state"].items()}
        tensors = {f"{part}/{name}": value for part, values in parts.items() for name, value in values.items()}
        scaler = self.engine.scaler.state_dict() if self.engine.scaler else None
        write_tensors(out / "resume.safetensors", tensors, {**asdict(self.progress), "scaler": scaler})
        write_table(out / "history.csv", [f.name for f in fields(Evaluation)], map(astuple, self.history))

    def _resume(self) -> bool:
        state = self.out / "resume.safetensors" if self.out else None
        found = state is not None and state.exists()
        foreign = self.out is not None and not found and (self.out / FILE_NAME).exists()
        self.engine.wait_for_everyone()  # so that all look before the main process writes
        tensors, header = read_tensors(state) if state and found else ({}, {})
        if foreign or (found and header["run"] != self.progress.run):
            raise DataError(f"{self.out} holds a run with another recipe, seed or data; choose another --out")
        if not found:
            return False
        parts: dict[str, dict[str, torch.Tensor]] = {}
        for key, value in tensors.items():
            part, name = key.split("/")
            parts.setdefault(part, {})[name] = value.to(self.engine.device)
        self._assign(parts.pop("weights"))
        self.average, self.best = parts.pop("average"), parts.pop("best")
        for number, optimizer in enumerate(self.optimizers):
            moments = {int(key[2:]): values for key, values in parts.items() if key.startswith(f"{number}.")}
            optimizer.load_state_dict({**optimizer.state_dict(), "state": moments})
        if self.engine.scaler and header["scaler"]:
            self.engine.scaler.load_state_dict(header["scaler"])
        self.progress = _Progress(header["run"], [Evaluation(**e) for e in header["history"]], Scale(**header["scale"]))
        self.engine.print(f"resuming after epoch {self.history[-1].epoch}", file=sys.stderr)
        return True


def _dev_kind(data: Data, recipe: Recipe) -> PairKind:
    """The pairs that development accuracy is taken over. Also refuses data that the recipe can't learn from."""
    if recipe.mos_loss and data.train.votes:
        raise DataError("A/B votes have no MOS labels; set mos_loss=false")
    if recipe.matched and not data.train.votes and np.bincount(data.train.groups("content")).max() < 2:
        raise DataError("matched pairs need clips that share a content; make that column with uppsqa-train pairs")
    shared = {clip.path for clip in data.train.clips} & {clip.path for clip in data.dev.clips}
    if shared and not data.train.votes:
        raise DataError(f"{len(shared)} clips, such as {min(shared)}, are in both the training and development sets")
    kinds: tuple[PairKind, ...] = ("across", "within")
    for kind in kinds:
        if data.dev.clips and pair_accuracy(np.zeros(len(data.dev.clips)), data.dev, kind, draws=0):
            return kind
    raise DataError("the development set has no two clips with different ratings; more ratings are needed")


def _copy(tensors: Mapping[str, torch.Tensor]) -> dict[str, torch.Tensor]:
    return {name: value.detach().clone() for name, value in tensors.items()}
