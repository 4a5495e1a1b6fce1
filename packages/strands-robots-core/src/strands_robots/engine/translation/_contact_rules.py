"""MJCF's rules for which geoms touch, and with what friction."""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from strands_robots.engine.loader.inspection import exclusions
from strands_robots.engine.translation._mechanism import Mechanism
from strands_robots.engine.translation._robot_links import link_geoms, link_pairs


class Material(NamedTuple):
    """What decides the friction of a geom's contacts."""

    priority: int
    friction: float
    slides: bool
    """It has `condim` 1."""

    @classmethod
    def of(cls, model: Any, geom: int, frictions: Any = None) -> Material:
        """A geom's.

        Args:
            model: A `mujoco.MjModel`.
            geom: The geom's id.
            frictions: To stand in for the model's `geom_friction`.
        """
        friction = (model.geom_friction if frictions is None else frictions)[geom, 0]
        return cls(int(model.geom_priority[geom]), float(friction), bool(model.geom_condim[geom] == 1))

    @property
    def coefficient(self) -> float:
        """Its sliding friction against itself."""
        return 0.0 if self.slides else self.friction

    def against(self, other: Material) -> float:
        """The sliding friction of a contact: that of the higher priority, or else the larger.

        Args:
            other: The other geom's material.
        """
        if self.priority != other.priority:
            return max(self, other).coefficient
        return 0.0 if self.slides and other.slides else max(self.friction, other.friction)


def pair_friction(model: Any, pair: int, frictions: Any = None) -> float:
    """The sliding friction of an explicit pair.

    Args:
        model: A `mujoco.MjModel`.
        pair: Its id.
        frictions: To stand in for the model's `pair_friction`.
    """
    return (
        float((model.pair_friction if frictions is None else frictions)[pair, 0]) if model.pair_dim[pair] > 1 else 0.0
    )


def is_plain_pair(model: Any, pair: int) -> bool:
    """Whether an explicit pair only lets its geoms touch, with the friction and the margin that they have anyway.

    Args:
        model: A `mujoco.MjModel`.
        pair: Its id.
    """
    geoms = [model.pair_geom1[pair], model.pair_geom2[pair]]
    first, second = geoms
    usual = [Material.of(model, first).against(Material.of(model, second)), model.geom_margin[geoms].sum()]
    return bool(np.allclose([pair_friction(model, pair), model.pair_margin[pair]], usual))


def turning_geoms(model: Any) -> list[int]:
    """The geoms that have `turning_friction`, by themselves or in a pair. The tuning of a robot's links does not count.

    Args:
        model: A `mujoco.MjModel`.
    """
    turns = (model.geom_condim >= 4) & ((model.geom_contype | model.geom_conaffinity) != 0) & ~link_geoms(model)
    paired = (model.pair_dim >= 4) & ~link_pairs(model)
    turns[model.pair_geom1[paired]] = True
    return list(np.flatnonzero(turns).tolist())


def turning_friction(model: Any, frictions: Any, first: int, second: int, of_pairs: Any = None) -> tuple[float, float]:
    """A contact's torsional and rolling friction: the most torque about its normal and across it, in N m for each N.

    Args:
        model: A `mujoco.MjModel`.
        frictions: To stand in for its `geom_friction`.
        first: A geom's id.
        second: Another's.
        of_pairs: To stand in for its `pair_friction`.
    """
    geoms = np.array([first, second])
    for pair in np.flatnonzero(np.isin(model.pair_geom1, geoms) & np.isin(model.pair_geom2, geoms)):
        return _within(model.pair_dim[pair], *(model.pair_friction if of_pairs is None else of_pairs)[pair, 2:4])
    deciding = geoms[model.geom_priority[geoms] == model.geom_priority[geoms].max()]
    return _within(model.geom_condim[deciding].max(), *frictions[deciding, 1:].max(axis=0))


def _within(condim: int, torsional: float, rolling: float) -> tuple[float, float]:
    return float(torsional) if condim >= 4 else 0.0, float(rolling) if condim == 6 else 0.0


def excluded_bodies(mechanism: Mechanism) -> set[tuple[int, int]]:
    """The pairs of bodies with colliders, on different links, that never touch. The lower id comes first.

    They are welded together, or one hangs from the other by a joint, or the model has an `exclude` for them. Two that
    cannot move never touch either, and are not listed.

    Args:
        mechanism: The links.
    """
    model = mechanism.model
    owners = set(model.geom_bodyid[mechanism.colliders].tolist())
    welded: defaultdict[int, list[int]] = defaultdict(list)
    for body in sorted(owners):
        if model.body_weldid[body]:
            welded[int(model.body_weldid[body])].append(body)
    pairs = set(exclusions(model))
    for top, bodies in welded.items():
        above = welded.get(model.body_weldid[model.body_parentid[top]], [])
        pairs.update(itertools.combinations(bodies, 2))
        pairs.update(itertools.product(above, bodies))
    link_of = mechanism.link_of
    return {(min(a, b), max(a, b)) for a, b in pairs if {a, b} <= owners and link_of[a] != link_of[b]}


def filtered_geoms(mechanism: Mechanism) -> Iterator[tuple[int, list[int]]]:
    """Geoms, each with those on other links that it never touches, by their masks or their bodies. No pair comes twice.

    The geoms of an explicit pair are listed unless it `is_plain_pair`: any other needs shapes of its own.
    A plain loose object needs no rule of its own, so the work does not grow with the square of their number.

    Args:
        mechanism: The links.
    """
    model = mechanism.model
    geoms = mechanism.colliders
    owners = model.geom_bodyid[geoms]
    links = mechanism.link_of[owners]
    kinds = model.geom_contype[geoms]
    affinities = model.geom_conaffinity[geoms]
    excluded: defaultdict[int, list[int]] = defaultdict(list)
    for first, second in excluded_bodies(mechanism):
        excluded[first].append(second)
        excluded[second].append(first)
    paired: defaultdict[int, dict[int, bool]] = defaultdict(dict)
    for pair, (first, second) in enumerate(zip(model.pair_geom1.tolist(), model.pair_geom2.tolist(), strict=True)):
        paired[first][second] = is_plain_pair(model, pair)
        paired[second][first] = paired[first][second]
    is_still = ~mechanism.can_move[owners]
    is_base = is_still & np.isin(links, list(mechanism.articulated))
    has_rule = (kinds != 1) | (affinities != 1) | is_base | np.isin(owners, list(excluded))
    has_rule |= np.isin(geoms, list(paired))
    for i in np.flatnonzero(has_rule):
        apart = (kinds[i] & affinities) | (affinities[i] & kinds) == 0
        apart |= np.isin(owners, excluded[owners[i]])
        for partner, is_plain in paired[geoms[i]].items():
            apart[geoms == partner] = not is_plain
        apart |= is_still & is_still[i]
        apart &= links != links[i]
        apart &= ~has_rule | (geoms > geoms[i])
        if apart.any():
            yield int(geoms[i]), geoms[apart].tolist()
