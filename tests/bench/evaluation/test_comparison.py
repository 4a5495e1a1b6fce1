"""`compare` on steps and reward, and its verdict over all three measures."""

import json
import math
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

from helpers import TURN, command, printed, write
from strands_robots.evaluation import comparison, paired, verdict


class Log:
    """Made-up episodes, with no coordinates."""

    def __init__(self, steps, reward=0.0, success=True, success_at_reset=False, fingerprint=""):
        names = ("steps", "cumulative_reward", "success", "success_at_reset", "fingerprint")
        columns = np.broadcast_arrays(steps, reward, success, success_at_reset, fingerprint)
        rows = zip(*(column.tolist() for column in columns), strict=True)
        self.records = {i: dict(zip(names, row, strict=True), episode=i) for i, row in enumerate(rows)}
        self.fingerprints = {}


@pytest.fixture
def compared(monkeypatch):
    monkeypatch.setattr(comparison, "_compare_paths", lambda *_: {"partings": []})

    def run(first, second):
        pair = {"first": "a", "second": "b"} | comparison.compare(first, second, range(len(first.records)))
        return json.loads(json.dumps(pair, allow_nan=False))

    return run


def words(pair):
    return "\n".join(verdict.describe(pair))


def sign_flip(differences):
    return paired.sign_flip_test([[difference] for difference in differences])


def scipys_p(differences):
    return stats.permutation_test(
        (np.array(differences, dtype=float),), np.mean, permutation_type="samples", n_resamples=np.inf, vectorized=True
    ).pvalue


SAMPLES = {
    "one sign": [-3, -1, -4, -1, -5, -9],
    "ties": [0, 0, 1, 1, 1, -1, 2, 0, 1, 2],
    "sums that cancel but for rounding": [0.1, 0.2, -0.3, 0.7, 0.4, -0.6, 0.5],
    "fourteen": np.random.default_rng(0).normal(0.6, 1, 14).tolist(),
}


@pytest.mark.parametrize("differences", SAMPLES.values(), ids=SAMPLES)
def test_the_exact_test_is_scipys_and_the_interval_is_what_it_does_not_reject(differences):
    p_value, (low, high) = sign_flip(differences)
    assert p_value == pytest.approx(scipys_p(differences))
    shifts = (low - 1e-6, low + 1e-6, high - 1e-6, high + 1e-6)
    assert [scipys_p(np.subtract(differences, shift)) < 0.05 for shift in shifts] == [True, False, False, True]


@pytest.mark.parametrize("n", [15, 17])
def test_random_signs_come_near_the_exact_test_and_repeat(n):
    differences = np.random.default_rng(n).normal(0.4, 1, n)
    exact = scipys_p(differences)
    assert sign_flip(differences)[0] == pytest.approx(exact, abs=4 * math.sqrt(2 * exact / 2**14))
    assert sign_flip(differences) == sign_flip(differences)


def test_many_pairs_agree_with_the_t_test():
    differences = np.random.default_rng(1).normal(0.01, 1, 20_000)
    expected = stats.ttest_1samp(differences, 0)
    p_value, interval = sign_flip(differences)
    assert p_value == pytest.approx(expected.pvalue, abs=0.03)
    assert interval == pytest.approx(list(expected.confidence_interval()), abs=0.001)


def test_a_few_changes_among_many_ties_are_not_enough():
    differences = [1] * 4 + [0] * 46
    assert stats.ttest_1samp(differences, 0).pvalue < 0.05
    assert sign_flip(differences)[0] == pytest.approx(2 / 2**4, abs=0.01)


def test_holm_by_hand():
    assert paired.holm({"a": 0.04, "b": 0.01, "c": 0.03}) == pytest.approx({"b": 0.03, "c": 0.06, "a": 0.06})
    assert paired.holm({"a": 0.7, "b": 0.9}) == {"a": 1, "b": 1}


def test_a_faster_gait_differs_though_every_episode_succeeds(compared):
    pair = compared(Log([125] * 20), Log([110] * 20))
    assert (pair["differs_in"], pair["p_value"], pair["reward"]) == (["steps"], 1, None)
    assert (pair["steps"]["difference"], pair["steps"]["difference_ci95"]) == (-15, [-15, -15])
    assert pair["steps"]["adjusted_p_value"] == 2 * pair["steps"]["p_value"] < 0.001
    assert "The runs differ: b takes 12.0% fewer steps to succeed." in words(pair)
    assert "lower in 20 and higher in 0 of 20 pairs" in words(pair)


def test_falling_early_is_not_being_fast(compared):
    stands = np.arange(20) < 8
    pair = compared(Log([100] * 20, 50.0), Log(np.where(stands, 100, 5), np.where(stands, 50.0, 1.0), stands))
    assert (pair["steps"]["pairs"], pair["steps"]["difference"], pair["steps"]["p_value"]) == (8, 0, 1)
    assert (pair["reward"]["pairs"], pair["reward"]["difference"]) == (20, pytest.approx(-49 * 12 / 20))
    assert "b succeeds less often and collects less reward." in words(pair)
    assert "only where both runs succeeded, in 8 of 20" in words(pair)


def test_episodes_won_at_reset_are_left_out(compared):
    won = np.arange(10) < 3
    pair = compared(Log([9] * 10, 1.0, success_at_reset=won), Log(np.where(won, 99, 7), np.where(won, 99.0, 3.0)))
    assert [(pair[name]["pairs"], pair[name]["difference"]) for name in ("steps", "reward")] == [(7, -2), (7, 2)]


def test_copies_weigh_in_the_mean_and_are_one_sample(compared):
    kinds = list("aaaaaaaaaaaaaaabcdef")
    steps = compared(Log([50] * 20, fingerprint=kinds), Log([40] * 15 + [48] * 5, fingerprint=kinds))["steps"]
    assert (steps["pairs"], steps["distinct_pairs"], steps["difference"]) == (20, 6, -8)
    assert (steps["p_value"], steps["difference_ci95"]) == (2 / 2**6, [-10, -2])


def test_too_few_pairs_have_no_test_and_cost_the_others_nothing(compared):
    pair = compared(Log([50] * 11, success=np.arange(11) < 5), Log([40] * 11))
    assert [pair["steps"][key] for key in ("difference", "difference_ci95", "adjusted_p_value")] == [-10, None, None]
    assert (pair["differs_in"], pair["adjusted_p_value"]) == (["success"], pytest.approx(2 / 2**6))
    assert "a test needs 6 distinct pairs" in words(pair)


def test_the_verdict_says_when_no_result_could_have_shown_a_difference(compared):
    pair = compared(Log([50] * 5, 1.0), Log([9] * 5, 0.0, success=False))
    assert (pair["differs_in"], "it takes at least 6 distinct pairs" in words(pair)) == ([], True)


def test_the_verdict_allows_for_several_tests_and_the_rates_own_p_value_does_not(compared):
    pair = compared(Log([50] * 6, 1.0, success=False), Log([50] * 6, 1.0))
    assert (pair["p_value"], pair["adjusted_p_value"]) == pytest.approx((1 / 32, 1 / 16))
    assert (pair["differs_in"], pair["steps"]) == ([], None)
    assert "No difference is shown in success rate or reward." in words(pair)


@pytest.mark.parametrize(("factor", "differing"), [(1 + 1e-7, []), (1.001, ["reward"])])
def test_rounding_is_no_difference_in_reward(compared, factor, differing):
    reward = np.linspace(10, 20, 30)
    assert compared(Log(50, reward), Log(50, reward * factor))["differs_in"] == differing


def test_a_reward_that_is_not_finite_is_left_out_and_said(compared):
    pair = compared(Log(50, [math.nan, -math.inf, *[1.0] * 8]), Log([50] * 10, 2.0))
    assert (pair["reward"]["pairs"], pair["reward"]["difference"]) == (8, 1)
    assert "leaves out 2 of 10" in words(pair)


def test_false_alarms_over_three_measures_stay_within_one_in_twenty(compared):
    """Two runs of one skewed process, from shared starts that repeat."""
    generator = np.random.default_rng(0)
    trials = 1000

    def run(difficulty, starts):
        steps = np.ceil(difficulty + generator.lognormal(0, 1, len(difficulty))).astype(int)
        reward = generator.exponential(difficulty)
        success = generator.random(len(difficulty)) < 0.8
        return Log(steps[starts], reward[starts], success[starts], fingerprint=starts.astype(str))

    alarms = unadjusted = misses = 0
    for _ in range(trials):
        difficulty = generator.uniform(5, 10, 25)
        starts = generator.integers(25, size=60)
        pair = compared(run(difficulty, starts), run(difficulty, starts))
        alarms += bool(pair["differs_in"])
        unadjusted += any((test["p_value"] or 1) < 0.05 for test in (pair, pair["steps"], pair["reward"]))
        low, high = pair["reward"]["difference_ci95"]
        misses += not low <= 0 <= high
    assert 0.015 < alarms / trials <= 0.05 < unadjusted / trials
    assert 0.03 < misses / trials < 0.07


def test_a_quicker_policy_in_the_summary_the_json_and_the_page(scratch):
    reward = "dense_reward: [{predicate: distance_neg, body_a: $tool, body_b: block}]\n"
    block = "objects: {block: {shape: sphere, size: [0.02], position: [0.5, 0.5, 0.02]}}\n"
    source = "def slow(o): return {'base_yaw': o['base_yaw'] + 0.1}\ndef quick(o): return {'base_yaw': 1.0}\n"
    write(scratch, {"t.yaml": TURN + block + reward, "mine.py": source})
    policies = ["--policy", "mine:slow", "--policy", "mine:quick"]
    result = printed("compare", "t.yaml", *policies, "--episodes", 10, "--failure-videos", 0, "--out", "o")
    [pair] = result["pairs"]
    first, second = result["runs"]
    assert (pair["both"], pair["differs_in"], pair["steps"]["p_value"]) == (10, ["steps", "reward"], 2 / 2**10)
    for name in ("steps", "reward"):
        assert pair[name]["difference"] == pytest.approx(second[f"avg_{name}"] - first[f"avg_{name}"])
    share = 100 * (1 - second["avg_steps"] / first["avg_steps"])
    page = Path("o/report.html").read_text()
    for text in (command("report", "o").stdout, page):
        assert f"mine:quick takes {share:.1f}% fewer steps to succeed and collects more reward." in text
        assert "the difference in length alone may explain it" in text
    assert (page.count('class="differs"'), page.count('class="spread"')) == (2, 2)


def test_after_an_error_only_the_episodes_that_both_finished_are_compared(scratch):
    source = """
        class Frail:
            episodes = 0
            def reset(self, seed=None):
                self.episodes += 1
            def __call__(self, observation):
                return {"base_yaw": 1.0 if self.episodes <= 7 else float("nan")}
        frail = Frail()
        def slow(o): return {"base_yaw": o["base_yaw"] + 0.1}
    """
    write(scratch, {"t.yaml": TURN, "mine.py": source})
    policies = ["--policy", "mine:slow", "--policy", "mine:frail"]
    assert command("compare", "t.yaml", *policies, "--episodes", 10, "--out", "o").returncode == 1
    result = printed("report", "o")
    [pair] = result["pairs"]
    assert [run["episodes_completed"] for run in result["runs"]] == [10, 7]
    assert (pair["steps"]["pairs"], pair["steps"]["p_value"], pair["reward"]) == (7, 2 / 2**7, None)
