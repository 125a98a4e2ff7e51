"""With onnxruntime-gpu installed: check that a float graph's operators have CUDA kernels, and try the device.

python scripts/check_cuda.py [MODEL.onnx...]        (also needs the onnx package)
"""

import sys
from pathlib import Path

import onnx

from uppsqa_bench.measure import check_scores
from uppsqa_edge import ModelError, PreferenceScorer
from uppsqa_edge.runtime import BUNDLED, CUDA, onnxruntime


def main(models: list[Path]) -> bool:
    registered = onnxruntime.capi._pybind_state.get_all_opkernel_def()
    kernels = {(kernel.domain, kernel.op_name) for kernel in registered if kernel.provider == CUDA}
    passed = True
    for model in models:
        operators = {(node.domain, node.op_type) for node in onnx.load(model).graph.node}
        print(f"{model.name}: {len(operators)} kinds of operator; without a CUDA kernel: {sorted(operators - kernels)}")
        passed &= operators <= kernels
        try:
            check = check_scores(PreferenceScorer(model, device="cuda"))
            print(f"ran on CUDA: {check}")
            passed &= check.passed
        except ModelError as error:
            print(f"did not run on CUDA: {error}\nauto chooses {PreferenceScorer(model, device='auto').device}")
    return passed


if __name__ == "__main__":
    sys.exit(not main([BUNDLED["cuda"], *map(Path, sys.argv[1:])]))
