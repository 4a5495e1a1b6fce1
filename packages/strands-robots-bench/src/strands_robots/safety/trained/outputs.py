"""What a trained network gives."""

from __future__ import annotations

from typing import Any, NamedTuple

CONTROLS = "controls"
VALUE = "value"
"""The names of an exported network's outputs."""


class Outputs(NamedTuple):
    """NumPy's arrays, with a row for each environment."""

    controls: Any
    values: Any = None
    """None for a cumulative task."""
