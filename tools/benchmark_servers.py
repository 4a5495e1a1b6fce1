"""The benchmark's cases for policies behind a server that takes 50 ms a request."""

from __future__ import annotations

import asyncio
import contextlib
import math
import time
from collections.abc import Callable
from typing import Any

import numpy as np
from vla_eval.model_servers.base import ModelServer

import standin_servers
from benchmark_parts import Case, timed
from strands_robots.simulation import Robot, unwrap

LATENCY_S = 0.05
EPISODES = 32
CHUNK = 8
JOINTS = ["base_yaw", "shoulder", "elbow", "wrist_pitch", "wrist_yaw", "wrist_roll", "gripper"]
Serve = Callable[[], contextlib.AbstractContextManager[str]]


def _sway(first: float, width: int = len(JOINTS)) -> np.ndarray:
    """A chunk that depends on the observation."""
    return np.full((CHUNK, width), 0.03 * math.cos(first), np.float32)


def _openpi() -> contextlib.AbstractContextManager[str]:
    async def infer(observation: dict[str, Any]) -> dict[str, Any]:
        await asyncio.sleep(LATENCY_S)
        return {"actions": _sway(observation["observation/state"][0] if "observation/state" in observation else 0)}

    return standin_servers.openpi(infer)


def _groot() -> contextlib.AbstractContextManager[str]:
    def act(observation: dict[str, Any]) -> dict[str, Any]:
        time.sleep(LATENCY_S)
        return {"action": np.array([_sway(state[0, 0]) for state in observation["state"]["shoulder"]])}

    return standin_servers.groot(standin_servers.Groot(act, state=["shoulder"], action=["action"]).answer)


def _vla_eval() -> contextlib.AbstractContextManager[str]:
    class Slow(ModelServer):
        async def on_observation(self, obs: Any, ctx: Any) -> None:
            await asyncio.sleep(LATENCY_S)
            await ctx.send_action({"actions": _sway(obs["states"][0])[0]})

    return standin_servers.vla_eval(Slow())


def _side_by_side(label: str, serve: Serve, **options: Any) -> Case:
    """Ours has the default settings. Both sides must give the same records."""
    sim = Robot("demo_arm")
    records = []

    def evaluate(num_envs: int | None) -> float:
        def work() -> None:
            result = sim.evaluate_benchmark("reach", policy_provider=url, n_episodes=EPISODES, **chosen)
            records.append(unwrap(result)["episodes"])

        chosen = {"seed": 0, "num_envs": num_envs, **options}
        with serve() as url:
            seconds = timed(work)
        np.testing.assert_equal(records[-1], records[0])
        return seconds / 1e3

    job = f"{EPISODES} episodes behind {label}, 50 ms a request / one at a time"
    return Case(job, lambda: evaluate(1), lambda: evaluate(None), 0.1, rounds=1, unit="s")


def openpi_server() -> Case:
    return _side_by_side("openpi", _openpi)


def groot_server() -> Case:
    return _side_by_side("GR00T", _groot)


def vla_eval_server() -> Case:
    """It is asked on every step, so a lower rate keeps the episodes as short as the others'."""
    return _side_by_side("vla-eval", _vla_eval, control_frequency=10)


def openpi_server_with_images() -> Case:
    """Drawing takes as long either way."""
    return _side_by_side("openpi, through libero with its two images", _openpi, interface="libero")


CASES = (openpi_server, groot_server, vla_eval_server, openpi_server_with_images)
