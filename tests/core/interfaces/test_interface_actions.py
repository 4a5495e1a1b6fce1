"""Where an interface's actions take a robot, by the engine's own account of its tool and joints."""

import math

import mujoco
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from helpers import YAW_90, refused
from strands_robots.core.kinematics import Kinematics
from strands_robots.interfaces import BoundInterface, load_interface
from strands_robots.simulation import Robot, create_simulation, resolve_model, unwrap

STEP = {"mode": "delta", "relative_to": "target"}
POSITION = {"term": "tool_position"}
TURN = {"term": "tool_orientation", "format": "rotation_vector"}


@pytest.fixture
def panda(sim, real):
    """Away from the origin and turned, so that the base's frame is not the world's."""
    unwrap(sim.add_robot(real("panda"), position=[0.3, -0.2, 0], orientation=YAW_90, keyframe="home"))
    return sim


def drive(sim, interface, actions):
    """Runs these actions, and returns what the policy saw before each."""
    seen = []

    def policy(observation):
        seen.append(observation)
        return actions[len(seen) - 1]

    policy.required_cameras = []
    unwrap(sim.run_policy(policy_object=policy, interface=interface, n_steps=len(actions), fast_mode=True))
    return seen


def tool_of(sim):
    gripper = sim.describe_robot(sim.list_robots()[0]).roles.gripper
    palm = unwrap(sim.get_body_state(gripper.body))
    turned = Rotation.from_quat(palm["quaternion"], scalar_first=True)
    orientation = turned * Rotation.from_quat(gripper.tool_orientation, scalar_first=True)
    return palm["position"] + turned.apply(gripper.tool_position), orientation


@pytest.mark.parametrize("frame", ["base", "world", "tool"])
def test_a_delta_moves_and_turns_the_tool_along_its_frames_axes(panda, frame):
    position, orientation = tool_of(panda)
    axes = {"base": Rotation.from_euler("z", 90, degrees=True), "world": Rotation.identity(), "tool": orientation}[
        frame
    ]
    interface = {"action": [POSITION | STEP | {"frame": frame, "scale": 0.05}, TURN | STEP | {"frame": frame}]}
    drive(panda, interface, [[1, -0.4, 0.6, 0.1, 0.2, -0.3]] + [[0] * 6] * 60)
    moved, turned = tool_of(panda)
    assert moved - position == pytest.approx(axes.apply([0.05, -0.02, 0.03]), abs=3e-4)
    assert (turned * orientation.inv()).as_rotvec() == pytest.approx(axes.apply([0.1, 0.2, -0.3]), abs=2e-3)


def test_a_pose_in_the_world_is_reached_and_observed(panda):
    pose = [POSITION | {"frame": "world"}, {"term": "tool_orientation", "format": "euler", "frame": "world"}]
    wanted = [0.45, 0.25, 0.3, 2.8, 0.2, -2.6]
    seen = drive(panda, {"state": {"pose": pose}, "action": pose}, [wanted] * 100)
    position, orientation = tool_of(panda)
    assert [*position, *orientation.as_euler("xyz")] == pytest.approx(wanted, abs=1e-3)
    assert seen[-1]["pose"] == pytest.approx(wanted, abs=1e-3)


def test_a_chunks_deltas_each_count_from_their_own_step(panda):
    start, _ = tool_of(panda)
    down = [0, 0, -0.3, 0, 0, 0, -1]
    unwrap(panda.save_state("start"))
    drive(panda, "libero", [down] * 10)
    one_by_one, _ = tool_of(panda)
    unwrap(panda.load_state("start"))
    policy = lambda observation: {"actions": np.array([down] * 50)}  # noqa: E731
    report = unwrap(panda.run_policy(policy_object=policy, interface="libero", n_steps=10, fast_mode=True))
    assert (report["chunk_prefetch_chunks_acquired"], report["control_frequency"]) == (2, 20)
    assert tool_of(panda)[0] == pytest.approx(one_by_one, abs=1e-9)
    assert start[2] - one_by_one[2] > 3 * 0.3 * 0.05


@pytest.mark.parametrize("backend", ["mujoco", "physx", "newton"])
@pytest.mark.parametrize(("robot", "preset"), [("panda", "libero"), ("panda", "droid"), ("demo_arm", "libero")])
def test_an_arm_that_is_told_to_stay_does_not_sink(real, backend, robot, preset):
    with create_simulation(backend) as sim:
        unwrap(sim.create_world())
        unwrap(sim.add_robot(real(robot), keyframe="home"))
        start, _ = tool_of(sim)
        drive(sim, preset, [[0] * (7 if preset == "libero" else 8)] * 30)
        assert np.linalg.norm(tool_of(sim)[0] - start) < 1e-3


@pytest.mark.parametrize("robot", ["panda", "so100", "so101", "demo_arm"])
def test_the_efforts_that_hold_an_arm_are_mujocos(real, robot):
    model = mujoco.MjModel.from_xml_path(resolve_model(real(robot), prefer_scene=False))
    model.opt.gravity = [1, -2, -9]
    data = mujoco.MjData(model)
    with Robot(robot) as sim:
        chain = sim.describe_robot(robot).tool_chain
    joints = np.random.default_rng(0).uniform(-1, 1, len(chain.joints))
    for joint, position in zip(chain.joints, joints, strict=True):
        data.joint(joint.name).qpos = position
    mujoco.mj_forward(model, data)
    needed = [(data.joint(joint.name).qfrc_bias - data.joint(joint.name).qfrc_passive).item() for joint in chain.joints]
    assert Kinematics(chain).holding_efforts(joints[None], model.opt.gravity)[0] == pytest.approx(needed, abs=1e-9)


def test_a_target_out_of_reach_stays_within_the_limits_and_does_not_wind_up(panda):
    interface = {"state": {"at": [POSITION]}, "action": [POSITION | STEP]}
    limits = panda.describe_robot("panda").joint_limits
    seen = drive(panda, interface, [[0.02, 0, 0]] * 200 + [[-0.02, 0, 0]] * 10 + [[0, 0, 0]] * 30)
    assert seen[200]["at"][0] - seen[-1]["at"][0] == pytest.approx(0.2, abs=0.03)
    observation = panda.get_observation(skip_images=True)
    assert all(low - 1e-3 <= observation[joint] <= high + 1e-3 for joint, (low, high) in limits.items())


def test_a_joint_velocity_is_kept_and_its_limit_clips_it():
    speed = {"term": "joints", "joints": ["base_yaw"], "mode": "velocity", "unit": "degrees"}
    with Robot("demo_arm", keyframe="home") as sim:
        seen = drive(sim, {"control_frequency": 25, "state": [speed], "action": [speed | {"limit": 30}]}, [[90]] * 50)
        assert sim.get_observation()["base_yaw"] == pytest.approx(math.radians(60), abs=0.02)
        now = math.degrees(sim.get_observation()["base_yaw.vel"])
    assert seen[-1] == {"base_yaw.vel": pytest.approx(now, rel=0.01)}


def test_droids_velocity_of_one_aims_a_fifth_of_a_radian_ahead(panda):
    bound = BoundInterface(load_interface("droid"), panda.describe_robot("panda"), 15)
    controller = bound.controller(3)
    observations = {key: np.full(3, value) for key, value in panda.get_observation(skip_images=True).items()}
    controls = controller.resolve(np.arange(3), np.array([[0.0] * 8, [1.0] * 8, [7.0] * 8]), observations)
    assert controls[1:] - controls[0] == pytest.approx(np.array([[0.2] * 7 + [-255]] * 2))


def test_liberos_state_is_what_robosuite_observes_in_the_same_pose(panda):
    """The numbers are from robosuite 1.5.2's Lift, less its base's position. Its grip site is 7 mm nearer the wrist."""
    pose = [0, math.pi / 16, 0, -math.pi / 2 - math.pi / 3, 0, math.pi - 0.2, math.pi / 4]
    unwrap(panda.set_joint_positions({f"joint{i + 1}": q for i, q in enumerate(pose)}, hold=True))
    seen = drive(panda, "libero", [[0, 0, 0, 0, 0, 0, 1]] * 20 + [[0] * 7] * 5)
    assert seen[0]["observation/state"] == pytest.approx(
        [0.457, 0, 0.099 - 0.007, 3.135, 0, 0.2, 0.04, -0.04], abs=2e-3
    )
    assert seen[-1]["observation/state"][6:] == pytest.approx([0, 0], abs=1e-3)  # 1 closes, and 0 leaves it so


@pytest.mark.parametrize("degrees", [[0, 0, 0, 0, 0], [40, 0, 0, 0, 0], [0, 30, -30, 45, 0], [-20, -60, 50, 20, 45]])
def test_the_same_motor_positions_are_the_same_pose_on_both_so_arms(real, degrees):
    poses = []
    for robot, facing in (("so101", 0), ("so100", 90)):
        with Robot(real(robot)) as sim:
            seen = drive(sim, "so_follower", [[*degrees, 30]] * 45)
            position, orientation = tool_of(sim)
        assert list(seen[-1].values()) == pytest.approx([*degrees, 30], abs=1.5)
        turn = Rotation.from_euler("z", facing, degrees=True)
        poses.append((turn.apply(position), turn * orientation))
    assert np.linalg.norm(poses[0][0] - poses[1][0]) < 0.03
    assert (poses[0][1] * poses[1][1].inv()).magnitude() < 0.1


def test_a_hundred_is_the_end_of_a_joints_range(real):
    with Robot(real("so101")) as sim:
        drive(sim, "so_follower_m100", [[100, 0, 0, -50, 0, 100]] * 60)
        limits = sim.describe_robot("so101").joint_limits
        observation = sim.get_observation(skip_images=True)
    wanted = {"shoulder_pan": limits["shoulder_pan"][1], "wrist_flex": limits["wrist_flex"][0] / 2, "gripper": 1.745}
    assert {joint: observation[joint] for joint in wanted} == pytest.approx(wanted, abs=0.01)


def test_gains_make_servos_of_torque_motors_for_the_call():
    interface = {"gains": {"kp": 60, "kd": 1}, "action": [{"term": "joints"}]}
    with Robot("demo_quadruped", keyframe="home") as sim:
        drive(sim, interface, [[0, 1.1, -2.2] * 4] * 50)
        assert 0.15 < sim.get_observation()["base_pos"][2] < 0.22
        assert not sim.describe_robot("demo_quadruped").drives


@pytest.mark.parametrize(
    ("action", "phrase"),
    [
        ([0] * 8, "7 numbers, for x, y, z, rx, ry, rz, gripper"),
        ([0, 0, math.inf, 0, 0, 0, 0], "'z'"),
        ({"x": 0}, "lacks 'y'"),
        ({"joint1": 0}, "'joint1'"),
        ([], "no action"),
    ],
)
def test_what_is_no_action_of_the_interface_is_refused_and_moves_nothing(panda, action, phrase):
    before = panda.get_observation()
    refused(panda.run_policy(policy_object=lambda _: action, interface="libero", n_steps=5, fast_mode=True), phrase)
    assert panda.get_observation() == before


def test_a_quaternion_of_zeros_is_refused(panda):
    interface = {"action": [{"term": "tool_orientation", "format": "quaternion_xyzw"}]}
    result = panda.run_policy(policy_object=lambda _: [0] * 4, interface=interface, n_steps=5, fast_mode=True)
    refused(result, "no rotation")
