"""Unitree's deploy.yaml and mjlab's metadata, in place of a layout and as a check on one."""

import dataclasses
import math

import numpy as np
import pytest
from onnx_networks import bound, constant, inputs_of_runs

from helpers import YAW_90, printed
from strands_robots.core.robots import Actuator, RobotDescription
from strands_robots.policies import create_policy
from strands_robots.providers.onnx.files import network_files
from strands_robots.simulation import Robot

ALL = "!!python/object/apply:builtins.slice [null, null, null]"
DEPLOY = f"""\
joint_ids_map: [3, 0, 9, 6, 4, 1, 10, 7, 5, 2, 11, 8]
step_dt: 0.01
stiffness: {list(range(20, 32))}
damping: {[1] * 12}
default_joint_pos: {[0.5] * 12}
commands: {{}}
actions:
  JointPositionAction:
    clip: {[[-9, 2]] * 12}
    joint_names: [.*]
    scale: {[0.25] * 12}
    offset: {[0.1] * 12}
    joint_ids: {ALL}
observations:
  base_ang_vel: {{params: {{}}, clip: [-2, 2], scale: [0.5, 0.5, 0.5], history_length: 2}}
  gait_phase: {{params: {{period: 0.04}}, clip: null, scale: null, history_length: 2}}
  joint_pos_rel: {{params: {{asset_cfg: {{name: robot, joint_ids: [1]}}}}, clip: null, scale: [1], history_length: 2}}
"""
ISAAC_LABS_GO2 = [f"{leg}_{part}" for part in ("hip", "thigh", "calf") for leg in ("FL", "FR", "RL", "RR")]
"""Its order of the joints, which that `joint_ids_map` stands for."""
STANDING = {f"{key}_joint": 0.0 for key in ISAAC_LABS_GO2} | {"FR_hip_joint": 2.5, "base_ang_vel": [1, 2, 3]}


def deployed(folder, text=DEPLOY, inputs=12, outputs=12):
    constant(folder / "exported/policy.onnx", inputs, range(outputs))
    (folder / "params").mkdir(exist_ok=True)
    (folder / "params/deploy.yaml").write_text(text)
    return folder


@pytest.mark.parametrize("path", ["", "exported", "exported/policy.onnx", "params/deploy.yaml"])
def test_deploy_yaml_is_read_as_unitrees_controller_reads_it(tmp_path, monkeypatch, path):
    policy = bound(deployed(tmp_path) / path)
    seen = inputs_of_runs(monkeypatch)
    for _ in range(2):
        [action] = policy.get_actions(STANDING, "")
    assert seen[-1][0] == pytest.approx([0.5, 1, 1, 0.5, 1, 1, 0, 1, 1, 0, 2, 2], abs=1e-6)
    assert action == pytest.approx({key: min(0.1 + 0.25 * i, 2) for i, key in enumerate(ISAAC_LABS_GO2)})
    assert [policy.pd_gains[key].kp for key in ("FR_hip", "FR_calf", "FL_hip", "RL_calf")] == [20, 22, 23, 31]
    assert policy.declared_frequency == 100
    assert set(network_files(tmp_path / path)) == {tmp_path / "exported/policy.onnx", tmp_path / "params/deploy.yaml"}


def test_its_switches_and_a_named_input(tmp_path, monkeypatch):
    head, terms = DEPLOY.split("observations:\n")
    group = "  use_gym_history: true\n  scale_first: true\n" + terms
    policy = bound(deployed(tmp_path, f"{head}observations:\n obs:\n{group}"))
    seen = inputs_of_runs(monkeypatch)
    for _ in range(2):
        policy.get_actions(STANDING, "")
    assert seen[-1][0] == pytest.approx([0.5, 1, 1.5, 0, 1, 2, 0.5, 1, 1.5, 1, 0, 2], abs=1e-6)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("base_ang_vel", "motion_command", "observation term 'motion_command'"),
        ("period: 0.04", "period: 0.04, offset: 1", "gait_phase: .*'offset'"),
        ("JointPositionAction", "JointVelocityAction", "JointVelocityAction"),
        (ALL, "[0, 1]", "joint_ids must be every joint"),
        (ALL, "!!python/object/apply:builtins.slice [0, 6, null]", "joint_ids"),
        (ALL, "!!python/object/apply:builtins.print [ran]", "line 13.*builtins.print"),
        ("[3, 0,", "[3, 3,", "different numbers"),
        ("[3, 0,", "[12, 0,", "does not fit the robot"),
        ("history_length: 2}\n  gait", "history_length: 1}\n  gait", "input has 12 values, and the layout 9"),
    ],
)
def test_what_is_not_understood_is_refused(tmp_path, capsys, old, new, cause):
    with pytest.raises(ValueError, match=cause):
        bound(deployed(tmp_path, DEPLOY.replace(old, new)))
    assert not capsys.readouterr().out


def test_a_gait_phase_is_not_guessed_for_standing(tmp_path):
    text = DEPLOY.replace("base_ang_vel", "velocity_commands")
    policy = bound(deployed(tmp_path, text))
    policy.bind_goal({"target_velocity": [0, 0, 0.2]})
    with pytest.raises(ValueError, match="zero_below"):
        policy.bind_goal({"target_velocity": [0, 0, 0]})


def test_a_layout_may_stop_the_gait_phase(tmp_path, monkeypatch):
    constant(tmp_path / "net.onnx", 2, [0])
    term = "{term: gait_phase, frequency: 1, start: [0], sines_first: true, zero_below: 0.1}"
    (tmp_path / "net.yaml").write_text(f"joints: [base_yaw]\ndefault_pose: 0\naction_scale: 1\nobservation: [{term}]")
    policy = bound(tmp_path, "demo_arm")
    seen = inputs_of_runs(monkeypatch)
    policy.get_actions({}, "", target_velocity=[0, 0.2, 0])
    policy.get_actions({}, "", target_velocity=[0, 0.05, 0])
    assert np.vstack(seen).tolist() == [[0, 1], [0, 0]]


def humanoid(folder, motors):
    """Each motor's stiffness is its number. The file lists no number that it does not use."""
    count = len(motors)
    text = (
        f"joint_ids_map: {motors}\nstep_dt: 0.02\nstiffness: {sorted(motors)}\ndamping: {[1] * count}\n"
        f"default_joint_pos: {[0] * count}\nactions: {{JointPositionAction: {{}}}}\n"
        "observations: {last_action: {params: {}}}"
    )
    return create_policy("onnx", path=deployed(folder, text, count, count))


def with_joints(joints):
    return RobotDescription(name="r", actuators=tuple(Actuator(key=joint, joint=joint) for joint in joints))


def test_motor_numbers_of_the_humanoids(tmp_path, real):
    g1 = Robot(real("g1")).describe_robot("g1")
    motors = [number for number in reversed(range(27)) if number not in (13, 14, 20, 21)]
    policy = humanoid(tmp_path, motors)
    with pytest.raises(ValueError, match="23 motors"):
        policy.bind_robot(g1)
    joints = [g1.joints[number] for number in sorted(motors)]
    policy.bind_robot(with_joints(joints))
    assert policy.pd_gains["right_wrist_roll_joint"].kp == 26
    with pytest.raises(ValueError, match="does not fit"):
        policy.bind_robot(with_joints(reversed(joints)))

    leg = ["hip_yaw", "hip_roll", "hip_pitch", "knee", "ankle"]
    arm = ["shoulder_pitch", "shoulder_roll", "shoulder_yaw", "elbow"]
    h1 = ["torso", *(f"{side}_{part}" for side in ("left", "right") for part in leg + arm)]
    policy = humanoid(tmp_path, [number for number in range(20) if number != 9])
    policy.bind_robot(with_joints(h1))
    numbers = {"right_hip_roll": 0, "torso": 6, "left_hip_yaw": 7, "left_ankle": 10, "left_elbow": 19}
    assert {joint: policy.pd_gains[joint].kp for joint in numbers} == numbers


@pytest.mark.parametrize(("name", "steps"), [("g1_unitree_rl_lab", 140), ("g1_unitree_rl_mjlab", 137)])
def test_unitrees_policies_walk_as_they_are(real, pretrained, scratch, name, steps):
    """`steps` is the time to the line in plain MuJoCo, which clamps targets. Success must then hold for 25 more."""
    real("g1")
    report = printed("eval", "g1_walk_forward", "--policy", pretrained(name), "--episodes", 4)
    assert report["n_success"] == 4
    assert report["clamped_action_rate"] == 0
    assert report["avg_steps"] == pytest.approx(steps + 25, abs=15)


METADATA = {
    "joint_names": "FR_hip_joint,FL_hip_joint",
    "joint_stiffness": "15.895,35.764",
    "joint_damping": "1.012,2.277",
    "default_joint_pos": "0.100,-0.100",
    "command_names": "twist",
    "observation_names": "command,joint_pos,actions",
    "observation_terms_scale": "1.000;2.000;3.000,0.500,1.000",
    "observation_terms_history_length": "0.000,2.000,0.000",
    "observation_terms_clip": "-inf;inf,-1.000;1.000,-inf;inf",
    "action_scale": "0.25",
}
AGREEING = """\
joints: [FR_hip_joint, FL_hip_joint]
default_pose: [0.1, -0.1]
action_scale: 0.25
kp: [15.9, 35.8]
kd: [1, 2.3]
observation:
  - {term: command, scale: [1, 2, 3]}
  - {term: joint_offsets, scale: 0.5, clip: 1, history: 2}
  - last_action
"""


@pytest.mark.parametrize("layout", [None, AGREEING])
def test_mjlabs_metadata_is_a_layout(tmp_path, monkeypatch, layout):
    constant(tmp_path / "net.onnx", 9, [4, 8], METADATA)
    if layout:
        (tmp_path / "net.yaml").write_text(layout)
    policy = bound(tmp_path)
    seen = inputs_of_runs(monkeypatch)
    for angle in (0.5, 5):
        [action] = policy.get_actions({"FR_hip_joint": angle, "FL_hip_joint": 0}, "", target_velocity=[1, 1, 1])
    assert seen[-1][0] == pytest.approx([1, 2, 3, 0.2, 0.05, 0.5, 0.05, 4, 8])
    assert action == pytest.approx({"FR_hip": 1.1, "FL_hip": 1.9})
    assert dataclasses.astuple(policy.pd_gains["FL_hip"])[:2] == pytest.approx((35.8, 2.3), abs=0.05)


def test_mjlabs_g1_measures_its_velocity_at_its_imu_and_scans_187_points(tmp_path, monkeypatch, real):
    sim = Robot(real("g1"))
    joints = sim.describe_robot("g1").joints
    metadata = dict.fromkeys(["joint_stiffness", "joint_damping", "default_joint_pos"], ",".join(["2"] * 29))
    metadata |= {"joint_names": ",".join(joints), "action_scale": "1"}
    metadata |= {"observation_names": "base_lin_vel,height_scan", "observation_terms_scale": "1.000,0.200"}
    constant(tmp_path / "net.onnx", 190, [0] * 29, metadata)
    seen = inputs_of_runs(monkeypatch)
    turning = {"base_pos": [0, 0, 1], "base_quat": YAW_90, "base_lin_vel": [0, 1, 0], "base_ang_vel": [0, 0, 2]}
    bound(tmp_path, "g1").get_actions(turning, "")
    imu = sim._world.built().layout.model.site("g1/imu_in_pelvis").pos
    assert seen[0][0] == pytest.approx([1, 2 * imu[0], 0, *[0.2] * 187], abs=1e-6)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"observation_names": "command,phase,actions"}, "observation term 'phase'"),
        ({"command_names": "motion"}, "command is motion"),
        ({"observation_names": "height_scan", **dict.fromkeys([k for k in METADATA if "_terms_" in k], "")}, "scaled"),
        ({"joint_stiffness": "1.000,1.000", "joint_damping": "-0.000,-0.000"}, "position servo"),
        ({"joint_stiffness": "15.000"}, "joint_stiffness"),
        ({"default_joint_pos": "0.1,x"}, "default_joint_pos"),
        ({"observation_terms_history_length": "2.000"}, "one entry for each"),
    ],
)
def test_metadata_that_says_too_little_asks_for_a_layout(tmp_path, changes, cause):
    constant(tmp_path / "net.onnx", 9, [0, 0], METADATA | changes)
    with pytest.raises(ValueError, match=f"{cause}.*net.yaml"):
        create_policy("onnx", path=tmp_path)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("FR_hip_joint, FL_hip_joint", "FL_hip_joint, FR_hip_joint", "joint_names"),
        ("[0.1, -0.1]", "[0.1, 0.1]", "default_joint_pos of FL_hip_joint is -0.1, and the layout's 0.1"),
        ("action_scale: 0.25", "action_scale: 0.5", "action_scale"),
        ("35.8", "50", "joint_stiffness"),
        ("2.3", "1", "joint_damping"),
        ("last_action", "joint_velocities", "observation_names"),
        ("scale: 0.5, ", "", "joint_pos: its observation_terms_scale"),
        ("clip: 1, ", "", "observation_terms_clip"),
        (", history: 2}\n  - last_action", "}\n  - {term: last_action, history: 2}", "history_length"),
        ("kp:", "history_order: newest_first\nkp:", "history_order"),
    ],
)
def test_a_layout_that_contradicts_the_metadata_is_refused(tmp_path, old, new, cause):
    constant(tmp_path / "net.onnx", 9, [0, 0], METADATA)
    (tmp_path / "net.yaml").write_text(AGREEING.replace(old, new))
    with pytest.raises(ValueError, match=f"contradicts its layout: .*{cause}"):
        bound(tmp_path)


def test_a_layout_says_what_an_unknown_name_stands_for(tmp_path):
    another_exporters = {"observation_names": '["command", "joint_pos", "clock"]', "action_scale": "[0.25, 0.25]"}
    constant(tmp_path / "net.onnx", 9, [4, 0], METADATA | another_exporters)
    (tmp_path / "net.yaml").write_text(AGREEING.replace("last_action", "{term: gait_phase, frequency: 1, start: [0]}"))
    [action] = bound(tmp_path).get_actions({"FR_hip_joint": 0, "FL_hip_joint": 0}, "", target_velocity=[1, 0, 0])
    assert math.isclose(action["FR_hip"], 1.1)
