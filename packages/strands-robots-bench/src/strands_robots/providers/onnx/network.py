"""Runs a network on rows of inputs. Each row's output is what it would be alone, to the last bit."""

from __future__ import annotations

import functools
import logging
import os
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


class Network:
    """A network with one input and one output that counts, of these widths."""

    def __init__(self, weights: Path, input_width: int, output_width: int) -> None:
        self._weights = weights
        self._input_width = input_width
        try:
            self._session = _open(os.fspath(weights), onnxruntime.SessionOptions())
        except Exception as error:  # onnxruntime's errors share no base class
            raise ArgumentError(f"{weights}: not an ONNX model that can be run. {error}") from None
        inputs = self._session.get_inputs()
        output = self._session.get_outputs()[0]
        if len(inputs) != 1 or len(inputs[0].shape) != 2 or inputs[0].type != "tensor(float)":
            found = ", ".join(f"{i.name} {i.type} {i.shape}" for i in inputs)
            raise ArgumentError(f"{weights}: the network must have one float32 input of shape (1, N). It has: {found}.")
        for side, port, wanted in (("input", inputs[0], input_width), ("output", output, output_width)):
            if port.shape and isinstance(port.shape[-1], int) and port.shape[-1] != wanted:
                raise ArgumentError(
                    f"{weights}: the network's {side} has {port.shape[-1]} values, and the layout {wanted}."
                )
        self._input = inputs[0].name
        self._outputs = [output.name]

    def run(self, rows: NDArray[np.float32]) -> NDArray[Any]:
        """A row of outputs for each row of inputs."""
        if len(rows) > 1 and self._batch_session:
            return self._run(self._batch_session, rows, _BLOCK)
        return self._run(self._session, rows, 1)

    def _run(self, session: Any, rows: NDArray[np.float32], at_once: int) -> NDArray[Any]:
        blocks = (rows[first : first + at_once] for first in range(0, len(rows), at_once))
        outputs = [session.run(self._outputs, {self._input: block})[0] for block in blocks]
        return np.concatenate(outputs, axis=None, dtype=float).reshape(len(rows), -1)

    @functools.cached_property
    def _batch_session(self) -> Any:
        """One that takes many rows, or None. A file's own word that it takes a batch says nothing of mixing them."""
        options = onnxruntime.SessionOptions()
        options.log_severity_level = _FATAL
        folder = os.fspath(self._weights.absolute().parent)
        options.add_session_config_entry("session.model_external_initializers_file_folder_path", folder)
        try:
            model = with_any_batch(self._weights)
            if model and self._rounds_alike(session := _open(model, options)):
                return session
        except Exception:  # the two libraries' errors share no base class, and the file itself is known to run
            logger.debug("%s could not be rewritten for a batch.", self._weights, exc_info=True)
        logger.info("%s takes one row at a time, since a batch might change its outputs.", self._weights)
        return None

    def _rounds_alike(self, session: Any) -> bool:
        """A kernel may order its sums by the number of rows, which no graph shows."""
        rows = np.random.default_rng(0).standard_normal((_BLOCK, self._input_width), dtype=np.float32)
        alone = self._run(self._session, rows, 1)
        counts = range(1, _BLOCK + 1)
        return all(np.array_equal(self._run(session, rows[:count], count), alone[:count]) for count in counts)


def _open(model: str | bytes, options: Any) -> Any:
    """A session on one thread, which is quickest for small networks and gives the same sums everywhere."""
    options.intra_op_num_threads = 1
    options.inter_op_num_threads = 1
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
