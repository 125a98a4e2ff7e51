"""A graph that computes in float16, for CUDA.

onnxruntime's converter can't be used: it needs inferred types, which stop at the first fused operator.
"""

import numpy as np
import onnx
from onnx import TensorProto, helper

from .graphs import constants, front_end, rebuilt


def to_float16(model: onnx.ModelProto) -> onnx.ModelProto:
    """The front end stays in float32, and so do the input and the output."""
    values, nodes = constants(model), list[onnx.NodeProto]()
    wide = {"samples", *(name for node in front_end(model) for name in node.output)}
    feeding = set(wide)
    for node in reversed(model.graph.node):
        if node.output[0] in feeding:
            feeding.update(node.input)
    for original in model.graph.node:
        node = helper.make_node(original.op_type, original.input, original.output, domain=original.domain)
        node.attribute.extend(original.attribute)
        for index, name in enumerate([] if node.output[0] in feeding or node.op_type == "Shape" else node.input):
            if name in values and values[name].dtype == np.float32:
                node.input[index] = f"{name}.half"
                values[f"{name}.half"] = values[name].astype(np.float16)
            elif name in wide:
                node.input[index] = f"{name}.half"
                nodes.append(helper.make_node("Cast", [name], [f"{name}.half"], to=TensorProto.FLOAT16))
        nodes.append(node)
        if node.output[0] == "frames":
            node.output[0] = "frames.half"
            nodes.append(helper.make_node("Cast", ["frames.half"], ["frames"], to=TensorProto.FLOAT))
    return rebuilt(model, nodes, values)
