"""The loop behind run_policy, eval_policy and evaluate_benchmark."""

import asyncio
import json
import math
import random
import threading
import time

import av
import numpy as np
import pytest
from scipy.stats import binomtest

from helpers import Slider, refused, snapshot
from strands_robots.policies import MockPolicy, PDGains, Policy, create_policy, register_policy
from strands_robots.simulation import (
    CooperativeStop,
    DeclarativeBenchmark,
    PolicyRunner,
    RunPolicyEnded,
    RunPolicyStarted,
    RunPolicyStep,
    register_benchmark,
    result_json,
    unwrap,
)
from strands_robots.simulation.statistics import wilson_interval

NEVER = {"predicate": "body_above_z", "body": "cube", "z": 9}
ALWAYS = {"predicate": "body_below_z", "body": "cube", "z": 9}
TURNED = {"predicate": "joint_above", "joint": "base_yaw", "value": 0.2}


class Spy(Policy):
    provider_name = "spy"

    def __init__(self, length=1):
        self.length = length
        self.calls = []
        self.seeds = []

    def set_robot_state_keys(self, robot_state_keys):
        self.keys = robot_state_keys

    def reset(self, seed=None):
        self.seeds.append(seed)

    def get_actions(self, observation_dict, instruction, **kwargs):
        self.calls.append((observation_dict, instruction, kwargs))
        return [{self.keys[0]: 0.0}] * self.length


def benchmark(**spec):
    register_benchmark("task", DeclarativeBenchmark.from_dict({"name": "task", "default_robot": "demo_arm", **spec}))
    return "task"


@pytest.fixture(params=["run_policy", "eval_policy", "evaluate_benchmark"])
def roll(request, arm):
    """Each rollout method, with a budget of 20 steps."""

    def call(**options):
        if request.param == "run_policy":
            return arm.run_policy(n_steps=20, fast_mode=True, **options)
        if request.param == "eval_policy":
            return arm.eval_policy(max_steps=20, success_when=NEVER, **options)
        return arm.evaluate_benchmark(benchmark(max_steps=20, success=NEVER), **options)

    return call


@pytest.mark.parametrize(
    "options",
    [{"control_frequency": 0}, {"control_frequency": True}, {"control_frequency": 1000}, {"control_substeps": 2.0},
     {"action_horizon": 0}, {"seed": -1}, {"seed": 1.5}, {"n_episodes": 0}, {"max_onframe_failures": math.inf},
     {"wbc_install_torque_control": 0}, {"async_rtc": "false"}, {"rtc_inference_timeout_s": 0}, {"observer": 3},
     {"policy_kwargs": [1]}, {"instruction": None}, {"video": {"pth": "a.mp4"}}, {"video": {"path": "a.mp4", "fps": 0}},
     {"video": {"fps": 10}}],
)  # fmt: skip
def test_a_bad_option_is_refused_before_the_policy_is_built(roll, arm, options):
    register_policy("costly", lambda: pytest.fail("the policy was built"))
    before = snapshot(arm)
    assert refused(roll(policy_provider="costly", **options), next(iter(options))) == {}
    assert snapshot(arm) == before


def test_other_refusals(roll, arm):
    refused(roll(robot_name=""), "Unknown robot")
    refused(roll(policy_provider="mokc"), "Did you mean 'mock'")
    refused(roll(policy_config={"amplitud": 1}), "amplitude")
    refused(roll(policy_provider="hold", policy_object=Spy()), "not both")
    refused(roll(policy_object=Spy), "instance")
    unwrap(arm.add_robot("second", data_config="demo_arm", position=[0, 2, 0]))
    refused(roll(), "arm, second")


@pytest.mark.parametrize("action", [{"elbow": math.nan}, {"joint_0": 0.5}, {"elbow": 1.0, "knee": 0.0}, [0.0], {}])
def test_bad_actions_are_an_error_at_once(roll, arm, action):
    calls = []
    report = refused(roll(policy_object=lambda observation: calls.append(1) or [action]))
    assert (len(calls), report["actions_applied"], report.get("success_rate")) == (3, 0, None)


def test_one_nan_among_good_actions_is_an_error(roll, arm):
    values = iter([1.0] * 5 + [math.nan] + [1.0] * 14)
    report = refused(roll(policy_object=lambda observation: {"elbow": next(values)}), "refused 1 of 20", "nan")
    assert (report["actions_applied"], report["action_errors"], report.get("success_rate")) == (19, 1, None)
    assert arm.sim_time == pytest.approx(19 * 0.02)


def test_a_policy_that_never_acts_or_that_raises(roll, arm):
    refused(roll(policy_object=lambda observation: []), "never commanded")
    assert arm.sim_time == pytest.approx(0.4)
    refused(roll(policy_object=lambda observation: None), "an action or a list")
    refused(roll(policy_object=lambda observation: 1 / 0), "ZeroDivisionError")
    assert unwrap(arm.list_policies_running())["running"] == []


@pytest.mark.parametrize("wreck", ["destroy", "recreate", "remove_robot"])
def test_a_rollout_ends_when_its_world_does(roll, arm, wreck):
    steps = []

    def watch(event):
        steps.append(event)
        if len(steps) == 4:
            arm.remove_robot("arm") if wreck == "remove_robot" else arm.destroy()
            if wreck == "recreate":
                arm.create_world()
                arm.add_robot("arm", data_config="demo_arm")

    report = refused(roll(observer=watch), "removed" if wreck == "remove_robot" else "destroyed")
    assert (report["actions_applied"], report.get("success_rate")) == (3, None)


def test_an_evaluation_can_be_stopped_and_keeps_others_out(arm):
    results = []
    running = threading.Event()

    def evaluate():
        results.append(arm.eval_policy(n_episodes=10**6, success_when=NEVER, on_frame=lambda *_: running.set()))

    thread = threading.Thread(target=evaluate)
    thread.start()
    assert running.wait(30)
    for result in (arm.reset(), arm.step(), arm.send_action({}), arm.eval_policy(), arm.run_policy()):
        refused(result, "while a rollout drives 'arm'")
    assert unwrap(arm.stop_policy()) == {"robot": "arm", "was_running": True, "exited": True}
    thread.join(30)
    assert unwrap(results[0])["stopped_early"]
    assert unwrap(arm.stop_policy("arm"))["was_running"] is False
    refused(arm.stop_policy(), "Name the robot")


def test_two_rollouts_share_one_clock(arm):
    unwrap(arm.add_robot("second", data_config="demo_arm", position=[0, 2, 0]))
    together = threading.Barrier(2)
    times = {"arm": [], "second": []}

    def drive(robot, hz, delay):
        def policy(observation):
            if not times[robot]:
                together.wait(30)
            times[robot].append(arm.sim_time)
            time.sleep(delay)
            return {"base_yaw": 0.1}

        unwrap(arm.run_policy(robot, policy_object=policy, duration=0.4, control_frequency=hz, fast_mode=True))

    threads = [threading.Thread(target=drive, args=a) for a in (("arm", 50, 0), ("second", 20, 0.01))]
    for action in (threading.Thread.start, threading.Thread.join):
        for thread in threads:
            action(thread)
    assert arm.sim_time == pytest.approx(0.4)
    assert times["arm"] == pytest.approx(np.arange(20) / 50)
    assert times["second"] == pytest.approx(np.arange(8) / 20)


def test_a_fractional_period_never_drifts(arm):
    events = []
    unwrap(arm.run_policy(duration=1, control_frequency=30, fast_mode=True, observer=events.append))
    assert [e.sim_time_s for e in events[1:-1]] == pytest.approx([round(k * 50 / 3) * 0.002 for k in range(1, 31)])


def test_horizons(arm):
    assert unwrap(arm.run_policy(duration=0.58, fast_mode=True))["n_steps"] == 29
    assert unwrap(arm.run_policy(n_steps=2, max_steps=9, control_substeps=3))["sim_time_s"] == pytest.approx(0.592)
    for options in (
        {"duration": 0.001},
        {"duration": math.nan},
        {"n_steps": 1.5},
        {"max_steps": 0},
        {"fast_mode": "no"},
    ):
        refused(arm.run_policy(**options), next(iter(options)))


def test_pacing_sleeps_to_deadlines(arm, monkeypatch):
    now = [0.0]

    def pass_time(seconds):
        now[0] += seconds + 1e-12
        return {"elbow": 1}

    monkeypatch.setattr(time, "monotonic", lambda: now[0])
    monkeypatch.setattr(time, "sleep", pass_time)
    for fast_mode, seconds in ((False, 1.0), (True, 0.25)):
        report = unwrap(arm.run_policy(duration=1, fast_mode=fast_mode, policy_object=lambda _: pass_time(0.005)))
        assert report["elapsed_s"] == pytest.approx(seconds)


@pytest.mark.parametrize(
    ("length", "attributes", "calls"),
    [
        (3, {}, 7),
        (50, {}, 4),
        (50, {"actions_per_step": 10}, 2),
        (50, {"actions_per_step": 2, "supports_rtc": True}, 10),
    ],
)
def test_chunks(roll, length, attributes, calls):
    policy = Spy(length)
    vars(policy).update(attributes)
    unwrap(roll(policy_object=policy, action_horizon=5))
    assert len(policy.calls) == calls


def test_what_a_policy_is_given(roll, arm):
    unwrap(arm.add_camera("eye", width=8, height=8))
    policy = Spy(20)
    policy.required_bodies = ("cube",)
    unwrap(roll(policy_object=policy, instruction="go", policy_kwargs={"target": 1}))
    observation, *rest = policy.calls[0]
    assert (observation["body.cube.pos"], observation["eye"].shape, rest) == (
        [0.6, 0.3, 0.025],
        (8, 8, 3),
        ["go", {"target": 1}],
    )
    policy.requires_images = False
    unwrap(roll(policy_object=policy))
    assert "eye" not in policy.calls[-1][0]
    policy.required_bodies = ("cueb",)
    assert refused(roll(policy_object=policy), "Did you mean 'cube'") == {}


def test_async_policies_and_array_chunks(arm):
    class Remote(Spy):
        async def get_actions(self, observation_dict, instruction, **kwargs):
            self.calls.append(asyncio.get_running_loop())
            await asyncio.sleep(0)
            return np.zeros((2, 7), dtype=np.float32)

    async def as_in_a_notebook():
        return arm.run_policy(policy_object=policy, n_steps=4)

    policy = Remote()
    for result in (arm.run_policy(policy_object=policy, n_steps=4), asyncio.run(as_in_a_notebook())):
        assert unwrap(result)["actions_applied"] == 4
    assert len(set(policy.calls)) == 1


def test_mock_follows_its_formula(arm):
    actions = []
    unwrap(
        PolicyRunner(arm).run(
            "arm", MockPolicy(), n_steps=300, fast_mode=True, on_frame=lambda n, o, a: actions.append(a)
        )
    )
    for n in (0, 13, 299):
        wave = [0.5 * math.sin(2 * math.pi * (0.3 + 0.15 * j) * 0.02 * n + j * math.pi / 3) for j in range(7)]
        assert list(actions[n].values()) == pytest.approx(
            np.clip(wave, *np.transpose(list(arm.actuator_ranges("arm").values())))
        )


def test_stop_when(arm):
    report = unwrap(arm.run_policy(policy_object=lambda _: {"base_yaw": 1}, stop_when=TURNED, fast_mode=True))
    assert (report["stopped_reason"], report["stopped_early"], report["stop_when_true_at_reset"]) == (
        "predicate",
        True,
        False,
    )
    assert 0.2 < arm.get_observation()["base_yaw"] < 0.5
    again = unwrap(arm.run_policy(policy_provider="hold", stop_when=TURNED))
    assert (again["n_steps"], again["stop_when_true_at_reset"], bool(again["stop_when_reset_warning"])) == (
        1,
        True,
        True,
    )


STAGES = [
    {"reward": ALWAYS, "advance_when": NEVER},
    {"reward": {"predicate": "distance_neg", "body_a": "cueb", "body_b": "cube"}},
]


@pytest.mark.parametrize(
    ("clause", "complaint"),
    [
        ({"predicate": "contact_between", "geom_a": "cube_gem", "geom_b": "ground"}, "Did you mean 'cube_geom'"),
        ({"any": [ALWAYS, {"not": {**NEVER, "body": "cubeee"}}]}, "cubeee"),
        ({**TURNED, "joint": "knee"}, "knee"),
        ({"predicate": "base_tipped"}, "no floating base"),
        ({"predicate": "grasped", "body": "cube", "gripper_prefix": "arm/hand"}, "gripper_prefix"),
    ],
)
def test_typos_are_refused_before_the_first_step(arm, clause, complaint):
    before = snapshot(arm)
    refused(arm.run_policy(stop_when=clause), complaint)
    refused(arm.eval_policy(success_when=clause), complaint)
    refused(arm.evaluate_benchmark(benchmark(failure=clause, objects={"extra": {}})), complaint)
    staged = {"predicate": "staged_reward", "stages": STAGES}
    refused(arm.evaluate_benchmark(benchmark(dense_reward=[staged])), "dense_reward[0]", "cueb")
    assert snapshot(arm) == before


def test_the_floor_and_the_start_state_are_not_success(sim):
    unwrap(sim.add_robot("demo_quadruped", keyframe="home"))
    refused(sim.eval_policy(success_fn="contact"), "can never happen")
    unwrap(sim.add_object("cube", position=[2, 0, 0.025]))
    assert unwrap(sim.eval_policy(policy_provider="hold", success_fn="contact", max_steps=20))["success_rate"] == 0
    report = unwrap(sim.eval_policy(policy_provider="hold", success_when=ALWAYS, n_episodes=2))
    assert (report["episodes_successful_at_reset"], bool(report["reset_success_warning"])) == (2, True)
    unwrap(sim.add_object("hat", position=[0, 0, 0.4]))
    assert unwrap(sim.eval_policy(policy_provider="hold", success_fn="contact", max_steps=20))["success_rate"] == 1


def test_no_criterion_is_no_rate(arm):
    report = unwrap(arm.eval_policy(max_steps=2))
    assert (report["success_measured"], report["success_rate"], report["success_ci95"]) == (False, None, None)
    refused(arm.eval_policy(success_fn="contact", success_when=NEVER), "not both")
    refused(arm.eval_policy(success_fn="base_beyond_x:0.5"), "success_when")


def test_seeds(arm):
    def evaluate(**options):
        def policy(observation):
            return {"base_yaw": random.uniform(-1, 1) + np.random.uniform(-1, 1)}  # noqa: NPY002

        return unwrap(arm.eval_policy(policy_object=policy, success_when=TURNED, max_steps=6, **options))

    six = evaluate(seed=7, n_episodes=6)
    three = evaluate(seed=7, n_episodes=3)
    assert six["episodes"][:3] == three["episodes"] != evaluate(seed=8, n_episodes=3)["episodes"]
    assert len({e["seed"] for e in six["episodes"]}) == 6
    assert 0 < six["n_success"] < 6
    wins = six["n_success"]
    assert six["pass_hat_k"]["2"] == pytest.approx(wins * (wins - 1) / 30)
    assert json.loads(json.dumps(six, allow_nan=False)) == six
    state = random.getstate()
    policy = Spy()
    assert unwrap(arm.eval_policy(policy_object=policy, max_steps=1))["episodes"][0]["seed"] is None
    assert random.getstate() == state
    report = unwrap(arm.run_policy(policy_object=policy, n_steps=2, n_episodes=3, seed=5))
    assert (policy.seeds, report["total_steps"], arm.sim_time) == ([None, 5, 6, 7], 6, 0.04)


@pytest.mark.parametrize(("wins", "n"), [(0, 1), (3, 10), (50, 50), (499, 1000)])
def test_wilson_interval(wins, n):
    assert wilson_interval(wins, n) == pytest.approx(binomtest(wins, n).proportion_ci(method="wilson"))


def test_action_health_and_saturation(arm):
    report = unwrap(
        arm.run_policy(policy_object=lambda _: {"shoulder": 1.7}, n_steps=100, fast_mode=True)
    )  # into the floor
    assert report["partial_action_failure_rate"] == pytest.approx(6 / 7)
    assert (report["action_resolution_rate"]["shoulder"], report["action_resolution_rate"]["elbow"]) == (1, 0)
    assert report["saturated_step_rate"] >= report["saturation_rate"]["shoulder"] > 0.8
    assert report["saturation_rate"]["base_yaw"] == 0


def test_declared_gains_last_for_the_call_and_divergence_is_reported(sim):
    unwrap(sim.add_robot("demo_quadruped", keyframe="home"))
    ranges = sim.actuator_ranges("demo_quadruped")
    unwrap(sim.eval_policy(policy_provider="hold", max_steps=50, n_episodes=2))
    assert sim.get_observation()["base_pos"][2] > 0.27
    unwrap(sim.eval_policy(policy_provider="hold", max_steps=50, wbc_install_torque_control=False))
    assert sim.get_observation()["base_pos"][2] < 0.2
    policy = Spy()
    policy.pd_gains = {"FL_hip": PDGains(1e14, 0, 1e14)}
    report = refused(sim.eval_policy(policy_object=policy, success_fn=lambda sim: False), "diverged")
    assert (report["physics_error"][:9], report["episodes"], report["success_rate"]) == ("Episode 0", [], None)
    assert sim.actuator_ranges("demo_quadruped") == ranges


def test_on_frame(arm):
    steps = []

    def stop_in_the_third_episode(step, observation, action):
        steps.append(step)
        if step == 9:
            raise CooperativeStop

    report = unwrap(arm.eval_policy(n_episodes=5, max_steps=4, on_frame=stop_in_the_third_episode))
    assert (steps, report["episodes_completed"], report["stopped_early"]) == (list(range(10)), 2, True)
    unwrap(arm.eval_policy(max_steps=20, on_frame=lambda step, *_: 1 / (step % 2), max_onframe_failures=2))
    assert "5 times" in refused(arm.eval_policy(on_frame=lambda *_: 1 / 0))["onframe_error"]


def test_observers(roll):
    events = []

    def faulty(event):
        events.append(event)
        raise CooperativeStop

    assert unwrap(roll(observer=faulty))["observer_failures"] == 22
    assert [type(e) for e in events] == [RunPolicyStarted, *[RunPolicyStep] * 20, RunPolicyEnded]
    assert [e.event_seq for e in events] == list(range(22))
    assert len({(e.run_id, e.utc_ns - e.monotonic_ns) for e in events}) == 1
    assert [e.observation_age_steps for e in events[1:-1]] == [i % 8 for i in range(20)]
    assert (events[-1].outcome, events[-1].stopped_reason, events[-1].applied_actions) == ("success", "budget", 20)


def test_an_interrupt_still_closes_the_events_and_the_video(arm, tmp_path):
    events = []

    def policy(observation):
        if len(events) > 5:
            raise KeyboardInterrupt
        return {"elbow": 1}

    with pytest.raises(KeyboardInterrupt):
        arm.run_policy(policy_object=policy, observer=events.append, video={"path": tmp_path / "a.mp4"})
    assert events[-1].error_type == "KeyboardInterrupt"
    assert len(frames_of(tmp_path / "a.mp4")[0]) == 3
    unwrap(arm.reset())


def frames_of(path):
    with av.open(str(path)) as container:
        stream = container.streams.video[0]
        return [frame.to_ndarray(format="rgb24") for frame in container.decode(stream)], stream.average_rate


@pytest.mark.parametrize(("fps", "width", "rate"), [(30, 64, 30), (120, 65, 50)])
def test_video_plays_in_simulated_time(arm, tmp_path, fps, width, rate):
    video = {"path": str(tmp_path / "new/a.mp4"), "fps": fps, "width": width, "height": 48}
    report = unwrap(arm.run_policy(duration=1, fast_mode=True, video=video))
    frames, played = frames_of(report["video_path"])
    assert len(frames) == report["video_frames"] == played == report["video_fps"] == rate
    assert np.abs(frames[-1].astype(int) - arm.get_frame("default", width, 48)[0]).mean() < 4
    assert unwrap(arm.eval_policy(n_episodes=2, max_steps=2, video=video))["video_paths"] == [
        str(tmp_path / f"new/a_ep{i}.mp4") for i in range(2)
    ]
    refused(arm.run_policy(video=video | {"camera": "nope"}), "Unknown camera")
    refused(arm.run_policy(video=video | {"path": report["video_path"] + "/b.mp4"}), "Cannot write")


def test_an_engine_without_the_port_gets_the_same_loop():
    sim = Slider(limit=5)
    sim.add_robot("cart")
    past = {"predicate": "joint_above", "joint": "x", "value": 0.09}
    report = unwrap(sim.eval_policy(policy_object=lambda _: [1.0], success_when=past, n_episodes=2))
    assert [(e["steps"], e["success"], e["saturated_step_rate"]) for e in report["episodes"]] == [(5, True, None)] * 2
    assert result_json(sim.run_policy(stop_when=NEVER))["capability"] == "body_state"
    assert refused(sim.run_policy(policy_object=lambda _: [9.0]), "too fast")["action_resolution_rate"] == {}


def test_an_overridden_send_action_is_what_rollouts_call(arm, monkeypatch):
    calls = []
    original = arm.send_action
    monkeypatch.setattr(arm, "send_action", lambda *a, **k: calls.append(k["n_substeps"]) or original(*a, **k))
    unwrap(arm.run_policy(n_steps=3))
    assert calls == [10, 10, 10]


def test_providers():
    register_policy("spy", lambda: Spy, aliases=["agent"])
    assert create_policy("agent", length=4).length == 4
    with pytest.raises(ValueError, match="overwrite"):
        register_policy("mock", lambda: Spy)
