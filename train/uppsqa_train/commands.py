"""What each subcommand of `uppsqa-train` does with its arguments."""

import shlex
from argparse import Namespace
from dataclasses import replace
from pathlib import Path

from sklearn.metrics import adjusted_rand_score, pair_confusion_matrix

from uppsqa_edge import console
from uppsqa_edge.errors import DataError, needs_extra
from uppsqa_edge.layouts import LISTS, find_list, read_ratings
from uppsqa_edge.ratings import Clip, Ratings
from uppsqa_edge.summaries import with_interval

from .copies import write_copies
from .grid import plot_development, run_grid, write_results
from .listeners import without_leniency
from .pairs import with_content, write_pairs
from .recipe import load_recipe
from .run import read_training_data, train
from .simulation import Counts, build_ladders, list_voices
from .teachers import label_ladders
from .trainer import Data


def _run(args: Namespace) -> None:
    recipe = load_recipe(args.recipe, args.set)
    out = args.out or Path("runs") / recipe.name
    ratings = read_training_data(args.ratings, args.dev, console.read_options(args), args.seed)
    data = Data(*ratings, args.cache or out / "cache", args.ladders, args.teacher)
    outcome = train(recipe, data, out, args.seed, args.start, args.precision)
    if outcome and args.json:
        console.print_json(outcome)
    elif outcome:
        print(f"kept epoch {outcome.epoch}, with development accuracy {outcome.dev_accuracy:.3f}: {outcome.checkpoint}")
        if outcome.before:
            print(f"held-out pair accuracy before: {with_interval(outcome.before)}")
            print(f"held-out pair accuracy after:  {with_interval(outcome.after)}")
        if not outcome.mos_scale:
            print(console.NO_MOS_SCALE)
        if not outcome.calibrated:
            print("The development set was too small, or too poorly predicted, to calibrate a probability.")
        print(f"next: uppsqa-export {shlex.quote(str(out))} --quantize -o model.onnx")


def _pairs(args: Namespace) -> None:
    if not 0 < args.eps < 1:
        raise DataError("--eps must be between 0 and 1")
    options, clips = console.read_options(args), list[Clip]()
    files = dict.fromkeys([args.ratings, *args.more], "")
    if args.ratings.is_dir():
        files = {file: split for split in LISTS if (file := find_list(args.ratings, split))} or files
    elif args.more:
        if len(files) > len(LISTS):
            raise DataError("give at most three files: train, dev and test, in that order")
        files = dict(zip(files, LISTS, strict=False))
    if taken := [name for name in ("clips.csv", "matched.csv", "unmatched.csv") if (args.out / name).exists()]:
        raise DataError(f"{args.out / taken[0]} exists; choose another --out")
    for file, split in files.items():
        ratings = read_ratings(file, None, options)
        if ratings.votes:
            raise DataError(f"{file} holds pairs already")
        clips += [replace(clip, split=clip.split or split) for clip in ratings.clips]
    found = with_content(clips, args.asr, args.eps, args.min_samples, args.recluster)
    for name, count in write_pairs(found, args.out, args.seed).items():
        print(f"{count} pairs in {args.out / name}.csv")
    if args.recluster and any(clip.content for clip in clips):
        given, ours = (Ratings(version).groups("content") for version in (clips, found))
        (_, wrong), (missed, right) = pair_confusion_matrix(given, ours)
        print(
            f"against the content column: adjusted Rand index {adjusted_rand_score(given, ours):.3f}, pair precision "
            f"{right / max(1, right + wrong):.3f}, pair recall {right / max(1, right + missed):.3f}"
        )


def _grid(args: Namespace) -> None:
    with needs_extra("report", "the grid's plot"):
        import matplotlib  # noqa: F401
    options, out = console.read_options(args), args.out or args.work
    data = Data(*read_training_data(args.ratings, args.dev, options, 0), args.cache or args.work / "cache")
    tests = {
        "in": read_ratings(args.test, "test", options),
        "out": read_ratings(args.out_of_domain, "test", replace(options, scale=None, audio_dir=None, db=None)),
    }
    runs = run_grid(load_recipe(args.recipe, args.set), data, tests, args.seeds, args.work, args.precision)
    write_results(runs, tests, out)
    plot_development(runs, out / "development.png")
    print(f"wrote grid.csv, summary.csv, development.csv and development.png in {out}")


def _ladders(args: Namespace) -> None:
    rated = read_ratings(args.rated, "train") if args.rated else Ratings([])
    voices = list_voices(args.speech, args.synthetic, args.gathered, rated)
    counts = Counts(args.count, args.plain, args.held_out)
    build_ladders(args.out, voices, args.noise, args.rooms, args.codec, counts, args.seed)


def _copies(args: Namespace) -> None:
    rated = read_ratings(args.ratings, "train", console.read_options(args))
    write_copies(args.out, without_leniency(rated, args.votes) if args.votes else rated, args.count, args.seed)


def _label(args: Namespace) -> None:
    label_ladders(args.ladders, args.teacher, args.cache or args.ladders / "cache", args.precision)


COMMANDS = {"run": _run, "pairs": _pairs, "grid": _grid, "copies": _copies, "ladders": _ladders, "label": _label}
