"""The toolkit for rigid-body backends: the whole `SimEngine` contract over the `Physics` port."""

from strands_robots.engine._copies import WorldCopies
from strands_robots.engine._engine import PhysicsEngine
from strands_robots.engine._observations import RobotState

__all__ = ["PhysicsEngine", "RobotState", "WorldCopies"]
