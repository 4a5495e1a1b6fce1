"""Objects with a clearance start apart."""

import math

import pytest

from helpers import refused
from strands_robots.simulation import DeclarativeBenchmark, Robot, register_benchmark, unwrap


def spec(post_clearance, reach=0.2):
    post = {"size": [0.02, 0.02, 0.02], "position": [1, 0, 0.01], "randomize": {"clearance": post_clearance}}
    cube = post | {"randomize": {"x": [-reach, reach], "y": [-reach, reach], "clearance": 0.05}}
    return {"name": "apart", "default_robot": "demo_arm", "max_steps": 1, "objects": {"post": post, "cube": cube}}


def evaluate(given):
    register_benchmark("apart", DeclarativeBenchmark(given))
    return Robot("demo_arm").evaluate_benchmark("apart", policy_provider="hold", n_episodes=60, seed=0)


@pytest.mark.parametrize(("post_clearance", "low", "high"), [(0.1, 0.15, 0.16), (None, 0.02, 0.1)])
def test_two_circles_do_not_overlap_and_a_lone_one_does_nothing(post_clearance, low, high):
    episodes = unwrap(evaluate(spec(post_clearance)))["episodes"]
    assert low <= min(math.dist(episode["start"]["poses"]["cube"][:2], [1, 0]) for episode in episodes) < high


def test_no_room_is_refused():
    refused(evaluate(spec(0.1, reach=0.1)), "'post' and 'cube' start nearer than their clearances")


@pytest.mark.parametrize("clearance", [0, -0.1, math.nan, "wide", True])
def test_a_bad_clearance_is_refused(clearance):
    with pytest.raises(ValueError, match="clearance"):
        DeclarativeBenchmark(spec(clearance))
