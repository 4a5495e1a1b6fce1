"""A spec's standard views, wordings and variations."""

import json

import numpy as np
import pytest
from jsonschema import Draft202012Validator

from helpers import refused
from strands_robots.core.errors import ArgumentError
from strands_robots.simulation import DeclarativeBenchmark, register_benchmark, unwrap
from strands_robots.simulation.benchmark_spec import spec_schema

VIEWS = {name: {"view": name, "width": 64, "height": 48} for name in ("front", "wrist")}
LIFTED = {"predicate": "body_above_z", "body": "cube", "z": 0.1}


def extending(parent="pick_cube", /, **changes):
    benchmark = DeclarativeBenchmark({"name": f"{parent}+", "extends": parent, **changes})
    register_benchmark(benchmark.name, benchmark)
    return benchmark


def first_images(sim, benchmark, **options):
    seen = []

    def look(observation):
        seen.append({key: np.array(observation[key]) for key in VIEWS})
        return {"base_yaw": 0.0}

    unwrap(sim.evaluate_benchmark(benchmark.name, policy_object=look, seed=0, **options))
    return seen[0]


@pytest.mark.parametrize("size", [(64, 48), (32, 32)])
def test_an_interface_gets_the_same_standard_views_whether_or_not_the_spec_has_them(sim, size):
    cameras = {name: {"view": name, "width": size[0], "height": size[1]} for name in VIEWS}
    interface = {"name": "views", "cameras": cameras}
    expected = first_images(sim, extending(max_steps=1, hold_steps=1, table={}), interface=interface)
    with_views = extending(max_steps=1, hold_steps=1, table={}, cameras=VIEWS)
    for name, image in first_images(sim, with_views, interface=interface).items():
        assert image.std() > 5
        assert np.array_equal(image, expected[name])
    assert set(sim.describe_robot("demo_arm").cameras) == set(VIEWS)
    if size == (64, 48):
        assert all(np.array_equal(image, expected[name]) for name, image in first_images(sim, with_views).items())


def test_a_camera_of_ones_own_called_front_is_not_taken_for_the_standard_view(sim):
    own = {"position": [1, 1, 1], "target": [0, 0, 0]}
    first_images(sim, extending(max_steps=1, hold_steps=1, cameras=VIEWS | {"front": own}))
    assert sim.describe_robot("demo_arm").standard_cameras == {"wrist"}


def test_a_view_that_the_robot_has_no_role_for_is_refused(sim):
    refused(sim.evaluate_benchmark(extending("car_goal", cameras=VIEWS).name), "cameras.front", "workspace role")


def test_a_view_and_a_pose_replace_each_other_under_extends():
    viewing = extending(cameras=VIEWS)
    posed = extending(viewing.name, cameras={"front": {"position": [1, 0, 1], "fov": 30}})
    assert posed.spec["cameras"]["front"] == {"position": [1, 0, 1], "fov": 30, "width": 64, "height": 48}
    assert extending(posed.name, cameras={"front": {"view": "front"}}).spec["cameras"] == VIEWS


def test_wordings_are_inherited_only_with_their_instruction():
    worded = extending(wordings=["Lift the red cube."])
    assert extending(worded.name, max_steps=3).wordings == ["Lift the red cube."]
    assert extending(worded.name, instruction="Pick up the blue cube.").wordings == []
    assert extending(worded.name, instruction="Blue.", wordings=["The blue one."]).wordings == ["The blue one."]


def test_vary_is_merged_key_by_key():
    varied = extending(vary={"friction": [0.5, 1], "cube.mass": 0.1, "ball.mass": 2})
    child = extending(varied.name, vary={"cube.mass": [0.1, 0.2], "ball.mass": None})
    assert json.loads(json.dumps(child.vary)) == {"friction": [0.5, 1], "cube.mass": [0.1, 0.2]}
    assert extending().vary == {}


SOUND = {
    "name": "task",
    "default_robot": "demo_arm",
    "instruction": "Lift it.",
    "wordings": ["Raise it."],
    "cameras": VIEWS,
    "stages": [{"name": "up", "when": LIFTED}],
    "vary": {"friction": [0.5, 1], "cube.mass": 0.1, "wording": "any"},
}


@pytest.mark.parametrize(
    "mistake",
    [
        {"wordings": "Raise it."},
        {"wordings": [""]},
        {"cameras": {"front": {"view": "top"}}},
        {"stages": [{"name": "up"}]},
        {"stages": [{"name": "up", "when": LIFTED | {"height": 1}}]},
        {"vary": {"friction": [1, 2, 3]}},
        {"vary": {"friction": "low"}},
    ],
    ids=json.dumps,
)
def test_the_schema_refuses_what_the_loader_refuses(mistake):
    validator = Draft202012Validator(spec_schema())
    assert validator.is_valid(SOUND)
    DeclarativeBenchmark(SOUND)
    assert not validator.is_valid(SOUND | mistake)
    with pytest.raises(ArgumentError):
        DeclarativeBenchmark(SOUND | mistake)


@pytest.mark.parametrize(
    ("mistake", "phrase"),
    [
        ({"instruction": ""}, "give an instruction too"),
        ({"cameras": {"front": {"view": "front", "fov": 30}}}, "only width and height, not fov"),
        ({"vary": {"fricton": 1}}, "friction"),
    ],
)
def test_keys_that_cannot_work_are_refused(mistake, phrase):
    with pytest.raises(ArgumentError, match=phrase):
        DeclarativeBenchmark(SOUND | mistake)
