"""The variation `distractors`."""

import colorsys
import contextlib
import itertools
import math

import mujoco
import numpy as np
import pytest

from helpers import refused
from strands_robots.engine.frozen import freeze
from strands_robots.simulation import (
    DeclarativeBenchmark,
    Robot,
    get_benchmark,
    register_benchmark,
    register_builtin_benchmarks,
    unwrap,
)
from strands_robots.simulation.benchmark_spec import stage
from strands_robots.simulation.env import Env, SubstepSchedule, host_of


@pytest.fixture
def arm():
    register_builtin_benchmarks()
    with Robot("demo_arm") as sim:
        yield sim


@contextlib.contextmanager
def env_of(sim, benchmark, count):
    with stage(sim, benchmark, vary={"distractors": count}) as staged:
        world = host_of(sim).own_world(staged.robot)
        with contextlib.closing(Env(world, staged.task(50), SubstepSchedule(50, sim.physics_timestep()))) as env:
            yield env


def posed(sim):
    """The world as MuJoCo's model and data, and the geoms of the distractors that are near and that are far."""
    frozen = freeze(sim)
    model = frozen.model
    data = mujoco.MjData(model)
    data.qpos = frozen.state.qpos
    data.mocap_pos = frozen.state.mocap[:, :3]
    data.mocap_quat = frozen.state.mocap[:, 3:]
    mujoco.mj_forward(model, data)
    geoms = [geom for geom in range(model.ngeom) if "distractor" in model.geom(geom).name]
    near = [geom for geom in geoms if np.linalg.norm(data.geom_xpos[geom]) < 10]
    return model, data, near, [geom for geom in geoms if geom not in near]


@pytest.mark.parametrize("name", ["tabletop_bowl", "tabletop_stow", "reach"])
def test_they_start_clear_of_everything_and_lie_still(arm, name):
    with env_of(arm, get_benchmark(name), (3, 8)) as env:
        for seed in range(4):
            start = env.draw_start(seed)
            env.reset([0], [start])
            model, data, used, unused = posed(arm)
            assert len(used) == start.variations["distractors"]
            assert not np.isin(data.contact.geom, unused).any()
            others = [g for g in range(model.ngeom) if model.geom(g).name not in ("ground", "table_geom")]
            for geom, other in itertools.product(used, others):
                least = 0.003 if other in used else 0.03
                assert geom == other or mujoco.mj_geomDistance(model, data, geom, other, 0.1, None) > least
            unwrap(arm.step(100))
            np.testing.assert_allclose(posed(arm)[1].geom_xpos[used], data.geom_xpos[used], atol=0.001)


def test_they_have_neither_the_shape_nor_the_hue_of_an_object(arm):
    shapes = set()
    with env_of(arm, get_benchmark("tabletop_pick_red"), 2) as env:
        model, *_ = posed(arm)
        for seed in range(20):
            for name, (_, color) in env.draw_start(seed).distractors.items():
                shapes.add((int(model.geom(f"{name}_geom").type[0]), int(model.geom(f"{name}_geom").dataid[0])))
                for cube in ("red", "green", "blue"):
                    hues = [colorsys.rgb_to_hsv(*rgb[:3])[0] for rgb in (color, model.geom(f"{cube}_cube_geom").rgba)]
                    assert math.cos(math.tau * (hues[0] - hues[1])) < math.cos(math.radians(45))
    assert len(shapes) >= 4
    assert int(mujoco.mjtGeom.mjGEOM_BOX) not in dict(shapes)


def test_a_higher_count_only_adds_to_them(arm):
    def scattered(count):
        with env_of(arm, get_benchmark("pick_cube"), count) as env:
            return env.draw_start(7).distractors

    few = scattered(2)
    assert len(few) == 2
    assert list(scattered(6).items())[:2] == list(few.items())


@pytest.mark.parametrize("backend", ["mujoco", "physx"])
def test_an_episode_with_none_is_the_nominal_one_beside_those_with_some(backend):
    register_builtin_benchmarks()

    def run(vary):
        traces = {}
        options = {
            "n_episodes": 6,
            "seed": 0,
            "on_episode": lambda record, trace: traces.update({record["seed"]: trace}),
        }
        report = unwrap(sim.evaluate_benchmark("pick_cube", policy_provider="scripted", vary=vary, **options))
        assert report["num_envs"] == 6
        return [(record, traces[record["seed"]]) for record in report["episodes"]]

    with Robot("demo_arm", backend) as sim:
        pairs = list(zip(run(None), run({"distractors": (0, 2)}), strict=True))
    assert {record["variations"]["distractors"] for _, (record, _) in pairs} == {0, 1, 2}
    for (nominal, nominal_trace), (record, trace) in pairs:
        assert record["success"]
        assert record["start"] == nominal["start"]
        assert trace.names == nominal_trace.names
        rows = slice(1) if record["variations"]["distractors"] else slice(None)
        np.testing.assert_allclose(trace.coordinates[rows], nominal_trace.coordinates[rows], atol=1e-9)


def test_the_unused_ones_are_not_seen_and_the_used_ones_are(arm):
    def picture(env, seed):
        start = env.draw_start(seed)
        env.reset([0], [start])
        return start, host_of(arm).take_picture("default", 160, 120).read()

    counts = set()
    for seed in range(4):
        with env_of(arm, get_benchmark("tabletop_pick_red"), 0) as env:
            _, nominal = picture(env, seed)
        with env_of(arm, get_benchmark("tabletop_pick_red"), (0, 1)) as env:
            start, cluttered = picture(env, seed)
        counts.add(start.variations["distractors"])
        assert (cluttered != nominal).any() == bool(start.variations["distractors"])
    assert counts == {0, 1}


def test_they_are_no_objects_of_the_task(arm):
    with env_of(arm, get_benchmark("pick_cube"), 3):
        assert list(unwrap(arm.list_objects())["objects"]) == ["cube"]
    assert posed(arm)[2:] == ([], [])


def test_an_arm_with_no_workspace_role_has_them_around_its_objects(real):
    register_builtin_benchmarks()
    with Robot(real("aloha")) as sim, env_of(sim, get_benchmark("aloha_handover"), 4) as env:
        start = env.draw_start(0)
    for pose, _ in start.distractors.values():
        assert pose[2] == pytest.approx(0.75)
        assert math.dist(pose[:2], start.poses["baton"][:2]) < 0.4


def test_none_is_put_beyond_the_edge_of_a_table(arm):
    narrow = DeclarativeBenchmark({"name": "narrow", "extends": "pick_cube", "table": {"size": [1.2, 0.16]}})
    with env_of(arm, narrow, 3) as env:
        sideways = [pose[1] for seed in range(10) for pose, _ in env.draw_start(seed).distractors.values()]
    assert np.abs(sideways).max() < 0.08 - 0.015


def test_a_scene_that_cannot_be_built_with_them_stays_as_it_was(arm):
    unwrap(arm.add_object("(distractor 0)", position=[1, 1, 0.1]))
    refused(arm.eval_policy(vary={"distractors": 1}), "could not be built", "distractors")
    unwrap(arm.step(1))


def test_what_cannot_be_done_is_refused(arm):
    class Coded(DeclarativeBenchmark):
        pass

    register_benchmark("coded", Coded({"name": "coded", "extends": "pick_cube"}))
    refused(arm.evaluate_benchmark("coded", vary={"distractors": 1}), "distractors cannot be varied", "own code")
    refused(arm.evaluate_benchmark("pick_cube", vary={"distractors": 13}), "from 0 to 12")
    refused(arm.evaluate_benchmark("pick_cube", vary={"distractors": 1.5}), "a whole number")
    mat = {"position": [0, 0, 0.0005], "size": [2, 2, 0.001], "is_static": True, "collides": False}
    register_benchmark("full", DeclarativeBenchmark({"name": "full", "extends": "pick_cube", "objects": {"mat": mat}}))
    refused(arm.evaluate_benchmark("full", vary={"distractors": 2}), "no room for 2 distractors")
    assert posed(arm)[2:] == ([], [])
