"""Features of tendons and equalities. One that exerts no force is no use of anything."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import mujoco

from strands_robots.engine.features._joints import rigid_within
from strands_robots.engine.features._registry import Use, feature, label
from strands_robots.engine.features._softness import RIGID_WITHIN_M, is_soft
from strands_robots.engine.loader.inspection import acting_tendons, active_equalities, keyword, passive_tendons
from strands_robots.engine.translation import mimics


def _equality(model: Any, index: int) -> Use:
    """Most equalities have no name, so one on a joint goes by that joint's."""
    if keyword(mujoco.mjtEq, model.eq_type[index]) == "joint":
        return Use(f"the equality on {model.joint(model.eq_obj1id[index]).name!r}")
    return Use(label(model, "equality", index))


def _equalities(model: Any, kind: str) -> Iterator[Use]:
    return (_equality(model, index) for index in active_equalities(model, kind))


def _tendons_with(model: Any, *wraps: str) -> Iterator[Use]:
    for tendon in acting_tendons(model):
        path = model.wrap_type[model.tendon_adr[tendon] :][: model.tendon_num[tendon]]
        if any(keyword(mujoco.mjtWrap, kind) in wraps for kind in path):
            yield Use(label(model, "tendon", tendon))


@feature
def tendon_forces(model: Any) -> Iterator[Use]:
    """A tendon's own spring, damping, friction, armature or limit."""
    return (Use(label(model, "tendon", tendon)) for tendon in passive_tendons(model))


@feature
def spatial_tendons(model: Any) -> Iterator[Use]:
    """A tendon that runs through sites."""
    return _tendons_with(model, "site")


@feature
def tendon_wrapping(model: Any) -> Iterator[Use]:
    """A tendon that wraps a geom or has a pulley."""
    return _tendons_with(model, "sphere", "cylinder", "spool", "pulley")


@feature
def mimic_joints(model: Any) -> Iterator[Use]:
    """A linear `joint` equality between two hinges, or two slides, of one tree. URDF calls it a mimic."""
    return (_equality(model, mimic.equality) for mimic in mimics(model).values())


@feature
def joint_equalities(model: Any) -> Iterator[Use]:
    """Any other `joint` equality: polynomial, between a hinge and a slide or two trees, or on one joint."""
    plain = {mimic.equality for mimic in mimics(model).values()}
    return (_equality(model, index) for index in active_equalities(model, "joint") if index not in plain)


@feature
def connect_equalities(model: Any) -> Iterator[Use]:
    """A `connect`, which closes a loop at a point."""
    return _equalities(model, "connect")


@feature
def weld_equalities(model: Any) -> Iterator[Use]:
    """A `weld`."""
    return _equalities(model, "weld")


@feature
def tendon_equalities(model: Any) -> Iterator[Use]:
    """A `tendon` equality."""
    return _equalities(model, "tendon")


@feature
def soft_equalities(model: Any) -> Iterator[Use]:
    """A `solref` or `solimp` with which an equality gives or bounces, or a weld's `torquescale` under 1."""
    for kind in ("joint", "connect", "weld", "tendon"):
        for index in active_equalities(model, kind):
            depth = rigid_within(model, model.eq_obj1id[index]) if kind == "joint" else RIGID_WITHIN_M
            twists = kind == "weld" and model.eq_data[index, 10] < 1
            if twists or is_soft(model.eq_solref[index], model.eq_solimp[index], depth):
                yield _equality(model, index)
