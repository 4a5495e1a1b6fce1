"""An observation is an array, or a dict of observations. In a batch, each array has a row for each environment."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from gymnasium import spaces

LARGEST = np.finfo(np.float32).max


def map_arrays(function: Callable[[Any], Any], observation: Any) -> Any:
    """The same keys, with the function's result for each array."""
    if isinstance(observation, dict):
        return {key: map_arrays(function, part) for key, part in observation.items()}
    return function(observation)


def row_of(batch: Any, row: int) -> Any:
    """One environment's observation. Its arrays are views, and a lone number is an array with no axis."""
    return map_arrays(lambda array: array[row, ...], batch)


def put_rows(batch: Any, rows: Any, values: Any) -> None:
    """`batch[rows] = values`, for each array."""
    if isinstance(batch, dict):
        for key, part in batch.items():
            put_rows(part, rows, values[key])
    else:
        batch[rows] = values


def space_of(observation: Any) -> Any:
    """That of one environment's observation. Bytes are images."""
    if isinstance(observation, dict):
        return spaces.Dict([(key, space_of(part)) for key, part in observation.items()])
    if observation.dtype == np.uint8:
        return spaces.Box(0, 255, observation.shape, np.uint8)
    return spaces.Box(-LARGEST, LARGEST, observation.shape, np.float32)
