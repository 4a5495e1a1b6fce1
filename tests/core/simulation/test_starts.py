"""An episode's start is data: drawn from its seed, free of overlaps, and kept in its record."""

import itertools
import json
import math

import numpy as np
import pytest

from helpers import position, refused
from strands_robots.simulation import (
    BenchmarkProtocol,
    DeclarativeBenchmark,
    Robot,
    StepInfo,
    get_benchmark,
    register_benchmark,
    unwrap,
)
from strands_robots.simulation.benchmark_spec import stage
from strands_robots.simulation.env import Env, EpisodeStart, ObservationSpec, SubstepSchedule, host_of

CROWDED = {"x": [-0.06, 0.06], "y": [-0.06, 0.06]}
BALL = {"shape": "sphere", "size": [0.04], "position": [0.6, 0, 0.02], "randomize": CROWDED}
LOW = {"predicate": "body_below_z", "body": "a", "z": -1}


def register(**keys):
    spec = {"name": "t", "default_robot": "demo_arm", "max_steps": 1, "start": {"keyframe": "$home"}, "success": LOW}
    register_benchmark("t", DeclarativeBenchmark.from_dict(spec | keys))


def evaluate(sim=None, task="t", policy="hold", **options):
    return (sim or Robot("demo_arm")).evaluate_benchmark(task, policy_provider=policy, **{"seed": 0} | options)


def starts(*arguments, **options):
    return [record["start"] for record in unwrap(evaluate(*arguments, **options))["episodes"]]


# A start is data


@pytest.mark.parametrize("num_envs", [1, 4])
def test_a_record_has_the_start_that_its_episode_began_in(num_envs):
    register(objects={"a": BALL}, start={"keyframe": "$home", "joint_noise": 0.1})
    began = {}

    def note(record, trace):
        began[record["episode"]] = dict(zip(trace.names, trace.coordinates[0], strict=True))

    for index, start in enumerate(starts(n_episodes=4, num_envs=num_envs, on_episode=note)):
        assert start == json.loads(json.dumps(start))
        assert start["keyframe"] == "$home"
        assert start["joints"]["base_yaw"] == pytest.approx(began[index]["demo_arm/base_yaw"], abs=1e-6)
        assert start["poses"]["a"][:3] == pytest.approx([began[index][f"a.{axis}"] for axis in "xyz"], abs=1e-6)


def test_a_start_depends_on_the_seed_and_not_on_the_engine():
    register(objects=dict.fromkeys("abc", BALL))
    on_mujoco = starts(n_episodes=8)
    assert starts(Robot("demo_arm", "newton"), n_episodes=8, num_envs=2) == on_mujoco
    assert not any(start in on_mujoco for start in starts(n_episodes=8, seed=1))


def test_stored_starts_are_applied_as_a_batch_on_a_fresh_engine():
    register(objects={"a": BALL}, start={"keyframe": "$home", "joint_noise": 0.1})
    records = json.loads(json.dumps(unwrap(evaluate(n_episodes=3))["episodes"]))
    sim = Robot("demo_arm")
    with stage(sim, get_benchmark("t")) as staged:
        task = staged.task(50)
        env = Env(host_of(sim).copies(staged.robot, 3, task.terms), task, SubstepSchedule(50, sim.physics_timestep()))
    env.reset([2, 0, 1], [EpisodeStart(seed=record["seed"], **record["start"]) for record in records])
    seen = env.observe_batch(np.array([2, 0, 1]), ObservationSpec(bodies=("a",)))
    with pytest.raises(ValueError, match="2 different environments"):
        env.reset([1, 1], [EpisodeStart()] * 2)
    env.close()
    assert seen["body.a.pos"].tolist() == [record["start"]["poses"]["a"][:3] for record in records]
    assert seen["base_yaw"].tolist() == [record["start"]["joints"]["base_yaw"] for record in records]


def test_a_python_benchmarks_start_is_read_back():
    class Turn(BenchmarkProtocol):
        supported_robots = ()
        default_robot = "demo_arm"
        max_steps = 1

        def on_episode_start(self, sim, rng):
            drawn.append(rng.uniform(-1, 0))
            sim.set_joint_positions({"base_yaw": drawn[-1]}, hold=True)

        def on_step(self, sim, obs, action):
            return StepInfo()

        def is_success(self, sim):
            return False

    drawn = []
    register_benchmark("t", Turn())
    assert [start["coordinates"]["demo_arm/base_yaw"] for start in starts(n_episodes=3)] == drawn


# Nothing starts inside anything else


def test_balls_from_one_region_start_apart_and_a_valid_draw_is_kept():
    register(objects=dict.fromkeys("abc", BALL))
    solid = starts(n_episodes=60)
    register(objects=dict.fromkeys("abc", BALL | {"collides": False}))
    as_drawn = starts(n_episodes=60)

    def gap(start):
        return min(math.dist(p[:3], q[:3]) for p, q in itertools.combinations(start["poses"].values(), 2)) - 0.04

    assert min(map(gap, solid)) >= -0.0005
    assert [one == other for one, other in zip(solid, as_drawn, strict=True)] == [gap(s) >= -0.0005 for s in as_drawn]
    assert 10 < sum(gap(start) < 0 for start in as_drawn) < 55


@pytest.mark.parametrize("robot", ["demo_arm", "so101", "panda"])
def test_no_object_starts_inside_the_robot(real, robot):
    sim = Robot(real(robot))
    around_the_base = BALL | {"position": [0, 0, 0.025], "randomize": {"x": [-0.15, 0.15], "y": [-0.15, 0.15]}}

    def deepest(start):
        unwrap(sim.reset())
        unwrap(sim.apply_keyframe(start["keyframe"]))
        unwrap(sim.move_object("a", start["poses"]["a"][:3]))
        contacts = unwrap(sim.get_contacts())["contacts"]
        return min([c["dist"] for c in contacts if "a_geom" in (c["geom1"], c["geom2"])], default=0)

    register(objects={"a": around_the_base | {"collides": False}})
    as_drawn = starts(sim, n_episodes=30)
    register(objects={"a": around_the_base})
    solid = starts(sim, n_episodes=30)
    assert min(map(deepest, as_drawn)) < -0.01
    assert min(map(deepest, solid)) >= -0.0005


def test_an_object_keeps_clear_of_the_users_own():
    sim = Robot("demo_arm")
    unwrap(sim.add_object("mine", "sphere", [0.6, 0, 0.02], size=[0.04]))
    register(objects={"a": BALL})
    assert min(math.dist(start["poses"]["a"][:3], [0.6, 0, 0.02]) for start in starts(sim, n_episodes=30)) > 0.0395


@pytest.mark.parametrize(
    ("ranges", "cure"), [({}, "Move one of them"), ({"x": [0, 0.01]}, "Widen the ranges")], ids=["fixed", "no room"]
)
def test_a_start_that_must_overlap_is_refused_and_changes_nothing(ranges, cure):
    sim = Robot("demo_arm")
    register(objects=dict.fromkeys("ab", BALL | {"randomize": ranges}))
    refused(evaluate(sim), "'a' and 'b' start", "inside each other", cure)
    assert unwrap(sim.list_objects())["objects"] == {}


def test_a_static_peg_may_be_set_in_a_static_table():
    table = {"size": [0.3, 0.3, 0.04], "position": [0.6, 0, 0.02], "is_static": True}
    register(objects={"table": table, "a": BALL | {"is_static": True}})
    assert len({tuple(start["poses"]["a"]) for start in starts(n_episodes=5)}) == 5


def test_randomize_shifts_no_object_into_another():
    sim = Robot("demo_arm", num_envs=20)
    unwrap(sim.add_object("a", "sphere", [0.6, 0, 0.02], size=[0.04]))
    unwrap(sim.add_object("b", "sphere", [0.65, 0, 0.02], size=[0.04]))
    unwrap(sim.randomize(randomize_positions=True, position_noise=0.04, seed=0))
    report = unwrap(sim.eval_policy(policy_provider="hold", n_episodes=20, max_steps=1, success_when=LOW))
    shifts = [record["start"]["parameters"]["shifts"] for record in report["episodes"]]
    gaps = [math.dist(shift["a"], np.add(shift["b"], [0.05, 0])) for shift in shifts]
    assert len(set(gaps)) == 20
    assert min(gaps) > 0.0395


# What the user set on the world


@pytest.mark.parametrize("num_envs", [1, 2])
def test_a_mass_that_was_set_on_a_benchmarks_object_reaches_later_episodes(num_envs):
    sim = Robot("demo_arm")

    def pick():
        return unwrap(evaluate(sim, "pick_cube", "scripted", n_episodes=2, num_envs=num_envs))

    assert pick()["n_success"] == 2
    unwrap(sim.set_body_properties("cube", mass=50))
    unwrap(evaluate(sim, "reach"))  # which takes the cube out of the world
    heavy = pick()
    assert heavy["n_success"] == 0
    assert [record["start"]["parameters"] for record in heavy["episodes"]] == [{"masses": {"cube": 50}}] * 2


@pytest.mark.parametrize("num_envs", [1, 2, 5])
def test_each_episode_slides_with_the_friction_in_its_record(num_envs):
    """Gravity is tilted, so the cube accelerates by g_x - mu g_z."""
    sim = Robot("demo_arm", num_envs=3)
    unwrap(sim.add_object("cube", position=[1, 0, 0.01], size=[0.2, 0.2, 0.02]))
    unwrap(sim.set_gravity([6, 0, -10]))
    unwrap(sim.randomize(randomize_physics=True, friction_range=(0.1, 0.5), seed=0))
    ends = {}

    def note(record, trace):
        ends[record["episode"]] = trace.coordinates[-1][list(trace.names).index("cube.x")]

    options = {"n_episodes": 5, "max_steps": 50, "num_envs": num_envs, "on_episode": note}
    records = unwrap(sim.eval_policy(policy_provider="hold", success_when=LOW | {"body": "cube"}, **options))[
        "episodes"
    ]
    frictions = [record["start"]["parameters"]["friction"]["scale"] for record in records]
    assert len(set(frictions)) == 3
    assert frictions[3:] == frictions[:2]
    assert [ends[index] - 1 for index in range(5)] == pytest.approx([(6 - 10 * mu) / 2 for mu in frictions], rel=0.03)


def test_objects_that_a_benchmark_adds_later_are_randomized_too():
    sim = Robot("demo_arm", num_envs=4)
    unwrap(sim.randomize(randomize_physics=True, mass_range=(2, 3), seed=0))
    register(objects={"a": BALL})
    scales = [start["parameters"]["mass_scales"]["a"] for start in starts(sim, n_episodes=4)]
    assert len(set(scales)) == 4
    assert all(2 <= scale <= 3 for scale in scales)


def test_the_world_has_its_own_parameters_again_afterwards():
    def slide(sim):
        unwrap(sim.reset())
        unwrap(sim.step(100))
        return position(sim, "cube")

    sim = Robot("demo_arm", num_envs=3)
    unwrap(sim.add_object("cube", position=[1, 0, 0.025]))
    unwrap(sim.set_gravity([6, 0, -10]))
    unwrap(sim.randomize(randomize_physics=True, friction_range=(0.1, 0.5), seed=0))
    before = slide(sim)
    for num_envs in (1, 2):
        unwrap(sim.eval_policy(policy_provider="hold", n_episodes=2, max_steps=2, num_envs=num_envs))
        assert slide(sim) == before
