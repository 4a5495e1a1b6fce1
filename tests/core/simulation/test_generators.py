"""Instances of a policy take turns with the global random generators."""

import random

import numpy as np
import pytest

from strands_robots.simulation.seeds import Generators, borrowed_generators, seed_globals

# ruff: noqa: NPY002
TURNS = [
    lambda: None,
    np.random.normal,  # it leaves the second of a pair over
    lambda: None,
    np.random.normal,  # it takes that, and moves no bit generator
    np.random.normal,
    np.random.random,
    np.random.normal,
    lambda: np.random.random(312).sum(),  # it comes back to the same position, in another key
    np.random.random,
    lambda: np.random.seed(7),
    lambda: np.random.Generator(np.random.get_bit_generator()).random(),
    lambda: random.gauss(0, 1),
    lambda: random.gauss(0, 1),
    np.random.normal,
]


@pytest.fixture(params=[np.random.MT19937, np.random.PCG64])
def _bit_generator(request):
    original = np.random.get_bit_generator()
    np.random.set_bit_generator(request.param(0))
    yield
    np.random.set_bit_generator(original)


@pytest.mark.usefixtures("_bit_generator")
def test_each_draws_what_it_would_alone():
    def alone(seed):
        seed_globals(seed)
        return [turn() for turn in TURNS]

    drawn = {1: [], 2: []}
    with borrowed_generators(0):
        own = {}
        for seed in drawn:
            seed_globals(seed)
            own[seed] = Generators()
        for turn in TURNS:
            for seed, generators in own.items():
                generators.restore()
                drawn[seed].append(turn())
                generators.save()
        assert drawn == {seed: alone(seed) for seed in drawn}
