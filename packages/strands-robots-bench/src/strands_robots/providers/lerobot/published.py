"""LIBERO's and DROID's datasets, as they are published for LeRobot. Their names are not an interface's."""

from __future__ import annotations

import dataclasses
import re

from strands_robots.core.errors import ArgumentError
from strands_robots.interfaces import Interface, load_interface
from strands_robots.providers.lerobot.training import Training
from strands_robots.simulation.datasets import ACTION, IMAGES, STATE

_DROID_JOINTS = re.compile(r"joint_0 joint_1 joint_2 joint_3 joint_4 joint_5 joint_6( gripper)?")


def is_libero(training: Training) -> bool:
    """Its cameras' names, a state of 8, and an action of 7 that has no names or starts with x, y and z."""
    names = {image.name for image in training.images.values()}
    widths = {key: vector.width for key, vector in training.vectors.items()}
    axes = "".join(name[-1] for name in training.vectors[ACTION].names[:3])
    has_cameras = "image" in names and bool(names & {"image2", "wrist_image"})
    return has_cameras and widths == {STATE: 8, ACTION: 7} and axes in ("", "xyz")


def as_published(training: Training, interface: Interface | None) -> Training:
    """Under the preset that its dataset follows, without the names that would not match. Order then decides."""
    if _has_state_of("droid", interface):  # an action with the joints' names may hold positions or velocities
        vectors = training.vectors.items()
        states = (key for key, vector in vectors if key != ACTION and _DROID_JOINTS.fullmatch(" ".join(vector.names)))
        return training.with_names(dict.fromkeys(states, ()))
    if not is_libero(training):
        return training
    if interface is None:
        raise ArgumentError("The checkpoint has LIBERO's cameras, state and action. Pass --interface libero.")
    if not _has_state_of("libero", interface):
        return training
    _require_signed_gripper(training, interface)
    images = {
        key: image._replace(feature=f"{IMAGES}wrist_image") if image.name == "image2" else image
        for key, image in training.images.items()
    }
    return dataclasses.replace(training, images=images).with_names({STATE: (), ACTION: ()})


def _has_state_of(preset: str, interface: Interface | None) -> bool:
    return interface is not None and interface.state == load_interface(preset).state


def _require_signed_gripper(training: Training, interface: Interface | None) -> None:
    """Some conversions of LIBERO have OpenVLA's gripper, where 1 is open."""
    known = training.vectors[ACTION].statistics
    is_unsigned = "min" in known and "max" in known and known["min"][-1] == 0 and known["max"][-1] == 1
    if is_unsigned and interface and interface.action == load_interface("libero").action:
        raise ArgumentError(
            "The checkpoint's gripper runs from 0 to 1, and LIBERO's from -1 (open) to 1 (closed). "
            "Give an interface file that extends libero, with its own action."
        )
