"""Every argument of every public method, given values that no argument can take."""

import inspect
import math

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from helpers import snapshot
from strands_robots.policies import MockPolicy
from strands_robots.simulation import create_simulation, unwrap

ENGINE = type(create_simulation())
# Core calls these, with what it has checked.
HOOKS = {"build_physics", "check_model", "undrawn", "bytes_per_copy", "bind_policy_sim_context"}
RAISES = {
    *("get_frame", "get_camera_params", "describe_robot", "get_observation_batch", "bind_predicate_robot"),
    *("robot_joint_names", "robot_action_keys", "actuator_ranges", "saturated_actuators"),
}
ANSWERS_NOTHING = {"get_observation", "policy_result"}
ROLLOUT = {"duration": 0.02, "fast_mode": True}
VALID = {
    "add_camera": {"name": "new", "position": [1, 1, 1], "target": [0, 0, 0]},
    "add_object": {"name": "new"},
    "add_robot": {"name": "new", "data_config": "demo_arm"},
    "apply_force": {"body_name": "cube", "force": [0, 0, 1]},
    "eval_policy": {"max_steps": 1},
    "evaluate_benchmark": {"benchmark_name": "reach", "policy_provider": "scripted"},
    "get_ground_height": {"x": 0, "y": 0},
    "get_world_point": {"pixels": [[320, 400]]},
    "move_object": {"name": "cube", "position": [1, 1, 1]},
    "move_to": {"position": [0.3, 0, 0.1]},
    "raycast": {"origin": [0, 0, 1], "direction": [0, 0, -1]},
    "register_benchmark_from_file": {"benchmark_name": "new", "spec_path": "missing.yaml"},
    "replay_episode": {"repo_id": "local/none"},
    "run_multi_policy": {"policies": {"arm": MockPolicy()}, **ROLLOUT},
    "run_policy": ROLLOUT,
    "send_action": {"action": [0] * 7},
    "send_action_batch": {"actions": [[0] * 7]},
    "set_body_properties": {"body_name": "cube", "mass": 1},
    "set_gripper": {"state": "open"},
    "set_joint_drives": {"gains": {}},
    "set_joint_positions": {"positions": [0] * 8},
    "set_joint_velocities": {"velocities": [0] * 8},
    "set_terrain": {"terrain": "stairs"},
    "start_policy": ROLLOUT,
}
CALLS = [
    (name, parameter.name)
    for name, member in inspect.getmembers(ENGINE, inspect.isfunction)
    if not name.startswith("_") and name not in HOOKS
    for parameter in list(inspect.signature(member).parameters.values())[1:]
]

numbers = st.sampled_from([math.nan, math.inf, -math.inf, 1e300, -1e300, 10**400, -(10**30), 1j, np.float32("nan")])
scalars = numbers | st.sampled_from([object(), b"\xff", ..., "x" * 10**6, "\0"])
nonsense = st.one_of(
    scalars,
    st.lists(scalars, min_size=1, max_size=7),
    st.lists(st.lists(numbers, min_size=2, max_size=2), min_size=1, max_size=2),
    st.dictionaries(st.sampled_from([7, None]), scalars, min_size=1),
    st.sampled_from([(3,), (4,), (1, 6), (1000, 1000)]).map(lambda shape: np.full(shape, math.nan)),
)


def whole_world(sim):
    built = sim._world.built()
    return snapshot(sim), built.layout.model.body_mass.tolist(), sim.list_policies_running()


@pytest.fixture(scope="module", params=["mujoco", "newton"])
def busy(request):
    with create_simulation(request.param) as sim:
        unwrap(sim.create_world())
        unwrap(sim.add_robot("arm", data_config="demo_arm", keyframe="home"))
        unwrap(sim.add_object("cube", position=[0.6, 0.3, 0.025]))
        unwrap(sim.step(3))
        yield sim


@pytest.mark.parametrize("member", sorted(VALID.keys() - {"register_benchmark_from_file", "replay_episode"}))
def test_the_other_arguments_are_valid(arm, member):
    """Otherwise a refusal below would prove nothing."""
    unwrap(getattr(arm, member)(**VALID[member]))


def outcome(sim, member, argument, value):
    try:
        result = getattr(sim, member)(**VALID.get(member, {}) | {argument: value})
    except (ValueError, KeyError) as error:
        return "refused" if member in RAISES else repr(error)[:200]
    if member in ANSWERS_NOTHING:
        return "accepted" if result else "refused"
    if not isinstance(result, dict) or result["status"] != "error":
        return "accepted"
    text = result["content"][0]["text"]
    return "refused" if len(text) < 2000 and "Traceback" not in text else f"a message of {len(text)} characters"


@settings(max_examples=25)
@given(value=nonsense)
@example(value=math.nan)
@example(value=math.inf)
@example(value=1e300)
@example(value=10**400)
@example(value="x" * 10**6)
@example(value=[1e300] * 3)
def test_nonsense_is_refused_and_changes_nothing(busy, value):
    before = whole_world(busy)
    for member, argument in CALLS:
        if argument.startswith("instruction") and isinstance(value, str):
            continue  # any text is an instruction
        if (member, argument) == ("start_recording", "task") and isinstance(value, str):
            continue
        if member == "get_ground_height" and type(value) in (int, float) and abs(value) <= 1e300:
            continue  # the ground has no end
        assert outcome(busy, member, argument, value) == "refused", f"{member}({argument}=)"
        assert whole_world(busy) == before, f"{member}({argument}=)"
