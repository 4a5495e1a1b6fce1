"""Episodes go as they did when `golden.json` was frozen, whatever has been rebuilt since.

Run this file as a script to freeze it again, and only for a change of results that the changelog names.
"""

import json
import random
import tempfile
from pathlib import Path

import numpy as np
import pytest

from strands_robots.policies import Policy, register_policy
from strands_robots.simulation import (
    BenchmarkProtocol,
    DeclarativeBenchmark,
    Robot,
    RunPolicyStep,
    StepInfo,
    register_benchmark,
    result_json,
    unwrap,
)

GOLDEN = Path(__file__).with_name("golden.json")
TURNED = {"predicate": "joint_above", "joint": "base_yaw", "value": 0.15}
RECORD_KEYS = (
    *("episode", "seed", "steps", "success", "success_at_reset", "best_margin", "failure", "failure_at_reset"),
    *("cumulative_reward", "actions_applied", "partial_action_failure_rate", "saturated_step_rate"),
    "clamped_action_rate",
)
RUN_KEYS = (
    *("n_steps", "sim_time_s", "stopped_reason", "best_margin", "actions_applied", "action_errors", "error"),
    *("clamped_action_rate", "action_resolution_rate", "saturation_rate", "saturated_step_rate", "unresolved_keys"),
)
STAGES = [
    {"reward": {"predicate": "constant", "value": 1}, "advance_when": TURNED | {"value": 0}, "bonus": 5},
    {"reward": {"predicate": "distance_neg", "body_a": "$tool", "body_b": "ball"}},
]
WANDER = {
    "name": "wander",
    "default_robot": "demo_arm",
    "max_steps": 40,
    "start": {"keyframe": "home", "joints": {"elbow": 1.0}, "joint_noise": 0.2},
    "objects": {
        "ball": {"shape": "sphere", "position": [0.7, 0, 0.1], "randomize": {"x": [0, 0.1], "z": [0, 0.1]}},
        "post": {"is_static": True, "position": [-0.5, 0, 0.1], "randomize": {"y": [-0.2, 0.2], "yaw": [0, 1]}},
    },
    "success": TURNED,
    "hold_steps": 3,
    "failure": {"predicate": "joint_below", "joint": "base_yaw", "value": -0.15},
    "dense_reward": [{"predicate": "staged_reward", "stages": STAGES}],
}


class Erratic(Policy):
    """It reads its observation, draws from the global generators, overshoots a range, and sometimes says nothing."""

    provider_name = "erratic"
    requires_images = False
    required_bodies = ("palm",)

    def set_robot_state_keys(self, robot_state_keys): ...

    def reset(self, seed=None):
        self.bias = random.uniform(-0.02, 0.02)

    def get_actions(self, observation_dict, instruction, **goal):
        yaw = observation_dict["base_yaw"] + self.bias + np.random.normal(0, 0.05)  # noqa: NPY002
        return [{"base_yaw": yaw, "gripper": observation_dict["body.palm.pos"][2] - 0.2}] * random.randint(0, 3)


class Turn(BenchmarkProtocol):
    supported_robots = ()
    default_robot = "demo_arm"
    max_steps = 30

    def on_episode_start(self, sim, rng):
        unwrap(sim.set_joint_positions({"base_yaw": rng.uniform(-0.1, 0.1) + random.gauss(0, 0.01)}, hold=True))

    def on_step(self, sim, obs, action):
        return StepInfo(reward=obs["base_yaw"] + len(action), done=sim.sim_time > 0.5)

    def is_success(self, sim):
        return sim.get_observation(skip_images=True)["base_yaw"] > 0.15


def evaluated(evaluate, **options):
    """Each episode's record, with the coordinates at its start and at its end."""
    traces = {}

    def keep(record, trace):
        traces[record["episode"]] = {"first": trace.coordinates[0].tolist(), "last": trace.coordinates[-1].tolist()}

    report = unwrap(evaluate(**{"seed": 3, "n_episodes": 4, "on_episode": keep} | options))
    return [{k: r[k] for k in RECORD_KEYS if k in r} | traces[r["episode"]] for r in report["episodes"]]


def benchmark(name, policy, robot="demo_arm", prepare=lambda sim: None, **options):
    register_policy("erratic", lambda: Erratic, overwrite=True)
    register_benchmark("wander", DeclarativeBenchmark(WANDER))
    register_benchmark("turn", Turn())
    sim = Robot(robot)
    prepare(sim)
    return evaluated(sim.evaluate_benchmark, benchmark_name=name, policy_provider=policy, **options)


def disturb(sim):
    unwrap(sim.set_obs_noise(joint_pos_std=0.01, seed=1))
    unwrap(sim.set_body_properties("palm", mass=2))
    unwrap(sim.set_gravity([0, 1, -9]))


def randomized(num_envs):
    sim = Robot("demo_arm", keyframe="home")
    unwrap(sim.add_object("cube", position=[0.7, 0, 0.1]))
    unwrap(sim.randomize(randomize_physics=True, randomize_positions=True, seed=5))
    return evaluated(sim.eval_policy, max_steps=30, success_when=TURNED | {"value": 9}, num_envs=num_envs)


def rollout(policy, **options):
    sim = Robot("demo_arm", keyframe="home")
    events = []
    result = sim.run_policy(policy_object=policy, n_steps=30, fast_mode=True, seed=2, observer=events.append, **options)
    steps = [event for event in events if isinstance(event, RunPolicyStep)]
    return {
        **{key: result_json(result)[key] for key in RUN_KEYS},
        "events": [[e.applied_action_index, e.observation_age_steps, e.action_resolution, e.sim_time_s] for e in steps],
        "end": sim.get_observation(),
    }


def sometimes_wrong():
    actions = iter([{"shoulder": 1.7}] * 20 + [{"knee": 0.0}] + [{"shoulder": 9.0}] * 9)
    return rollout(lambda observation: next(actions))


def gymnasium(name):
    from strands_robots.safety import BenchmarkEnv

    random.seed(0)  # which Turn draws from
    with BenchmarkEnv(name, control_frequency=30) as env:
        first = env.reset(seed=4)[0].tolist()
        actions = np.random.default_rng(0).uniform(-0.3, 0.3, (8, *env.action_space.shape))
        steps = []
        for action in actions:
            steps.append(env.step(action))
            if steps[-1][2]:
                env.reset(seed=len(steps))
    return {"first": first, "last": steps[-1][0].tolist(), "steps": [list(step[1:]) for step in steps]}


def safety_task(task, **options):
    from strands_robots import safety

    chosen = safety.from_benchmark(DeclarativeBenchmark(WANDER)) if task == "wander" else task
    env = safety.make_tensor(chosen, 3, "cpu", seed=1, **options)
    env.reset()
    actions = np.random.default_rng(0).uniform(-1, 1, (45, 3, *env.action_space.shape))
    steps = [[part.tolist() for part in env.step_tensor(rows)] for rows in actions]
    return {"last": steps[-1][0], "steps": [step[1:] for step in steps], "metrics": env.metrics()}


def recorded():
    import pyarrow.dataset

    sim = Robot("demo_arm")
    register_benchmark("wander", DeclarativeBenchmark(WANDER | {"max_steps": 6}))
    with tempfile.TemporaryDirectory() as root:
        unwrap(sim.start_recording(root=root, fps=30, cameras=[], environment_state=True))
        unwrap(sim.evaluate_benchmark("wander", n_episodes=3, seed=3))
        unwrap(sim.run_policy(n_steps=2, fast_mode=True))
        unwrap(sim.run_policy(n_steps=2, fast_mode=True))
        unwrap(sim.stop_recording())
        return pyarrow.dataset.dataset(f"{root}/data").to_table().sort_by("index").to_pydict()


SCENARIOS = {
    **{
        name: lambda name=name: benchmark(name, "scripted")
        for name in ("reach", "push_cube", "pick_cube", "stack_cubes")
    },
    "car_goal": lambda: benchmark("car_goal", "straight_to_goal", "demo_car"),
    "standing": lambda: benchmark("go2_walk_forward", "hold", "demo_quadruped", n_episodes=2),
    "a batch": lambda: benchmark("wander", "mock", num_envs=3, action_horizon=3),
    "instances": lambda: benchmark("wander", "erratic", num_envs=3),
    "one at a time": lambda: benchmark("wander", "erratic"),
    "uneven periods": lambda: benchmark("wander", "erratic", num_envs=3, control_frequency=30),
    "noise, mass and gravity": lambda: benchmark("wander", "erratic", prepare=disturb, num_envs=2),
    "a Python benchmark": lambda: benchmark("turn", "erratic"),
    "randomized, alone": lambda: randomized(1),
    "randomized, side by side": lambda: randomized(3),
    "a rollout": lambda: rollout(Erratic(), control_frequency=30),
    "a rollout that stops": lambda: rollout(lambda observation: [{"base_yaw": 1.0}] * 3, stop_when=TURNED),
    "a rollout that prefetches": lambda: rollout(lambda o: [{"elbow": o["elbow"] + 0.1}] * 8, async_rtc=True),
    "a rollout with a refused action": sometimes_wrong,
    "gymnasium: pick_cube": lambda: gymnasium("pick_cube"),
    "gymnasium: a Python benchmark": lambda: gymnasium(Turn()),
    "stable_baselines3: car_goal": lambda: safety_task("car_goal", adversary=True),
    "stable_baselines3: a spec": lambda: safety_task("wander", end_criterion="reach-avoid"),
    "lerobot: a dataset": recorded,
}


def assert_same(now, frozen, place):
    """Processors round differently, so floats may differ a little."""
    if isinstance(frozen, dict):
        assert now.keys() == frozen.keys(), place
        for key in frozen:
            assert_same(now[key], frozen[key], f"{place}.{key}")
    elif isinstance(frozen, list):
        assert len(now) == len(frozen), place
        for index, pair in enumerate(zip(now, frozen, strict=True)):
            assert_same(*pair, f"{place}[{index}]")
    else:
        assert now == (pytest.approx(frozen, rel=1e-4, abs=1e-4) if isinstance(frozen, float) else frozen), place


def marked(name):
    extra, colon, _ = name.partition(":")
    return pytest.param(name, marks=[pytest.mark.needs(extra)] if colon else [])


@pytest.mark.parametrize("name", [marked(name) for name in SCENARIOS])
def test_it_goes_as_it_did(name):
    assert_same(SCENARIOS[name](), json.loads(GOLDEN.read_text())[name], name)


if __name__ == "__main__":
    lines = [f"{json.dumps(name)}: {json.dumps(scenario())}" for name, scenario in SCENARIOS.items()]
    GOLDEN.write_text("{\n" + ",\n".join(lines) + "\n}\n")
