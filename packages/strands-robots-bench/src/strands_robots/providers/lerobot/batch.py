"""Runs a checkpoint for many episodes at once, each with the random numbers that it would get alone."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from strands_robots.policies import BatchPolicy, Observation
from strands_robots.providers.lerobot.binding import Binding
from strands_robots.simulation.seeds import Generators

if TYPE_CHECKING:
    from strands_robots.providers.lerobot.network import Network

_MOST_ROWS_WITH_IMAGES = 32
"""In one call of the model, whose memory grows with them. An engine on a GPU may have a thousand environments."""


class Batch(BatchPolicy):
    """A model that draws random numbers by itself is asked for one episode at a time, once it is seen to do so."""

    def __init__(self, network: Network, binding: Binding) -> None:
        self.keys = binding.actions
        self._network = network
        self._binding = binding
        self._generators: dict[int, Generators] = {}
        """By environment, for the episodes that have a seed."""
        self._draws_by_itself = False

    def reset(self, env: int, seed: int | None) -> None:
        self._generators.pop(env, None)
        if seed is not None:
            self._generators[env] = Generators()  # the runner has just seeded them

    def get_actions(self, observations: Observation, envs: Any, instruction: str, **kwargs: Any) -> Any:
        inputs = self._binding.inputs(observations)
        size = _MOST_ROWS_WITH_IMAGES if self._binding.cameras else len(envs)
        parts = (slice(start, start + size) for start in range(0, len(envs), size))
        return np.concatenate([self._act(_rows(inputs, part), envs[part], instruction) for part in parts])

    def _act(self, inputs: dict[str, Any], envs: Any, instruction: str) -> Any:
        network = self._network
        if not self._draws_by_itself:
            noise = [self._in_episode(env, network.draw_noise) for env in envs] if network.takes_noise else None
            before = network.generator_state()
            chunks = network.act(inputs, instruction, noise)
            if network.takes_noise or network.generator_state() == before:
                return chunks
            self._draws_by_itself = True
        rows = (_rows(inputs, slice(row, row + 1)) for row in range(len(envs)))
        chunks = [self._in_episode(env, network.act, one, instruction) for env, one in zip(envs, rows, strict=True)]
        return np.concatenate(chunks)

    def _in_episode(self, env: int, function: Callable[..., Any], *arguments: Any) -> Any:
        """Call a function with that episode's global generators."""
        generators = self._generators.get(env)
        if generators is None:
            return function(*arguments)
        generators.restore()
        result = function(*arguments)
        generators.save()
        return result


def _rows(inputs: dict[str, Any], part: slice) -> dict[str, Any]:
    return {key: values[part] for key, values in inputs.items()}
