"""The anytime-valid interval and test, against closed forms, exact recursions and seeded simulation."""

import functools
import math

import numpy as np
import pytest
from scipy import optimize, special

from strands_robots.evaluation.paired import exact_p_value
from strands_robots.evaluation.sequential import DIFFERENCE, BoundedMean, looks


def differences(only_first, only_second, ties=0):
    return [-1] * only_first + [1] * only_second + [0] * ties


@functools.cache
def p_value(only_first, only_second):
    return BoundedMean(differences(only_first, only_second), DIFFERENCE).p_value()


def log_jeffreys_ratio(successes, n, rate):
    mixture = special.betaln(successes + 0.5, n - successes + 0.5) - special.betaln(0.5, 0.5)
    return mixture - successes * math.log(rate) - (n - successes) * math.log1p(-rate)


def first_decision(first, second, counts, test=p_value):
    """After how many episodes the test first says that two runs differ, or None."""
    only_first = np.cumsum(first & ~second).tolist()
    only_second = np.cumsum(second & ~first).tolist()
    return next((n for n in counts if test(only_first[n - 1], only_second[n - 1]) < 0.05), None)


@pytest.mark.parametrize(("successes", "n"), [(1, 3), (17, 20), (45, 100), (2990, 3000), (300_000, 1_000_000)])
def test_a_rates_interval_is_the_beta_binomial_mixtures(successes, n):
    def excess(rate):
        return log_jeffreys_ratio(successes, n, rate) - math.log(20)

    expected = [optimize.brentq(excess, successes / n, bound) for bound in (1e-12, 1 - 1e-12)]
    assert BoundedMean([1] * successes + [0] * (n - successes)).interval() == pytest.approx(expected, abs=2e-6)


def test_an_interval_reaches_a_bound_only_when_every_sample_is_there():
    low, high = BoundedMean([True] * 30).interval()
    assert high == 1
    assert log_jeffreys_ratio(30, 30, low) == pytest.approx(math.log(20))
    assert BoundedMean([False] * 30).interval() == pytest.approx([0, 1 - low])
    assert BoundedMean([], DIFFERENCE).interval() == [-1, 1]
    assert BoundedMean([], DIFFERENCE).p_value() == 1


@pytest.mark.parametrize(("only_first", "only_second"), [(0, 6), (0, 7), (3, 15), (15, 3), (40, 60), (40, 80)])
def test_the_paired_test_ignores_ties_and_agrees_with_its_interval(only_first, only_second):
    mean = BoundedMean(differences(only_first, only_second, ties=50), DIFFERENCE)
    expected = min(1, math.exp(-log_jeffreys_ratio(only_second, only_first + only_second, 0.5)))
    low, high = mean.interval()
    assert mean.p_value() == pytest.approx(expected)
    assert (mean.p_value() < 0.05) == (not low < 0 < high)


def test_a_look_after_every_episode_gives_at_most_five_percent_of_false_alarms():
    """The same looks with the fixed-size test give far more, so this simulation can tell."""
    generator = np.random.default_rng(0)
    runs = generator.random((1000, 2, 200)) < 0.6
    every = range(1, 201)
    ours = np.mean([first_decision(*run, every) is not None for run in runs])
    fixed = np.mean([first_decision(*run, every, functools.cache(exact_p_value)) is not None for run in runs[:200]])
    assert ours <= 0.05
    assert fixed > 0.1


def test_ninety_percent_is_told_from_sixty_in_under_half_of_two_hundred_episodes():
    generator = np.random.default_rng(1)
    runs = generator.random((1000, 2, 200)) < [[0.9], [0.6]]
    stops = np.array([first_decision(*run, looks(200)) or math.inf for run in runs])
    assert np.mean(stops < 100) > 0.9
    assert np.minimum(stops, 200).mean() < 100


@pytest.mark.parametrize("chances", [(0.05, 0.9, 0.05), (0.3, 0.1, 0.6), (0.0, 0.8, 0.2)])
def test_a_differences_interval_holds_the_truth_at_every_look(chances):
    generator = np.random.default_rng(2)
    truth = chances[2] - chances[0]
    runs = generator.choice([-1, 0, 1], size=(300, 200), p=chances).tolist()
    missed = [any(BoundedMean(run[:n], DIFFERENCE).p_value(truth) < 0.05 for n in looks(200)) for run in runs]
    assert np.mean(missed) <= 0.05


def test_a_sample_out_of_bounds_is_refused():
    with pytest.raises(ValueError, match="sample"):
        BoundedMean([0, -1])


def test_looks_rise_to_the_most_in_few_rounds():
    assert list(looks(5)) == [5]
    assert list(looks(200)) == [16, 32, 48, 64, 80, 96, 112, 128, 160, 192, 200]
    assert len(list(looks(1_000_000))) < 60
