"""Chooses PhysX materials that give each pair of geoms the sliding friction that MJCF gives it.

MJCF takes the coefficient of the geom with priority, or else the larger. PhysX has no priority: a material has a mode,
such as `min`, and a contact combines the two coefficients by the later of the two modes in `COMBINE_MODES`. We leave
`multiply` out, so that scaling every coefficient scales every contact's.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

import numpy as np

from strands_robots.backends.isaac.worker.driver import COMBINE_MODES
from strands_robots.core.errors import UnsupportedModelError
from strands_robots.engine.translation import Material, Mechanism, filtered_geoms

_AVERAGE, _MIN, _MAX = map(COMBINE_MODES.index, ("average", "min", "max"))
_PREFERRED_MODES = (_MAX, _AVERAGE, _MIN)
_DEFAULT_MATERIAL = Material(priority=0, friction=1.0, slides=False)
_MOST_BACKTRACKS = 2000
_MOST_GROUPS_TO_ADJUST = 40
_MOST_GEOMS_NAMED = 5


class Surface(NamedTuple):
    """A PhysX material."""

    friction: float
    mode: int
    """An index of `COMBINE_MODES`."""


class _Group(NamedTuple):
    """Geoms that get one surface."""

    material: Material
    carrier: Literal["still", "articulated", "loose", "outside"]
    """`outside` stands for what a robot will meet later."""


_OUTSIDE = _Group(_DEFAULT_MATERIAL, "outside")


def scene_surfaces(mechanism: Mechanism, *, add_ground: bool = False) -> dict[int, Surface]:
    """By geom, for a scene that is complete. A coefficient may differ from the model's, where no contact shows that.

    Args:
        mechanism: The links.
        add_ground: Whether they must also suit a ground with MJCF's default friction.

    Raises:
        UnsupportedModelError: There are none.
    """
    pairs = _Pairs(mechanism, outside=add_ground)
    ways = [pairs.own_options()]
    if len(pairs.groups) <= _MOST_GROUPS_TO_ADJUST:
        ways.append(pairs.adjusted_options())
    for exact in (True, False):
        for options in ways:
            if (surfaces := pairs.solve(options, exact=exact)) is not None:
                return surfaces
    raise pairs.refusal()


def file_surfaces(mechanism: Mechanism) -> dict[int, Surface]:
    """By geom, with the model's own coefficients. If they can, they suit a material of friction 1 and mode `average`.

    Args:
        mechanism: The links.

    Raises:
        UnsupportedModelError: There are none.
    """
    for outside in (True, False):
        pairs = _Pairs(mechanism, outside=outside)
        options = pairs.own_options()
        if outside:
            options[-1] = [Surface(_DEFAULT_MATERIAL.friction, _AVERAGE)]
        for exact in (True, False):
            if (surfaces := pairs.solve(options, exact=exact)) is not None:
                return surfaces
    raise pairs.refusal()


def _group(mechanism: Mechanism, articulated: set[int], geom: int) -> _Group:
    material = Material.of(mechanism.model, geom)
    body = mechanism.model.geom_bodyid[geom]
    if not mechanism.can_move[body]:
        return _Group(material, "still")
    return _Group(material, "articulated" if mechanism.link_of[body] in articulated else "loose")


def _compromise(first: _Group, second: _Group) -> float:
    """What two links of robots may get where nothing is exact. For any other pair, it is MJCF's friction."""
    a, b = first.material, second.material
    if first.carrier == second.carrier == "articulated" and a.priority == b.priority:
        if a.slides and b.slides:
            return max(a.friction, b.friction)
        if a.priority > 0:
            return min(a.friction, b.friction)
    return a.against(b)


def _combined(first: Surface, second: Surface) -> Any:
    """The fields may be arrays."""
    mode = np.maximum(first.mode, second.mode)
    low = np.minimum(first.friction, second.friction)
    high = np.maximum(first.friction, second.friction)
    return np.select([mode == _MIN, mode == _MAX], [low, high], (low + high) / 2)


class _Pairs:
    """The groups of a mechanism's colliders, which of them can touch, and with what friction."""

    def __init__(self, mechanism: Mechanism, *, outside: bool) -> None:
        self._mechanism = mechanism
        articulated = {link for tree in mechanism.articulations for link in tree.links}
        by_geom = {geom: _group(mechanism, articulated, geom) for geom in mechanism.colliders.tolist()}
        self.groups = list(dict.fromkeys(by_geom.values())) + [_OUTSIDE] * outside
        numbers = {group: number for number, group in enumerate(self.groups)}
        self._group_of = {geom: numbers[group] for geom, group in by_geom.items()}
        shape = (len(self.groups),) * 2
        self._wanted = np.reshape([a.material.against(b.material) for a in self.groups for b in self.groups], shape)
        self._touch = self._count_pairs() > 0
        if outside:
            self._touch[-1] = self._touch[:, -1] = [group.carrier not in ("still", "outside") for group in self.groups]

    def _count_pairs(self) -> Any:
        """How many pairs of geoms can touch, between each two groups. All that cannot move counts as one link."""
        mechanism = self._mechanism
        bodies = mechanism.model.geom_bodyid
        link_of = np.where(mechanism.can_move, mechanism.link_of, -1)[bodies]
        on_links = np.zeros((len(mechanism.links) + 1, len(self.groups)))
        for geom, group in self._group_of.items():
            on_links[link_of[geom], group] += 1
        totals = on_links.sum(axis=0)
        filtered = np.zeros((len(self.groups),) * 2)
        for geom, others in filtered_geoms(mechanism):
            apart = [self._group_of[other] for other in others if link_of[other] != link_of[geom]]
            np.add.at(filtered[self._group_of[geom]], apart, 1)
        return np.outer(totals, totals) - on_links.T @ on_links - filtered - filtered.T

    def own_options(self) -> list[list[Surface]]:
        """For each group, the surfaces with its own coefficient, the best first."""
        own = (dict.fromkeys((group.material.coefficient, group.material.friction)) for group in self.groups)
        return [[Surface(friction, mode) for friction in frictions for mode in _PREFERRED_MODES] for frictions in own]

    def adjusted_options(self) -> list[list[Surface]]:
        """Also those with the friction of one of its contacts, or that average to it."""
        coefficients = np.array([group.material.coefficient for group in self.groups])
        options = self.own_options()
        for own, wanted, touches in zip(options, self._wanted, self._touch, strict=True):
            own += [Surface(friction, mode) for friction in np.unique(wanted[touches]) for mode in _PREFERRED_MODES]
            mirrored = np.unique((2 * wanted - coefficients)[touches])
            own += [Surface(friction, _AVERAGE) for friction in mirrored[mirrored >= 0]]
        return [list(dict.fromkeys(own)) for own in options]

    def solve(self, options: list[list[Surface]], *, exact: bool) -> dict[int, Surface] | None:
        """By geom, one of its group's options such that every pair that can touch is right; or None."""
        if not self.groups:
            return {}
        allowed = [self._wanted]
        if not exact:
            allowed.append(np.array([[_compromise(a, b) for b in self.groups] for a in self.groups]))
        choices = _Search(options, self._touch, np.array(allowed)).run()
        if choices is None:
            return None
        chosen = [own[choice] for own, choice in zip(options, choices, strict=True)]
        return {geom: Surface(float(chosen[i].friction), chosen[i].mode) for geom, i in self._group_of.items()}

    def refusal(self) -> UnsupportedModelError:
        """It names a geom of each material, first those with a priority or a `condim` of 1."""
        model = self._mechanism.model
        geoms = {self.groups[group].material: geom for geom, group in reversed(self._group_of.items())}
        materials = sorted(geoms, key=lambda each: (not each.priority, not each.slides, each.friction))
        named = [_describe(model.geom(geoms[each]), each) for each in materials[:_MOST_GEOMS_NAMED]]
        used = {
            "friction_priority": any(each.priority for each in materials),
            "frictionless_contacts": any(each.slides for each in materials),
        }
        features = [name for name, is_used in used.items() if is_used]
        return UnsupportedModelError(
            f"USD physics cannot simulate {' and '.join(features)} with these frictions: {'; '.join(named)}. "
            "PhysX takes the mean, the lower or the higher of two coefficients, and no choice suits every pair. "
            "Give more of the geoms the same friction.",
            features=features,
        )


def _describe(geom: Any, material: Material) -> str:
    name = repr(geom.name) if geom.name else f"geom number {geom.id}"
    priority = f", priority {material.priority}" if material.priority else ""
    return f"{name} ({material.friction:g}{priority}{', condim 1' if material.slides else ''})"


class _Search:
    """Backtracking with forward checking. `allowed` is (A, G, G): the frictions that each pair of groups may get."""

    def __init__(self, options: list[list[Surface]], touch: Any, allowed: Any) -> None:
        self._touch = touch
        self._allowed = allowed
        width = max(map(len, options))
        table = np.array([own + own[:1] * (width - len(own)) for own in options])
        self._options: Any = table.transpose(2, 0, 1)
        """(2, G, width): frictions and modes."""
        groups = np.arange(len(options))
        with_itself = np.isclose(self._options[0], allowed[:, groups, groups, None]).any(axis=0)
        is_option = np.arange(width) < np.array([len(own) for own in options])[:, None]
        self._open = is_option & (with_itself | ~touch.diagonal()[:, None])

    def run(self) -> list[int] | None:
        """The index of each group's option."""
        stack = [self._branches(self._open, {})]
        backtracks = 0
        while stack and backtracks < _MOST_BACKTRACKS:
            remaining, choices = next(stack[-1], (None, {}))
            if remaining is None:
                stack.pop()
                backtracks += 1
            elif len(choices) == len(remaining):
                return [choices[group] for group in range(len(choices))]
            else:
                stack.append(self._branches(remaining, choices))
        return None

    def _branches(self, remaining: Any, choices: dict[int, int]) -> Iterator[tuple[Any, dict[int, int]]]:
        """Each choice for the group with the fewest options that leaves every other group one."""
        counts = remaining.sum(axis=1, dtype=float)
        counts[list(choices)] = np.inf
        group = int(counts.argmin())
        for choice in np.flatnonzero(remaining[group]).tolist():
            frictions = _combined(Surface(*self._options[:, group, choice]), Surface(*self._options))
            fits = np.isclose(frictions, self._allowed[:, group, :, None]).any(axis=0) | ~self._touch[group, :, None]
            fits[group] = np.arange(fits.shape[1]) == choice
            narrowed = remaining & fits
            if narrowed.any(axis=1).all():
                yield narrowed, choices | {group: choice}
