"""The embodiments whose keys GR00T's own clients give a meaning: LIBERO, DROID and the SO-100."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import Any, ClassVar

import numpy as np

from strands_robots.core import rotations
from strands_robots.core.rotations import Floats
from strands_robots.interfaces import Interface, load_interface
from strands_robots.providers.servers.address import Server
from strands_robots.providers.servers.layout import Layout, Reader

_POSE = ("x", "y", "z", "roll", "pitch", "yaw")
_MOTORS = ["shoulder_pan.pos", "shoulder_lift.pos", "elbow_flex.pos", "wrist_flex.pos", "wrist_roll.pos"]
_JOINTS = "observation/joint_position"
_PANDA_LINKS = (
    (0.0, 0.333, 0),
    (0.0, 0.0, -1),
    (0.0, 0.316, 1),
    (0.0825, 0.0, 1),
    (-0.0825, 0.384, -1),
    (0.0, 0.0, 1),
    (0.088, 0.107, 1),
)
"""Franka's modified Denavit-Hartenberg table up to the flange: a and d in metres, and alpha in quarter turns."""
_DROID_AXES = np.array([[0, 0, -1], [-1, 0, 0], [0, 1, 0]])
"""GR00T's client turns the flange's frame by this."""


class Embodiment:
    """How some of a server's keys map to a layout. This one knows no keys, so they all go by their names."""

    KEYS: ClassVar[frozenset[str]] = frozenset()
    """Those of the state, and those of the action."""
    OPTIONAL: ClassVar[frozenset[str]] = frozenset()
    CAMERAS: ClassVar[frozenset[str]] = frozenset()
    """With these too, a server is taken to be of the embodiment even if no interface is given."""
    INTERFACES: ClassVar[str] = ""
    """Those that it goes with, for a message."""

    follows_each_step = False
    """Whether `finish` needs the observation of each action's own step."""

    def __init__(self, server: Server, layout: Layout) -> None:
        self.server = server
        self.layout = layout

    @classmethod
    def declared_interface(cls) -> Interface | None:
        """As GR00T's own client runs it."""
        return None

    def fits(self) -> bool:
        """Whether the layout is one of its interfaces."""
        return True

    def state(self) -> dict[str, Reader]:
        """By the server's key."""
        return {}

    def actions(self) -> dict[str, list[str]]:
        """Our columns, by the server's key."""
        return {}

    def finish(self, actions: Floats, observation: Mapping[str, Any]) -> Floats:
        """The server's values as our columns mean them."""
        return actions

    def _has_terms_of(self, preset: Interface | None) -> bool:
        ours = self.layout.interface
        if ours is None or preset is None:
            return False
        terms = {"state", "action", "tool"}
        return ours.model_dump(include=terms) == preset.model_dump(include=terms)


class Libero(Embodiment):
    """Its roll, pitch and yaw are a rotation vector. Its gripper's action is 1 for open and 0 for closed."""

    KEYS = frozenset({*_POSE, "gripper"})
    CAMERAS = frozenset({"image", "wrist_image"})
    INTERFACES = "libero"

    @classmethod
    def declared_interface(cls) -> Interface:
        return _with_cameras("libero", {}, width=256, height=256)

    def fits(self) -> bool:
        return self._has_terms_of(load_interface("libero"))

    def state(self) -> dict[str, Reader]:
        [columns] = self.layout.state.values()
        return {key: self.layout.reader(names) for key, names in _pose_and_gripper(columns).items()}

    def actions(self) -> dict[str, list[str]]:
        return _pose_and_gripper(self.layout.actions)

    def finish(self, actions: Floats, observation: Mapping[str, Any]) -> Floats:
        if actions[:, -1].min() < -0.5:
            raise self.server.error(
                f"sent {actions[:, -1].min():.3g} for the gripper, which in GR00T's LIBERO data runs from 0 to 1. "
                "If it learned from other data, name each key's columns with the option actions."
            )
        return np.column_stack([actions[:, :-1], 1 - 2 * actions[:, -1]])


class Droid(Embodiment):
    """Its actions are joint positions. Under `droid`, each becomes the velocity that aims at it."""

    KEYS = frozenset({"joint_position", "gripper_position"})
    OPTIONAL = frozenset({"eef_9d"})
    CAMERAS = frozenset({"exterior_image_1_left", "wrist_image_left"})
    INTERFACES = "droid, on an arm with 7 joints"

    def __init__(self, server: Server, layout: Layout) -> None:
        super().__init__(server, layout)
        self.follows_each_step = self._has_terms_of(load_interface("droid"))

    @classmethod
    def declared_interface(cls) -> Interface:
        _, gripper = load_interface("droid").as_json()["action"]
        return _with_cameras("droid", {"horizon": 15, "action": [{"term": "joints"}, gripper]}, width=320, height=180)

    def fits(self) -> bool:
        has_terms = self.follows_each_step or self._has_terms_of(self.declared_interface())
        return has_terms and len(self.layout.state[_JOINTS]) == len(_PANDA_LINKS)

    def state(self) -> dict[str, Reader]:
        return {"eef_9d": lambda observation: flange_9d(observation[_JOINTS])}

    def actions(self) -> dict[str, list[str]]:
        *joints, gripper = self.layout.actions
        return {"joint_position": joints, "gripper_position": [gripper], "eef_9d": []}

    def finish(self, actions: Floats, observation: Mapping[str, Any]) -> Floats:
        bound = self.layout.bound
        if not (self.follows_each_step and bound and bound.interface.action):
            return actions
        full_step = np.divide(bound.interface.action[0].scale, bound.control_frequency)
        return np.column_stack([(actions[:, :-1] - observation[_JOINTS]) / full_step, actions[:, -1]])


class So100(Embodiment):
    """Nothing that the server says shows the units, so it declares no interface."""

    KEYS = frozenset({"single_arm", "gripper"})
    INTERFACES = "so_follower for degrees, or so_follower_m100 for -100 to 100"

    def fits(self) -> bool:
        return list(self.layout.state) == self.layout.actions == [*_MOTORS, "gripper.pos"]

    def state(self) -> dict[str, Reader]:
        return {key: self.layout.reader(names) for key, names in self.actions().items()}

    def actions(self) -> dict[str, list[str]]:
        return {"single_arm": _MOTORS, "gripper": ["gripper.pos"]}


def embodiment_of(state: Collection[str], actions: Collection[str]) -> type[Embodiment]:
    """By a server's keys."""
    known = (Libero, Droid, So100)
    return next(
        (kind for kind in known if {*state} - kind.OPTIONAL == {*actions} - kind.OPTIONAL == kind.KEYS), Embodiment
    )


def flange_9d(joints: Floats) -> Floats:
    """DROID's `eef_9d`, from a Panda's joints: the flange's position, and the first two rows of a rotation.

    DROID gives Euler angles about the fixed axes, and GR00T's client composes them about the moving ones. So do we.
    """
    position = np.zeros(3)
    rotation = np.eye(3)
    for (a, d, alpha), angle in zip(_PANDA_LINKS, joints, strict=True):
        position += a * rotation[:, 0]
        rotation = rotation @ _about(0, alpha * np.pi / 2) @ _about(2, angle)
        position += d * rotation[:, 2]
    roll = np.arctan2(rotation[2, 1], rotation[2, 2])
    pitch = np.arctan2(-rotation[2, 0], np.hypot(rotation[0, 0], rotation[1, 0]))
    yaw = np.arctan2(rotation[1, 0], rotation[0, 0])
    as_trained = _about(0, roll) @ _about(1, pitch) @ _about(2, yaw) @ _DROID_AXES
    return np.concatenate([position, as_trained[:2].ravel()])


def _about(axis: int, angle: float) -> Floats:
    return rotations.matrix(rotations.from_turn(np.eye(3)[axis].tolist(), float(angle)))


def _pose_and_gripper(columns: list[str]) -> dict[str, list[str]]:
    return {key: [column] for key, column in zip(_POSE, columns, strict=False)} | {"gripper": columns[len(_POSE) :]}


def _with_cameras(preset: str, changes: dict[str, Any], **size: int) -> Interface:
    cameras = {key: camera | size for key, camera in load_interface(preset).as_json()["cameras"].items()}
    return load_interface({"extends": preset, "name": f"groot_{preset}", "cameras": cameras, **changes})
