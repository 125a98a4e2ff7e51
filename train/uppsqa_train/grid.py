"""The paper's experiments: label conditions, pairings, domains and seeds, for UPPSQA and its two baselines."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from itertools import product
from pathlib import Path

import numpy as np
import torch
from tqdm import tqdm

from uppsqa_edge.errors import DataError
from uppsqa_edge.files import replacing
from uppsqa_edge.intervals import resample_counts
from uppsqa_edge.metrics import pair_tallies
from uppsqa_edge.ratings import PairKind, Ratings
from uppsqa_edge.tables import write_table

from .engine import start_engine
from .model import SAMOS
from .recipe import Recipe, load_recipe
from .trainer import Data, Trainer

PAIRINGS: dict[str, PairKind] = {"m": "same_text", "nm": "other_text"}
BASELINES = {"SSLSQA": "sslsqa", "UTP*": "utp"}
SCENARIO = ["model", "labels", "train_pairs", "test_pairs", "domain"]


@dataclass(frozen=True)
class Run:
    """One trained model's results."""

    recipe: str
    scores: dict[str, list[float]]
    history: list[dict]


Runs = dict[tuple[str, str, str], list[Run]]
"""For a model, a label condition and a pairing: a run for each seed."""


def recipes(base: Recipe) -> Iterator[tuple[tuple[str, str, str], Recipe]]:
    """The baselines take the base recipe's encoders and training, and keep their own heads, losses and rates."""
    if base.model is None:
        raise DataError("the grid needs a recipe that defines its model")
    models = {"UPPSQA": base}
    for name, file in BASELINES.items():
        own = load_recipe(file)
        assert own.model
        parts: dict = {"acoustic": own.model.acoustic, "processor": own.model.processor, "hidden": own.model.hidden}
        lstm = own.model.lstm and base.model.lstm
        model = replace(base.model, encoders=base.model.encoders[:1], lstm=lstm, **parts)
        models[name] = replace(base, model=model, preference_loss=own.preference_loss, head_rate=own.head_rate)
    for (name, recipe), labels, pairing in product(models.items(), ("LA", "LM"), PAIRINGS):
        # SSLSQA trains on single clips with their MOS, so one run serves both pairings, and LM is closed to it.
        if recipe.preference_loss or labels == "LA":
            matched = pairing == "m" and recipe.preference_loss
            yield (name, labels, pairing), replace(recipe, mos_loss=labels == "LA", matched=matched)


def run_grid(
    base: Recipe, data: Data, tests: dict[str, Ratings], seeds: int, work: Path, precision: str | None
) -> Runs:
    """Each run's results are kept in `work` as it ends, and an unfinished run resumes there."""
    engine = start_engine(precision)
    if engine.num_processes > 1:
        raise DataError("the grid runs in one process")
    runs: Runs = {}
    for (key, recipe), seed in tqdm(list(product(recipes(base), range(seeds))), "grid", disable=None):
        folder = work / f"{key[0].rstrip('*')}-{key[1]}-{'m' if recipe.matched else 'nm'}-{seed}"
        sizes = [len(ratings.clips) for ratings in (data.train, data.dev, *tests.values())]
        if not (folder / "results.json").exists():
            assert recipe.model
            torch.manual_seed(seed)
            trainer = Trainer(engine, SAMOS(recipe.model), recipe, data, seed, folder, save_best=False)
            trainer.fit()
            with engine.autocast():
                trainer.store.add([clip for test in tests.values() for clip in test.clips])
            paths = {domain: [clip.path for clip in test.clips] for domain, test in tests.items()}
            scores = {domain: trainer.store.scores(clips, recipe.mos_loss).tolist() for domain, clips in paths.items()}
            with replacing(folder / "results.json") as draft:
                draft.write_text(
                    json.dumps(asdict(Run(repr((recipe, sizes)), scores, list(map(asdict, trainer.history)))))
                )
            engine.free_memory()
        run = Run(**json.loads((folder / "results.json").read_text()))
        if run.recipe != repr((recipe, sizes)):
            raise DataError(f"{folder} holds a run with another recipe or data; choose another --work")
        runs.setdefault(key, []).append(run)
    return runs


def write_results(runs: Runs, tests: dict[str, Ratings], out: Path, draws: int = 1000) -> None:
    """grid.csv has each seed, summary.csv means with intervals over clips and seeds, and development.csv epochs."""
    rows, summary = [], []
    for (domain, test), (pairing, kind) in product(tests.items(), PAIRINGS.items()):
        rng, clips = np.random.default_rng(0), len(test.clips)
        counts = np.vstack([np.ones(clips, np.float32), resample_counts(clips, draws, rng)])
        drawn = {}
        for key, seeded in runs.items():
            right, untied, _ = np.stack(
                [pair_tallies(np.array(r.scores[domain]), test, kind, counts) for r in seeded], 1
            )
            if not untied[0, 0]:
                continue
            accuracy = right / np.maximum(untied, 1)
            rows += [[*key, pairing, domain, seed, round(value, 5)] for seed, value in enumerate(accuracy[:, 0])]
            weights = np.vstack([np.ones(len(seeded)), resample_counts(len(seeded), draws, rng)])
            drawn[key] = (accuracy.T * weights).mean(1)
        for key, values in drawn.items():
            lead = drawn["UPPSQA", key[1], key[2]] - values
            summary.append([*key, pairing, domain, *_interval(values), *_interval(lead)])
    write_table(out / "grid.csv", [*SCENARIO, "seed", "accuracy"], rows)
    figures = ["accuracy", "low", "high", "uppsqa_lead", "lead_low", "lead_high"]
    write_table(out / "summary.csv", [*SCENARIO, *figures], summary)
    epochs = [
        [*key, seed, step["epoch"], round(step["accuracy"], 4), step["system_srcc"] and round(step["system_srcc"], 4)]
        for key, seeded in runs.items()
        for seed, run in enumerate(seeded)
        for step in run.history[1:]
    ]
    write_table(out / "development.csv", [*SCENARIO[:3], "seed", "epoch", "accuracy", "system_srcc"], epochs)


def plot_development(runs: Runs, path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure((6.4, 4.2), layout="constrained")
    axes = figure.subplots()
    for model in dict.fromkeys(key[0] for key in runs):
        steps = [step for key in runs if key[0] == model for run in runs[key] for step in run.history[1:]]
        axes.scatter([s["accuracy"] for s in steps], [s["system_srcc"] for s in steps], s=9, alpha=0.5, label=model)
    axes.set(xlabel="Development pair accuracy", ylabel="Development system SRCC", title="Every checkpoint of the grid")
    axes.legend()
    figure.savefig(path, dpi=110)


def _interval(values: np.ndarray) -> Sequence[float]:
    return np.round([values[0], *np.quantile(values, [0.025, 0.975])], 4).tolist()
