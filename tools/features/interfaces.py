"""The ways in which a user reaches a feature. One job for a member serves both Python and the agent tool."""

from __future__ import annotations

import functools
import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from features.bare_files import png
from features.timing import Side, Work
from strands_robots.agent import SimulationTool
from strands_robots.policies import PolicyLike, create_policy
from strands_robots.simulation import SimEngine

PYTHON = "Python"
AGENT = "Agent tool"
GYMNASIUM = "Gymnasium"
COMMAND_LINE = "Command line"


class Python:
    """`call("step", n_steps=2)` is that call, ready to be made."""

    def __init__(self, sim: SimEngine, read: Iterable[Path], write: Path) -> None:
        self.sim = sim

    def __call__(self, member: str, **arguments: Any) -> Work:
        return functools.partial(getattr(self.sim, member), **arguments)

    def policy(self, policy: PolicyLike) -> dict[str, Any]:
        """The arguments that choose a policy of the user's own."""
        return {"policy_object": policy}

    def named_policy(self, provider: str) -> Any:
        """A shipped policy, as `run_multi_policy` takes it."""
        return create_policy(provider)


class Agent(Python):
    """The same calls, as a model makes them."""

    def __init__(self, sim: SimEngine, read: Iterable[Path], write: Path) -> None:
        self.sim = sim
        self._make_tool = functools.partial(SimulationTool, sim, read=list(read), write=[write])
        self._tool = self._make_tool()

    def __call__(self, member: str, **arguments: Any) -> Work:
        return functools.partial(self._tool.call, {"action": member, "arguments": arguments})

    def policy(self, policy: PolicyLike) -> dict[str, Any]:
        self._tool = self._make_tool(policies={"own": policy})
        return {"policy_provider": "own"}

    def named_policy(self, provider: str) -> Any:
        return provider


def answering_a_model(floor: Side) -> Side:
    """A floor for the agent tool must also write its answer as JSON, and its pictures as PNG."""
    return floor._replace(work=lambda: json.dumps(floor.work(), default=_encoded))


def _encoded(value: Any) -> Any:
    if np.ndim(value) == 3:
        return len(png(value))
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else None
