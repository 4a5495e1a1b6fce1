"""The factors of what passes between a policy and its robot: noise and latency."""

from __future__ import annotations

import dataclasses

from strands_robots.simulation.env import keys
from strands_robots.simulation.variations._factor import Factor, Rule, Subject

_LATENCY = Factor(
    key=keys.ACTION_LATENCY,
    unit="s",
    description="The time from an action to its effect",
    reaches=("dynamics",),
    nominal=0.0,
    least=0.0,
    most=1.0,
    limits=(0, 10),
)


def _fit_noise(factor: Factor, subject: Subject) -> Factor:
    subject.require(factor.key)
    return factor


def _fit_latency(factor: Factor, subject: Subject) -> Factor:
    subject.require(factor.key)
    return dataclasses.replace(factor, step=subject.sim.physics_timestep())


RULES = [
    Rule(
        Factor(
            key=keys.SENSOR_NOISE,
            unit="x",
            description="Noise on the observed state, in multiples of 0.01 rad, 2 mm, 0.2 rad/s and 0.05 m/s",
            reaches=("state",),
            nominal=0.0,
            least=0.0,
            most=50.0,
            limits=(0, 1e3),
        ),
        _fit_noise,
    ),
    Rule(_LATENCY, _fit_latency),
    Rule(
        dataclasses.replace(
            _LATENCY,
            key=keys.OBSERVATION_LATENCY,
            description="The age of each observation",
            reaches=("state", "images"),
        ),
        _fit_latency,
    ),
]
