"""LeRobot's SmolVLA, fine-tuned by `lerobot-train` from a tiny base model, against LeRobot's own control loop."""

import json
import shutil

import numpy as np
import pytest

from helpers import refused
from lerobot_checkpoints import final_states, lerobot_train, lerobots_actions, save_smolvla_base
from strands_robots.policies import create_policy
from strands_robots.simulation import Robot, unwrap

pytestmark = [pytest.mark.needs("lerobot"), pytest.mark.needs("transformers"), pytest.mark.filterwarnings("ignore")]

RENAMED = {
    "observation.images.side": "observation.images.camera1",
    "observation.images.top": "observation.images.camera2",
}


def scene(cameras=("side", "top"), width=96):
    sim = Robot("demo_arm", keyframe="home")
    for name in cameras:
        place = [0.9, 0.5, 0.6] if name == "side" else [0.3, 0.1, 1.2]
        unwrap(sim.add_camera(name, position=place, target=[0.2, 0, 0.1], width=width, height=54))
    return sim


@pytest.fixture(scope="module")
def tuned(tmp_path_factory):
    """The base model has three square cameras and six joints. The dataset has two wide ones, and more joints."""
    folder = tmp_path_factory.mktemp("smolvla")
    sim = scene()
    unwrap(sim.start_recording(root=str(folder / "data"), fps=25, cameras=["side", "top"], task="pick the cube"))
    unwrap(sim.run_policy(n_steps=20, fast_mode=True))
    unwrap(sim.stop_recording())
    options = f"--policy.path={save_smolvla_base(folder)}", f"--rename_map={json.dumps(RENAMED)}"
    checkpoint = lerobot_train(folder / "data", folder / "run", *options)
    kept = json.loads((checkpoint / "config.json").read_text())["input_features"]
    assert (kept["observation.state"]["shape"], kept["observation.images.camera3"]["shape"]) == ([6], [3, 256, 256])
    return checkpoint


def run(sim, config, **options):
    options = {"n_steps": 8, "fast_mode": True, "instruction": "push the cube", "seed": 3} | options
    return sim.run_policy(policy_provider="lerobot", policy_config=config, **options)


def require_lerobots_actions(sim, config, cameras=("side", "top")):
    import torch

    robot = sim.describe_robot("demo_arm")
    observations = []
    actions = []

    def watch(event):
        if seen := getattr(event, "observation", None):
            images = {f"observation.images.{name}": seen[name].copy() for name in cameras}
            observations.append(images | {"observation.state": np.float32([seen[joint] for joint in robot.joints])})
            actions.append([event.action[actuator.key] for actuator in robot.actuators])

    report = unwrap(run(sim, config, observer=watch))
    torch.manual_seed(3)
    expected = lerobots_actions(config["path"], observations, "push the cube")
    assert expected.shape == (8, 7)
    assert np.array(actions) == pytest.approx(expected, abs=1e-5)
    return report


def test_it_acts_as_in_lerobot_with_no_option(tuned):
    report = require_lerobots_actions(scene(), {"path": tuned})
    assert (report["instruction_read"], report["control_frequency"], report["action_horizon"]) == (True, 25, 4)


def test_without_its_dataset_the_statistics_tell_its_cameras_and_its_width(tuned, scratch):
    folder = shutil.copytree(tuned, scratch / "model")
    (folder / "train_config.json").unlink()
    require_lerobots_actions(scene(width=120), {"path": folder, "positional": True})


def test_a_camera_that_it_was_trained_with_is_left_out_only_when_asked(tuned):
    refused(run(scene(["side"]), {"path": tuned}), "observation.images.top needs a camera", "null")
    require_lerobots_actions(scene(["side"]), {"path": tuned, "cameras": {"top": None}}, ["side"])
    refused(run(scene(), {"path": tuned, "cameras": {"camera1": None, "top": None}}), "every image")


def test_the_caller_may_run_more_of_a_chunk_than_it_declares(tuned):
    report = unwrap(run(scene(), {"path": tuned}, n_steps=24, action_horizon=12))
    assert report["chunk_prefetch_chunks_acquired"] == 2


@pytest.mark.parametrize("takes_noise", [True, False])
def test_an_episode_does_not_depend_on_those_beside_it(tuned, monkeypatch, takes_noise):
    """A model whose noise cannot be given to it is seen to draw, and is then asked for one episode at a time."""
    if not takes_noise:
        monkeypatch.setattr("strands_robots.providers.lerobot.network._TAKES_NOISE", ())
    alone = final_states(scene(), {"path": tuned}, 1, instruction="pick the cube")
    assert np.ptp(alone, axis=0).max() > 0.01
    for num_envs in (2, 3):
        beside = final_states(scene(), {"path": tuned}, num_envs, instruction="pick the cube")
        assert beside == pytest.approx(alone, abs=1e-4)


def test_a_call_of_the_model_serves_up_to_32_episodes(tuned, monkeypatch):
    policy = create_policy("lerobot", path=tuned)
    model = policy._network._model
    predict = model.predict_action_chunk
    rows = []

    def counted(batch, **options):
        rows.append(len(batch["observation.state"]))
        return predict(batch, **options)

    monkeypatch.setattr(model, "predict_action_chunk", counted)
    unwrap(scene().eval_policy(policy_object=policy, n_episodes=34, num_envs=34, max_steps=8, instruction="pick"))
    assert rows == [32, 2, 32, 2]


def test_only_models_whose_code_never_mentions_the_task_count_as_reading_no_language():
    from pathlib import Path

    import lerobot.policies

    from strands_robots.providers.lerobot.network import _WITHOUT_LANGUAGE

    packages = {file.parent for file in Path(lerobot.policies.__file__).parent.glob("*/processor_*.py")}
    code = {package.name: "".join(file.read_text() for file in package.glob("*.py")) for package in packages}
    silent = {name for name, text in code.items() if '"task"' not in text and "OBS_LANGUAGE" not in text}
    assert (silent, "groot" in code) == (set(_WITHOUT_LANGUAGE), True)
