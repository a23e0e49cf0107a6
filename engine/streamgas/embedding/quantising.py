"""Rewriting a network so that its large products are in 8-bit integers.

ONNX Runtime's own dynamic quantisation takes one scale for a whole batch, so a sentence's vector
would depend on the others in it. Here each token has its own scale (Dettmers and others, 2022,
call it vector-wise), which is also more exact.
"""

import numpy as np
from onnx import ModelProto, NodeProto, TensorProto
from onnx.helper import make_node, make_opsetid
from onnx.numpy_helper import from_array, to_array

_LARGEST_WEIGHT = 63  # without VNNI, x86 sums pairs of products in 16 bits, which 127 overflows
RUNTIME = "com.microsoft"  # the domain of the operators that ONNX Runtime adds
_AXES_AS_INPUT = 18  # the operator set from which ReduceMax takes them so
_CONSTANTS: dict[str, np.ndarray] = {
    "int8/step": np.array(1 / 127, np.float32),
    "int8/zero": np.array(128, np.uint8),
    "int8/tiny": np.array(1e-30, np.float32),
    "int8/last_axis": np.array([-1], np.int64),
}


def quantise(model: ModelProto) -> None:
    """Replace each product with a float32 matrix of weights, in place."""
    graph, versions = model.graph, {each.domain: each.version for each in model.opset_import}
    matrices = {
        tensor.name: tensor
        for tensor in graph.initializer
        if len(tensor.dims) == 2 and tensor.data_type == TensorProto.FLOAT
    }
    products = [n for n in graph.node if n.op_type == "MatMul" and n.input[1] in matrices]
    for name in dict.fromkeys(node.input[1] for node in products):
        weights = to_array(matrices[name])
        scale = np.maximum(np.abs(weights).max(axis=0) / _LARGEST_WEIGHT, _CONSTANTS["int8/tiny"])
        rounded = from_array(np.rint(weights / scale).astype(np.int8), f"{name}/int8")
        graph.initializer.extend([rounded, from_array(scale, f"{name}/scale")])
    graph.initializer.extend(from_array(value, name) for name, value in _CONSTANTS.items())
    # The runtime sorts the nodes, and drops the weights that nothing uses any longer.
    for name in dict.fromkeys(node.input[0] for node in products):
        graph.node.extend(_quantised_rows(name, versions.get("", 0)))
    for node in products:
        (rows, name), (result,) = node.input, node.output
        factors = [f"{rows}/int8", f"{name}/int8", "int8/step", f"{name}/scale", "int8/zero"]
        graph.node.append(make_node("Mul", [f"{result}/unit", f"{rows}/scale"], [result]))
        node.CopyFrom(make_node("MatMulIntegerToFloat", factors, [f"{result}/unit"]))
        node.domain = RUNTIME
    if RUNTIME not in versions:
        model.opset_import.append(make_opsetid(RUNTIME, 1))


def _quantised_rows(rows: str, version: int) -> list[NodeProto]:
    """Return the nodes that make `rows`/int8 and `rows`/scale."""
    sizes, peak, scale, unit = (f"{rows}/{part}" for part in ("abs", "peak", "scale", "rows"))
    if version >= _AXES_AS_INPUT:
        largest = make_node("ReduceMax", [sizes, "int8/last_axis"], [peak])
    else:
        largest = make_node("ReduceMax", [sizes], [peak], axes=[-1])
    return [
        make_node("Abs", [rows], [sizes]),
        largest,
        make_node("Max", [peak, "int8/tiny"], [scale]),
        make_node("Div", [rows, scale], [unit]),
        make_node("QuantizeLinear", [unit, "int8/step", "int8/zero"], [f"{rows}/int8"]),
    ]
