"""Interfaces: how a policy sees and drives a robot, as data."""

from strands_robots.interfaces._bound import BoundInterface
from strands_robots.interfaces._cameras import InterfaceCamera
from strands_robots.interfaces._controller import Controller
from strands_robots.interfaces._loading import InterfaceLike, list_interfaces, load_interface
from strands_robots.interfaces._model import Interface, Term
from strands_robots.interfaces._moves import GripperMove, ToolMove
from strands_robots.interfaces._tool_goal import ToolGoal

__all__ = [
    "BoundInterface",
    "Controller",
    "GripperMove",
    "Interface",
    "InterfaceCamera",
    "InterfaceLike",
    "Term",
    "ToolGoal",
    "ToolMove",
    "list_interfaces",
    "load_interface",
]
