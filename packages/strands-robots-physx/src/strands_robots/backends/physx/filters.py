"""Gives every pair of geoms MJCF's friction, and keeps apart those that MJCF does, with SAPIEN's four filter words.

SAPIEN can only average two shapes' frictions. So a geom gets one shape for each friction that its contacts can have,
and that shape touches only others with the same friction. Two shapes touch if the first word of either shares a bit
with the second word of the other, unless their third words share a bit and their fourth words are equal.
"""

from __future__ import annotations

import itertools
from collections import defaultdict
from typing import Any, NamedTuple

from strands_robots.backends.physx.couplings import find_tendons
from strands_robots.core.errors import ArgumentError
from strands_robots.engine.translation import Material, Mechanism, excluded_bodies, pair_friction

_BITS = 32
_MOST_KINDS = 256


class Surface(NamedTuple):
    """One of a geom's shapes."""

    geom: int
    friction: float
    margin: float
    words: tuple[int, int, int, int]


class _Contact(NamedTuple):
    friction: float
    margin: float | None = None
    """An explicit pair's. Otherwise each geom has its own."""


class _Kind(NamedTuple):
    """Geoms of one kind touch the same others, in the same way."""

    contype: int
    conaffinity: int
    material: Material
    can_move: bool
    partners: frozenset[tuple[int, _Contact]]
    """The geoms that it has explicit pairs with."""


_Node = tuple[int, _Contact]
"""The shapes that the geoms of one kind, given by its number, have for one sort of contact."""


def find_surfaces(mechanism: Mechanism, frictions: Any, of_pairs: Any = None) -> list[Surface]:
    """Every shape to build. `frictions` stands in for the model's `geom_friction`, and `of_pairs` for its pairs'."""
    model = mechanism.model
    kinds = _sort_geoms(mechanism, frictions, of_pairs)
    masks = _masks(_neighbours(mechanism, kinds))
    exclusions = _exclusion_words(mechanism)
    geoms_of = list(kinds.values())
    surfaces = []
    for (kind, contact), mask in masks.items():
        for geom in geoms_of[kind]:
            if contact.margin is None:
                exclusion = exclusions.get(model.geom_bodyid[geom], (0, 0))
                surfaces.append(Surface(geom, contact.friction, float(model.geom_margin[geom]), mask + exclusion))
            else:
                surfaces.append(Surface(geom, contact.friction, contact.margin / 2, (*mask, 0, 0)))
    return sorted(surfaces)


def _too_many(what: str) -> ArgumentError:
    return ArgumentError(f"PhysX cannot simulate so many {what}: SAPIEN has {_BITS} filter bits to tell them apart.")


def _sort_geoms(mechanism: Mechanism, frictions: Any, of_pairs: Any) -> dict[_Kind, list[int]]:
    model = mechanism.model
    partners: defaultdict[int, set[tuple[int, _Contact]]] = defaultdict(set)
    for pair, (first, second) in enumerate(zip(model.pair_geom1.tolist(), model.pair_geom2.tolist(), strict=True)):
        contact = _Contact(pair_friction(model, pair, of_pairs), float(model.pair_margin[pair]))
        partners[first].add((second, contact))
        partners[second].add((first, contact))
    kinds: defaultdict[_Kind, list[int]] = defaultdict(list)
    for geom in mechanism.colliders.tolist():
        kind = _Kind(
            contype=int(model.geom_contype[geom]),
            conaffinity=int(model.geom_conaffinity[geom]),
            material=Material.of(model, geom, frictions),
            can_move=bool(mechanism.can_move[model.geom_bodyid[geom]]),
            partners=frozenset(partners[geom]),
        )
        kinds[kind].append(geom)
    if len(kinds) > _MOST_KINDS:
        raise _too_many("different frictions, collision masks and contact pairs")
    return kinds


def _contact(first: _Kind, second: _Kind, geom_of_second: int) -> _Contact | None:
    if not (first.can_move or second.can_move):
        return None
    if paired := dict(first.partners).get(geom_of_second):
        return paired
    if first.contype & second.conaffinity or second.contype & first.conaffinity:
        return _Contact(first.material.against(second.material))
    return None


def _neighbours(mechanism: Mechanism, kinds: dict[_Kind, list[int]]) -> dict[_Node, set[_Node]]:
    """For the shapes that are needed, those that they touch."""
    links = mechanism.link_of[mechanism.model.geom_bodyid]
    neighbours: defaultdict[_Node, set[_Node]] = defaultdict(set)
    for (i, first), (j, second) in itertools.combinations_with_replacement(enumerate(kinds), 2):
        contact = _contact(first, second, kinds[second][0])
        if contact and len(set(links[kinds[first] + kinds[second]].tolist())) > 1:
            neighbours[i, contact].add((j, contact))
            neighbours[j, contact].add((i, contact))
    return neighbours


def _masks(neighbours: dict[_Node, set[_Node]]) -> dict[_Node, tuple[int, int]]:
    """The first two words. A bit stands for two sets of shapes, each of which touches all of the other."""
    first = dict.fromkeys(neighbours, 0)
    second = dict.fromkeys(neighbours, 0)
    missing = {node: set(others) for node, others in neighbours.items()}
    for bit in itertools.count():
        if not any(missing.values()):
            break
        if bit == _BITS:
            raise _too_many("different frictions, collision masks and contact pairs")
        right = neighbours[max(missing, key=lambda node: len(missing[node]))]
        left = {node for node, others in neighbours.items() if others >= right}
        for node in left:
            first[node] |= 1 << bit
            missing[node] -= right
        for node in right:
            second[node] |= 1 << bit
            missing[node] -= left
    return {node: (first[node], second[node]) for node in neighbours}


def _exclusion_words(mechanism: Mechanism) -> dict[int, tuple[int, int]]:
    """By body, the last two words. A bit stands for a set of bodies of which no two touch."""
    excluded = excluded_bodies(mechanism)
    link_of = mechanism.link_of
    carried = {link for tendon in find_tendons(mechanism) for link in tendon.links}

    def is_automatic(first: int, second: int) -> bool:
        links = link_of[[first, second]].tolist()
        is_on_ground = mechanism.is_grounded[[first, second]].any()
        return not is_on_ground and mechanism.adjoin(*links) and max(links) not in carried

    def never_touch(first: int, second: int) -> bool:
        return (min(first, second), max(first, second)) in excluded or link_of[first] == link_of[second]

    words: dict[int, tuple[int, int]] = {}
    needed = sorted(pair for pair in excluded if not is_automatic(*pair))
    for number, pairs in enumerate(_connected(needed), 1):
        cliques: list[set[int]] = []
        for pair in pairs:
            fitting = (c for c in cliques if all(itertools.starmap(never_touch, itertools.product(c, pair))))
            if clique := next(fitting, None):
                clique.update(pair)
            elif len(cliques) == _BITS:
                raise _too_many(f"contact exclusions around {mechanism.model.body(pair[0]).name!r}")
            else:
                cliques.append(set(pair))
        for body in set().union(*cliques):
            words[body] = sum(1 << bit for bit, clique in enumerate(cliques) if body in clique), number
    return words


def _connected(pairs: list[tuple[int, int]]) -> list[list[tuple[int, int]]]:
    """The pairs, in groups that share no body."""
    groups: list[list[tuple[int, int]]] = []
    for pair in pairs:
        met = [group for group in groups if any(body in other for other in group for body in pair)]
        groups = [group for group in groups if group not in met]
        groups.append(sorted([pair, *itertools.chain(*met)]))
    return groups
