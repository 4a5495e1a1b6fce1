"""The small things that programs for the `strands-robots` package use."""

import math

import pytest

from helpers import mjcf, python, refused, snapshot
from strands_robots.backends.mujoco import MuJoCoSimEngine
from strands_robots.simulation import CapabilityNotSupported, Robot, create_simulation, factory, make_predicate, unwrap


def test_robot_takes_the_arguments_of_a_simulation():
    with Robot("mine", mode="sim", mesh=False, data_config="demo_car") as sim:
        assert (sim.list_robots(), sim.world.robots["mine"].urdf_path.endswith("demo_car.xml")) == (["mine"], True)


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ({"mode": "real"}, "mode='real' .* hardware"),
        ({"mode": "auto"}, "mode='auto'"),
        ({"mesh": True}, "mesh=True .* network"),
        ({"mesh": "false"}, "mesh must be a boolean"),
    ],
)
def test_hardware_and_the_mesh_are_refused_by_name(arguments, complaint):
    with pytest.raises(ValueError, match=complaint):
        Robot("demo_arm", **arguments)


def test_simulation_is_the_mujoco_engine_and_is_loaded_only_when_asked_for(monkeypatch):
    from strands_robots.simulation import Simulation

    assert Simulation is MuJoCoSimEngine
    script = "import sys; from strands_robots.simulation import *; print([m for m in sys.modules if 'mujoco' in m])"
    assert python(script) == "[]"
    monkeypatch.setattr(factory, "_installed", dict)
    with pytest.raises(ImportError, match="pip install 'strands-robots-mujoco'"):
        from strands_robots.simulation import Simulation


def test_cameras_are_listed_with_the_free_one_first(real):
    assert create_simulation().list_cameras() == []
    with Robot(real("so101")) as sim:
        unwrap(sim.add_camera("a"))
        assert sim.list_cameras() == ["default", "so101/wrist_cam", "a"]


def test_a_pendulum_that_is_given_a_velocity_swings_as_high_as_its_energy_allows(arm, tmp_path):
    bob = '<body pos="0 2 2"><joint name="swing" axis="0 1 0"/><geom size=".01" pos="0 0 -1"/></body>'
    unwrap(arm.add_robot("pendulum", str(mjcf(tmp_path, bob)), position=[0, 0, 0]))
    assert unwrap(arm.set_joint_velocities({"pendulum/swing": 2})) == {"velocities": {"swing": 2.0}}
    assert arm.get_observation("arm")["base_yaw.vel"] == 0
    angles = [(arm.step(10), arm.get_observation("pendulum")["swing"])[1] for _ in range(40)]
    assert max(angles) == pytest.approx(math.acos(1 - 2**2 / (2 * 9.81)), abs=0.005)
    before = snapshot(arm)
    refused(arm.set_joint_velocities({"base_yaw": 1, "elbw": 1}, "arm"), "Did you mean 'elbow'")
    refused(arm.set_joint_velocities([1, 2], "arm"), "8 numbers")
    assert snapshot(arm) == before


def test_a_backend_that_cannot_teleport_cannot_set_velocities():
    class Fixed(MuJoCoSimEngine):
        CAPABILITIES = MuJoCoSimEngine.CAPABILITIES - {"teleport"}

    assert MuJoCoSimEngine.CAPABILITIES - Fixed().capabilities() == {"teleport", "joint_velocities"}
    with pytest.raises(CapabilityNotSupported, match="joint_velocities"):
        Fixed().set_joint_velocities({})


def test_home_actuators_are_the_keyframes_controls_and_activations(tmp_path):
    bodies = "".join(f'<body pos="0 {y} 1"><joint name="j{y}"/><geom size=".1"/></body>' for y in (0, 1))
    actuators = '<position name="slow" joint="j1" timeconst="0.1"/><position name="quick" joint="j0"/>'
    keyframe = '<keyframe><key name="k" qpos="0.1 0.2" ctrl="0.3 0.4" act="0.25"/></keyframe>'
    path = str(mjcf(tmp_path, bodies, f"<actuator>{actuators}</actuator>", keyframe))
    homes = [Robot("r", urdf_path=path, keyframe=key).world.robots["r"].home_actuators for key in ("k", None)]
    assert homes == [{"quick": (0.4, []), "slow": (0.3, [0.25])}, {"quick": (0, []), "slow": (0, [0])}]


def test_the_so101s_joints_answer_to_their_motors_numbers(real):
    names = ["shoulder_pan", "shoulder_lift", "elbow_flex", "wrist_flex", "wrist_roll", "gripper"]
    angles = [0.1, -0.2, 0.3, 0.4, 0.5, 0.6]
    with Robot(real("so101")) as sim:
        unwrap(sim.send_action(dict(zip("123456", angles, strict=True)), n_substeps=100))
        assert [sim.get_observation(skip_images=True)[name] for name in names] == pytest.approx(angles, abs=0.01)
        assert unwrap(sim.set_joint_positions({"3": 1.0}))["positions"] == {"elbow_flex": 1.0}
        assert make_predicate("joint_above", joint="3", value=0.9)(sim)
