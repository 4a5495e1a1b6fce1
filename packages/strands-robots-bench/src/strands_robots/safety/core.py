"""Steps a task's environments, grades them and restarts them."""

from __future__ import annotations

import collections
import contextlib
import logging
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import torch

from strands_robots.core import checks
from strands_robots.core.errors import ArgumentError, StateError
from strands_robots.safety.actions import ActionMap
from strands_robots.safety.config import TaskCfg, build_task_cfg
from strands_robots.safety.margins import MarginFn, Tensor, has_target, terms_of
from strands_robots.safety.readings import joined
from strands_robots.safety.stage import Stage
from strands_robots.simulation.factory import DEFAULT_BACKEND
from strands_robots.simulation.physics import State
from strands_robots.simulation.policy_runner.settings import substep_ratio

logger = logging.getLogger(__name__)

FAILURE_MARGIN = -0.1
_WINDOW = 1000  # episodes that `metrics` looks back on


@contextlib.contextmanager
def one_torch_thread() -> Iterator[None]:
    """After even a small parallel operation torch's threads spin for milliseconds, on cores that the physics needs."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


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


class TaskEnv:
    """What margins, rewards and events are given. They read `readings`, or `view` for predicates.

    With `adversary`, an action ends in `dstb_dim` more values. As a `wrench` they push `adversary_body` (by default
    the robot's root) with up to `force_max` newtons. As an `action` disturbance there is one for each control, and
    `dstb_gain` times it is added to the action.
    """

    def __init__(
        self,
        num_envs: int,
        device: str | None = None,
        *,
        cfg_builder: Callable[..., TaskCfg],
        margin_fn: MarginFn | None,
        backend: str = DEFAULT_BACKEND,
        seed: int | None = None,
        ctrl_dim: int | None = None,
        ctrl_gain: float = 3.0,
        adversary: bool = False,
        adversary_body: str | None = None,
        dstb_mode: str = "wrench",
        dstb_dim: int = 3,
        dstb_gain: float = 0.25,
        force_max: float = 50.0,
        dense_reward: bool = False,
        dense_margins: bool = False,
        end_criterion: str = "failure",
        cfg_overrides: Mapping[str, Any] | None = None,
    ) -> None:
        dropped = ("push_robot",) if adversary else ()
        self.cfg = cfg = build_task_cfg(
            cfg_builder, margin_fn, num_envs, dropped, dense_reward, end_criterion, cfg_overrides, dense_margins
        )
        mode, gain = (
            checks.choice("dstb_mode", dstb_mode, ("wrench", "action")),
            checks.positive("ctrl_gain", ctrl_gain),
        )
        self._adversary = mode if adversary else None
        self._dstb_gain, self._force_max = (
            checks.number("dstb_gain", dstb_gain, 0),
            checks.number("force_max", force_max, 0),
        )
        self.seed(seed)
        self._targeted = margin_fn is not None and has_target(margin_fn)
        self._terms = terms_of(margin_fn, cfg.reward, *cfg.terminations.values())
        self.stage = stage = Stage(cfg, self._terms, backend, device)
        self.num_envs, self.device, self.view, self.tensor = cfg.num_envs, stage.device, stage.copies.view, stage.tensor
        with contextlib.ExitStack() as undo:
            undo.callback(stage.close)
            self.ctrl_dim = len(stage.robot.actuators)
            if ctrl_dim not in (None, self.ctrl_dim):
                raise ArgumentError(f"ctrl_dim is {ctrl_dim}, and the robot has {self.ctrl_dim} actuators.")
            pushes = checks.integer("dstb_dim", dstb_dim, 1, 3) if self._adversary == "wrench" else 0
            self.dstb_dim = self.ctrl_dim if self._adversary == "action" else pushes
            self._pushed = stage.root_body if adversary_body is None else self.view.frame(adversary_body).body
            ratio = substep_ratio(cfg.control_frequency, None, stage.robot.timestep)
            if abs(ratio - round(ratio)) > 1e-6:
                raise ArgumentError(f"{cfg.control_frequency:g} Hz is no whole number of the robot's timesteps.")
            self.substeps = round(ratio)
            self.action_map = ActionMap.of(
                stage.robot, stage.home_controls, cfg.action_scale and gain * cfg.action_scale
            )
            self._map = ActionMap(*map(self.tensor, self.action_map))
            self.level = np.zeros(self.num_envs, dtype=int)
            self.command, self.force = torch.zeros((2, self.num_envs, 3), device=self.device)
            self._steps = torch.zeros(self.num_envs, dtype=torch.long, device=self.device)
            self._reached, self._violated = torch.zeros((2, self.num_envs), dtype=torch.bool, device=self.device)
            self._recent = collections.deque[list[float]](maxlen=_WINDOW)
            self._episodes = self._diverged = 0
            self.observation_size = self.reset().shape[1]
            self.seed(seed)
            undo.pop_all()

    def seed(self, seed: int | None) -> None:
        """Starts, commands and pushes are drawn from `rng` alone."""
        self.rng = np.random.default_rng(checks.optional(checks.seed, "seed", seed))

    def reset(self) -> Tensor:
        """Restart every environment, at its present level."""
        return self._restart(np.arange(self.num_envs))

    def _restart(self, envs: Any) -> Tensor:
        stage, chosen = self.stage, np.isin(np.arange(self.num_envs), envs)
        if self.cfg.spawn:
            starts = State(*(np.repeat(array[None], len(envs), axis=0) for array in stage.home))
            self.cfg.spawn(self, envs, starts)
        else:
            starts = stage.drawn_starts(self.rng.integers(2**62, size=len(envs)).tolist())
        stage.live.restart(envs.tolist(), starts)
        for term in self._terms:
            term.reset(chosen)
        self._steps[envs], self._reached[envs], self._violated[envs] = 0, False, False
        return self._observe()

    def _observe(self) -> Tensor:
        self.readings = self.stage.read(self.command)
        return joined(self.cfg.observe(self.readings))

    @one_torch_thread()
    def step(self, actions: Any) -> Step:
        """An environment whose action is not finite counts as diverged."""
        cfg, shape = self.cfg, (self.num_envs, self.ctrl_dim + self.dstb_dim)
        actions = torch.as_tensor(actions, dtype=torch.float32, device=self.device).detach()
        if actions.shape != shape:
            raise checks.refuse("The shape of the actions", str(shape), tuple(actions.shape))
        diverged = self._advance(actions.nan_to_num(0.0, 0.0, 0.0).clamp(-1, 1))
        last = self._observe()
        g, l = cfg.margin_fn(self) if cfg.margin_fn else torch.zeros((2, self.num_envs), device=self.device)  # noqa: E741
        if g.shape != shape[:1] or l.shape != shape[:1]:
            raise StateError(f"margin_fn must give two tensors of shape {shape[:1]}.")
        for cause, unsound in (("the action", ~actions.isfinite().all(dim=1)), ("a margin", g.isnan() | l.isnan())):
            diverged = dict.fromkeys(unsound.nonzero().flatten().tolist(), f"{cause} is not a number") | diverged
        broken = torch.zeros_like(self._reached)
        broken[list(diverged)] = True
        self._report(diverged)
        unsafe = broken | (g < 0)
        for termination in cfg.terminations.values():
            unsafe = unsafe | termination(self)
        failed = broken if cfg.end_criterion == "timeout" else unsafe
        g = torch.where(failed, g.nan_to_num(FAILURE_MARGIN).clamp(max=FAILURE_MARGIN), g)
        l = torch.where(broken & self._targeted, FAILURE_MARGIN, l)  # noqa: E741
        self._violated |= unsafe
        arrived = ~unsafe & (l >= 0) & self._targeted
        self._reached |= arrived & ~self._violated
        self._steps += 1
        ended = failed | (arrived & (cfg.end_criterion == "reach-avoid"))
        timeout = (self._steps >= cfg.max_steps) & ~ended
        reward = cfg.reward(self).nan_to_num(0.0, 0.0, 0.0) if cfg.dense and cfg.reward else g
        done = ended | timeout
        envs = done.nonzero().flatten().cpu().numpy()
        observation = self._finish(envs) if envs.size else last
        told = l.new_zeros(l.shape) if cfg.dense and not cfg.dense_margins else l
        return Step(observation, reward, g, told, done, timeout, last, diverged)

    def _advance(self, actions: Tensor) -> dict[int, str]:
        own, disturbance = actions[:, : self.ctrl_dim], actions[:, self.ctrl_dim :]
        self.force.zero_()
        if self._adversary == "action":
            own = own + self._dstb_gain * disturbance
        elif self._adversary:
            self.force[:, : self.dstb_dim] = (
                self._force_max * disturbance / disturbance.norm(dim=1, keepdim=True).clamp(min=1)
            )
        for event in self.cfg.events.values():
            event(self)
        force = (self._pushed, self.force) if self.cfg.events or self._adversary == "wrench" else None
        return dict(self.stage.step(self._map.controls(own), force, self.substeps))

    def _report(self, diverged: Mapping[int, str]) -> None:
        if diverged and not self._diverged:
            env, cause = next(iter(diverged.items()))
            logger.warning(
                "Environment %d diverged, and counts as a failure: %s. metrics() counts them all.", env, cause
            )
        self._diverged += len(diverged)

    def _finish(self, envs: Any) -> Tensor:
        reached, violated, steps = (
            values[envs].cpu().numpy() for values in (self._reached, self._violated, self._steps)
        )
        self._recent.extend(np.column_stack([reached, violated, steps]).tolist())
        self._episodes += len(envs)
        if self.cfg.levels:
            self.level[envs] = np.clip(self.level[envs] + np.where(reached, 1, -1 * violated), 0, self.cfg.levels - 1)
        return self._restart(envs)

    def metrics(self) -> dict[str, float]:
        """Totals; the rates of the last 1,000 episodes; and the curriculum's levels."""
        facts: dict[str, float] = {"episodes": self._episodes, "diverged": self._diverged}
        if self._recent:
            facts.update(
                zip(("reach_rate", "failure_rate", "mean_steps"), np.mean(self._recent, axis=0).tolist(), strict=True)
            )
        if not self._targeted:
            facts.pop("reach_rate", None)
        if self.cfg.levels:
            facts |= {f"curriculum/{f.__name__}_level": float(f(self.level)) for f in (np.mean, np.min, np.max)}
        return facts
