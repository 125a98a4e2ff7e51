"""From a ratings file to a checkpoint."""

import sys
from dataclasses import dataclass, replace
from pathlib import Path

import torch

from uppsqa_edge.errors import DataError
from uppsqa_edge.layouts import ReadOptions, find_list, read_ratings
from uppsqa_edge.metrics import Accuracy, pair_accuracy
from uppsqa_edge.ratings import Ratings

from .checkpoint import BUNDLED, FILE_NAME, load_checkpoint
from .engine import start_engine
from .model import SAMOS
from .recipe import Recipe
from .splitting import split_off
from .trainer import Data, Trainer

MIN_CLIPS = 16


@dataclass(frozen=True)
class Outcome:
    checkpoint: str
    epoch: int
    dev_accuracy: float
    mos_scale: bool
    calibrated: bool
    before: Accuracy | None = None
    """After fine-tuning: accuracy on clips that neither trained the model nor chose its epoch."""
    after: Accuracy | None = None


def read_training_data(path: Path, dev: Path | None, options: ReadOptions, seed: int) -> tuple[Ratings, Ratings]:
    """The development set is the one given, or the corpus's own, or else is split off."""
    train = read_ratings(path, "train", options)
    if len(train.clips) < (2 if train.votes else MIN_CLIPS) or 0 < len(train.votes) < MIN_CLIPS:
        raise DataError(f"{path} has too little to train on: it takes {MIN_CLIPS} clips, or {MIN_CLIPS} voted pairs")
    if dev is None and not options.db and (find_list(path, "dev") if path.is_dir() else train.clips[0].split):
        held = read_ratings(path, "dev", options)
    else:
        held = read_ratings(dev, "dev", replace(options, db=None)) if dev else Ratings([])
    if skipped := train.skipped + held.skipped:
        print(f"left out {skipped} clips whose audio is missing", file=sys.stderr)
    return (train, held) if dev or held.clips else split_off(train, seed)


def train(
    recipe: Recipe, data: Data, out: Path, seed: int = 0, start: Path | None = None, precision: str | None = None
) -> Outcome | None:
    """Train a recipe, or fine-tune the checkpoint `start`. Of several processes, only the main one gets the outcome."""
    engine = start_engine(precision)
    if data.train.votes:
        recipe = replace(recipe, mos_loss=False, preference_loss=True)
    torch.manual_seed(seed)
    held = Ratings([])
    if recipe.model is None:
        model = load_checkpoint(start or BUNDLED).model
        rest, held = split_off(data.train, seed + 1)
        data = replace(data, train=rest)
    elif start:
        raise DataError(f"the recipe {recipe.name} defines its own model; use --from with the finetune recipe")
    else:
        model = SAMOS(recipe.model)
    trainer = Trainer(engine, model, recipe, data, seed, out)

    def held_out_accuracy() -> Accuracy | None:
        if not held.clips:
            return None
        trainer.store.add(held.clips)
        scores = trainer.store.scores((clip.path for clip in held.clips), recipe.mos_loss)
        return pair_accuracy(scores, held) or pair_accuracy(scores, held, "within")

    before = held_out_accuracy()
    scale = trainer.fit().scale
    best = trainer.kept
    calibrated = scale.slope is not None
    outcome = Outcome(
        str(out / FILE_NAME), best.epoch, best.accuracy, scale.mos, calibrated, before, held_out_accuracy()
    )
    return outcome if engine.is_main_process else None
