"""The factors of how things move: masses, friction, servos, a payload and pushes."""

from __future__ import annotations

import dataclasses

from strands_robots.core.errors import unknown_name
from strands_robots.simulation.capabilities import FORCES, PARAMETERS
from strands_robots.simulation.entities import MASSES
from strands_robots.simulation.env import keys
from strands_robots.simulation.variations._factor import Factor, NotApplicableError, Rule, Subject

_LIGHTEST = 0.1
_HEAVIEST = 1000
"""The two are the ends of a mass's range, as multiples of its nominal value."""
_MOST_PAYLOAD = 4.0
"""As a multiple of the robot's mass."""
_HARDEST_PUSH = 4.0
"""In N s for each kilogram of the robot, which is the speed in m/s that it gives a free one."""
_ARM_STRENGTH = 16
"""How many times more an arm is tried with, since it cannot fall over and a small one is strong for its mass."""


def mass_keys(subject: Subject) -> list[str]:
    """One for each object that is free to move."""
    dynamics = subject.host.dynamics(subject.robot.name)
    return [name + keys.MASS_SUFFIX for name in dynamics.masses] if dynamics else []


def _fit_mass(factor: Factor, subject: Subject) -> Factor:
    dynamics = subject.require(factor.key, PARAMETERS)
    name = factor.key.removesuffix(keys.MASS_SUFFIX)
    if name in dynamics.static_objects:
        raise NotApplicableError(factor.key, f"{name!r} is static")
    if name == subject.robot.name:
        raise NotApplicableError(factor.key, f"{name!r} is the robot, which takes a {keys.PAYLOAD}")
    if name not in dynamics.masses:
        raise unknown_name("object", name, dynamics.masses, f"The variation {factor.key} names it.")
    mass = dynamics.masses[name]
    return dataclasses.replace(
        factor, description=f"The mass of {name}", nominal=mass, least=_LIGHTEST * mass, most=_HEAVIEST * mass
    )


def _require_parameter(factor: Factor, subject: Subject, parameter: str) -> None:
    if parameter not in subject.require(factor.key, PARAMETERS).optional_parameters:
        reason = f"the {subject.sim.engine_name} backend cannot change {parameter} for each environment"
        raise NotApplicableError(factor.key, reason)


def _fit_friction(factor: Factor, subject: Subject) -> Factor:
    if subject.require(factor.key, PARAMETERS).has_contact_pairs:
        _require_parameter(factor, subject, "pair_friction")
    return factor


def _fit_servo_gain(factor: Factor, subject: Subject) -> Factor:
    _require_parameter(factor, subject, "actuator_scale")
    if not any(actuator.kind == "servo" or actuator.joint or actuator.response for actuator in subject.robot.actuators):
        raise NotApplicableError(factor.key, f"{subject.robot.name!r} has no servo")
    return factor


def _fit_load(factor: Factor, subject: Subject, *capabilities: str) -> Factor:
    """Its `most` is for each kilogram of a robot with a floating base."""
    dynamics = subject.require(factor.key, *capabilities)
    if not dynamics.takes_a_load:
        raise NotApplicableError(
            factor.key, f"{subject.robot.name!r} has neither a floating base nor an arm with a gripper role"
        )
    strength = 1 if subject.robot.floating_base else _ARM_STRENGTH
    return dataclasses.replace(factor, most=factor.most * strength * dynamics.robot_mass)


def _fit_payload(factor: Factor, subject: Subject) -> Factor:
    fitted = _fit_load(factor, subject, PARAMETERS, FORCES)
    if not subject.robot.floating_base:
        _require_parameter(factor, subject, "body_ipos")
    return fitted


def _fit_push(factor: Factor, subject: Subject) -> Factor:
    return _fit_load(factor, subject, FORCES)


MASS = Rule(
    Factor(
        key=f"<object>{keys.MASS_SUFFIX}",
        unit="kg",
        description="The mass of an object",
        reaches=("dynamics",),
        nominal=1.0,
        least=_LIGHTEST,
        most=_HEAVIEST,
        limits=MASSES,
        log=True,
    ),
    _fit_mass,
)

RULES = [
    Rule(
        Factor(
            key=keys.FRICTION,
            unit="x",
            description="The friction of every contact",
            reaches=("dynamics",),
            nominal=1.0,
            least=0.001,
            most=4.0,
            limits=(0, 1e3),
            log=True,
        ),
        _fit_friction,
    ),
    Rule(
        Factor(
            key=keys.SERVO_GAIN,
            unit="x",
            description="The stiffness and damping of the robot's servos and joint drives",
            reaches=("dynamics",),
            nominal=1.0,
            least=0.01,
            most=4.0,
            limits=(1e-3, 1e3),
            log=True,
        ),
        _fit_servo_gain,
    ),
    Rule(
        Factor(
            key=keys.PAYLOAD,
            unit="kg",
            description="A mass on the robot's floating base, or else at its tool",
            reaches=("dynamics",),
            nominal=0.0,
            least=0.0,
            most=_MOST_PAYLOAD,
            limits=(0, 1e6),
        ),
        _fit_payload,
    ),
    Rule(
        Factor(
            key=keys.PUSH,
            unit="N s",
            description="The impulse of a level push on the robot's floating base, or else its hand, every 2 s",
            reaches=("dynamics",),
            nominal=0.0,
            least=0.0,
            most=_HARDEST_PUSH,
            limits=(0, 1e6),
        ),
        _fit_push,
    ),
]
