"""The single and the vector environment. Gymnasium's own vector of single ones is what the vector must equal."""

import contextlib
import random
import threading
from unittest import mock

import numpy as np
import pytest

from helpers import Slider, mjcf
from strands_robots.core.errors import ArgumentError, StateError
from strands_robots.policies import PDGains
from strands_robots.simulation import (
    BenchmarkProtocol,
    DeclarativeBenchmark,
    Robot,
    StepInfo,
    register_backend,
    register_benchmark,
    unwrap,
)

pytestmark = pytest.mark.needs("gymnasium")

SHIPPED = {
    "reach": {},
    "pick_cube": {},
    "push_cube": {},
    "stack_cubes": {},
    "car_goal": {},
    "go2_walk_forward": {"robot": "demo_quadruped"},
    "go2_turn_left": {"robot": "demo_quadruped"},
    "go2_strafe_left": {"robot": "demo_quadruped"},
    "g1_walk_forward": {},
}
SMALL = {"front": (32, 24), "wrist": (16, 16)}
LIFT = {
    "name": "lift",
    "default_robot": "demo_arm",
    "max_steps": 7,
    "start": {"keyframe": "$home", "joint_noise": 0.05},
    "objects": {"cube": {"position": [0.3, 0, 0.05], "size": [0.03] * 3, "randomize": {"x": [-0.05, 0.05]}}},
    "success": {"predicate": "joint_above", "joint": "base_yaw", "value": 0.05},
    "failure": {"predicate": "joint_below", "joint": "base_yaw", "value": -0.1},
    "dense_reward": [{"predicate": "distance_neg", "body_a": "$tool", "body_b": "cube"}],
}


class Turn(BenchmarkProtocol):
    """It keeps its episode's goal in itself, as many do."""

    max_steps = 5
    supported_robots = ()
    default_robot = "demo_arm"

    def on_episode_start(self, sim, rng: random.Random):
        self.angle = rng.uniform(0, 0.1)

    def augment_observation(self, sim, obs):
        return obs | {"angle": self.angle, "words": "turn"}

    def on_step(self, sim, obs, action):
        return StepInfo(-abs(action[0] - self.angle))

    def is_success(self, sim):
        return sim.get_observation(skip_images=True)["base_yaw"] > self.angle


@pytest.fixture
def make():
    import gymnasium

    def opened(benchmark, num_envs=None, **options):
        name = "strands_robots.gym:strands_robots/Benchmark-v0"
        if num_envs:
            env = gymnasium.make_vec(name, num_envs, benchmark=benchmark, **options)
        else:
            env = gymnasium.make(name, benchmark=benchmark, **options)
        return stack.enter_context(contextlib.closing(env))

    with contextlib.ExitStack() as stack:
        yield opened


def assert_same(ours, theirs):
    """Where Gymnasium has a margin of None, an array of numbers has NaN."""
    if isinstance(theirs, dict):
        assert ours.keys() == theirs.keys()
        for key in theirs:
            if key == "margin":
                present = theirs["_margin"]
                np.testing.assert_allclose(ours[key][present], theirs[key][present].astype(float), atol=1e-12)
            else:
                assert_same(ours[key], theirs[key])
    elif theirs is None:
        assert ours is None
    elif isinstance(theirs, tuple) or theirs.dtype == object:
        for own, other in zip(ours, theirs, strict=True):
            assert_same(own, other)
    else:
        np.testing.assert_allclose(ours, theirs, rtol=0, atol=1e-12, strict=True)


def compare_with_singles(make, benchmark, mode="NextStep", steps=24, count=4, **options):
    """Returns the vector environment. Its episodes must end on different steps, and in both ways."""
    ours = make(benchmark, count, autoreset_mode=mode, **options)
    theirs = make(benchmark, count, vectorization_mode="sync", vector_kwargs={"autoreset_mode": mode}, **options)
    assert ours.observation_space == theirs.observation_space
    assert ours.action_space == theirs.action_space
    assert_same(ours.reset(seed=3), theirs.reset(seed=3))
    rng = np.random.default_rng(0)
    vigour = np.geomspace(0.01, 1, count)[:, None]
    ends = []
    for _ in range(steps):
        actions = (rng.uniform(-1, 1, ours.action_space.shape) * vigour).astype(np.float32)
        result = ours.step(actions)
        expected = theirs.step(actions)
        assert_same(result[:4], expected[:4])
        assert_same({key: result[4][key] for key in expected[4]}, expected[4])
        assert result[0] in ours.observation_space
        ended = result[2] | result[3]
        ends.append(result[2:4])
        if mode == "Disabled" and ended.any():
            assert_same(*(env.reset(options={"reset_mask": ended}) for env in (ours, theirs)))
    terminated, truncated = np.swapaxes(ends, 0, 1)
    assert terminated.any()
    assert truncated.any()
    assert 0 < (terminated | truncated).sum(axis=1)[np.flatnonzero(terminated.any(axis=1))[0]] < count
    return ours


@pytest.mark.parametrize("name", SHIPPED)
def test_every_shipped_benchmark_passes_check_env(make, real, name):
    from gymnasium.utils.env_checker import check_env

    if name == "g1_walk_forward":
        real("unitree_g1")
    check_env(make(name, **SHIPPED[name]).unwrapped)
    observations, _ = make(name, 2, cameras={"default": (32, 24)}, **SHIPPED[name]).reset(seed=0)
    assert observations["default"].shape == (2, 24, 32, 3)
    assert observations["default"].std() > 5


@pytest.mark.filterwarnings("ignore:.*(symmetric and normalized|Box action space m.*infinity)")
@pytest.mark.parametrize(
    "options",
    [{"cameras": SMALL}, {"interface": "libero"}, {"interface": "droid"}, {"format": "lerobot", "cameras": SMALL}],
)
def test_each_form_passes_check_env(make, options):
    from gymnasium.utils.env_checker import check_env

    check_env(make("pick_cube", **options).unwrapped, skip_render_check=True)


@pytest.mark.parametrize("mode", ["NextStep", "SameStep", "Disabled"])
@pytest.mark.parametrize("rate", [50, 30])
def test_a_vector_has_the_episodes_of_single_environments(make, mode, rate):
    """At 30 Hz, control steps differ in length, so episodes that begin apart cannot share them."""
    from strands_robots.gym.setting import Setting

    with mock.patch("strands_robots.gym.pool.Setting", wraps=Setting) as opened:
        compare_with_singles(make, DeclarativeBenchmark(LIFT), mode, control_frequency=rate)
    assert opened.call_count == 1


@pytest.mark.parametrize(
    "options",
    [
        {"cameras": SMALL | {"default": (20, 16)}},
        {"interface": "libero", "cameras": {"observation/image": (24, 24), "default": (20, 16)}},
        {"format": "lerobot", "cameras": SMALL, "mode": "SameStep"},
        {"control_frequency": 500 / 13.1234},
    ],
)
def test_so_it_has_in_every_form(make, options):
    compare_with_singles(make, DeclarativeBenchmark(LIFT), **options)


def test_a_python_benchmark_has_an_instance_for_each_environment(make):
    register_benchmark("turn", Turn())
    env = compare_with_singles(make, "turn")
    angles = env.reset(seed=0)[0][:, -1]
    rewards = env.step(np.zeros(env.action_space.shape))[1]
    assert len(set(angles)) == 4
    np.testing.assert_allclose(rewards, -angles, atol=1e-6)


def test_a_benchmark_that_cannot_be_copied_is_refused(make):
    benchmark = Turn()
    benchmark.lock = threading.Lock()
    with pytest.raises(ArgumentError, match="its own copy of the benchmark"):
        make(benchmark, 2)
    assert make(benchmark).reset(seed=0)[0][-1] == np.float32(benchmark.angle)


def test_an_engine_with_no_batch_runs_a_vector(make):
    register_backend("slider", lambda: Slider)
    far = {"predicate": "joint_above", "joint": "x", "value": 0.012}
    benchmark = DeclarativeBenchmark({"name": "slide", "default_robot": "slider", "max_steps": 6, "success": far})
    compare_with_singles(make, benchmark, backend="slider")


@pytest.mark.parametrize("backend", ["newton", "physx"])
def test_other_engines_run_a_vector(make, backend):
    vector = make(DeclarativeBenchmark(LIFT), 2, backend=backend, autoreset_mode="SameStep", max_episode_steps=3)
    single = make(DeclarativeBenchmark(LIFT), backend=backend)
    np.testing.assert_allclose(vector.reset(seed=4)[0][1], single.reset(seed=5)[0], atol=1e-6)
    actions = np.full(vector.action_space.shape, 0.01)
    for _ in range(3):
        *_, truncated, info = vector.step(actions)
        expected = single.step(actions[1])[0]
    assert truncated.all()
    np.testing.assert_allclose(info["final_obs"][1], expected, atol=1e-3)


def test_the_spec_says_whether_the_engine_repeats(make):
    register_backend("loose", lambda: type("Loose", (Slider,), {"REPEATABLE": False}))
    benchmark = DeclarativeBenchmark({"name": "slide", "default_robot": "slider"})
    assert make(benchmark, backend="loose").spec.nondeterministic
    assert make(benchmark, 2, backend="loose").spec.nondeterministic
    assert not make("reach").spec.nondeterministic


def test_images_are_the_engines_own_and_are_drawn_in_one_call(make):
    from strands_robots.engine._darkroom import StateDarkroom

    cameras = {
        name: {"position": [1, y, 1], "target": [0, 0, 0], "width": 20, "height": 10}
        for name, y in (("a", 0), ("b", 1), ("c", 2))
    }
    benchmark = DeclarativeBenchmark(LIFT | {"cameras": cameras})
    vector = make(benchmark, 3, cameras=["a", "b"], render_mode="rgb_array")
    with mock.patch.object(StateDarkroom, "_render", autospec=True, side_effect=StateDarkroom._render) as render:
        observations, _ = vector.reset(seed=0)
    assert [len(call.args[1]) for call in render.call_args_list] == [6]
    assert list(observations) == ["state", "objects", "a", "b"]
    single = make(benchmark).unwrapped
    single.reset(seed=2)
    np.testing.assert_array_equal(observations["b"][2], single.sim.get_frame("b")[0])
    frames = vector.render()
    np.testing.assert_array_equal(frames[2], single.sim.get_frame()[0])
    assert (frames[0] != frames[2]).any()


def test_an_episode_that_is_over_waits_when_autoreset_is_disabled(make):
    env = make(DeclarativeBenchmark(LIFT), 2, autoreset_mode="Disabled")
    env.reset(seed=[0, 0])
    actions = np.zeros(env.action_space.shape)
    actions[0, 0] = 1
    steps = [env.step(actions) for _ in range(9)]
    end = [step[2][0] for step in steps].index(True)
    assert end < 6
    for observations, rewards, terminated, _, info in steps[end + 1 :]:
        np.testing.assert_array_equal(observations[0], steps[end][0][0])
        assert (rewards[0], terminated[0], info["is_success"][0]) == (0, True, True)
    assert [step[3][1] for step in steps] == [False] * 6 + [True] * 3


def test_an_interfaces_episode_is_the_evaluations(make):
    action = [0.3, -0.2, -0.1, 0, 0, 0.1, 1]
    seen = []

    def policy(observation):
        seen.append(dict(observation))
        return [action]

    benchmark = DeclarativeBenchmark(LIFT | {"instruction": "Lift it."})
    register_benchmark("lift", benchmark)
    report = unwrap(Robot("demo_arm").evaluate_benchmark("lift", policy_object=policy, interface="libero", seed=1))
    [record] = report["episodes"]
    env = make("lift", interface="libero")
    steps = [env.reset(seed=record["seed"]), *(env.step(action) for _ in range(record["steps"]))]
    assert env.metadata["render_fps"] == 20
    assert sum(step[1] for step in steps[1:]) == pytest.approx(record["cumulative_reward"], abs=1e-9)
    for (ours, *_), theirs in zip(steps[:-1], seen, strict=True):
        assert theirs.pop("prompt") == env.unwrapped.task_description
        assert_same(ours, theirs)


def test_pd_gains_make_actions_joint_targets(make):
    keys = Robot("demo_quadruped").robot_action_keys("demo_quadruped")
    gains = dict.fromkeys(keys, PDGains(60, 2))
    env = make("go2_walk_forward", 2, robot="demo_quadruped", pd_gains=gains, format="lerobot")
    start = env.reset(seed=0)[0]["agent_pos"][:, :12]
    for _ in range(40):
        observations, _, terminated, *_ = env.step(start)
        assert not terminated.any()
    np.testing.assert_allclose(observations["agent_pos"][:, :12], start, atol=0.2)


def test_a_vector_observes_an_objects_joint(make, tmp_path):
    mjcf(tmp_path, '<body pos="0 0 1"><joint name="lift" type="slide"/><geom size=".1"/></body>')
    spec = "default_robot: demo_arm\nobjects: {it: {model_path: model.xml, position: [2, 0, 0]}}\n"
    (tmp_path / "t.yaml").write_text(spec + "start: {joints: {it/lift: 0.25}}")
    env = make(tmp_path / "t.yaml", 2)
    assert env.reset(seed=0)[0][:, -1].tolist() == [0.25, 0.25]
    assert env.step(np.zeros((2, 7)))[0][:, -1] == pytest.approx(0.25 - 9.81 * 0.02**2 / 2, abs=3e-4)


@pytest.mark.parametrize("action", [np.zeros(7), np.zeros((2, 6)), np.full((2, 7), np.nan), [["a"] * 7] * 2, None])
def test_a_bad_action_moves_nothing(make, action):
    env = make("reach", 2)
    twin = make("reach", 2)
    with pytest.raises(StateError, match="Call reset"):
        env.step(np.zeros((2, 7)))
    env.reset(seed=0)
    twin.reset(seed=0)
    with pytest.raises(ArgumentError, match="action"):
        env.step(action)
    assert_same(env.step(np.ones((2, 7))), twin.step(np.ones((2, 7))))


@pytest.mark.parametrize(
    ("options", "phrase"),
    [
        ({"cameras": ["top"]}, "front"),
        ({"cameras": "front"}, "cameras"),
        ({"cameras": {"front": (8,)}}, "width, height"),
        ({"cameras": {"front": (0, 8)}}, "width"),
        ({"cameras": ["front"], "interface": "libero"}, "observation/image"),
        ({"cameras": ["wrist"], "robot": "demo_car"}, "role"),
        ({"interface": "liberoo"}, "libero"),
        ({"format": "openpi"}, "lerobot"),
        ({"autoreset_mode": "never"}, "SameStep"),
        ({"control_frequency": 5000}, "faster than the physics"),
        ({"camera": ["front"]}, "cameras"),
    ],
)
def test_a_bad_option_is_named(make, options, phrase):
    with pytest.raises(ArgumentError, match=phrase):
        make(DeclarativeBenchmark({"name": "any", "default_robot": "demo_arm"}), 2, **options)


def test_gymnasiums_wrappers_work(make):
    from gymnasium import wrappers

    single = wrappers.FrameStackObservation(wrappers.FlattenObservation(make("reach", cameras=SMALL)), 2)
    single = wrappers.RecordEpisodeStatistics(wrappers.TimeLimit(wrappers.RescaleAction(single, 0, 1), 3))
    single.reset(seed=0)
    steps = [single.step(np.full(7, 0.5, np.float32)) for _ in range(3)]
    assert steps[-1][0].shape == (2, 16 + 7 + 3 * (32 * 24 + 16 * 16))
    assert steps[-1][4]["episode"]["r"] == pytest.approx(sum(step[1] for step in steps))

    vector = wrappers.vector.NormalizeObservation(make("reach", 2, max_episode_steps=3))
    vector = wrappers.vector.DictInfoToList(wrappers.vector.RecordEpisodeStatistics(vector))
    vector.reset(seed=0)
    infos = [vector.step(np.zeros((2, 7)))[4] for _ in range(7)]
    assert [info[1].get("episode", {}).get("l") for info in infos] == [None, None, 3, None, None, None, 3]


@pytest.mark.needs("stable_baselines3")
def test_stable_baselines3_learns_from_images(make):
    from stable_baselines3 import PPO
    from stable_baselines3.common.env_checker import check_env

    env = make("reach", cameras={"front": (36, 36)}, max_episode_steps=5)
    check_env(env)
    model = PPO("MultiInputPolicy", env, n_steps=10, batch_size=10, n_epochs=1, device="cpu", seed=0).learn(10)
    assert [episode["l"] for episode in model.ep_info_buffer] == [5, 5]
