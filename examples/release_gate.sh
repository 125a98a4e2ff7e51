#!/usr/bin/env bash
# A CI step: examples/release_gate.sh RELEASED_CLIPS CANDIDATE_CLIPS [REPORT.html]
# Synthesize the same texts with both checkpoints first, under the same file names.
# Exits 0 only if a drop in quality is ruled out. Keep the report as an artefact of the job.
set -euo pipefail
uppsqa compare "$1" "$2" --fail-if-worse --report "${3:-quality-report.html}"
