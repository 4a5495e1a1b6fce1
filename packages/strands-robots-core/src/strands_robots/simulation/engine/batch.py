"""The members that address every environment."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from strands_robots.core import checks, memory
from strands_robots.core.rotations import Floats
from strands_robots.simulation.capabilities import BATCH
from strands_robots.simulation.engine.copies import Copies
from strands_robots.simulation.engine.lifecycle import LifecycleMembers
from strands_robots.simulation.physics import MAX_ENVS
from strands_robots.simulation.predicates.terms import Term
from strands_robots.simulation.results import Result, enveloped, success

_BYPASSED = ("send_action", "saturated_actuators", "step", "get_observation", "get_body_state")


class BatchMembers(LifecycleMembers):
    """Arrays here have a leading axis of `num_envs`."""

    _EVALUATION_ENVS = 32

    @property
    def evaluation_envs(self) -> int:
        return self.num_envs if self.num_envs > 1 else self._EVALUATION_ENVS

    def _refuses_copies(self) -> str | None:
        if BATCH not in self.capabilities():
            return super()._refuses_copies()
        if self._recorder or self._watch:
            return f"{'the recording' if self._recorder else 'the viewer'} follows one episode"
        member = self._replaced(*_BYPASSED)
        return member and f"the engine has its own {member}"

    def _copies_that_fit(self) -> int:
        """In half of what is free."""
        with self._lock:
            model = self._require_world().live().model
        return int(min(self._free_bytes() / 2 / self._bytes_per_copy(model), MAX_ENVS))

    def _free_bytes(self) -> float:
        """Of the memory that holds the copies."""
        return memory.free_bytes()

    def _bytes_per_copy(self, model: Any) -> float:
        """An estimate from the room that MuJoCo's compiler gives a scene's contacts: about 4 MB for one robot."""
        return float(model.narena / 4)

    def _copies(self, robot_name: str, count: int, terms: Iterable[Term] = ()) -> Copies:
        return Copies(self, robot_name, count, terms)

    def _coordinates(self, robot_name: str) -> dict[str, float]:
        with self._lock:
            names, rows = self._require_world().live().coordinates()
        return dict(zip(names, rows[0].tolist(), strict=True))

    def get_observation_batch(self, robot_name: str | None = None) -> dict[str, Floats]:
        with self._lock:
            world = self._require_world()
            robot, live = world.robot(robot_name), world.live()
            state, span = live.copy_state(), live.layout.spans[robot.record.name]
            columns = robot.observe(state.qpos[:, span.qpos].T, state.qvel[:, span.qvel].T)
            if world.noise:
                world.noise.disturb_joints(columns, [joint.name for joint in robot.scalar_joints])
        return {key: values.T for key, values in columns.items()}

    @enveloped
    def send_action_batch(self, actions: ArrayLike, robot_name: str | None = None, n_substeps: int = 1) -> Result:
        count = checks.whole("n_substeps", n_substeps)
        with self._lock:
            world = self._require_world()
            claim = self._rollout_clock.driver("send_action_batch")
            robot = world.robot(robot_name)
            rows = _finite_array(actions, (self.num_envs, len(robot.keys)))
            live = world.live()
            low, high = np.reshape([a.control_range for a in robot.actuators.values()], (-1, 2)).T
            live.controls[:, robot.record.actuator_ids] = np.clip(rows, low, high)
            live.push_controls()
            self._rollout_clock.advance(claim, count, world.step)
        return success(f"Applied {self.num_envs} actions.", {"applied": list(robot.keys)})

    @enveloped
    def reset_envs(self, envs: Sequence[int]) -> Result:
        chosen = sorted(
            {checks.integer("An environment", e, 0, self.num_envs - 1) for e in checks.sequence("envs", envs)}
        )
        with self._lock:
            world = self._require_world()
            self._rollout_clock.require_alone("reset_envs")
            if chosen:
                world.reset(chosen)
        return success(f"Reset {len(chosen)} environments.", {"envs": chosen})


def _finite_array(actions: ArrayLike, shape: tuple[int, int]) -> Floats:
    with contextlib.suppress(TypeError, ValueError):
        rows = np.asarray(actions)
        if rows.shape == shape and rows.dtype.kind in "fiu" and np.isfinite(rows).all():
            return rows.astype(float)
    raise checks.refuse("actions", f"a {shape[0]} by {shape[1]} array of finite numbers", actions)
