"""Drivers for the Isaac backend's worker that need no Isaac Sim. They are never shipped."""

import os
from pathlib import Path

from strands_robots.backends.isaac import IsaacSimEngine

os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [str(Path(__file__).parents[1]), os.environ.get("PYTHONPATH")]))


class UsdEngine(IsaacSimEngine):
    """The Isaac backend, with Newton's USD importer where Kit would be."""

    _DRIVER = "isaac_drivers.usd:UsdDriver"


class NullEngine(IsaacSimEngine):
    """The Isaac backend with no physics behind it."""

    _DRIVER = "isaac_drivers.null:NullDriver"
