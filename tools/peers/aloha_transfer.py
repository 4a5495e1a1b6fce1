"""gym-aloha's `AlohaTransferCube-v0`."""

from __future__ import annotations

from typing import Any

import gym_aloha  # noqa: F401  It registers its environments.
import gymnasium
import numpy as np
from gym_aloha.constants import ASSETS_DIR, FPS, START_ARM_POSE

from peers import trial

_ARM_JOINTS = np.array([1] * 6 + [0] + [1] * 6 + [0])
_HALF_OPEN = 0.5
_START = np.array([*START_ARM_POSE[:6], _HALF_OPEN, *START_ARM_POSE[8:14], _HALF_OPEN])


def _draw_only_what_is_used(env: Any, *, cameras: bool) -> None:
    """As shipped, it draws three cameras on each step and returns one. It has no option for either."""
    task = env._env.task

    def get_observation(physics: Any) -> dict[str, Any]:
        top = physics.render(height=480, width=640, camera_id="top") if cameras else np.empty(0)
        state = {"qpos": task.get_qpos(physics), "qvel": task.get_qvel(physics)}
        return {**state, "env_state": task.get_env_state(physics), "images": {"top": top}}

    task.get_observation = get_observation


def run(settings: trial.Settings) -> trial.Run:
    env = gymnasium.make("gym_aloha/AlohaTransferCube-v0", obs_type="pixels_agent_pos").unwrapped
    model = env._env.physics.model.ptr
    data = env._env.physics.data.ptr
    if settings.trimmed:
        _draw_only_what_is_used(env, cameras=settings.cameras)
    if settings.quality == "fast":
        trial.switch_off_shadows(model)
    actions = [_START + trial.swing(step) * _ARM_JOINTS for step in range(settings.steps)]
    controls = np.empty((settings.steps, model.nu))
    frames = {}
    start = {}

    def reset() -> None:
        env.reset(seed=0)
        data.joint("red_box_joint").qpos = model.qpos0[-7:]  # where the file has it
        env._env.physics.forward()
        start.update(trial.joint_positions(model, data))

    def episode(steps: int) -> None:
        for step in range(steps):
            observation, *_ = env.step(actions[step])
            controls[step] = data.ctrl
        frames.update(observation["pixels"] if settings.cameras else {})

    speed = trial.steps_a_second(settings.steps, reset, episode)
    task = {
        "scene": str(ASSETS_DIR / "bimanual_viperx_transfer_cube.xml"),
        "control_frequency": FPS,
        "start": start,
        "controls": controls.tolist(),
        "gains": {},
        "success": {
            "predicate": "contact_between",
            "geom_a": "red_box",
            "geom_b": "vx300s_left/10_left_gripper_finger",
        },
    }
    return trial.Run(speed, trial.joint_positions(model, data), frames, task)


if __name__ == "__main__":
    trial.serve(run)
