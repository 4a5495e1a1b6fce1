"""Plain facts about the parts of a model, which the loader reads from MuJoCo's and the rest of the toolkit uses."""

from __future__ import annotations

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


class Sizes(NamedTuple):
    """How many entries an entity has in each of a scene's arrays."""

    qpos: int = 0
    qvel: int = 0
    act: int = 0
    mocap: int = 0
    ctrl: int = 0
    bodies: int = 0
    joints: int = 0
