"""What an `Env` needs of an engine."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, Literal, NamedTuple, TypeVar

import numpy as np

from strands_robots.core.arrays import Arrays
from strands_robots.core.errors import StateError
from strands_robots.policies import Observation
from strands_robots.simulation.env._health import ActionHealth
from strands_robots.simulation.env._start import EpisodeStart
from strands_robots.simulation.predicates import StateView

T = TypeVar("T")


class ActionBatch(NamedTuple):
    """Actions as one array."""

    keys: tuple[str, ...]
    """The action key of each column."""
    values: Any
    """(len(envs), len(keys))"""
    envs: Any = None
    """An array with the environment of each row; None for all of them."""


Actions = Mapping[int, Any] | ActionBatch
"""A mapping has an action for each environment that gets one, as `send_action` takes it. The others keep their
controls."""


class Fault(NamedTuple):
    """Why an environment's step went wrong."""

    error: Exception
    ends_episode: bool = True
    """False for a refused action, which moved nothing, if the next one may be tried."""


Faults = Mapping[int, Fault]
"""By environment."""


class EpisodeClock(ABC):
    """The time in one episode that has variations."""

    timestep: float
    """In seconds."""
    now: int
    """The physics steps since it began."""

    @abstractmethod
    def call_at(self, moments: Iterator[int], callback: Callable[[], None]) -> None:
        """Have a function called after each of these numbers of physics steps, even within a control step.

        Args:
            moments: They rise, and never run out.
            callback: It may observe the environment.
        """


class Worlds(ABC):
    """`num_envs` worlds with one scene, in each of which one robot is driven."""

    num_envs: int
    xp: Arrays
    """The kind of array in which predicates' results come."""

    @abstractmethod
    def parameters(self, episode: int) -> Mapping[str, Any]:
        """What the user has set or randomized for the episode of this index, as `EpisodeStart.parameters`."""

    @abstractmethod
    def reset(self, envs: Sequence[int], starts: Any) -> None:
        """Put each of these environments in its `EpisodeStart`."""

    @abstractmethod
    def step(self, actions: Actions, substeps: int) -> Faults:
        """Write the actions, and advance every environment by this many physics steps."""

    @abstractmethod
    def read(self, reader: Callable[[StateView], T]) -> T:
        """Call `reader` on the true state."""

    @abstractmethod
    def observe(self, env: int, images: bool) -> Observation:
        """The robot's observation in one environment, as `get_observation` gives it."""

    def observe_batch(self, envs: Any, images: bool) -> dict[str, Any]:
        """The same as arrays, with a row for each of `envs`."""
        each = [self.observe(env, images) for env in envs.tolist()]
        return {key: np.array([observation[key] for observation in each]) for key in each[0]}

    @abstractmethod
    def read_bodies(self, env: int | None, reader: Callable[[StateView], T]) -> T:
        """`read`, for the bodies in the observation of one environment, or with None of all."""

    @abstractmethod
    def coordinates(self, env: int) -> tuple[Sequence[str], Sequence[float]]:
        """The names and the values of the numbers that say where everything is."""

    @abstractmethod
    def health(self, env: int) -> ActionHealth:
        """What has become of the actions since the environment's reset."""

    def start_clock(self, env: int, start: EpisodeStart) -> EpisodeClock:
        """An episode begins in an environment that has been reset to this start. Push it and delay its actions."""
        raise StateError("Variations need a PhysicsEngine.")

    def joint_kind(self, name: str) -> Literal["hinge", "slide"] | None:
        """That of a joint of any entity. It is None for any other name, and where the engine does not say."""
        return None

    def expect(self, envs: Sequence[int], starts: Sequence[EpisodeStart]) -> bool:
        """Offer to `reset` these idle environments only after the next step. Returns whether that is worth the wait.

        It is on a device, which then places them as it steps, and reports both at once.
        """
        return False

    def rest(self, envs: Sequence[int]) -> None:  # noqa: B027
        """These environments have no episode until the next call, so they need not be stepped."""

    def close(self) -> None:  # noqa: B027
        """Release what it holds."""


class Copies(Worlds):
    """Private copies of an engine's world. The world itself is idle meanwhile, so it can show what happened in one."""

    @abstractmethod
    def state_of(self, env: int) -> Any:
        """A copy of one environment's state and controls, for `show`."""

    @abstractmethod
    def show(self, start: EpisodeStart, state: Any, physics_steps: int, controls_of: Any = None) -> None:
        """Put the engine's own world in a state that the episode of `start` had, after this many physics steps.

        With `controls_of`, the controls are those of that other state.
        """
