"""Latency against length. Needs the [report] extra."""

from collections.abc import Sequence
from pathlib import Path

from matplotlib.figure import Figure

from uppsqa_edge.files import replacing

from .measure import Measurement


def plot_latency(results: Sequence[Measurement], machine: str, path: Path) -> None:
    figure = Figure((6.4, 4.2), layout="constrained")
    axes = figure.subplots()
    for result in results:
        rows = sorted((row for row in result.latency if row.call == "clip"), key=lambda row: row.seconds)
        seconds, medians = [row.seconds for row in rows], [row.p50_ms for row in rows]
        axes.loglog(seconds, medians, "o-", label=f"{result.model} ({result.precision})".replace("$", r"\$"))
        axes.fill_between(seconds, medians, [row.p95_ms for row in rows], alpha=0.2)
    axes.set(xlabel="Clip length (s)", ylabel="Latency (ms), p50 to p95", title=machine)
    axes.legend()
    with replacing(path) as draft:
        figure.savefig(draft, dpi=120)
