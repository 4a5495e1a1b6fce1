"""The expert takes its arm from the world, and acts alike alone and side by side."""

import shutil
from pathlib import Path

import pytest

from helpers import refused
from strands_robots.core.robots import Gripper, Roles
from strands_robots.simulation import Robot, register_urdf, resolve_model, unwrap

GRIPPER = Gripper(body="palm", tool_position=(0, 0, 0.07), action_key="gripper", open=0.035, closed=0.0)
ROLES = Roles(gripper=GRIPPER, workspace=(0.35, 0.0, 0.0))


def episodes(sim, task, **options):
    return unwrap(sim.evaluate_benchmark(task, policy_provider="scripted", seed=2, **options))["episodes"]


@pytest.mark.parametrize(("task", "robot"), [("push_cube", "so101"), ("stack_cubes", "panda")])
def test_an_episode_is_the_same_alone_and_side_by_side(real, task, robot):
    sim = Robot(real(robot))
    together = episodes(sim, task, n_episodes=5, num_envs=3)
    assert episodes(sim, task, episode_indices=[4]) == together[4:]
    assert len({episode["cumulative_reward"] for episode in together}) == 5


def test_a_soft_arm_with_a_wedge_for_a_jaw_pushes_the_cube_home(real):
    assert sum(episode["success"] for episode in episodes(Robot(real("so100")), "push_cube", n_episodes=40)) >= 37


def test_it_does_not_read_the_robots_file_again(tmp_path):
    path = Path(shutil.copy(resolve_model("demo_arm"), tmp_path))
    register_urdf("my_arm", path, roles=ROLES)
    sim = Robot("my_arm")
    path.write_text("<mujoco/>")
    assert all(episode["success"] for episode in episodes(sim, "reach", n_episodes=2))


def test_an_arm_on_a_floating_base_is_refused(tmp_path):
    path = tmp_path / "loose.xml"
    path.write_text("""
        <mujoco>
          <worldbody><body pos="0 0 0.1"><freejoint/><geom size="0.1"/>
            <body name="palm" pos="0 0 0.2"><joint name="finger"/><geom size="0.02"/></body>
          </body></worldbody>
          <actuator><position name="gripper" joint="finger"/></actuator>
        </mujoco>""")
    register_urdf("loose", path, roles=ROLES)
    refused(Robot("loose").evaluate_benchmark("reach", policy_provider="scripted"), "fixed base")
