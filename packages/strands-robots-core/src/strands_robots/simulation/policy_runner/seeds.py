"""Seeds."""

from __future__ import annotations

import random
import sys
from typing import Any

import numpy as np


def episode_seed(master: int | None, index: int) -> int | None:
    """A 32-bit seed that depends on the master seed and the episode's index alone."""
    if master is None:
        return None
    return int(np.random.SeedSequence(master, spawn_key=(index,)).generate_state(1)[0])


def seed_globals(seed: int | None) -> None:
    """Seed the global generators that policies draw from: Python's, NumPy's, and torch's if it is loaded."""
    if seed is None:
        return
    random.seed(seed)
    np.random.seed(seed % 2**32)  # noqa: NPY002
    if torch := sys.modules.get("torch"):
        torch.manual_seed(seed % 2**64)
        torch.backends.cudnn.deterministic, torch.backends.cudnn.benchmark = True, False


def global_generators() -> tuple[Any, Any, Any, Any]:
    """The states of the generators that `seed_globals` seeds."""
    torch = sys.modules.get("torch")
    cuda = torch.cuda.get_rng_state_all() if torch and torch.cuda.is_initialized() else None
    return random.getstate(), np.random.get_state(), torch and torch.get_rng_state(), cuda  # noqa: NPY002


def restore_generators(states: tuple[Any, Any, Any, Any]) -> None:
    """Go on from `global_generators`."""
    python, numpy, cpu, cuda = states
    random.setstate(python)
    np.random.set_state(numpy)  # noqa: NPY002
    if cpu is not None:
        sys.modules["torch"].set_rng_state(cpu)
    if cuda is not None:
        sys.modules["torch"].cuda.set_rng_state_all(cuda)
