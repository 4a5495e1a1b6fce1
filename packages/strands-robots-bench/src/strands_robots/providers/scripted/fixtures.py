"""Skills for drawers, doors and buttons. A handle is a body or a site, along whose x axis the fingers close."""

from __future__ import annotations

import math

from strands_robots.providers.scripted.carrying import WIDTH, approach, let_go, put, take_hold
from strands_robots.providers.scripted.hand import UP, Hand, Motion, along

_ARRIVED = 0.004  # m that a handle may be from where it should go
_SWUNG = 0.08  # rad, likewise
_SLIDE_SPEED = 0.07  # m/s
_SWING_SPEED = 0.9  # rad/s
_PRESS_SPEED = 0.03  # m/s
_PRESS_START = 0.02  # m above a button, which long fingertips still clear


def slide(hand: Hand, handle: str, target: str, *, width: float = WIDTH) -> Motion:
    """Bring a handle to a target in a straight line, and let go."""
    while math.dist(hand.where(handle)[:2], hand.where(target)[:2]) > _ARRIVED:
        knob = hand.where(handle)
        yield from take_hold(hand, knob, hand.reachable_yaw(knob, hand.yaw_of(handle), math.pi), width)
        way = (hand.where(target) - hand.where(handle)) * (1 - UP)
        yield from hand.move(hand.position + way, speed=_SLIDE_SPEED)
        yield from hand.wait(0.15)
        yield from let_go(hand)


def swing(hand: Hand, handle: str, target: str, hinge: str, *, width: float = WIDTH) -> Motion:
    """Bring a handle to a target, round the vertical through a hinge, and let go."""

    def bearing(body: str) -> float:
        x, y, _ = hand.where(body) - hand.where(hinge)
        return math.atan2(y, x)

    def left() -> float:
        return math.remainder(bearing(target) - bearing(handle), math.tau)

    while abs(left()) > _SWUNG:
        knob = hand.where(handle)
        yield from take_hold(hand, knob, hand.reachable_yaw(knob, hand.yaw_of(handle), math.pi, left()), width)
        yield from hand.orbit(hand.where(hinge), left(), _SWING_SPEED)
        yield from let_go(hand)


def press(hand: Hand, button: str, *, depth: float = 0.005) -> Motion:
    """Push a button down by `depth` with closed fingers, and keep it there. Its origin is on its top."""
    top = hand.where(button)
    yaw = hand.easy_yaw(top)
    top -= (hand.arm.gripper.fixed_jaw or 0.0) * along(yaw)
    yield from hand.grip(1, 0.2)
    yield from approach(hand, top, yaw)
    yield from hand.move(top + _PRESS_START * UP, speed=0.1)
    while hand.position[2] > top[2] - 2 * depth:  # no further, if it is stuck
        if hand.where(button)[2] > top[2] - depth:
            hand.position = hand.position - _PRESS_SPEED * hand.period * UP
        yield


def stow(
    hand: Hand,
    body: str,
    inside: str,
    handle: str,
    opened: str,
    closed: str,
    *,
    width: float = WIDTH,
    handle_width: float = WIDTH,
) -> Motion:
    """Open a drawer, put a thing in with the fingers across it, and close it."""
    yield from slide(hand, handle, opened, width=handle_width)
    yield from put(hand, body, inside, width, math.pi)
    yield from slide(hand, handle, closed, width=handle_width)
