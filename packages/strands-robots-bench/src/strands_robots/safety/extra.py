"""The check for the `rl` extra."""

from __future__ import annotations

import importlib.util

from strands_robots.core.errors import missing_package


def require_rl(feature: str) -> None:
    """Raise with the install command unless the extra is there."""
    if not all(map(importlib.util.find_spec, ("stable_baselines3", "gymnasium"))):
        raise missing_package(feature, "strands-robots-bench[rl]")
