"""The `uppsqa-train` command."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

from uppsqa_edge import console
from uppsqa_edge.errors import needs_extra


def main(argv: Sequence[str] | None = None) -> int:
    seeded = argparse.ArgumentParser(add_help=False)
    seeded.add_argument("--seed", type=console.at_least(0), default=0)
    engine = argparse.ArgumentParser(add_help=False)
    engine.add_argument("--precision", choices=["no", "bf16", "fp16"], help="mixed precision")
    engine.add_argument("--cache", type=Path, help="for decoded audio and features (default: inside the run)")
    training = argparse.ArgumentParser(add_help=False, parents=[engine])
    console.add_ratings_options(training)
    training.add_argument("--dev", type=Path, help="development ratings (default: the corpus's own, or split off)")
    training.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help="change the recipe")

    parser = argparse.ArgumentParser(prog="uppsqa-train", description="Train SA-MOS. With no COMMAND, `run` is meant.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND", dest="name")
    parser.set_defaults(command=_dispatch)

    add = commands.add_parser("run", parents=[training, seeded], help="train or fine-tune a model").add_argument
    add(
        "--recipe",
        default="finetune",
        help="finetune (the default), another shipped recipe such as edge or large, or a YAML file",
    )
    add("--from", dest="start", type=Path, metavar="CHECKPOINT", help="to fine-tune (default: the bundled one)")
    add("--ladders", type=Path, metavar="DIR", help="also train on these ladders")
    add("--teacher", type=Path, metavar="CHECKPOINT", help="also learn this large model's frames")
    add("-o", "--out", type=Path, help="the run's folder, where it also resumes from (default: runs/RECIPE)")
    add("--json", action="store_true")

    pairs = commands.add_parser("pairs", parents=[seeded], help="build content-matched and unmatched pairs")
    console.add_ratings_options(pairs)
    add = pairs.add_argument
    add("more", nargs="*", type=Path, metavar="RATINGS", help="further splits, a file for each")
    add("-o", "--out", type=Path, required=True, metavar="DIR")
    add("--asr", default="facebook/wav2vec2-base-960h", help="a hub name or a folder")
    add("--eps", type=float, default=0.3, help="DBSCAN's radius, in normalised edit distance")
    add("--min-samples", type=console.at_least(1), default=3)
    add("--recluster", action="store_true", help="run ASR despite a content column, and say how well they agree")

    add = commands.add_parser("grid", parents=[training], help="run the paper's 16 scenarios").add_argument
    add("--test", type=Path, required=True, help="in-domain test ratings")
    add("--out-of-domain", type=Path, required=True, metavar="RATINGS")
    add("--recipe", default="large")
    add("--seeds", type=console.at_least(1), default=5)
    add("--work", type=Path, default=Path("runs/grid"), help="where runs are kept and resumed from")
    add("-o", "--out", type=Path, help="for the tables and the plot (default: --work)")

    copies = commands.add_parser("copies", parents=[seeded], help="add faster and slower copies of rated clips")
    console.add_ratings_options(copies)
    copies.add_argument("--count", type=console.at_least(1), default=4, help="copies of each clip")
    copies.add_argument("--votes", type=Path, help="a table of path,listener,rating, to correct for lenient listeners")
    copies.add_argument("-o", "--out", type=Path, required=True, metavar="DIR")

    add = commands.add_parser("ladders", parents=[seeded], help="simulate faults at rising levels").add_argument
    for name in ("speech", "noise", "rooms"):
        add(f"--{name}", type=Path, required=True, metavar="DIR", help="a folder with files.csv (path,group)")
    add("--synthetic", type=Path, metavar="DIR", help="the same, of synthesized speech")
    add("--gathered", type=Path, metavar="DIR", help="more speech to train on, with files.csv (path,source)")
    add("--codec", default="kyutai/mimi", help="the neural codec: a Mimi's hub name or folder")
    add("--rated", type=Path, metavar="RATINGS", help="training ratings, whose best clips are used as speech too")
    add("--count", type=console.at_least(1), default=3600, help="training ladders of every fault and kind of speech")
    add("--plain", type=console.at_least(0), default=3600, help="more, of calls' and recordings' faults")
    add("--held-out", type=console.at_least(1), default=40, help="ladders of each fault, for dev and for test")
    add("-o", "--out", type=Path, required=True, metavar="DIR")

    add = commands.add_parser("label", parents=[engine], help="give ladders their teachers' scores").add_argument
    add("ladders", type=Path, help="a folder of ladders, with distill_mos.csv and pesq.csv")
    add("--teacher", type=Path, required=True, metavar="CHECKPOINT")

    argv = list(sys.argv[1:] if argv is None else argv)
    named = not argv or argv[0] in (*commands.choices, "-h", "--help")
    return console.run(parser, argv if named else ["run", *argv])


def _dispatch(args: argparse.Namespace) -> None:
    with needs_extra("train", "uppsqa-train"):
        from .commands import COMMANDS
    COMMANDS[args.name](args)


if __name__ == "__main__":
    raise SystemExit(main())
