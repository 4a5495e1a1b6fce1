"""The mean over a suite's tasks: its interval and its test, against known answers and seeded simulation."""

import itertools

import numpy as np
import pytest
from scipy import stats

from strands_robots.evaluation import means
from strands_robots.evaluation.samples import Sample
from strands_robots.evaluation.sequential import DIFFERENCE, RATE

RATES = ([0.5] * 10, [0.97] * 10, [0.05] * 10, np.linspace(0, 1, 10), [0.9, 0.6])


def tasks(outcomes):
    return [{i: Sample(float(value), 1) for i, value in enumerate(row)} for row in outcomes]


def draws(generator, count, episodes, shared):
    """Each task's luck in each episode. On a share of the seeds, all tasks have the same."""
    own = generator.random((count, episodes))
    return np.where(generator.random(episodes) < shared, generator.random(episodes), own)


def coverage(rates, episodes, shared, trials=1000):
    generator = np.random.default_rng(0)
    rates = np.array(rates)
    outcomes = (draws(generator, len(rates), episodes, shared) < rates[:, None] for _ in range(trials))
    ends = np.array([means.interval(tasks(own.tolist()), RATE) for own in outcomes])
    return np.mean((ends[:, 0] <= rates.mean()) & (rates.mean() <= ends[:, 1]))


@pytest.mark.parametrize("successes", [0, 3, 20])
@pytest.mark.parametrize("copies", [1, 5])
def test_one_task_or_copies_of_it_have_wilsons_interval(successes, copies):
    outcomes = [[1] * successes + [0] * (20 - successes)] * copies
    expected = stats.binomtest(successes, 20).proportion_ci(method="wilson")
    assert means.interval(tasks(outcomes), RATE) == pytest.approx(list(expected))


def test_it_does_not_collapse_where_every_task_is_at_a_bound():
    low, high = means.interval(tasks([[1] * 50, [0] * 50]), RATE)
    assert (low, high) == pytest.approx((0.5 - 0.0357, 0.5 + 0.0357), abs=1e-4)  # half of Wilson's for 0 of 50
    assert means.interval(tasks([[0] * 50] * 3), DIFFERENCE) == pytest.approx([-0.0713, 0.0713], abs=1e-4)


def test_independent_tasks_narrow_it():
    outcomes = np.random.default_rng(0).random((10, 200)) < 0.5
    low, high = means.interval(tasks(outcomes), RATE)
    assert 2 * 1.96 * 0.5 / np.sqrt(2000) < high - low < 0.06  # one task's is 0.137


def test_each_task_weighs_the_same_and_copies_count_once():
    many = tasks([[1] * 400])[0]
    one = {0: Sample(0.0, 400)}
    assert means.mean([many, {0: Sample(0.0, 1), 1: Sample(1.0, 3)}]) == 0.875
    assert means.interval([many, one], RATE)[1] > 0.75


def test_it_covers_the_true_mean_however_much_the_tasks_share():
    """Where they share everything it is Wilson's interval, whose own coverage dips to 91% at 10 episodes."""
    covered = [coverage(*case) for case in itertools.product(RATES, (10, 50), (0, 0.5, 1))]
    assert np.mean(covered) >= 0.95
    assert min(covered) >= 0.9


def test_the_test_keeps_its_level_where_tasks_share_their_luck_and_finds_a_difference():
    generator = np.random.default_rng(1)

    def changes(gain):
        first, second = (draws(generator, 8, 12, shared=0.8) for _ in range(2))
        return tasks(((second < 0.3 + gain).astype(int) - (first < 0.3)).tolist())

    alike = [changes(0) for _ in range(400)]
    assert np.mean([means.p_value(own) < 0.05 for own in alike]) <= 0.05
    assert np.mean([not low < 0 < high for low, high in (means.interval(own, DIFFERENCE) for own in alike)]) <= 0.06
    assert np.mean([means.p_value(changes(0.6)) < 0.05 for _ in range(50)]) > 0.6
    assert means.p_value(tasks([[1] * 5] * 8)) is None
