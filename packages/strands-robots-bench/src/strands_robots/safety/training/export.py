"""Writes a policy as an ONNX network and its layout. The graph holds all from the raw state to the controls."""

from __future__ import annotations

import contextlib
import io
import logging
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from ruamel.yaml import YAML

from strands_robots.core.errors import StateError, describe_error, missing_package
from strands_robots.gym.action_map import ActionMap
from strands_robots.safety.readings import Readings, Tensor
from strands_robots.safety.trained.folder import LAYOUT, NETWORK, Facts
from strands_robots.safety.trained.networks import ExportedNetwork
from strands_robots.safety.trained.outputs import CONTROLS, VALUE, Outputs
from strands_robots.safety.trained.states import columns_of, observations_of
from strands_robots.safety.trained.weights import TorchNetwork

try:
    import onnx
    from onnxscript import optimizer
except ImportError as error:
    raise missing_package("train", "strands-robots-bench[rl]") from error

_INPUT = "state"
_OPSET = 18
_TOLERANCE = 1e-3
"""Of each control's range, and in the value's own units."""
_TERMS = {
    "joint_pos": "joint_positions",
    "joint_vel": "joint_velocities",
    "base_pos": "base_world_position",
    "base_quat": "base_world_orientation",
    "base_lin_vel": "base_world_velocity",
    "base_ang_vel": "base_angular_velocity",
    "body_pos": "body_world_positions",
    "body_quat": "body_world_orientations",
    "command": "command",
}
"""The layout's term for each field of `Readings`."""


class ExportError(StateError):
    """The policy has no ONNX form that acts as it does."""


def export(folder: Path, network: TorchNetwork, facts: Facts, states: Readings) -> None:
    """Write both files, and check them against torch on `states`. After an `ExportError` neither is there."""
    observations, commands = observations_of(states, facts)
    try:
        expected = network.run(observations, commands)  # first, so that whatever `observe` caches is a real tensor
        model, fields = _trace(network, columns_of(observations, commands, facts))
        (folder / NETWORK).write_bytes(model.SerializeToString())
        _write_layout(folder / LAYOUT, fields, facts)
        _compare(ExportedNetwork(folder, facts).run(observations, commands), expected, facts)
    except OSError:
        raise
    except Exception as error:  # `observe` is the user's code, and the exporter's errors share no base class
        for name in (NETWORK, LAYOUT):
            (folder / name).unlink(missing_ok=True)
        raise ExportError(_first_cause(error)) from error


def _first_cause(error: BaseException) -> str:
    """The exporter wraps the cause in pages of advice."""
    while error.__cause__:
        error = error.__cause__
    return (str(error) if isinstance(error, ExportError) else describe_error(error)).splitlines()[0]


class _TracedReadings(Readings):
    def joined(self, parts: Sequence[Tensor]) -> Tensor:
        """An empty part would be a constant of one row in the graph, which could then take no batch."""
        return super().joined([part for part in parts if part.numel()])


class _Graph(torch.nn.Module):
    """It takes each field of `Readings` as a flat row."""

    def __init__(self, network: TorchNetwork, shapes: Sequence[tuple[int, ...]]) -> None:
        super().__init__()
        self.network = network
        self._shapes = shapes
        self._action_map = ActionMap(*(torch.tensor(part, dtype=torch.float32) for part in network.action_map))

    def forward(self, *rows: Tensor) -> tuple[Tensor, ...]:
        fields = (row.reshape(shape) for row, shape in zip(rows, self._shapes, strict=True))
        actions, values = self.network(_TracedReadings(*fields))
        controls = self._action_map.controls(actions)
        return (controls,) if values is None else (controls, values.reshape(-1, 1))


def _trace(network: TorchNetwork, columns: Sequence[Any]) -> tuple[Any, list[str]]:
    """The network for one row, and the fields of `Readings` that its input is made of."""
    first = [torch.tensor(column[:1], dtype=torch.float32) for column in columns]
    graph = _Graph(network, [tuple(field.shape) for field in first]).eval()
    with _silence(), torch.no_grad():
        program = torch.export.export(graph, tuple(field.flatten(1) for field in first), strict=False)
        names = [CONTROLS, VALUE][: len(program.graph_signature.user_outputs)]
        exported = torch.onnx.export(
            program,
            input_names=Readings._fields,
            output_names=names,
            opset_version=_OPSET,
            verbose=False,
            optimize=False,  # its rewriting breaks a graph in which two clips follow one clip
        )
        assert exported is not None
        optimizer.fold_constants(exported.model, onnx_shape_inference=True)
        optimizer.remove_unused_nodes(exported.model)
    model = exported.model_proto
    _forget_sources(model.graph)
    return model, _join_inputs(model.graph)


@contextlib.contextmanager
def _silence() -> Iterator[None]:
    """The exporter warns of its own affairs, and prints whole graphs when it fails."""
    with contextlib.ExitStack() as stack:
        stack.enter_context(warnings.catch_warnings(action="ignore"))
        stack.enter_context(contextlib.redirect_stderr(io.StringIO()))
        stack.callback(logging.disable, logging.root.manager.disable)
        logging.disable()
        yield


def _forget_sources(graph: Any) -> None:
    """The exporter notes each node's stack trace, with the paths of the machine that trained."""
    for part in (graph, *graph.node, *graph.input, *graph.output, *graph.value_info, *graph.initializer):
        del part.metadata_props[:]


def _join_inputs(graph: Any) -> list[str]:
    """Put one input in the place of those that are read, and return their names."""
    read = {name for node in graph.node for name in node.input}
    widths = {port.name: port.type.tensor_type.shape.dim[1].dim_value for port in graph.input if port.name in read}
    if not (widths and all(widths.values())):
        raise ExportError("observe reads no state, or computes with a field of the readings that is empty.")
    sizes = onnx.numpy_helper.from_array(np.array(list(widths.values()), np.int64), f"{_INPUT}_widths")
    graph.initializer.append(sizes)
    graph.node.insert(0, onnx.helper.make_node("Split", [_INPUT, sizes.name], list(widths), axis=1))
    del graph.input[:]
    graph.input.append(onnx.helper.make_tensor_value_info(_INPUT, onnx.TensorProto.FLOAT, [1, sum(widths.values())]))
    return list(widths)


def _write_layout(path: Path, fields: Sequence[str], facts: Facts) -> None:
    terms = [
        {"term": _TERMS[field], "bodies": list(facts["bodies"])} if field.startswith("body_") else _TERMS[field]
        for field in fields
    ]
    layout = {
        "control_frequency": facts["control_frequency"],
        "joints": list(facts["joints"]),
        "actuators": list(facts["action_keys"]),
        "drives": facts["pd_gains"],
        "observation": terms,
    }
    yaml = YAML(typ="safe", pure=True)
    yaml.sort_base_mapping_type_on_output = False  # type: ignore[assignment]
    text = io.StringIO()
    yaml.dump(layout, text)
    path.write_text(text.getvalue(), encoding="utf-8")


def _compare(found: Outputs, expected: Outputs, facts: Facts) -> None:
    low, _, high = np.array(facts["action_map"])
    agrees = np.allclose(found.controls, expected.controls, rtol=1e-6, atol=_TOLERANCE * (high - low))
    if expected.values is not None:
        agrees &= np.allclose(found.values, expected.values, rtol=_TOLERANCE, atol=_TOLERANCE)
    if not agrees:
        raise ExportError(
            "The graph's outputs differ from torch's. An observe that draws random numbers, keeps a memory or mixes "
            "environments cannot be exported."
        )
