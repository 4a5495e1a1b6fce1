"""`--ci-width`, `--until-decided` and `--min-success-rate`."""

import math
import signal
from pathlib import Path

import pytest
from scipy import optimize, special

from coins import fields, run, task, wins, write_tasks
from helpers import command, write
from strands_robots.evaluation import rules
from strands_robots.evaluation.samples import Sample
from strands_robots.evaluation.setup import Evaluator

NARROW = "eval a.yaml --policy coin:Coin --ci-width 0.45"
LOOKS = range(16, 129, 16)


@pytest.fixture(autouse=True)
def _tasks(scratch):
    write_tasks(scratch)


def log_evidence(successes, n, rate):
    """Robbins's beta-binomial mixture, in closed form."""
    mixture = special.betaln(successes + 0.5, n - successes + 0.5) - special.betaln(0.5, 0.5)
    return mixture - successes * math.log(rate) - (n - successes) * math.log1p(-rate)


def robbins(outcomes, level=0.05):
    def excess(rate):
        return log_evidence(sum(outcomes), len(outcomes), rate) + math.log(level)

    return [optimize.brentq(excess, sum(outcomes) / len(outcomes), bound) for bound in (1e-12, 1 - 1e-12)]


def first_narrow(name, width, level=0.05):
    intervals = ((n, robbins(wins(name, n), level)) for n in LOOKS)
    return next((n, ends) for n, ends in intervals if ends[1] - ends[0] <= width)


def first_decided(name, chance, level=0.05):
    """Against a first run that always succeeds, so that every disagreement is a loss."""
    p_values = ((n, math.exp(-log_evidence(0, n - sum(wins(name, n, chance)), 0.5))) for n in LOOKS)
    return next((n, p_value) for n, p_value in p_values if p_value < level)


@pytest.mark.parametrize("num_envs", [1, 5, 40])
def test_it_stops_at_the_first_narrow_interval_whatever_the_batch(capfd, monkeypatch, num_envs):
    calls = []
    run_episodes = Evaluator.run
    monkeypatch.setattr(
        Evaluator, "run", lambda self, i, **kw: calls.append((self.sim, i)) or run_episodes(self, i, **kw)
    )
    report = fields(capfd, f"{NARROW} --num-envs {num_envs}")
    episodes, interval = first_narrow("a", 0.45)
    assert episodes > 16
    assert [record["success"] for record in report["episodes"]] == wins("a", episodes)
    assert report["net_success_ci95"] == report["success_ci95"] == pytest.approx(interval, abs=1e-6)
    assert (report["stopping"]["stopped_because"], report["stopped_early"]) == ("narrow", False)
    engines, batches = zip(*calls, strict=True)
    assert len(set(engines)) == 1
    assert all(len(batch) == max(num_envs, 16) for batch in batches[1:])


def test_a_killed_run_ends_where_a_whole_one_does_and_its_folder_stays_anytime_valid(capfd, monkeypatch):
    monkeypatch.setenv("FAULT", "a 20 9")
    assert command(*NARROW.split(), "--out", "out", "--num-envs", 1).returncode == -signal.SIGKILL
    monkeypatch.delenv("FAULT")
    cut = fields(capfd, "report out")
    assert cut["net_success_ci95"] == pytest.approx(robbins(wins("a", 20)), abs=1e-6)
    assert "It was cut short" in run(capfd, "report out").out
    episodes, interval = first_narrow("a", 0.45)
    for line in (
        f"{NARROW} --out out",
        f"{NARROW} --out out",
        "eval a.yaml --policy coin:Coin --out out",
        "report out",
    ):
        report = fields(capfd, line)
        assert (report["n_episodes"], report["net_success_ci95"]) == (episodes, pytest.approx(interval, abs=1e-6))
    for text in (run(capfd, "report out").out, Path("out/report.html").read_text()):
        assert all(part in text for part in ("anytime-valid", "at most 45 points wide", f"{100 * interval[0]:.1f}%"))
    assert "stopping" not in fields(capfd, f"eval a.yaml --policy coin:Coin --out out --episodes {episodes + 1}")


@pytest.mark.parametrize(
    ("change", "least_width"), [(("joint_noise: 0.05", "joint_noise: 0"), 0.95), (("value: 0.3", "value: -1"), None)]
)
def test_copies_and_episodes_won_at_reset_do_not_narrow_it(capfd, change, least_width):
    write(Path(), {"a.yaml": task("a").replace(*change)})
    report = fields(capfd, f"{NARROW} --policy-option chance=1 --episodes 20")
    assert (report["n_episodes"], report["stopping"]["stopped_because"]) == (20, "ran_out")
    assert report["net_success_ci95"] == (least_width and pytest.approx([0.025, 1]))


def test_misses_that_are_all_alike_do_not_raise_the_interval():
    counted = {0: Sample(0.0, 41), **{i: Sample(1.0, 1) for i in range(1, 42)}}
    assert rules.interval(counted, (0, 1), 0.05) == pytest.approx(robbins([0, 1] * 21), abs=1e-6)


def test_a_comparison_stops_when_it_is_decided(capfd):
    line = "compare a.yaml --policy coin:Coin:chance=1 --policy coin:Coin:chance=0.75 --until-decided --out out"
    short = fields(capfd, f"{line} --episodes 5")["pairs"][0]
    assert (short["stopping"]["stopped_because"], short["differs_in"]) == ("ran_out", [])
    result = fields(capfd, line)
    episodes, p_value = first_decided("a", 0.75)
    [pair] = result["pairs"]
    assert [report["n_episodes"] for report in result["runs"]] == [episodes] * 2
    assert (pair["p_value"], pair["stopping"]["stopped_because"]) == (pytest.approx(p_value), "decided")
    assert (pair["differs_in"], pair["difference_ci95"][1] < 0, pair["steps"]["p_value"]) == (["success"], True, None)
    assert result["runs"][1]["net_success_ci95"] == pytest.approx(robbins(wins("a", episodes, 0.75)), abs=1e-6)
    assert fields(capfd, "report out")["pairs"] == [pair]
    for text in (run(capfd, "report out").out, Path("out/report.html").read_text()):
        assert ("was decided" in text, "anytime-valid" in text, "McNemar" in text) == (True, True, False)


def test_runs_that_are_alike_stop_on_the_width(capfd):
    line = "compare a.yaml --policy coin:Coin --policy coin:Coin:chance=0.5001 --until-decided --ci-width 0.6"
    [pair] = fields(capfd, line)["pairs"]
    assert (pair["stopping"]["stopped_because"], pair["differs_in"], pair["distinct_pairs"]) == ("narrow", [], 16)


def test_a_suites_tasks_stop_one_by_one_and_share_the_five_percent(capfd):
    suite = fields(capfd, "eval two.yaml --policy coin:Coin --ci-width 0.55")
    expected = [first_narrow(name, 0.55, 0.025) for name in "ab"]
    assert [(own["n_episodes"], own["net_success_ci95"]) for own in suite["tasks"].values()] == [
        (n, pytest.approx(ends, abs=1e-6)) for n, ends in expected
    ]
    (_, a), (_, b) = expected
    assert suite["mean_success_ci95"] == pytest.approx([(a[0] + b[0]) / 2, (a[1] + b[1]) / 2], abs=1e-6)

    suite = fields(capfd, "compare two.yaml --policy coin:Coin:chance=1 --policy coin:Coin --until-decided")
    for name, own in suite["tasks"].items():
        episodes, p_value = first_decided(name, 0.5, 0.025)
        assert own["runs"][0]["n_episodes"] == episodes
        assert own["pairs"][0]["adjusted_p_value"] == pytest.approx(2 * p_value)
    assert suite["pairs"][0]["differs_in"] == ["success"]


@pytest.mark.parametrize("names", ["a", "ab"])
def test_a_least_rate_sets_the_status_and_leaves_the_report(capfd, names):
    rate = sum(sum(wins(name, 10)) for name in names) / (10 * len(names))
    line = f"eval {'two' if names == 'ab' else 'a'}.yaml --policy coin:Coin --out out --min-success-rate"
    assert "--min-success-rate asks for" in run(capfd, f"{line} {rate + 0.01}", status=3).err
    assert Path("out/report.html").exists()
    assert fields(capfd, f"{line} {rate + 0.01}", status=3)
    run(capfd, f"{line} {rate}")


def test_episodes_won_at_reset_do_not_meet_a_least_rate(capfd):
    write(Path(), {"a.yaml": task("a").replace("value: 0.3", "value: -1")})
    for tasks in ("a.yaml", "two.yaml"):
        assert "there is no" in run(capfd, f"eval {tasks} --episodes 2 --min-success-rate 0.5", status=3).err


@pytest.mark.parametrize(
    "options",
    [
        *(f"a.yaml --ci-width {width}" for width in (0, 5, "nan")),
        *(f"a.yaml --min-success-rate {rate}" for rate in (90, "nan")),
        "a.yaml --ci-width 0.2 --rerun 1",
        "idle.yaml --ci-width 0.2",
        "idle.yaml --min-success-rate 0.2",
    ],
)
def test_a_rule_that_cannot_be_followed_is_refused(capfd, options):
    write(Path(), {"idle.yaml": "default_robot: demo_arm\nmax_steps: 3"})
    assert options.split()[1] in run(capfd, f"eval {options} --out out", status=1).err
    assert not Path("out").exists()
