"""Any engine's own world, driven through its public members."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from numbers import Real
from typing import Any, TypeVar

from strands_robots.core.arrays import SCALARS
from strands_robots.core.errors import DivergenceError, StateError, StrandsRobotsError
from strands_robots.policies import Observation
from strands_robots.simulation.clock import Claim
from strands_robots.simulation.datasets import RecordingFrameError
from strands_robots.simulation.env._health import ActionHealth, Excess, Keys
from strands_robots.simulation.env._start import EpisodeStart
from strands_robots.simulation.env._worlds import Fault, Faults, Worlds
from strands_robots.simulation.predicates import ApiState, StateView, read_state
from strands_robots.simulation.results import unwrap
from strands_robots.simulation.simulator import Simulator

T = TypeVar("T")

_NO_FAULTS: Faults = {}


class PublicStage:
    """An engine's world as the `Stage` of one of its robots."""

    def __init__(self, sim: Simulator, robot: str) -> None:
        self._sim = sim
        self._robot = robot

    def move_object(self, name: str, position: Sequence[float], orientation: Sequence[float]) -> None:
        unwrap(self._sim.move_object(name, position=list(position), orientation=list(orientation)))

    def apply_keyframe(self, keyframe: str) -> None:
        unwrap(self._sim.apply_keyframe(keyframe, self._robot))

    def set_joint_positions(self, positions: Mapping[str, float]) -> None:
        unwrap(self._sim.set_joint_positions(dict(positions), self._robot, hold=True))


class PublicWorld(Worlds):
    """One environment. `claim` is the rollout's hold on the robot, if it has one."""

    num_envs = 1
    xp = SCALARS

    def __init__(self, sim: Simulator, robot: str, claim: Claim | None) -> None:
        self._sim = sim
        self._robot = robot
        self._claim = claim
        self._keys = sim.robot_action_keys(robot)
        self._health = ActionHealth(self._keys)

    def parameters(self, episode: int) -> Mapping[str, Any]:
        return {}

    def reset(self, envs: Sequence[int], starts: Sequence[EpisodeStart]) -> None:
        [start] = starts
        self._health = ActionHealth(self._keys)
        if start.from_reset:
            unwrap(self._sim.reset())
        start.place(PublicStage(self._sim, self._robot))

    def step(self, actions: Any, substeps: int) -> Faults:
        health = self._health
        if not actions:
            health.idle_steps += 1
            unwrap(self._sim.step(substeps))
            return _NO_FAULTS
        try:
            keys, excess = self._send(actions[0], substeps)
        except StrandsRobotsError as error:
            return {0: self._refused(error)}
        health.count_applied(keys, excess)
        if not keys and health.is_hopeless:
            return {0: Fault(health.error())}
        return _NO_FAULTS

    def _send(self, action: Any, substeps: int) -> tuple[Keys, Excess | None]:
        """Returns the keys that the action commanded, and what was out of range."""
        facts = unwrap(self._sim.send_action(action, robot_name=self._robot, n_substeps=substeps))
        applied = facts.get("applied")
        if not isinstance(applied, list | tuple | dict):
            applied = action if isinstance(action, Mapping) else self._keys
        saturated = self._sim.saturated_actuators(self._robot)
        if saturated is not None:
            self._health.count_saturation(1, bool(saturated), dict.fromkeys(saturated, 1))
        excess = Excess(facts.get("clamped") or {}, facts.get("turns_out_of_range") or [])
        return tuple(applied), excess if any(excess) else None

    def _refused(self, error: StrandsRobotsError) -> Fault:
        if isinstance(error, RecordingFrameError):
            raise error
        self._health.count_refusal(error)
        if isinstance(error, DivergenceError) or (self._claim and self._claim.fault):
            return Fault(error)
        if self._health.is_hopeless:
            return Fault(self._health.error())
        return Fault(error, ends_episode=False)

    def read(self, reader: Callable[[StateView], T]) -> T:
        return read_state(self._sim, reader)

    def read_bodies(self, env: int | None, reader: Callable[[StateView], T]) -> T:
        return reader(ApiState(self._sim))

    def observe(self, env: int, images: bool) -> Observation:
        observation = self._sim.get_observation(self._robot, skip_images=not images)
        if not observation:
            raise StateError(f"The engine gives no observation of {self._robot!r}: it or its world is gone.")
        return observation

    def coordinates(self, env: int) -> tuple[Sequence[str], Sequence[float]]:
        observation = self._sim.get_observation(self._robot, skip_images=True)
        found = {key: value for key, value in observation.items() if isinstance(value, Real) and key[-4:] != ".vel"}
        found.update(zip(("base.x", "base.y", "base.z"), observation.get("base_pos", ()), strict=False))
        return list(found), [float(value) for value in found.values()]

    def health(self, env: int) -> ActionHealth:
        return self._health
