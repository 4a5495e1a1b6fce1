"""The frame of variations: how they are written, drawn, recorded, refused and cleared away."""

import contextlib
import json

import numpy as np
import pytest

from helpers import Slider, refused, snapshot
from strands_robots.gym import BenchmarkEnv, BenchmarkVectorEnv
from strands_robots.safety.tasks.declarative import from_benchmark
from strands_robots.simulation import BenchmarkProtocol, DeclarativeBenchmark, StepInfo, register_benchmark, unwrap
from strands_robots.simulation.benchmark import find_benchmark
from strands_robots.simulation.benchmark_spec import stage
from strands_robots.simulation.env import Env, EpisodeStart, SubstepSchedule, host_of
from strands_robots.simulation.variations import check_variations, factors_of, parse_variations, why_not
from variation_helpers import Watcher

RANGES = {
    "cube.mass": (0.01, 0.5),
    "friction": (0.3, 1),
    "servo_gain": (0.5, 1.5),
    "payload": (0, 1),
    "push": (0, 2),
    "sensor_noise": (0, 1),
    "action_latency": (0, 0.05),
    "observation_latency": (0, 0.05),
}


def pick(sim, vary=None, benchmark="pick_cube", **options):
    options = {"policy_provider": "scripted", "n_episodes": 3, "seed": 0, **options}
    return unwrap(sim.evaluate_benchmark(benchmark, vary=vary, **options))


def without_variations(report):
    return [{key: value for key, value in record.items() if key != "variations"} for record in report["episodes"]]


def test_words_and_mappings_give_one_form():
    parsed = parse_variations(["friction=0.2:1", "cube.mass=50", "push=1:1"])
    assert json.dumps(parsed) == '{"cube.mass": 50.0, "friction": [0.2, 1.0], "push": 1.0}'
    assert check_variations({"push": np.float32(1), "friction": np.array([0.2, 1]), "cube.mass": 50}) == parsed


@pytest.mark.parametrize(
    ("words", "phrase"),
    [
        (["frction=1"], "Did you mean 'friction'"),
        (["cube.mas=1"], "Did you mean 'cube.mass'"),
        (["friction"], "KEY=VALUE"),
        (["friction="], "LOW:HIGH"),
        (["action_latency=20ms"], "no unit"),
        (["action_latency=20"], "in s, must be from 0 to 10"),
        (["friction=1:2:3"], "LOW:HIGH"),
        (["friction=2:1"], "low <= high"),
        (["friction=nan"], "finite"),
        (["cube.mass=0"], "cube.mass"),
        (["push=1", "push=2"], "twice"),
    ],
)
def test_bad_words_are_refused(words, phrase):
    with pytest.raises(ValueError, match=phrase):
        parse_variations(words)


@pytest.mark.parametrize(
    ("vary", "phrase"),
    [
        ({"cub.mass": 1}, "Did you mean 'cube'"),
        ({"post.mass": 1}, "'post' is static"),
        ({"arm.mass": 1}, "payload"),
        ({"friction": True}, "finite number"),
        ({"friction": (1, 2, 3)}, "[low, high]"),
        ({1: 1}, "string"),
        ("friction=1", "mapping"),
    ],
)
def test_a_refusal_changes_nothing(arm, vary, phrase):
    unwrap(arm.add_object("post", position=[2, 0, 1], is_static=True))
    before = snapshot(arm)
    refused(arm.eval_policy(vary=vary), phrase)
    assert snapshot(arm) == before


def test_an_engine_without_the_means_refuses_each_by_name():
    with Slider() as sim:
        unwrap(sim.create_world())
        unwrap(sim.add_robot("slider"))
        for key, values in RANGES.items():
            assert refused(sim.eval_policy(vary={key: values}), key)["code"] == "variation_does_not_apply"


def test_a_heavy_cube_cannot_be_picked(sim):
    heavy = pick(sim, {"cube.mass": 50})
    assert (heavy["success_rate"], heavy["vary"]) == (0, {"cube.mass": 50})
    nominal = pick(sim)
    assert nominal["success_rate"] == 1
    assert "vary" not in nominal
    assert "variations" not in nominal["episodes"][0]


@pytest.mark.parametrize("num_envs", [1, 2])
def test_nominal_values_give_the_nominal_records(sim, num_envs):
    with stage(sim, find_benchmark("pick_cube")) as staged:
        nominal = {factor.key: factor.nominal for factor in factors_of(staged)}
        assert RANGES.keys() <= nominal.keys()
        assert not nominal.keys() & why_not(staged).keys()
    assert without_variations(pick(sim, nominal, num_envs=num_envs)) == pick(sim)["episodes"]


def test_each_key_has_its_own_draw_and_its_own_effect_and_leaves_the_start(sim):
    nominal = pick(sim, n_episodes=1)["episodes"][0]
    together = pick(sim, RANGES, n_episodes=1)["episodes"][0]
    assert together["start"] == nominal["start"]
    for key, values in RANGES.items():
        alone = pick(sim, {key: values}, n_episodes=1)["episodes"][0]
        assert alone["variations"] == {key: together["variations"][key]}
        assert alone["fingerprint"] != nominal["fingerprint"], key


def test_draws_are_uniform_and_independent(sim):
    with stage(sim, find_benchmark("pick_cube"), vary={"friction": (0, 1), "push": (0, 1)}) as staged:
        draws = [list(staged.variations.draw(EpisodeStart(seed=seed)).variations.values()) for seed in range(2000)]
        unseeded = {staged.variations.draw(EpisodeStart()).variations["push"] for _ in range(3)}
    for values in np.transpose(draws):
        assert np.quantile(values, [0.1, 0.5, 0.9]) == pytest.approx([0.1, 0.5, 0.9], abs=0.04)
    assert abs(np.corrcoef(np.transpose(draws))[0, 1]) < 0.07
    assert len(unseeded) == 3


def test_records_are_the_same_at_any_num_envs_and_alone(sim):
    unwrap(sim.randomize(randomize_physics=True, seed=0))
    unwrap(sim.set_obs_noise(joint_pos_std=1e-3, seed=0))
    records = pick(sim, RANGES, n_episodes=4, num_envs=1)["episodes"]
    assert pick(sim, RANGES, n_episodes=4, num_envs=3)["episodes"] == records
    assert pick(sim, RANGES, n_episodes=1, episode_indices=[3])["episodes"] == records[3:]


@pytest.mark.parametrize("num_envs", [1, 2])
def test_nothing_is_left_in_the_users_world(arm, num_envs):
    unwrap(arm.set_body_properties("cube", mass=0.3))
    unwrap(arm.set_gravity([3, 0, -9.81]))

    def motion():
        unwrap(arm.reset())
        unwrap(arm.send_action({"base_yaw": 0.5}, n_substeps=100))
        return arm.get_observation(skip_images=True), unwrap(arm.get_body_state("cube"))

    before = motion()
    unwrap(arm.eval_policy(vary=RANGES | {"friction": 0.1}, n_episodes=2, max_steps=50, num_envs=num_envs))
    assert motion() == before


@pytest.mark.parametrize("in_copies", [False, True])
def test_a_record_gives_its_episode_back_and_nothing_is_left_for_the_next(sim, in_copies):
    record = pick(sim, RANGES, n_episodes=1)["episodes"][0]
    plain = EpisodeStart(seed=record["seed"], **record["start"])
    varied = EpisodeStart(seed=record["seed"], variations=record["variations"], **record["start"])
    with stage(sim, find_benchmark("pick_cube")) as staged:
        task = staged.task(50)
        worlds = host_of(sim).copies(staged.robot, 2, task.terms) if in_copies else host_of(sim).own_world(staged.robot)
        with contextlib.closing(Env(worlds, task, SubstepSchedule(50, sim.physics_timestep()))) as env:
            ends = []
            for start in (plain, varied, plain):
                env.reset([0], [start])
                for _ in range(80):
                    env.advance({0: {"base_yaw": 0.5}})
                ends.append(list(worlds.coordinates(0)[1]))
    assert ends[0] == ends[2] != ends[1]


def test_a_mass_beats_randomize_and_friction_multiplies_it(arm):
    unwrap(arm.randomize(randomize_physics=True, mass_range=(3, 3), friction_range=(0.5, 0.5)))
    unwrap(arm.set_gravity([5, 0, -10]))
    seen = []
    vary = {"cube.mass": 2, "friction": 0.4}
    unwrap(arm.eval_policy(vary=vary, max_steps=25, on_frame=lambda *_: seen.append(arm.get_body_state("cube"))))
    cube = unwrap(seen[-1])
    assert cube["mass"] == pytest.approx(2)
    assert cube["position"][0] - 0.6 == pytest.approx((5 - 0.5 * 0.4 * 10) * 0.5**2 / 2, rel=0.03)


def spec_with(vary):
    return DeclarativeBenchmark({"name": "varied", "extends": "pick_cube", "vary": vary})


def test_the_callers_keys_beat_the_specs(sim):
    register_benchmark("varied", spec_with({"cube.mass": 50, "friction": [0.9, 1.1]}))
    assert pick(sim, benchmark="varied", n_episodes=1)["success_rate"] == 0
    lighter = pick(sim, {"cube.mass": 0.05}, "varied", n_episodes=1)
    assert (lighter["success_rate"], lighter["vary"]) == (1, {"cube.mass": 0.05, "friction": [0.9, 1.1]})


def test_gymnasium_has_a_specs_variations_on_the_objects_too():
    def observations(vary):
        with contextlib.closing(BenchmarkEnv(spec_with(vary))) as env:
            action = np.full(env.action_space.shape, 0.3)
            return np.array([env.reset(seed=1)[0], *(env.step(action)[0] for _ in range(6))])

    nominal = observations({})
    assert (observations({"observation_latency": 0.04}) == nominal[[0, 0, 0, 1, 2, 3, 4]]).all()
    assert (observations({"sensor_noise": 1}) != nominal)[:, -7:-4].all()
    expected = observations(RANGES)
    with contextlib.closing(BenchmarkVectorEnv(spec_with(RANGES), num_envs=2)) as envs:
        actions = np.full(envs.action_space.shape, 0.3)
        rows = [envs.reset(seed=[0, 1])[0][1], *(envs.step(actions)[0][1] for _ in range(6))]
    assert np.array(rows) == pytest.approx(expected, abs=1e-5)


@pytest.mark.needs("torch")
def test_a_safety_task_refuses_a_specs_variations():
    from strands_robots.safety.stage import Stage

    with pytest.raises(ValueError, match="cannot vary friction"):
        Stage(from_benchmark(spec_with({"friction": 0.5})).cfg_builder(), [], "mujoco", None)


class Weighing(BenchmarkProtocol):
    """Its reward is the cube's mass, and it adds the arm's true angle to the observation."""

    max_steps = 6
    supported_robots = ()
    default_robot = "demo_arm"
    vary = {"cube.mass": (1, 2)}  # noqa: RUF012

    def on_step(self, sim, obs, action):
        return StepInfo(unwrap(sim.get_body_state("cube"))["mass"])

    def augment_observation(self, sim, obs):
        return obs | {"angle": sim.get_observation(skip_images=True)["base_yaw"]}

    def is_success(self, sim):
        return False


def test_a_python_benchmark_is_varied_too(arm):
    register_benchmark("weighing", Weighing())
    watcher = Watcher(0.02)
    vary = {"observation_latency": 0.03}
    report = unwrap(arm.evaluate_benchmark("weighing", policy_object=watcher, n_episodes=2, seed=0, vary=vary))
    for record in report["episodes"]:
        assert record["cumulative_reward"] == pytest.approx(6 * record["variations"]["cube.mass"])
        angles = [seen["angle"] for seen in watcher.seen[record["seed"]]]
        assert angles == [seen["base_yaw"] for seen in watcher.seen[record["seed"]]]
        assert angles[0] == angles[1] < angles[2]
