"""Features of geoms and their contacts."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import mujoco
import numpy as np

from strands_robots.engine.features._registry import Use, feature, label, newer, parts
from strands_robots.engine.features._softness import RIGID_WITHIN_M, bounces, is_soft
from strands_robots.engine.loader.inspection import exclusions, geom_kind, joint_kind, keyword, tendon_shares
from strands_robots.simulation.physics import colliding_geoms

_ROUND = ("sphere", "capsule", "cylinder", "ellipsoid")


def _colliders(model: Any, uses_it: Any) -> Iterator[Use]:
    geoms = set(np.nonzero(uses_it)[0].tolist())
    return (Use(label(model, "geom", geom)) for geom in colliding_geoms(model) if geom in geoms)


def _pair_label(model: Any, pair: int) -> str:
    first, second = (model.geom(geoms[pair]).name for geoms in (model.pair_geom1, model.pair_geom2))
    return f"the pair of {first!r} and {second!r}"


def _pairs(model: Any, uses_it: Any) -> Iterator[Use]:
    return (Use(_pair_label(model, pair)) for pair in np.flatnonzero(uses_it).tolist())


def _driven_trees(model: Any) -> set[int]:
    """The root bodies of the trees in which an actuator drives a hinge or a slide."""
    joints: list[int] = []
    for kind, target in zip(model.actuator_trntype, model.actuator_trnid[:, 0].tolist(), strict=True):
        if keyword(mujoco.mjtTrn, kind) in ("joint", "jointinparent"):
            joints.append(target)
        elif keyword(mujoco.mjtTrn, kind) == "tendon":
            joints.extend(tendon_shares(model, target))
    scalar = [joint for joint in joints if joint_kind(model, joint) in ("hinge", "slide")]
    return set(model.body_rootid[model.jnt_bodyid[scalar]].tolist())


def _is_wheel(model: Any, geom: int) -> bool:
    """Whether it is round, and turns without limit at the end of a chain."""
    body = model.body_weldid[model.geom_bodyid[geom]]
    joints = np.flatnonzero(model.jnt_bodyid == body).tolist()
    spins = any(joint_kind(model, j) in ("hinge", "ball") and not model.jnt_limited[j] for j in joints)
    carries_more = np.any(model.body_weldid[model.body_parentid[model.jnt_bodyid]] == body)
    return spins and not carries_more and geom_kind(model, geom) in _ROUND


def _tuned(model: Any, geoms: Any, pairs: Any) -> Iterator[Use]:
    """The geoms and pairs that these masks choose. On a robot's link that is no wheel, that is only tuning."""
    trees = _driven_trees(model)

    def is_link(geom: int) -> bool:
        return model.body_rootid[model.geom_bodyid[geom]] in trees and not _is_wheel(model, geom)

    for geom in colliding_geoms(model):
        if geoms[geom]:
            yield Use(label(model, "geom", geom), is_link(geom))
    for pair in np.flatnonzero(pairs).tolist():
        both = (model.pair_geom1[pair], model.pair_geom2[pair])
        moving = [geom for geom in both if model.body_weldid[model.geom_bodyid[geom]]]
        yield Use(_pair_label(model, pair), all(map(is_link, moving)))


@feature
def collision_masks(model: Any) -> Iterator[Use]:
    """A `contype` or a `conaffinity` other than 1, on a geom that collides."""
    return _colliders(model, (model.geom_contype != 1) | (model.geom_conaffinity != 1))


@feature
def contact_exclusions(model: Any) -> Iterator[Use]:
    """An `exclude` of two bodies."""
    return parts(model, "body", np.isin(np.arange(model.nbody), [second for _, second in exclusions(model)]))


@feature
def contact_pairs(model: Any) -> Iterator[Use]:
    """An explicit `pair` of geoms, with its own parameters."""
    return _pairs(model, np.ones(model.npair))


@feature
def parent_contacts(model: Any) -> Iterator[Use]:
    """Contacts between a moving body and its child: the flag `filterparent` off."""
    if model.opt.disableflags & int(mujoco.mjtDisableBit.mjDSBL_FILTERPARENT):
        yield Use("the flag filterparent")


@feature
def friction_priority(model: Any) -> Iterator[Use]:
    """A geom's `priority`."""
    return _colliders(model, model.geom_priority)


@feature
def frictionless_contacts(model: Any) -> Iterator[Use]:
    """A `condim` of 1."""
    yield from _colliders(model, model.geom_condim == 1)
    yield from _pairs(model, model.pair_dim == 1)


@feature
def anisotropic_friction(model: Any) -> Iterator[Use]:
    """A pair whose two sliding frictions differ."""
    return _pairs(model, (model.pair_dim > 1) & (model.pair_friction[:, 0] != model.pair_friction[:, 1]))


@feature
def torsional_friction(model: Any) -> Iterator[Use]:
    """A `condim` of 4 or 6."""
    geoms = (model.geom_condim >= 4) & (model.geom_friction[:, 1] > 0)
    return _tuned(model, geoms, (model.pair_dim >= 4) & (model.pair_friction[:, 2] > 0))


@feature
def rolling_friction(model: Any) -> Iterator[Use]:
    """A `condim` of 6."""
    geoms = (model.geom_condim == 6) & (model.geom_friction[:, 2] > 0)
    return _tuned(model, geoms, (model.pair_dim == 6) & model.pair_friction[:, 3:].any(axis=1))


@feature
def contact_margins(model: Any) -> Iterator[Use]:
    """A geom's or a pair's `margin`."""
    yield from _colliders(model, model.geom_margin)
    yield from _pairs(model, model.pair_margin)


@feature
def soft_contacts(model: Any) -> Iterator[Use]:
    """A `solref` or `solimp` with which a contact gives, by over 2 mm under a body's weight or for over 50 ms."""

    def gives(solrefs: Any, solimps: Any) -> list[bool]:
        rows = zip(solrefs, solimps, strict=True)
        return [is_soft(solref, solimp, RIGID_WITHIN_M) and not bounces(solref) for solref, solimp in rows]

    return _tuned(model, gives(model.geom_solref, model.geom_solimp), gives(model.pair_solref, model.pair_solimp))


@feature
def bouncing_contacts(model: Any) -> Iterator[Use]:
    """A `solref` with a damping ratio under 0.5."""
    yield from _colliders(model, np.array([bounces(solref) for solref in model.geom_solref]))
    yield from _pairs(model, np.array([bounces(solref) for solref in model.pair_solref]))


@feature
def elastic_friction(model: Any) -> Iterator[Use]:
    """A pair's `solreffriction`."""
    return _pairs(model, model.pair_solreffriction.any(axis=1))


@feature
def contact_mixing(model: Any) -> Iterator[Use]:
    """Another rule for combining two geoms' parameters: the options `fricmix` and `solmix`."""
    return (Use(f"the option {name}") for name in ("fricmix", "solmix") if getattr(model.opt, name, 0))


@feature
def contact_override(model: Any) -> Iterator[Use]:
    """One set of parameters for every contact: the flag `override`."""
    if model.opt.enableflags & int(mujoco.mjtEnableBit.mjENBL_OVERRIDE):
        yield Use("the flag override")


@feature
def surface_velocity(model: Any) -> Iterator[Use]:
    """A geom's `surfacevel`, as of a conveyor."""
    return _colliders(model, newer(model, "geom_surfacevel"))


@feature
def contact_adhesion(model: Any) -> Iterator[Use]:
    """A geom's or a pair's `adhesion`."""
    yield from _colliders(model, newer(model, "geom_adhesion"))
    yield from _pairs(model, newer(model, "pair_adhesion"))


@feature
def height_fields(model: Any) -> Iterator[Use]:
    """An `hfield` geom."""
    return parts(model, "geom", model.geom_type == int(mujoco.mjtGeom.mjGEOM_HFIELD))


@feature
def sdf_geoms(model: Any) -> Iterator[Use]:
    """An `sdf` geom."""
    return parts(model, "geom", model.geom_type == int(mujoco.mjtGeom.mjGEOM_SDF))
