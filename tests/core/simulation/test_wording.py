"""The variation `wording`."""

import numpy as np
import pytest

from helpers import refused
from strands_robots.policies import BatchPolicy, Policy
from strands_robots.simulation import DeclarativeBenchmark, Robot, register_benchmark, unwrap
from strands_robots.simulation.variations import parse_variations

WORDINGS = ["Wave.", "Say hello.", "Greet me."]
SPEC = {"name": "wave", "default_robot": "demo_arm", "max_steps": 3, "instruction": WORDINGS[0]}
INTERFACE = {"name": "told", "instruction_key": "prompt"}


class Listener(Policy):
    """Notes by seed what it is told, in the argument and in the observation."""

    provider_name = "listener"

    def __init__(self, heard):
        self.heard = heard

    def clone(self):
        return type(self)(self.heard)

    def set_robot_state_keys(self, keys):
        pass

    def reset(self, seed=None):
        self.seed = seed

    def get_actions(self, observation_dict, instruction, **kwargs):
        self.heard.setdefault(self.seed, set()).update([instruction, observation_dict.get("prompt", instruction)])
        return [{"base_yaw": 0.0}] * 2


class ListenersInBatch(BatchPolicy):
    keys = ("base_yaw",)

    def __init__(self, heard):
        self.heard = heard
        self.seeds = {}

    def reset(self, env, seed):
        self.seeds[env] = seed

    def get_actions(self, observations, envs, instruction, **kwargs):
        for env, prompt in zip(envs.tolist(), observations.get("prompt", [instruction] * len(envs)), strict=True):
            self.heard.setdefault(self.seeds[env], set()).update([instruction, prompt])
        return np.zeros((len(envs), 2, 1))


class BatchedListener(Listener):
    def batched(self, num_envs):
        return ListenersInBatch(self.heard)


@pytest.fixture
def arm():
    register_benchmark("wave", DeclarativeBenchmark(SPEC | {"wordings": WORDINGS[1:]}))
    with Robot("demo_arm") as sim:
        yield sim


@pytest.mark.parametrize("interface", [None, INTERFACE])
@pytest.mark.parametrize(
    ("kind", "options"),
    [
        (Listener, {"num_envs": 1}),
        (Listener, {"num_envs": 3}),
        (BatchedListener, {"num_envs": 5}),
    ],
)
def test_each_episode_is_told_its_own_wording(arm, kind, options, interface):
    heard = {}
    options = options | {"n_episodes": 12, "seed": 0, "vary": {"wording": "any"}, "interface": interface}
    report = unwrap(arm.evaluate_benchmark("wave", policy_object=kind(heard), **options))
    assert report["num_envs"] == options.get("num_envs", 1)
    assert report["vary"] == {"wording": [0, 2]}
    assert {record["instruction"] for record in report["episodes"]} == set(WORDINGS)
    for record in report["episodes"]:
        assert heard[record["seed"]] == {record["instruction"]} == {WORDINGS[record["variations"]["wording"]]}


def test_an_observer_hears_it_and_the_next_call_does_not(arm):
    events = []
    unwrap(arm.evaluate_benchmark("wave", vary={"wording": 2}, observer=events.append))
    [record] = unwrap(arm.evaluate_benchmark("wave", observer=events.append))["episodes"]
    assert [event.instruction for event in events if hasattr(event, "instruction")] == [WORDINGS[2], WORDINGS[0]]
    assert "instruction" not in record


def test_any_is_a_word_of_the_command_line_and_of_a_spec(arm):
    assert parse_variations(["wording=any"]) == {"wording": "any"}
    with pytest.raises(ValueError, match="light"):
        parse_variations(["light=any"])
    register_benchmark("any", DeclarativeBenchmark(SPEC | {"wordings": ["Hi."], "vary": {"wording": "any"}}))
    assert unwrap(arm.evaluate_benchmark("any"))["vary"] == {"wording": [0, 1]}


def test_what_cannot_be_said_is_refused(arm):
    refused(arm.evaluate_benchmark("wave", vary={"wording": 1}, instruction="Stop."), "instruction", "not both")
    refused(arm.evaluate_benchmark("wave", vary={"wording": 3}), "from 0 to 2")
    refused(arm.eval_policy(vary={"wording": "any"}), "wording cannot be varied", "lists wordings")
