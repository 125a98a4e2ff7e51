"""Check the installed package on this device: both bundled files must give the scores stored at export."""

import sys
from pathlib import Path

from uppsqa_bench.machine import describe
from uppsqa_bench.measure import check_scores
from uppsqa_edge import PreferenceScorer
from uppsqa_edge.runtime import BUNDLED

print(describe())
checks = {path: check_scores(PreferenceScorer(path)) for path in [*BUNDLED.values(), *map(Path, sys.argv[1:])]}
print(*(f"{name}: {check}" for name, check in checks.items()), sep="\n")
sys.exit(not all(check.passed for check in checks.values()))
