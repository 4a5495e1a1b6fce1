"""An environment's observation, in each of the forms that its options can ask for."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from strands_robots.core.errors import ArgumentError, StateError
from strands_robots.gym.cameras import Size, free_picture
from strands_robots.gym.objects import Objects
from strands_robots.gym.setting import LEROBOT, Setting
from strands_robots.gym.trees import row_of, space_of
from strands_robots.simulation.cameras import DEFAULT_CAMERA
from strands_robots.simulation.datasets import BASE_COLUMNS
from strands_robots.simulation.env import (
    Copies,
    Env,
    EpisodeStart,
    LazyImage,
    ObservationSpec,
    draw_together,
    lazy_images,
    without,
)
from strands_robots.simulation.predicates import StateView

ROBOT_ALONE = ObservationSpec()
_WITH_IMAGES = ObservationSpec(images=True)
_STATE = "state"
_OBJECTS = "objects"


class Observer:
    """Observes some of an `Env`'s environments, with a row for each. Making one draws nothing.

    This form is one vector, of the robot's state and then the objects'.
    """

    def __init__(self, setting: Setting, env: Env, starts: Mapping[int, EpisodeStart]) -> None:
        self._starts = starts
        self._setting = setting
        self._env = env
        self.objects = Objects(setting.sim)
        self._cameras = setting.bound.cameras if setting.bound else {}
        self._sources = {camera.source for camera in self._cameras.values()}
        self._unread = setting.robot.cameras.keys() - self._sources
        self._free_size = setting.free_camera_size

    def space(self) -> Any:
        """That of one environment. It follows from environment 0, which is in a start."""
        sizes = {camera.source: (camera.width, camera.height) for camera in self._cameras.values()}
        if self._free_size:
            sizes[DEFAULT_CAMERA] = self._free_size
        blanks = {key: np.zeros((1, height, width, 3), np.uint8) for key, (width, height) in sizes.items()}
        first = np.arange(1)
        return space_of(row_of(self._arrange(self._sense(first, ROBOT_ALONE) | blanks, first), 0))

    def observe(self, rows: Any) -> Any:
        """New arrays."""
        sensed = self._sense(rows, _WITH_IMAGES if self._cameras else ROBOT_ALONE)
        for camera in self._cameras.values():
            if camera.source not in sensed:
                raise StateError(f"The engine cannot draw the camera {camera.view!r}. Its log says why.")
        if size := self._free_size:
            pictures = [self._free_picture(row, size) for row in rows.tolist()]
            draw_together(pictures)
            sensed[DEFAULT_CAMERA] = np.stack([picture.read() for picture in pictures])
        return self._arrange(sensed, rows)

    def _free_picture(self, row: int, size: Size) -> LazyImage:
        return free_picture(self._setting.host, self._env.worlds, row, self._starts[row], size, for_policy=True)

    def _sense(self, rows: Any, spec: ObservationSpec) -> dict[str, Any]:
        """The robot's own observation, with no image that is not asked for."""
        if isinstance(self._env.worlds, Copies):
            return self._drawn(self._env.observe_batch(rows, spec))
        one = self._drawn(self._env.observe(0, spec))  # only this lets a Python benchmark add to it
        return {key: array[None] for key, value in one.items() if (array := np.asarray(value)).dtype.kind in "fiub"}

    def _drawn(self, observation: dict[str, Any]) -> dict[str, Any]:
        """The images of all cameras and environments are drawn in one call."""
        if not self._cameras:
            return observation
        draw_together(image for key, image in lazy_images(observation).items() if key in self._sources)
        return without(observation, self._unread)

    def _arrange(self, sensed: dict[str, Any], rows: Any) -> Any:
        return _side_by_side([*sensed.values(), self._read_objects(self.objects.read, rows)])

    def _read_objects(self, reader: Callable[[StateView], list[Any]], rows: Any) -> Any:
        if not self.objects.names:
            return np.zeros((len(rows), 0), np.float32)
        if self._env.sensors:
            return np.array([self.objects.sense(self._env, row, reader) for row in rows.tolist()], np.float32)
        values = np.array(self._env.worlds.read_bodies(None, reader), np.float32)
        return values.reshape(len(values), -1).T[rows]

    def _images(self, sensed: Mapping[str, Any]) -> dict[str, Any]:
        images = {key: camera.fit(sensed[camera.source]) for key, camera in self._cameras.items()}
        return images | self._free_image(sensed)

    def _free_image(self, sensed: Mapping[str, Any]) -> dict[str, Any]:
        return {DEFAULT_CAMERA: sensed[DEFAULT_CAMERA]} if self._free_size else {}


class CameraObserver(Observer):
    """The robot's state, the objects' and the images, each under its key."""

    def __init__(self, setting: Setting, env: Env, starts: Mapping[int, EpisodeStart]) -> None:
        super().__init__(setting, env, starts)
        if taken := sorted(self._cameras.keys() & {_STATE, _OBJECTS}):
            raise ArgumentError(f"A camera named {taken[0]!r} would hide the observation of that name.")

    def _arrange(self, sensed: dict[str, Any], rows: Any) -> Any:
        images = {*self._sources, *self._free_image(sensed)}
        observation = {_STATE: _side_by_side(value for key, value in sensed.items() if key not in images)}
        if self.objects.names:
            observation[_OBJECTS] = self._read_objects(self.objects.read, rows)
        return observation | self._images(sensed)


class InterfaceObserver(Observer):
    """The interface's own keys. It leaves out the instruction, since few learners take a space of text."""

    def _arrange(self, sensed: dict[str, Any], rows: Any) -> Any:
        bound = self._setting.bound
        assert bound
        seen = bound.observe(sensed, "")
        seen.pop(bound.interface.instruction_key or "", None)
        arrays = {key: value if key in self._cameras else np.array(value, np.float32) for key, value in seen.items()}
        return arrays | self._free_image(sensed)


class LeRobotObserver(Observer):
    """The features of a recorded dataset, under the keys that LeRobot's environments have for them."""

    def _arrange(self, sensed: dict[str, Any], rows: Any) -> Any:
        observation: dict[str, Any] = {}
        if images := self._images(sensed):
            names = {key: camera.name for key, camera in self._cameras.items()}
            observation["pixels"] = {names.get(key, key): image for key, image in images.items()}
        if state := self._state(sensed):
            observation["agent_pos"] = _side_by_side(state)
        if self.objects.names:
            observation["environment_state"] = self._read_objects(self.objects.read_as_recorded, rows)
        return observation

    def _state(self, sensed: dict[str, Any]) -> list[Any]:
        bound = self._setting.bound
        if bound and bound.interface.state is not None:
            return [bound.state(sensed)] if bound.state_columns else []
        robot = self._setting.robot
        joints = [a.joint or a.key for a in robot.actuators] if robot.joints is None else robot.joints
        return [sensed[key] for key in (*joints, *(BASE_COLUMNS if robot.floating_base else ()))]


def _side_by_side(arrays: Iterable[Any]) -> Any:
    """One row of float32 for each environment."""
    return np.concatenate([array.reshape(len(array), -1) for array in arrays if array.size], axis=1, dtype=np.float32)


def observer_for(setting: Setting, env: Env, starts: Mapping[int, EpisodeStart]) -> Observer:
    """That which the options ask for. The caller keeps `starts` up to date."""
    if setting.options.format == LEROBOT:
        return LeRobotObserver(setting, env, starts)
    if setting.options.interface is not None:
        return InterfaceObserver(setting, env, starts)
    kind = CameraObserver if setting.bound or setting.free_camera_size else Observer
    return kind(setting, env, starts)
