"""The `uppsqa-bench` command."""

import argparse
import multiprocessing
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from uppsqa_edge import console
from uppsqa_edge.audio import MIN_SECONDS
from uppsqa_edge.errors import UppsqaError, needs_extra
from uppsqa_edge.runtime import BUNDLED, DEVICES

from .machine import describe
from .measure import THROUGHPUT_SECONDS, Measurement, measure


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="uppsqa-bench", description="Time models on this machine.")
    add = parser.add_argument
    add("--model", action="extend", nargs="+", metavar="FILE", help="files, or int8 or float for the bundled ones")
    add("--device", choices=DEVICES, default="cpu")
    add("--threads", type=int, metavar="N", help="default: every available CPU")
    add("--lengths", type=float, nargs="+", default=[1, 5, 12, 60], metavar="SECONDS")
    add("--budget", type=float, default=0.7, metavar="SECONDS", help="the time spent on each figure")
    add("--json", action="store_true")
    add("--plot", type=Path, metavar="FILE.png", help="latency against length; needs the [report] extra")
    parser.set_defaults(command=_bench)
    return console.run(parser, argv)


def _bench(args: argparse.Namespace) -> int:
    if not all(2 * MIN_SECONDS <= seconds <= 3600 for seconds in args.lengths) or not 0 <= args.budget <= 3600:
        raise UppsqaError(f"--lengths must be from {2 * MIN_SECONDS} to 3600 seconds, and --budget from 0 to 3600")
    if args.plot:
        if args.plot.suffix.lower() not in (".png", ".svg", ".pdf"):
            raise UppsqaError("--plot takes a .png, .svg or .pdf file")
        with needs_extra("report", "--plot"):
            from .plot import plot_latency
    bundled, results = {"int8": BUNDLED["cpu"], "float": BUNDLED["cuda"]}, []
    for model in [bundled.get(name, Path(name)) for name in args.model] if args.model else [None]:
        # A fresh process for each, so that its load time and peak memory are its own.
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            results.append(pool.submit(measure, model, args.device, args.threads, args.lengths, args.budget).result())
    machine = describe()
    if args.json:
        console.print_json({"machine": machine, "models": results})
    else:
        console.print_table([[name, str(value)] for name, value in machine.items() if value])
        for result in results:
            _print(result)
    if args.plot:
        plot_latency(results, str(machine["cpu"]), args.plot)
    return int(not all(result.check.passed for result in results))


def _print(m: Measurement) -> None:
    memory = "" if m.peak_memory_mb is None else f", peak memory {m.peak_memory_mb:.0f} MB"
    print(f"\n{m.model}: {m.precision}, {m.size_mb:.1f} MB, on {m.provider} with {m.threads} threads")
    print(f"load {m.load_ms:.0f} ms, first call {m.first_call_ms:.1f} ms{memory}\n")
    rows = [
        [row.call, f"{row.seconds:g} s", *(f"{ms:.2f}" for ms in (row.p50_ms, row.p95_ms, row.p99_ms))]
        + [f"{row.real_time_factor:.5f}", str(row.runs)]
        for row in m.latency
    ]
    console.print_table([["call", "length", "p50 ms", "p95 ms", "p99 ms", "real-time factor", "runs"], *rows])
    rates = ", ".join(f"{row.clips_per_second:.1f} with {row.threads}" for row in m.throughput)
    print(f"\n{THROUGHPUT_SECONDS} s clips a second, by thread count: {rates}")
    verdict = "match" if m.check.passed else "DO NOT MATCH"
    print(f"scores {verdict} the export's: off by {m.check.largest_difference:.4f} at most (limit {m.check.tolerance})")


if __name__ == "__main__":
    raise SystemExit(main())
