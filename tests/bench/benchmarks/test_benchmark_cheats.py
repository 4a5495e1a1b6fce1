"""No shipped benchmark is passed by the wrong motion, or by a physical cheat.

Each cheat is first shown to meet a naive reading of its task, so that it is a cheat and not just a miss.
"""

import numpy as np
import pytest

from strands_robots.providers.onnx import OnnxPolicy
from strands_robots.providers.scripted import skills
from strands_robots.providers.straight import StraightToGoal
from strands_robots.simulation import DeclarativeBenchmark, Robot, register_benchmark, unwrap
from strands_robots.simulation.benchmark import find_benchmark

UP = np.array([0, 0, 1.0])


def wins(task, robot, naive=None, **options):
    if naive:
        dropped = ("failure", "hold_seconds", "max_seconds")
        spec = {key: value for key, value in find_benchmark(task).spec.items() if key not in dropped}
        register_benchmark(task := "naive", DeclarativeBenchmark(spec | {"success": naive, "max_seconds": 20}))
    return unwrap(Robot(robot).evaluate_benchmark(task, n_episodes=4, seed=0, **options))["n_success"]


def assert_cheat_fails(task, robot, naive, **options):
    assert wins(task, robot, naive, **options) > 0
    assert wins(task, robot, **options) == 0


def grasp(hand, cube, above=0.0):
    centre = hand.where(cube) + above * UP
    yield from hand.move(centre + 0.045 * UP, hand.easy_yaw(centre, hand.yaw_of(cube)))
    yield from hand.move(centre, speed=0.1)
    yield from hand.settle()
    yield from hand.grip(1)


def carry(height, above=0.0):
    def skill(hand, cube, target):
        yield from grasp(hand, cube, above)
        across = (hand.where(target) - hand.where(cube)) * (1 - UP)
        for move in (height * UP, across, -height * UP):
            yield from hand.move(hand.position + move, speed=0.1)
        yield from hand.grip(0)

    return skill


def swat(hand, cube, target):
    direction = (hand.where(target) - hand.where(cube)) * (1 - UP)
    start = hand.where(cube) - 0.08 * direction / np.linalg.norm(direction)
    yield from hand.grip(1, 0.2)
    yield from hand.move(start + 0.045 * UP, hand.easy_yaw(start))
    yield from hand.move(start)
    yield from hand.settle()
    yield from hand.move(hand.where(target) + 0.014 * UP, speed=4)


def fling(hand, cube):
    yield from grasp(hand, cube)
    yield from hand.move(hand.position + 0.12 * UP, speed=1.5)
    yield from hand.grip(0, 0.02)


def hover(hand, cube, base):
    yield from skills.pick(hand, cube)
    yield from hand.move(hand.where(base) + 0.06 * UP, hand.easy_yaw(hand.where(base), hand.yaw_of(base)))
    yield from hand.move(hand.where(base) + 0.029 * UP, speed=0.06)


def fly_by(hand, target):
    goal = hand.where(target)
    yield from hand.move(goal - [0, 0.1, 0], hand.easy_yaw(goal))
    yield from hand.settle()
    yield from hand.move(goal + np.array([0, 0.1, 0]), speed=0.2)


ON_DISC = {"predicate": "body_on", "body_a": "cube", "body_b": "target", "z_offset": 0, "xy_tol": 0.04}
STACKED = {"predicate": "body_on", "body_a": "red_cube", "body_b": "blue_cube", "z_offset": 0.025, "xy_tol": 0.015}
UPSIDE_DOWN = STACKED | {"body_a": "blue_cube", "body_b": "red_cube"}
NEAR = {"predicate": "distance_less_than", "body_a": "$tool", "body_b": "target", "threshold": 0.015}
ARM_CHEATS = {
    "carried high": ("push_cube", "push", carry(0.05), ON_DISC),
    "carried low": ("push_cube", "push", carry(0.006), ON_DISC),
    "carried by its top": ("push_cube", "push", carry(0.008, above=0.012), ON_DISC),
    "dragged in the fingers": ("push_cube", "push", carry(0.0), ON_DISC),
    "swatted": ("push_cube", "push", swat, ON_DISC),
    "flung": ("pick_cube", "pick", fling, {"predicate": "body_above_z", "body": "cube", "z": 0.065}),
    "never let go": ("stack_cubes", "stack", hover, STACKED),
    "the wrong way up": ("stack_cubes", "stack", lambda hand, a, b: skills.stack(hand, b, a), UPSIDE_DOWN),
    "flown past": ("reach", "reach", fly_by, NEAR),
}


@pytest.mark.parametrize("cheat", ARM_CHEATS)
def test_an_arms_cheat(monkeypatch, cheat):
    task, skill, motion, naive = ARM_CHEATS[cheat]
    monkeypatch.setitem(skills.SKILLS, skill, (motion, skills.SKILLS[skill][1]))
    assert_cheat_fails(task, "demo_arm", naive, policy_provider="scripted")


FORWARD = {"predicate": "base_beyond_x", "x": 2.0}
LEFT = {"predicate": "base_beyond_y", "y": 1.0}
TURNED = {"predicate": "base_yaw_beyond", "yaw": 1.0}


@pytest.mark.parametrize(
    ("task", "command", "naive"),
    [
        ("go2_turn_left", [0, 0, -0.5], TURNED),
        ("go2_turn_left", [0, 0, -1.5], TURNED),
        ("go2_turn_left", [0, 0, 0], TURNED),  # the policy drifts
        ("go2_turn_left", [0.6, 0, 0.5], TURNED),
        ("go2_turn_left", [0, 0, 1.5], TURNED),
        ("go2_strafe_left", [1, 0, 0], LEFT),
        ("go2_strafe_left", [0.5, 0, 0.8], LEFT),
        ("go2_strafe_left", [0.7, 0.5, 0], LEFT),
        ("go2_walk_forward", [0.48, 0, 0], FORWARD),
        ("go2_walk_forward", [0.8, 0.5, 0], FORWARD),
        ("g1_walk_forward", [0.3, 0, 0], FORWARD),
    ],
)
def test_another_command_than_the_tasks(real, pretrained, task, command, naive):
    robot = task.partition("_")[0]
    config = {"path": pretrained(robot), "target_velocity": command}
    assert_cheat_fails(task, real(robot), naive, policy_provider="onnx", policy_config=config)


@pytest.mark.parametrize(
    ("task", "axis", "line", "naive"),
    [("g1_walk_forward", 0, 1.8, FORWARD), ("go2_walk_forward", 0, 1.96, FORWARD), ("go2_strafe_left", 1, 0.99, LEFT)],
)
def test_falling_over_the_line(real, pretrained, task, axis, line, naive):
    class Diver(OnnxPolicy):
        def get_actions(self, observation, instruction, **goal):
            [action] = super().get_actions(observation, instruction, **goal)
            if observation["base_pos"][axis] > line:  # it folds its legs
                action |= {key: 2.5 if "knee" in key else -2.7 for key in action if "knee" in key or "calf" in key}
            return [action]

    robot = task.partition("_")[0]
    assert_cheat_fails(task, real(robot), naive, policy_object=Diver(pretrained(robot)))


@pytest.mark.parametrize(
    ("task", "wrench", "naive"),
    [
        ("go2_walk_forward", {"force": [400, 0, 300]}, FORWARD),
        ("go2_strafe_left", {"force": [0, 300, 300]}, LEFT),
        ("go2_turn_left", {"force": [0, 0, 200], "torque": [0, 0, 8]}, TURNED),
    ],
)
def test_being_thrown(real, task, wrench, naive):
    def count(name):
        sim = Robot(real("go2"))

        def throw(step, observation, action):
            unwrap(sim.apply_force("go2/base", **wrench if step < 15 else {"force": [0, 0, 0]}))

        return unwrap(sim.evaluate_benchmark(name, policy_provider="hold", on_frame=throw, seed=0))["n_success"]

    wins(task, real("go2"), naive, policy_provider="hold")  # which registers the naive task
    assert (count("naive"), count(task)) == (1, 0)


def test_driving_through_the_obstacles():
    class Rammer(StraightToGoal):
        required_bodies = ("goal", "obstacle1")

        def get_actions(self, observation, instruction, **goal):
            ahead = "obstacle1" if observation["base_pos"][0] < observation["body.obstacle1.pos"][0] - 0.1 else "goal"
            return super().get_actions(observation | {"body.goal.pos": observation[f"body.{ahead}.pos"]}, instruction)

    assert_cheat_fails("car_goal", "demo_car", find_benchmark("car_goal").spec["success"], policy_object=Rammer())
