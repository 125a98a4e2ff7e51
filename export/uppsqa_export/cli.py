"""The `uppsqa-export` command."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from uppsqa_edge import console
from uppsqa_edge.errors import DataError, needs_extra
from uppsqa_edge.folders import expand


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="uppsqa-export", description="Write a checkpoint as one checked ONNX file.")
    add = parser.add_argument
    add("checkpoint", nargs="?", type=Path, help="a file, or a training run's folder (default: the bundled one)")
    precision = parser.add_mutually_exclusive_group().add_argument
    precision("--quantize", dest="precision", action="store_const", const="int8", help="int8, the fastest on CPUs")
    precision("--fp16", dest="precision", action="store_const", const="float16", help="compute in float16, for CUDA")
    add("-o", "--output", type=Path, metavar="FILE", help="default: model.onnx")
    add("--clips", nargs="+", default=[], metavar="PATH", help="files or folders to check on (default: shipped speech)")
    add("--json", action="store_true")
    parser.set_defaults(command=_export, precision="float32", output=Path("model.onnx"))
    return console.run(parser, argv)


def _export(args: argparse.Namespace) -> None:
    if args.output.suffix.lower() != ".onnx" or args.output.is_dir():
        raise DataError(f"--output takes the name of an .onnx file, not {args.output}")
    clips = expand(args.clips)
    with needs_extra("export", "uppsqa-export"):
        from .exporter import export
    result = export(args.checkpoint, args.output, args.precision, clips)
    if args.json:
        console.print_json(result)
        return
    print(f"wrote {result.path}: {result.precision}, {result.size_mb:.2f} MB\n{result.drift}")
    if not result.mos_scale:
        print(console.NO_MOS_SCALE)


if __name__ == "__main__":
    raise SystemExit(main())
