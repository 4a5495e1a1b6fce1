"""Features of geoms and their contacts."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import mujoco
import numpy as np

from strands_robots.engine.features._registry import Use, feature, label, newer, parts
from strands_robots.engine.features._softness import RIGID_WITHIN_M, bounces, is_soft
from strands_robots.engine.loader.inspection import exclusions
from strands_robots.engine.translation import link_geoms, link_pairs
from strands_robots.simulation.physics import colliding_geoms


def _colliders(model: Any, uses_it: Any) -> Iterator[Use]:
    geoms = set(np.nonzero(uses_it)[0].tolist())
    return (Use(label(model, "geom", geom)) for geom in colliding_geoms(model) if geom in geoms)


def _pair_label(model: Any, pair: int) -> str:
    first, second = (model.geom(geoms[pair]).name for geoms in (model.pair_geom1, model.pair_geom2))
    return f"the pair of {first!r} and {second!r}"


def _pairs(model: Any, uses_it: Any) -> Iterator[Use]:
    return (Use(_pair_label(model, pair)) for pair in np.flatnonzero(uses_it).tolist())


def _tuned(model: Any, geoms: Any, pairs: Any) -> Iterator[Use]:
    """The geoms and pairs that these masks choose. On a robot's link that is no wheel, that is only tuning."""
    if np.any(geoms):
        is_link = link_geoms(model).tolist()
        yield from (Use(label(model, "geom", geom), is_link[geom]) for geom in colliding_geoms(model) if geoms[geom])
    if np.any(pairs):
        is_link = link_pairs(model).tolist()
        yield from (Use(_pair_label(model, pair), is_link[pair]) for pair in np.flatnonzero(pairs).tolist())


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
    """A pair whose two sliding frictions differ, or its two rolling ones."""
    slides = (model.pair_dim > 1) & (model.pair_friction[:, 0] != model.pair_friction[:, 1])
    rolls = (model.pair_dim == 6) & (model.pair_friction[:, 3] != model.pair_friction[:, 4])
    return _pairs(model, slides | rolls)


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
