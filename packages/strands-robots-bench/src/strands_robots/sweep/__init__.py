"""Finds how much change a policy survives: for each factor, the value at which its success halves."""

from strands_robots.sweep._function import sweep_benchmark

__all__ = ["sweep_benchmark"]
