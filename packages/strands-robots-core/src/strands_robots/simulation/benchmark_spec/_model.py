"""A spec file's keys, as typed models. The descriptions are what an editor shows."""

from __future__ import annotations

import math
from typing import Annotated, Any, Literal

from pydantic import Field, WithJsonSchema

from strands_robots.core import checks
from strands_robots.core.errors import ArgumentError
from strands_robots.core.fields import Check, Frequency, Model, Name, Number, Positive, Text
from strands_robots.simulation.cameras import make_camera
from strands_robots.simulation.entities import SHAPES, make_object, make_world
from strands_robots.simulation.model_registry import canonical_name
from strands_robots.simulation.terrain import SUPPORTED_TERRAINS

FRAMES = ("world", "workspace")

Frame = Annotated[Literal["world", "workspace"], Check(checks.choice, FRAMES)]
Interval = Annotated[tuple[float, float], Check(checks.interval)]
Steps = Annotated[int, Check(checks.whole, minimum=1)]
Seconds = Annotated[float, Check(checks.number, 0, checks.MAX_COUNT, minimum=0)]
FilePath = Annotated[str, Check(lambda label, value: str(checks.path(label, value)))]
Point = Annotated[list[float], Field(min_length=3, max_length=3)]
Clause = Annotated[Any, WithJsonSchema({"title": "clause"})]
"""The registry of predicates checks it, and `make_schema` puts their schema in this one's place."""


def _version(label: str, given: object) -> int | str:
    """YAML reads 1.10 as the number 1.1, so a version with a dot must be a string."""
    if isinstance(given, str):
        return checks.name(label, given)
    return checks.integer(f"{label} (a whole number, or text in quotes)", given, 0)


def _without(fields: dict[str, Any], *keys: str) -> dict[str, Any]:
    return {key: value for key, value in fields.items() if key not in keys}


class Ranges(Model):
    """Uniform ranges, each `[low, high]`, that are added to an object's pose in each episode."""

    noun = "randomize"

    x: Interval | None = Field(None, description="In metres.")
    y: Interval | None = Field(None, description="In metres.")
    z: Interval | None = Field(None, description="In metres.")
    yaw: Interval | None = Field(None, description="In radians.")


class ObjectSpec(Model):
    """The arguments of `add_object`, and where each episode puts the object."""

    noun = "object"

    shape: str = Field("box", json_schema_extra={"enum": list(SHAPES)})
    position: Point | None = Field(None, description="Of its centre, in metres.")
    orientation: list[float] | None = Field(None, min_length=4, max_length=4, description="A wxyz quaternion.")
    size: list[float] | None = Field(None, min_length=1, max_length=3, description="The full extents, in metres.")
    color: list[float] | None = Field(None, min_length=3, max_length=4, description="RGB or RGBA, from 0 to 1.")
    mass: float = Field(0.1, description="In kilograms.")
    is_static: bool | None = Field(None, description="Whether it stays where it is put.")
    mesh_path: FilePath | None = Field(None, description="For the shape `mesh`. It is relative to the spec.")
    material: dict[str, Any] | None = Field(None, description="A `texture` file or a `builtin` pattern.")
    collides: bool = Field(True, description="False makes a marker, which is only seen.")
    relative_to: Frame = Field("world", description="`workspace` is the floor area that the arm reaches well.")
    randomize: Ranges = Field(default_factory=lambda: Ranges.model_construct())

    @classmethod
    def check_together(cls, fields: dict[str, Any]) -> None:
        make_object("object", **_without(fields, "relative_to", "randomize"))

    def arguments(self) -> dict[str, Any]:
        """For `add_object`: only those that the file gives, since not every engine takes them all."""
        return self.model_dump(exclude_unset=True, exclude={"relative_to", "randomize"})


class CameraSpec(Model):
    """The arguments of `add_camera`."""

    noun = "camera"

    position: Point | None = Field(None, description="In metres.")
    target: Point | None = Field(None, description="The point that it looks at, in metres.")
    fov: float = Field(60.0, description="The vertical field of view, in degrees.")
    width: int = Field(640, description="In pixels.")
    height: int = Field(480, description="In pixels.")
    parent_body: str | None = Field(None, description="A body that carries it. The points are then in that frame.")
    relative_to: Frame = Field("world", description="`workspace` is the floor area that the arm reaches well.")

    @classmethod
    def check_together(cls, fields: dict[str, Any]) -> None:
        if "relative_to" in fields and "parent_body" in fields:
            raise ArgumentError("Give relative_to or parent_body, not both.")
        make_camera("camera", **_without(fields, "relative_to"))


class StartSpec(Model):
    """The robot's pose at the start of each episode. The keys apply in this order."""

    noun = "start"

    keyframe: Name | None = Field(None, description="A keyframe's name. `$home` is the robot's home pose.")
    joints: Annotated[dict[str, Number], Check(checks.mapping)] = Field(
        default_factory=dict, description="Positions in radians or metres, of the robot's joints or the scene's."
    )
    joint_noise: Annotated[float, Check(checks.number, 0, math.pi, minimum=0)] = Field(
        0.0, description="Each driven joint is moved by a uniform draw of up to this much, in radians or metres."
    )


class BenchmarkSpec(Model):
    """A strands-robots benchmark."""

    noun = "benchmark"

    name: Name = Field(description="The file's name by default.")
    version: Annotated[int | str, Check(_version)] = Field(1, description="Reports carry it as `benchmark_version`.")
    instruction: Text = Field("", description="What the policy is told.")
    goal: Annotated[dict[str, Any], Check(checks.mapping)] = Field(
        default_factory=dict, description="The keywords that the policy gets."
    )
    default_robot: Name = Field(description="The robot to add to a world that has none.")
    supported_robots: Annotated[list[str], Check(checks.names)] = Field(
        default_factory=list, description="The only robots that are allowed. By default any is."
    )
    max_steps: Steps = Field(300, description="The time limit in control steps.")
    max_seconds: Positive | None = Field(None, description="The time limit in seconds, which holds at any rate.")
    control_frequency: Frequency | None = Field(None, description="In Hz, unless the caller gives one. 50 by default.")
    scene: FilePath | None = Field(None, description="An MJCF file to put around the robot, relative to the spec.")
    terrain: str | None = Field(None, json_schema_extra={"enum": [*SUPPORTED_TERRAINS, None]})
    difficulty: float = Field(1.0, description="It scales the terrain's height.")
    objects: Annotated[dict[str, ObjectSpec], Check(checks.mapping)] = Field(default_factory=dict)
    cameras: Annotated[dict[str, CameraSpec], Check(checks.mapping)] = Field(default_factory=dict)
    start: StartSpec = Field(default_factory=lambda: StartSpec.model_construct())
    success: Clause = Field(None, description="The clause that wins an episode.")
    hold_steps: Steps = Field(1, description="On how many steps in a row success must hold.")
    hold_seconds: Seconds = Field(0.0, description="For how many seconds success must hold.")
    failure: Clause = Field(None, description="The clause that loses an episode. It is checked first.")
    dense_reward: Annotated[list[Clause], Check(checks.sequence)] = Field(
        default_factory=list, description="Reward terms, which are summed on each step."
    )

    @classmethod
    def check_together(cls, fields: dict[str, Any]) -> None:
        for steps, seconds in (("max_steps", "max_seconds"), ("hold_steps", "hold_seconds")):
            if steps in fields and seconds in fields:
                raise ArgumentError(f"Give {steps} or {seconds}, not both.")
        make_world(None, None, True, fields.get("terrain"), fields.get("difficulty", 1.0))

    def model_post_init(self, context: object) -> None:
        supported = [canonical_name(robot) for robot in self.supported_robots]
        if supported and canonical_name(self.default_robot) not in supported:
            raise ArgumentError(f"default_robot {self.default_robot!r} is not among supported_robots.")
