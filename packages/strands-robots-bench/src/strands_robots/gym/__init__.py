"""Every benchmark as a Gymnasium environment. Importing this registers them. It needs bench's `gym` extra."""

from __future__ import annotations

import importlib.util

from strands_robots.core.errors import missing_package

if importlib.util.find_spec("gymnasium") is None:
    raise missing_package("strands_robots.gym", "strands-robots-bench[gym]")

from strands_robots.gym.registration import register_all
from strands_robots.gym.single import BenchmarkEnv
from strands_robots.gym.vector import BenchmarkVectorEnv

__all__ = ["BenchmarkEnv", "BenchmarkVectorEnv"]

register_all()
