"""Targets for ladders, from teachers that are reliable on different audio. They are model-labelled."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from uppsqa_edge.errors import DataError
from uppsqa_edge.ratings import Clip
from uppsqa_edge.tables import number, read_columns

from .checkpoint import load_checkpoint
from .engine import start_engine
from .ladders import SINGLE, Rung, read_ladders, write_ladders
from .store import Store

RESYNTHESIS = ("vocoder", "codec", "neural_codec")
"""Faults like those in BVCC, on which our own teacher has a say beside Distill-MOS."""
IN_STEP = ("noise", "reverberation", "echo", "talker", "clipping", "modulated_noise", "glitch", "dropout", "denoiser")
"""Faults on which PESQ has a say. It needs a copy that keeps time with the original, and it forgives a filter."""
PESQ_BEST, PESQ_REACH = 4.5, 4.3
"""The reach brings PESQ near Distill-MOS: on those faults, their mean shares of quality kept are 0.68 and 0.75."""
OUR_SHARE = {"synthetic": 0.7, "processed": 0.3}
"""Our teacher's share in an unharmed clip's target. Distill-MOS hears how clean a voice is, more than how natural."""
LEAST_LOSS = 0.4
"""The share of a clip's quality that the severest fault costs at least, where the teachers don't hear it."""
Scores = dict[str, float]


def taught(rungs: list[Rung]) -> list[Rung]:
    """The rungs that our own teacher hears."""
    return [r for r in rungs if r.fault in (*RESYNTHESIS, SINGLE) or (r.source == "synthetic" and not r.severity)]


def label_ladders(folder: Path, teacher: Path, cache: Path, precision: str | None) -> None:
    ladders = read_ladders(folder)
    wanted = [ladder for ladder in ladders if ladder[0].split != "test" and ladder[0].source != "none"]
    distill, pesq = (_scores(folder / name, wanted) for name in ("distill_mos.csv", "pesq.csv"))
    asked = [rung.path for ladder in wanted for rung in taught(ladder)]
    engine, checkpoint = start_engine(precision), load_checkpoint(teacher)
    if not checkpoint.scale.mos:
        raise DataError(f"{teacher} has no MOS scale, so it can't be a teacher")
    with engine.autocast():
        store = Store(cache, checkpoint.model.to(engine.device))
        store.add([Clip(folder / path) for path in asked])
    ours = dict(zip(asked, store.scores((folder / path for path in asked), True).tolist(), strict=True))
    labelled = {ladder[0].ladder: targets(ladder, distill, pesq, ours) for ladder in wanted}
    write_ladders(folder, [rung for ladder in ladders for rung in labelled.get(ladder[0].ladder, ladder)])


def _scores(file: Path, ladders: list[list[Rung]]) -> Scores:
    scores = {row["path"]: number(row["score"]) for row in read_columns(file, "path", "score")}
    if missing := [rung.path for ladder in ladders for rung in ladder if np.isnan(scores.get(rung.path, np.nan))]:
        raise DataError(
            f"{file.name} has no score for {len(missing)} clips, such as {missing[0]}; finish labelling them"
        )
    return scores


def targets(ladder: list[Rung], distill: Scores, pesq: Scores, ours: Scores) -> list[Rung]:
    """The teachers' scales differ, so each says only what share of the unharmed clip's quality a rung keeps."""
    top = ladder[0]
    if top.source == "rated":
        quality = top.mos
    elif share := OUR_SHARE.get(top.source):
        quality = share * ours[top.path] + (1 - share) * distill[top.path]
    else:
        quality = distill[top.path]
    teachers = [distill, ours] if top.fault in RESYNTHESIS else [distill]
    heard = np.array([[max(teacher[rung.path] - 1, 0.05) for rung in ladder] for teacher in teachers])
    if top.fault in IN_STEP:
        disturbance = PESQ_BEST - np.array([pesq[rung.path] for rung in ladder])
        heard = np.vstack([heard, np.exp(-((disturbance / PESQ_REACH) ** 2))])
    ceiling = 1 - LEAST_LOSS * np.array([rung.severity for rung in ladder]) ** 1.5
    kept = np.minimum.accumulate(np.minimum((heard / heard[:, :1]).mean(0), ceiling))
    return [replace(rung, mos=round(1 + (quality - 1) * part, 4)) for rung, part in zip(ladder, kept, strict=True)]
