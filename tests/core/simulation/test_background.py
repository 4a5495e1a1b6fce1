"""Rollouts that leave the caller's thread: start_policy, run_multi_policy, async_rtc, and Ctrl-C."""

import json
import signal
import subprocess
import sys
import threading
import time

import av
import pytest

from helpers import refused, snapshot
from strands_robots.policies import MockPolicy
from strands_robots.simulation import RunPolicyStep, make_predicate, unwrap


class Chunked(MockPolicy):
    """Eight actions a call, which count the calls; it notes each delay that it is told."""

    supports_rtc = True
    execution_horizon = 8

    def __init__(self, before=lambda call: None):
        super().__init__()
        self.delays = []
        self.before = before

    def set_rtc_observed_delay(self, steps):
        self.delays.append(steps)

    def get_actions(self, observation_dict, instruction, **kwargs):
        self.before(len(self.delays))
        return [{"base_yaw": len(self.delays) / 10}] * 8


def finished(sim, robot):
    deadline = time.monotonic() + 60
    while (result := sim.policy_result(robot)) is None:
        assert time.monotonic() < deadline
        time.sleep(0.005)
    return result


@pytest.fixture
def two(arm):
    unwrap(arm.add_robot("dog", data_config="demo_quadruped", position=[0, 2, 0], keyframe="home"))
    return arm


def test_a_background_failure_is_kept_and_reported_once(arm):
    unwrap(arm.start_policy(policy_object=lambda _: 1 / 0))
    refused(finished(arm, "arm"), "ZeroDivisionError")
    refused(unwrap(arm.stop_policy("arm"))["last_result"], "ZeroDivisionError")
    assert "last_result" not in unwrap(arm.stop_policy("arm"))


@pytest.mark.parametrize("ending", [lambda sim: sim.destroy(), lambda sim: sim.remove_robot("arm")])
def test_a_rollout_does_not_outlive_its_robot(arm, ending):
    unwrap(arm.start_policy(duration=600, fast_mode=True))
    unwrap(ending(arm))
    assert finished(arm, "arm")["content"][1]["json"]["stopped_reason"] in ("error", "cancelled")
    assert unwrap(arm.list_policies_running())["running"] == []


def test_each_rollout_binds_its_own_robot(two):
    seen = {"arm": set(), "dog": set()}
    sunk = make_predicate("base_below_z", z=-1)
    for robot, names in seen.items():

        def stop(sim, names=names):
            names.add(sim.predicate_robot)
            return sim.predicate_robot == "dog" and sunk(sim)

        unwrap(two.start_policy(robot, "hold", n_steps=30, fast_mode=True, stop_when=stop))
    assert [unwrap(finished(two, robot))["n_steps"] for robot in seen] == [30, 30]
    assert (seen, two.predicate_robot) == ({"arm": {"arm"}, "dog": {"dog"}}, None)


def test_one_refused_robot_moves_none(two):
    class Needy(MockPolicy):
        required_bodies = ("nothing",)

    before = snapshot(two)
    refused(two.run_multi_policy({"arm": MockPolicy(), "dog": Needy()}, n_steps=5), "'dog'", "nothing")
    assert snapshot(two) == before


def test_one_failing_policy_ends_them_all(two):
    result = two.run_multi_policy({"arm": Chunked(lambda call: 1 / (3 - call)), "dog": MockPolicy()}, duration=600)
    assert refused(result, "'arm'", "ZeroDivisionError")["per_robot_steps"]["dog"] <= 17


def test_async_rtc_gives_the_same_motion_however_slow_the_policy(arm):
    runs = []
    for pause in (0, 0.05):
        unwrap(arm.reset())
        policy = Chunked(lambda _, pause=pause: time.sleep(pause))
        events = []
        report = unwrap(arm.run_policy(policy_object=policy, n_steps=24, fast_mode=True, observer=events.append))
        ages = [event.observation_age_steps for event in events if isinstance(event, RunPolicyStep)]
        assert (policy.delays, ages) == ([0, 4, 4], [*range(8), *range(4, 12), *range(4, 12)])
        assert report["chunk_prefetch_enabled"]
        assert report["chunk_prefetch_hits"] + report["chunk_prefetch_blocks"] == 2
        runs.append(arm.get_observation())
    assert runs[0] == runs[1]


def test_inference_overlaps_the_chunk(arm):
    asked = threading.Event()
    policy_saw = []

    def wait_at_the_end_of_the_chunk(event):
        if isinstance(event, RunPolicyStep) and event.applied_action_index == 7:
            policy_saw.append(asked.wait(30))

    policy = Chunked(lambda call: call == 2 and asked.set())
    unwrap(arm.run_policy(policy_object=policy, n_steps=16, fast_mode=True, observer=wait_at_the_end_of_the_chunk))
    assert policy_saw == [True]


@pytest.mark.parametrize("member", ["run_policy", "eval_policy"])
def test_a_stuck_policy_times_out(arm, member):
    release = threading.Event()
    policy = Chunked(lambda call: call == 2 and release.wait())
    result = getattr(arm, member)(policy_object=policy, max_steps=40, async_rtc=True, rtc_inference_timeout_s=0.5)
    release.set()
    refused(result, "rtc_inference_timeout_s")


SLOW = """
import pathlib, time
from strands_robots.policies import MockPolicy

class Slow(MockPolicy):
    calls = 0

    def get_actions(self, *args, **kwargs):
        self.calls += 1
        if self.calls == 4:
            pathlib.Path("ready").touch()
            while not pathlib.Path("sent").exists():
                time.sleep(0.02)
        return super().get_actions(*args, **kwargs)
"""


def test_ctrl_c_keeps_finished_episodes_and_closes_the_video(tmp_path):
    (tmp_path / "slow.py").write_text(SLOW)
    (tmp_path / "task.yaml").write_text("default_robot: demo_arm\nmax_steps: 16\n")
    arguments = ["eval", "task.yaml", "--policy", "slow:Slow", "--video", "--out", "out"]
    with subprocess.Popen(
        [sys.executable, "-m", "strands_robots.cli", *arguments],
        cwd=tmp_path,
        stderr=subprocess.PIPE,
    ) as process:
        while not (tmp_path / "ready").exists() and process.poll() is None:
            time.sleep(0.02)
        process.send_signal(signal.SIGINT)
        assert any(b"Stopping after this step" in line for line in process.stderr)  # so the signal was passed on
        (tmp_path / "sent").touch()
        assert b"Traceback" not in process.communicate(timeout=60)[1]
    assert process.returncode == 130
    assert json.loads((tmp_path / "out/report.json").read_text())["episodes_completed"] == 1
    frames = [len(list(av.open(video).decode())) for video in sorted(tmp_path.glob("out/*.mp4"))]
    assert len(frames) == 2
    assert frames[0] > frames[1] > 0
