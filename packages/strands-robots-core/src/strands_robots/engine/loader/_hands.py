"""Reads where a gripper starts, and from where a camera on it sees between its fingers."""

from __future__ import annotations

from typing import Any

import mujoco
import numpy as np
from numpy.typing import NDArray

from strands_robots.core import rotations
from strands_robots.core.robots import Gripper, Hand
from strands_robots.core.rotations import Floats
from strands_robots.engine.loader._bounds import farthest, posed
from strands_robots.engine.loader.appearance import UNSEEN_GROUP

_TILTS = np.radians(np.arange(25, 105, 5))
"""Of the lines from the tool point that are tried, away from the one that leads back through the palm."""
_CLEAR_TILTS = 5
"""How many in a row must be clear. The camera takes the middle one, so that the hand keeps out of its picture."""
_LEAST_OWN_TILT = np.radians(30)
_BEHIND_THE_TOOL = np.array([0.0, 0.0, -0.015])
"""A view is clear if it has this point of the tool frame, and so all of a small thing that is held."""
_LEAST_DISTANCE = 0.1  # m
_DISTANCE_IN_FINGERS = 1.2
_CLEAR_PREFERENCE = 0.3
"""Below this the two sides count as alike, so that rounding never chooses between them."""
_DRAWN_GROUPS = (np.arange(mujoco.mjNGROUP) < UNSEEN_GROUP).astype(np.uint8)
_ON_A_JOINT = int(mujoco.mjtTrn.mjTRN_JOINT)
_SLIDE = int(mujoco.mjtJoint.mjJNT_SLIDE)


def read_hand(model: Any, gripper: Gripper, home: Floats) -> Hand:
    """`home` is the `qpos` of the home pose."""
    posed_hand = _PosedHand(model, gripper, _opened(model, gripper, home))
    distance = max(_LEAST_DISTANCE, _DISTANCE_IN_FINGERS * posed_hand.finger_size(), posed_hand.width())
    lookouts = posed_hand.own_cameras() or [posed_hand.lookout(side, distance) for side in posed_hand.sides()]
    farthest_back = min(lookouts, key=lambda point: point[2])
    return Hand(home=tuple(posed_hand.tool.tolist()), lookout=tuple(farthest_back.tolist()))


def _opened(model: Any, gripper: Gripper, qpos: Floats) -> Floats:
    """With the finger open that the gripper's actuator drives, if that drives one joint."""
    opened = qpos.copy()
    actuator = mujoco.mj_name2id(model, mujoco.mjtObj.mjOBJ_ACTUATOR, gripper.action_key)
    if actuator >= 0 and model.actuator_trntype[actuator] == _ON_A_JOINT:
        joint = model.joint(int(model.actuator_trnid[actuator, 0]))
        opened[joint.qposadr] = np.clip(gripper.open, *joint.range) if joint.limited else gripper.open
    return opened


class _PosedHand:
    def __init__(self, model: Any, gripper: Gripper, qpos: Floats) -> None:
        self._model = model
        self._data = data = posed(model, qpos)
        palm = model.body(gripper.body).id
        self.tool: Floats = data.xpos[palm] + rotations.rotate(data.xquat[palm], gripper.tool_position)
        self._axes = rotations.matrix(rotations.multiply(data.xquat[palm], gripper.tool_orientation))
        self._is_palm = model.body_weldid == model.body_weldid[palm]
        self._is_finger = _with_descendants(model, self._is_palm) & ~self._is_palm

    def finger_size(self) -> float:
        """About how far from the tool point the fingers get, in metres."""
        model = self._model
        centres = self._data.geom_xpos[self._is_finger[model.geom_bodyid]]
        slides = self._is_finger[model.jnt_bodyid] & (model.jnt_type == _SLIDE)
        travel = np.ptp(model.jnt_range[slides], axis=1).max(initial=0.0)
        return float(np.linalg.norm(centres - self.tool, axis=1).max(initial=0.0) + travel)

    def width(self) -> float:
        """Twice as far as any finger reaches sideways from the tool point, in metres."""
        geoms = np.flatnonzero(self._is_finger[self._model.geom_bodyid]).tolist()
        if not geoms:
            return 0.0
        across = self._axes[:, 0]
        reaches = [farthest(self._model, self._data, geoms, way) - self.tool @ way for way in (across, -across)]
        return 2 * float(np.max(reaches))

    def own_cameras(self) -> list[Floats]:
        """In the tool frame: the places of the file's cameras on the hand that would do, as the real robot has them."""
        model = self._model
        on_palm = self._is_palm[model.cam_bodyid]
        bodies = model.cam_bodyid[on_palm]
        places = self._data.xpos[bodies] + rotations.rotate(self._data.xquat[bodies], model.cam_pos[on_palm])
        points = (places - self.tool) @ self._axes
        return [point for point in points if _is_beside_the_hand(point) and self._sees_tool_from(point)]

    def sides(self) -> tuple[int, int]:
        """The signs of the tool's y. The first is the side that faces up or away from the base, if one clearly does."""
        bearing = np.arctan2(self.tool[1], self.tool[0])
        up_and_away = np.array([np.cos(bearing), np.sin(bearing), 1.0])
        return (1, -1) if self._axes[:, 1] @ up_and_away > _CLEAR_PREFERENCE else (-1, 1)

    def lookout(self, side: int, distance: float) -> Floats:
        """In the tool frame: the point on that side, and at that distance, that is farthest back with a clear view."""
        points = distance * np.stack([np.zeros_like(_TILTS), side * np.sin(_TILTS), -np.cos(_TILTS)], axis=1)
        is_clear = [self._sees_tool_from(point) for point in points]
        clear_in_a_row = np.convolve(is_clear, np.ones(_CLEAR_TILTS), mode="valid")
        return np.asarray(points[clear_in_a_row.argmax() + _CLEAR_TILTS // 2])

    def _sees_tool_from(self, point: Floats) -> bool:
        """Fingers do not count, since they may be shut around the tool point."""
        eye = self.tool + self._axes @ point
        sight = self._axes @ (_BEHIND_THE_TOOL - point)
        geom = np.zeros(1, dtype=np.int32)
        share = mujoco.mj_ray(self._model, self._data, eye, sight, _DRAWN_GROUPS, True, -1, geom)
        return not 0 <= share < 1 or bool(self._is_finger[self._model.geom_bodyid[geom[0]]])


def _is_beside_the_hand(point: Floats) -> bool:
    """Whether it is behind the tool point, well out from the hand, with the fingers side by side in its view."""
    x, y, z = point
    return bool(z < 0 and abs(y) > max(3 * abs(x), -z * np.tan(_LEAST_OWN_TILT)))


def _with_descendants(model: Any, bodies: NDArray[np.bool_]) -> NDArray[np.bool_]:
    family = bodies.copy()
    for body in range(1, model.nbody):
        family[body] |= family[model.body_parentid[body]]
    return family
