"""Runs a network on rows of inputs. Each row's output is what it would be alone, to the last bit."""

from __future__ import annotations

import functools
import logging
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from strands_robots.core.errors import ArgumentError, missing_package

try:
    import onnxruntime

    from strands_robots.providers.onnx.batch_axis import with_any_batch
except ImportError as error:
    raise missing_package("The onnx policy", "strands-robots-bench[onnx]") from error

logger = logging.getLogger(__name__)

_BLOCK = 32
"""The most rows in one run. More would be no quicker, and every count up to this is checked."""
_FATAL = 4
_STATE_IN = "_in"
_STATE_OUT = "_out"

Values = NDArray[np.float32]


class Network:
    """A network with one input and one output that counts, and with any recurrent states.

    A state is a later input such as `h_in` for which there is an output `h_out`. Every array that goes in or comes out
    has its rows along its last axis but one. `also` names further outputs to compute, each of shape (rows, N).
    """

    def __init__(self, weights: Path, also: Sequence[str] = ()) -> None:
        self._weights = weights
        try:
            self._session = _open(os.fspath(weights), onnxruntime.SessionOptions())
        except Exception as error:  # onnxruntime's errors share no base class
            raise ArgumentError(f"{weights}: not an ONNX model that can be run. {error}") from None
        self.metadata: dict[str, str] = self._session.get_modelmeta().custom_metadata_map
        outputs = {port.name: port for port in self._session.get_outputs()}
        ports = self._session.get_inputs()
        states = [port for port in ports[1:] if port.name.endswith(_STATE_IN) and _next_state(port) in outputs]
        inputs = [port for port in ports if port not in states]
        for state in states:
            del outputs[_next_state(state)]
        is_usable = len(inputs) == 1 and len(inputs[0].shape) == 2 and outputs and all(map(_is_state_shape, states))
        if not is_usable or any(port.type != "tensor(float)" for port in ports):
            found = ", ".join(f"{port.name} {port.type} {port.shape}" for port in ports)
            raise ArgumentError(
                f"{weights}: the network must have one float32 input of shape (1, N), and may have states such as "
                f"h_in, of shape (layers, 1, units), with outputs such as h_out. It has: {found}."
            )
        if missing := [name for name in also if name not in outputs]:
            raise ArgumentError(f"{weights}: the network has no output {missing[0]!r}.")
        self._observation = inputs[0]
        self._action = next(iter(outputs.values()))
        self._states = states
        self._inputs = [self._observation.name, *(state.name for state in states)]
        self._outputs = [self._action.name, *map(_next_state, states), *also]
        self._input_width = 0

    @property
    def is_recurrent(self) -> bool:
        """Whether it has a state."""
        return bool(self._states)

    def require_widths(self, input_width: int, output_width: int) -> None:
        """Refuse a layout's sizes if they are not the network's. It comes before `run`."""
        for side, port, wanted in (("input", self._observation, input_width), ("output", self._action, output_width)):
            if port.shape and isinstance(port.shape[-1], int) and port.shape[-1] != wanted:
                raise ArgumentError(
                    f"{self._weights}: the network's {side} has {port.shape[-1]} values, and the layout {wanted}."
                )
        self._input_width = input_width

    def first_states(self, rows: int) -> list[Values]:
        """Those that episodes begin with."""
        return [np.zeros((*state.shape[:-2], rows, state.shape[-1]), np.float32) for state in self._states]

    def run(self, rows: Values, *states: Values) -> list[Values]:
        """A row of actions for each row of inputs, then the next states, and then the outputs `also`."""
        if len(rows) > 1 and self._batch_session:
            return self._run(self._batch_session, [rows, *states], _BLOCK)
        return self._run(self._session, [rows, *states], 1)

    def _run(self, session: Any, inputs: list[Values], at_once: int) -> list[Values]:
        count = len(inputs[0])
        if count > at_once:
            starts = range(0, count, at_once)
            blocks = [self._run(session, _rows(inputs, slice(first, first + at_once)), at_once) for first in starts]
            return [np.concatenate(parts, axis=-2) for parts in zip(*blocks, strict=True)]
        actions, *others = session.run(self._outputs, dict(zip(self._inputs, inputs, strict=True)))
        return [actions.reshape(count, -1), *others]

    @functools.cached_property
    def _batch_session(self) -> Any:
        """One that takes many rows, or None. A file's own word that it takes a batch says nothing of mixing them."""
        options = onnxruntime.SessionOptions()
        options.log_severity_level = _FATAL
        folder = os.fspath(self._weights.absolute().parent)
        options.add_session_config_entry("session.model_external_initializers_file_folder_path", folder)
        try:
            model = with_any_batch(self._weights, list(map(_next_state, self._states)))
            if model and self._rounds_alike(session := _open(model, options)):
                return session
        except Exception:  # the two libraries' errors share no base class, and the file itself is known to run
            logger.debug("%s could not be rewritten for a batch.", self._weights, exc_info=True)
        logger.info("%s takes one row at a time, since a batch might change its outputs.", self._weights)
        return None

    def _rounds_alike(self, session: Any) -> bool:
        """A kernel may order its sums by the number of rows, which no graph shows."""
        random = np.random.default_rng(0)
        shapes = [(_BLOCK, self._input_width), *(state.shape for state in self.first_states(_BLOCK))]
        inputs = [random.standard_normal(shape, dtype=np.float32) for shape in shapes]
        alone = self._run(self._session, inputs, 1)
        for count in range(1, _BLOCK + 1):
            together = self._run(session, _rows(inputs, slice(count)), count)
            if not all(map(np.array_equal, together, _rows(alone, slice(count)))):
                return False
        return True


def _next_state(port: Any) -> str:
    return f"{port.name.removesuffix(_STATE_IN)}{_STATE_OUT}"


def _is_state_shape(port: Any) -> bool:
    """Only its count of rows may be left open."""
    if len(port.shape) < 2:
        return False
    *layers, rows, units = port.shape
    return all(isinstance(size, int) for size in (*layers, units)) and (rows == 1 or not isinstance(rows, int))


def _rows(arrays: list[Values], chosen: slice) -> list[Values]:
    return [array[..., chosen, :] for array in arrays]


def _open(model: str | bytes, options: Any) -> Any:
    """A session on one thread, which is quickest for small networks and gives the same sums everywhere."""
    options.intra_op_num_threads = 1
    options.inter_op_num_threads = 1
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
