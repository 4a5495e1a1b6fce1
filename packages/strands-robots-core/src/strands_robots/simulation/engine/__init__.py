"""The whole `SimEngine` contract over the `Physics` port."""

from strands_robots.simulation.engine.batch import BatchMembers
from strands_robots.simulation.engine.cameras import CameraMembers
from strands_robots.simulation.engine.control import ControlMembers
from strands_robots.simulation.engine.objects import ObjectMembers
from strands_robots.simulation.engine.queries import QueryMembers
from strands_robots.simulation.engine.robots import RobotMembers

__all__ = ["PhysicsEngine"]


class PhysicsEngine(RobotMembers, ObjectMembers, ControlMembers, CameraMembers, QueryMembers, BatchMembers):
    """A rigid-body backend. A subclass writes `build_physics`; checks, names, locks and results are done here.

    With `num_envs` above 1 every copy steps together, and all members but the `*_batch` ones and
    `reset_envs` address environment 0.
    """
