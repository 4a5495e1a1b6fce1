"""Lets LeRobot's commands run the benchmarks, as the environment type `strands_robots`.

They import this package when they are given `--env.discover_packages_path=strands_robots.gym.lerobot`.
"""

from __future__ import annotations

from strands_robots.recording import require_lerobot

require_lerobot("strands_robots.gym.lerobot")
