"""All that a training needs to go on, as tensors and plain values. Unlike `model.zip`, loading it runs no code."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np
import torch
from stable_baselines3.common.save_util import recursive_getattr

from strands_robots.core.errors import ArgumentError, describe_error
from strands_robots.safety.core import TaskEnv

_COUNTERS = ("num_timesteps", "_n_updates")
"""Every schedule follows from these."""


def write_checkpoint(path: Path, model: Any, env: TaskEnv) -> None:
    """The networks and optimizers, the counters, the curriculum's levels and any replay buffer."""
    state = {
        "parameters": model.get_parameters(),
        "variables": {name: variable.detach() for name, variable in _variables(model).items()},
        "counters": {name: int(getattr(model, name)) for name in _COUNTERS},
        "levels": torch.from_numpy(env.level),
    }
    if buffer := getattr(model, "replay_buffer", None):
        filled = {name: torch.from_numpy(array[: buffer.size()]) for name, array in _arrays(buffer).items()}
        state["replay"] = {"arrays": filled, "pos": buffer.pos, "full": buffer.full, "capacity": buffer.buffer_size}
    with path.open("wb") as file:
        torch.save(state, file)


def restore_checkpoint(path: Path, model: Any, env: TaskEnv) -> None:
    """Into a new model of the same learner. Episodes that were under way start again."""
    try:
        state = torch.load(path, map_location="cpu", weights_only=True)
        model.set_parameters(state["parameters"])
        for name, variable in _variables(model).items():
            variable.data.copy_(state["variables"][name])  # in place, since an optimizer holds it
        for name in _COUNTERS:
            setattr(model, name, int(state["counters"][name]))
        env.level[:] = state["levels"].numpy()
        if buffer := getattr(model, "replay_buffer", None):
            _restore_replay(buffer, state["replay"])
    except Exception as error:  # torch's errors share no base class
        cause = " ".join(describe_error(error).splitlines()[:2])
        raise ArgumentError(f"{path} is damaged, or does not fit the learner's present options. {cause}") from error


def _restore_replay(buffer: Any, saved: dict[str, Any]) -> None:
    if saved["capacity"] != buffer.buffer_size:
        raise ArgumentError("Its buffer_size differs.")
    buffer.pos = int(saved["pos"])
    buffer.full = bool(saved["full"])
    for name, array in _arrays(buffer).items():
        array[: buffer.size()] = saved["arrays"][name].numpy()


def _variables(model: Any) -> dict[str, torch.Tensor]:
    """The tensors that are in no network, such as SAC's alpha."""
    _, names = model._get_torch_save_params()
    return {name: recursive_getattr(model, name) for name in names}


def _arrays(buffer: Any) -> dict[str, Any]:
    return {name: value for name, value in vars(buffer).items() if isinstance(value, np.ndarray)}
