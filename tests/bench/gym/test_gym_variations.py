"""`vary=` in the Gymnasium environments."""

import numpy as np
import pytest

from strands_robots.simulation import (
    DeclarativeBenchmark,
    Robot,
    register_benchmark,
    register_builtin_benchmarks,
    unwrap,
)

pytestmark = pytest.mark.needs("gymnasium")

WORDINGS = ["Pick up the red cube.", "Lift the cube.", "Grab the block."]
VARY = {"light": (0.5, 1.5), "colors": 0.5, "textures": (0, 1), "camera_rotation": 0.1, "distractors": (0, 3)}
VARY |= {"wording": "any"}
CAMERAS = {"front": (32, 32), "wrist": (32, 32), "default": (32, 32)}


@pytest.fixture(autouse=True)
def _benchmark():
    register_builtin_benchmarks()
    spec = {
        "name": "short",
        "extends": "pick_cube",
        "max_seconds": 0.04,
        "hold_seconds": 0.02,
        "wordings": WORDINGS[1:],
    }
    register_benchmark("short", DeclarativeBenchmark(spec))


def test_a_seed_gives_the_variations_of_that_episode_of_an_evaluation():
    from strands_robots.gym import BenchmarkEnv

    with Robot("demo_arm") as sim:
        records = unwrap(sim.evaluate_benchmark("short", n_episodes=4, seed=0, vary=VARY))["episodes"]
    with BenchmarkEnv("short", vary=VARY) as env, BenchmarkEnv("short") as nominal:
        for record in records:
            observation, info = env.reset(seed=record["seed"])
            assert info == {"variations": record["variations"], "instruction": record["instruction"]}
            assert env.task_description == record["instruction"]
            assert info.items() <= env.step(np.zeros(7))[4].items()
            nominal_observation, nominal_info = nominal.reset(seed=record["seed"])
            np.testing.assert_array_equal(observation, nominal_observation)
            assert not nominal_info


@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
def test_a_vector_has_the_images_and_the_wordings_of_single_environments(mode):
    from strands_robots.gym import BenchmarkEnv, BenchmarkVectorEnv

    options = {"vary": VARY, "cameras": CAMERAS, "render_mode": "rgb_array"}
    vector = BenchmarkVectorEnv("short", 3, autoreset_mode=mode, **options)
    episodes = [vector.reset(seed=0)]
    rendered = vector.render()
    for _ in range(3 if mode == "NextStep" else 2):
        observations, *_, infos = vector.step(np.zeros((3, 7)))
    episodes.append((observations, infos))
    vector.close()
    with BenchmarkEnv("short", **options) as single:
        for row in range(3):
            for seed, (observations, infos) in zip([row, None], episodes, strict=True):
                observation, info = single.reset(seed=seed)
                assert infos["instruction"][row] == info["instruction"]
                assert {key: infos["variations"][key][row] for key in VARY} == info["variations"]
                for camera in CAMERAS:
                    np.testing.assert_array_equal(observations[camera][row], observation[camera])
                assert seed is None or (single.render() == rendered[row]).all()
    if mode == "SameStep":
        assert infos["final_info"]["instruction"].tolist() == episodes[0][1]["instruction"].tolist()


def test_the_free_camera_moves_only_where_the_policy_reads_it():
    from strands_robots.gym import BenchmarkEnv

    def pictures(vary):
        with BenchmarkEnv("short", cameras=CAMERAS, render_mode="rgb_array", vary=vary) as env:
            return env.reset(seed=0)[0], env.render()

    nominal, nominal_film = pictures(None)
    turned, film = pictures({"camera_rotation": 0.2})
    assert all((turned[camera] != nominal[camera]).any() for camera in CAMERAS)
    np.testing.assert_array_equal(film, nominal_film)


@pytest.mark.needs("lerobot")
def test_lerobot_gets_a_wording_for_a_whole_batch_or_none():
    from strands_robots.gym.lerobot.config import StrandsRobotsEnvConfig
    from strands_robots.gym.lerobot.env import vector_env_fns

    def build(word, count):
        options = StrandsRobotsEnvConfig(task="short", vary=[word], fps=50).sim_settings()["kwargs"]["make_env_kwargs"]
        return vector_env_fns("short", count, **options)["short"][0]()

    env = build("wording=2", 2)
    env.reset(seed=[0, 1])
    env.close()
    assert env.task_description == WORDINGS[2]
    with pytest.raises(ValueError, match="batch_size=1"):
        build("wording=any", 2)
