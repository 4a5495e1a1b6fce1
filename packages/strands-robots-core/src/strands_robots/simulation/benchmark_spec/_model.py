"""A spec file's keys, as typed models. The descriptions are what an editor shows."""

from __future__ import annotations

import math
from typing import Annotated, Any

from pydantic import Field, WithJsonSchema

from strands_robots.core import checks
from strands_robots.core.errors import ArgumentError
from strands_robots.core.fields import Check, Frequency, Model, Name, Number, Positive, Text
from strands_robots.simulation.benchmark_spec._parts import (
    CameraSpec,
    FilePath,
    LightSpec,
    ObjectSpec,
    Point,
    RobotSpec,
    TableSpec,
)
from strands_robots.simulation.entities import make_world
from strands_robots.simulation.lights import make_ambient, make_lights
from strands_robots.simulation.model_registry import canonical_name
from strands_robots.simulation.terrain import SUPPORTED_TERRAINS

MAX_STAGES = 64
MAX_STAGE_NAME_LENGTH = 64

Steps = Annotated[int, Check(checks.whole, minimum=1)]
Seconds = Annotated[float, Check(checks.number, 0, checks.MAX_COUNT, minimum=0)]
Clause = Annotated[Any, WithJsonSchema({"title": "clause"})]
"""The registry of predicates checks it, and `make_schema` puts their schema in this one's place."""


def _version(label: str, given: object) -> int | str:
    """YAML reads 1.10 as the number 1.1, so a version with a dot must be a string."""
    if isinstance(given, str):
        return checks.name(label, given)
    return checks.integer(f"{label} (a whole number, or text in quotes)", given, 0)


def _stage_name(label: str, given: object) -> str:
    """It goes in summaries and tables, so it is one short line."""
    name = checks.name(label, given)
    if not name.isprintable() or len(name) > MAX_STAGE_NAME_LENGTH:
        raise checks.refuse(label, f"at most {MAX_STAGE_NAME_LENGTH} printable characters", given)
    return name


def _variations(label: str, given: object) -> dict[str, Any]:
    from strands_robots.simulation.variations import check_variations

    return check_variations(checks.mapping(label, given))


class StageSpec(Model):
    """A step on the way to success."""

    noun = "stage"

    name: Annotated[str, Check(_stage_name, minLength=1, maxLength=MAX_STAGE_NAME_LENGTH)] = Field(
        description="What reports call it."
    )
    when: Clause = Field(description="The clause that reaches it, once the stage before it has been reached.")


class StartSpec(Model):
    """The robot's pose at the start of each episode. The keys apply in this order."""

    noun = "start"

    keyframe: Name | None = Field(None, description="A keyframe's name. `$home` is the robot's home pose.")
    joints: Annotated[dict[str, Number], Check(checks.mapping)] = Field(
        default_factory=dict,
        description="Positions in radians or metres, of the robot's, the scene's or an object's joints.",
    )
    joint_noise: Annotated[float, Check(checks.number, 0, math.pi, minimum=0)] = Field(
        0.0, description="Each driven joint is moved by a uniform draw of up to this much, in radians or metres."
    )


class BenchmarkSpec(Model):
    """A strands-robots benchmark."""

    noun = "benchmark"

    name: Name = Field(description="The file's name by default.")
    extends: Name | None = Field(None, description="A benchmark's name or a spec file, whose keys this one changes.")
    version: Annotated[int | str, Check(_version)] = Field(1, description="Reports carry it as `benchmark_version`.")
    instruction: Text = Field("", description="What the policy is told.")
    wordings: Annotated[list[Name], Check(checks.names)] = Field(
        default_factory=list, description="Other ways to say the instruction, for the variation `wording`."
    )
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
    scene: FilePath | None = Field(
        None, description="An MJCF or URDF file to put around the robot, relative to the spec."
    )
    robot: RobotSpec = Field(default_factory=lambda: RobotSpec.model_construct())
    table: TableSpec | None = Field(None, description="A table for the robot. `{}` is one of the usual size.")
    lights: Annotated[dict[str, LightSpec], Check(checks.mapping)] | None = Field(
        None, description="By name. They replace the world's or the scene's."
    )
    ambient: float | Point | None = Field(None, description="The light from all around: RGB or one level, 0 to 1.")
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
    stages: Annotated[list[StageSpec], Check(checks.sequence, maxItems=MAX_STAGES)] = Field(
        default_factory=list, description="They are reached in order and never lost, and give each episode's progress."
    )
    vary: Annotated[dict[str, Any], Check(_variations)] = Field(
        default_factory=dict, description="By key, such as `friction` or `cube.mass`: a value, or `[low, high]`."
    )

    @classmethod
    def check_together(cls, fields: dict[str, Any]) -> None:
        for steps, seconds in (("max_steps", "max_seconds"), ("hold_steps", "hold_seconds")):
            if steps in fields and seconds in fields:
                raise ArgumentError(f"Give {steps} or {seconds}, not both.")
        make_world(None, None, True, fields.get("terrain"), fields.get("difficulty", 1.0))
        if fields.get("ambient") is not None:
            make_ambient(fields["ambient"])

    def model_post_init(self, context: object) -> None:
        make_lights({name: {} for name in self.lights or ()})
        if self.table and "table" in self.objects:
            raise ArgumentError("The table is an object called 'table', so objects cannot have another.")
        if self.wordings and not self.instruction:
            raise ArgumentError("wordings are other ways to say the instruction, so give an instruction too.")
        self._check_stages()
        supported = [canonical_name(robot) for robot in self.supported_robots]
        if supported and canonical_name(self.default_robot) not in supported:
            raise ArgumentError(f"default_robot {self.default_robot!r} is not among supported_robots.")

    def _check_stages(self) -> None:
        names = [stage.name for stage in self.stages]
        if len(names) > MAX_STAGES:
            raise ArgumentError(f"A spec may have at most {MAX_STAGES} stages, not {len(names)}.")
        if repeated := [name for name in names if names.count(name) > 1]:
            raise ArgumentError(f"Two stages are called {repeated[0]!r}.")
