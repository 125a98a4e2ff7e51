"""Copies of rated clips, played a little faster or slower: a new voice, with the same faults and the same rating."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import soundfile
import soxr
from tqdm import tqdm

from uppsqa_edge.audio import RATE, load
from uppsqa_edge.errors import DataError
from uppsqa_edge.ratings import Ratings
from uppsqa_edge.tables import write_table

from .splitting import divisible

SLOWEST, FASTEST = 0.9, 1.15


def write_copies(out: Path, rated: Ratings, count: int, seed: int) -> None:
    """Write the copies, and a train.csv that lists them and their originals."""
    if rated.votes:
        raise DataError("copies are made of rated clips, not of voted pairs")
    if (out / "train.csv").exists():
        raise DataError(f"{out / 'train.csv'} exists; choose another --out")
    (out / "audio").mkdir(parents=True, exist_ok=True)
    # A clip and its copies share a content, so that holding some clips out never parts them.
    by_text = divisible(rated.groups("content"))
    clips = [c if by_text and c.content else replace(c, content=f"clip {n}") for n, c in enumerate(rated.clips)]
    rows = [(str(clip.path.resolve()), clip.system, clip.content, clip.mos) for clip in clips]
    for number, clip in enumerate(tqdm(clips, "copying", disable=None)):
        x, rng = load(clip.path), np.random.default_rng([seed, number])
        shares = (np.arange(count) % 2 + rng.random(count)) / 2  # slower and faster in turn
        for copy, speed in enumerate(SLOWEST * (FASTEST / SLOWEST) ** shares):
            name = f"audio/{number:05}-{copy}.flac"
            y = soxr.resample(x, RATE * speed, RATE)
            soundfile.write(out / name, 0.9 * y / np.abs(y).max(), RATE)
            rows.append((name, clip.system, clip.content, clip.mos))
    write_table(out / "train.csv", ["path", "system", "content", "mos"], rows)
