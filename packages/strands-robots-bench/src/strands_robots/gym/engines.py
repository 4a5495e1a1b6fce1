"""Makes the engine that an environment names."""

from __future__ import annotations

import inspect
from collections.abc import Mapping
from typing import Any

from strands_robots.core import checks
from strands_robots.evaluation.references import parse_options, split_options
from strands_robots.simulation import SimEngine, create_simulation
from strands_robots.simulation.factory import load_backend


def create_engine(backend: str, options: Mapping[str, Any] | None, device: str | None = None) -> SimEngine:
    """`backend` is `NAME[:KEY=VALUE]`, and `options` override its own.

    `device` is the default of an engine that takes one. Any other runs where it does.
    """
    name, pairs = split_options(checks.name("backend", backend))
    chosen = parse_options(pairs)
    if options is not None:
        chosen |= checks.mapping("backend_options", options)
    if device and "device" in inspect.signature(load_backend(name)).parameters:
        chosen.setdefault("device", device)
    return create_simulation(name, **chosen)
