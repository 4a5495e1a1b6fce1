"""The table of the expert's skills, and those for a cube that lies alone.

A cube's half-size is taken from the height at which it rests.
"""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from strands_robots.core.robots import TOOL
from strands_robots.core.rotations import Floats
from strands_robots.providers.scripted import carrying, fixtures
from strands_robots.providers.scripted.carrying import HOVER, JAW_CLEARANCE
from strands_robots.providers.scripted.hand import UP, Hand, Motion, along
from strands_robots.providers.scripted.handover import handover

_LIFT = 0.075  # m
_PUSH_RUN_UP = 0.035  # m behind the cube's face
_PUSH_HOVER = 0.06  # m; the way to the next face may pass over the cube before a soft arm has fully risen
_PUSH_RAISE = 0.002  # m above the cube's centre, which keeps long fingertips off the floor
_PUSH_SPEED = 0.09  # m/s
_PUSH_DONE = 0.012  # m from the target


def reach(hand: Hand, target: str) -> Motion:
    """Bring the tool point to a body."""
    goal = hand.where(target)
    yield from hand.move(goal, hand.easy_yaw(goal))
    yield from hand.settle(1.5)


def pick(hand: Hand, cube: str) -> Motion:
    """Grasp a cube across two faces and lift it. If it stays behind, try again."""
    half = hand.height(cube)
    while hand.height(cube) < half + _LIFT / 2:
        centre = hand.where(cube)
        yaw = hand.easy_yaw(centre, hand.yaw_of(cube))
        jaw = hand.arm.gripper.fixed_jaw
        grasp = centre if jaw is None else centre + (half + JAW_CLEARANCE - jaw) * along(yaw)
        yield from hand.grip(0, 0.1)
        yield from hand.move(grasp + HOVER * UP, yaw)
        yield from hand.settle()
        yield from hand.move(grasp, speed=0.1)
        yield from hand.settle()
        yield from hand.grip(1)
        yield from hand.move(grasp + _LIFT * UP, speed=0.12)


def stack(hand: Hand, cube: str, base: str) -> Motion:
    """Pick a cube, set it down on another with their faces in line, and let go."""
    half = hand.height(cube)
    yield from pick(hand, cube)
    seat = hand.where(base) + (hand.height(base) + half + 0.001) * UP
    yield from hand.move(seat + 0.025 * UP, hand.easy_yaw(seat, hand.yaw_of(base)))
    yield from hand.settle()
    yield from hand.move(hand.where(TOOL) + seat - hand.where(cube), speed=0.06)
    yield from hand.settle(0.3)
    yield from hand.grip(0.2)
    yield from hand.move(hand.position + HOVER * UP, speed=0.12)


def push(hand: Hand, cube: str, target: str) -> Motion:
    """Push square on one face at a time, where the cube does not spin, until it is on the target."""
    half = hand.height(cube)

    def left() -> Floats:
        return np.append((hand.where(target) - hand.where(cube))[:2], 0.0)

    yield from hand.grip(1, 0.2)
    while np.linalg.norm(left()) > _PUSH_DONE:
        faces = hand.yaw_of(cube)
        direction = max((along(faces + k * math.pi / 2) for k in range(4)), key=lambda d: float(d @ left()))
        start = hand.where(cube) - (half + _PUSH_RUN_UP) * direction
        start[2] = hand.arm.workspace_height + half + _PUSH_RAISE  # the cube may still be tilted by the last stroke
        yield from hand.move(start + _PUSH_HOVER * UP, hand.easy_yaw(hand.where(cube), faces))
        yield from hand.move(start, speed=0.15)
        yield from hand.settle(0.3)
        while direction @ left() > 0.003:
            ahead = hand.where(cube) - hand.position
            aside = (ahead - (ahead @ direction) * direction) * (1 - UP)
            gap = (hand.where(cube) - hand.where(TOOL)) @ direction
            if np.linalg.norm(aside) > half or gap < 0.8 * half or ahead @ direction < -half:
                break  # it slid off the fingers, or they ride up on it, or the arm is stuck
            speed = min(_PUSH_SPEED, 0.02 + 3 * float(direction @ left()))
            hand.position = hand.position + hand.period * (speed * direction + 4 * aside)
            yield
        yield from hand.move(hand.position - 0.01 * direction)
        yield from hand.move(hand.position + _PUSH_HOVER * UP)


SKILLS: dict[str, tuple[Callable[..., Motion], tuple[str, ...]]] = {
    "reach": (reach, ("target_body",)),
    "pick": (pick, ("body",)),
    "push": (push, ("body", "target_body")),
    "stack": (stack, ("body", "target_body")),
    "lift": (carrying.lift, ("body",)),
    "place": (carrying.place, ("body", "target_body")),
    "slide": (fixtures.slide, ("body", "target_body")),
    "swing": (fixtures.swing, ("body", "target_body", "hinge")),
    "press": (fixtures.press, ("body",)),
    "stow": (fixtures.stow, ("body", "target_body", "handle", "open", "closed")),
    "handover": (handover, ("body",)),
}
"""Each skill, with the keys of the goal that name its bodies. Its keyword-only arguments are optional lengths."""
