"""Passes a baton between two hands that face each other. It lies along its own x axis, and its origin is its centre."""

from __future__ import annotations

import itertools
import math

from strands_robots.core.errors import ArgumentError
from strands_robots.core.rotations import Floats
from strands_robots.providers.scripted.hand import QUARTER_TURN, UP, Hand, Motion, along

_LEAN = 0.8
"""In radians from straight down. Hands that both pointed down would collide at the wrists."""
_GIVERS_GRIP = 0.12
"""From the baton's centre, as a share of its length. Farther out, it would swing down between the fingertips."""
_TAKERS_GRIP = 0.36
_RUN_UP = 0.06  # m from which a hand comes in
_MEETING_HEIGHT = 0.18  # m above where the baton lay
_RETREAT = 0.12  # m
_ASIDE = 0.04  # m of that upwards


def handover(hand: Hand, baton: str, *, length: float = 0.14) -> Motion:
    """The hand that is nearer the baton picks it up by one end, and the other takes it by the other end."""
    if len(hand.others) != 1:
        raise ArgumentError("The skill 'handover' needs a robot whose roles have two grippers, such as aloha.")
    giver, taker = sorted([hand, *hand.others], key=lambda each: math.dist(each.position, each.where(baton)))
    x, y, _ = taker.position - giver.position
    forth = math.atan2(y, x)
    back = forth + math.pi
    meeting = (giver.position + taker.position) / 2
    meeting[2] = giver.where(baton)[2] + _MEETING_HEIGHT

    yield from _grasp_end(giver, baton, forth, _GIVERS_GRIP * length)
    yield from giver.move(giver.position + _RUN_UP * UP, speed=0.15)
    yield from _together(
        _point(giver, meeting - _GIVERS_GRIP * length * along(forth), forth),
        _point(taker, meeting - _TAKERS_GRIP * length * along(back) - _RUN_UP * _pointing(back), back),
    )
    yield from giver.settle()
    yield from _grasp_end(taker, baton, back, _TAKERS_GRIP * length)
    yield from giver.grip(0)
    yield from giver.move(giver.position - _RETREAT * along(forth) + _ASIDE * UP)


def _grasp_end(hand: Hand, baton: str, facing: float, grip_offset: float) -> Motion:
    """Close on the near end, for a hand that faces roughly along the heading `facing`."""
    heading = facing + math.remainder(hand.yaw_of(baton) - facing, math.pi)
    grasp = hand.where(baton) - grip_offset * along(heading)
    yield from _point(hand, grasp - _RUN_UP * _pointing(heading), heading)
    yield from hand.settle()
    yield from hand.move(grasp, speed=0.1)
    yield from hand.settle()
    yield from hand.grip(1)


def _point(hand: Hand, place: Floats, heading: float) -> Motion:
    """Go there, leaning towards the heading with the fingers across it."""
    return hand.move(place, heading + QUARTER_TURN, lean=_LEAN)


def _pointing(heading: float) -> Floats:
    direction: Floats = math.sin(_LEAN) * along(heading) - math.cos(_LEAN) * UP
    return direction


def _together(*motions: Motion) -> Motion:
    for _ in itertools.zip_longest(*motions):
        yield
