"""Pick the best of several takes inside an app: python examples/best_of_n.py TAKE.wav..."""

import sys
from collections.abc import Sequence

import numpy as np
import soundfile

from uppsqa_edge import PreferenceScorer

SCORER = PreferenceScorer()  # load once, and share between threads


def best_take(takes: Sequence[tuple[np.ndarray, int]]) -> int:
    """The index of the take to play, from the (samples, rate) pairs that a synthesizer returned."""
    usable = [take for take in SCORER.rank(takes) if take.error is None]
    if not usable:
        raise RuntimeError("every take is silent or broken")
    # A take that dropped words can sound perfect, so one of the usual length comes first.
    return next((take for take in usable if take.warning is None), usable[0]).index


if __name__ == "__main__":
    paths = sys.argv[1:]
    print(paths[best_take([soundfile.read(path) for path in paths])])
