"""A comparison of two systems as one self-contained page. Needs the [report] extra."""

import base64
import io
import re
from dataclasses import dataclass
from pathlib import Path

import jinja2
import numpy as np
import soundfile

from . import plots
from .audio import excerpt
from .comparison import Change, SystemComparison
from .console import NO_MOS_SCALE
from .files import replacing
from .pooling import Segment
from .results import ClipScore
from .scorer import PreferenceScorer
from .summaries import margin_note, with_interval
from .systems import Problem

EXAMPLES, PROBLEMS = 4, 25
EXCERPT_SECONDS, EXCERPT_RATE = 10, 24_000
"""With the two counts above, these bound a page's size."""


@dataclass(frozen=True)
class _Player:
    side: str
    score: float | None = None
    audio: str = ""
    note: str = ""


def write_report(result: SystemComparison, path: Path, scorer: PreferenceScorer) -> None:
    unit = "Predicted MOS" if result.mos_scale else "Score"
    template = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined).from_string(
        Path(__file__).with_name("report.html").read_text(encoding="utf-8")
    )
    sections = {"Largest losses": result.regressions, "Largest wins": result.wins}
    page = template.render(
        result=result,
        # A page gets passed around, so it names the folders without telling where they are.
        names=_short_names(result.baseline, result.candidate),
        unit=unit,
        difference=with_interval(result.difference, "+.2f"),
        distributions=_inline(plots.distributions(result, unit)),
        differences=_inline(plots.differences(result)),
        sections={title: [_example(c, scorer) for c in changes[:EXAMPLES]] for title, changes in sections.items()},
        cause=_cause,
        most=PROBLEMS,
        notes=[margin_note(result.margin), "" if result.mos_scale else NO_MOS_SCALE],
        model=f"{scorer.info.name}, {scorer.info.precision}, {scorer.checksum}",
    )
    with replacing(path) as draft:
        draft.write_text(page, encoding="utf-8", errors="backslashreplace")


def _cause(problem: Problem) -> str:
    """The message without the path that an audio error begins with."""
    return re.sub(r"(?s)^.*\.\w+: ", "", problem.message)


def _short_names(*folders: str) -> list[str]:
    """The shortest tails of the paths that tell them apart."""
    paths = [Path(folder).resolve().parts for folder in folders]
    depth = next((n for n in range(1, max(map(len, paths))) if len({parts[-n:] for parts in paths}) > 1), 1)
    return ["/".join(parts[-depth:]) for parts in paths]


def _example(change: Change, scorer: PreferenceScorer) -> tuple[Change, list[_Player], str]:
    sides = {"baseline": change.baseline, "candidate": change.candidate}
    lines = {side: scorer.timeline(clip.path) for side, clip in sides.items() if clip and clip.path and not clip.error}
    worse = lines.get("candidate" if change.difference < 0 else "baseline", next(iter(lines.values()), []))
    lowest = min(worse, key=lambda segment: segment.score).start if worse else 0
    players = [_player(s, clip, lines.get(s), lowest) for s, clip in sides.items() if clip or s == "candidate"]
    return change, players, _inline(plots.over_time(lines, scorer.info.scale.mos))


def _player(side: str, clip: ClipScore | None, line: list[Segment] | None, moment: float) -> _Player:
    if not (clip and clip.path and line):
        return _Player(side, note="failed" if clip else "missing")
    start = max(0, min(moment - EXCERPT_SECONDS / 2, line[-1].end - EXCERPT_SECONDS))
    samples, rate = excerpt(clip.path, start, EXCERPT_SECONDS, EXCERPT_RATE)
    # Lossless, and at one level, since listeners favour the louder of two clips.
    gain = min(0.06 / (samples.std() + 1e-20), 0.99 / (np.abs(samples).max() + 1e-20))
    file = io.BytesIO()
    soundfile.write(file, samples * gain, rate, format="FLAC")
    note = f"{start:.0f} to {start + EXCERPT_SECONDS:.0f} s" if line[-1].end > EXCERPT_SECONDS else ""
    return _Player(side, clip.score, _inline(file.getvalue(), "audio/flac"), note)


def _inline(data: bytes, kind: str = "image/svg+xml") -> str:
    return f"data:{kind};base64,{base64.b64encode(data).decode()}"
