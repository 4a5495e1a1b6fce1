"""A spec's stages give each episode a progress, and `in_order` lets success depend on what came before."""

import json

import pytest

from helpers import Slider, complaint, printed, refused, write
from strands_robots.core.errors import ArgumentError
from strands_robots.policies import Policy
from strands_robots.simulation import DeclarativeBenchmark, Robot, register_benchmark, result_text, unwrap


def above(value, joint="base_yaw"):
    return {"predicate": "joint_above", "joint": joint, "value": value}


def below(value, joint="base_yaw"):
    return {"predicate": "joint_below", "joint": joint, "value": value}


def stages(**clauses):
    return [{"name": name, "when": clause} for name, clause in clauses.items()]


def evaluate(sim, spec, **options):
    benchmark = DeclarativeBenchmark({"name": "task", "default_robot": "demo_arm", "max_steps": 60, **spec})
    register_benchmark("task", benchmark)
    return sim.evaluate_benchmark("task", seed=0, **options)


def slide(path, **spec):
    """The record of an episode in which `x` is at each of these places in turn, on an engine with no port."""
    places = iter(path)
    spec = {"max_steps": len(path), "control_frequency": 100, **spec}
    result = evaluate(Slider(1e6), spec, policy_object=lambda seen: {"x": 100 * (next(places) - seen["x"])})
    [record] = unwrap(result)["episodes"]
    return record


THERE_AND_BACK = stages(right=above(1, "x"), left=below(-1, "x"), far=above(3, "x"))


@pytest.mark.parametrize(
    ("path", "reached"),
    [([0, 0], 0), ([-2, 0], 0), ([2, 0], 1), ([-2, 4], 1), ([2, -2, 0], 2), ([4, -2, 2], 2), ([2, -2, 4, 0], 3)],
)
def test_stages_are_reached_in_order_and_never_lost(path, reached):
    record = slide(path, stages=THERE_AND_BACK, success=above(9, "x"))
    assert (record["stages_reached"], record["progress"], record["success"]) == (reached, reached / 3, False)


def test_one_step_can_reach_several_but_a_step_that_fails_reaches_none():
    ladder = stages(a=above(1, "x"), b=above(2, "x"), c=above(3, "x"))
    assert slide([2.5], stages=ladder)["stages_reached"] == 2
    assert slide([1.5, 9], stages=ladder, failure=above(5, "x"))["stages_reached"] == 1


def test_a_success_has_reached_them_all():
    assert slide([-2], stages=THERE_AND_BACK, success=below(-1, "x"))["progress"] == 1


def test_stages_that_hold_at_reset_count_only_with_a_later_one():
    given = stages(near=below(1, "x"), nearer=below(0.5, "x"), left=below(-1, "x"), far=above(3, "x"))
    assert slide([0, 0], stages=given)["progress"] == 0
    assert slide([2, 0], stages=given)["progress"] == 0
    assert slide([2, -2], stages=given)["stages_reached"] == 3


@pytest.mark.parametrize(("path", "wins"), [([4], False), ([-2, 2, 4], False), ([2, -2], False), ([2, -2, 4], True)])
def test_in_order_needs_each_clause_in_turn(path, wins):
    success = {"predicate": "in_order", "clauses": [stage["when"] for stage in THERE_AND_BACK]}
    record = slide(path, success=success)
    assert (record["success"], record["best_margin"] > 0) == (wins, wins)


def test_the_last_clause_of_in_order_must_go_on_holding():
    success = {"predicate": "in_order", "clauses": [below(-1, "x"), above(1, "x")]}
    assert not slide([-2, 2, 0, 0], success=success, hold_steps=2)["success"]
    assert slide([-2, 2, 0, 2, 2], success=success, hold_steps=2)["steps"] == 5


class Swing(Policy):
    """Turns the base out by an amount that the episode's seed gives, and then back as far the other way."""

    provider_name = "swing"
    requires_images = False

    def reset(self, seed=None):
        self.reach = (0.0, 0.3, 0.6, 1.2)[(seed or 0) % 4]
        self.steps = 0

    def clone(self):
        return Swing()

    def set_robot_state_keys(self, keys):
        pass

    def get_actions(self, observation_dict, instruction, **kwargs):
        self.steps += 1
        return [{"base_yaw": self.reach if self.steps < 30 else -self.reach}]


SWING = {
    "start": {"keyframe": "$home", "joint_noise": 0.02},
    "max_steps": 70,
    "success": below(-0.9),
    "dense_reward": [
        {
            "predicate": "staged_reward",
            "stages": [
                {"reward": above(0), "advance_when": below(-0.1)},
                {"reward": {"predicate": "in_order", "clauses": [above(0.2), below(0)]}},
            ],
        }
    ],
    "stages": stages(
        ready=below(0.1),
        out=above(0.2),
        back={"predicate": "in_order", "clauses": [above(0.45), below(-0.45)]},
        far=below(-0.8),
    ),
}


@pytest.mark.parametrize("backend", ["mujoco", "physx"])
def test_side_by_side_gives_the_stages_that_one_at_a_time_does(backend):
    with Robot("demo_arm", backend=backend) as sim:
        alone = unwrap(evaluate(sim, SWING, policy_object=Swing(), n_episodes=10, num_envs=1))
        result = evaluate(sim, SWING, policy_object=Swing(), n_episodes=10, num_envs=3)
    together = unwrap(result)
    assert together["evaluation_path"] == "batched"
    expected = [(0, 2, 3, 4)[record["seed"] % 4] for record in alone["episodes"]]
    assert set(expected) == {0, 2, 3, 4}
    for report in (alone, together):
        assert [record["stages_reached"] for record in report["episodes"]] == expected
    if backend == "mujoco":
        assert together["episodes"] == alone["episodes"]
    counts = [sum(reached > index for reached in expected) for index in range(4)]
    assert list(together["stages"].items()) == list(zip(["ready", "out", "back", "far"], counts, strict=True))
    assert together["avg_progress"] == pytest.approx(sum(expected) / 40)
    stops = f"{expected.count(0)} before 'ready', {expected.count(2)} before 'back', {expected.count(3)} before 'far'."
    assert stops in result_text(result)


def test_a_spec_with_no_stages_reports_none(sim):
    report = unwrap(evaluate(sim, {"success": above(1), "max_steps": 2}, policy_provider="hold"))
    assert not {"stages", "avg_progress", "stages_reached", "progress"} & {*report, *report["episodes"][0]}


def test_a_wrong_name_in_a_late_stage_is_refused_before_the_first_step(sim):
    asked = []
    result = evaluate(sim, {"stages": stages(a=above(1), b=above(0, "elbw"))}, policy_object=asked.append)
    refused(result, "stages[1].when", "'elbw'", "elbow")
    assert not asked


@pytest.mark.parametrize(
    ("given", "phrase"),
    [
        ([{"name": "a"}], "lacks 'when'"),
        ([{"name": "a", "when": None}], r"stages\[0\].when"),
        ([{"name": "a", "wehn": above(0)}], "'when'"),
        ([{"name": "a\nb", "when": above(0)}], "printable"),
        (stages(a=above(0)) * 2, "Two stages are called 'a'"),
        (stages(a={"predicate": "constant", "value": 1}), "a condition is needed"),
        (stages(a={"predicate": "in_order", "clauses": [above(0)]}), "at least two"),
        (stages(**{str(index): above(0) for index in range(65)}), "at most 64 stages"),
        ({"a": above(0)}, "a list"),
    ],
)
def test_malformed_stages_are_refused(given, phrase):
    with pytest.raises(ArgumentError, match=phrase):
        DeclarativeBenchmark({"name": "task", "default_robot": "demo_arm", "stages": given})


def test_a_stored_run_keeps_its_stages_when_resumed_and_refuses_other_stages(tmp_path):
    lifted = {"predicate": "body_above_z", "body": "cube", "z": 0.03}
    spec = {"extends": "pick_cube", "stages": stages(up=lifted, aloft=lifted | {"z": 1}), "success": lifted | {"z": 1}}
    write(tmp_path, {"lift.json": json.dumps(spec | {"max_seconds": 4})})
    line = ("eval", tmp_path / "lift.json", "--policy", "scripted", "--out", tmp_path / "out")
    printed(*line, "--episodes", 1)
    report = printed(*line, "--episodes", 2, "--resume")
    assert (list(report["stages"].items()), report["avg_progress"]) == ([("up", 2), ("aloft", 0)], 0.5)
    write(tmp_path, {"lift.json": json.dumps(spec | {"max_seconds": 4, "stages": stages(up=lifted)})})
    assert "the spec differs" in complaint(*line, "--episodes", 3, "--resume")
