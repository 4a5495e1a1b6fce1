"""No episode can change another, and an evaluation leaves its caller's generators alone."""

import asyncio
import functools
import random
import threading
import typing

import numpy as np
import pytest

from helpers import TURN, printed, refused, write
from strands_robots.policies import BatchPolicy, Policy, register_policy
from strands_robots.simulation import Robot, result_text, unwrap

TURNED = {"predicate": "joint_above", "joint": "base_yaw", "value": 0.3}


def evaluate(**options):
    return Robot("demo_arm").eval_policy(
        **{"success_when": TURNED, "n_episodes": 6, "max_steps": 40, "seed": 0} | options
    )


class Ramp(Policy):
    """Reaches 0.08 rad in an episode, and more only if other episodes add to its memory."""

    provider_name = "ramp"
    requires_images = False
    seen: typing.ClassVar = []

    def __init__(self, memory):
        self.memory = memory
        self.seen.append(memory)

    def set_robot_state_keys(self, keys):
        pass

    def reset(self, seed=None):
        self.memory["steps"].clear()

    def get_actions(self, observation, instruction, **goal):
        self.memory["steps"].append(0)
        return [{"base_yaw": 0.002 * len(self.memory["steps"])}]


@pytest.fixture(autouse=True)
def _ramp():
    Ramp.seen.clear()
    register_policy("ramp", lambda: Ramp)


def test_by_default_one_instance_runs_one_episode_at_a_time_and_the_summary_says_how_to_go_faster():
    result = evaluate(policy_provider="ramp", policy_config={"memory": {"steps": []}})
    assert (unwrap(result)["n_success"], unwrap(result)["evaluation_path"], len(Ramp.seen)) == (0, "sequential", 1)
    assert all(word in result_text(result) for word in ("batched", "clone", "num_envs"))


def test_with_num_envs_each_instance_has_its_own_options():
    memory = {"steps": []}
    report = unwrap(evaluate(policy_provider="ramp", policy_config={"memory": memory}, num_envs=6))
    assert (report["n_success"], report["num_envs"], memory) == (0, 6, {"steps": []})
    assert len({id(own["steps"]) for own in Ramp.seen}) == 6


def closure():
    calls = []
    return lambda: calls.append(0)


@pytest.mark.parametrize(
    "part", [threading.Lock(), closure(), [].append, functools.partial(closure()), iter(x for x in [])]
)
def test_an_option_that_cannot_be_copied_is_refused_before_anything_is_built(part):
    config = {"memory": {"steps": [], "deep": [(part,)]}}
    refused(evaluate(policy_provider="ramp", policy_config=config, num_envs=3), "'memory'", "cannot be copied")
    assert Ramp.seen == []
    assert unwrap(evaluate(policy_provider="ramp", policy_config=config))["n_success"] == 0


def test_a_clone_that_is_the_same_object_is_refused():
    class Same(Ramp):
        def clone(self):
            return self

    refused(evaluate(policy_object=Same({"steps": []})), "new instance")


class Follower(Ramp):
    def get_actions(self, observation, instruction, waypoints):
        self.memory["steps"].append(len(waypoints))
        self.seen.append(len(waypoints)) if len(self.memory["steps"]) == 1 else None
        waypoints.clear()
        return [{"base_yaw": 0.0}]


class ClonedFollower(Follower):
    def clone(self):
        return ClonedFollower({"steps": []})


class BatchedFollower(Follower):
    def batched(self, num_envs):
        class Batch(BatchPolicy):
            keys = ("base_yaw",)

            def get_actions(self, observations, envs, instruction, waypoints):
                Ramp.seen.extend([len(waypoints)] * len(envs))
                waypoints.clear()
                count = len(envs)
                envs[:] = 0
                return np.zeros((count, 1, 1))

        return Batch()


@pytest.mark.parametrize("kind", [Follower, ClonedFollower, BatchedFollower])
def test_a_policy_that_uses_up_its_goal_gets_a_whole_one_in_each_episode(kind):
    goal = {"waypoints": [1, 2, 3]}
    unwrap(evaluate(policy_object=kind({"steps": []}), policy_kwargs=goal, max_steps=1, n_episodes=40))
    assert ([n for n in Ramp.seen if isinstance(n, int)], goal) == ([3] * 40, {"waypoints": [1, 2, 3]})


def test_a_policy_cannot_change_the_robot_through_what_it_is_handed():
    class Meddler(Ramp):
        def set_sim_context(self, model, namespace):
            model.actuator_gainprm[:] = 0

        def bind_robot(self, robot):
            robot.actuators[0].weights.clear()

        def get_actions(self, observation, instruction):
            return [{"base_yaw": 1.0}]

    sim = Robot("demo_arm")
    assert unwrap(sim.eval_policy(policy_object=Meddler({"steps": []}), success_when=TURNED))["n_success"] == 1
    assert sim.describe_robot("demo_arm").actuators[0].weights


class Counter:
    def __init__(self):
        self.t = 0

    def act(self, observation, gain=0.002):
        self.t += 1
        return {"base_yaw": gain * self.t}

    __call__ = act


class NoSeed(Counter):
    def reset(self):
        self.t = 0


class OtherArgument(Counter):
    def reset(self, dones=None):
        assert dones is None
        self.t = 0


class Async(Counter):
    async def reset(self, *, seed):
        await asyncio.sleep(0)
        self.t = 0


class SubclassWithNoSeed(Ramp):
    def reset(self):
        self.memory["steps"].clear()


def decorated(function):
    return functools.wraps(function)(lambda observation: function(observation))


@pytest.mark.parametrize(
    "make",
    [
        NoSeed,
        OtherArgument,
        Async,
        lambda: NoSeed().act,
        lambda: functools.partial(NoSeed().act, gain=0.002),
        lambda: decorated(NoSeed().act),
        lambda: SubclassWithNoSeed({"steps": []}),
    ],
)
def test_any_policy_with_a_reset_is_reset(make):
    assert unwrap(evaluate(policy_object=make()))["n_success"] == 0


def test_that_test_would_fail_with_no_reset_and_a_reset_that_needs_more_is_refused():
    class Needy(Counter):
        def reset(self, env_ids):
            pass

    assert unwrap(evaluate(policy_object=Counter()))["n_success"] > 0
    refused(evaluate(policy_object=Needy()), "reset(env_ids)")


def test_a_plain_class_runs_side_by_side_when_asked(scratch):
    source = """
        class Mine:
            def __init__(self, memory): self.memory = memory
            def reset(self): self.memory.clear()
            def __call__(self, observation):
                self.memory.append(0)
                return {"base_yaw": 0.002 * len(self.memory)}
    """
    write(scratch, {"t.yaml": TURN, "mine.py": source})
    alone, together = (
        printed("eval", "t.yaml", "--policy", "mine:Mine:memory=[]", *n) for n in ([], ["--num-envs", 10])
    )
    assert (alone["num_envs"], together["num_envs"], together["episodes"]) == (1, 10, alone["episodes"])


def draws():
    return random.random(), np.random.standard_normal()  # noqa: NPY002


def seed_all():
    random.seed(3)
    np.random.seed(3)  # noqa: NPY002
    np.random.standard_normal()  # noqa: NPY002 (it keeps a second value for the next call)


def noisy(observation):
    return {"base_yaw": sum(draws()) / 10}


def background(sim):
    unwrap(sim.start_policy(policy_object=noisy, n_steps=5, seed=1, fast_mode=True))
    while sim.policy_result("demo_arm") is None:
        threading.Event().wait(0.01)


@pytest.mark.parametrize(
    "call",
    [
        lambda sim: sim.run_policy(policy_object=noisy, n_steps=5, seed=1, fast_mode=True),
        lambda sim: sim.evaluate_benchmark("reach", policy_provider="scripted", n_episodes=3, seed=1),
        lambda sim: sim.eval_policy(policy_object=lambda _: 1 / 0, seed=1),
        lambda sim: sim.eval_policy(policy_provider="no such policy", seed=1),
        background,
    ],
)
def test_the_callers_generators_go_on_as_they_would_have(call):
    seed_all()
    expected = draws()
    seed_all()
    call(Robot("demo_arm"))
    assert draws() == expected


@pytest.mark.needs("torch")
def test_so_do_torchs_and_its_settings(monkeypatch):
    import torch

    monkeypatch.setattr(torch.backends.cudnn, "benchmark", True)
    expected = torch.rand(3, generator=torch.Generator().manual_seed(5))
    torch.manual_seed(5)
    unwrap(evaluate(policy_object=lambda _: {"base_yaw": torch.rand(1).item()}))
    assert (torch.rand(3).tolist(), torch.backends.cudnn.benchmark) == (expected.tolist(), True)
