"""An optional part of the port, with which an engine on a GPU spares transfers between it and the host.

A plain `Physics` works on any device. Its `step` must wait to say which environments failed, and its starts are
written field by field.
"""

from __future__ import annotations

import enum
from abc import abstractmethod
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from strands_robots.simulation.physics import Array, OutOfRoom, Physics, State


class Outcome(enum.IntEnum):
    """What became of one environment in a step."""

    STEPPED = 0
    DIVERGED = 1
    OUT_OF_ROOM = 2
    UNSETTLED = 3
    """The engine cannot tell yet, and `finish_step` may change the state of every environment."""


def outcomes_of(causes: Mapping[int, str], num_envs: int) -> NDArray[np.uint8]:
    """Each environment's `Outcome`, from what `Physics.step` returned.

    Args:
        causes: By environment.
        num_envs: How many there are.
    """
    outcomes = np.zeros(num_envs, dtype=np.uint8)
    for env, cause in causes.items():
        outcomes[env] = Outcome.OUT_OF_ROOM if isinstance(cause, OutOfRoom) else Outcome.DIVERGED
    return outcomes


class Starts(NamedTuple):
    """Where K environments begin. The arrays are all on the host, or all on the device with single-precision floats."""

    envs: Array
    """(K,) different indices. On the device they are floats too, so that one buffer can hold all the arrays."""
    state: State
    """With a row for each of `envs`."""
    controls: Array
    """(N, nu): those of every environment, as `write_controls` takes them."""


class DevicePhysics(Physics):
    """Core uses these methods only where `device` is not the CPU.

    Args:
        scene: What to build.
        num_envs: N, the number of copies.
    """

    @abstractmethod
    def start_step(self, n_steps: int) -> Array:
        """Begin `step`, with no transfer. Return each environment's `Outcome`, in an (N,) array on the device.

        Reads give the state after the step, also with no transfer. Nothing is written until `finish_step`.

        Args:
            n_steps: How many timesteps.
        """

    @abstractmethod
    def finish_step(self, outcomes: NDArray[Any]) -> Mapping[int, str]:
        """Return what `step` does. If any outcome was `UNSETTLED`, what was read since `start_step` is void.

        Args:
            outcomes: What `start_step` returned, which the caller has brought to the host along with its own results.
        """

    @abstractmethod
    def restart(self, starts: Starts) -> None:
        """Do `reset`, `write_state` and `write_controls`, with one transfer at most.

        Args:
            starts: The environments, their states, and the controls.
        """

    @abstractmethod
    def step_and_restart(self, n_steps: int, starts: Starts) -> Mapping[int, str]:
        """Do `step` and then `restart`, and wait only once. `read_efforts` then gives the efforts of that step.

        Args:
            n_steps: How many timesteps.
            starts: Their controls are those of the step too.
        """
