"""The files of a trained policy's folder."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from strands_robots.core import checks
from strands_robots.core.datafile import located, read_data, require_version
from strands_robots.core.files import finish_writing
from strands_robots.evaluation.references import TRAINED_FILE

FORMAT_VERSION = 2
WEIGHTS = "weights.pt"
NETWORK = "policy.onnx"
LAYOUT = "policy.yaml"
CHECKPOINT = "checkpoint.pt"
MODEL = "model.zip"
LOGS = "tensorboard"
FILES = (TRAINED_FILE, WEIGHTS, NETWORK, LAYOUT, CHECKPOINT, MODEL)

Facts = dict[str, Any]
"""What `trained.json` holds."""

_ALWAYS = (
    *("task", "from_benchmark", "cfg_overrides", "learner", "control_frequency", "observation_size"),
    *("joints", "bodies", "action_keys", "action_map", "pd_gains"),
)
_SINCE_2 = ("mode", "registered", "end_criterion", "backend", "obs_key", "network", "exported")


def read_facts(folder: Path) -> Facts:
    """Those of an earlier format get what it lacked. `format_version` stays the file's."""
    finish_writing(folder)
    file = folder / TRAINED_FILE
    facts = checks.mapping(str(file), read_data(file), required=["format_version"])
    version = checks.integer(f"{file}: format_version", facts["format_version"])
    if version != 1:
        require_version(file, version, FORMAT_VERSION)
    checks.mapping(str(file), facts, required=(*_ALWAYS, *(["net_arch"] if version == 1 else _SINCE_2)))
    with located(file):
        checks.name("learner", facts["learner"])
        checks.positive("control_frequency", facts["control_frequency"])
        for key in ("joints", "bodies", "action_keys"):
            checks.names(key, facts[key])
    return _lacking_in_version_1(facts) | facts if version == 1 else facts


def _lacking_in_version_1(facts: Facts) -> Facts:
    modes = {"SafetyPPO1P": "safety", "ReachAvoidPPO1P": "reach-avoid"}
    return {
        "mode": modes.get(facts["learner"], "cumulative"),
        "registered": not facts["from_benchmark"],
        "end_criterion": None,
        "backend": "mujoco",
        "obs_key": None,
        "network": {
            "algorithm": "SAC" if facts["learner"] == "SAC" else "PPO",
            "observation_size": facts["observation_size"],
            "ctrl_dim": len(facts["action_keys"]),
            "net_arch": facts["net_arch"],
        },
        "exported": False,
    }


def has_safety_value(facts: Facts) -> bool:
    """A cumulative task's value is a return, which says nothing of safety."""
    return bool(facts["mode"] != "cumulative")
