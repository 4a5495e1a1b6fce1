"""A task's scene in an engine, as tensors on the engine's device."""

from __future__ import annotations

import contextlib
import inspect
import random
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch

from strands_robots.core.errors import ArgumentError
from strands_robots.policies import HoldPolicy
from strands_robots.safety.config import TaskCfg
from strands_robots.safety.margins import Tensor
from strands_robots.safety.readings import Readings
from strands_robots.simulation import create_simulation, unwrap
from strands_robots.simulation.factory import load_backend
from strands_robots.simulation.physics import State
from strands_robots.simulation.policy_runner.staging import stage


class Stage:
    """One world sets the scene, and `cfg.num_envs` copies of it run."""

    def __init__(self, cfg: TaskCfg, terms: Sequence[Any], backend: str, device: str | None) -> None:
        if not all(term.reads_batch() for term in terms):
            raise ArgumentError("A predicate that is a Python function of the engine cannot read a batch.")
        try:
            wanted = None if device is None else torch.empty(0, device=device).device
        except (RuntimeError, AssertionError, TypeError) as error:
            raise ArgumentError(f"The device {device!r} cannot be used. {str(error).splitlines()[0]}") from None
        placed = wanted and "device" in inspect.signature(load_backend(backend)).parameters
        with contextlib.ExitStack() as stack:
            self.sim = sim = stack.enter_context(
                create_simulation(backend, **{"device": str(wanted)} if placed else {})
            )
            unwrap(sim.create_world())
            with stage(sim, cfg.scene, add_robot=True):
                name = cfg.scene.default_robot
                self._scene = cfg.scene.prepare(sim)
                unwrap(sim.set_joint_drives(_gains(cfg, sim.describe_robot(name)), name))
                self.robot = sim.describe_robot(name)
                self._scene.on_episode_start(sim, _Centred())
                self.copies = copies = stack.enter_context(contextlib.closing(sim._copies(name, cfg.num_envs, terms)))
            self.live, self.layout, span = copies.live, copies.live.layout, copies.span
            self.home, controls = copies.take_start(0)
            self._bodies = [copies.view.frame(body).body for body in cfg.bodies]
            self.close = stack.pop_all().close
        self._engine = torch.device(self.live.physics.device)
        self.device = wanted or self._engine
        self._actuators = list(copies.robot.record.actuator_ids)
        self.home_controls = controls[self._actuators]
        self._controls = self.tensor(np.tile(controls, (cfg.num_envs, 1)))
        self._wrenches = torch.zeros((cfg.num_envs, self.live.model.nbody, 6), device=self.device)
        self.root_body = span.bodies.start
        joints, base = copies.robot.scalar_joints, copies.robot.model.base
        self.joint_qpos = [span.qpos.start + joint.qpos for joint in joints]
        self.joint_qvel = [span.qvel.start + joint.qvel for joint in joints]
        p, v = (span.qpos.start + base.qpos, span.qvel.start + base.qvel) if base else (0, 0)
        self.base_qpos, self.base_qvel = slice(p, p + 7 * bool(base)), slice(v, v + 6 * bool(base))

    def tensor(self, array: Any) -> Tensor:
        """A float copy on the device."""
        if isinstance(array, np.ndarray):
            return torch.from_numpy(np.array(array, dtype=np.float32)).to(self.device)
        return torch.from_dlpack(array).to(self.device, torch.float32, copy=True)

    def _for_engine(self, tensor: Tensor) -> Any:
        return tensor.cpu().numpy() if self._engine.type == "cpu" else tensor.to(self._engine)

    def mocap(self, name: str) -> int:
        """A static object's index in a state's `mocap`."""
        return int(self.layout.spans[name].mocap.start)

    def read(self, command: Tensor) -> Readings:
        """The present."""
        physics = self.live.physics
        qpos, qvel = map(self.tensor, physics.read_state()[:2])
        poses = [self.tensor(a)[:, self._bodies] for a in physics.read_poses()] if self._bodies else [qpos[:, :0]] * 2
        place, motion = qpos[:, self.base_qpos], qvel[:, self.base_qvel]
        base = place[:, :3], place[:, 3:], motion[:, :3], motion[:, 3:]
        return Readings(qpos[:, self.joint_qpos], qvel[:, self.joint_qvel], *base, poses[0], poses[1], command.clone())

    def step(self, controls: Tensor, force: tuple[int, Tensor] | None, substeps: int) -> Mapping[int, str]:
        """Advance, with a force on one body. Returns why, for each environment that diverged."""
        self._controls[:, self._actuators] = controls
        self.live.physics.write_controls(self._for_engine(self._controls))
        if force:
            self._wrenches[:, force[0], :3] = force[1]
            self.live.physics.write_wrenches(self._for_engine(self._wrenches))
        return self.live.step(substeps)

    def drawn_starts(self, seeds: Sequence[int]) -> State:
        """The scene's own start for each seed."""
        rows = []
        for seed in seeds:
            unwrap(self.sim.reset())
            self._scene.on_episode_start(self.sim, random.Random(seed))
            rows.append(self.copies.take_start(0)[0])
        return State(*map(np.array, zip(*rows, strict=True)))


class _Centred(random.Random):
    """Gives the middle of every range, which is the home state."""

    def uniform(self, a: float, b: float) -> float:
        return (a + b) / 2


def _gains(cfg: TaskCfg, robot: Any) -> Mapping[str, Any]:
    """Actions that are joint targets need drives on torque motors."""
    if cfg.gains:
        return {actuator.key: cfg.gains for actuator in robot.actuators}
    if cfg.action_scale is None:
        return {}
    (holder := HoldPolicy()).bind_robot(robot)
    return holder.pd_gains
