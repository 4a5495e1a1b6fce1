"""What the Newton backend simulates. The rest is refused by name, and never dropped."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from typing import Any

import mujoco
import numpy as np

from strands_robots.backends.newton.floors import floor_geoms
from strands_robots.core.errors import ArgumentError, UnsupportedModelError
from strands_robots.engine.loader.inspection import exclusions, geom_kind, joint_kind, keyword, movable_bodies
from strands_robots.simulation.physics import colliding_geoms

FEATURES = frozenset(
    {
        *("ball_joints", "compound_joints", "joints_on_mocap_bodies", "limit_margins", "soft_limits"),
        *("joint_friction", "joint_springs", "free_joint_damping", "free_joint_forces"),
        *("gravity_compensation", "partial_gravity_compensation", "actuator_gravity_compensation"),
        *("collision_masks", "contact_exclusions", "contact_pairs", "contact_margins"),
        *("friction_priority", "frictionless_contacts", "anisotropic_friction", "elastic_friction"),
        *("torsional_friction", "rolling_friction", "soft_contacts", "bouncing_contacts", "height_fields"),
        *("tendon_forces", "spatial_tendons", "mimic_joints", "joint_equalities"),
        *("connect_equalities", "weld_equalities", "soft_equalities"),
        *("joint_force_limits", "shared_joints", "lopsided_servos", "gripper_tendons", "tendon_actuators"),
        *("multi_axis_actuators", "thrusters", "site_servos", "adhesion_actuators"),
        *("actuator_dynamics", "affine_gains", "muscles", "dc_motors", "fluid_forces", "disabled_physics"),
    }
)


def check_support(model: Any) -> None:
    """Raise for what Newton lacks within those features, and for solver options that it cannot honour."""
    if found := [*_options(model.opt), *_floors(model), *_parts(model)]:
        raise ArgumentError(f"The Newton backend cannot simulate {'; '.join(found)}.")
    check_height_fields(model)


def check_height_fields(model: Any) -> None:
    """The solver finds one contact in a triangle of a height field. A flat face rocks on that, and may be thrown."""
    can_move = movable_bodies(model)[model.geom_bodyid]
    flat = [geom for geom in colliding_geoms(model) if geom_kind(model, geom) in ("box", "cylinder", "mesh")]
    moving = [geom for geom in flat if can_move[geom]]
    pairs = {frozenset(pair) for pair in zip(model.pair_geom1.tolist(), model.pair_geom2.tolist(), strict=True)}
    fields = [geom for geom in floor_geoms(model) if geom_kind(model, geom) == "hfield"]
    for field, geom in itertools.product(fields, moving):
        masks_meet = np.any(model.geom_contype[[field, geom]] & model.geom_conaffinity[[geom, field]])
        if masks_meet or frozenset((field, geom)) in pairs:
            raise UnsupportedModelError(
                f"The Newton backend cannot simulate height_fields under the {geom_kind(model, geom)} "
                f"{model.geom(geom).name!r}: only spheres, capsules and ellipsoids rest on {model.geom(field).name!r}.",
                features=["height_fields"],
            )


def _options(options: Any) -> Iterator[str]:
    if options.disableflags & int(mujoco.mjtDisableBit.mjDSBL_NATIVECCD):
        yield "a model that switches off nativeccd"
    if options.enableflags & ~int(mujoco.mjtEnableBit.mjENBL_ENERGY):
        yield "a model that switches on an optional flag"
    if keyword(mujoco.mjtSolver, options.solver) == "pgs":
        yield "the PGS solver"


def _floors(model: Any) -> Iterator[str]:
    """They are built in the world's body, so they lose the rules that their own has."""
    excluded = {body for pair in exclusions(model) for body in pair}
    for geom in floor_geoms(model):
        body = model.geom_bodyid[geom]
        named = f"the {geom_kind(model, geom)} geom {model.geom(geom).name!r}"
        if model.body_weldid[body] and np.any(model.body_rootid[model.jnt_bodyid] == model.body_rootid[body]):
            yield f"{named}, which is on a body that has joints and can move"
        elif body and excluded & {0, body}:
            yield f"{named}, which is outside the worldbody, together with an exclude of its body or the world"


def _parts(model: Any) -> Iterator[str]:
    for body in np.flatnonzero(model.body_jntnum > 1):
        joints = np.flatnonzero(model.jnt_bodyid == body).tolist()
        kinds = [joint_kind(model, joint) for joint in joints]
        anchors = {tuple(model.jnt_pos[j]) for j, kind in zip(joints, kinds, strict=True) if kind == "hinge"}
        if "ball" in kinds or len(anchors) > 1 or kinds != sorted(kinds, reverse=True):
            yield f"the joints of {model.body(body).name!r}, which must be slides and then hinges at one point"
    for actuator in range(model.nu):
        is_dc_motor = keyword(mujoco.mjtGain, model.actuator_gaintype[actuator]) == "dcmotor"
        if is_dc_motor and model.actuator_ctrlspec[actuator] != int(mujoco.mjtCtrlInput.mjINPUT_VOLTAGE):
            yield f"the DC motor {model.actuator(actuator).name!r}, whose input is no voltage"
