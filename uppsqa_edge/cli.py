"""The `uppsqa` command. Each subcommand imports what only it needs, since start-up is most of a short run."""

import argparse
import os
import sys
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

from . import console
from .comparison import compare_systems
from .errors import DataError, UppsqaError, needs_extra
from .folders import expand
from .ranking import rank_systems
from .runtime import DEVICES
from .scorer import PreferenceScorer


def main(argv: Sequence[str] | None = None) -> int:
    model = argparse.ArgumentParser(add_help=False)
    model.add_argument("--model", metavar="FILE", help="an ONNX file from uppsqa-export (default: the bundled model)")
    model.add_argument("--device", choices=DEVICES, default="cpu")
    model.add_argument("--threads", type=int, metavar="N", help="default: every available CPU")
    whole = argparse.ArgumentParser(add_help=False, parents=[model])
    whole.add_argument("--json", action="store_true", help="print the result as JSON")
    systems = argparse.ArgumentParser(add_help=False, parents=[whole])
    systems.add_argument("--unpaired", action="store_true", help="the folders say different texts")
    systems.add_argument("--margin", type=float, help="a smaller difference is a tie (default: the model's own)")
    systems.add_argument("--seed", type=console.at_least(0), default=0, help="of the bootstrap")

    parser = argparse.ArgumentParser(prog="uppsqa", description="Which clip, or which system, sounds better?")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    compare = commands.add_parser("compare", parents=[systems], help="two files, or two folders")
    compare.add_argument("a", metavar="A", help="a file, or the baseline's folder")
    compare.add_argument("b", metavar="B", help="a file, or the candidate's folder")
    compare.add_argument("--report", type=Path, metavar="R.html", help="write a page with plots and players")
    compare.add_argument("--fail-if-worse", action="store_true", help="exit 1 unless a drop is ruled out")
    compare.set_defaults(command=_compare)

    score = commands.add_parser("score", parents=[model], help="files and folders, a row for each clip")
    score.add_argument("paths", nargs="+", metavar="PATH")
    style = score.add_mutually_exclusive_group()
    style.add_argument("--json", dest="style", action="store_const", const="json", help="a JSON object on each line")
    style.add_argument("--csv", dest="style", action="store_const", const="csv")
    score.add_argument("-o", "--output", type=Path, metavar="FILE", help="write to a new file, as CSV unless --json")
    score.add_argument("--resume", action="store_true", help="add the clips that --output does not have yet")
    score.set_defaults(command=_score)

    rank = commands.add_parser("rank", parents=[systems], help="several systems, a folder for each")
    rank.add_argument("folders", nargs="+", metavar="DIR")
    rank.set_defaults(command=_rank)

    evaluate = commands.add_parser("evaluate", parents=[whole], help="a model against listeners")
    console.add_ratings_options(evaluate)
    evaluate.add_argument("--split", choices=["train", "dev", "test"], default="test", help="if the corpus has splits")
    evaluate.set_defaults(command=_evaluate)
    return console.run(parser, argv)


def _scorer(args: argparse.Namespace) -> PreferenceScorer:
    scorer = PreferenceScorer(args.model, args.device, args.threads)
    if args.device == "auto":
        console.note(f"device: {scorer.device}")
    return scorer


def _system_options(args: argparse.Namespace) -> dict[str, Any]:
    return {"paired": not args.unpaired, "margin": args.margin, "seed": args.seed, "progress": console.progress}


def _compare(args: argparse.Namespace) -> int:
    if os.path.isdir(args.a) or os.path.isdir(args.b):
        return _compare_folders(args)
    if args.report or args.fail_if_worse or args.unpaired or args.margin is not None:
        raise UppsqaError(f"that option compares two folders, and {args.a} is not a folder")
    result = _scorer(args).compare(args.a, args.b)
    if args.json:
        console.print_json(result)
        return 0
    print("Too close to call." if result.winner == "tie" else f"{getattr(args, result.winner)} sounds better.")
    unit = "MOS" if result.mos_scale else "score"
    print(f"a: {unit} {result.mos_a:.2f}  {args.a}\nb: {unit} {result.mos_b:.2f}  {args.b}")
    chance = "" if result.probability is None else f"; chance that a panel favours a: {result.probability:.1%}"
    print(f"preference {result.score:+.2f}{chance}" + ("" if result.mos_scale else f"\n{console.NO_MOS_SCALE}"))
    return 0


def _compare_folders(args: argparse.Namespace) -> int:
    from .summaries import print_comparison

    if args.report:
        if args.report.suffix.lower() not in (".html", ".htm"):
            raise UppsqaError(f"--report takes the name of an .html file, not {args.report}")
        with needs_extra("report", "--report"):
            from .report import write_report
    scorer = _scorer(args)
    result = compare_systems(args.a, args.b, scorer, **_system_options(args))
    try:
        (console.print_json if args.json else print_comparison)(result)
    finally:  # a reader such as `head` may have closed the pipe
        if args.report:
            write_report(result, args.report, scorer)
            console.note(f"wrote {args.report}")
    if args.fail_if_worse:
        console.note(f"gate {'passed' if result.gate == 'pass' else 'failed'}: {result.gate_reason}")
    return int(args.fail_if_worse and result.gate != "pass")


def _score(args: argparse.Namespace) -> int:
    from . import score_rows

    if args.resume and not args.output:
        raise UppsqaError("--resume needs --output")
    clips = expand(args.paths)
    scorer, style, done = _scorer(args), args.style or ("csv" if args.output else "text"), {}
    if args.output and args.output.exists():
        if not args.resume:
            raise UppsqaError(f"{args.output} exists; pass --resume to go on with it, or choose another name")
        done = score_rows.resume(args.output, style, scorer)
    if style == "text" and not scorer.info.scale.mos:
        console.note(console.NO_MOS_SCALE)
    todo = [index for index, path in enumerate(clips) if score_rows.key(path) not in done]
    results = scorer.score_many([clips[index] for index in todo])
    if failed := sum(done.values()):
        console.note(f"{failed} clips failed in the earlier run; remove their rows to try them again")
    file = args.output and args.output.open("a", encoding="utf-8", errors="backslashreplace", newline="")
    with file or nullcontext(sys.stdout) as out:
        out.write("" if file and file.tell() else score_rows.header(style))
        for clip in results if out.isatty() else console.progress(results, len(todo)):
            out.write(score_rows.row(replace(clip, index=todo[clip.index]), style, scorer))
            out.flush()
            if clip.error:
                failed += 1
                console.note(clip.error)
    return 2 if failed else 0


def _rank(args: argparse.Namespace) -> None:
    from .summaries import print_ranking

    result = rank_systems(args.folders, _scorer(args), **_system_options(args))
    (console.print_json if args.json else print_ranking)(result)


def _evaluate(args: argparse.Namespace) -> None:
    from .evaluation import evaluate_scores, score_ratings
    from .layouts import read_ratings
    from .summaries import print_evaluation

    ratings = read_ratings(args.ratings, args.split, console.read_options(args))
    if not ratings.clips:
        raise DataError(f"{args.ratings} has no rows of {args.db or f'the {args.split} split (see --split)'}")
    scorer = _scorer(args)
    result = evaluate_scores(score_ratings(ratings, scorer, console.progress), ratings, scorer.info.scale)
    if not (result.pair_accuracy or result.within_system_accuracy):
        raise DataError(f"{args.ratings} has no two clips with different ratings")
    (console.print_json if args.json else print_evaluation)(result)
