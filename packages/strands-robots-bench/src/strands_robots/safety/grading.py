"""A safety task's margins as the verdicts of an `Env`."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import torch

from strands_robots.core.errors import StateError
from strands_robots.safety.config import TaskCfg
from strands_robots.safety.margins import has_target, terms_of
from strands_robots.safety.readings import Tensor
from strands_robots.simulation.env import Task, Verdict, Worlds
from strands_robots.simulation.predicates import Bools

FAILURE_MARGIN = -0.1


class MarginTask(Task):
    """After `judge`, `g` and `l` are the step's margins, and `diverged` says why for each environment that did.

    `reached` and `violated` are those of each episode so far. `context` is what the task's functions are given.
    """

    def __init__(self, cfg: TaskCfg, context: Any, device: Any) -> None:
        self.max_steps = cfg.max_steps
        self.terms = terms_to_read(cfg)
        self.has_target = cfg.margin_fn is not None and has_target(cfg.margin_fn)
        self.diverged: dict[int, str] = {}
        """The caller puts those in it that the physics or the action broke."""
        self.overflowed: dict[int, str] = {}
        """And in this, those that the engine could not step. Their episodes end, neither won nor lost."""
        self._cfg = cfg
        self._context = context
        self._nowhere = torch.zeros(cfg.num_envs, dtype=torch.bool, device=device)
        self._zeros = torch.zeros(cfg.num_envs, device=device)
        self.reached = self._nowhere.clone()
        self.violated = self._nowhere.clone()

    def begin(self, worlds: Worlds, fresh: Bools) -> None:
        super().begin(worlds, fresh)
        envs = fresh.nonzero()[0]
        self.reached[envs] = False
        self.violated[envs] = False

    def judge(self, worlds: Worlds, actions: Any) -> Verdict:
        cfg = self._cfg
        g, l = self._margins()  # noqa: E741
        not_a_number = (g.isnan() | l.isnan()).nonzero().flatten().tolist()
        self.diverged = dict.fromkeys(not_a_number, "a margin is not a number") | self.diverged
        self.overflowed = {env: cause for env, cause in self.overflowed.items() if env not in self.diverged}
        broken = self._mask(self.diverged)
        unsafe = broken | (g < 0)
        for termination in cfg.terminations.values():
            unsafe = unsafe | termination(self._context)
        cut_short = self._mask(self.overflowed)
        unsafe = unsafe & ~cut_short
        failed = broken if cfg.end_criterion == "timeout" else unsafe
        self.g = torch.where(failed, g.nan_to_num(FAILURE_MARGIN).clamp(max=FAILURE_MARGIN), g)
        self.l = torch.where(broken, FAILURE_MARGIN, l) if self.has_target else l
        arrived = ~(unsafe | cut_short) & (self.l >= 0) if self.has_target else self._nowhere
        self.violated |= unsafe
        self.reached |= arrived & ~self.violated
        reward = cfg.reward(self._context).nan_to_num(0.0, 0.0, 0.0) if cfg.dense and cfg.reward else self.g
        wins = arrived if cfg.end_criterion == "reach-avoid" else self._nowhere
        return wins, self.l, failed, reward, cut_short

    def _margins(self) -> tuple[Tensor, Tensor]:
        if self._cfg.margin_fn is None:
            return self._zeros, self._zeros.clone()
        g, l = self._cfg.margin_fn(self._context)  # noqa: E741
        if g.shape != self._zeros.shape or l.shape != self._zeros.shape:
            raise StateError(f"margin_fn must give two tensors of shape {tuple(self._zeros.shape)}.")
        return g, l

    def _mask(self, envs: Mapping[int, str]) -> Tensor:
        if not envs:
            return self._nowhere
        mask = self._nowhere.clone()
        mask[list(envs)] = True
        return mask


def terms_to_read(cfg: TaskCfg) -> list[Any]:
    """The predicates that a task's functions read."""
    return terms_of(cfg.margin_fn, cfg.reward, *cfg.terminations.values())
