"""The factors of what passes between a policy and its robot: noise and latency."""

from __future__ import annotations

from strands_robots.simulation.variations._factor import Rule

RULES: list[Rule] = []
