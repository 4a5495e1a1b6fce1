"""A task's scene in an engine, as tensors on the engine's device."""

from __future__ import annotations

import contextlib
import functools
import random
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch

from strands_robots.core.arrays import NUMPY, Arrays
from strands_robots.core.errors import ArgumentError
from strands_robots.core.rotations import multiply_parts, rotate_parts
from strands_robots.engine import WorldCopies
from strands_robots.gym.cameras import free_picture
from strands_robots.gym.engines import create_engine
from strands_robots.policies import HoldPolicy, PDGains, RobotDescription
from strands_robots.safety.config import TaskCfg
from strands_robots.safety.readings import HostReadings, Readings, Tensor
from strands_robots.safety.tensors import Tensors
from strands_robots.simulation import unwrap
from strands_robots.simulation.benchmark_spec import stage
from strands_robots.simulation.device_physics import Starts
from strands_robots.simulation.env import ActionBatch, EpisodeStart, host_of
from strands_robots.simulation.models import DEFAULT_IMAGE_SIZE
from strands_robots.simulation.physics import State, stack_states
from strands_robots.simulation.predicates import StateView, Term


class Stage:
    """One world sets the scene, and `cfg.num_envs` copies of it run.

    `home` is the state in the middle of the start's ranges. `joint_qpos`, `joint_qvel`, `base_qpos` and `base_qvel`
    are the robot's columns in a state.

    `xp` is the kind of array on which a step is worked out: tensors where torch shares the engine's device and that is
    not the CPU, and otherwise NumPy's, which cost a third as much for a small batch.
    """

    def __init__(
        self,
        cfg: TaskCfg,
        terms: Sequence[Term],
        backend: str,
        device: str | None,
        backend_options: Mapping[str, Any] | None = None,
    ) -> None:
        if not all(term.reads_batch() for term in terms):
            raise ArgumentError("A predicate that is a Python function of the engine cannot read a batch.")
        wanted = _usable(device)
        with contextlib.ExitStack() as stack:
            self.sim = stack.enter_context(create_engine(backend, backend_options, wanted and str(wanted)))
            self._set_scene(cfg, terms)
            stack.callback(self.copies.close)
            self._frames = [self.copies.state.frame(body) for body in cfg.bodies]
            home = self._posed(_Centred(), centred=True)
            self.close = stack.pop_all().close
        copies = self.copies
        self.layout = copies.built.layout
        self._physics = copies.built.physics
        engine_device = _usable(self._physics.device)
        self.device = wanted or engine_device
        self.tensors = Tensors(self.device)
        self.tensor = self.tensors.floats
        stays_on_device = self._physics.device != "cpu" and self.device == engine_device
        self.xp: Arrays = self.tensors if stays_on_device else NUMPY
        self.home = home.state
        self.home_controls = home.controls[copies.robot.record.actuator_ids]
        self.learner = copies.serve_learner(self.xp, home.controls)
        self._keys = tuple(actuator.key for actuator in self.robot.actuators)
        self._bodies = self.xp.asarray(np.array([frame.body for frame in self._frames], dtype=int))
        self._wrenches = self.xp.asarray(np.zeros((cfg.num_envs, self.layout.sizes.bodies, 6)))
        self.restarted: Any = None
        """The mask of the environments that `send` was last given, as an array of `xp`."""
        span = copies.span
        self.root_body = span.bodies.start
        self.mass = float(self.layout.nominal("body_mass")[self._robots_tree()].sum())
        """Of the robot's root and all that hangs on it, in kilograms."""
        self.joint_qpos = [span.qpos.start + column for column in copies.sensor.joint_qpos]
        self.joint_qvel = [span.qvel.start + column for column in copies.sensor.joint_qvel]
        self.home_joints = self.xp.asarray(self.home.qpos[self.joint_qpos])
        self.base_qpos = _moved(copies.sensor.base_qpos, span.qpos.start)
        self.base_qvel = _moved(copies.sensor.base_qvel, span.qvel.start)

    def _set_scene(self, cfg: TaskCfg, terms: Sequence[Term]) -> None:
        sim = self.sim
        if varied := cfg.scene.vary:
            raise ArgumentError(f"A safety task cannot vary {', '.join(varied)}. Take `vary` out of its spec.")
        unwrap(sim.create_world())
        if cfg.robot_file:
            model: dict[str, Any] = {"urdf_path": cfg.robot_file, "fixed_base": cfg.fixed_base}
            unwrap(sim.add_robot(cfg.scene.default_robot, **model))
        with stage(sim, cfg.scene) as self._staged:
            name = self._staged.robot
            if not sim.describe_robot(name).actuators:
                raise ArgumentError(
                    f"The robot {name!r} has no actuators, so there is nothing for a policy to control. "
                    "Add them to its file, as <position> or <motor> elements in <actuator>."
                )
            unwrap(sim.set_joint_drives(_gains(cfg, sim.describe_robot(name)), name))
            self.robot = sim.describe_robot(name)
            copies = host_of(sim).copies(name, cfg.num_envs, terms)
        assert isinstance(copies, WorldCopies)
        self.copies = copies

    def _robots_tree(self) -> list[int]:
        lineages = self.layout.lineages
        return [body for body, lineage in enumerate(lineages) if lineages[self.root_body][0] in lineage]

    def _posed(self, rng: random.Random, *, centred: bool = False) -> Any:
        """One environment in the scene's own start."""
        staged = self._staged
        if not staged.is_data:
            unwrap(self.sim.reset())
            staged.benchmark.on_episode_start(self.sim, rng)
            return self.copies.state_of_world()
        blank = EpisodeStart()
        return self.copies.posed(staged.sampler.centre(blank) if centred else staged.sampler.draw(blank, rng))

    def drawn_starts(self, seeds: Sequence[int]) -> State:
        """The scene's own start for each seed."""
        return stack_states([self._posed(random.Random(seed)).state for seed in seeds])

    @functools.cached_property
    def standing_height(self) -> float:
        """Of a floating base above the ground under it, in `home`, in metres."""
        x, y, z = self.home.qpos[self.base_qpos][:3]
        return float(z - self.layout.elevation.height(x, y))

    def mocap(self, name: str) -> int:
        """A static object's index in a state's `mocap`."""
        return int(self.layout.spans[name].mocap.start)

    def array(self, tensor: Tensor) -> Any:
        """A tensor on `device` as an array of `xp`, without a copy where that can be."""
        return tensor.numpy(force=True) if self.xp is NUMPY else tensor

    def view_for(self, term: Term) -> StateView:
        """What a predicate is to read: the arrays of `xp` if it can, and else NumPy's."""
        return self.learner.state if self.xp is NUMPY or term.reads_device() else self.copies.state

    def read(self, command: Tensor) -> Readings:
        """The present, as arrays of `xp`."""
        robot = self.learner.observe()
        if self._frames:
            body_pos, body_quat = (array[:, self._bodies] for array in self.learner.state.built.poses())
            self._move_to_sites(body_pos, body_quat)
        else:
            body_pos = body_quat = robot.joint_pos[:, :0]
        kind = HostReadings if self.xp is NUMPY else Readings
        return kind(*robot, body_pos, body_quat, self.xp.copy(self.array(command)))

    def _move_to_sites(self, positions: Any, orientations: Any) -> None:
        """In place, turn a body's pose into that of the site or the tool on it, where one was asked for."""
        for column, (_, offset) in enumerate(self._frames):
            if offset:
                turn = orientations[:, column].T
                positions[:, column] += self.xp.stack(rotate_parts(turn, offset.position))
                orientations[:, column] = self.xp.stack(multiply_parts(turn, offset.orientation))

    def actions(self, controls: Any) -> ActionBatch:
        """A row of controls for each environment, in an array of `xp`, as the engine takes them."""
        return ActionBatch(self._keys, controls)

    def push(self, body: int, forces: Tensor) -> None:
        """Set the force on one body in each environment, in newtons."""
        self._wrenches[:, body, :3] = self.array(forces)
        self._physics.write_wrenches(self._wrenches)

    def picture(self, env: int) -> Any:
        """The free camera's, of one environment, as an RGB array."""
        return free_picture(host_of(self.sim), self.copies, env, None, DEFAULT_IMAGE_SIZE).read()

    def send(self, restarted: Any, rows: State, others: Sequence[Any]) -> tuple[State | Starts, list[Tensor]]:
        """The starts of the environments in a mask as `Env.place` takes them, and other arrays as tensors.

        To a device they all go in one transfer, as floats.
        """
        if self.xp is NUMPY or not self.copies.built.device_physics:
            self.restarted = self.xp.asarray(restarted)
            return rows, [self.tensors.asarray(array) for array in others]
        # Kept, so that torch does not reuse the memory while the engine's stream is still to read it.
        self._sent = self.tensors.from_host([restarted, restarted.nonzero()[0], *rows, *others])
        mask, envs, qpos, qvel, act, mocap, *tensors = self._sent
        self.restarted = mask.bool()
        return Starts(envs, State(qpos, qvel, act, mocap), self.learner.controls), tensors


class _Centred(random.Random):
    """Gives the middle of every range."""

    def uniform(self, a: float, b: float) -> float:
        return (a + b) / 2


def _moved(columns: slice, offset: int) -> slice:
    return slice(columns.start + offset, columns.stop + offset)


def _usable(device: str | None) -> Any:
    try:
        return None if device is None else torch.empty(0, device=device).device
    except (RuntimeError, AssertionError, TypeError) as error:
        raise ArgumentError(f"The device {device!r} cannot be used. {str(error).splitlines()[0]}") from None


def _gains(cfg: TaskCfg, robot: RobotDescription) -> Mapping[str, PDGains]:
    """Actions that are joint targets need drives on torque motors."""
    if cfg.gains:
        return {actuator.key: cfg.gains for actuator in robot.actuators}
    if cfg.action_scale is None:
        return {}
    holder = HoldPolicy()
    holder.bind_robot(robot)
    return holder.pd_gains
