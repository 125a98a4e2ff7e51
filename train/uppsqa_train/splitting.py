"""Holding out part of a listening test."""

import numpy as np
from scipy.sparse import coo_matrix
from scipy.sparse.csgraph import connected_components

from uppsqa_edge.ratings import Ratings

SHARE = 0.15


def divisible(groups: np.ndarray) -> bool:
    """Whether there are enough groups, and small enough, for whole ones to be held out."""
    return bool(groups.max() >= 5 and np.bincount(groups).max() <= 2 * SHARE * len(groups))


def split_off(ratings: Ratings, seed: int) -> tuple[Ratings, Ratings]:
    """The rest, and about 15% held out.

    Whole texts are held out where there are enough, and with A/B votes, whole groups of clips that were compared.
    Failing that, single clips or single comparisons are.
    """
    rng, count = np.random.default_rng(seed), len(ratings.clips)
    groups = ratings.groups("content")
    if ratings.votes:
        links = coo_matrix((np.ones(len(ratings.votes)), np.array(list(ratings.votes)).T), (count, count))
        groups = connected_components(links, directed=False)[1]
    if not divisible(groups):
        if ratings.votes:
            pairs = list(ratings.votes)
            held = {pairs[index] for index in rng.permutation(len(pairs))[: max(1, round(SHARE * len(pairs)))]}
            rest, out = ({p: v for p, v in ratings.votes.items() if (p in held) == side} for side in (False, True))
            return Ratings(ratings.clips, rest), Ratings(ratings.clips, out)
        groups = np.arange(count)
    order = rng.permutation(groups.max() + 1)
    enough = np.searchsorted(np.cumsum(np.bincount(groups)[order]), max(4, SHARE * count))
    chosen = np.isin(groups, order[: enough + 1])
    return ratings.subset(np.flatnonzero(~chosen)), ratings.subset(np.flatnonzero(chosen))
