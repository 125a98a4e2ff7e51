"""The report's plots, as SVG whose size doesn't depend on the number of clips."""

import io

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from .comparison import SystemComparison
from .pooling import Segment

COLOURS = {"baseline": "#7b8794", "candidate": "#1f6feb"}
WORSE, BETTER, INK = "#d9663f", "#2a9d78", "#1c2430"


def distributions(result: SystemComparison, unit: str) -> bytes:
    axes = _axes(5, 2.6)
    scores = {"baseline": list(result.baseline_scores.values()), "candidate": list(result.candidate_scores.values())}
    edges = np.histogram_bin_edges(scores["baseline"] + scores["candidate"], 20).tolist()
    for side, values in scores.items():
        axes.hist(values, edges, color=COLOURS[side], alpha=0.55, label=side)
        axes.axvline(float(np.mean(values)), color=COLOURS[side], linestyle="--")
    axes.set(xlabel=f"{unit} (dashed: the means)", ylabel="Clips")
    axes.yaxis.set_major_locator(MaxNLocator(4, integer=True))
    axes.legend(frameon=False)
    return _svg(axes)


def differences(result: SystemComparison) -> bytes:
    axes, mean = _axes(5, 2.6), result.difference
    baseline = list(result.baseline_scores.values()) if result.paired else result.mos_baseline
    gaps = np.array(list(result.candidate_scores.values())) - baseline
    reach = 1.05 * max(np.abs(gaps).max(), 1.5 * result.margin, 0.05)
    counts, edges = np.histogram(gaps, 30, (-reach, reach))
    axes.axvspan(-result.margin, result.margin, color="#e8ebef", label="margin")
    axes.bar(edges[:-1], counts, np.diff(edges), align="edge", color=[WORSE] * 15 + [BETTER] * 15)
    width = None if mean.low is None else mean.value - mean.low
    axes.errorbar(mean.value, 1.1 * counts.max(), xerr=width, fmt="o", color=INK, capsize=4, label="mean, 95%")
    axes.set(xlabel="Candidate less baseline" + ("" if result.paired else "'s mean"), ylabel="Clips")
    axes.yaxis.set_major_locator(MaxNLocator(4, integer=True))
    axes.legend(frameon=False, loc="upper left" if mean.value > 0 else "upper right")
    return _svg(axes)


def over_time(lines: dict[str, list[Segment]], mos_scale: bool) -> bytes:
    axes = _axes(5, 1.45)
    for side, segments in lines.items():
        parts = np.array_split(np.array([[(s.start + s.end) / 2, s.score] for s in segments]), min(len(segments), 300))
        axes.plot(*np.array([part[part[:, 1].argmin()] for part in parts]).T, color=COLOURS[side])
    axes.xaxis.set_major_formatter("{x:g} s")
    if mos_scale:
        axes.set(ylim=(0.9, 5.1), yticks=[1, 3, 5])
    return _svg(axes)


def _axes(width: float, height: float) -> Axes:
    axes = Figure((width, height), layout="constrained").subplots()
    axes.spines[["top", "right"]].set_visible(False)
    return axes


def _svg(axes: Axes) -> bytes:
    file = io.BytesIO()
    with rc_context({"svg.hashsalt": "uppsqa"}):
        axes.figure.figure.savefig(file, format="svg", metadata={"Date": None})
    return file.getvalue()
