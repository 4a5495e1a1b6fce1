"""Reads the joint drives that a policy's file asks for."""

from __future__ import annotations

from collections.abc import Collection

from strands_robots.core import checks
from strands_robots.core.datafile import located
from strands_robots.policies import PDGains


def read_drives(label: str, value: object, actuators: Collection[str]) -> dict[str, PDGains]:
    """From a mapping of some of these action keys to the fields of `PDGains`."""
    drives = {}
    for key, entry in checks.mapping(label, value, actuators).items():
        with located(f"{label}: {key}"):
            gains = checks.mapping("The drive", entry, ("kp", "kd", "effort_limit", "clamps_target"), ("kp", "kd"))
            drives[key] = PDGains(**gains)
    return drives
