"""What variations do to masses, frictions and servos' gains."""

from __future__ import annotations

import dataclasses
import math

import numpy as np

from strands_robots.core import rotations
from strands_robots.core.robots import Actuator
from strands_robots.engine._built_scene import BuiltScene
from strands_robots.engine._episode_model import EpisodeModel
from strands_robots.engine._load_point import load_point
from strands_robots.engine._parameters import Parameters
from strands_robots.simulation.env import Dynamics, keys


def describe_dynamics(built: BuiltScene, robot: str, parameters: Parameters) -> Dynamics:
    """Its masses are those that the user has set, and not those that `randomize` drew."""
    layout = built.layout
    as_set = dataclasses.replace(parameters, mass_scales={}).for_port(layout, built.num_envs)
    masses = as_set["body_mass"][0] if "body_mass" in as_set else layout.nominal("body_mass")
    loose = {body for bodies in layout.free_objects.values() for body in bodies}
    span = layout.spans[robot].bodies
    moving = [body for body in range(span.start, span.stop) if layout.can_move(body) and body not in loose]
    return Dynamics(
        masses={name: float(masses[bodies].sum()) for name, bodies in layout.free_objects.items()},
        static_objects=layout.objects.keys() - layout.free_objects.keys(),
        robot_mass=float(masses[moving].sum()),
        takes_a_load=load_point(layout, robot) is not None,
        has_contact_pairs="pair_friction" in layout.frictions,
        optional_parameters=built.physics.optional_parameters,
    )


def vary_dynamics(model: EpisodeModel) -> None:
    """Change an episode's parameters as its variations say."""
    values = model.start.variations
    for name, bodies in model.layout.free_objects.items():
        if (kilograms := values.get(name + keys.MASS_SUFFIX)) is not None:
            _set_mass(model, bodies, kilograms)
    if (scale := values.get(keys.FRICTION, 1)) != 1:
        _scale_friction(model, scale)
    if (scale := values.get(keys.SERVO_GAIN, 1)) != 1:
        _scale_servos(model, scale)
    if kilograms := values.get(keys.PAYLOAD):
        _add_payload(model, kilograms)


def _set_mass(model: EpisodeModel, bodies: list[int], kilograms: float) -> None:
    scale = kilograms / model.present("body_mass")[bodies].sum()
    if not math.isclose(scale, 1):
        model["body_mass"][bodies] *= scale
        model["body_inertia"][bodies] *= scale


def _scale_friction(model: EpisodeModel, scale: float) -> None:
    for name in model.layout.frictions:
        model[name] *= scale


def _scale_servos(model: EpisodeModel, scale: float) -> None:
    """Only now are a policy's joint drives in force, which make servos of motors."""
    actuators = model.layout.robots[model.robot].actions.actuators
    servos = [index for index, actuator in actuators.items() if actuator.kind == "servo" or _holds_a_length(actuator)]
    if not servos:
        from strands_robots.simulation.variations import NotApplicableError

        raise NotApplicableError(keys.SERVO_GAIN, f"{model.robot!r} has no servo, and the policy has no pd_gains")
    model["actuator_scale"][model.layout.spans[model.robot].ctrl][servos] *= scale


def _holds_a_length(actuator: Actuator) -> bool:
    return actuator.response is not None and actuator.response.takes_a_length


def _add_payload(model: EpisodeModel, kilograms: float) -> None:
    """It is a point mass. The body keeps its principal axes, and has the right moments about those."""
    point = load_point(model.layout, model.robot)
    assert point
    body = point.body
    own = model.present("body_mass")[body]
    share = kilograms / (own + kilograms)
    model["body_mass"][body] += kilograms
    lever = point.position - model.present("body_ipos")[body]
    if lever.any():
        model["body_ipos"][body] += share * lever
        squares = np.square(rotations.unrotate(model.layout.model.body_iquat[body], lever))
        model["body_inertia"][body] += own * share * (squares.sum() - squares)
