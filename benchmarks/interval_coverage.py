"""Simulate how often the 95% interval holds the true difference between two systems."""

from itertools import product

import numpy as np

from uppsqa_edge.console import print_table
from uppsqa_edge.intervals import difference_intervals


def draw(shape: str, clips: int, rng: np.random.Generator) -> tuple[list[np.ndarray], float]:
    """Two systems' scores on shared texts, and their true difference."""
    text, (old, new) = rng.normal(3.5, 0.3, clips), rng.normal(0, 0.25, (2, clips))
    if shape == "normal":
        return [text + new + 0.1, text + old], 0.1
    if shape == "skewed":
        return [text + new - rng.exponential(0.3, clips), text + old], -0.3
    return [text + new - 1.5 * (rng.random(clips) < 0.1), text + old], -0.15


def main() -> None:
    rng, rows = np.random.default_rng(0), [["scores", "design", "clips", "trials", "coverage"]]
    shapes, sizes = ("normal", "skewed", "one in ten far worse"), ((10, 2000), (1000, 400))
    for shape, paired, (clips, trials) in product(shapes, (True, False), sizes):
        held = 0
        for trial in range(trials):
            systems, truth = draw(shape, clips, rng)
            if not paired:
                systems[1] = draw(shape, clips, rng)[0][1]
            (interval,) = difference_intervals(systems, [(0, 1)], paired, trial)
            assert interval.low is not None and interval.high is not None
            held += interval.low <= truth <= interval.high
        rows.append([shape, "paired" if paired else "unpaired", str(clips), str(trials), f"{held / trials:.3f}"])
    print_table(rows)


if __name__ == "__main__":
    main()
