"""Steps a task's environments, with an adversary if there is one, and restarts those that end."""

from __future__ import annotations

import collections
import contextlib
import logging
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch

from strands_robots.core import checks
from strands_robots.core.arrays import NUMPY
from strands_robots.core.errors import ArgumentError
from strands_robots.gym.action_map import ActionMap
from strands_robots.safety import disturbance
from strands_robots.safety.config import TaskCfg, build_task_cfg, observation_of
from strands_robots.safety.grading import MarginTask, terms_to_read
from strands_robots.safety.margins import MarginFn
from strands_robots.safety.readings import Readings, Tensor
from strands_robots.safety.stage import Stage
from strands_robots.safety.tensors import one_torch_thread
from strands_robots.simulation.env import Env, SubstepSchedule
from strands_robots.simulation.factory import DEFAULT_BACKEND
from strands_robots.simulation.physics import State, repeat_state

logger = logging.getLogger(__name__)

_WINDOW = 1000  # episodes that `metrics` looks back on


class Step(NamedTuple):
    """All but `observation` are from before any restart."""

    observation: Tensor
    reward: Tensor
    g: Tensor
    l: Tensor  # noqa: E741
    done: Tensor
    timeout: Tensor
    last_observation: Tensor
    diverged: Mapping[int, str]
    overflowed: Mapping[int, str]
    """The environments for whose contacts the engine had no room. Their episodes end as timeouts."""


class TaskEnv:
    """What margins, rewards and events are given. They read `readings`, or `view` for predicates.

    The built-in tasks read `arrays`, which has the same in NumPy's arrays where the engine is on the host.

    Args:
        num_envs: How many environments.
        device: Torch's. By default the engine's.
        cfg_builder: Returns the `TaskCfg`.
        margin_fn: A function of the environment that gives `(g, l)`.
        backend: The engine, as `NAME[:KEY=VALUE]`.
        backend_options: Arguments for the engine's constructor, such as `max_contacts`.
        seed: For starts, commands and pushes.
        ctrl_dim: If given, the number of controls that the robot must have.
        ctrl_gain: On legged robots, an action of 1 moves a target by 0.25 rad times this.
        adversary: Whether an action ends in a disturbance.
        adversary_body: The body that a wrench pushes. By default the robot's root.
        dstb_mode: `wrench`; or `action`, which has one value for each control and is added after `ctrl_gain`.
        dstb_dim: The number of a wrench's values.
        dstb_frame: That of a wrench's direction: `world`, or `base` for a floating base's own.
        dstb_gain: What an `action` disturbance is multiplied by.
        force_max: A wrench's force, in newtons. The adversary chooses its direction.
        render_mode: `rgb_array`, or None.
        obs_key: The group of observations. By default the task's `observe`.
        dense_reward: Whether the reward is the dense one, and not `g`.
        dense_margins: Whether the margins are reported beside a dense reward.
        end_criterion: `failure`, `reach-avoid` or `timeout`.
        cfg_overrides: Keywords for `cfg_builder`.
    """

    def __init__(
        self,
        num_envs: int,
        device: str | None = None,
        *,
        cfg_builder: Callable[..., TaskCfg],
        margin_fn: MarginFn | None,
        backend: str = DEFAULT_BACKEND,
        backend_options: Mapping[str, Any] | None = None,
        seed: int | None = None,
        ctrl_dim: int | None = None,
        ctrl_gain: float = 3.0,
        adversary: bool = False,
        adversary_body: str | None = None,
        dstb_mode: str = "wrench",
        dstb_dim: int = 3,
        dstb_frame: str = "world",
        dstb_gain: float = 0.25,
        force_max: float = 50.0,
        render_mode: str | None = None,
        obs_key: str | None = None,
        dense_reward: bool = False,
        dense_margins: bool = False,
        end_criterion: str = "failure",
        cfg_overrides: Mapping[str, Any] | None = None,
    ) -> None:
        dropped = ("push_robot",) if adversary else ()
        self.cfg = cfg = build_task_cfg(
            cfg_builder, margin_fn, num_envs, dropped, dense_reward, end_criterion, cfg_overrides, dense_margins
        )
        mode = checks.choice("dstb_mode", dstb_mode, disturbance.MODES)
        gain = checks.positive("ctrl_gain", ctrl_gain)
        self._adversary = mode if adversary else None
        self._dstb_frame = checks.choice("dstb_frame", dstb_frame, disturbance.FRAMES)
        self._dstb_gain = checks.number("dstb_gain", dstb_gain, 0)
        self.render_mode = checks.optional(checks.choice, "render_mode", render_mode, ["rgb_array"])
        self._observe_parts = observation_of(cfg, obs_key)
        self.obs_key = obs_key
        checks.optional(checks.seed, "seed", seed)
        self.stage = stage = Stage(cfg, terms_to_read(cfg), backend, device, backend_options)
        self.num_envs = cfg.num_envs
        self.device = stage.device
        self.view = stage.copies.state
        self.tensor = stage.tensor
        self.level = np.zeros(self.num_envs, dtype=int)
        self.command = torch.zeros((self.num_envs, 3), device=self.device)
        self.force = torch.zeros((self.num_envs, 3), device=self.device)
        self._recent: collections.deque[list[float]] = collections.deque(maxlen=_WINDOW)
        self._episodes = 0
        self._diverged = 0
        self._overflowed = 0
        with contextlib.ExitStack() as undo:
            undo.callback(stage.close)
            self._wrench = disturbance.Wrench(force_max, self.num_envs, self.device)
            self.ctrl_dim = len(stage.robot.actuators)
            if ctrl_dim not in (None, self.ctrl_dim):
                raise ArgumentError(f"ctrl_dim is {ctrl_dim}, and the robot has {self.ctrl_dim} actuators.")
            pushes = checks.integer("dstb_dim", dstb_dim, 1, 3) if self._adversary == "wrench" else 0
            self.dstb_dim = self.ctrl_dim if self._adversary == "action" else pushes
            self._pushed = stage.root_body if adversary_body is None else self.view.frame(adversary_body).body
            reach = cfg.action_scale and gain * cfg.action_scale
            self.action_map = ActionMap.of(stage.robot, stage.home_controls, reach)
            self._map = ActionMap(*(stage.array(self.tensor(part)) for part in self.action_map))
            self._task = MarginTask(cfg, self, stage)
            self._env = Env(stage.copies, self._task, self._even_schedule())
            self.substeps = self._env.schedule.substeps
            self.seed(seed)
            self.observation_size = self.reset().shape[1]
            if dstb_frame == "base" and not self.arrays.base_pos.shape[1]:
                raise ArgumentError(f"dstb_frame is 'base', and the robot {stage.robot.name!r} has no floating base.")
            self.seed(seed)
            undo.pop_all()

    @property
    def force_max(self) -> float:
        """The force of the adversary's wrench, in newtons. It can be set at any time."""
        return self._wrench.force_max

    @force_max.setter
    def force_max(self, newtons: float) -> None:
        self._wrench.force_max = newtons

    @property
    def force_scale(self) -> Tensor:
        """Multiplies `force_max` in each environment. It can be set to one number, or to one for each."""
        return self._wrench.force_scale

    @force_scale.setter
    def force_scale(self, multipliers: Any) -> None:
        self._wrench.force_scale = multipliers

    def _even_schedule(self) -> SubstepSchedule:
        """Environments restart one by one, so every control period must be as long as the others."""
        schedule = SubstepSchedule(self.cfg.control_frequency, self.stage.robot.timestep)
        if not schedule.make_even(self.cfg.max_steps):
            raise ArgumentError(f"{self.cfg.control_frequency:g} Hz is no whole number of the robot's timesteps.")
        return schedule

    def seed(self, seed: int | None) -> None:
        """Seed `rng` and `uniform`, from which alone starts, commands and pushes are drawn.

        Args:
            seed: None gives draws that do not repeat.
        """
        self.rng = np.random.default_rng(checks.optional(checks.seed, "seed", seed))
        self._generator = torch.Generator(self.device).manual_seed(int(self.rng.spawn(1)[0].integers(2**63)))

    def uniform(self, low: float, high: float, columns: int) -> Any:
        """A row of random numbers for each environment, drawn where the engine's arrays are. `tensor` takes them.

        Args:
            low: The least.
            high: The bound above.
            columns: How many in a row.
        """
        shape = (self.num_envs, columns)
        if self.stage.xp is NUMPY:
            return self.rng.uniform(low, high, shape)
        return torch.empty(shape, device=self.device).uniform_(low, high, generator=self._generator)

    def reset(self) -> Tensor:
        """Restart every environment, at its present level."""
        self._restart(np.ones(self.num_envs, dtype=bool), np.zeros(self.num_envs, dtype=bool))
        return self._observe()

    def _restart(self, done: Any, timeout: Any) -> tuple[Tensor, Tensor]:
        """Restart the environments in the mask `done`. Returns both masks as tensors, which went with the starts."""
        envs = done.nonzero()[0]
        rows = self._draw_starts(envs)
        commands = [self._draw_commands(envs)] if self.cfg.command else []
        starts, (done, timeout, *commands) = self.stage.send(done, rows, [done, timeout, *commands])
        done = done.bool()
        if commands:
            self.command.copy_(commands[0].where(done[:, None], self.command))
        self._env.place(envs.tolist(), starts)
        self._env.begin(envs)
        self.read()
        return done, timeout.bool()

    def _draw_starts(self, envs: Any) -> State:
        if not self.cfg.spawn:
            return self.stage.drawn_starts(self.rng.integers(2**62, size=len(envs)).tolist())
        starts = repeat_state(self.stage.home, len(envs))
        self.cfg.spawn(self, envs, starts)
        return starts

    def _draw_commands(self, envs: Any) -> Any:
        """With a row for every environment."""
        assert self.cfg.command
        commands = np.zeros((self.num_envs, 3))
        commands[envs] = self.cfg.command(self, envs)
        return commands

    def read(self) -> None:
        """Bring `arrays` and `readings` up to date."""
        self.arrays = self.stage.read(self.command)
        self._readings: Readings | None = None

    @property
    def readings(self) -> Readings:
        """The state after the latest step or restart, as tensors."""
        if self._readings is None:
            self._readings = Readings(*map(self.tensor, self.arrays)) if self.stage.xp is NUMPY else self.arrays
        return self._readings

    def _observe(self) -> Tensor:
        observe = self._observe_parts
        readings = self.arrays if getattr(observe, "takes_any_arrays", None) is observe else self.readings
        return self.stage.tensors.asarray(readings.joined(observe(readings)))

    @one_torch_thread()
    @np.errstate(over="ignore", invalid="ignore")  # a diverged state is graded too
    def step(self, actions: Any) -> Step:
        """Take one control step, and restart the environments whose episodes end.

        Args:
            actions: A row for each environment, in [-1, 1]. One that is not finite counts as a divergence.
        """
        shape = (self.num_envs, self.ctrl_dim + self.dstb_dim)
        actions = torch.as_tensor(actions, dtype=torch.float32, device=self.device).detach()
        if actions.shape != shape:
            raise checks.refuse("The shape of the actions", str(shape), tuple(actions.shape))
        cfg = self.cfg
        task = self._task
        self._env.advance(self.stage.actions(self._controls(actions)))
        ended = self._env.score()
        self._count_diverged(task.diverged)
        self._count_overflowed(task.overflowed)
        last_observation = self._observe()
        reward = cfg.reward(self).nan_to_num(0.0, 0.0, 0.0) if cfg.dense and cfg.reward else task.g
        l = torch.zeros_like(task.l) if cfg.dense and not cfg.dense_margins else task.l  # noqa: E741
        if ended:
            done, timeout = self._finish(ended)
            observation = self._observe()
        else:
            done = torch.zeros(self.num_envs, dtype=torch.bool, device=self.device)
            timeout = done.clone()
            observation = last_observation
        return Step(observation, reward, task.g, l, done, timeout, last_observation, task.diverged, task.overflowed)

    def _controls(self, actions: Tensor) -> Any:
        """The controls for these actions. It also sets the adversary's force, and that of the events."""
        stage = self.stage
        values = stage.array(actions)
        is_number = stage.xp.apply(np.isfinite, values)
        self._task.bad_actions = ~is_number.all(1)
        values = stage.xp.where(is_number, values, 0.0).clip(-1, 1)
        own = values[:, : self.ctrl_dim]
        adversarys = values[:, self.ctrl_dim :]
        if self.cfg.events or self._adversary == "wrench":
            self._push(adversarys)
        if self._adversary != "action":
            return self._map.controls(own)
        nudge = self._dstb_gain * adversarys
        if self.cfg.action_scale is None:  # an action of 1 is the control's limit, and no gain applies
            return self._map.controls(own + nudge)
        return self._map.controls(own) + self.cfg.action_scale * nudge

    def _push(self, directions: Any) -> None:
        self.force.zero_()
        if self._adversary == "wrench":
            self.force[:, : self.dstb_dim] = self._wrench.forces(self.tensor(directions))
            if self._dstb_frame == "base":
                self.force.copy_(disturbance.in_world_frame(self.force, self.readings))
        for event in self.cfg.events.values():
            event(self)
        self.stage.push(self._pushed, self.force)

    def _count_diverged(self, diverged: Mapping[int, str]) -> None:
        if diverged and not self._diverged:
            env, cause = next(iter(diverged.items()))
            logger.warning(
                "Environment %d diverged, and counts as a failure: %s. metrics() counts them all.", env, cause
            )
        self._diverged += len(diverged)

    def _count_overflowed(self, overflowed: Mapping[int, str]) -> None:
        if overflowed and not self._overflowed:
            env, cause = next(iter(overflowed.items()))
            logger.warning("Environment %d's episode was cut short: %s. metrics() counts them all.", env, cause)
        self._overflowed += len(overflowed)

    def _finish(self, ended: Sequence[int]) -> tuple[Tensor, Tensor]:
        """Count these environments' episodes, and restart them. Returns the masks `done` and `timeout`."""
        done = np.zeros(self.num_envs, dtype=bool)
        done[ended] = True
        overflowed = np.zeros(self.num_envs, dtype=bool)
        overflowed[list(self._task.overflowed)] = True
        self._count_episodes((done & ~overflowed).nonzero()[0])
        return self._restart(done, done & ~self._env.scorer.terminated | overflowed)

    def _count_episodes(self, envs: Any) -> None:
        reached = self._task.reached[envs]
        violated = self._task.violated[envs]
        steps = self._env.scorer.steps[envs]
        self._recent.extend(np.column_stack([reached, violated, steps]).tolist())
        self._episodes += len(envs)
        if self.cfg.levels:
            self.level[envs] = np.clip(self.level[envs] + np.where(reached, 1, -1 * violated), 0, self.cfg.levels - 1)

    def metrics(self) -> dict[str, float]:
        """Totals; the rates of the last 1,000 episodes; and the curriculum's levels."""
        facts: dict[str, float] = {"episodes": self._episodes, "diverged": self._diverged}
        if self._overflowed:
            facts["overflowed"] = self._overflowed
        if self._recent:
            means = np.mean(self._recent, axis=0).tolist()
            facts.update(zip(("reach_rate", "failure_rate", "mean_steps"), means, strict=True))
        if not self._task.has_target:
            facts.pop("reach_rate", None)
        if self.cfg.levels:
            facts |= {f"curriculum/{f.__name__}_level": float(f(self.level)) for f in (np.mean, np.min, np.max)}
        return facts
