"""What an interface may say, and what is refused."""

import json

import pytest

from strands_robots.core.errors import ArgumentError
from strands_robots.interfaces import BoundInterface, list_interfaces, load_interface
from strands_robots.simulation import Robot

JOINTS = {"term": "joints"}
DELTA = {"mode": "delta", "relative_to": "measured"}
CAMERA = {"view": "front", "width": 8, "height": 8}


@pytest.mark.parametrize("name", list_interfaces())
def test_a_preset_comes_back_whole_from_its_json(name, tmp_path):
    preset = load_interface(name)
    (tmp_path / "copy.json").write_text(json.dumps(preset.as_json()))
    again = load_interface(tmp_path / "copy.json")
    assert (again.name, again.as_json()) == (name, preset.as_json())
    assert [other for other in list_interfaces() if again.agrees_with(load_interface(other))] == [name]


def test_a_file_replaces_whole_keys_of_the_preset_that_it_extends(tmp_path):
    (tmp_path / "mine.yaml").write_text("extends: libero\nhorizon: 2\ncameras: {}\n")
    mine = load_interface(str(tmp_path / "mine.yaml"))
    assert (mine.name, mine.horizon, mine.cameras, mine.control_frequency) == ("mine", 2, {}, 20)
    assert mine.action == load_interface("libero").action
    assert load_interface({"extends": "libero", "horizon": 2}).agrees_with(load_interface("libero"))


@pytest.mark.parametrize(
    ("stated", "phrase"),
    [
        ("libro", "Did you mean 'libero'"),
        ("missing.yaml", "missing.yaml: cannot read"),
        (3, "a preset's name, a file or a mapping"),
        ({"extends": "nothing"}, "so_follower"),
        ({"format_version": 2}, "format_version"),
        ({"camera": {}}, "Did you mean 'cameras'"),
        ({"cameras": {"a": CAMERA | {"width": 0}}}, "cameras.a: width"),
        ({"cameras": {"a": CAMERA | {"name": "../a"}}}, "cameras.a: name"),
        ({"action": []}, "not empty"),
        ({"action": [JOINTS | {"format": "euler"}]}, "action.0: .*'format'"),
        ({"action": [JOINTS | {"mode": "delta"}]}, "action.0: A delta needs relative_to"),
        ({"action": [JOINTS | {"relative_to": "target"}]}, "relative_to is for"),
        ({"action": [JOINTS | {"scale": [1, 0]}]}, "action.0: scale"),
        ({"action": [{"term": "tool_orientation"}]}, "lacks 'format'"),
        ({"action": [{"term": "tool_position", "frame": "tool"}]}, "tool's own frame"),
        ({"action": [{"term": "tool_orientation", "format": "matrix_rows", "mode": "velocity"}]}, "angular velocity"),
        ({"action": [{"term": "gripper", "open": 1, "closed": 1}]}, "must differ"),
        ({"state": [JOINTS | DELTA]}, "^state.0: relative_to is for actions"),
        ({"state": [JOINTS | {"unit": "degree"}]}, "^state.0: .*Did you mean 'degrees'"),
        ({"state": {"q": [JOINTS | {"unit": "degree"}]}}, "^state.q.0: .*Did you mean 'degrees'"),
        ({"state": {"q": JOINTS}}, "^state: q must be a list"),
        ({"state": "joints"}, "^state: .*must be a list|^state must be a list"),
        ({"state": {"q": [{"term": "tool_position", "mode": "velocity"}]}}, "^state.q.0: .*no velocity"),
    ],
)
def test_a_wrong_file_is_refused_with_the_place(stated, phrase):
    with pytest.raises(ArgumentError, match=phrase):
        load_interface(stated)


@pytest.mark.parametrize(
    ("robot", "stated", "phrase"),
    [
        ("demo_car", "libero", "'libero' does not fit 'demo_car': .*no gripper role"),
        ("demo_arm", "so_follower", "joint 'shoulder_pan'"),
        ("demo_arm", {"action": [JOINTS | {"scale": [1, 2]}]}, "scale has 2 entries for these"),
        ("demo_arm", {"state": [JOINTS, JOINTS]}, "two state values are called 'base_yaw'"),
        ("demo_arm", {"action": [JOINTS, {"term": "tool_position"}]}, "drives 'base_yaw' twice"),
        ("demo_arm", {"cameras": {"a/x": CAMERA, "b/x": CAMERA}}, "two cameras in a dataset"),
        ("demo_arm", {"cameras": {"base_yaw": CAMERA}, "state": [JOINTS]}, "two keys of an observation"),
        ("demo_arm", {"cameras": {"base_yaw": CAMERA}}, "two keys of an observation"),
        ("demo_quadruped", {"action": [JOINTS]}, "no position servo.*gains"),
        ("demo_quadruped", {"action": [JOINTS | DELTA]}, "would sink.*relative_to: target"),
    ],
)
def test_one_that_does_not_fit_the_robot_is_refused(robot, stated, phrase):
    with Robot(robot) as sim, pytest.raises(ArgumentError, match=phrase):
        BoundInterface(load_interface(stated), sim.describe_robot(robot), 20).controller(1)
