import math

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

from helpers import YAW_90, python, refused
from strands_robots.policies import create_policy
from strands_robots.simulation import Robot

LAYOUT = """\
joints: [FR_hip_joint, FL_hip_joint]
default_pose: [0.1, 0.2]
action_scale: 0.5
kp: 20
kd: [1, 2]
observation:
  - base_linear_velocity
  - {term: joint_offsets, scale: [1, 10]}
  - last_action
  - command
  - {term: gait_phase, frequency: 12.5, start: [0]}
"""
WEIGHTS = np.random.default_rng(0).normal(size=(12, 2)).astype(np.float32)


@pytest.fixture
def folder(tmp_path):
    ports = [helper.make_tensor_value_info(n, TensorProto.FLOAT, [1, w]) for n, w in (("obs", 12), ("act", 2))]
    node = helper.make_node("MatMul", ["obs", "w"], ["act"])
    weights = numpy_helper.from_array(WEIGHTS, "w")
    graph = helper.make_graph([node], "linear", ports[:1], ports[1:], [weights])
    onnx.save(
        helper.make_model(graph, ir_version=9, opset_imports=[helper.make_opsetid("", 17)]), tmp_path / "net.onnx"
    )
    (tmp_path / "net.yaml").write_text(LAYOUT)
    return tmp_path


@pytest.mark.parametrize("path", ["", "net.onnx", "net.yaml"])
def test_the_layout_builds_the_networks_input(folder, path):
    policy = create_policy("onnx", path=folder / path)
    policy.bind_robot(Robot("demo_quadruped").describe_robot("demo_quadruped"))
    observation = {"base_quat": YAW_90, "base_lin_vel": [0, 2, 0], "FR_hip_joint": 0.4, "FL_hip_joint": 0.3}
    last = np.zeros(2)
    for tick in range(2):
        last = (
            np.array([2, 0, 0, 0.3, 1, *last, 7, 8, 9, math.cos(tick * math.pi / 2), math.sin(tick * math.pi / 2)])
            @ WEIGHTS
        )
        [action] = policy.get_actions(observation, "", target_velocity=[7, 8, 9])
        assert action == pytest.approx({"FR_hip": 0.1 + last[0] / 2, "FL_hip": 0.2 + last[1] / 2}, abs=1e-4)
    assert (policy.pd_gains["FL_hip"].kp, policy.pd_gains["FL_hip"].kd) == (20, 2)


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        ("  - command\n", "", "input has 12 values, and the layout 9"),
        ("last_action", "last_actions", "observation[2]"),
        ("[0.1, 0.2]", "[0.1]", "default_pose"),
        ("FR_hip_joint", "FR_knee", "does not fit"),
        ("kp: 20\nkd: [1, 2]\n", "", "needs kp and kd"),
        ("kp:", "sha256: abc\nkp:", "SHA-256"),
    ],
)
def test_a_layout_that_does_not_fit_is_refused(folder, old, new, complaint):
    (folder / "net.yaml").write_text(LAYOUT.replace(old, new))
    refused(Robot("demo_quadruped").evaluate_benchmark("go2_walk_forward", None, "onnx", {"path": folder}), complaint)


def test_what_is_missing_is_named(folder):
    refused(Robot("demo_quadruped").run_policy(None, "onnx", {"path": folder}), "target_velocity")
    (folder / "net.yaml").unlink()
    with pytest.raises(ValueError, match="no layout"):
        create_policy("onnx", path=folder)
    script = """
        import sys; sys.modules["onnxruntime"] = None
        from strands_robots.policies import create_policy
        try: create_policy("onnx", path=".")
        except ImportError as error: print(error)
    """
    assert python(script).endswith("pip install 'strands-robots-bench[onnx]'")
