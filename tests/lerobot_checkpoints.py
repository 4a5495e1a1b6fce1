"""Tiny datasets and checkpoints, made by LeRobot's own code as its users make theirs."""

import json
import sys
from unittest import mock

import numpy as np

from strands_robots.simulation import unwrap

MOTORS = ("shoulder_pan", "shoulder_lift", "elbow_flex", "wrist_flex", "wrist_roll", "gripper")
POSITIONS = [f"{motor}.pos" for motor in MOTORS]
SMALL_ACT = {"dim_model": 16, "n_heads": 2, "dim_feedforward": 16, "chunk_size": 12, "n_action_steps": 10}


def write_dataset(root, states, actions, *, names=(POSITIONS, POSITIONS), cameras=None, fps=30, robot_type=None):
    """One episode. `cameras` has each one's height and width."""
    from lerobot.datasets.lerobot_dataset import LeRobotDataset

    vectors = {"observation.state": np.float32(states), "action": np.float32(actions)}
    features = {
        key: {"dtype": "float32", "shape": rows.shape[1:], "names": own}
        for (key, rows), own in zip(vectors.items(), names, strict=True)
    }
    shapes = {f"observation.images.{name}": (*size, 3) for name, size in (cameras or {}).items()}
    for key, shape in shapes.items():
        features[key] = {"dtype": "image", "shape": shape, "names": ["height", "width", "channels"]}
    dataset = LeRobotDataset.create("me/demos", fps, features, root=root, robot_type=robot_type, use_videos=False)
    random = np.random.default_rng(0)
    for row in range(len(states)):
        images = {key: random.integers(0, 256, shape, dtype=np.uint8) for key, shape in shapes.items()}
        dataset.add_frame({key: rows[row] for key, rows in vectors.items()} | images | {"task": "pick the cube"})
    dataset.save_episode()
    dataset.finalize()
    return root


def lerobot_train(dataset, out, *options):
    """One step of `lerobot-train`. Returns the checkpoint's folder."""
    from lerobot.scripts.lerobot_train import train

    line = ["--dataset.repo_id=me/demos", f"--dataset.root={dataset}", f"--output_dir={out}", *options]
    line += ["--trackio.enable=false"]
    line += ["--steps=1", "--batch_size=2", "--num_workers=0", "--policy.device=cpu", "--policy.push_to_hub=false"]
    with (
        mock.patch.object(sys, "argv", ["lerobot-train", *line]),
        mock.patch("lerobot.scripts.lerobot_train.init_logging"),
    ):
        train()
    return (out / "checkpoints" / "last" / "pretrained_model").resolve()


def save_untrained(dataset, out, kind="act", **settings):
    """What `lerobot-train` would save before its first step, which is much quicker to make."""
    import torch
    from lerobot.datasets.lerobot_dataset import LeRobotDatasetMetadata
    from lerobot.policies.factory import make_policy, make_policy_config, make_pre_post_processors

    torch.manual_seed(0)
    meta = LeRobotDatasetMetadata("me/demos", root=dataset)
    own = SMALL_ACT | {"pretrained_backbone_weights": None, "use_vae": False} if kind == "act" else {}
    config = make_policy_config(kind, device="cpu", **own | settings)
    for part in (make_policy(config, meta), *make_pre_post_processors(config, dataset_stats=meta.stats)):
        part.save_pretrained(out)
    (out / "train_config.json").write_text(json.dumps({"dataset": {"repo_id": "me/demos", "root": str(dataset)}}))
    return out


def lerobots_actions(folder, observations, task=""):
    """What LeRobot's own control loop does with these, from torch's generator as it is."""
    import torch
    from lerobot.common.control_utils import predict_action
    from lerobot.configs.policies import PreTrainedConfig
    from lerobot.policies.factory import get_policy_class, make_pre_post_processors

    with torch.random.fork_rng():
        config = PreTrainedConfig.from_pretrained(folder)
        model = get_policy_class(config.type).from_pretrained(folder)
        processors = make_pre_post_processors(config, str(folder))
    device = torch.device("cpu")
    return np.array([predict_action(dict(one), model, device, *processors, False, task)[0] for one in observations])


def save_smolvla_base(folder):
    """A model with the inputs of `lerobot/smolvla_base`, on a vision-language model of a few thousand weights."""
    import tokenizers
    import torch
    import transformers
    from lerobot.configs.types import FeatureType, PolicyFeature
    from lerobot.policies.factory import get_policy_class, make_policy_config, make_pre_post_processors

    torch.manual_seed(0)
    marks = {"fake_image_token": "<fake>", "global_image_token": "<global-img>", "image_token": "<image>"}
    words = ["<pad>", "<unk>", *marks.values(), "pick", "push", "the", "cube"]
    vocabulary = tokenizers.Tokenizer(tokenizers.models.WordLevel({word: i for i, word in enumerate(words)}, "<unk>"))
    vocabulary.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    tokenizer = transformers.PreTrainedTokenizerFast(
        tokenizer_object=vocabulary, pad_token="<pad>", unk_token="<unk>", extra_special_tokens=marks
    )
    transformers.SmolVLMProcessor(
        transformers.SmolVLMImageProcessor(), tokenizer, transformers.SmolVLMVideoProcessor()
    ).save_pretrained(folder / "vlm")
    layers = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2}
    text = layers | {"model_type": "llama", "vocab_size": 64, "num_key_value_heads": 2, "head_dim": 16}
    vision = layers | {"image_size": 64, "patch_size": 16}
    transformers.SmolVLMConfig(text_config=text, vision_config=vision, pad_token_id=0).save_pretrained(folder / "vlm")
    inputs = {f"observation.images.camera{i}": PolicyFeature(FeatureType.VISUAL, (3, 256, 256)) for i in (1, 2, 3)}
    config = make_policy_config(
        "smolvla",
        device="cpu",
        vlm_model_name=str(folder / "vlm"),
        input_features={"observation.state": PolicyFeature(FeatureType.STATE, (6,))} | inputs,
        output_features={"action": PolicyFeature(FeatureType.ACTION, (6,))},
        resize_imgs_with_padding=(64, 64),
        num_vlm_layers=2,
        num_steps=2,
        chunk_size=12,
        n_action_steps=4,
    )
    for part in (get_policy_class("smolvla")(config), *make_pre_post_processors(config)):
        part.save_pretrained(folder / "base")
    return folder / "base"


def spy_on(policy):
    """A list that gets the inputs and the chunk of each of a LeRobot policy's queries, for one environment."""
    queries = []
    act = policy._network.act

    def watched(inputs, *others):
        chunks = act(inputs, *others)
        queries.append(({key: np.array(rows[0]) for key, rows in inputs.items()}, chunks[0]))
        return chunks

    policy._network.act = watched
    return queries


def final_states(sim, config, num_envs, **options):
    """The coordinates at the end of each of three seeded episodes."""
    rows = {}

    def keep(record, trace):
        rows[record["episode"]] = trace.coordinates[-1]

    options = {"n_episodes": 3, "max_steps": 12, "seed": 5, "on_episode": keep} | options
    assert unwrap(sim.eval_policy(None, "lerobot", config, num_envs=num_envs, **options))["num_envs"] == num_envs
    return np.array([rows[episode] for episode in sorted(rows)])
