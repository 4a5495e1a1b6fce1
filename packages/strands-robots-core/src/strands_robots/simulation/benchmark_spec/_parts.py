"""The things that a spec puts in a world, as typed models. The descriptions are what an editor shows."""

from __future__ import annotations

from typing import Annotated, Any, Literal

from pydantic import Field

from strands_robots.core import checks
from strands_robots.core.errors import ArgumentError
from strands_robots.core.fields import Check, Model, Positive
from strands_robots.simulation.cameras import make_camera
from strands_robots.simulation.entities import SHAPES, make_object
from strands_robots.simulation.frames import FRAMES
from strands_robots.simulation.lights import make_light
from strands_robots.simulation.views import STANDARD_VIEWS

Frame = Annotated[Literal["world", "workspace"], Check(checks.choice, FRAMES)]
Interval = Annotated[tuple[float, float], Check(checks.interval)]
FilePath = Annotated[str, Check(lambda label, value: str(checks.path(label, value)))]
Point = Annotated[list[float], Field(min_length=3, max_length=3), Check(checks.vector, 3)]
Pair = Annotated[list[float], Field(min_length=2, max_length=2), Check(checks.vector, 2)]
Quaternion = Annotated[list[float], Field(min_length=4, max_length=4)]
Color = Annotated[list[float], Field(min_length=3, max_length=4)]

_FRAME = "`workspace` is the area of the floor or the table that the arm reaches well."


def _without(fields: dict[str, Any], *keys: str) -> dict[str, Any]:
    return {key: value for key, value in fields.items() if key not in keys}


class Ranges(Model):
    """Uniform ranges, each `[low, high]`, that are added to an object's pose in each episode."""

    noun = "randomize"

    x: Interval | None = Field(None, description="In metres.")
    y: Interval | None = Field(None, description="In metres.")
    z: Interval | None = Field(None, description="In metres.")
    yaw: Interval | None = Field(None, description="In radians.")
    clearance: Positive | None = Field(
        None, description="The radius in metres of a circle around it. No two objects' circles overlap at the start."
    )


class ObjectSpec(Model):
    """The arguments of `add_object`, and where each episode puts the object."""

    noun = "object"

    shape: str = Field("box", json_schema_extra={"enum": list(SHAPES)})
    position: Point | None = Field(None, description="Of its centre, in metres.")
    orientation: Quaternion | None = Field(None, description="A wxyz quaternion.")
    size: list[float] | None = Field(None, min_length=1, max_length=3, description="The full extents, in metres.")
    color: Color | None = Field(None, description="RGB or RGBA, from 0 to 1.")
    mass: float = Field(0.1, description="In kilograms. A model has its file's by default.")
    is_static: bool | None = Field(None, description="Whether it stays where it is put.")
    mesh_path: FilePath | None = Field(None, description="For the shape `mesh`. It is relative to the spec.")
    material: dict[str, Any] | None = Field(None, description="A `texture` file or a `builtin` pattern.")
    collides: bool = Field(True, description="False makes a marker, which is only seen.")
    model_path: FilePath | None = Field(None, description="An MJCF or URDF file, relative to the spec.")
    friction: float | None = Field(None, description="The sliding friction of its contacts.")
    scale: float | None = Field(None, description="What a mesh file's coordinates are multiplied by.")
    convex_hull: bool = Field(False, description="Whether a concave mesh collides as its convex hull.")
    relative_to: Frame = Field("world", description=_FRAME)
    randomize: Ranges = Field(default_factory=lambda: Ranges.model_construct())

    @classmethod
    def check_together(cls, fields: dict[str, Any]) -> None:
        make_object("object", **_without(fields, "relative_to", "randomize"))

    def arguments(self) -> dict[str, Any]:
        """For `add_object`: only those that the file gives, since not every engine takes them all."""
        return self.model_dump(exclude_unset=True, exclude={"relative_to", "randomize"})


class CameraSpec(Model):
    """The arguments of `add_camera`; or a standard `view` and its size."""

    noun = "camera"

    view: str | None = Field(
        None,
        description="One of the arm's standard views, in place of a pose and a field of view.",
        json_schema_extra={"enum": [*STANDARD_VIEWS, None]},
    )
    position: Point | None = Field(None, description="In metres.")
    target: Point | None = Field(None, description="The point that it looks at, in metres.")
    fov: float = Field(60.0, description="The vertical field of view, in degrees.")
    width: int = Field(640, description="In pixels.")
    height: int = Field(480, description="In pixels.")
    parent_body: str | None = Field(None, description="A body or a site that carries it, and whose frame it is in.")
    up: Point | None = Field(None, description="The direction that is up in its image. By default z.")
    orientation: Quaternion | None = Field(None, description="In place of a target. It looks along -z, with y up.")
    relative_to: Frame = Field("world", description=_FRAME)

    @classmethod
    def check_together(cls, fields: dict[str, Any]) -> None:
        if "relative_to" in fields and "parent_body" in fields:
            raise ArgumentError("Give relative_to or parent_body, not both.")
        if fields.get("view") is not None:
            checks.choice("view", fields["view"], STANDARD_VIEWS)
            if posed := _without(fields, "view", "width", "height"):
                raise ArgumentError(f"A standard view takes only width and height, not {', '.join(posed)}.")
        make_camera("camera", **_without(fields, "view", "relative_to"))


class LightSpec(Model):
    """One light, as `set_lights` takes it."""

    noun = "light"

    kind: Literal["directional", "spot", "point"] = "directional"
    position: Point | None = Field(None, description="In metres.")
    direction: Point | None = Field(None, description="The way that it shines. By default straight down.")
    target: Point | None = Field(None, description="The point that it shines at, in place of a direction.")
    color: float | Point | None = Field(None, description="RGB or one level, from 0 to 1.")
    shadows: bool | None = Field(None, description="Whether it casts them, where they are drawn.")
    cutoff: float | None = Field(None, description="Half the angle of a spot's cone, in degrees.")
    relative_to: Frame = Field("world", description=_FRAME)

    @classmethod
    def check_together(cls, fields: dict[str, Any]) -> None:
        make_light("light", **_without(fields, "relative_to"))


class RobotSpec(Model):
    """Where the robot stands. By default it stays where it is, or goes on the table."""

    noun = "robot"

    position: Point | None = Field(None, description="Of its base, in metres.")
    orientation: Annotated[Quaternion, Check(checks.quaternion)] | None = Field(None, description="A wxyz quaternion.")


class TableSpec(Model):
    """A static block called `table`."""

    noun = "table"

    size: Pair = Field([1.2, 1.0], description="Its length, the way that the arm works, and its width, in metres.")
    height: Positive = Field(0.75, description="Of its top above the ground, in metres.")
    position: Pair | None = Field(None, description="The x and y of its middle. By default it is under the robot.")
    color: Color | None = Field(None, description="RGB or RGBA, from 0 to 1.")
    material: dict[str, Any] | None = Field(None, description="A `texture` file or a `builtin` pattern.")
    friction: float | None = Field(None, description="The sliding friction of its contacts.")

    @classmethod
    def check_together(cls, fields: dict[str, Any]) -> None:
        make_object("table", is_static=True, **_without(fields, "size", "height", "position"))
