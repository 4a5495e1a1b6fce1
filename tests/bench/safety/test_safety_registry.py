"""What needs no torch."""

import pytest

from helpers import python
from strands_robots import safety
from strands_robots.safety import TaskSpec, algo_name, build_task_cfg, compose, list_tasks, spec

SAFE = {"not": {"predicate": "base_tipped"}}
BUILDER = spec("car_goal").cfg_builder


def test_it_imports_without_torch_and_says_how_to_get_it():
    script = """
        import sys
        sys.modules.update(dict.fromkeys(["torch", "stable_baselines3", "gymnasium"]))
        from strands_robots import safety
        from strands_robots.cli import main
        sys.stderr = sys.stdout
        print(safety.algo_name("go2_stabilize"))
        main(["train", "car_goal"])
        for feature in (lambda: safety.make_numpy("car_goal"), lambda: safety.SafetyPPO1P):
            try:
                feature()
            except ImportError as error:
                print(error)
    """
    name, *refusals = python(script).splitlines()
    assert (name, ["strands-robots-bench[rl]" in line for line in refusals]) == ("ReachAvoidPPO1P", [True] * 3)


@pytest.mark.parametrize(
    ("task", "options", "name"),
    [
        ("go2_stabilize", {"adversary": True}, "ReachAvoidPPO2P"),
        ("go2_stabilize", {"family": "off_policy"}, "ReachAvoidSAC1P"),
        ("digit_stabilize_avoid", {"adversary": True}, "SafetyPPO2P"),
        ("g1_stabilize_avoid", {}, "SafetyPPO1P"),
        ("go2_locomote", {}, "PPO"),
        ("go2_locomote", {"family": "off_policy"}, "SAC"),
    ],
)
def test_learners_names(task, options, name):
    assert algo_name(task, **options) == name


def test_listing():
    assert (len(list_tasks()), list_tasks("cumulative")) == (8, ["go2_locomote"])
    with pytest.raises(KeyError, match="car_goal"):
        spec("car")


@pytest.mark.parametrize(
    ("call", "complaint"),
    [
        (lambda: TaskSpec("t", BUILDER, compose(SAFE)), "mode must be"),
        (lambda: TaskSpec("t", BUILDER, compose(SAFE), mode="avoid"), "mode must be"),
        (lambda: TaskSpec("t", BUILDER, mode="safety"), "needs a margin_fn"),
        (lambda: TaskSpec("t", BUILDER, mode="cumulative", end_criterion="never"), "end_criterion"),
        (lambda: safety.register(spec("car_goal")), "already registered"),
        (lambda: list_tasks("avoid"), "mode"),
        (lambda: algo_name("car_goal", family="tabular"), "family"),
        (lambda: algo_name("go2_locomote", adversary=True), "does not define an adversary"),
        (lambda: safety.make_tensor("go2_locomote", adversary=True), "does not define an adversary"),
        (lambda: algo_name(TaskSpec("t", BUILDER, mode="cumulative", supports_adversary=True), True), "two-player"),
        (lambda: algo_name(TaskSpec("t", BUILDER, compose(SAFE), mode="reach-avoid")), "avoid-only"),
        (
            lambda: algo_name(TaskSpec("t", BUILDER, safety.avoid_only(compose(SAFE, SAFE)), mode="reach-avoid")),
            "avoid-only",
        ),
        (lambda: build_task_cfg(BUILDER, None, 1), "dense mode"),
        (lambda: build_task_cfg(BUILDER, None, 1, dense=True, dense_margins=True), "needs a margin_fn"),
        (lambda: build_task_cfg(BUILDER, compose(SAFE), 1, dense=True), "needs a dense reward"),
        (lambda: build_task_cfg(BUILDER, compose(SAFE), 1, end_criterion="reach-avoid"), "needs a target"),
        (lambda: build_task_cfg(spec("go2_locomote").cfg_builder, compose(SAFE), 1, cfg_overrides={"kq": 1}), "kq"),
        (lambda: safety.from_benchmark("reach", "safety"), "needs a failure"),
    ],
)
def test_refusals(call, complaint):
    with pytest.raises(ValueError, match=complaint):
        call()


def test_pushes_are_dropped_and_overrides_reach_the_builder():
    task = spec("go2_stabilize")
    kept = build_task_cfg(task.cfg_builder, task.margin_fn, 4, (), cfg_overrides={"max_steps": 7})
    assert (list(kept.events), kept.max_steps, kept.num_envs) == (["push_robot"], 7, 4)
    assert build_task_cfg(task.cfg_builder, task.margin_fn, 4).events == {}
