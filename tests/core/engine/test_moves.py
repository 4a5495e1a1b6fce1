"""`move_to` and `set_gripper`. Where the tool is, is read from the engine's own poses and not from our kinematics."""

import math
import threading

import numpy as np
import pytest

from helpers import YAW_90, Slider, mjcf, position, refused, snapshot
from strands_robots.core.robots import Gripper, PDGains, Roles
from strands_robots.simulation import CapabilityNotSupported, Robot, register_urdf, unwrap

DOWN = [0, 0, 1, 0]


def pointing(sim):
    """The tool's z axis."""
    return np.reshape(unwrap(sim.get_body_state("$tool"))["rotation_matrix"], (3, 3))[:, 2]


@pytest.mark.parametrize(
    ("backend", "name", "spot", "facing", "which"),
    [
        pytest.param("physx", "so100", [0, -0.22], [0, 1, 0, 0], {}, marks=pytest.mark.needs("sapien")),  # a slow jaw
        ("mujoco", "so101", [0.22, 0.02], DOWN, {}),
        ("mujoco", "aloha", [-0.15, 0], [0, 1, 1, 0], {"gripper": "left"}),
        ("mujoco", "panda", [0.5, 0.1], [0, 1, 1, 0], {}),
    ],
)
def test_real_arms_pick_up_a_cube_and_drop_it(real, backend, name, spot, facing, which):
    with Robot(real(name), backend, keyframe="$home") as sim:
        unwrap(sim.add_object("cube", size=[0.02] * 3, mass=0.03, position=[*spot, 0.01]))
        unwrap(sim.set_gripper(state="open", **which))
        unwrap(sim.move_to(position=[*spot, 0.07], orientation=facing, **which))
        unwrap(sim.move_to(position=[*spot, 0.012], **which))
        assert 0.1 < unwrap(sim.set_gripper(state="close", **which))["opening"] < 0.7
        unwrap(sim.move_to(position=[*spot, 0.08], **which))
        assert position(sim, "cube") == pytest.approx([*spot, 0.078], abs=0.008)
        unwrap(sim.set_gripper(state="open", steps=25, **which))
        assert position(sim, "cube")[2] < 0.02


def test_the_tool_goes_straight_in_the_world_frame_and_keeps_pointing_down():
    with Robot("demo_arm", keyframe="home", position=[1, 2, 0.5], orientation=YAW_90) as sim:
        unwrap(sim.set_obs_noise(joint_pos_std=0.3, seed=0))
        start = np.array(position(sim, "$tool"))
        target = np.array([1.2, 2.2, 0.55])
        path = []
        send_action = sim.send_action
        sim.send_action = lambda *arguments: (path.append(position(sim, "$tool")), send_action(*arguments))[1]
        moved = unwrap(sim.move_to(position=target))
        off_line = np.cross(path - start, target - start) / np.linalg.norm(target - start)
        assert len(path) == moved["steps"]
        assert np.linalg.norm(off_line, axis=1).max() < 0.006  # the servos lag
        assert moved["ee_position"] == pytest.approx(position(sim, "$tool"), abs=1e-9)
        assert moved["position_error_m"] == pytest.approx(math.dist(target, position(sim, "$tool")), abs=1e-9)
        assert abs(np.dot(moved["ee_orientation_wxyz"], unwrap(sim.get_body_state("$tool"))["quaternion"])) > 1 - 1e-9
        assert (moved["reached"], moved["position_error_m"] < 1e-3, pointing(sim)[2] < -0.999) == (True, True, True)
        assert sim.sim_time == pytest.approx(moved["steps"] / 50)


def test_a_free_orientation_gives_way_to_the_position(arm):
    far = [0.58, 0, 0.2]
    refused(arm.move_to(position=far, orientation=DOWN), "out of reach")
    unwrap(arm.move_to(position=far, tol=0.002))
    assert (math.dist(position(arm, "$tool"), far) < 0.002, pointing(arm)[0] > 0.7) == (True, True)


def test_a_target_that_no_straight_line_leads_to_is_reached(arm):
    """The short way from one to the other is past the limit of the base's joint."""
    for side in (0.15, -0.15):
        unwrap(arm.move_to(position=[-0.25, side, 0.1], orientation=[0, side, 0.04, 0], max_steps=400))
        assert position(arm, "$tool") == pytest.approx([-0.25, side, 0.1], abs=0.002)


def test_a_load_is_made_up_for(arm):
    unwrap(arm.apply_force("palm", [0, 0, -15]))
    loose = unwrap(arm.move_to(position=[0.35, 0, 0.1]))
    unwrap(arm.move_to(position=[0.35, 0, 0.1], tol=0.001))
    assert (loose["position_error_m"] > 0.005, math.dist(position(arm, "$tool"), [0.35, 0, 0.1]) < 0.001) == (
        True,
        True,
    )


def test_a_target_out_of_reach_moves_nothing_and_the_nearest_pose_is_given(arm):
    before = snapshot(arm)
    facts = refused(arm.move_to(position=[0, 0, 1]), "out of reach")
    assert (snapshot(arm), facts["reached"]) == (before, False)
    assert facts["nearest_position"] == pytest.approx([0, 0, 0.725], abs=0.01)  # the sum of the links


def test_an_obstacle_and_too_few_steps_are_told_apart(arm):
    facts = refused(arm.move_to(position=[0.3, -0.2, 0.1], max_steps=5), "raise max_steps")
    assert (facts["reached"], facts["steps"], arm.sim_time) == (False, 5, pytest.approx(0.1))
    unwrap(arm.move_to(position=[0.3, 0, 0.15]))
    unwrap(arm.add_object("block", size=[0.2, 0.2, 0.1], position=[0.3, 0, 0.05], is_static=True))
    facts = refused(arm.move_to(position=[0.3, 0, 0.02], max_steps=50), "in its way")
    assert facts["position_error_m"] == pytest.approx(0.089, abs=0.01)


def test_a_robot_with_no_gripper_or_with_two_is_refused(sim, real):
    unwrap(sim.add_robot("demo_quadruped", position=[0, 3, 0]))
    unwrap(sim.add_robot(real("aloha"), keyframe="$home"))
    for member, arguments in ((sim.move_to, {"position": [0, 0, 0.2]}), (sim.set_gripper, {"state": "open"})):
        refused(member("demo_quadruped", **arguments), "no gripper role", "register_urdf")
        refused(member("aloha", **arguments), "left, right")
        refused(member("aloha", gripper="lefty", **arguments), "Did you mean 'left'")
    refused(sim.move_to("aloha", [0, 0, 0.2], orientation_tol=0.1, gripper="left"), "no orientation")
    assert sim.sim_time == 0
    with pytest.raises(CapabilityNotSupported, match="tool_control"):
        Slider().move_to(position=[0, 0, 0])


def test_a_torque_motor_needs_a_joint_drive(tmp_path):
    finger = '<body><joint name="finger" type="slide" axis="1 0 0"/><geom size=".01"/></body>'
    lift = f'<body name="palm" pos="0 0 1"><joint name="z" type="slide"/><geom size=".05" mass="1"/>{finger}</body>'
    actuators = '<actuator><motor name="z" joint="z"/><position name="finger" joint="finger"/></actuator>'
    gripper = Gripper(body="palm", tool_position=(0, 0, 0), action_key="finger", open=0.01, closed=0)
    register_urdf("lift", mjcf(tmp_path, lift, actuators), roles=Roles(gripper=gripper))
    with Robot("lift") as sim:
        refused(sim.move_to(position=[0, 0, 1.1]), "set_joint_drives")
        unwrap(sim.set_joint_drives({"z": PDGains(200, 25)}))
        unwrap(sim.move_to(position=[0, 0, 1.1]))
        assert sim.get_observation()["z"] == pytest.approx(0.1, abs=0.003)


def test_a_robot_that_a_policy_drives_is_not_moved(arm):
    release = threading.Event()
    unwrap(arm.start_policy(policy_object=lambda _: release.wait() and {"gripper": 0.0}, n_steps=1))
    try:
        refused(arm.move_to(position=[0.3, 0, 0.1]), "move_to is refused", "stop_policy")
    finally:
        release.set()
