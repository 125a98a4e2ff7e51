"""Results as text for a terminal."""

from collections.abc import Sequence

from .comparison import SystemComparison
from .console import NO_MOS_SCALE, print_table
from .errors import listing
from .evaluation import Evaluation
from .intervals import Estimate
from .ranking import Ranking
from .systems import Problem


def with_interval(estimate: Estimate | None, form: str = ".3f") -> str:
    if estimate is None:
        return "-"
    interval = "too few clips" if estimate.low is None else f"{estimate.low:{form}} to {estimate.high:{form}}"
    return f"{estimate.value:{form}} ({interval})"


def margin_note(margin: float) -> str:
    return (
        "Intervals cover the choice of clips, not the model's own error, "
        f"so a difference within the margin of {margin:.2f} is a tie (--margin)."
    )


def print_comparison(result: SystemComparison) -> None:
    unit = "MOS" if result.mos_scale else "score"
    print(result.verdict, end="\n\n")
    print_table(
        [
            ["baseline", f"{result.mos_baseline:.2f} {unit}, {len(result.baseline_scores)} clips: {result.baseline}"],
            [
                "candidate",
                f"{result.mos_candidate:.2f} {unit}, {len(result.candidate_scores)} clips: {result.candidate}",
            ],
            ["winner", result.winner],
            ["difference", with_interval(result.difference, "+.2f")],
            ["win rate", f"{result.win_rate:.0%}"],
            ["mean preference", f"{result.mean_preference:+.2f}"],
        ]
    )
    if result.regressions:
        title = "Worst regressions" if result.paired else "Worst clips, against the baseline's mean"
        print(f"\n{title}:{listing([f'{c.difference:+.2f}  {c.name}' for c in result.regressions])}")
    _print_notes(result)


def print_ranking(result: Ranking) -> None:
    cells = {(match.a, match.b): (match, 1) for match in result.matches}
    cells |= {(match.b, match.a): (match, -1) for match in result.matches}
    places = [str(place) for place in range(1, len(result.systems) + 1)]
    rows = [["", "system", f"{'MOS' if result.mos_scale else 'score'} (95% interval)", "clips", "failed", *places]]
    for place, standing in zip(places, result.systems, strict=True):
        found = (cells.get((standing.system, other.system)) for other in result.systems)
        matrix = [
            f"{c[1] * c[0].difference.value:+.2f}{'=' if c[0].winner == 'tie' else '*'}" if c else "" for c in found
        ]
        counts = [str(standing.clips), str(standing.failed)]
        rows.append([place, standing.system, with_interval(standing.mos, ".2f"), *counts, *matrix])
    print_table(rows)
    print("\nRow less column: * is a clear difference, corrected for multiple comparisons; = is a tie.")
    _print_notes(result)


def print_evaluation(result: Evaluation) -> None:
    accuracies = {
        "pair accuracy": result.pair_accuracy,
        "  same text": result.same_text_accuracy,
        "  within a system": result.within_system_accuracy,
    }
    figures = {
        "clip SRCC": result.clip_srcc,
        "system SRCC": result.system_srcc,
        "system pairs in order": result.system_pair_accuracy,
        "calibration error": result.calibration_error,
    }
    rows = [["clips", f"{result.clips}" + (f" ({result.skipped} left out: no audio)" if result.skipped else "")]]
    for name, accuracy in accuracies.items():
        if accuracy:
            detail = f" of {accuracy.pairs:,} pairs; {accuracy.with_ties:.3f} with ties counted wrong"
            rows.append([name, with_interval(accuracy) + detail])
    print_table(rows + [[name, f"{value:.3f}"] for name, value in figures.items() if value is not None])
    if not result.mos_scale:
        print(NO_MOS_SCALE)


def _print_notes(result: SystemComparison | Ranking) -> None:
    groups: dict[str, Sequence[Problem]] = {
        "Failed clips, each counted as the lowest score": result.failures,
        "Check by ear": result.warnings,
    }
    for title, problems in groups.items():
        if problems:
            print(f"\n{title}:{listing([f'{p.name} in {p.system}: {p.message}' for p in problems], 20)}")
    print(f"\n{margin_note(result.margin)}" + ("" if result.mos_scale else f"\n{NO_MOS_SCALE}"))
