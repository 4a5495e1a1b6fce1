"""Settles a rollout's interface, rate and horizon, from what its caller, its policy and a recording say."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from strands_robots.core import checks
from strands_robots.core.datafile import located
from strands_robots.core.errors import ArgumentError
from strands_robots.policies import Policy, resolve_chunk_length
from strands_robots.policies.base import DEFAULT_ACTION_HORIZON
from strands_robots.simulation.env import Recorder

if TYPE_CHECKING:
    from strands_robots.interfaces import Interface
    from strands_robots.simulation.policy_runner._options import RolloutOptions


class Conventions(NamedTuple):
    """What a policy is to run under."""

    interface: Interface | None
    frequency: float | None
    """The rate in Hz that the policy declares, or else its interface. The caller may still ask for another."""


def settle(policy: Policy, given: Interface | None, recorder: Recorder | None) -> Conventions:
    """The caller's interface comes before the policy's. A recording that has one takes no other."""
    interface = given or _declared_interface(policy)
    if recorder and recorder.interface:
        if interface and not interface.agrees_with(recorder.interface):
            raise ArgumentError(
                f"The recording has the interface {recorder.interface.name!r}, "
                f"so a rollout cannot run through {interface.name!r}."
            )
        interface = interface or recorder.interface
    declared = checks.optional(checks.control_frequency, "The policy's declared_frequency", policy.declared_frequency)
    return Conventions(interface, declared or (interface.control_frequency if interface else None))


def _declared_interface(policy: Policy) -> Interface | None:
    declared = policy.declared_interface
    if declared is None:
        return None
    from strands_robots.interfaces import load_interface

    with located("The policy's declared_interface"):
        return load_interface(declared)


def chunk_length(policy: Policy, options: RolloutOptions, interface: Interface | None) -> int:
    """How many actions of a chunk run. An interface's horizon comes before the policy's if the caller gave it."""
    if options.execution_horizon:
        return options.execution_horizon
    horizon = interface.horizon if interface else None
    if horizon and options.interface and not (options.action_horizon or policy.supports_rtc):
        return horizon
    return resolve_chunk_length(policy, options.action_horizon, horizon or DEFAULT_ACTION_HORIZON)
