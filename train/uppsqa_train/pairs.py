"""The paper's pairs: content-matched, by ASR and clustering, and content-unmatched, across systems."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations
from pathlib import Path

import numpy as np
from rapidfuzz.distance import Levenshtein
from rapidfuzz.process import cdist
from scipy.sparse import coo_matrix, vstack
from sklearn.cluster import DBSCAN
from tqdm import tqdm

from uppsqa_edge.audio import RATE, load
from uppsqa_edge.errors import ModelError
from uppsqa_edge.ratings import Clip
from uppsqa_edge.tables import safe_path, write_table

ASR = "facebook/wav2vec2-base-960h"
HEARD_SECONDS = 29
"""The start of a clip is enough to tell its text, and fits Whisper's input."""


def transcribe(clips: Sequence[Clip], model: str = ASR) -> list[str]:
    """With any CTC or Whisper model that transformers can load."""
    import transformers

    transformers.logging.set_verbosity_error()
    try:
        recognise = transformers.pipeline("automatic-speech-recognition", model=model)
    except (OSError, ValueError) as error:
        raise ModelError(f"can't load the ASR model {model}: {str(error).splitlines()[0]}") from error
    waves = (load(clip.path)[: HEARD_SECONDS * RATE] for clip in tqdm(clips, "transcribing", leave=False, disable=None))
    return [recognise(wave)["text"] for wave in waves]


def cluster(transcripts: Sequence[str], eps: float = 0.3, min_samples: int = 3) -> list[str]:
    """A content id for each transcript, by DBSCAN on edit distance over the longer length; "" for a loner."""
    plain = [" ".join(re.sub(r"[^\w\s]", "", text.casefold()).split()) for text in transcripts]
    texts, which, counts = np.unique(plain, return_inverse=True, return_counts=True)
    blocks = []
    for start in range(0, len(texts), 1000):
        distances = cdist(texts[start : start + 1000].tolist(), texts.tolist(), scorer=Levenshtein.normalized_distance)
        near = np.nonzero(distances <= eps)
        blocks.append(coo_matrix((distances[near], near), distances.shape))
    model = DBSCAN(eps, min_samples=min_samples, metric="precomputed")
    labels = model.fit_predict(vstack(blocks).tocsr(), sample_weight=counts)[which]
    return [f"text{label}" if label >= 0 and text else "" for label, text in zip(labels, plain, strict=True)]


def with_content(clips: Sequence[Clip], asr: str, eps: float, min_samples: int, recluster: bool) -> list[Clip]:
    """Given content ids are kept, and given transcripts are clustered. Only the rest goes through ASR."""
    if not recluster and any(clip.content for clip in clips) and not any(clip.transcript for clip in clips):
        return list(clips)
    unheard = [clip for clip in clips if not clip.transcript]
    heard = iter(transcribe(unheard, asr) if unheard else [])
    texts = [clip.transcript or next(heard) for clip in clips]
    ids = cluster(texts, eps, min_samples)
    return [replace(clip, content=i, transcript=text) for clip, i, text in zip(clips, ids, texts, strict=True)]


def matched_pairs(clips: Sequence[Clip]) -> Iterator[tuple[Clip, Clip]]:
    """Every two clips of one text and one split."""
    for (_, content), group in _grouped(clips, "content").items():
        yield from combinations(group, 2) if content else ()


def unmatched_pairs(clips: Sequence[Clip], seed: int) -> Iterator[tuple[Clip, Clip]]:
    """One pair of different texts for each two systems of a split."""
    rng = np.random.default_rng(seed)
    systems = [(split, group) for (split, system), group in _grouped(clips, "system").items() if system]
    for (split, first), (other_split, second) in combinations(systems, 2):
        if split == other_split:
            drawn = ((first[i], second[j]) for i in rng.permutation(len(first)) for j in rng.permutation(len(second)))
            if pair := next(((a, b) for a, b in drawn if not a.content or a.content != b.content), None):
                yield pair


def write_pairs(clips: Sequence[Clip], out: Path, seed: int) -> dict[str, int]:
    """Write clips.csv, matched.csv and unmatched.csv, all of which training and evaluation can read."""
    cell = {clip.path: safe_path(Path(os.path.relpath(clip.path, out.resolve())).as_posix()) for clip in clips}
    rows = ([cell[c.path], c.system, c.content, c.mos, c.split, c.transcript] for c in clips)
    write_table(out / "clips.csv", ["path", "system", "content", "mos", "split", "heard"], rows)
    counts = {}
    for name, stream in (("matched", matched_pairs(clips)), ("unmatched", unmatched_pairs(clips, seed))):
        pairs = list(stream)
        votes = ([cell[a.path], cell[b.path], _winner(a.mos - b.mos), a.split] for a, b in pairs)
        write_table(out / f"{name}.csv", ["a", "b", "winner", "split"], votes)
        counts[name] = len(pairs)
    return counts


def _winner(difference: float) -> str:
    return "tie" if abs(difference) < 1e-9 else "a" if difference > 0 else "b"


def _grouped(clips: Sequence[Clip], by: str) -> dict[tuple[str, str], list[Clip]]:
    groups = defaultdict(list)
    for clip in clips:
        groups[clip.split, getattr(clip, by)].append(clip)
    return groups
