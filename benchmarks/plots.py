"""Draw the docs' plots from benchmarks/results."""

import json
from pathlib import Path

from matplotlib.figure import Figure

RESULTS, IMAGES = Path(__file__).with_name("results"), Path(__file__).parents[1] / "docs/images"
SETS = {"bvcc": "BVCC", "tcd_voip": "TCD-VoIP", "bvrnn": "BVRNN"}


def accuracy_against_latency(edge: dict, large: dict, times: dict[str, float]) -> Figure:
    figure = Figure((10, 3.3), layout="constrained")
    colours = {"edge": "#1f6feb", "large": "#79aef7", "Distill-MOS": "#d9663f", "DNSMOS P.808": "#7b8794"}
    for axes, (corpus, title) in zip(figure.subplots(1, 3), SETS.items(), strict=True):
        kind = "same_text_accuracy" if corpus == "bvrnn" else "pair_accuracy"
        for name, figures in (edge["sets"][corpus] | large["sets"][corpus]).items():
            value, low, high = (figures[kind][key] for key in ("value", "low", "high"))
            if name in colours:
                ms, label = times.get(f"{name} int8") or times[name], f"ours, {name}" * name.islower() or name
                axes.errorbar(ms, value, [[value - low], [high - value]], fmt="o", color=colours[name], label=label)
            else:
                axes.axhline(value, color="#555", linestyle=":", label=f"{name} (not timed)")
        axes.set(xscale="log", xlabel="ms for a 5 s clip, 2 threads", title=title + ", same text" * (corpus == "bvrnn"))
        axes.spines[["top", "right"]].set_visible(False)
    figure.axes[0].set_ylabel("Pair accuracy, 95% interval")
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=5, frameon=False)
    return figure


def reliability(edge: dict) -> Figure:
    figure = Figure((4.6, 4.2), layout="constrained")
    axes = figure.subplots()
    axes.plot([0, 1], [0, 1], ":", color="#555")
    for corpus, (predicted, observed, _) in edge["reliability"].items():
        axes.plot(predicted, observed, "o-", label=SETS[corpus])
    axes.set(xlabel="Predicted probability that a is better", ylabel="Share of pairs in which it was")
    axes.legend(frameon=False)
    return figure


if __name__ == "__main__":
    edge, large, peers = (
        json.loads((RESULTS / f"{n}.json").read_text()) for n in ("accuracy-edge", "accuracy-large", "peers")
    )
    accuracy_against_latency(edge, large, peers["median_ms"]["5 s"]).savefig(IMAGES / "accuracy-latency.png", dpi=100)
    reliability(edge).savefig(IMAGES / "reliability.png", dpi=100)
