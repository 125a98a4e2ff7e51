"""Small edits to ONNX graphs."""

import numpy as np
import onnx
from onnx import helper, numpy_helper

from uppsqa_edge.info import CHECKSUM_KEY, INFO_KEY, ModelInfo, checksum

IR_VERSION = 8
"""The newest that onnxruntime 1.16 loads."""


def constants(model: onnx.ModelProto) -> dict[str, np.ndarray]:
    return {tensor.name: numpy_helper.to_array(tensor) for tensor in model.graph.initializer}


def rebuilt(
    model: onnx.ModelProto, nodes: list[onnx.NodeProto], values: dict[str, np.ndarray], outputs: list[str] | None = None
) -> onnx.ModelProto:
    """A model of these nodes and the values that they use, without the exporter's notes, which hold local paths."""
    used = {name for node in nodes for name in node.input}
    tensors = [numpy_helper.from_array(value, name) for name, value in values.items() if name in used]
    inputs = [helper.make_tensor_value_info("samples", onnx.TensorProto.FLOAT, [1, "samples"])]
    results = [helper.make_tensor_value_info("frames", onnx.TensorProto.FLOAT, ["frames"])]
    results += [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None) for name in outputs or []]
    graph = helper.make_graph(nodes, "sa-mos", inputs, results, tensors)
    for node in graph.node:
        del node.metadata_props[:]
        node.ClearField("doc_string")
        node.name = node.output[0]
    return helper.make_model(
        graph, opset_imports=model.opset_import, ir_version=IR_VERSION, producer_name="uppsqa-export"
    )


def front_end(model: onnx.ModelProto) -> list[onnx.NodeProto]:
    """The nodes that work on raw samples or spectra, whose range is too wide for int8 or float16.

    They end at the logarithm of a mel spectrogram, or at the layer norm after wav2vec's convolutions. That norm makes
    quiet frames as large as loud ones, and with them their rounding errors: even with a scale for each frame, int8
    convolutions moved the large recipe's scores by 0.2.
    """
    raw, nodes = {"samples"}, []
    for node in model.graph.node:
        if raw.intersection(node.input) and node.op_type != "Shape":
            nodes.append(node)
            if node.op_type not in ("Log", "LayerNormalization"):
                raw.update(node.output)
    return nodes


def halved(model: onnx.ModelProto) -> onnx.ModelProto:
    """Store as float16 each weight that loses nothing by it. onnxruntime widens them again as it loads."""
    values, casts = constants(model), []
    for name, value in list(values.items()):
        if value.dtype == np.float32 and value.size > 256 and np.array_equal(value.astype(np.float16), value):
            values[name + ".stored"] = values.pop(name).astype(np.float16)
            casts.append(helper.make_node("Cast", [name + ".stored"], [name], to=onnx.TensorProto.FLOAT))
    return rebuilt(model, [*casts, *model.graph.node], values)


def sealed(model: onnx.ModelProto, info: ModelInfo) -> bytes:
    """The file: the graph, what it says about itself, and a checksum."""
    # Protocol buffers merge when joined, and the metadata field comes last in any case.
    trailer = onnx.ModelProto()
    helper.set_model_props(trailer, {INFO_KEY: info.to_json(), CHECKSUM_KEY: "0" * 8})
    file = model.SerializeToString() + trailer.SerializeToString()
    return file[:-8] + checksum(file).encode()
