"""Between joints' targets and the controls of their position servos."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from strands_robots.core import rotations
from strands_robots.core.rotations import Floats
from strands_robots.interfaces._arm import Arm


class Servos:
    """Those of the `driven` joints, which say by column whether their weight is to be held for them.

    A servo holds a weight only by being off its target. So a target of "where you are" would let the arm sink on every
    step, which the gravity compensation of a real arm, and of robosuite, does not. Such a joint is aimed past it.
    """

    def __init__(self, arm: Arm, driven: Mapping[int, bool]) -> None:
        servos = [arm.servo_of(column) for column in driven]
        self.keys = tuple(servo.key for servo in servos)
        self._arm = arm
        self._columns = list(driven)
        self._weights = np.array([servo.weights[str(servo.joint)] for servo in servos])
        self._offsets = np.array([servo.offset for servo in servos])
        self._is_held = np.array(list(driven.values()), dtype=bool)
        self._ranges = np.reshape([servo.control_range for servo in servos], (-1, 2)).T
        stiffness = {column: servo.stiffness for column, servo in zip(driven, servos, strict=True) if driven[column]}
        self._compliance = np.array([1 / stiffness[column] if column in stiffness else 0.0 for column in arm.chain])
        self._gravity = rotations.unrotate(arm.robot.orientation, arm.robot.gravity)

    def _sag(self, measured: Floats) -> Floats:
        """How far each joint falls short of its target in this posture."""
        sag: Floats = np.zeros_like(measured)
        if self._compliance.any():
            chain = self._arm.chain
            sag[:, chain] = self._compliance * self._arm.kinematics.holding_efforts(measured[:, chain], self._gravity)
        return sag

    def controls(self, targets: Floats, measured: Floats) -> Floats:
        """From the targets and the positions of all the arm's joints."""
        controls = self._offsets + self._weights * (targets + self._sag(measured))[:, self._columns]
        return np.asarray(np.where(self._is_held, np.clip(controls, *self._ranges), controls))

    def targets(self, controls: Floats, measured: Floats) -> Floats:
        """The inverse of `controls`. Joints that it does not drive stay as they are measured."""
        targets = measured.copy()
        targets[:, self._columns] = (np.clip(controls, *self._ranges) - self._offsets) / self._weights
        return np.asarray(targets - self._sag(measured))
