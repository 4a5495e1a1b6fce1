"""The floors of the commands. Each runs in a new Python, and imports only what its job cannot do without.

python -m features.bare_commands JOB INPUT_AS_JSON ARGUMENTS_AS_JSON
"""

from __future__ import annotations

import functools
import json
import sys
from pathlib import Path
from typing import Any

import mujoco
import numpy as np
from mujoco.batch import Batch

from features import bare
from features.bare_files import write_dataset, write_video


def _load(given: bare.Input) -> tuple[mujoco.MjModel, mujoco.MjData]:
    """The scene, at its first keyframe if it has one."""
    model = bare.scene_spec(given).compile()
    data = mujoco.MjData(model)
    mujoco.mj_resetDataKeyframe(model, data, 0)
    mujoco.mj_forward(model, data)
    return model, data


def _batch(model: mujoco.MjModel, start: mujoco.MjData, count: int) -> Batch:
    batch = Batch(model, count, bare.CORES, persistent=True)
    batch.qpos[:] = start.qpos
    batch.ctrl[:] = start.ctrl
    return batch


def _run_episodes(model: mujoco.MjModel, start: mujoco.MjData, episodes: int, steps: int) -> None:
    batch = _batch(model, start, episodes)
    for _ in range(steps):
        batch.step(None, bare.substeps(model))


def evaluate(given: bare.Input, episodes: int, steps: int, videos: list[list[int]]) -> None:
    """Each of `videos` is a width, a height and a count of frames."""
    model, data = _load(given)
    _run_episodes(model, data, episodes, steps)
    camera_of = functools.cache(functools.partial(bare.Camera, model))
    for index, (width, height, frames) in enumerate(videos):
        write_video(Path(f"bare{index}.mp4"), functools.partial(camera_of(width, height).draw, data), frames)


def record(given: bare.Input, root: str) -> None:
    import lerobot.datasets.lerobot_dataset  # noqa: F401  Torch crashes if it loads after Mesa.

    model, data = _load(given)
    _run_episodes(model, data, 1, given.filmed_steps)
    draw = functools.partial(bare.Camera(model, given.width, given.height).draw, data)
    write_dataset(Path(root), draw, (given.height, given.width, 3), model.nu, given.filmed_steps)


def train(given: bare.Input, environments: int, rollout_steps: int) -> None:
    """One rollout and one update of PPO, with the sizes that `train` uses."""
    import torch
    from gymnasium.spaces import Box
    from stable_baselines3 import PPO
    from stable_baselines3.common.vec_env import DummyVecEnv, VecEnv

    model, data = _load(given)
    batch = _batch(model, data, environments)

    class BatchEnv(DummyVecEnv):
        """It inherits the members that PPO does not call."""

        def __init__(self) -> None:
            VecEnv.__init__(self, environments, Box(-np.inf, np.inf, (model.nq + model.nv,)), Box(-1, 1, (model.nu,)))

        def get_attr(self, attr_name: str, indices: Any = None) -> list[None]:
            return [None] * environments

        def reset(self) -> np.ndarray:
            return np.hstack([batch.qpos, batch.qvel])

        def step_wait(self) -> Any:
            batch.ctrl[:] = data.ctrl + self.actions
            batch.step(None, bare.substeps(model))
            return self.reset(), batch.qpos[:, 0], np.zeros(environments, bool), [{} for _ in range(environments)]

    torch.set_num_threads(1)
    rows = rollout_steps * environments
    sizes = {
        "n_steps": rollout_steps,
        "batch_size": rows // 8,
        "n_epochs": 6,
        "policy_kwargs": {"net_arch": [128, 128]},
    }
    PPO("MlpPolicy", BatchEnv(), **sizes).learn(rows).save("bare.zip")


if __name__ == "__main__":
    _job, _input, _arguments = sys.argv[1:]
    globals()[_job](bare.Input(*json.loads(_input)), **json.loads(_arguments))
