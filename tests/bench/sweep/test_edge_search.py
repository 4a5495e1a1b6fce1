"""The search and its interval, on simulated policies whose edges are known."""

import math

import numpy as np
import pytest
from scipy import optimize, stats
from simulated_policies import covers, logistic, simulate, with_dip

from strands_robots.sweep.levels import FEWEST_SUCCESSES, Level, Side, first_look, side_of
from strands_robots.sweep.search import Search, _falling
from strands_robots.sweep.spans import Span

LOG = Span(1, 100, log=True)
LINEAR = Span(0, 50)
TRIALS = 200
CURVES = {
    "shallow": lambda edge: logistic(edge, 1.5),
    "steep": lambda edge: logistic(edge, 40),
    "recovering": lambda edge: with_dip(edge, 12, 4),
}


def searched(span, succeeds, episodes=40):
    """A policy with no chance in it."""
    return simulate(span, lambda value: float(succeeds(value)), np.random.default_rng(0), episodes=episodes)


@pytest.mark.parametrize("shape", CURVES)
@pytest.mark.parametrize(
    ("span", "rate", "pairing"), [(LOG, 1, 1), (LINEAR, 1, 0), (LINEAR, 0.7, 0.7), (LOG, 0.7, 0), (LOG, 0.35, 0.5)]
)
def test_the_interval_holds_the_true_edge(shape, span, rate, pairing):
    rng = np.random.default_rng(1)
    held = []
    errors = []
    widths = []
    for truth in np.exp(rng.uniform(math.log(4), math.log(20), TRIALS)):
        if trial := simulate(span, CURVES[shape](truth), rng, rate=rate, pairing=pairing):
            edge = trial.search.edge()
            held.append(covers(span, edge, truth))
            errors.append(abs(math.log(edge.value / truth)) if edge.value else math.inf)
            widths.append(edge.far / edge.near if edge.far and edge.near else math.inf)
    assert len(held) > 0.95 * TRIALS
    assert np.mean(held) >= 0.95
    assert np.median(errors) < (0.4 if shape == "shallow" else 0.1)
    if rate > 0.5:
        assert np.median(widths) < (12 if shape == "shallow" else 1.5)


@pytest.mark.parametrize(("rate", "pairing"), [(1, 0), (0.6, 0), (0.6, 1)])
def test_a_rate_just_above_half_is_seldom_shown_to_have_halved(rate, pairing):
    """The worst case: every level is another chance of a false alarm."""
    rng = np.random.default_rng(2)
    edges = [simulate(LOG, lambda _: 0.55, rng, rate=rate, pairing=pairing).search.edge() for _ in range(400)]
    assert np.mean([edge.far is not None for edge in edges]) <= 0.05


@pytest.mark.parametrize(
    ("span", "truth"),
    [
        (Span(1, 0.001, log=True), 0.0163),
        (Span(0.03, 30, log=True), 1.84),
        (Span(0, 100), 0.37),
        (Span(1, 0), 0.0163),
        (Span(1000, 1001), 1000.4),
    ],
)
def test_a_sharp_edge_is_bracketed_closely_and_cheaply(span, truth):
    trial = searched(span, lambda value: span.share(value) < span.share(truth))
    edge = trial.search.edge()
    assert covers(span, edge, truth)
    assert edge.value == pytest.approx(truth, rel=0.03)
    assert edge.value - span.nominal == pytest.approx(truth - span.nominal, rel=0.03)
    assert trial.episodes == 12 * len(trial.search.levels) <= 5 * 40


def test_no_edge_costs_four_short_levels():
    trial = searched(LOG, lambda _: True)
    assert (trial.search.edge(), trial.episodes) == ((None, 100, None), 48)


@pytest.mark.parametrize(("step", "limit", "truth"), [(1, 8, 3), (1, 1, 1), (0.002, 0.5, 0.002), (0.002, 0.5, 0.146)])
def test_a_stepped_factor_halves_at_one_of_its_own_values(step, limit, truth):
    trial = searched(Span(0, limit, step=step), lambda value: value < truth)
    assert all(level.value / step == pytest.approx(round(level.value / step)) for level in trial.search.levels)
    edge = trial.search.edge()
    assert edge.near < truth <= edge.far
    assert edge.value == pytest.approx(truth, rel=0.03)


def test_with_a_perfect_nominal_run_a_verdict_is_the_sign_tests():
    for episodes in (FEWEST_SUCCESSES, 12, 40, 100):
        for successes in range(episodes + 1):
            side = side_of("S" * episodes, "S" * successes + "." * (episodes - successes))
            p_value = stats.binomtest(successes, episodes).pvalue / 2
            assert p_value < 0.025 if side is not Side.UNDECIDED else p_value > 0.015
            assert side is not (Side.BELOW if 2 * successes > episodes else Side.ABOVE)
    fewer = FEWEST_SUCCESSES - 1
    assert side_of("S" * fewer, "." * fewer) is Side.UNDECIDED


def test_the_first_look_grows_as_nominal_successes_get_rare():
    nominals = ("S" * 40, "S." * 20, "R" * 5 + "S" * 35, "S..." * 10)
    assert list(map(first_look, nominals)) == [12, 23, 17, 40]


def test_episodes_that_diverged_decide_nothing():
    nominal = "S" * 10
    assert [side_of(nominal, outcomes) for outcomes in ("." * 10, "DD" + "." * 8, "DD" + "S" * 8)] == [
        Side.BELOW,
        Side.UNDECIDED,
        Side.UNDECIDED,
    ]


@pytest.mark.parametrize(("breaks_at", "expected"), [(math.inf, None), (15, 15)])
def test_a_level_that_cannot_run_is_no_edge_and_hides_none(breaks_at, expected):
    levels = {}
    while step := (search := Search(LOG, "S" * 40, levels.values())).next_step():
        outcomes = ("S" if step.value < breaks_at else ".") * step.episodes
        levels[step.value] = Level(step.value, "DDD", error="x") if step.value > 20 else Level(step.value, outcomes)
    assert search.edge().value == (expected and pytest.approx(expected, rel=0.03))
    assert (search.obstacle and search.obstacle.value) == (None if expected else pytest.approx(20, rel=0.06))


def test_the_falling_fit_is_scipys():
    rng = np.random.default_rng(3)
    values = rng.random(9)
    weights = rng.integers(1, 40, 9)
    expected = optimize.isotonic_regression(values, weights=weights, increasing=False).x
    np.testing.assert_allclose(_falling(list(values), list(weights)), expected)
