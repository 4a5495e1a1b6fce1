"""Plain facts about the parts of a model, which the loader reads from MuJoCo's and the rest of the toolkit uses."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Literal, NamedTuple

from strands_robots.core.rotations import Floats


class Joint(NamedTuple):
    """A joint, and where its coordinates start in its entity's own `qpos` and `qvel`."""

    name: str
    kind: Literal["free", "ball", "scalar"]
    qpos: int
    qvel: int
    limits: tuple[float, float] | None = None
    turns: bool = False
    """Whether it is a hinge."""


class Keyframe(NamedTuple):
    """A pose in the robot's own frame. `ctrl` is None where the servos should just hold it."""

    qpos: Floats
    ctrl: Floats | None = None
    act: Floats | None = None
    qvel: Floats | None = None
    mocap: Floats | None = None
    """Each mocap body's position and quaternion. None leaves them where they are."""


class Coupling(NamedTuple):
    """A joint that follows another: each counts from its reference, and the follower is a polynomial of the leader."""

    follower: str
    leader: str
    coefficients: tuple[float, ...]
    """From the constant up."""
    follower_reference: float
    leader_reference: float

    def solve(self, known: Mapping[str, float]) -> tuple[str, float] | None:
        """One of its joints and that one's position, if only the other's is known and that decides it."""
        if self.leader in known and self.follower not in known:
            lead = known[self.leader] - self.leader_reference
            return self.follower, self.follower_reference + sum(c * lead**n for n, c in enumerate(self.coefficients))
        constant, slope, *higher = self.coefficients
        if self.follower in known and self.leader not in known and slope and not any(higher):
            lead = (known[self.follower] - self.follower_reference - constant) / slope
            return self.leader, self.leader_reference + lead
        return None


class Sizes(NamedTuple):
    """How many entries an entity has in each of a scene's arrays."""

    qpos: int = 0
    qvel: int = 0
    act: int = 0
    mocap: int = 0
    ctrl: int = 0
    bodies: int = 0
    joints: int = 0
