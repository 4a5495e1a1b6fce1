"""Every task of the tabletop suite is solved by the expert, and not by idling, flailing or the wrong object."""

import itertools
import math

import numpy as np
import pytest

from strands_robots.benchmarks.plugin import strands_robots_suites
from strands_robots.core.datafile import read_data
from strands_robots.simulation import Robot, register_benchmark, unwrap
from strands_robots.simulation.benchmark import find_benchmark

TASKS = read_data(strands_robots_suites()["tabletop"])["benchmarks"]
TWINS = [("tabletop_pick_red", "tabletop_pick_blue"), ("tabletop_press_green", "tabletop_press_blue")]


def evaluate(sim, task, policy="scripted", episodes=2, **options):
    return unwrap(sim.evaluate_benchmark(task, policy_provider=policy, n_episodes=episodes, seed=7, **options))


def starts(sim, task, episodes):
    """The episodes are cut to a few steps."""
    short = find_benchmark(task).fresh(max_seconds=0.04, hold_seconds=0)
    register_benchmark("short", short)
    return [episode["start"]["poses"] for episode in evaluate(sim, "short", "hold", episodes)["episodes"]]


@pytest.fixture(scope="module")
def arms(real):
    """One engine for each arm, which the tasks take in turn, as a suite's do."""
    engines = {}
    yield lambda name: engines.get(name) or engines.setdefault(name, Robot(real(name)))
    for engine in engines.values():
        engine.destroy()


@pytest.mark.parametrize(("robot", "episodes"), [("demo_arm", 2), ("panda", 1), ("so101", 1)])
@pytest.mark.parametrize("task", TASKS)
def test_the_expert_solves_it(arms, task, robot, episodes):
    report = evaluate(arms(robot), task, episodes=episodes)
    assert report["n_success"] == episodes
    assert report["episodes_successful_at_reset"] == report["episodes_failed_at_reset"] == 0


def test_the_expert_turns_the_long_way_to_spare_a_wrist(arms):
    """In this episode, the shortest turn from the handle to the cube runs into the SO-101's limit."""
    result = arms("so101").evaluate_benchmark("tabletop_stow", policy_provider="scripted", seed=1, episode_indices=[45])
    assert unwrap(result)["n_success"] == 1


@pytest.mark.parametrize("task", TASKS)
def test_the_expert_passes_every_stage(arms, task):
    """Success counts as all stages, so here success is out of reach, and each must be met in its own right."""
    benchmark = find_benchmark(task)
    never = {"predicate": "body_above_z", "body": "$tool", "z": 9}
    register_benchmark("endless", benchmark.fresh(success=never, max_seconds=benchmark.spec["max_seconds"] / 2))
    [episode] = evaluate(arms("demo_arm"), "endless", episodes=1)["episodes"]
    assert episode["stages_reached"] == len(benchmark.stages) >= 3


@pytest.mark.parametrize("task", TASKS)
def test_idling_and_flailing_score_nothing(arms, task):
    held = evaluate(arms("demo_arm"), task, "hold", 1)
    assert (held["n_success"], held["n_failure"], held["avg_progress"]) == (0, 0, 0)
    assert evaluate(arms("so101"), task, "mock", 1)["n_success"] == 0  # this arm's waves sweep the table


@pytest.mark.parametrize("task", TASKS)
def test_the_wrong_object_scores_nothing(arms, task):
    benchmark = find_benchmark(task)
    right = benchmark.goal["body"]
    suffix = "/cap" if right.endswith("/cap") else ""
    others = [name for name in benchmark.spec["objects"] if name.endswith(("cube", "peg", "button"))]
    wrong = [name + suffix for name in others if name + suffix != right]
    assert wrong
    for body in wrong:
        assert evaluate(arms("demo_arm"), task, episodes=1, policy_config={"body": body})["n_success"] == 0


@pytest.mark.parametrize("task", TASKS)
def test_it_has_wordings_cameras_and_starts_of_its_own(arms, task):
    benchmark = find_benchmark(task)
    assert len({benchmark.instruction, *benchmark.wordings}) >= 4
    assert not benchmark.supported_robots
    first, second = starts(arms("demo_arm"), task, 2)
    assert all(first[name] != second[name] for name in benchmark.spec["objects"])
    observation = arms("demo_arm").get_observation()
    assert observation["front"].shape == observation["wrist"].shape == (224, 224, 3)
    assert 90 < observation["front"].mean() < 170


@pytest.mark.parametrize(("task", "twin"), TWINS)
def test_only_the_instruction_tells_twins_apart(arms, task, twin):
    drawn = starts(arms("demo_arm"), task, 90)
    assert starts(arms("demo_arm"), twin, 5) == drawn[:5]
    places = np.array([[pose[:2] for pose in poses.values()] for poses in drawn])
    for axis in (0, 1):  # each of the three is the first along an axis in about a third of the starts
        assert np.bincount(places[..., axis].argmin(axis=1), minlength=3).min() >= 18
    assert min(math.dist(*pair) for start in places for pair in itertools.combinations(start, 2)) >= 0.09
