"""The ALOHA handover: the expert wins it, and no other way of ending with the baton does."""

import math

import pytest

from helpers import position, refused
from strands_robots.core.robots import Roles
from strands_robots.providers.scripted.hand import UP
from strands_robots.providers.scripted.handover import _grasp_end
from strands_robots.providers.scripted.skills import SKILLS
from strands_robots.simulation import DeclarativeBenchmark, register_benchmark, register_urdf, resolve_model, unwrap
from strands_robots.simulation.benchmark import find_benchmark
from strands_robots.simulation.model_registry import find_robot


@pytest.fixture
def evaluate(sim, real):
    real("aloha")

    def run(policy="scripted", episodes=2, num_envs=None, **changes):
        register_benchmark("task", DeclarativeBenchmark({"name": "task", "extends": "aloha_handover", **changes}))
        return unwrap(
            sim.evaluate_benchmark("task", policy_provider=policy, n_episodes=episodes, num_envs=num_envs, seed=0)
        )

    return run


def test_the_expert_hands_it_over_side_by_side_as_alone(evaluate, sim):
    together = evaluate(episodes=4)
    assert (together["evaluation_path"], together["n_success"]) == ("batched", 4)
    assert evaluate(episodes=1, num_envs=1)["episodes"] == together["episodes"][:1]
    baton = position(sim, "baton")
    assert baton[2] > 0.85
    assert math.dist(baton, position(sim, "right/gripper")) < 0.07 < math.dist(baton, position(sim, "left/gripper"))


@pytest.mark.parametrize("policy", ["hold", "mock"])
def test_doing_nothing_useful_lifts_nothing(evaluate, policy):
    report = evaluate(policy)
    assert (report["n_success"], report["stages"]["lift"]) == (0, 0)


def right_alone(left, baton):
    [right] = left.others
    yield from _grasp_end(right, baton, math.pi, 0.02)
    yield from right.move(right.position + 0.18 * UP)


def put_down_by_the_left(left, baton):
    home = left.position
    yield from _grasp_end(left, baton, 0.0, 0.02)
    yield from left.move(left.position + 0.15 * UP)
    yield from left.move(left.position - 0.15 * UP, speed=0.15)
    yield from left.grip(0)
    yield from left.move(home)


def by_way_of_the_table(left, baton):
    """The left hand even takes hold again in the air, so only the table in between is wrong."""
    yield from put_down_by_the_left(left, baton)
    yield from right_alone(left, baton)
    yield from _grasp_end(left, baton, 0.0, 0.05)
    yield from left.grip(0)
    yield from left.move(left.position + 0.15 * UP)


def test_the_right_arm_alone_does_not_win(evaluate, monkeypatch):
    monkeypatch.setitem(SKILLS, "handover", (right_alone, ("body",)))
    ending = find_benchmark("aloha_handover").spec["stages"][-1]["when"]
    assert evaluate(success=ending)["n_success"] == 2
    report = evaluate(max_seconds=8)
    assert (report["n_success"], report["avg_progress"]) == (0, 0)


def test_putting_it_down_in_between_loses(evaluate, monkeypatch):
    monkeypatch.setitem(SKILLS, "handover", (by_way_of_the_table, ("body",)))
    assert evaluate(failure=None, max_seconds=20)["n_success"] == 2
    report = evaluate(max_seconds=20)
    assert (report["n_success"], report["n_failure"], report["avg_progress"]) == (0, 2, 0.5)


def test_handing_it_from_right_to_left_does_not_win(evaluate, sim):
    assert evaluate(episodes=1, max_seconds=10, objects={"baton": {"position": [0.1, 0, 0.765]}})["n_success"] == 0
    assert math.dist(position(sim, "baton"), position(sim, "left/gripper")) < 0.07


def test_the_skill_is_refused_on_one_arm(sim):
    result = sim.evaluate_benchmark("pick_cube", policy_provider="scripted", policy_config={"skill": "handover"})
    refused(result, "two grippers")


def test_two_grippers_that_the_same_joints_carry_are_refused(sim):
    gripper = find_robot("demo_arm").roles.gripper
    register_urdf("forked", resolve_model("demo_arm"), roles=Roles(grippers={"a": gripper, "b": gripper}))
    unwrap(sim.add_robot("forked"))
    refused(sim.run_policy(policy_provider="scripted", policy_config={"skill": "handover", "body": "x"}), "base_yaw")
