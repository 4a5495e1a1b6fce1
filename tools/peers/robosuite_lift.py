"""robosuite's `Lift`, with the Panda."""

from __future__ import annotations

from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import mujoco
import numpy as np
import robosuite

from peers import trial

_CAMERAS = ["agentview", "robot0_eye_in_hand"]
_SIDE = 224
_ARM = 7
_KP = 600.0
_KD = 30.0


def _replace_controller(env: Any) -> None:
    """Joint PD drives inside MuJoCo, as ours are, in place of the controller that Python runs on each physics step."""
    model = env.sim.model._model
    data = env.sim.data._data
    model.actuator_forcerange[:_ARM] = model.actuator_ctrlrange[:_ARM]
    model.actuator_forcelimited[:_ARM] = True
    model.actuator_ctrllimited[:_ARM] = False
    model.actuator_biastype[:_ARM] = mujoco.mjtBias.mjBIAS_AFFINE
    model.actuator_gainprm[:_ARM, 0] = _KP
    model.actuator_biasprm[:_ARM, 1] = -_KP
    model.actuator_biasprm[:_ARM, 2] = -_KD

    def write_targets(action: np.ndarray, policy_step: bool) -> None:
        if policy_step:
            data.ctrl[:] = action

    env._pre_action = write_targets


def _write_scene(env: Any, path: Path) -> None:
    """The model that robosuite built, with what it sets outside the file: the cube's pose and the cameras' size."""
    scene = ElementTree.fromstring(env.sim.model.get_xml())
    pose = env.sim.data.get_joint_qpos(env.cube.joints[0])
    cube = scene.find(f".//body[@name='{env.cube.root_body}']")
    cube.set("pos", " ".join(map(str, pose[:3])))
    cube.set("quat", " ".join(map(str, pose[3:])))
    for name in _CAMERAS:
        scene.find(f".//camera[@name='{name}']").set("resolution", f"{_SIDE} {_SIDE}")
    ElementTree.ElementTree(scene).write(path)


def run(settings: trial.Settings) -> trial.Run:
    env = robosuite.make(
        "Lift",
        robots="Panda",
        has_offscreen_renderer=settings.cameras,
        use_camera_obs=settings.cameras,
        camera_names=_CAMERAS,
        camera_heights=_SIDE,
        camera_widths=_SIDE,
        ignore_done=True,
        hard_reset=False,
        seed=0,
    )
    env.reset()
    model = env.sim.model._model
    data = env.sim.data._data
    scene = Path(settings.folder, "lift.xml")
    _write_scene(env, scene)
    start = trial.joint_positions(model, data)
    first_state = data.qpos.copy()
    is_arm = np.arange(model.nu) < _ARM
    controls = [np.array(list(start.values())) + trial.swing(step) * is_arm for step in range(settings.steps)]
    if settings.trimmed:
        _replace_controller(env)
        actions = controls
    else:
        actions = [np.array([trial.swing(step)] * 6 + [0]) for step in range(settings.steps)]  # the hand's own motion
    if settings.cameras and settings.quality == "fast":
        trial.switch_off_shadows(model)
        env.sim._render_context_offscreen.con.free()
        env.sim._render_context_offscreen._set_mujoco_context_and_buffers()
    frames = {}

    def reset() -> None:
        env.reset()
        mujoco.mj_resetData(model, data)
        data.qpos = first_state
        mujoco.mj_forward(model, data)

    def episode(steps: int) -> None:
        for step in range(steps):
            observation, *_ = env.step(actions[step])
        frames.update({name: observation[f"{name}_image"][::-1] for name in _CAMERAS if settings.cameras})

    speed = trial.steps_a_second(settings.steps, reset, episode)
    task = {
        "scene": str(scene),
        "control_frequency": env.control_freq,
        "start": start,
        "controls": np.array(controls).tolist(),
        "gains": {joint: [_KP, _KD] for joint in list(start)[:_ARM]},
        "success": {"predicate": "body_above_z", "body": env.cube.root_body, "z": env.table_offset[2] + 0.04},
    }
    return trial.Run(speed, trial.joint_positions(model, data), frames, task)


if __name__ == "__main__":
    trial.serve(run)
