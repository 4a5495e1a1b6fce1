"""What turns states into a trained policy's controls and values."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from strands_robots.core.errors import ArgumentError
from strands_robots.safety.config import Observe
from strands_robots.safety.extra import require_rl
from strands_robots.safety.trained.folder import LAYOUT, NETWORK, Facts, has_safety_value
from strands_robots.safety.trained.outputs import VALUE, Outputs


class Network(Protocol):
    """Either the ONNX export or torch's weights."""

    rounds_alike: bool
    """Whether a row's outputs are the same to the last bit in any batch."""

    def run(self, observations: Mapping[str, Any], commands: Any) -> Outputs:
        """Both arguments have a leading environment axis."""


class ExportedNetwork:
    """A folder's ONNX file, which is read through its layout as the `onnx` provider reads it."""

    rounds_alike = True

    def __init__(self, folder: Path, facts: Facts) -> None:
        from strands_robots.providers.onnx import episodes, files, network  # only an export needs onnxruntime

        self._read_frame = episodes.read_frame
        self._layout = layout = files.read_layout(folder / LAYOUT)
        if layout.outputs != facts["action_keys"]:
            raise ArgumentError(f"{folder / LAYOUT} is the layout of another policy: its actuators differ.")
        self._binding = episodes.Binding(layout.joints, 1 / layout.control_frequency)
        self._network = network.Network(folder / NETWORK, [VALUE] if has_safety_value(facts) else [])
        self._network.require_widths(layout.history.input_width, len(layout.outputs))

    def run(self, observations: Mapping[str, Any], commands: Any) -> Outputs:
        unread = np.zeros((len(commands), 1))  # it has no memory of its actions, and no clock
        rows = self._read_frame(self._layout, self._binding, observations, commands, unread, unread)
        controls, *values = self._network.run(rows)
        return Outputs(controls.astype(float), values[0][:, 0].astype(float) if values else None)


def open_network(folder: Path, facts: Facts, observe: Observe | None = None) -> Network:
    """The export if there is one. Otherwise the weights, behind `observe` or that of the registered task."""
    if facts["exported"] and (folder / NETWORK).exists():
        return ExportedNetwork(folder, facts)
    require_rl(f"{folder} has no ONNX export, so it")
    from strands_robots.safety.trained.weights import TorchNetwork

    return TorchNetwork(folder, facts, observe)
