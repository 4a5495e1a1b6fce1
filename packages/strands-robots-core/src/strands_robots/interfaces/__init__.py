"""Interfaces: how a policy sees and drives a robot, as data."""

from strands_robots.interfaces._bound import BoundInterface
from strands_robots.interfaces._cameras import InterfaceCamera
from strands_robots.interfaces._controller import Controller
from strands_robots.interfaces._loading import InterfaceLike, list_interfaces, load_interface
from strands_robots.interfaces._model import Interface, Term

__all__ = [
    "BoundInterface",
    "Controller",
    "Interface",
    "InterfaceCamera",
    "InterfaceLike",
    "Term",
    "list_interfaces",
    "load_interface",
]
