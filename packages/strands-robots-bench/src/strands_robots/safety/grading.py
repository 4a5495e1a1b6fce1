"""A safety task's margins as the verdicts of an `Env`."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import torch

from strands_robots.core.errors import StateError
from strands_robots.safety.config import TaskCfg
from strands_robots.safety.margins import has_target, terms_of
from strands_robots.safety.readings import Tensor
from strands_robots.safety.stage import Stage
from strands_robots.simulation.device_physics import Outcome, outcomes_of
from strands_robots.simulation.env import Task, Verdict, Worlds
from strands_robots.simulation.predicates import Bools

FAILURE_MARGIN = -0.1
_LARGEST = float(np.finfo(np.float32).max)


class _Flags(NamedTuple):
    """All that the host needs to know of a step, with a value for each environment."""

    outcomes: Any
    bad_action: Any
    bad_margin: Any
    unsafe: Any
    failed: Any
    arrived: Any
    cut_short: Any


class MarginTask(Task):
    """It works out the margins where the engine's arrays are, and brings only their flags to the host.

    After `judge`, `g` and `l` are the step's margins. `reached` and `violated` are those of each episode so far.
    `context` is what the task's functions are given.
    """

    def __init__(self, cfg: TaskCfg, context: Any, stage: Stage) -> None:
        self.max_steps = cfg.max_steps
        self.terms = terms_to_read(cfg)
        self.has_target = cfg.margin_fn is not None and has_target(cfg.margin_fn)
        self.bad_actions: Any = None
        """The caller's mask of the environments whose actions were not numbers."""
        self.diverged: Mapping[int, str] = {}
        """Why, for each environment that the physics, its action or its margin broke."""
        self.overflowed: Mapping[int, str] = {}
        """And for each that the engine could not step. Their episodes end, neither won nor lost."""
        self.reached = np.zeros(cfg.num_envs, dtype=bool)
        self.violated = np.zeros(cfg.num_envs, dtype=bool)
        self._cfg = cfg
        self._context = context
        self._stage = stage
        self._nowhere = np.zeros(cfg.num_envs, dtype=bool)
        self._no_margin = np.zeros(cfg.num_envs)

    def begin(self, worlds: Worlds, fresh: Bools) -> None:
        for term in self.terms:
            term.reset(self._stage.restarted if term.reads_device() else fresh)
        self.reached &= ~fresh
        self.violated &= ~fresh

    def judge(self, worlds: Worlds, actions: Any) -> Verdict:
        stage = self._stage
        flags = self._grade(stage.learner.outcomes)
        causes = stage.copies.built.finish_step(flags.outcomes)
        if flags.outcomes.max() == Outcome.UNSETTLED:
            flags = self._grade(stage.xp.asarray(outcomes_of(causes, self._cfg.num_envs)))
        self._explain(flags, causes)
        self.violated |= flags.unsafe
        self.reached |= flags.arrived & ~self.violated
        wins = flags.arrived if self._cfg.end_criterion == "reach-avoid" else self._nowhere
        return wins, self._no_margin, flags.failed, None, flags.cut_short, None

    def _grade(self, outcomes: Any) -> _Flags:
        """Read the state, and set `g` and `l`. It changes nothing else, so a step can be graded again."""
        cfg = self._cfg
        stage = self._stage
        xp = stage.xp
        self._context.read()
        g, l = map(stage.array, self._margins())  # noqa: E741
        no_g = xp.apply(np.isnan, g)
        bad_margin = no_g | xp.apply(np.isnan, l)
        broken = self.bad_actions | bad_margin | (outcomes == Outcome.DIVERGED.value)
        cut_short = (outcomes == Outcome.OUT_OF_ROOM.value) & ~broken
        unsafe = broken | (g < 0)
        for termination in cfg.terminations.values():
            unsafe = unsafe | stage.array(termination(self._context))
        unsafe = unsafe & ~cut_short
        failed = broken if cfg.end_criterion == "timeout" else unsafe
        arrived = ~(unsafe | cut_short) & (l >= 0) & self.has_target
        g = xp.where(failed, g.clip(-_LARGEST, FAILURE_MARGIN), g)
        self.g = stage.tensors.asarray(xp.where(no_g, FAILURE_MARGIN, g))
        self.l = stage.tensors.asarray(xp.where(broken & self.has_target, FAILURE_MARGIN, l))
        return _Flags(*xp.to_host([outcomes, self.bad_actions, bad_margin, unsafe, failed, arrived, cut_short]))

    def _margins(self) -> tuple[Tensor, Tensor]:
        shape = (self._cfg.num_envs,)
        if self._cfg.margin_fn is None:
            zeros = torch.zeros(shape, device=self._stage.device)
            return zeros, zeros
        g, l = self._cfg.margin_fn(self._context)  # noqa: E741
        if g.shape != shape or l.shape != shape:
            raise StateError(f"margin_fn must give two tensors of shape {shape}.")
        return g, l

    def _explain(self, flags: _Flags, causes: Mapping[int, str]) -> None:
        self.overflowed = {env: cause for env, cause in causes.items() if flags.cut_short[env]}
        self.diverged = (
            dict.fromkeys(flags.bad_margin.nonzero()[0].tolist(), "a margin is not a number")
            | {env: cause for env, cause in causes.items() if flags.outcomes[env] == Outcome.DIVERGED}
            | dict.fromkeys(flags.bad_action.nonzero()[0].tolist(), "the action is not a number")
        )


def terms_to_read(cfg: TaskCfg) -> list[Any]:
    """The predicates that a task's functions read."""
    return terms_of(cfg.margin_fn, cfg.reward, *cfg.terminations.values())
