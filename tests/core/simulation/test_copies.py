"""What an engine hands out is the caller's to change."""

import copy
import dataclasses

import numpy as np
import pytest

from helpers import snapshot
from strands_robots.simulation import unwrap

GETTERS = [
    ("actuator_ranges", "arm"),
    ("describe",),
    ("get_body_state", "cube"),
    ("get_camera_params", "front"),
    ("get_contacts",),
    ("get_frame", "front"),
    ("get_observation",),
    ("get_observation_batch",),
    ("get_robot_state",),
    ("get_state",),
    ("list_benchmarks",),
    ("list_bodies",),
    ("list_objects",),
    ("list_policies_running",),
    ("list_robots",),
    ("policy_result", "arm"),
    ("robot_action_keys", "arm"),
    ("robot_joint_names", "arm"),
    ("saturated_actuators", "arm"),
]


def spoil(value):
    """Change every container and array that a value holds."""
    if isinstance(value, np.ndarray):
        if value.flags.writeable:
            value += 1
    elif dataclasses.is_dataclass(value):
        spoil([getattr(value, field.name) for field in dataclasses.fields(value)])
    elif isinstance(value, dict | list | tuple):
        for part in value.values() if isinstance(value, dict) else value:
            spoil(part)
        if isinstance(value, dict):
            value["spoilt"] = True
        elif isinstance(value, list):
            value.append("spoilt")


def as_text(value):
    with np.printoptions(threshold=10**6):
        return repr(value)


@pytest.fixture
def used(arm):
    """It has a camera, benchmarks, and the result of a background rollout."""
    unwrap(arm.add_camera("front", width=8, height=8))
    unwrap(arm.register_builtin_benchmarks())
    unwrap(arm.start_policy(n_steps=2, fast_mode=True))
    arm._rollout_threads["arm"].join(30)
    return arm


def test_changing_what_a_getter_gave_changes_nothing(used):
    def read_all():
        return {name: getattr(used, name)(*arguments) for name, *arguments in GETTERS}

    first = read_all()
    expected = {name: as_text(value) for name, value in first.items()}
    before = copy.deepcopy(snapshot(used))
    spoil(list(first.values()))
    assert {name: as_text(value) for name, value in read_all().items()} == expected
    assert snapshot(used) == before


def test_the_last_result_is_a_copy(used):
    last = unwrap(used.stop_policy("arm"))["last_result"]
    expected = copy.deepcopy(last)
    spoil(last)
    assert used.policy_result("arm") == expected


@pytest.mark.parametrize("num_envs", [1, 2])
def test_on_episode_cannot_change_the_report_or_the_next_evaluation(arm, num_envs):
    def evaluate(change):
        names = []

        def on_episode(record, trace):
            names.append(list(trace.names))
            change([record, trace])

        options = {"n_episodes": 2, "seed": 0, "vary": {"friction": [0.5, 1]}, "num_envs": num_envs}
        report = unwrap(arm.evaluate_benchmark("reach", policy_provider="scripted", on_episode=on_episode, **options))
        kept = copy.deepcopy((report["episodes"], report["vary"], names))
        change(report)
        return kept

    untouched = evaluate(lambda value: None)
    assert evaluate(spoil) == untouched
    assert evaluate(lambda value: None) == untouched
