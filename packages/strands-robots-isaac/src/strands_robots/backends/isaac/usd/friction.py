"""Chooses PhysX materials that give each pair of geoms the sliding friction that MJCF gives it.

MJCF takes the coefficient of the geom with priority, or else the larger. PhysX has no priority: a material has a mode,
and a contact combines the two coefficients by the later of the two modes in `COMBINE_MODES`. So `max` is right for all
but a geom that overrules a rougher one. That takes `min`, and the rougher has to give way to it with `average`.
"""

from __future__ import annotations

from typing import Any, Literal, NamedTuple

import numpy as np

from strands_robots.backends.isaac.worker.driver import COMBINE_MODES
from strands_robots.core.errors import UnsupportedModelError
from strands_robots.engine.translation import Material, Mechanism, filtered_geoms, is_plain_pair, pair_friction

_AVERAGE, _MIN, _MAX = map(COMBINE_MODES.index, ("average", "min", "max"))


class Surface(NamedTuple):
    """A PhysX material."""

    friction: float
    mode: int
    """An index of `COMBINE_MODES`."""


class Twin(NamedTuple):
    """A geom's second shape, which stands in for its first against some others and touches nothing else."""

    surface: Surface
    partners: list[int]


class Frictions(NamedTuple):
    """The surfaces of all shapes."""

    surfaces: dict[int, Surface]
    """By geom."""
    twins: dict[int, Twin]
    """By geom."""
    pairs: dict[int, Surface]
    """By explicit pair, for those that need two shapes of their own, which touch only each other."""


class _Group(NamedTuple):
    """Geoms that get one surface."""

    material: Material
    carrier: Literal["still", "articulated", "loose", "outside"]


_OUTSIDE = _Group(Material(priority=0, friction=1.0, slides=False), "outside")
"""It stands for what a robot will meet later."""


def scene_frictions(mechanism: Mechanism) -> Frictions:
    """Exact for every pair. Where the two surfaces give too little, the geom whose friction counts gets a twin."""
    pairs = _Pairs(mechanism, outside=False)
    twins = {}
    for group, (material, _) in enumerate(pairs.groups):
        if pairs.too_low[group].any():
            partners = [geom for geom, other in pairs.group_of.items() if pairs.too_low[group, other]]
            twins[group] = Twin(Surface(material.friction, _MAX), partners)
    by_geom = {geom: twins[group] for geom, group in pairs.group_of.items() if group in twins}
    return Frictions(pairs.surfaces(), by_geom, _own_surfaces(mechanism))


def _own_surfaces(mechanism: Mechanism) -> dict[int, Surface]:
    """For the explicit pairs that can touch, and have a friction or a margin of their own."""
    model = mechanism.model
    surfaces = {}
    for pair in range(model.npair):
        bodies = model.geom_bodyid[[model.pair_geom1[pair], model.pair_geom2[pair]]]
        first, second = mechanism.link_of[bodies]
        if mechanism.can_move[bodies].any() and first != second and not is_plain_pair(model, pair):
            surfaces[pair] = Surface(pair_friction(model, pair), _MAX)
    return surfaces


def file_frictions(mechanism: Mechanism) -> Frictions:
    """With no twins, since an object that is added later would touch both shapes.

    Two pads with one priority may therefore get the lower of their coefficients. Where the robot's own pairs allow, the
    surfaces also suit an object with MJCF's default friction.
    """
    model = mechanism.model
    for pair in _own_surfaces(mechanism):
        names = f"{model.geom(model.pair_geom1[pair]).name!r} and {model.geom(model.pair_geom2[pair]).name!r}"
        raise UnsupportedModelError(
            f"USD physics cannot simulate contact_pairs here: in a robot's file, the pair of {names} cannot have a "
            "friction or a margin of its own. Export it in its world, with world_to_usd.",
            features=["contact_pairs"],
        )
    for outside in (True, False):
        pairs = _Pairs(mechanism, outside=outside)
        wrong = [pair for pair in np.argwhere(pairs.too_low).tolist() if not pairs.suits_a_file(*pair)]
        if not wrong:
            return Frictions(pairs.surfaces(), {}, {})
    first, second = map(pairs.describe, wrong[0])
    has_priority = any(group.material.priority for group in pairs.groups)
    feature = (
        "frictionless_contacts"
        if pairs.groups[wrong[0][0]].material.slides or not has_priority
        else "friction_priority"
    )
    raise UnsupportedModelError(
        f"USD physics cannot simulate {feature} here: in a file, no combine modes give {first} and {second} their "
        "friction and also suit their other contacts. Give the two the same friction.",
        features=[feature],
    )


def _group(mechanism: Mechanism, geom: int) -> _Group:
    material = Material.of(mechanism.model, geom)
    body = mechanism.model.geom_bodyid[geom]
    if not mechanism.can_move[body]:
        return _Group(material, "still")
    return _Group(material, "articulated" if mechanism.link_of[body] in mechanism.articulated else "loose")


class _Pairs:
    """The G groups of a mechanism's colliders, a surface for each, and the pairs that those do not suit."""

    def __init__(self, mechanism: Mechanism, *, outside: bool) -> None:
        self._mechanism = mechanism
        by_geom = {geom: _group(mechanism, geom) for geom in mechanism.colliders.tolist()}
        self.groups = list(dict.fromkeys(by_geom.values())) + [_OUTSIDE] * outside
        numbers = {group: number for number, group in enumerate(self.groups)}
        self.group_of = {geom: numbers[group] for geom, group in by_geom.items()}
        touch = self._count_pairs() > 0
        if outside:
            touch[-1] = touch[:, -1] = [group.carrier not in ("still", "outside") for group in self.groups]
        materials = [group.material for group in self.groups]
        wanted = np.reshape([a.against(b) for a in materials for b in materials], touch.shape)
        own = np.array([material.friction for material in materials])
        slips = np.array([material.slides for material in materials], dtype=bool) & (touch & (wanted == 0)).any(axis=1)
        self._frictions = np.where(slips, 0.0, own)
        overrules = touch & (wanted < self._frictions)
        self._modes = np.select([overrules.any(axis=1), overrules.any(axis=0)], [_MIN, _AVERAGE], _MAX)
        too_low = touch & (self._combined() < wanted) & (wanted == own[:, None])
        self.too_low = too_low & ~np.triu(too_low & too_low.T)
        """(G, G): where a pair should have the first group's friction, and gets less. No pair comes twice."""

    def _combined(self) -> Any:
        modes = np.maximum.outer(self._modes, self._modes)
        low = np.minimum.outer(self._frictions, self._frictions)
        high = np.maximum.outer(self._frictions, self._frictions)
        return np.select([modes == _MIN, modes == _MAX], [low, high], (low + high) / 2)

    def _count_pairs(self) -> Any:
        """How many pairs of geoms can touch, between each two groups. All that cannot move counts as one link."""
        mechanism = self._mechanism
        link_of = np.where(mechanism.can_move, mechanism.link_of, -1)[mechanism.model.geom_bodyid]
        on_links = np.zeros((len(mechanism.links) + 1, len(self.groups)))
        for geom, group in self.group_of.items():
            on_links[link_of[geom], group] += 1
        totals = on_links.sum(axis=0)
        filtered = np.zeros((len(self.groups),) * 2)
        for geom, others in filtered_geoms(mechanism):
            apart = [self.group_of[other] for other in others if link_of[other] != link_of[geom]]
            np.add.at(filtered[self.group_of[geom]], apart, 1)
        return np.outer(totals, totals) - on_links.T @ on_links - filtered - filtered.T

    def suits_a_file(self, first: int, second: int) -> bool:
        """Whether a pair that is `too_low` is with the outside, or is two pads that get the lower coefficient."""
        a, b = self.groups[first], self.groups[second]
        are_pads = a.material.priority == b.material.priority > 0 and not (a.material.slides or b.material.slides)
        on_robots = a.carrier == b.carrier == "articulated"
        return _OUTSIDE in (a, b) or (are_pads and on_robots and _MIN in self._modes[[first, second]])

    def surfaces(self) -> dict[int, Surface]:
        """By geom."""
        surfaces = list(map(Surface, self._frictions.tolist(), self._modes.tolist()))
        return {geom: surfaces[group] for geom, group in self.group_of.items()}

    def describe(self, group: int) -> str:
        """One of its geoms, for a message."""
        geom = self._mechanism.model.geom(next(geom for geom, own in self.group_of.items() if own == group))
        return f"the geom {geom.name!r}" if geom.name else f"geom number {geom.id}"
