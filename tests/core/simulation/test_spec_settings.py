"""A spec places its robot, gives it a table, a scene, cameras and lights, and may extend another spec."""

import numpy as np
import pytest

from helpers import YAW_90, mjcf, position, refused, write
from strands_robots.core.errors import ArgumentError
from strands_robots.simulation import DeclarativeBenchmark, load_benchmark, register_benchmark, resolve_model, unwrap

DRAWER = """<body name="drawer" pos="2 0 .3"><joint name="slide" type="slide" axis="1 0 0" range="0 .3"/>
<geom size=".05"/></body>"""


@pytest.fixture
def run(sim):
    def evaluate(policy="hold", episodes=1, **spec):
        defaults = {} if "extends" in spec else {"default_robot": "demo_arm", "max_steps": 5}
        register_benchmark("task", DeclarativeBenchmark.from_dict({"name": "task", **defaults, **spec}))
        return sim.evaluate_benchmark("task", policy_provider=policy, n_episodes=episodes, seed=0)

    return evaluate


@pytest.mark.parametrize("task", ["reach", "push_cube", "pick_cube", "stack_cubes"])
def test_the_shipped_arm_tasks_follow_a_turned_arm_onto_a_table(run, sim, task):
    setting = {"extends": task, "table": {"height": 0.6}, "robot": {"orientation": YAW_90}}
    assert unwrap(run("scripted", 2, **setting))["n_success"] == 2
    assert position(sim, "demo_arm/base") == pytest.approx([0, 0, 0.6])
    assert unwrap(run("hold", 2, **setting))["n_success"] == 0


def test_the_workspace_lies_on_a_scenes_table_or_its_low_floor(run, sim, tmp_path):
    desk = mjcf(tmp_path, '<geom type="box" size=".5 .5 .2" pos=".3 0 .2"/>', name="desk")
    cellar = mjcf(tmp_path, '<geom type="plane" size="0 0 1" pos="0 0 -1"/>', name="cellar")
    for scene, z in ((desk, 0.4), (cellar, -1)):
        report = run("scripted", extends="pick_cube", scene=str(scene), robot={"position": [0, 0, z]})
        assert unwrap(report)["n_success"] == 1
        assert 0.05 < position(sim, "cube")[2] - z < 0.15


@pytest.mark.parametrize(("z", "phrase"), [(-1, "1 m below its base"), (0.5, "inside 'ground'")])
def test_an_arm_that_is_left_far_from_a_scenes_floor_is_refused(run, tmp_path, z, phrase):
    room = mjcf(tmp_path, f'<geom type="plane" size="0 0 1" pos="0 0 {z}"/>')
    refused(run(extends="pick_cube", scene=str(room)), phrase)


def test_a_floating_robot_stands_on_its_table(run, sim):
    unwrap(run(default_robot="demo_quadruped", start={"keyframe": "home"}))
    on_the_ground = sim.get_observation()["base_pos"][2]
    unwrap(run(default_robot="demo_quadruped", start={"keyframe": "home"}, table={"position": [0, 0]}))
    assert sim.get_observation()["base_pos"][2] == pytest.approx(on_the_ground + 0.75, abs=1e-3)


def test_the_next_benchmark_finds_the_world_as_it_was(run, sim, tmp_path):
    unwrap(sim.add_robot("demo_arm", position=[1, 1, 0]))
    unwrap(run())
    before = sim.get_frame("default")[0]
    moon = mjcf(tmp_path, DRAWER, '<option gravity="0 0 -1.6"/>')
    unwrap(run(table={}, scene=str(moon), robot={"orientation": YAW_90}, lights={"sun": {"color": [1, 0, 0]}}))
    assert unwrap(sim.get_state())["gravity"] == [0, 0, -1.6]
    unwrap(run())
    assert (position(sim, "demo_arm/base"), unwrap(sim.get_state())["gravity"]) == ([1, 1, 0], [0, 0, -9.81])
    assert np.array_equal(sim.get_frame("default")[0], before)


def test_a_robot_that_the_spec_buries_is_refused(run):
    refused(run(robot={"position": [0, 0, 0.3]}, table={}), "would start", "inside 'table'")
    refused(run(robot={"position": [0, 0, -0.3]}), "inside 'ground'")


def test_cameras_and_lights_are_in_the_workspace(run, sim):
    view = {"position": [0, 0, 0.5], "relative_to": "workspace", "width": 16, "height": 16, "fov": 10}
    cameras = {"aimed": view | {"target": [0, 0, 0], "up": [0, 1, 0]}, "turned": view | {"orientation": [1, 0, 0, 0]}}
    lights = {"lamp": {"kind": "spot", "position": [0, 0, 1], "color": [0, 1, 0], "relative_to": "workspace"}}
    table = {"color": [1, 1, 1]}
    unwrap(run(table=table, robot={"orientation": YAW_90}, cameras=cameras, lights=lights, ambient=0))
    aimed, turned = (sim.get_camera_params(name).T_world_cam for name in cameras)
    assert aimed == pytest.approx(turned, abs=1e-9)
    assert aimed[:3, 0] == pytest.approx([0, 1, 0], abs=1e-9)
    assert aimed[[0, 2], 3] == pytest.approx([0, 1.25])
    red, green, blue = sim.get_frame("aimed")[0][8, 8]
    assert (red, green > 150, blue) == (0, True, 0)


def test_an_objects_notes_are_logged_once(run, tmp_path, caplog):
    sensor = '<sensor><jointpos joint="slide"/></sensor>'
    path = mjcf(tmp_path, DRAWER, '<actuator><motor name="opener" joint="slide"/></actuator>', sensor)
    for _ in range(2):
        unwrap(run(objects={"cabinet": {"model_path": str(path), "position": [2, 0, 0]}}))
    assert (caplog.text.count("opener"), caplog.text.count("1 sensor")) == (1, 1)


def test_a_scenes_motor_does_not_make_it_the_robot(run, sim, tmp_path):
    scene = mjcf(tmp_path, DRAWER, '<actuator><position joint="slide" kp="99"/></actuator>')
    is_open = {"predicate": "joint_above", "joint": "scene/slide", "value": 0.19}
    report = unwrap(run(scene=str(scene), start={"joints": {"slide": 0.2}}, success=is_open, hold_steps=5))
    assert (report["n_success"], sim.list_robots()) == (1, ["demo_arm"])


def test_a_loaded_scenes_furniture_is_no_part_of_its_robot(sim, tmp_path):
    arm = '<body name="link" pos="0 0 1"><joint name="turn"/><geom size=".1"/></body>'
    unwrap(sim.load_scene(mjcf(tmp_path, DRAWER + arm, '<actuator><motor joint="turn"/></actuator>')))
    [robot] = sim.list_robots()
    unwrap(sim.set_joint_positions({"slide": 0.2}))
    assert (sim.robot_joint_names(robot), sorted(sim.get_observation())) == (["turn"], ["turn", "turn.vel"])
    assert unwrap(sim.get_robot_state())["state"]["slide"] == {"position": 0.2, "velocity": 0}


def test_a_scene_that_includes_the_robot_brings_it(run, sim, real):
    scene = resolve_model(real("so100"), prefer_scene=True)
    unwrap(run(default_robot="so100", scene=str(scene)))
    assert len(sim.list_robots()) == 1


BASE = """
version: 3
default_robot: demo_arm
max_steps: 7
goal: {skill: pick, body: cube}
objects:
  cube: {size: [0.04, 0.04, 0.04], color: [1, 0, 0], position: [1, 0, 0.02]}
  clutter: {position: [2, 0, 0.1]}
  cabinet: {model_path: things/model.xml, position: [3, 0, 0]}
success: {all: [{predicate: body_above_z, body: cube, z: 1}]}
"""


def test_a_spec_changes_only_what_it_names(sim, tmp_path):
    child = """
        extends: ../common/base.yaml
        max_seconds: 0.1
        objects: {cube: {color: [0, 0, 1]}, clutter: null}
        success: {predicate: body_below_z, body: cube, z: 0}
    """
    write(tmp_path, {"common/base.yaml": BASE, "common/things/.keep": "", "mine/child.yaml": child})
    write(tmp_path, {"grandchild.yaml": "extends: mine/child.yaml\ngoal: {body: cabinet}"})
    mjcf(tmp_path / "common" / "things", DRAWER)
    benchmark = load_benchmark(tmp_path / "grandchild.yaml")
    assert benchmark.spec["goal"] == {"skill": "pick", "body": "cabinet"}
    assert benchmark.spec["success"] == {"predicate": "body_below_z", "body": "cube", "z": 0}
    register_benchmark("task", benchmark)
    report = unwrap(sim.evaluate_benchmark("task", policy_provider="hold"))
    assert (report["episodes"][0]["steps"], report["benchmark_version"]) == (5, 1)
    objects = unwrap(sim.list_objects())["objects"]
    assert (list(objects), objects["cube"]["color"][:3]) == (["cube", "cabinet"], [0, 0, 1])
    assert objects["cube"]["size"] == [0.04] * 3


@pytest.mark.parametrize(
    ("text", "phrase"),
    [
        ("extends: child.yaml", "extends itself"),
        ("extends: absent.yaml", "absent.yaml"),
        ("extends: pick_cub", "pick_cube"),
        ("extends: [pick_cube]", "extends"),
        ("extends: pick_cube\nobjects: {cub: null}", "cub"),
        ("extends: pick_cube\ntable: {}\nobjects: {table: {}}", "'table'"),
        ("extends: pick_cube\nlights: {a: {kind: laser}}", "lights.a"),
        ("extends: pick_cube\nrobot: {position: [1, 2]}", "robot"),
    ],
)
def test_a_wrong_spec_names_its_fault(tmp_path, text, phrase):
    write(tmp_path, {"child.yaml": text})
    with pytest.raises(ArgumentError, match=phrase):
        load_benchmark(tmp_path / "child.yaml")


def test_a_long_line_of_ancestors_is_refused(tmp_path):
    write(tmp_path, {f"{n}.yaml": f"extends: {n + 1}.yaml" for n in range(30)})
    with pytest.raises(ArgumentError, match="at most 16 ancestors"):
        load_benchmark(tmp_path / "0.yaml")
