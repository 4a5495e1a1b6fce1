"""Histories, recurrent states and clipping."""

import itertools

import numpy as np
import onnxruntime
import pytest
from onnx_networks import bound, constant, inputs_of_runs, save

from helpers import refused
from strands_robots.policies import create_policy
from strands_robots.providers.onnx.batch_axis import with_any_batch
from strands_robots.simulation import Robot, unwrap

ARM = "joints: [base_yaw]\ndefault_pose: 0\naction_scale: 1\n"
BOTH = "observation: [joint_positions, joint_velocities]\n"


def step(policy, position):
    return policy.get_actions({"base_yaw": position, "base_yaw.vel": -position}, "")[0]["base_yaw"]


def arm_policy(folder, layout, width, outputs=(0,)):
    constant(folder / "net.onnx", width, outputs)
    (folder / "net.yaml").write_text(ARM + layout)
    return bound(folder, "demo_arm")


@pytest.mark.parametrize(
    ("options", "second", "fourth"),
    [
        ("", [1, 1, 2, -1, -1, -2], [2, 3, 4, -2, -3, -4]),
        ("history_order: newest_first", [2, 1, 1, -2, -1, -1], [4, 3, 2, -4, -3, -2]),
        ("history_by: frame", [1, -1, 1, -1, 2, -2], [2, -2, 3, -3, 4, -4]),
        ("history_fill: zeros", [0, 1, 2, 0, -1, -2], [2, 3, 4, -2, -3, -4]),
    ],
)
def test_a_history_is_laid_out_as_asked_and_starts_again(tmp_path, monkeypatch, options, second, fourth):
    policy = arm_policy(tmp_path, f"{BOTH}history: 3\n{options}", 6)
    seen = inputs_of_runs(monkeypatch)
    for _ in range(2):
        policy.reset()
        for position in (1, 2, 3, 4):
            step(policy, position)
        assert seen[-3][0].tolist() == second
        assert seen[-1][0].tolist() == fourth


def test_neighbours_with_the_same_history_make_a_frame(tmp_path, monkeypatch):
    terms = "[{term: joint_positions, history: 1, scale: 10}, joint_positions, joint_velocities]"
    policy = arm_policy(tmp_path, f"observation: {terms}\nhistory: 2\nhistory_by: frame", 5)
    seen = inputs_of_runs(monkeypatch)
    step(policy, 1)
    step(policy, 2)
    assert seen[-1][0].tolist() == [20, 1, -1, 2, -2]


def test_at_another_rate_frames_and_clocks_keep_their_times(tmp_path, monkeypatch):
    terms = "[{term: joint_positions, history: 3}, {term: gait_phase, frequency: 5, start: [0]}]"
    policy = arm_policy(tmp_path, f"observation: {terms}", 5)
    policy.set_control_frequency(100)
    seen = inputs_of_runs(monkeypatch)
    for position in range(6):
        step(policy, position)
    assert seen[-1][0] == pytest.approx([1, 3, 5, 0, 1], abs=1e-6)
    for rate in (25, 75):
        with pytest.raises(ValueError, match="50 Hz or a whole multiple"):
            policy.set_control_frequency(rate)


def test_it_runs_at_its_own_rate_unless_the_caller_gives_one(tmp_path):
    policy = arm_policy(tmp_path, f"{BOTH}control_frequency: 100", 2)
    sim = Robot("demo_arm")
    run = {"policy_object": policy, "n_steps": 2, "fast_mode": True}
    assert unwrap(sim.run_policy(**run))["control_frequency"] == 100
    assert unwrap(sim.run_policy(**run, control_frequency=20))["control_frequency"] == 20


@pytest.mark.parametrize(
    ("layout", "inputs", "target"),
    [
        ("observation: [{term: joint_positions, clip: 2, scale: 10}, last_action]", [20, 7], 7),
        ("observation: [{term: joint_positions, clip: 2, scale: 10, scale_first: true}, last_action]", [2, 7], 7),
        ("observation: [{term: joint_velocities, clip: [-1, .inf]}, last_action]", [-1, 7], 7),
        ("observation: [{term: joint_positions, scale: 10}, last_action]\nobservation_clip: 6", [6, 6], 7),
        ("observation: [joint_positions, last_action]\naction_clip: 4\naction_offset: 1", [3, 4], 5),
        ("observation: [joint_positions, last_action]\ntarget_clip: [[0, 4]]", [3, 7], 4),
    ],
)
def test_each_clip_has_its_place(tmp_path, monkeypatch, layout, inputs, target):
    policy = arm_policy(tmp_path, layout, 2, [7])
    seen = inputs_of_runs(monkeypatch)
    assert [step(policy, 3), step(policy, 3)] == [target, target]
    assert seen[-1][0].tolist() == inputs


@pytest.mark.parametrize(
    ("layout", "complaint"),
    [
        (f"{BOTH}history: 2", "input has 2 values, and the layout 4"),
        (f"{BOTH}history: 0", "history must be a positive integer"),
        (f"{BOTH}history_order: newest", "newest_first"),
        (f"{BOTH}action_clip: [1, -1]", "low < high"),
        (f"{BOTH}action_clip: [.nan, 1]", "action_clip"),
        (f"{BOTH}clamp_targets: false", "needs kp and kd"),
        ("observation: []", "non-empty"),
        ("observation: [{term: joint_positions, joints: [knee]}]", "knee"),
    ],
)
def test_bad_options_are_named(tmp_path, layout, complaint):
    with pytest.raises(ValueError, match=complaint):
        arm_policy(tmp_path, layout, 2)


@pytest.mark.parametrize("backend", ["mujoco", "newton", "physx"])
def test_a_target_past_the_servos_range_pushes_harder(tmp_path, backend):
    """A weak drive's torque is nearly constant at first, so the angle that it reaches follows its target."""
    sim = Robot("demo_arm", backend)
    limit = sim.actuator_ranges("demo_arm")["base_yaw"][1]
    angles = []
    for clamps in (True, False):
        policy = arm_policy(tmp_path, f"{BOTH}kp: 1\nkd: 0\nclamp_targets: {clamps}", 2, [2 * limit])
        unwrap(sim.reset())
        unwrap(sim.run_policy(policy_object=policy, n_steps=2, fast_mode=True))
        angles.append(sim.get_observation()["base_yaw"])
    assert angles[1] / angles[0] == pytest.approx(2, rel=0.1)


UNITS = 16
RANDOM = np.random.default_rng(0)
TAILS = {
    "script": "y3 = Squeeze(y, one)",
    "dynamo": "turned = Transpose<perm = [0, 2, 1, 3]>(y)\n y3 = Reshape(turned, shape)",
}
"""How torch's two exporters drop the axis of directions."""


def recurrent(folder, kind="LSTM", tail="script", sequence_axis="zero"):
    """The graph that rsl_rl and Isaac Lab export."""
    states = "hc" if kind == "LSTM" else "h"
    gates = UNITS * (4 if kind == "LSTM" else 3)
    sizes = {"w": (1, gates, 2), "r": (1, gates, UNITS), "b": (1, 2 * gates), "head": (UNITS, 1)}
    tensors = {name: np.float32(0.3 * RANDOM.normal(size=size)) for name, size in sizes.items()}
    tensors |= {"zero": np.int64([0]), "one": np.int64([1]), "shape": np.int64([1, 1, UNITS])}
    ins, outs = ([f"{state}_{side}" for state in states] for side in ("in", "out"))
    given, got = ("".join(f", float[1, 1, {UNITS}] {name}" for name in names) for names in (ins, outs))
    body = f"""
        x = Unsqueeze(obs, {sequence_axis})
        y, {", ".join(outs)} = {kind}<hidden_size = {UNITS}>(x, w, r, b, , {", ".join(ins)})
        {TAILS[tail]}
        hidden = Squeeze(y3, zero)
        actions = MatMul(hidden, head)"""
    save(folder / "net.onnx", f"(float[1, 2] obs{given}) => (float[1, 1] actions{got})", body, tensors)
    (folder / "net.yaml").write_text(ARM + BOTH)
    return folder / "net.onnx"


def alone(path, positions):
    """The file's actions for one episode, by onnxruntime and nothing else."""
    session = onnxruntime.InferenceSession(path)
    states = {port.name: np.zeros(port.shape, np.float32) for port in session.get_inputs()[1:]}
    actions = []
    for position in positions:
        action, *after = session.run(None, {"obs": np.float32([[position, -position]]), **states})
        states = dict(zip(states, after, strict=True))
        actions.append(action.item())
    return actions


@pytest.mark.parametrize(("kind", "tail"), list(itertools.product(["LSTM", "GRU"], TAILS)))
def test_each_environment_has_its_own_state(tmp_path, monkeypatch, kind, tail):
    path = recurrent(tmp_path, kind, tail)
    policy = bound(path, "demo_arm")
    positions = RANDOM.normal(size=(4, 40))
    assert [step(policy, position) for position in positions[:, 0]] == alone(path, positions[:, 0])
    policy.reset()
    assert [step(policy, 1)] == alone(path, [1])

    batch = policy.batched(40)

    def act(row, envs):
        return batch.get_actions({"base_yaw": row[envs], "base_yaw.vel": -row[envs]}, envs, "")[:, 0, 0]

    everyone = np.arange(40)
    act(positions[0], everyone)
    batch.reset(3, None)
    act(positions[1], np.array([5, 3]))
    expected = [alone(path, positions[{3: [1, 2], 5: [0, 1, 2]}.get(env, [0, 2]), env])[-1] for env in everyone]
    calls = []
    run = onnxruntime.InferenceSession.run
    monkeypatch.setattr(onnxruntime.InferenceSession, "run", lambda *given: calls.append(1) or run(*given))
    assert act(positions[2], everyone).tolist() == expected
    assert len(calls) == 2


def test_rows_are_never_taken_for_a_sequence(tmp_path):
    assert with_any_batch(recurrent(tmp_path, sequence_axis="one"), ["h_out", "c_out"]) is None


def test_episodes_are_the_same_alone_and_side_by_side(tmp_path):
    path = recurrent(tmp_path)
    (tmp_path / "net.yaml").write_text(f"{ARM}observation: [{{term: joint_positions, history: 2}}]")

    def margins(num_envs):
        goal = {"predicate": "joint_above", "joint": "base_yaw", "value": 9}
        options = {"n_episodes": 5, "max_steps": 20, "success_when": goal, "num_envs": num_envs}
        report = unwrap(Robot("demo_arm").eval_policy(policy_object=create_policy("onnx", path=path), **options))
        return [episode["best_margin"] for episode in report["episodes"]]

    assert margins(2) == margins(1) == margins(1)[:1] * 5


def test_a_state_has_one_rate(tmp_path):
    config = {"path": recurrent(tmp_path)}
    refused(Robot("demo_arm").run_policy(None, "onnx", config, control_frequency=100), "recurrent state runs at 50 Hz")


def test_the_first_input_is_no_state_whatever_its_name(tmp_path):
    save(tmp_path / "net.onnx", "(float[1, 1] net_in) => (float[1, 1] net_out)", "net_out = Neg(net_in)", {})
    (tmp_path / "net.yaml").write_text(f"{ARM}observation: [joint_positions]")
    assert step(bound(tmp_path, "demo_arm"), 2) == -2


def test_an_input_that_is_no_state_is_refused(tmp_path):
    signature = "(float[1, 1] obs, float[1, 1] time_step) => (float[1, 1] actions)"
    save(tmp_path / "net.onnx", signature, "actions = Add(obs, time_step)", {})
    with pytest.raises(ValueError, match=r"It has: obs .*time_step"):
        create_policy("onnx", path=tmp_path)
