"""Prepares a world for the variations of images, for the length of one call."""

from __future__ import annotations

import contextlib
from collections.abc import Collection, Iterator, Mapping

from strands_robots.core.errors import UnavailableError
from strands_robots.core.robots import RobotDescription
from strands_robots.engine._world import World
from strands_robots.simulation.env import Distractor, EpisodeStart, Scatter, keys
from strands_robots.simulation.physics import Physics


def why_not_drawn(physics: Physics, key: str) -> str | None:
    """Any engine's frames can be dimmed, and taken from elsewhere. Colours and patterns need more of its renderer."""
    from strands_robots.engine.patterns import PatternRenderer

    if key not in (keys.COLORS, keys.TEXTURES):
        return None
    if not physics.draws_any_state:
        return "the backend has no state_renderer"
    try:
        can_print = key != keys.TEXTURES or isinstance(physics.state_renderer(), PatternRenderer)
    except UnavailableError:
        return "this machine cannot draw"
    return None if can_print else "the backend's renderer has no render_patterned"


@contextlib.contextmanager
def keeping_looks(world: World, names: Collection[str]) -> Iterator[None]:
    """See `Host.keeping_looks`."""
    before = world.dressing.named
    world.dressing.named = names
    try:
        yield
    finally:
        world.dressing.named = before


@contextlib.contextmanager
def distractors(world: World, robot: RobotDescription, most: int) -> Iterator[Scatter]:
    """See `Host.distractors`."""
    from strands_robots.engine._distractors import Distractors

    dressing = world.dressing
    lock = world.clock.lock

    def scatter(start: EpisodeStart) -> Mapping[str, Distractor]:
        with lock:
            built = world.built()
            return chosen.scatter(built.layout, dressing.surroundings(built), start)

    with lock:
        without = world.built()
        chosen = Distractors(without.layout, dressing.surroundings(without), robot, most)
        world.edit("vary", keys.DISTRACTORS)
        dressing.spares = chosen.spares
        world.built()  # if that fails, the edit is undone
    try:
        yield scatter
    finally:
        with lock:
            world.edit("vary", keys.DISTRACTORS)
            dressing.spares = ()
