"""The contract of a policy that acts for many episodes at once."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

from numpy.typing import NDArray


class BatchPolicy(ABC):
    """What `Policy.batched` returns. It keeps each environment's memory apart from the others'."""

    keys: Sequence[str]
    """The action keys that its actions hold, in order."""

    @abstractmethod
    def get_actions(
        self, observations: dict[str, Any], envs: NDArray[Any], instruction: str, **kwargs: Any
    ) -> NDArray[Any]:
        """Chunks of actions, shaped (len(envs), steps, len(keys)).

        Args:
            observations: By key, arrays with one row for each of `envs`.
            envs: An array of environments' indices.
            instruction: The task in words. Environments whose wordings differ are asked about in separate calls.
            **kwargs: The goal.
        """

    def reset(self, env: int, seed: int | None) -> None:  # noqa: B027
        """An episode begins.

        Args:
            env: Its environment's index.
            seed: Its seed, if it has one.
        """
