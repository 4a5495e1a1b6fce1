"""Reports claim only what was measured."""

import re
from pathlib import Path

import numpy as np
import pytest
from scipy.stats import binomtest

from helpers import TURN, command, complaint, printed, write
from strands_robots.simulation import BenchmarkProtocol, Robot, StepInfo, register_benchmark, result_text, unwrap

TURNED = {"predicate": "joint_above", "joint": "base_yaw", "value": 0.3}


def wilson(wins, n):
    return pytest.approx(list(binomtest(wins, n).proportion_ci(method="wilson")))


@pytest.mark.parametrize("options", [{"seed": 0}, {"seed": 0, "num_envs": 1}, {}])
def test_copies_of_one_episode_count_once(options):
    result = Robot("demo_arm").eval_policy(success_when=TURNED, n_episodes=30, max_steps=60, **options)
    report = unwrap(result)
    assert (report["n_success"], report["success_rate"], report["distinct_episodes"]) == (30, 1, 1)
    assert report["success_ci95"] == wilson(1, 1)
    assert "count once" in result_text(result)


def test_a_random_policy_makes_episodes_differ_from_one_start():
    def noisy(observation):
        return {"base_yaw": np.random.uniform(-0.3, 0.8)}  # noqa: NPY002

    report = unwrap(
        Robot("demo_arm").eval_policy(policy_object=noisy, success_when=TURNED, n_episodes=20, max_steps=15, seed=0)
    )
    assert (report["distinct_episodes"], report["success_ci95"]) == (20, wilson(report["n_success"], 20))


def test_a_few_starts_give_the_measured_rate_with_the_interval_of_a_few():
    class Three(BenchmarkProtocol):
        supported_robots = ()
        default_robot = "demo_arm"
        max_steps = 5

        def on_episode_start(self, sim, rng):
            sim.set_joint_positions({"base_yaw": rng.choice([-2.6, 0.1, 0.1, 0.1, 0.2])}, hold=True)

        def on_step(self, sim, obs, action):
            return StepInfo()

        def is_success(self, sim):
            return sim.get_observation(skip_images=True)["base_yaw"] > 0.3

    register_benchmark("three", Three())
    report = unwrap(
        Robot("demo_arm").evaluate_benchmark("three", policy_object=lambda _: {"base_yaw": 0.4}, n_episodes=60, seed=0)
    )
    low, high = report["success_ci95"]
    assert (report["distinct_episodes"], report["success_rate"]) == (3, report["n_success"] / 60)
    assert low < report["success_rate"] < 1
    assert high - low > 0.6


def test_a_comparison_of_copies_shows_no_difference(scratch):
    write(
        scratch, {"t.yaml": TURN.replace(", joint_noise: 0.05", ""), "mine.py": "def go(o): return {'base_yaw': 1.0}"}
    )
    [pair] = printed(
        "compare", "t.yaml", "--policy", "hold", "--policy", "mine:go", "--failure-videos", 0, "--out", "o"
    )["pairs"]
    assert (pair["only_second"], pair["distinct_pairs"], pair["p_value"]) == (50, 1, 1)
    assert pair["difference_ci95"][0] < 0
    assert "No difference is shown" in command("report", "o").stdout


def test_the_summary_the_page_and_compare_lead_with_the_episodes_not_won_at_reset(scratch):
    write(scratch, {"t.yaml": TURN.replace("0.05", "1.0"), "mine.py": "def go(o): return {'base_yaw': 1.0}"})
    line = ["t.yaml", "--episodes", 20, "--failure-videos", 0, "--policy", "hold"]
    report = printed("eval", *line, "--out", "e")
    won = report["episodes_successful_at_reset"]
    assert 0 < won < 20
    assert (report["success_rate"], report["net_success_rate"]) == (won / 20, 0)
    assert report["net_success_ci95"] == wilson(0, 20 - won)
    assert re.search(r"(\d+) of (\d+)", command("report", "e").stdout).groups() == ("0", str(20 - won))
    assert "<strong>0.0%</strong>" in Path("e/report.html").read_text()
    [pair] = printed("compare", *line, "--policy", "mine:go", "--out", "c")["pairs"]
    assert (pair["both"], pair["only_second"], pair["difference"]) == (0, 20 - won, 1)


def test_where_every_episode_is_won_at_reset_there_is_no_rate_to_lead_with(scratch):
    write(scratch, {"t.yaml": TURN.replace("0.3}", "-1}")})
    done = command("compare", "t.yaml", "--policy", "hold", "--policy", "mock", "--episodes", 3, "--out", "o")
    assert (done.returncode, "100" in done.stdout, done.stdout.count("already won at reset")) == (0, False, 3)


def test_a_rate_near_100_is_not_printed_as_100():
    steps = iter(range(10**6))
    result = Robot("demo_arm").eval_policy(
        policy_object=lambda _: {"base_yaw": np.random.uniform(-1, 1)},  # noqa: NPY002
        success_fn=lambda sim: sim.sim_time > 0 and next(steps) > 0,
        n_episodes=2500,
        max_steps=1,
        seed=0,
    )
    assert "2499 of 2500 episodes succeeded (99.96" in result_text(result)


@pytest.mark.parametrize(
    "runs",
    [
        ["--backends", "mj,mjc"],
        ["--backends", "mujoco,mujoco:num_threads=1"],
        ["--backends", "mujoco,mujoco:timestep=0.002"],
        ["--policy", "mock", "--policy", "hold", "--policy", "mock:amplitude=0.5"],
        ["--policy", "mine:go", "--policy", "mine.py:go"],
        ["--policy", "mine:Mine:path=t.yaml", "--policy", "mine:Mine:path=./t.yaml"],
    ],
)
def test_one_set_up_spelled_twice_is_no_comparison(scratch, runs):
    source = "def go(o): return {}\nclass Mine:\n    def __init__(self, path): pass\n"
    write(scratch, {"t.yaml": TURN, "mine.py": source})
    assert "same set-up" in complaint("compare", "t.yaml", *runs, "--out", "o")
    assert not Path("o").exists()


def test_reports_name_the_engine_that_ran(scratch):
    done = command("eval", "reach", "--backend", "mjx", "--episodes", 1, "--failure-videos", 0, "--out", "o")
    assert ("in mujoco," in done.stdout, "mjx" in done.stdout, "not MuJoCo XLA" in done.stderr) == (True, False, True)
    assert "mjx" not in Path("o/report.html").read_text()
    assert unwrap(Robot("demo_arm", "mjc").run_policy(n_steps=1))["engine"] == "mujoco"
