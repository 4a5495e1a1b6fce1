"""A joint can be read, set and judged, whether it is a robot's or a piece of furniture's."""

import pytest

from helpers import position, refused, write
from strands_robots.simulation import Robot, create_simulation, make_predicate, unwrap

pytestmark = pytest.mark.usefixtures("scratch")

CABINET = """
<mujoco><worldbody>
  <body name="drawer" pos="1 0 0.3">
    <joint name="slide" type="slide" axis="1 0 0" range="0 0.3"/>
    <geom type="box" size="0.1 0.1 0.02" mass="1"/>
  </body>
  <body name="flap" pos="1 1 1">
    <joint name="base_yaw" axis="0 0 1"/>
    <geom type="box" size="0.1 0.1 0.02" mass="1"/>
  </body>
</worldbody></mujoco>
"""


@pytest.fixture(params=["mujoco", "newton"])
def room(request):
    write(request.getfixturevalue("scratch"), {"cabinet.xml": CABINET})
    with create_simulation(request.param) as sim:
        unwrap(sim.load_scene("cabinet.xml"))
        unwrap(sim.add_robot("arm", data_config="demo_arm", keyframe="home"))
        yield sim


def test_a_drawer_is_set_read_and_judged(room):
    is_open = make_predicate("joint_above", joint="scene/slide", value=0.1)
    assert not is_open(room)
    unwrap(room.set_joint_positions({"scene/slide": 0.25}))
    assert position(room, "drawer") == pytest.approx([1.25, 0, 0.3])
    assert unwrap(room.get_robot_state("scene"))["state"]["slide"] == {"position": 0.25, "velocity": 0}
    assert is_open.margin(room) == pytest.approx(0.15)
    unwrap(room.reset())
    assert not is_open(room)


def test_furniture_is_no_robot(room):
    assert room.list_robots() == ["arm"]
    assert "slide" not in room.get_observation()
    refused(room.run_policy("scene"), "scene")


def test_a_bare_name_is_the_robots_first(room):
    unwrap(room.set_joint_positions({"base_yaw": 0.5, "scene/base_yaw": -1, "slide": 0.125}))
    assert room.get_observation()["base_yaw"] == 0.5
    joints = unwrap(room.get_robot_state("scene"))["state"]
    assert (joints["base_yaw"]["position"], joints["slide"]["position"]) == (-1, 0.125)


def test_a_position_past_the_limits_changes_nothing(room):
    refused(room.set_joint_positions({"base_yaw": 0.5, "scene/slide": 1}), "scene/slide", "0 to 0.3")
    refused(room.set_joint_positions({"scene/slid": 0}), "slide")
    assert room.get_observation()["base_yaw"] == 0


@pytest.mark.parametrize("num_envs", [1, 2])
def test_a_benchmark_starts_a_drawer_open_and_judges_it_closing(scratch, num_envs):
    """It slides 0.15 m at 1.2 m/s^2, which takes 0.5 s."""
    spec = """
        default_robot: demo_arm
        scene: cabinet.xml
        start: {keyframe: $home, joints: {scene/slide: 0.2}}
        success: {predicate: joint_below, joint: scene/slide, value: 0.05}
    """
    write(scratch, {"cabinet.xml": CABINET, "close.yaml": spec})
    sim = Robot("demo_arm")
    unwrap(sim.set_gravity([-1.2, 0, -9.81]))
    unwrap(sim.register_benchmark_from_file("close", "close.yaml"))
    report = unwrap(sim.evaluate_benchmark("close", policy_provider="hold", n_episodes=2, num_envs=num_envs))
    assert report["num_envs"] == num_envs
    assert [(record["success"], record["steps"]) for record in report["episodes"]] == [(True, 25)] * 2
