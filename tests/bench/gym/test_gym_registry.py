"""The ids in Gymnasium's registry."""

import contextlib
import json

import numpy as np
import pytest

from helpers import install_fake, python
from strands_robots.simulation import DeclarativeBenchmark, register_benchmark, unregister_benchmark

pytestmark = pytest.mark.needs("gymnasium")


def benchmark(**keys):
    return DeclarativeBenchmark({"name": "mine", "default_robot": "demo_arm", "max_steps": 3} | keys)


def ids():
    import gymnasium

    import strands_robots.gym

    gymnasium.register_envs(strands_robots.gym)
    return {spec.id for spec in gymnasium.registry.values() if spec.namespace == "strands_robots"}


def test_plugins_benchmarks_run_without_torch(tmp_path):
    plugin = """
        from strands_robots.core.hooks import hookimpl
        from strands_robots.simulation import DeclarativeBenchmark

        @hookimpl
        def strands_robots_benchmarks():
            spec = {"name": "wave", "version": 7, "default_robot": "demo_arm"}
            return {"wave": lambda: DeclarativeBenchmark(spec), "broken": lambda: 1 / 0}
    """
    install_fake(tmp_path, "waves", "[strands_robots]\nwaves = waves", waves=plugin)
    script = """
        import json, sys
        sys.modules["torch"] = sys.modules["stable_baselines3"] = sys.modules["lerobot"] = None
        import gymnasium
        env = gymnasium.make("strands_robots.gym:strands_robots/wave-v7", cameras=["front"])
        assert env.reset(seed=0)[0]["front"].std() > 10
        envs = gymnasium.make_vec("strands_robots/reach-v2", 2, interface="libero")
        envs.reset(seed=0)
        assert envs.step(envs.action_space.sample())[0]["observation/image"].shape == (2, 224, 224, 3)
        from strands_robots import safety
        assert safety.BenchmarkEnv is type(env.unwrapped)
        print(json.dumps([name for name in gymnasium.registry if name.startswith("strands_robots/")]))
    """
    names = json.loads(python(script, PYTHONPATH=str(tmp_path)))
    assert {"strands_robots/pick_cube-v2", "strands_robots/g1_walk_forward-v2"} < set(names)
    assert not any("broken" in name for name in names)


def test_without_gymnasium_the_error_names_the_extra():
    script = """
        import sys
        sys.modules["gymnasium"] = None
        from strands_robots import safety
        try:
            safety.BenchmarkEnv
        except ImportError as error:
            print(error)
    """
    assert "strands-robots-bench[gym]" in python(script)


def test_the_ids_follow_the_benchmarks():
    import gymnasium

    before = ids()
    register_benchmark("my/task", benchmark(version="2024.1"))
    register_benchmark("reach", benchmark(version=9))
    assert ids() - before == {"strands_robots/my_task-2024.1-v0", "strands_robots/reach-v9"}
    assert before - ids() == {"strands_robots/reach-v2"}
    with gymnasium.make("strands_robots/my_task-2024.1-v0") as env:
        assert env.spec.max_episode_steps == 3
    unregister_benchmark("my/task")
    unregister_benchmark("reach")
    assert ids() == before


def test_a_spec_file_does_not_replace_the_benchmark_of_its_name(tmp_path):
    import gymnasium

    before = ids()
    (tmp_path / "reach.yaml").write_text("default_robot: demo_arm\nmax_steps: 3")
    with gymnasium.make("strands_robots/Benchmark-v0", benchmark=tmp_path / "reach.yaml") as env:
        assert env.spec.max_episode_steps == 3
    assert ids() == before
    with gymnasium.make("strands_robots/reach-v2") as env:
        assert env.spec.max_episode_steps == 200


@pytest.mark.parametrize(
    ("options", "steps"),
    [
        ({}, 200),
        ({"control_frequency": 100}, 400),
        ({"interface": "libero", "cameras": []}, 80),
        ({"max_episode_steps": 9}, 9),
    ],
)
def test_the_step_limit_is_four_seconds_at_any_rate(options, steps):
    import gymnasium

    name = "strands_robots.gym:strands_robots/reach-v2"
    with (
        gymnasium.make(name, **options) as single,
        contextlib.closing(gymnasium.make_vec(name, 2, **options)) as vector,
        gymnasium.make(single.spec) as remade,
    ):
        for env in (single, remade, vector):
            assert env.spec.max_episode_steps == steps
            env.reset(seed=0)
            truncations = [np.all(env.step(np.zeros(env.action_space.shape, np.float32))[3]) for _ in range(steps)]
            assert truncations == [False] * (steps - 1) + [True]


@pytest.mark.parametrize("context", [None, "spawn"])
def test_worker_processes_draw_what_one_process_does(context):
    script = f"""
        import gymnasium, numpy as np
        name = "strands_robots.gym:strands_robots/reach-v2"
        options = {{"cameras": {{"front": (32, 32)}}}}
        results = []
        for mode in ({{"vectorization_mode": "async", "vector_kwargs": {{"context": {context!r}}}}}, {{}}):
            envs = gymnasium.make_vec(name, 2, **mode, **options)
            envs.reset(seed=0)
            results.append(envs.step(np.full((2, 7), 0.5, np.float32))[0])
            envs.close()
        np.testing.assert_equal(*results)
    """
    python(script)


def test_a_fork_after_drawing_is_an_error_and_no_hang():
    script = """
        import gymnasium
        name = "strands_robots.gym:strands_robots/reach-v2"
        gymnasium.make(name, cameras=["default"]).reset()
        envs = gymnasium.make_vec(name, 2, "async", {"context": "fork"}, cameras=["default"])
        envs.reset_async()
        try:
            envs.reset_wait(timeout=60)
        except Exception as error:
            print(error)
        envs.close(terminate=True)
    """
    assert "'spawn' or 'forkserver'" in python(script)
