"""What the variations of images keep in a world while a call runs."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING

from strands_robots.engine._built_scene import BuiltScene
from strands_robots.engine._surroundings import Surroundings
from strands_robots.simulation.env import EpisodeStart, keys

if TYPE_CHECKING:
    from strands_robots.engine._appearance import Appearance
    from strands_robots.engine.loader.distractors import Spare


class Dressing:
    """Each world has one."""

    def __init__(self) -> None:
        self.named: Collection[str] = ()
        """The bodies and the geoms that the task names."""
        self.spares: Sequence[Spare] = ()
        """The distractors. They are in the scene, and are no entities: so no list, trace or dataset has them."""

    def surroundings(self, built: BuiltScene) -> Surroundings:
        """Those of a built scene."""
        key = Surroundings, frozenset(self.named)
        if key not in built.cache:
            built.cache[key] = Surroundings(built.layout, self.named)
        surroundings: Surroundings = built.cache[key]
        return surroundings

    def appearance_of(self, built: BuiltScene, env: int, start: EpisodeStart | None) -> Appearance | None:
        """That of the episode in one environment. None if its images are the nominal ones."""
        if start is None or keys.SEEN.isdisjoint(start.variations):
            return None
        from strands_robots.engine._appearance import Appearance

        kept: Appearance | None = built.cache.get((Appearance, env))
        if kept is None or kept.start is not start:
            kept = built.cache[Appearance, env] = Appearance(start, built.layout, self.surroundings(built))
        return kept
