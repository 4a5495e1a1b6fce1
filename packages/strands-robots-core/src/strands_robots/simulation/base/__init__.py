"""The contract that every backend implements."""

from strands_robots.simulation.base.engine import SimEngine

__all__ = ["SimEngine"]
