"""Matches a checkpoint's inputs and outputs to a robot."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from strands_robots.core.errors import ArgumentError, StateError
from strands_robots.policies import Observation, RobotDescription
from strands_robots.simulation.datasets import (
    ACTION,
    BASE_COLUMNS,
    ENVIRONMENT,
    POSE_COLUMNS,
    STATE,
    columns_of,
    image_key,
)

_Source = tuple[str, int | None]
"""An observation's key, and the index in it if it is a vector."""

_CURE = (
    "Name the dataset that it was trained on with dataset=; or give state_keys, environment_keys, action_keys or "
    "cameras; or pass positional=true to bind by order."
)


def _state_sources(robot: RobotDescription) -> dict[str, _Source]:
    """In the order of a recording's columns."""
    joints = [a.joint or a.key for a in robot.actuators] if robot.joints is None else robot.joints
    return {**{joint: (joint, None) for joint in joints}, **(columns_of(BASE_COLUMNS) if robot.floating_base else {})}


def _pose_source(name: str) -> _Source | None:
    vector, _, axis = name.rpartition(".")
    body, _, key = vector.rpartition(".")
    known = body and key in POSE_COLUMNS and axis in list(POSE_COLUMNS[key])
    return (f"body.{body}.{key}", POSE_COLUMNS[key].index(axis)) if known else None


class Binding:
    """Making one raises, with every key that does not fit. `shapes` has the checkpoint's features."""

    def __init__(
        self,
        shapes: Mapping[str, tuple[int, ...]],
        names: Mapping[str, Sequence[str]],
        cameras: Mapping[str, str],
        robot: RobotDescription,
        *,
        positional: bool,
        stretch: bool,
    ) -> None:
        self._shapes = shapes
        self._names = names
        self._positional = positional
        self._stretch = stretch
        self._faults: list[str] = []
        self.by_position = False
        self.actions = self._match(ACTION, [actuator.key for actuator in robot.actuators])
        self._vectors: dict[str, list[_Source]] = {}
        for key in (key for key, shape in shapes.items() if len(shape) != 3 and key != ACTION):
            if key == STATE:
                sources = _state_sources(robot)
            elif key == ENVIRONMENT:
                sources = {name: source for name in names.get(key, ()) if (source := _pose_source(name))}
            else:
                self._faults.append(f"no observation gives {key}")
                continue
            self._vectors[key] = [sources[name] for name in self._match(key, list(sources))]
        poses = (key for key, _ in self._vectors.get(ENVIRONMENT, ()))
        self.bodies = list(dict.fromkeys(key.removeprefix("body.").rpartition(".")[0] for key in poses))
        self.cameras = self._match_cameras(cameras, robot.cameras)
        self.keys = {*(key for sources in self._vectors.values() for key, _ in sources), *self.cameras.values()}
        """Those of an observation that `inputs` reads."""
        if self._faults:
            raise ArgumentError(f"The checkpoint does not fit {robot.name!r}: {'; '.join(self._faults)}. {_CURE}")

    def _match(self, key: str, available: list[str]) -> list[str]:
        """The robot's name for each of a vector's values."""
        [width] = self._shapes[key]
        names = list(self._names.get(key, ()))
        missing = [name for name in names if name not in available]
        if len(names) == width and not missing:
            return names
        if self._positional and len(available) == width:
            self.by_position = True
            return available
        named = f"{key} needs {', '.join(missing)}" if missing else f"{key} has {width} values and {len(names)} names"
        self._faults.append(f"{named}, and the robot has {', '.join(available) or 'none'}")
        return []

    def _match_cameras(self, chosen: Mapping[str, str], present: Mapping[str, tuple[int, int]]) -> dict[str, str]:
        images = [key for key, shape in self._shapes.items() if len(shape) == 3]
        named = {image_key(name): name for name in present}
        for image, name in chosen.items():
            named[image if image in images else image_key(image)] = name
        bound = {key: named[key] for key in images if named.get(key) in present}
        spare = [name for name in present if name not in bound.values()] if self._positional else []
        for key in images:
            if key not in bound and spare:
                bound[key] = spare.pop(0)
                self.by_position = True
            if key not in bound:
                self._faults.append(f"{key} needs a camera, and the robot sees {', '.join(present) or 'none'}")
                continue
            (height, width) = present[bound[key]]
            (_, rows, columns) = self._shapes[key]
            if height * columns != width * rows and not self._stretch:
                self._faults.append(
                    f"{key} is {columns} by {rows}, and {bound[key]!r} has another shape: {width} by {height} "
                    "(pass stretch=true if it was trained on stretched frames)"
                )
        return bound

    def inputs(self, observations: Observation) -> dict[str, Any]:
        """The checkpoint's inputs, from observations with a leading environment axis."""
        try:
            vectors = {
                key: np.stack([observations[k] if i is None else observations[k][:, i] for k, i in sources], axis=1)
                for key, sources in self._vectors.items()
            }
            return vectors | {key: observations[name] for key, name in self.cameras.items()}
        except KeyError as error:
            raise StateError(f"The checkpoint needs {error}, which the observation lacks.") from None
