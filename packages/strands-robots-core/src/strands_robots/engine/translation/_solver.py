"""The settings of PhysX's solver, which stand in for MuJoCo's own on every backend that runs it."""

from __future__ import annotations

from dataclasses import dataclass

from strands_robots.core import checks

MAX_DEPENETRATION_SPEED = 3.0
"""In m/s. Without a cap, a robot whose feet start in the floor is thrown over."""

CONTACT_OFFSET = 0.005
"""In metres, beyond a shape's margin. Two shapes get contacts once they are within the sum of their offsets."""

_MOST_ITERATIONS = 255
_FEWEST_BY_DEFAULT = 16
_ITERATIONS_PER_SECOND = 8000
"""A longer step needs more. With 16 in 5 ms, a 20 g peg sinks 7 mm into the SO-101's jaws, and turns there."""


def contact_offset(margin: float) -> float:
    """A shape's, in metres. PhysX needs it to be positive, and above the shape's rest offset, which is its margin."""
    return max(margin, 0.0) + CONTACT_OFFSET


@dataclass(frozen=True, kw_only=True)
class SolverSettings:
    """The defaults are those with which the built-in benchmarks pass on the PhysX backend.

    Args:
        solver: `pgs`, or `tgs`, which needs more iterations to hold a grasp.
        position_iterations: From 1 to 255. By default 8 for each millisecond of the timestep, and at least 16.
        velocity_iterations: From 0 to 255.
    """

    solver: str = "pgs"
    position_iterations: int | None = None
    velocity_iterations: int = 1

    def __post_init__(self) -> None:
        checks.choice("solver", self.solver, ("pgs", "tgs"))
        checks.optional(checks.integer, "position_iterations", self.position_iterations, 1, _MOST_ITERATIONS)
        checks.integer("velocity_iterations", self.velocity_iterations, 0, _MOST_ITERATIONS)

    def position_iterations_at(self, timestep: float) -> int:
        """How many to make in each step.

        Args:
            timestep: In seconds.
        """
        if self.position_iterations is not None:
            return int(self.position_iterations)
        return min(max(round(_ITERATIONS_PER_SECOND * timestep), _FEWEST_BY_DEFAULT), _MOST_ITERATIONS)
