"""Small models with random weights, saved by LeRobot. The tutorial's test trains one."""

import json
import shutil

import numpy as np
import pytest

from helpers import refused
from strands_robots.evaluation.setup import Evaluator, Setup
from strands_robots.policies import create_policy
from strands_robots.simulation import Robot, unwrap

pytestmark = pytest.mark.needs("lerobot")


def scene(camera="front", width=64):
    sim = Robot("demo_arm", keyframe="home")
    unwrap(sim.add_object("cube", position=[0.5, 0.1, 0.025]))
    unwrap(sim.add_camera(camera, position=[0.9, 0.5, 0.6], target=[0.2, 0, 0.1], width=width, height=64))
    return sim


@pytest.fixture(scope="module")
def checkpoint(tmp_path_factory):
    from lerobot.datasets.lerobot_dataset import LeRobotDataset
    from lerobot.policies.act.configuration_act import ACTConfig
    from lerobot.policies.factory import make_policy, make_pre_post_processors

    folder = tmp_path_factory.mktemp("act")
    sim = scene()
    unwrap(sim.start_recording(root=str(folder / "data"), fps=50, cameras=["front"], environment_state=True))
    unwrap(sim.run_policy(n_steps=30, fast_mode=True))
    unwrap(sim.stop_recording())
    meta = LeRobotDataset("local/any", root=folder / "data").meta
    sizes = {"dim_model": 16, "n_heads": 2, "dim_feedforward": 16, "chunk_size": 12, "n_action_steps": 10}
    config = ACTConfig(device="cpu", pretrained_backbone_weights=None, use_vae=False, **sizes)
    parts = make_policy(config, meta), *make_pre_post_processors(config, dataset_stats=meta.stats)
    for part in parts:
        part.save_pretrained(folder / "model")
    return {"path": folder / "model", "dataset": folder / "data"}, meta, parts


def run(sim, config, **options):
    return sim.run_policy(policy_provider="lerobot", policy_config=config, n_steps=20, fast_mode=True, **options)


def test_actions_are_lerobots_own(checkpoint):
    import torch

    config, meta, (model, before, after) = checkpoint
    sim = scene()
    seen = []
    cube = unwrap(sim.get_body_state("cube"))
    observation = sim.get_observation()
    inputs = {
        "observation.state": torch.tensor([observation[name] for name in meta.features["observation.state"]["names"]]),
        "observation.environment_state": torch.tensor(cube["position"] + cube["quaternion"]),
        "observation.images.front": torch.tensor(observation["front"]).permute(2, 0, 1) / 255,
    }
    model.eval().reset()
    expected = [after(model.select_action(before(inputs)))[0].tolist() for _ in range(10)]
    first = unwrap(run(sim, config, observer=lambda event: seen.append(getattr(event, "action", None))))
    actions = [[action[name] for name in meta.features["action"]["names"]] for action in seen[1:11]]
    assert actions == pytest.approx(np.array(expected), abs=1e-5)
    assert (first["chunk_prefetch_chunks_acquired"], first["positional_fallback_used"]) == (2, False)
    second = unwrap(run(sim, config))
    assert (second["policy_load_cache_hit"], second["policy_resident_rss_mb"] > 100) == (True, True)


def test_lerobot_local_is_the_same_policy_under_other_option_names(checkpoint):
    config = checkpoint[0]
    local = {"pretrained_name_or_path": config["path"], "dataset": config["dataset"], "device": "cpu"}

    def roll(provider, options):
        sim = scene()
        report = unwrap(sim.run_policy(None, provider, options, n_steps=20, fast_mode=True))
        return sim.get_observation(skip_images=True), report["chunk_prefetch_chunks_acquired"]

    assert roll("lerobot_local", local | {"policy_type": "act", "use_processor": True}) == roll("lerobot", config)
    assert roll("lerobot_local", local | {"actions_per_step": 4})[1] == 5
    assert unwrap(scene().eval_policy(None, "lerobot_local", local, n_episodes=2, max_steps=2))["num_envs"] == 2
    for option, advice in [
        ({"policy_type": "smolvla"}, "the checkpoint's is 'act'"),
        ({"use_processor": False}, "Leave use_processor out"),
        ({"observation_mapping": {}}, "state_keys"),
        ({"action_mapping": {}}, "action_keys"),
        ({"processor_overrides": {}}, "give device"),
        ({"devise": "cpu"}, "Did you mean 'device'"),
        ({"path": "."}, "keyword 'path'"),
    ]:
        refused(scene().run_policy(None, "lerobot_local", local | option), advice)


@pytest.mark.parametrize("changes", [{}, {"temporal_ensemble_coeff": 0.01, "n_action_steps": 1}])
def test_side_by_side_does_what_single_episodes_do(checkpoint, scratch, changes):
    """With a temporal ensemble the model has memory, so no two environments may share it."""
    folder = shutil.copytree(checkpoint[0]["path"], scratch / "model")
    (folder / "config.json").write_text(json.dumps(json.loads((folder / "config.json").read_text()) | changes))

    def ends(num_envs):
        rows = []
        options = {"n_episodes": 3, "max_steps": 12, "on_episode": lambda _, trace: rows.append(trace.coordinates[-1])}
        config = checkpoint[0] | {"path": folder}
        assert (
            unwrap(scene().eval_policy(None, "lerobot", config, num_envs=num_envs, **options))["num_envs"] == num_envs
        )
        return np.array(rows)

    assert ends(2) == pytest.approx(ends(1), abs=1e-4)


STEPWISE = {
    "tdmpc": {"mlp_dim": 16, "cem_iterations": 1, "n_gaussian_samples": 16, "n_elites": 4},
    "gaussian_actor": {"state_encoder_hidden_dim": 16, "latent_dim": 16},
    "vqbet": {"pretrained_backbone_weights": None, "crop_shape": None, "gpt_n_layer": 1, "gpt_hidden_dim": 16},
}


@pytest.mark.filterwarnings("ignore:To evaluate in the environment, your VQ-BeT")
@pytest.mark.parametrize(("kind", "relative"), [*((kind, False) for kind in STEPWISE), ("vqbet", True)])
def test_a_model_with_no_plain_chunks_acts_as_in_lerobots_loop(checkpoint, scratch, kind, relative):
    import torch
    from lerobot.common.control_utils import predict_action
    from lerobot.policies.factory import make_policy, make_policy_config, make_pre_post_processors
    from lerobot.processor import AbsoluteActionsProcessorStep, RelativeActionsProcessorStep
    from lerobot.utils.feature_utils import dataset_to_policy_features

    config, meta, _ = checkpoint
    settings = make_policy_config(kind, device="cpu", **STEPWISE[kind])
    features = dataset_to_policy_features(meta.features)
    keys = ["observation.state", *(["observation.images.front"] if hasattr(settings, "vision_backbone") else [])]
    settings.input_features = {key: features[key] for key in keys}
    model = make_policy(settings, meta).eval()
    before, after = make_pre_post_processors(settings, dataset_stats=meta.stats)
    before.steps = [RelativeActionsProcessorStep(enabled=relative), *before.steps]
    after.steps = [*after.steps, AbsoluteActionsProcessorStep(enabled=relative)]
    for part in model, before, after:
        part.save_pretrained(scratch / "model")
    inputs = []
    actions = []

    def watch(event):
        if seen := getattr(event, "observation", None):
            state = np.float32([seen[name] for name in meta.features["observation.state"]["names"]])
            inputs.append({key: state if key == "observation.state" else seen["front"].copy() for key in keys})
            actions.append([event.action[name] for name in meta.features["action"]["names"]])

    unwrap(run(scene(), config | {"path": scratch / "model"}, observer=watch, seed=3))
    plain = make_pre_post_processors(settings, dataset_stats=meta.stats)
    torch.manual_seed(3)
    model.reset()
    expected = np.array([predict_action(one, model, torch.device("cpu"), *plain, False)[0].numpy() for one in inputs])
    if relative:  # to the state at which each chunk of five was planned, not to the latest
        expected += np.repeat([one["observation.state"][:7] for one in inputs[::5]], 5, axis=0)
    assert expected.shape == (20, 7)
    assert np.array(actions) == pytest.approx(expected, abs=1e-5)


def test_a_hub_id_brings_its_training_datasets_names(checkpoint, scratch, monkeypatch):
    folder = shutil.copytree(checkpoint[0]["path"], scratch / "model")
    (folder / "train_config.json").write_text(json.dumps({"dataset": {"repo_id": "someone/demos"}}))
    hub = {"someone/act": folder, "someone/demos": checkpoint[0]["dataset"]}
    monkeypatch.setattr("huggingface_hub.snapshot_download", lambda repo_id, **_: hub[repo_id])
    assert unwrap(run(scene(), {"path": "someone/act"}))["actions_applied"] == 20
    fingerprint = Evaluator(Setup("reach", "mujoco", None, None, "someone/act", [], 0, None)).fingerprint
    assert (folder / "model.safetensors" in fingerprint.policy_files, fingerprint.files) == (True, frozenset())
    local = Setup("reach", "mujoco", None, None, "lerobot_local", ["pretrained_name_or_path=someone/act"], 0, None)
    assert Evaluator(local).fingerprint == fingerprint
    refused(run(scene(), {"path": "someone/other"}), "the Hub did not give it")


def test_a_checkpoint_that_does_not_fit_is_refused_by_its_keys(checkpoint):
    config = checkpoint[0]
    refused(run(Robot("demo_quadruped"), config), "does not fit", "base_yaw", "observation.images.front")
    refused(run(scene(), {"path": config["path"]}), "action has 7 values and 0 names")
    slower = unwrap(run(scene(), config, control_frequency=25))
    assert (slower["control_frequency"], slower["declared_frequency"]) == (25, 50)
    refused(run(scene("side"), config), "observation.images.front needs a camera")
    assert not unwrap(run(scene("side"), config | {"cameras": {"front": "side"}}))["positional_fallback_used"]
    assert unwrap(run(scene("side"), config | {"positional": True}))["positional_fallback_used"]
    refused(run(scene(width=96), config), "another shape: 96 by 64", "stretch=true")
    assert unwrap(run(scene(width=96), config | {"stretch": True}))["n_steps"] == 20


@pytest.mark.parametrize("name", ["config.json", "policy_preprocessor.json", "policy_postprocessor.json"])
def test_a_broken_file_of_a_checkpoint_is_named(checkpoint, scratch, name):
    folder = shutil.copytree(checkpoint[0]["path"], scratch / "model")
    (folder / name).write_text('{"type": "act",}')
    refused(run(scene(), {"path": folder}), f"{name}: it is not JSON")


def test_a_checkpoint_imports_no_code(checkpoint, scratch):
    folder = shutil.copytree(checkpoint[0]["path"], scratch / "model")
    (scratch / "planted.py").write_text("open('ran', 'w').close()\nclass Step: pass")
    steps = json.loads((folder / "policy_preprocessor.json").read_text())
    steps["steps"].append({"class": "planted.Step", "config": {}})
    (folder / "policy_preprocessor.json").write_text(json.dumps(steps))
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(scratch)
        with pytest.raises(ValueError, match="cannot be loaded"):
            create_policy("lerobot", path=folder)
    assert not (scratch / "ran").exists()
