"""Score a corpus on a Dask cluster: python examples/dask_corpus.py FOLDER OUT.csv [SCHEDULER_ADDRESS]

Every worker needs uppsqa-edge, and must see the files under the same paths. With no address, a local cluster starts.
"""

import sys
from collections.abc import Iterable
from pathlib import Path

import dask.bag
from distributed import Client

from uppsqa_edge import ClipScore, PreferenceScorer
from uppsqa_edge.folders import expand
from uppsqa_edge.tables import write_table


def score_partition(paths: Iterable[str], scorer: PreferenceScorer) -> list[ClipScore]:
    return list(scorer.score_many(paths))


def main(folder: str, out: str, address: str | None = None) -> None:
    scorer = PreferenceScorer(threads=1)  # Dask brings the parallelism; a pickled scorer is a few bytes
    paths = dask.bag.from_sequence(expand([str(Path(folder).resolve())]), partition_size=500)
    with Client(address) if address else Client(n_workers=2, threads_per_worker=1, dashboard_address=None):
        results = paths.map_partitions(score_partition, scorer).compute()
    write_table(Path(out), ["path", "score", "error"], ([clip.path, clip.score, clip.error] for clip in results))


if __name__ == "__main__":
    main(*sys.argv[1:])
