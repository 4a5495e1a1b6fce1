"""Episodes that run side by side give the records that they give alone."""

import functools
import os
import random
import threading

import numpy as np
import pytest

from helpers import Slider, refused
from strands_robots.policies import MockPolicy, PDGains, Policy, register_policy
from strands_robots.simulation import DeclarativeBenchmark, Robot, register_benchmark, register_predicate, unwrap

TURNED = {"predicate": "joint_above", "joint": "base_yaw", "value": 0.3}
WANDER = {
    "name": "wander",
    "default_robot": "demo_arm",
    "max_steps": 60,
    "start": {"keyframe": "home", "joint_noise": 0.2},
    "success": TURNED | {"value": 0.15},
    "hold_steps": 3,
    "failure": {"predicate": "joint_below", "joint": "base_yaw", "value": -0.15},
    "dense_reward": [
        {
            "predicate": "staged_reward",
            "stages": [
                {"reward": {"predicate": "constant", "value": 1}, "advance_when": TURNED | {"value": 0}, "bonus": 5},
                {"reward": {"predicate": "joint_progress", "joint": "base_yaw", "target": 1}},
            ],
        }
    ],
}


class Drunk(Policy):
    """It has a queue of its own, reads its observation, and draws from the global generators."""

    provider_name = "drunk"
    requires_images = False

    def __init__(self, breaks_above=None):
        self.bias = random.uniform(-0.01, 0.01)
        self.limit = breaks_above

    def set_robot_state_keys(self, robot_state_keys): ...

    def reset(self, seed=None):
        self.queue = [random.uniform(-0.05, 0.05) for _ in range(100)]

    def get_actions(self, observation_dict, instruction, **goal):
        yaw = observation_dict["base_yaw"]
        if self.limit is not None and yaw > self.limit:
            raise RuntimeError("too far")
        return [{"base_yaw": yaw + self.bias + self.queue.pop() + np.random.normal(0, 0.05)}] * random.randint(0, 3)  # noqa: NPY002


@pytest.fixture(autouse=True)
def _registered():
    register_policy("drunk", lambda: Drunk)
    register_benchmark("wander", DeclarativeBenchmark.from_dict(WANDER))


def evaluate(sim, task, policy, num_envs, **options):
    """The records, each episode's trace, and the state in which the world is left."""
    traces = {}
    hook = {"on_episode": lambda record, trace: traces.update({record["episode"]: (*trace[:3], trace[3].tolist())})}
    report = unwrap(sim.evaluate_benchmark(task, None, policy, seed=7, num_envs=num_envs, **hook, **options))
    assert report["num_envs"] == min(num_envs, report["n_episodes"]), report["sequential_reason"]
    return report["episodes"], traces, (sim.get_observation(skip_images=True), sim.sim_time)


@pytest.mark.parametrize(
    ("task", "policy", "options"),
    [
        ("pick_cube", "scripted", {}),
        ("pick_cube", "mock", {}),
        ("wander", "mock", {"action_horizon": 3}),
        ("wander", "drunk", {}),
        ("wander", "drunk", {"control_frequency": 30}),
        ("wander", "hold", {}),
    ],
)
def test_records_do_not_depend_on_the_batch(task, policy, options):
    alone, three, many = (evaluate(Robot("demo_arm"), task, policy, n, n_episodes=33, **options) for n in (1, 3, 32))
    assert alone == three == many
    assert len({record["cumulative_reward"] for record in alone[0]}) > 10


def test_noise_parameters_and_images_follow_each_episode():
    class Looking(Drunk):
        requires_images = True

        def get_actions(self, observation_dict, instruction, **goal):
            return {"base_yaw": observation_dict["base_yaw"] + observation_dict["front"].std() / 3000}

    register_policy("looking", lambda: Looking)
    sim = Robot("demo_arm")
    unwrap(sim.add_camera("front", position=[0.9, 0.5, 0.6], target=[0.2, 0, 0.1], width=32, height=24))
    unwrap(sim.set_obs_noise(joint_pos_std=0.01, seed=1))
    unwrap(sim.set_body_properties("palm", mass=2))
    unwrap(sim.set_gravity([0, 3, -9]))
    for policy in ("looking", "hold"):
        assert (
            evaluate(sim, "wander", policy, 1, n_episodes=3)[:2] == evaluate(sim, "wander", policy, 2, n_episodes=3)[:2]
        )


@pytest.mark.parametrize(("backend", "robot"), [("mujoco", "go2"), ("mujoco", "g1"), ("newton", "go2")])
def test_a_network_starts_the_same_and_walks_the_same(real, pretrained, backend, robot):
    task = f"{robot}_walk_forward"
    sim = Robot(real(robot), backend)
    config = {"path": pretrained(robot)}
    alone, together = (evaluate(sim, task, "onnx", n, n_episodes=3, policy_config=config) for n in (1, 2))
    assert [alone[1][i][3][0] for i in range(3)] == [together[1][i][3][0] for i in range(3)]
    assert [r["steps"] for r in together[0]] == pytest.approx([r["steps"] for r in alone[0]], abs=3)
    assert all(record["success"] for record in together[0])


def test_newton_judges_contacts_on_arrays():
    records = evaluate(Robot("demo_arm", "newton"), "pick_cube", "scripted", 2, n_episodes=2)[0]
    assert [record["success"] for record in records] == [True, True]


def test_one_episode_at_a_time_goes_alike_in_an_engine_of_several_environments():
    def run(sim):
        report = unwrap(sim.run_policy(n_steps=20, fast_mode=True))
        return report["saturation_rate"], sim.get_observation(), evaluate(sim, "wander", "drunk", 1, n_episodes=3)

    assert run(Robot("demo_arm", num_envs=3)) == run(Robot("demo_arm"))


def test_any_episode_can_run_alone():
    every = evaluate(Robot("demo_arm"), "wander", "drunk", 4, n_episodes=9)[0]
    assert evaluate(Robot("demo_arm"), "wander", "drunk", 2, episode_indices=[8, 2, 5])[0] == every[2::3]
    refused(Robot("demo_arm").eval_policy(episode_indices=[1, 1]), "once")


def test_an_error_keeps_the_same_earlier_episodes():
    def broken(num_envs):
        config = {"policy_provider": "drunk", "policy_config": {"breaks_above": 0.19}, "num_envs": num_envs}
        facts = refused(Robot("demo_arm").evaluate_benchmark("wander", n_episodes=60, seed=7, **config), "too far")
        return facts["episodes"], facts["error"]

    assert broken(1) == broken(3) == broken(32)
    assert 0 < len(broken(3)[0]) < 60


def test_a_nan_in_a_batch_is_an_error(arm):
    policy = MockPolicy()
    policy.amplitude = float("nan")
    assert refused(arm.eval_policy(policy_object=policy, n_episodes=4), "Episode 0", "finite")["episodes"] == []


def test_divergence_in_a_batch_is_an_error():
    sim = Robot("demo_quadruped", keyframe="home")
    unwrap(sim.set_joint_drives(dict.fromkeys(sim.robot_action_keys("demo_quadruped"), PDGains(1e12, 0, 1e15))))
    facts = refused(sim.eval_policy(n_episodes=4), "diverged")
    assert (facts["evaluation_path"], facts["physics_error"], facts["episodes"]) == ("batched", facts["error"], [])


def test_a_stop_scores_no_episode_after_an_unfinished_one(arm):
    ended = []

    def stop_soon(record, trace):
        ended.append(record["episode"])
        if len(ended) == 6:
            stopper = threading.Thread(target=arm.stop_policy)
            stopper.start()
            stopper.join()

    options = {"n_episodes": 40, "seed": 7, "num_envs": 32, "on_episode": stop_soon}
    report = unwrap(arm.evaluate_benchmark("wander", None, "drunk", **options))
    first_missing = min(set(range(40)) - set(ended))
    assert (report["stopped_early"], report["episodes_completed"], max(ended) > first_missing) == (
        True,
        first_missing,
        True,
    )


class Louder(MockPolicy):
    def get_actions(self, observation_dict, instruction, **goal):
        return {"base_yaw": 1.0}


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({}, None),
        ({"policy_object": MockPolicy()}, None),
        ({"success_fn": "contact"}, None),
        ({"policy_object": Drunk()}, "neither batched nor cloned"),
        ({"policy_object": Louder()}, "neither batched nor cloned"),
        ({"policy_object": lambda observation: {"gripper": 0}}, "neither batched nor cloned"),
        ({"on_frame": lambda *_: None}, "on_frame"),
        ({"observer": lambda event: None}, "observer"),
        ({"success_fn": lambda sim: False}, "Python function"),
        ({"success_when": {"not": {"predicate": "mine"}}}, "Python function"),
        ({"num_envs": 1}, "num_envs is 1"),
    ],
)
def test_the_report_says_which_path_ran(arm, options, reason):
    register_predicate("mine", lambda: lambda sim: True)
    report = unwrap(arm.eval_policy(n_episodes=3, max_steps=5, **options))
    assert (report["evaluation_path"], report["num_envs"]) == (("sequential", 1) if reason else ("batched", 3))
    assert reason in report["sequential_reason"] if reason else report["sequential_reason"] is None


def test_an_engine_that_copies_would_bypass_runs_one_at_a_time(arm):
    class Own(type(arm)):
        @functools.wraps(type(arm).get_observation)
        def get_observation(self, robot_name=None, *, skip_images=False):
            return super().get_observation(robot_name, skip_images=True)

    for sim, reason in ((Own(), "its own get_observation"), (Slider(), "no batch")):
        sim.create_world()
        sim.add_robot("demo_arm")
        assert reason in unwrap(sim.eval_policy(n_episodes=2, max_steps=2))["sequential_reason"]


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="this system cannot pin a process")
def test_a_job_that_is_lent_one_core_steps_on_one_thread():
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, [min(cores)])
    try:
        with Robot("demo_arm", num_envs=8) as sim:
            assert sim._world.built().physics._batch.nthread == 1
    finally:
        os.sched_setaffinity(0, cores)


@pytest.mark.parametrize("num_envs", [None, 3])
def test_a_policy_object_among_a_providers_options_is_never_shared(num_envs):
    """As when a wrapper, such as the shield, takes one."""

    class Wrapper(Drunk):
        def __init__(self, parts):
            [self.inner] = parts["policies"]

        def reset(self, seed=None):
            self.inner.reset(seed)

        def get_actions(self, observation_dict, instruction, **goal):
            return self.inner.get_actions(observation_dict, instruction)

    register_policy("wrapper", lambda: Wrapper)
    sim = Robot("demo_arm")
    config = {"parts": {"policies": [Drunk()]}}
    alone, default = (
        unwrap(sim.evaluate_benchmark("wander", None, "wrapper", config, n_episodes=3, seed=7, num_envs=n))
        for n in (1, num_envs)
    )
    assert default["episodes"] == alone["episodes"]
    assert default["num_envs"] == (num_envs or 1)
