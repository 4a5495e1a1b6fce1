"""Every term against values worked out by hand, on the port and through the public members alone."""

import math
import weakref

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from helpers import YAW_90, ok, refused
from strands_robots.engine._scene_state import SceneState
from strands_robots.simulation import PREDICATE_REGISTRY, create_simulation, make_predicate, register_predicate, unwrap
from strands_robots.simulation.predicates import compile_clause, read_state

TIP = 0.5  # rad about y


class PublicOnly:
    """Hides the port, as an engine that subclasses SimEngine directly has none."""

    def __init__(self, sim):
        self._sim = sim

    def __getattr__(self, name):
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self._sim, name)


@pytest.fixture(scope="module")
def scene():
    sim = create_simulation()
    unwrap(sim.create_world())
    tipped = [math.cos(TIP / 2), 0, math.sin(TIP / 2), 0]
    for name, place in {"a": [5, 0, 1], "b": [5, 0.25, 1.5], "c": [5, 1, 1], "cup": [5, 0, 1.125]}.items():
        unwrap(sim.add_object(name, position=place, orientation=tipped, is_static=True))
    unwrap(sim.add_object("low", position=[-5, 0, 0.0249]))
    unwrap(sim.add_object("high", position=[-5, 0, 0.0748]))
    unwrap(sim.add_robot("dog", data_config="demo_quadruped", position=[1, 2, 0.555], orientation=YAW_90))
    unwrap(sim.set_joint_positions({"FL_thigh_joint": 0.5}))
    built = sim._world.built()
    state = built.copy_state()
    c = math.cos(TIP / 2) * math.sqrt(0.5)
    s = math.sin(TIP / 2) * math.sqrt(0.5)
    state.qpos[0, 3:7] = c, -s, s, c  # facing +y, nose down
    state.qvel[0, :6] = 0.3, 2, 0, 0.1, 0.2, 0.7
    built.write_state(state)
    return sim


@pytest.fixture(params=["port", "public"])
def seen(request, scene):
    return scene if request.param == "port" else PublicOnly(scene)


TILT = 1 - math.cos(TIP)
VX = 2 * math.cos(TIP)
VY = -0.3
VZ = 2 * math.sin(TIP)
ABC = {"particles": ["a", "b", "c"]}
CONDITIONS = [
    ("body_above_z", {"body": "a", "z": 0.9}, True, 1),
    ("body_above_z", {"body": "a", "z": 1}, False, 0),
    ("in_order", {"clauses": [{"predicate": "body_above_z", "body": "a", "z": z} for z in (0.9, 0.8)]}, True, 2),
    ("body_below_z", {"body": "a", "z": 0.8}, False, -2),
    ("joint_above", {"joint": "FL_thigh_joint", "value": 0.2}, True, 0.3),
    ("joint_below", {"joint": "dog/FL_thigh_joint", "value": 0.5}, False, 0),
    ("distance_less_than", {"body_a": "a", "body_b": "c", "threshold": 0.996}, False, -0.04),
    ("inside_region", {"body": "a", "min": [4, -1, 0], "max": [6, 1, 1]}, True, 0),
    ("inside_region", {"body": "b", "min": [4, -1, 0], "max": [6, 1, 1]}, False, -5),
    ("contact_between", {"geom_a": "low_geom", "geom_b": "ground"}, True, 1),
    ("contact_between", {"geom_a": "high", "geom_b": "low"}, True, 1),
    ("contact_between", {"geom_a": "ground", "geom_b": "high"}, False, -1),
    ("contact_any", {}, True, 1),
    ("body_on", {"body_a": "b", "body_b": "a", "xy_tol": 0.25}, True, 0),
    ("body_on", {"body_a": "b", "body_b": "a", "xy_tol": 1, "require_contact": True}, False, -1),
    ("body_on", {"body_a": "high", "body_b": "low", "require_contact": True}, True, 0.299),
    ("body_inside", {"body": "a", "container": "cup"}, True, 0.25),
    ("particles_inside", {**ABC, "container": "cup", "min_fraction": 1 / 3}, True, 0.25),
    ("particles_inside", {**ABC, "container": "cup", "min_fraction": 0.5}, False, -2.25),
    ("particles_spilled", {**ABC, "containers": ["cup", "c"]}, True, 2.25),
    ("particles_spilled", {**ABC, "containers": ["cup", "c"], "max_spilled": 1}, False, -0.25),
    ("body_upright", {"body": "a"}, True, (0.15 - TILT) * 4),
    ("grasped", {"body": "high", "gripper_prefix": "lo"}, True, 1),
    ("grasped", {"body": "high", "gripper_prefix": "dog/FL"}, False, -1),
    ("base_tipped", {"tol": 0.1}, True, (TILT - 0.1) * 4),
    ("base_below_z", {"z": 0.9}, False, -1),
    ("base_beyond_x", {"x": 0.25}, True, 0.75),
    ("base_beyond_y", {"y": 3, "robot": "dog"}, False, -1),
    ("base_yaw_beyond", {"yaw": 1}, True, math.pi / 2 - 1),
    ("body_slower_than", {"body": "a", "speed": 0.05}, True, 0.5),
    ("base_velocity_near", {"vx": VX, "wz": 0.6}, True, 0.2),
    ("base_velocity_near", {"vx": VX, "vy": VY, "wz": 0.1}, False, -0.1),
]
REWARDS = [
    ("constant", {"value": 2}, 2),
    ("distance_neg", {"body_a": "a", "body_b": "c", "weight": 3}, -3),
    ("joint_progress", {"joint": "FL_thigh_joint", "target": 1.25, "weight": 2}, -1.5),
    ("particles_inside_fraction", {**ABC, "container": "cup", "weight": 6}, 2),
    ("base_velocity", {"vx": 1, "wz": 0.2}, -math.hypot(VX - 1, VY, 0.5)),
    ("base_velocity_tracking", {"vx": 1.5, "wz": 0.2}, math.exp(-4 * ((VX - 1.5) ** 2 + VY**2)) + 0.5 * math.exp(-1)),
    ("base_height", {"target": 0.5, "weight": 2}, -0.5),
    ("base_orientation", {}, -(math.sin(TIP) ** 2)),
    ("base_lin_vel_z", {}, -(VZ**2)),
    ("base_ang_vel_xy", {}, -0.05),
    ("staged_reward", {"stages": [{"reward": {"predicate": "constant", "value": 4}}]}, 4),
]


def test_the_tables_cover_the_registry():
    conditions, rewards = ({row[0] for row in table} for table in (CONDITIONS, REWARDS))
    assert (len(conditions), len(rewards), conditions | rewards) == (22, 11, set(PREDICATE_REGISTRY))


@pytest.mark.parametrize(("name", "arguments", "verdict", "margin"), CONDITIONS)
def test_conditions(seen, name, arguments, verdict, margin):
    condition = make_predicate(name, **arguments)
    assert condition(seen) is verdict
    assert condition.margin(seen) == pytest.approx(margin, abs=1e-9)


def in_a_batch(sim):
    return SceneState(weakref.ref(sim), sim._world.built(), None)


@pytest.mark.parametrize(("name", "arguments", "verdict", "margin"), CONDITIONS)
def test_a_condition_is_the_same_on_arrays_to_the_last_bit(scene, name, arguments, verdict, margin):
    condition = make_predicate(name, **arguments)
    verdicts, margins = condition.judge(in_a_batch(scene))
    assert (verdicts.tolist(), margins.tolist()) == ([verdict], [condition.margin(scene)])


@pytest.mark.parametrize(("name", "arguments", "value"), REWARDS)
def test_a_reward_is_the_same_on_arrays_to_the_last_bit(scene, name, arguments, value):
    values = make_predicate(name, **arguments).value(in_a_batch(scene))
    assert values.tolist() == [make_predicate(name, **arguments)(scene)]


@pytest.mark.parametrize(("name", "arguments", "value"), REWARDS)
def test_rewards(seen, name, arguments, value):
    assert make_predicate(name, **arguments)(seen) == pytest.approx(value)


def above(z):
    return {"predicate": "body_above_z", "body": "a", "z": z}


def by_hand(clause):
    if "predicate" in clause:
        return clause["z"] < 1, (1 - clause["z"]) / 0.1
    [(key, inner)] = clause.items()
    verdicts, margins = zip(*map(by_hand, [inner] if key == "not" else inner), strict=True)
    return {
        "not": (not verdicts[0], -margins[0]),
        "all": (all(verdicts), min(margins)),
        "any": (any(verdicts), max(margins)),
    }[key]


def grouped(inner):
    groups = st.tuples(st.sampled_from(["all", "any"]), st.lists(inner, min_size=1, max_size=3))
    return (groups | st.tuples(st.just("not"), inner)).map(lambda pair: dict([pair]))


@given(st.recursive(st.sampled_from([0.5, 0.75, 1, 1.5]).map(above), grouped, max_leaves=8))
def test_groups(scene, clause):
    assert read_state(scene, compile_clause(clause).judge) == by_hand(clause)


@pytest.mark.parametrize(
    ("name", "arguments", "complaint"),
    [
        ("body_above", {}, "Did you mean 'body_above_z'"),
        ("body_above_z", {"body": "a"}, "needs 'z'. It takes: body, z"),
        ("body_above_z", {"body": "a", "height": 1}, "Available: body, z"),
        ("body_above_z", {"body": "a", "z": math.nan}, "finite"),
        ("body_above_z", {"body": "a", "z": "1"}, "finite"),
        ("body_above_z", {"body": "a", "z": True}, "finite"),
        ("body_above_z", {"body": 7, "z": 1}, "non-empty string"),
        ("grasped", {"body": "a", "gripper_prefix": ""}, "non-empty string"),
        ("body_upright", {"body": "a", "tol": -0.1}, ">= 0"),
        ("body_on", {"body_a": "a", "body_b": "b", "xy_tol": -1}, ">= 0"),
        ("body_on", {"body_a": "a", "body_b": "b", "require_contact": "no"}, "boolean"),
        ("base_yaw_beyond", {"yaw": 90}, "pi"),
        ("inside_region", {"body": "a", "min": [0, 0, 1], "max": [1, 1, 0]}, "exceeds"),
        ("particles_inside", {**ABC, "container": "c", "min_fraction": 0}, "positive"),
        ("particles_inside", {"particles": "abc", "container": "c"}, "list"),
        ("base_velocity_tracking", {"tracking_sigma": 0}, "positive"),
        ("staged_reward", {"stages": [{"reward": above(1)}, {"reward": above(1)}]}, "advance_when"),
        ("staged_reward", {"stages": [{"reward": above(math.inf)}]}, r"stages\[0\].reward.*finite"),
    ],
)
def test_domains(name, arguments, complaint):
    with pytest.raises(ValueError, match=complaint):
        make_predicate(name, **arguments)


def test_clauses_that_would_be_constants_are_refused():
    endless = {"all": []}
    endless["all"].append(endless)
    for clause in ({}, {"all": []}, {"predicate": "constant", "value": 1}, {"every": [above(1)]}, endless):
        with pytest.raises(ValueError, match="clause"):
            compile_clause(clause)


def test_nested_stages_advance_in_turn_and_reset(scene):
    def stages(first, second, bonus):
        return {
            "predicate": "staged_reward",
            "stages": [{"reward": first, "advance_when": above(0), "bonus": bonus}, {"reward": second}],
        }

    one, two, three = ({"predicate": "constant", "value": value} for value in (1, 2, 3))
    reward = make_predicate("staged_reward", stages=stages(one, stages(two, three, 20), 10)["stages"])
    for _ in range(2):
        assert (reward.phase, [reward(scene) for _ in range(4)], reward.phase) == (0, [11, 22, 3, 3], 1)
        reward.reset()


def test_a_users_predicate(arm):
    def later_than(seconds: float):
        return lambda sim: sim.sim_time > seconds

    register_predicate("later_than", later_than)
    assert unwrap(arm.run_policy(stop_when={"predicate": "later_than", "seconds": 0.05}))["n_steps"] == 3
    with pytest.raises(ValueError, match="finite"):
        make_predicate("later_than", seconds=math.inf)
    with pytest.raises(ValueError, match="built-in"):
        register_predicate("grasped", later_than)
    with pytest.raises(TypeError):
        register_predicate("other", 3)
    refused(arm.run_policy(stop_when=lambda sim: ok()), "boolean")


def test_a_joint_clause_reads_the_driven_arm(arm):
    unwrap(arm.add_robot("second", data_config="demo_arm", position=[0, 2, 0]))
    unwrap(arm.set_joint_positions({"base_yaw": 1.0}, "arm", hold=True))
    turned = {"predicate": "joint_above", "joint": "base_yaw", "value": 0.5}
    assert unwrap(arm.run_policy("second", "hold", n_steps=5, stop_when=turned))["stopped_reason"] == "budget"
    assert make_predicate("joint_above", joint="arm/base_yaw", value=0.5)(arm)
    assert not compile_clause(turned)(PublicOnly(arm))
    report = unwrap(arm.eval_policy("second", policy_object=lambda _: {"base_yaw": 1}, success_when=turned))
    assert report["success_rate"] == 1


def test_grasped_means_exactly_that_body(arm):
    finger = unwrap(arm.get_body_state("left_finger"))["position"]
    unwrap(arm.add_object("cube_green", position=finger, size=[0.01] * 3))
    for sim in (arm, PublicOnly(arm)):
        assert make_predicate("grasped", body="cube_green", gripper_prefix="arm/palm")(sim)
        assert not make_predicate("grasped", body="cube", gripper_prefix="arm/palm")(sim)


def test_a_pair_that_is_only_near_does_not_touch(sim, tmp_path):
    near = '<geom size="0.1" margin="0.05" gap="0.05"/>'
    (tmp_path / "r.xml").write_text(
        f'<mujoco><worldbody><body pos="0 0 .17"><freejoint/>{near}</body></worldbody></mujoco>'
    )
    unwrap(sim.add_robot("r", tmp_path / "r.xml"))
    assert [contact["active"] for contact in unwrap(sim.get_contacts())["contacts"]] == [False]
    assert not np.any([make_predicate("contact_any")(view) for view in (sim, PublicOnly(sim))])
