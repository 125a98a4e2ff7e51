"""Ratings without the luck of which listeners a clip drew."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from uppsqa_edge.errors import DataError, listing
from uppsqa_edge.metrics import group_means
from uppsqa_edge.ratings import Ratings
from uppsqa_edge.tables import cell_path, number, read_columns

PRIOR_VOTES = 5
"""Each listener is taken to have cast this many more votes, all fair, so that a few say little."""


def without_leniency(rated: Ratings, file: Path) -> Ratings:
    """Take from each MOS how far its listeners usually vote above a system's mean. Other clips' votes are not read."""
    places = {clip.path.resolve(): place for place, clip in enumerate(rated.clips)}
    votes = [
        (places[path], row["listener"], number(row["rating"]))
        for row in read_columns(file, "path", "listener", "rating")
        if (path := (file.parent / cell_path(row["path"])).resolve()) in places
    ]
    if not votes:
        raise DataError(f"{file} has no vote on any rated clip; its paths must be relative to it")
    if bad := [str(rated.clips[place].path) for place, who, vote in votes if not (who and 1 <= vote <= 5)]:
        raise DataError(f"{file} has votes without a listener, or without a rating from 1 to 5, on:{listing(bad)}")
    clip, name, rating = map(np.array, zip(*votes, strict=True))
    listener, system = np.unique(name, return_inverse=True)[1], rated.groups("system")
    expected = group_means(system, rated.mos)
    leniency = np.bincount(listener, rating - expected[system[clip]]) / (np.bincount(listener) + PRIOR_VOTES)
    luck = group_means(clip, leniency[listener], len(rated.clips))
    fair = (rated.mos - luck).clip(1, 5).round(4).tolist()
    return replace(rated, clips=[replace(each, mos=mos) for each, mos in zip(rated.clips, fair, strict=True)])
