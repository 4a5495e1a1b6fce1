import json
import random

import pytest

from helpers import position, refused
from strands_robots.core import plugins
from strands_robots.simulation import (
    BenchmarkProtocol,
    DeclarativeBenchmark,
    StepInfo,
    get_benchmark,
    load_benchmark,
    register_benchmark,
    unregister_benchmark,
    unwrap,
)
from strands_robots.simulation.benchmark import Entities

SPEC = """\
default_robot: demo_arm
max_steps: 60
start: {keyframe: home, joints: {base_yaw: -0.1}}
objects:
  cube: {position: [0, 0, 2.5e-2], relative_to: workspace, randomize: {y: [0.1, 0.2]}}
cameras:
  side: {position: [0, 1, 1], target: [0, 0, 0], width: 8, height: 8, relative_to: workspace}
success: {predicate: joint_above, joint: base_yaw, value: 1e-2}
hold_steps: 4
failure: {predicate: joint_below, joint: base_yaw, value: -0.5}
dense_reward: [{predicate: constant, value: 0.5}, {predicate: constant, value: 1}]
"""


@pytest.fixture
def task(tmp_path, sim):
    (tmp_path / "turn.yaml").write_text(SPEC)
    unwrap(sim.register_benchmark_from_file("turn", str(tmp_path / "turn.yaml")))
    return lambda target, **options: unwrap(
        sim.evaluate_benchmark("turn", policy_object=lambda _: {"base_yaw": target}, **options)
    )


def test_a_spec_sets_its_scene_and_scores(task, sim):
    angles = []
    report = task(0.3, on_frame=lambda *_: angles.append(sim.get_observation(skip_images=True)["base_yaw"]))
    [episode] = report["episodes"]
    assert (episode["success"], sum(angle > 0.01 for angle in angles)) == (True, 4)
    assert episode["cumulative_reward"] == report["avg_reward"] == 1.5 * episode["steps"]
    assert episode["best_margin"] == pytest.approx(max(angles) - 0.01)
    assert sim.get_observation()["side"].shape == (8, 8, 3)
    assert [task(-1)["episodes"][0][key] for key in ("success", "failure")] == [False, True]
    assert task(-0.1)["episodes"][0]["best_margin"] == pytest.approx(-0.11, abs=1e-3)


def test_starts_follow_the_seed_and_the_workspace(task, sim):
    unwrap(sim.add_robot("demo_arm", position=[1, 0, 0], orientation=[0, 0, 0, 1]))  # facing -x
    starts = []
    for seed in (1, 2, 1):
        task(0.3, seed=seed)
        starts.append(position(sim, "cube"))
    assert starts[0] == starts[2] != starts[1]
    assert all(x == pytest.approx(0.7) and -0.2 < y < -0.1 for x, y, _ in starts)


def test_one_benchmarks_props_do_not_reach_the_next_and_the_users_are_safe(task, sim):
    task(0.3)
    unwrap(sim.evaluate_benchmark("reach", policy_provider="scripted"))
    assert [unwrap(sim.get_state())[key] for key in ("objects", "cameras")] == [["target"], []]
    unwrap(sim.add_object("cube", position=[3, 3, 0.025]))
    refused(sim.evaluate_benchmark("turn"), "'cube' exists already")
    assert position(sim, "cube")[0] == 3


@pytest.mark.parametrize("encode", [
    lambda text: b"\xef\xbb\xbf" + text.encode(),
    lambda text: text.replace("\n", "\r\n").encode(),
    lambda text: text.encode("utf-16"),
])  # fmt: skip
def test_files_as_editors_save_them(tmp_path, encode):
    (tmp_path / "a.yaml").write_text(SPEC)
    clean = load_benchmark(tmp_path / "a.yaml").spec
    assert clean["success"]["value"] == 0.01
    for name, text in (("a.yml", SPEC), ("a.json", json.dumps(clean, indent="\t"))):
        (tmp_path / name).write_bytes(encode(text))
        assert load_benchmark(tmp_path / name).spec == clean


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{i}: &a{i} [*a{i - 1}, *a{i - 1}]\n" for i in range(1, 40))


@pytest.mark.parametrize(
    ("name", "text", "complaint"),
    [
        ("a.yaml", SPEC + "sucess: {}", "Did you mean 'success'"),
        ("a.yaml", SPEC + "max_steps: 3", "line 12, column 1: found duplicate key"),
        ("a.json", '{"name": "a", "name": "b"}', "duplicate key 'name'"),
        ("a.json", '{"name": ', "line 1"),
        ("a.yaml", SPEC.replace("randomize", "randomise"), "objects.cube: .*'randomize'"),
        ("a.yaml", SPEC.replace("value: 1}", "value: .nan}"), r"dense_reward\[1\]: constant: value"),
        ("a.yaml", SPEC.replace("max_steps: 60", "max_steps: 0"), "max_steps"),
        ("a.yaml", SPEC + "supported_robots: [panda]", "not among"),
        ("a.yaml", "default_robot: demo_arm\nsuccess:\n", "success"),
        ("a.yaml", "name: !!python/object/apply:os.getcwd []", "constructor"),
        ("a.yaml", "", "mapping"),
        ("a.yaml", BOMB, "alias"),
        ("a.yaml", "a: &a [*a]", "alias"),
        ("a.yaml", "[" * 5000, "nested"),
        ("a.json", "[" * 5000, "nested"),
        ("a.yaml", "#" * 300_000, "larger"),
    ],
    ids=lambda value: value[-20:],
)
def test_a_bad_file_is_refused_with_its_name_and_the_place(tmp_path, name, text, complaint):
    (tmp_path / name).write_text(text)
    with pytest.raises(ValueError, match=f"{name}: .*{complaint}"):
        load_benchmark(tmp_path / name)


def test_failure_at_reset_and_stages_that_restart(arm):
    low = {"predicate": "body_below_z", "body": "cube", "z": 1}
    stages = [{"reward": {"predicate": "constant", "value": 0}, "advance_when": low, "bonus": 7}, {"reward": low}]
    spec = {"name": "t", "default_robot": "demo_arm", "success": low, "failure": low}
    register_benchmark(
        "t", DeclarativeBenchmark.from_dict(spec | {"dense_reward": [{"predicate": "staged_reward", "stages": stages}]})
    )
    report = unwrap(arm.evaluate_benchmark("t", n_episodes=2))
    assert [report[key] for key in ("success_rate", "episodes_failed_at_reset", "avg_reward")] == [0, 2, 7]
    assert "failure criterion held" in report["reset_failure_warning"]


class Countdown(BenchmarkProtocol):
    supported_robots = ("Demo-Arm",)
    default_robot = "demo_arm"
    instruction = "wait"

    def __init__(self, body="palm"):
        self.log = []
        self.body = body

    def referenced_entities(self):
        return Entities(bodies=[self.body], joints=["elbow"])

    def on_episode_start(self, sim, rng):
        super().on_episode_start(sim, rng)
        self.log.append(isinstance(rng, random.Random))

    def augment_observation(self, sim, obs):
        return obs | {"time": sim.sim_time}

    def on_step(self, sim, obs, action):
        self.log.append("step")
        return StepInfo(reward=2, done=obs["time"] > 0)

    def is_failure(self, sim):
        return bool(self.log.append("failure"))

    def is_success(self, sim):
        return bool(self.log.append("success"))


def test_a_python_benchmark(sim, caplog):
    register_benchmark("count", Countdown("hand"))
    refused(sim.evaluate_benchmark("count"), "Unknown body 'hand'")
    assert sim.list_robots() == []
    register_benchmark("count", task := Countdown())
    assert "Replaced" in caplog.text
    report = unwrap(
        sim.evaluate_benchmark("count", policy_provider="hold", on_frame=lambda *_: task.log.append("frame"))
    )
    assert task.log == [True, "failure", "success", *["frame", "step", "failure", "success"] * 2]
    assert (report["avg_reward"], report["instruction"], sim.list_robots()) == (4, "wait", ["demo_arm"])
    unwrap(sim.add_robot("dog", data_config="demo_quadruped", position=[2, 0, 0]))
    refused(sim.evaluate_benchmark("count", "dog"), "supports Demo-Arm, not 'demo_quadruped'")
    assert (unregister_benchmark("count"), get_benchmark("count")) == (task, None)
    with pytest.raises(TypeError):
        register_benchmark("count", Countdown)


def test_built_ins_come_from_bench(sim, monkeypatch):
    assert unwrap(sim.list_benchmarks())["benchmarks"] == {}
    assert len(unwrap(sim.register_builtin_benchmarks())["registered"]) == 21
    assert unwrap(sim.list_benchmarks())["benchmarks"]["g1_walk_forward"]["max_steps"] == 250
    refused(sim.evaluate_benchmark("pick_cub"), "Did you mean 'pick_cube'")
    monkeypatch.setattr(plugins, "collect", lambda hook: {})
    refused(sim.register_builtin_benchmarks(), "pip install 'strands-robots-bench'")
