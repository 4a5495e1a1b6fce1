"""Rewrites a network that takes one row into one that takes any number, where its graph shows that no rows mix."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import onnx
from onnx import numpy_helper

_ROWS = 7919
"""The batch whose shapes are worked out. No layer has this size, so it marks the axis along which the rows lie."""

_ELEMENTWISE = {
    *("Abs", "Add", "And", "Cast", "Ceil", "Celu", "Clip", "Cos", "Div", "Elu", "Equal", "Erf", "Exp", "Floor", "Gelu"),
    *("Greater", "GreaterOrEqual", "HardSigmoid", "HardSwish", "Identity", "LeakyRelu", "Less", "LessOrEqual", "Log"),
    *("Max", "Min", "Mish", "Mul", "Neg", "Not", "Or", "Pow", "PRelu", "Reciprocal", "Relu", "Round", "Selu"),
    *("Sigmoid", "Sign", "Sin", "Softplus", "Softsign", "Sqrt", "Sub", "Sum", "Swish", "Tanh", "Where"),
}
_RESIZING = {
    *("AveragePool", "Conv", "Expand", "Flatten", "Gather", "Gemm", "MatMul", "MaxPool", "ReduceL2", "ReduceMax"),
    *("ReduceMean", "ReduceMin", "ReduceSum", "Reshape", "Split", "Squeeze", "Transpose", "Unsqueeze"),
}
"""If one of these works across the rows of its first input, its output no longer has them as its first axis."""
_ALONG_AN_AXIS = {"LayerNormalization", "LogSoftmax", "Softmax"}


def with_any_batch(weights: Path) -> bytes | None:
    """The serialized network, with its tensors' files left where they are. None if its rows might mix."""
    model = onnx.load(weights, load_external_data=False)
    graph = model.graph
    stored = {tensor.name for tensor in graph.initializer}
    [port] = [port for port in graph.input if port.name not in stored]
    _forget_shapes(graph)
    constants = _constants(graph)
    varying = {port.name}
    nodes = list(_nodes_after(graph, varying))
    for node in nodes:
        _let_reshape_copy_rows(graph, node, constants)
    batch_axis = port.type.tensor_type.shape.dim[0]
    batch_axis.dim_value = _ROWS
    shapes = _shapes(model)
    batch_axis.dim_param = "rows"
    has_rows_first = all(_has_rows_first(shapes.get(name)) for name in varying)
    if has_rows_first and all(_keeps_rows_apart(node, varying, shapes, constants) for node in nodes):
        return bytes(model.SerializeToString())
    return None


def _forget_shapes(graph: Any) -> None:
    del graph.value_info[:]
    for output in graph.output:
        output.type.tensor_type.ClearField("shape")


def _constants(graph: Any) -> dict[str, list[int]]:
    """The vectors of integers in the file itself, such as shapes and steps."""
    tensors = {tensor.name: tensor for tensor in graph.initializer}
    tensors |= {node.output[0]: node.attribute[0].t for node in graph.node if node.op_type == "Constant"}
    return {
        name: numpy_helper.to_array(tensor).tolist()
        for name, tensor in tensors.items()
        if tensor.data_type == onnx.TensorProto.INT64 and len(tensor.dims) == 1 and not tensor.external_data
    }


def _nodes_after(graph: Any, varying: set[str]) -> Iterator[Any]:
    """Those that depend on these values, to which their outputs are added. A subgraph may read any value."""
    for node in graph.node:
        if not varying.isdisjoint(node.input) or any(attribute.HasField("g") for attribute in node.attribute):
            varying.update(filter(None, node.output))
            yield node


def _let_reshape_copy_rows(graph: Any, node: Any, constants: dict[str, list[int]]) -> None:
    """An export of one row writes that 1 into its shapes. A 0 there stands for the input's size."""
    shape = constants.get(node.input[-1], []) if node.op_type == "Reshape" else []
    if shape[:1] == [1] and 0 not in shape:
        name = f"{node.output[0]}/shape for any batch"
        graph.initializer.append(onnx.helper.make_tensor(name, onnx.TensorProto.INT64, [len(shape)], [0, *shape[1:]]))
        node.input[-1] = name
        del node.attribute[:]  # `allowzero`


def _shapes(model: Any) -> dict[str, list[int]]:
    """By value, where they can be inferred. A size that cannot is 0."""
    graph = onnx.shape_inference.infer_shapes(model).graph
    values = [*graph.input, *graph.value_info, *graph.output]
    return {value.name: [axis.dim_value for axis in value.type.tensor_type.shape.dim] for value in values}


def _has_rows_first(shape: list[int] | None) -> bool:
    return bool(shape and shape[0] == _ROWS and all(size % _ROWS for size in shape[1:]))


def _keeps_rows_apart(
    node: Any, varying: set[str], shapes: dict[str, list[int]], constants: dict[str, list[int]]
) -> bool:
    """For a node whose varying inputs and whose outputs all have the rows as their first axis, and as no other."""
    kind = node.op_type
    if node.domain not in ("", "ai.onnx"):
        return False
    if kind in _ELEMENTWISE or kind == "Concat":
        return True
    if not varying.isdisjoint(node.input[1:]):
        return False
    integers = {attribute.name: attribute.i for attribute in node.attribute}
    if kind in _ALONG_AN_AXIS:
        return bool(integers.get("axis", -1) % len(shapes[node.input[0]]))
    if kind == "Slice":
        return all(min(constants.get(steps, [0])) > 0 for steps in filter(None, node.input[4:]))
    if kind == "BatchNormalization":
        return not integers.get("training_mode") and len(node.output) == 1
    return kind in _RESIZING
