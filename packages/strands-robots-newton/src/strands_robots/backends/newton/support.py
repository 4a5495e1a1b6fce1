"""What the Newton backend cannot simulate. It is refused by name, and never dropped."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import mujoco
import numpy as np

from strands_robots.backends.newton.mjcf import SIZE_COUNTS
from strands_robots.core.errors import ArgumentError
from strands_robots.engine.loader.inspection import exotic_features, geom_kind, keyword
from strands_robots.simulation.physics import colliding_geoms

FEATURES: frozenset[str] = frozenset()
_FIXED_FLAGS = int(mujoco.mjtDisableBit.mjDSBL_FILTERPARENT) | int(mujoco.mjtDisableBit.mjDSBL_NATIVECCD)


def check_support(model: Any) -> None:
    """Raise for the features of a compiled model that Newton lacks."""
    if found := [*_options(model.opt), *_bodies(model), *_couplings(model)]:
        raise ArgumentError(f"The Newton backend cannot simulate {'; '.join(found)}.")


def _options(options: Any) -> Iterator[str]:
    if options.disableflags & _FIXED_FLAGS:
        yield "a model that switches off filterparent or nativeccd"
    if options.enableflags & ~int(mujoco.mjtEnableBit.mjENBL_ENERGY):
        yield "a model that switches on an optional flag"
    if keyword(mujoco.mjtSolver, options.solver) == "pgs":
        yield "the PGS solver"
    yield from (f"the option {name}" for name in ("fricmix", "solmix", "disableactuator") if getattr(options, name))


def _bodies(model: Any) -> Iterator[str]:
    yield from exotic_features(model)
    for i in colliding_geoms(model):
        kind = geom_kind(model, i)
        body = model.geom_bodyid[i]
        if kind not in SIZE_COUNTS or (kind == "plane" and body and model.body_mocapid[body] < 0):
            yield f"the {kind} geom {model.geom(i).name!r}"
    for body in np.flatnonzero(model.body_jntnum > 1):
        joints = np.flatnonzero(model.jnt_bodyid == body)
        kinds = [keyword(mujoco.mjtJoint, model.jnt_type[j]) for j in joints]
        anchors = {tuple(model.jnt_pos[j]) for j, kind in zip(joints, kinds, strict=True) if kind == "hinge"}
        if "ball" in kinds or len(anchors) > 1 or kinds != sorted(kinds, reverse=True):
            yield f"the joints of {model.body(body).name!r}, which must be slides and then hinges at one point"


def _couplings(model: Any) -> Iterator[str]:
    if {keyword(mujoco.mjtWrap, kind) for kind in model.wrap_type} - {"joint", "site"}:
        yield "a tendon that wraps a geom or has a pulley"
    for kind in {keyword(mujoco.mjtEq, kind) for kind in model.eq_type} - {"joint", "connect", "weld"}:
        yield f"a {kind} equality"
    for i in range(model.nu):
        kind = keyword(mujoco.mjtTrn, model.actuator_trntype[i])
        if kind not in ("joint", "tendon", "site", "body") or model.actuator_trnid[i, 1] >= 0:
            yield f"the transmission of the actuator {model.actuator(i).name!r}"
