"""The factors of how things move: masses, friction, servos, a payload and pushes."""

from __future__ import annotations

import dataclasses

from strands_robots.core.errors import unknown_name
from strands_robots.simulation.capabilities import PARAMETERS
from strands_robots.simulation.entities import MASSES
from strands_robots.simulation.env import keys
from strands_robots.simulation.variations._factor import Factor, NotApplicableError, Rule, Subject

_LIGHTEST = 0.1
_HEAVIEST = 1000
"""The two are the ends of a mass's range, as multiples of its nominal value."""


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
]
