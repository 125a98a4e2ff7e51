"""A float graph as int8, with each product's precision chosen by its measured error."""

from collections import Counter

import numpy as np
import onnx
from onnx import helper

from uppsqa_edge.audio import Preprocessing

from .graphs import constants, front_end, rebuilt
from .sensitivity import TINY, Int8Product, fit_product, observe

MIN_WEIGHTS = 1024
MAX_ERROR = 0.06
"""Above this, a product is computed in float."""


def quantize(model: onnx.ModelProto, settings: Preprocessing) -> onnx.ModelProto:
    values, nodes = constants(model), list(model.graph.node)
    raw = {node.name for node in front_end(model)}
    products = [
        node
        for node in nodes
        if node.op_type == "MatMul" and node.name not in raw and np.size(values.get(node.input[1], 0)) >= MIN_WEIGHTS
    ]
    seen = observe(model, list(dict.fromkeys(node.input[0] for node in products)), settings)
    readers = Counter(name for node in nodes for name in node.input)
    norms = {n.output[0]: n for n in nodes if n.op_type == "LayerNormalization"}
    biases = {n.input[0]: n for n in nodes if n.op_type == "Add" and np.ndim(values.get(n.input[1], 0)) == 1}
    replaced: dict[str, list[onnx.NodeProto]] = {}
    for node in products:
        x, w = node.input[0], values[node.input[1]]
        # A layer norm that feeds this product alone takes the shift and the gain for nothing.
        norm = norms.get(x) if readers[x] == 1 else None
        fit = fit_product(w, seen[x], balance=bool(norm))
        # A product of one row costs next to nothing, and no mean over time evens out its rounding.
        if fit.error <= MAX_ERROR and (seen[x].low < seen[x].high).any():
            bias = biases.get(node.output[0]) if readers[node.output[0]] == 1 else None
            replaced |= _int8_nodes(node, fit, norm, bias, values)
        elif readers[node.input[1]] == 1:
            replaced[node.name] = [*_stored_as_int8(node.input[1], values), node]
    for node in nodes:
        if node.op_type == "LSTM":
            replaced[node.name] = [*_stored_as_int8(node.input[1], values), node]
    return rebuilt(model, [new for node in nodes for new in replaced.get(node.name, [node])], values)


def _int8_nodes(
    node: onnx.NodeProto, fit: Int8Product, norm: onnx.NodeProto | None, bias: onnx.NodeProto | None, values: dict
) -> dict[str, list[onnx.NodeProto]]:
    """What replaces the product, the norm before it and the bias after it. New weights are added to `values`."""

    def constant(role: str, value: np.ndarray) -> str:
        values[f"{node.name}.{role}"] = value
        return f"{node.name}.{role}"

    offset = constant("bias", fit.offset + (values[bias.input[1]] if bias else 0))
    inputs = [node.input[0], constant("weights", fit.weights), constant("scales", fit.scales), "", offset]
    product = helper.make_node("DynamicQuantizeMatMul", inputs, (bias or node).output, domain="com.microsoft")
    replaced: dict[str, list[onnx.NodeProto]] = {node.name: [product]} | ({bias.name: []} if bias else {})
    if norm:
        gain = constant("norm_gain", values[norm.input[1]] * fit.gain)
        shift = constant("norm_bias", (values[norm.input[2]] - fit.shift) * fit.gain)
        replaced[norm.name] = [helper.make_node(norm.op_type, [norm.input[0], gain, shift], norm.output)]
        replaced[norm.name][0].attribute.extend(norm.attribute)
    return replaced


def _stored_as_int8(name: str, values: dict) -> list[onnx.NodeProto]:
    """For size alone: onnxruntime widens the weights again as it loads."""
    w = values.pop(name)
    values[f"{name}.scales"] = np.maximum(np.abs(w).max(-1, keepdims=True), TINY) / 127
    values[f"{name}.steps"] = np.round(w / values[f"{name}.scales"]).astype(np.int8)
    return [
        helper.make_node("Cast", [f"{name}.steps"], [f"{name}.wide"], to=onnx.TensorProto.FLOAT),
        helper.make_node("Mul", [f"{name}.wide", f"{name}.scales"], [name]),
    ]
