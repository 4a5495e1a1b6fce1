"""Seeds."""

from __future__ import annotations

import random
import sys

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
