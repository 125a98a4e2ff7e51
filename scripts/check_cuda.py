"""With onnxruntime-gpu on Linux: check that a float graph's operators have CUDA kernels, and try the device.

python scripts/check_cuda.py [MODEL.onnx...]        (also needs the onnx package)
"""

import sys
from pathlib import Path

import onnx

from uppsqa_bench.measure import check_scores
from uppsqa_edge import ModelError, PreferenceScorer
from uppsqa_edge.runtime import BUNDLED, onnxruntime

CLASSES = {"LayerNormalization": "LayerNorm", "Split": "SplitKernel"}
CLASSES |= dict.fromkeys(["Min", "Max"], "VariadicElementwiseOp")
HOST = {"Shape"}
"""Reads no tensor data, so it has no kernel to run."""


def has_kernel(library: bytes, operator: str) -> bool:
    """By the kernel's C++ class name in the provider's library, since listing the registry needs a GPU driver."""
    name = CLASSES.get(operator, operator)
    return any(f"4cuda{len(name)}{name}{end}".encode() in library for end in "IE")


def main(models: list[Path]) -> bool:
    library = (Path(onnxruntime.__file__).parent / "capi/libonnxruntime_providers_cuda.so").read_bytes()
    assert not has_kernel(library, "DynamicQuantizeMatMul"), "the search should tell operators apart"
    passed = True
    for model in models:
        operators = {node.op_type for node in onnx.load(model).graph.node} - HOST
        lacking = sorted(operator for operator in operators if not has_kernel(library, operator))
        print(f"{model.name}: {len(operators)} kinds of operator; without a CUDA kernel: {lacking or 'none'}")
        passed &= not lacking
        try:
            check = check_scores(PreferenceScorer(model, device="cuda"))
            print(f"ran on CUDA: {check}")
            passed &= check.passed
        except ModelError as error:
            print(f"did not run on CUDA: {error}\nauto chooses {PreferenceScorer(model, device='auto').device}")
    return passed


if __name__ == "__main__":
    sys.exit(not main([BUNDLED["cuda"], *map(Path, sys.argv[1:])]))
