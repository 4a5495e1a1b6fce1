"""Skills that take hold of a loose thing among others, and put it somewhere. Each tries again if the thing slips.

A thing is a box that stands on the floor or the table. Its origin is its centre, so that gives its height.
"""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from strands_robots.core.robots import TOOL
from strands_robots.core.rotations import Floats
from strands_robots.providers.scripted.hand import QUARTER_TURN, UP, Hand, Motion, along

WIDTH = 0.03
"""In metres, between the fingers, unless the goal says otherwise. Only a gripper with a fixed jaw needs to know it."""

HOVER = 0.045  # m above the place where the fingers will close
JAW_CLEARANCE = 0.004  # m between a fixed jaw and the thing on the way down
_AJAR = 0.2
"""The closure of an empty hand. Fingers that are wide open would hit the thing's neighbours."""
_GRASP_DEPTH = 0.018  # m below a tall thing's top
_CARRY = 0.07  # m under a thing that is carried
_LINE_UP = 0.03  # m above its place, where a thing is brought into line
_IN_LINE = 0.0008  # m
_STEERING = 3.0  # 1/s
_LOWERING_SPEED = 0.06  # m/s
_DROP = 0.001  # m that it falls when it is let go
_PLACED = 0.02  # m from its place
_LOST = 0.04  # m from the tool


def approach(hand: Hand, point: Floats, yaw: float) -> Motion:
    """Come to hover over a point. A hand that is lower than that goes up first."""
    over = point + HOVER * UP
    if hand.position[2] < over[2] - 0.005:
        yield from hand.move(np.append(hand.position[:2], over[2]))
    yield from hand.travel(over, yaw)
    yield from hand.settle()


def take_hold(hand: Hand, point: Floats, yaw: float, width: float) -> Motion:
    """Come down on a point, and close the fingers there, along `yaw`."""
    jaw = hand.arm.gripper.fixed_jaw
    if jaw is not None:
        point = point + (width / 2 + JAW_CLEARANCE - jaw) * along(yaw)
    yield from hand.grip(_AJAR, 0.1)
    yield from approach(hand, point, yaw)
    yield from hand.move(point, speed=0.1)
    yield from hand.settle()
    yield from hand.grip(1)


def let_go(hand: Hand) -> Motion:
    """Open the fingers, and back away upwards."""
    yield from hand.grip(_AJAR, 0.3)
    yield from hand.move(hand.position + HOVER * UP, speed=0.15)


def is_held(hand: Hand, body: str) -> bool:
    """Whether a body is still between the fingers."""
    return math.dist(hand.where(body), hand.where(TOOL)) < _LOST


def lift(hand: Hand, body: str, *, width: float = WIDTH) -> Motion:
    """Grasp a thing across two faces, and hold it up."""
    half = hand.height(body)
    while True:
        yield from _pick_up(hand, body, half, width)
        while is_held(hand, body):
            yield


def place(hand: Hand, body: str, target: str, *, width: float = WIDTH) -> Motion:
    """Stand a thing on the origin of a body or a site, square to that one's axes."""
    return put(hand, body, target, width, QUARTER_TURN)


def put(hand: Hand, body: str, target: str, width: float, symmetry: float) -> Motion:
    """The fingers end up along the target's x axis, or a multiple of the angle `symmetry` from it."""
    half = hand.height(body)

    def error() -> Floats:
        foot = hand.where(body) - half * hand.upright_axis(body)
        return np.asarray(hand.where(target) + _DROP * UP - foot)

    while math.hypot(*error()) > _PLACED:
        yield from _pick_up(hand, body, half, width)
        over = np.append(hand.where(target)[:2], hand.position[2])
        yaw = hand.reachable_yaw(over, hand.yaw_of(target), symmetry)
        yield from hand.travel(over, yaw, speed=0.2)
        yield from hand.wait(0.15)
        if not is_held(hand, body):
            continue
        yaw += math.remainder(hand.yaw_of(target) - hand.yaw_of(body), QUARTER_TURN)
        yield from hand.move(hand.position + error() + _LINE_UP * UP, yaw, speed=0.12)
        yield from hand.wait(0.15)
        yield from _lower(hand, body, error)
        yield from let_go(hand)


def _lower(hand: Hand, body: str, error: Callable[[], Floats]) -> Motion:
    """Steer a thing's foot over its place, and keep steering on the way down. `error` is what is left to go."""

    def steer(sinking: float) -> None:
        hand.position = hand.position + _STEERING * hand.period * error() * (1 - UP) - sinking * UP

    for _ in hand.wait(1.0):
        if math.hypot(*error()[:2]) < _IN_LINE or not is_held(hand, body):
            break
        steer(0.0)
        yield
    depth = -float(error()[2])
    steps = max(1, round(depth / _LOWERING_SPEED / hand.period))
    for _ in range(steps):
        if not is_held(hand, body):
            return
        steer(depth / steps)
        yield
    yield from hand.wait(0.1)


def _pick_up(hand: Hand, body: str, half: float, width: float) -> Motion:
    """`half` is half of its height, in metres."""
    while True:
        centre = hand.where(body)
        grasp = centre + max(0.0, min(half, hand.height(body)) - _GRASP_DEPTH) * UP  # it may have fallen over
        yield from take_hold(hand, grasp, hand.reachable_yaw(centre, hand.yaw_of(body), QUARTER_TURN), width)
        yield from hand.move(hand.position + (half + _CARRY - hand.height(body)) * UP, speed=0.15)
        if is_held(hand, body):
            return
