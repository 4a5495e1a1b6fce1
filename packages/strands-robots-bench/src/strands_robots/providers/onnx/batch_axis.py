"""Rewrites a network that takes one row into one that takes any number, where its graph shows that no rows mix."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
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
    *("Acos", "Asin", "Atan", "IsInf", "IsNaN", "Mod", "Tan", "Xor"),
}
_RESIZING = {
    *("Expand", "Gather", "Gemm", "MatMul", "ReduceL2", "ReduceMax", "ReduceMean", "ReduceMin", "ReduceSum", "Split"),
    *("Squeeze", "Transpose", "Unsqueeze", "ArgMax", "ArgMin", "ReduceL1", "ReduceProd", "ReduceSumSquare", "TopK"),
}
"""If one of these works across the rows of its first input, its output no longer has an axis of them."""
_RESHAPING = {"Flatten", "Reshape"}
_SLIDING = {"AveragePool", "Conv", "MaxPool"}
_RECURRENT = {"GRU", "LSTM", "RNN"}
_RECURRENT_ROW_INPUTS = (0, 5, 6)
"""The sequence, and the two initial states. The others are weights, and the sequences' lengths."""
_ALONG_AN_AXIS = {"LayerNormalization", "LogSoftmax", "Softmax"}


def with_any_batch(weights: Path, next_states: Sequence[str] = ()) -> bytes | None:
    """The serialized network, with its tensors' files left where they are. None if its rows might mix.

    Its inputs, and the outputs `next_states`, have the rows along their last axis but one. Other outputs, their first.
    """
    model = onnx.load(weights, load_external_data=False)
    graph = model.graph
    stored = {tensor.name for tensor in graph.initializer}
    ports = [port for port in graph.input if port.name not in stored]
    _forget_shapes(graph)
    constants = _constants(graph)
    varying = {port.name for port in ports}
    nodes = list(_nodes_after(graph, varying))
    sequences = _sequences(nodes)
    for node in nodes:
        if node.op_type == "Reshape":
            _let_reshape_copy_rows(graph, node, constants, 1 if node.input[0] in sequences else 0)
    batch_axes = [port.type.tensor_type.shape.dim[-2] for port in ports]
    for axis in batch_axes:
        axis.dim_value = _ROWS
    shapes = _shapes(model)
    for axis in batch_axes:
        axis.dim_param = "rows"
    if not all(_has_one_axis_of_rows(shapes.get(name, [])) for name in varying):
        return None
    row_axes = {output.name: -2 if output.name in next_states else 0 for output in graph.output}
    gives_rows = all(shapes[name][axis] == _ROWS for name, axis in row_axes.items() if name in varying)
    if gives_rows and all(_keeps_rows_apart(node, varying, shapes, constants) for node in nodes):
        return bytes(model.SerializeToString())
    return None


def _forget_shapes(graph: Any) -> None:
    del graph.value_info[:]
    for output in graph.output:
        output.type.tensor_type.ClearField("shape")


def _constants(graph: Any) -> dict[str, list[int]]:
    """The vectors of integers in the file itself, such as shapes and steps."""
    tensors = {tensor.name: tensor for tensor in graph.initializer}
    attributes = {node.output[0]: node.attribute[0] for node in graph.node if node.op_type == "Constant"}
    tensors |= {name: attribute.t for name, attribute in attributes.items()}
    return {name: list(attribute.ints) for name, attribute in attributes.items() if attribute.ints} | {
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


def _sequences(nodes: list[Any]) -> set[str]:
    """The outputs of recurrent layers, once torch has transposed them to (time, rows, directions, units)."""
    outputs = {node.output[0] for node in nodes if node.op_type in _RECURRENT}
    return {node.output[0] for node in nodes if node.op_type == "Transpose" and node.input[0] in outputs}


def _let_reshape_copy_rows(graph: Any, node: Any, constants: dict[str, list[int]], axis: int) -> None:
    """An export of one row writes that 1 into its shapes. A 0 there stands for the input's size."""
    shape = constants.get(node.input[-1], [])
    if shape[axis : axis + 1] == [1] and 0 not in shape:
        name = f"{node.output[0]}/shape for any batch"
        copying = [*shape[:axis], 0, *shape[axis + 1 :]]
        graph.initializer.append(onnx.helper.make_tensor(name, onnx.TensorProto.INT64, [len(shape)], copying))
        node.input[-1] = name
        del node.attribute[:]  # `allowzero`


def _shapes(model: Any) -> dict[str, list[int]]:
    """By value, where they can be inferred. A size that cannot is 0."""
    graph = onnx.shape_inference.infer_shapes(model).graph
    values = [*graph.input, *graph.value_info, *graph.output]
    stored = {tensor.name: list(tensor.dims) for tensor in graph.initializer}
    return stored | {value.name: [axis.dim_value for axis in value.type.tensor_type.shape.dim] for value in values}


def _has_one_axis_of_rows(shape: list[int]) -> bool:
    return [size for size in shape if size % _ROWS == 0] == [_ROWS]


def _blocks_before_rows(shape: list[int]) -> int:
    return math.prod(shape[: shape.index(_ROWS)])


def _keeps_rows_apart(
    node: Any, varying: set[str], shapes: dict[str, list[int]], constants: dict[str, list[int]]
) -> bool:
    """For a node whose varying inputs and whose outputs all have the rows along one axis."""
    kind = node.op_type
    if node.domain not in ("", "ai.onnx"):
        return False
    if kind in _ELEMENTWISE or kind == "Concat":
        return True
    integers = {attribute.name: attribute.i for attribute in node.attribute}
    if kind in _RECURRENT:
        return not integers.get("layout") and _has_rows_as_batch(node, varying, shapes)
    if kind == "GatherElements":
        return _gathers_within_rows(node, varying, shapes, integers.get("axis", 0))
    if kind == "ScatterND":
        return _scatters_whole_columns(node, varying, shapes)
    if node.input[0] not in varying or not varying.isdisjoint(node.input[1:]):
        return False
    shape = shapes[node.input[0]]
    if kind in _RESHAPING:
        return _blocks_before_rows(shape) == _blocks_before_rows(shapes[node.output[0]])
    if kind == "Slice":
        return all(min(constants.get(steps, [0])) > 0 for steps in filter(None, node.input[4:]))
    if kind in _RESIZING:
        return True
    if shape[0] != _ROWS:
        return False
    if kind in _ALONG_AN_AXIS:
        return bool(integers.get("axis", -1) % len(shape))
    if kind == "BatchNormalization":
        return not integers.get("training_mode") and len(node.output) == 1
    return kind in _SLIDING


def _gathers_within_rows(node: Any, varying: set[str], shapes: dict[str, list[int]], axis: int) -> bool:
    """Whether each row's indices choose among that row's own values."""
    if not varying.issuperset(node.input):
        return False
    values, indices = (shapes[name] for name in node.input)
    return values.index(_ROWS) == indices.index(_ROWS) and values[axis] != _ROWS


def _scatters_whole_columns(node: Any, varying: set[str], shapes: dict[str, list[int]]) -> bool:
    """Whether fixed indices choose along axes before the rows. Torch writes an assignment to a slice so."""
    values, indices, updates = node.input
    if indices in varying or not varying.issuperset([values, updates]) or not shapes.get(indices):
        return False
    indexed_axes = shapes[indices][-1]
    return 0 < indexed_axes <= shapes[values].index(_ROWS)


def _has_rows_as_batch(node: Any, varying: set[str], shapes: dict[str, list[int]]) -> bool:
    """For a recurrent layer, whose batch is its inputs' second axis. Along the first, one row would follow another."""
    return all(
        index in _RECURRENT_ROW_INPUTS and shapes[name][1] == _ROWS
        for index, name in enumerate(node.input)
        if name in varying
    )
