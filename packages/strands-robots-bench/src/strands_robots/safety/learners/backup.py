"""The Bellman backup that every safety learner fits its critics to."""

from __future__ import annotations

from typing import Any

import numpy as np
import torch

TERMINAL_TYPES = ("all", "g")


def value_target(g: Any, reach: Any, following: Any, done: Any, gamma: float, terminal_type: str = "all") -> Any:
    """(1 - gamma) anchor + gamma backup, and the anchor alone at an episode's end. On NumPy's arrays or on tensors.

    Args:
        g: The safety margin.
        reach: The target margin `l`, or None to avoid only.
        following: The next state's value.
        done: Booleans: whether the episode ends here.
        gamma: The discount.
        terminal_type: `all`; or `g`, with which an episode ends on `g` in place of the anchor.
    """
    xp: Any = torch if isinstance(g, torch.Tensor) else np
    anchor = g if reach is None else xp.minimum(reach, g)
    backup = xp.minimum(g, following if reach is None else xp.maximum(reach, following))
    last = g if terminal_type == "g" else anchor
    return xp.where(done, last, (1 - gamma) * anchor + gamma * backup)
