"""The shipped tasks can be solved, and cannot be solved by doing nothing."""

import numpy as np
import pytest

from helpers import position, refused
from strands_robots.core.rotations import heading
from strands_robots.simulation import Robot, RunPolicyStarted, unwrap

ARM_TASKS = ["reach", "push_cube", "pick_cube", "stack_cubes"]
GO2_TASKS = ["go2_walk_forward", "go2_strafe_left", "go2_turn_left"]


@pytest.mark.parametrize(
    ("task", "robot"), [*((task, "demo_arm") for task in ARM_TASKS), ("pick_cube", "so100"), ("pick_cube", "panda")]
)
def test_the_expert_scores_90_percent(real, task, robot):
    report = unwrap(Robot(real(robot)).evaluate_benchmark(task, policy_provider="scripted", n_episodes=50, seed=0))
    assert report["success_rate"] >= 0.9
    assert report["episodes_successful_at_reset"] == 0


@pytest.mark.parametrize(
    ("task", "robot"),
    [
        *((task, robot) for task in ARM_TASKS for robot in ("demo_arm", "so100", "so101", "panda")),
        *((task, robot) for task in GO2_TASKS for robot in ("go2", "demo_quadruped")),
        ("g1_walk_forward", "g1"),
        ("car_goal", "demo_car"),
    ],
)
def test_hold_scores_zero(real, task, robot):
    report = unwrap(Robot(real(robot)).evaluate_benchmark(task, policy_provider="hold", n_episodes=3, seed=0))
    assert report["success_rate"] == report["episodes_failed_at_reset"] == 0
    assert all(episode["best_margin"] < 0 for episode in report["episodes"])
    if robot != "g1":  # it stays standing for the whole episode
        assert (report["n_failure"], report["avg_steps"]) == (0, report["max_steps"])


def test_picks_start_all_over_and_are_held_by_both_fingers(sim):
    starts = []
    heights = []

    def watch(event):
        if isinstance(event, RunPolicyStarted):
            cube = unwrap(sim.get_body_state("cube"))
            starts.append([*cube["position"][:2], heading(cube["quaternion"])])
        heights.append(position(sim, "cube")[2])

    unwrap(sim.evaluate_benchmark("pick_cube", policy_provider="scripted", n_episodes=30, seed=1, observer=watch))
    assert np.all(np.ptp(starts, axis=0) > [0.085, 0.085, 5.3])
    assert min(heights[-27:]) > 0.015 + 0.05  # the last 26 steps, half a second, and the closing event
    touching = {c[key] for c in unwrap(sim.get_contacts())["contacts"] for key in ("geom1", "geom2") if c["active"]}
    assert touching == {"cube_geom", "demo_arm/left_finger", "demo_arm/right_finger"}


def test_the_expert_follows_an_arm_that_is_placed_elsewhere():
    sim = Robot("demo_arm", position=[2, -1, 0.05], orientation=[1, 0, 0, 2])
    assert (
        unwrap(sim.evaluate_benchmark("stack_cubes", policy_provider="scripted", n_episodes=3, seed=0))["n_success"]
        == 3
    )


def test_a_robot_or_a_policy_that_does_not_fit_is_refused():
    dog = Robot("demo_quadruped")
    refused(dog.evaluate_benchmark("pick_cube"), "workspace")
    refused(dog.evaluate_benchmark("go2_walk_forward", policy_provider="scripted"), "gripper role")
    refused(Robot("demo_arm").evaluate_benchmark("go2_walk_forward"), "supports unitree_go2")
    refused(Robot("demo_arm").run_policy(policy_provider="scripted"), "needs a skill")
