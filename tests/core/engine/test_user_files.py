"""Robot descriptions as their authors published them, and as users save them."""

from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
import trimesh

from helpers import position, refused
from strands_robots.simulation import Robot, create_simulation, resolve_model, result_text, unwrap

GO2 = "unitree_go2_description/urdf/go2.urdf"
PANDA = "moveit_resources_panda_description/urdf/panda.urdf"
BURGER = "turtlebot3_description/urdf/turtlebot3_burger.urdf"
R2D2 = "urdf_tutorial/urdf/06-flexible.urdf"
ARM = """<?xml version="1.0"?>
<robot name="bras à café">
  <link name="base"/>
  <link name="tip">
    <visual><geometry><mesh filename="{mesh}"/></geometry></visual>
    <collision><geometry><mesh filename="{mesh}"/></geometry></collision>
  </link>
  <joint name="lift" type="prismatic">
    <parent link="base"/><child link="tip"/><origin xyz="0 0 0.5"/><axis xyz="0 0 1"/>
    <limit lower="0" upper="1" effort="100" velocity="1"/>
  </joint>
</robot>
"""
CUBE = ARM.format(mesh="../meshes/cube.stl")

both_engines = pytest.mark.parametrize("backend", ["mujoco", "newton"])


def masses(sim):
    return {body: unwrap(sim.get_body_state(body))["mass"] for body in unwrap(sim.list_bodies("bot"))["bodies"]}


@both_engines
def test_go2_keeps_its_mass_and_falls(wild, backend):
    links = ElementTree.parse(wild / GO2).findall("link")
    stated = sum(float(mass.get("value")) for link in links for mass in link.iter("mass"))
    with create_simulation(backend) as sim:
        sim.create_world()
        unwrap(sim.add_robot("bot", wild / GO2, position=[0, 0, 1], fixed_base=False))
        assert list(masses(sim).keys() ^ {f"bot/{link.get('name')}" for link in links}) == []
        assert sum(masses(sim).values()) == pytest.approx(stated) == pytest.approx(15.0, abs=0.05)
        start = position(sim, "base")[2]
        unwrap(sim.step(150))
        assert start - position(sim, "base")[2] == pytest.approx(9.81 * 0.3**2 / 2, abs=0.01)


@both_engines
def test_so101_tracks_targets(real, backend):
    with Robot("bot", backend, Path(resolve_model(real("so101"))).with_name("so101_new_calib.urdf")) as sim:
        targets = dict(zip(sim.robot_action_keys("bot"), [0.5, -0.4, 0.3, 0.4, -0.6, 0.7], strict=True))
        unwrap(sim.send_action(targets, n_substeps=400))
        observation = sim.get_observation()
        assert {key: observation[key] for key in targets} == pytest.approx(targets, abs=0.02)


@both_engines
def test_panda_fingers_move_together(wild, backend):
    with Robot("bot", backend, wild / PANDA) as sim:
        assert "panda_finger_joint2" not in sim.robot_action_keys("bot")
        unwrap(sim.set_joint_positions({"panda_joint6": 1.5}, hold=True))  # at zero, a finger meets the forearm
        for opening in (0.03, 0.01):
            unwrap(sim.send_action({"panda_finger_joint1": opening}, n_substeps=150))
            fingers = [sim.get_observation()[f"panda_finger_joint{i}"] for i in (1, 2)]
            assert fingers == pytest.approx([opening] * 2, abs=1e-3)


def test_xacro_gives_the_same_robot(wild):
    plain, expanded = (Robot("bot", urdf_path=wild / name) for name in (PANDA, f"{PANDA}.xacro"))
    assert expanded.robot_action_keys("bot") == plain.robot_action_keys("bot")
    assert position(expanded, "panda_hand") == pytest.approx(position(plain, "panda_hand"), abs=1e-3)


@pytest.mark.parametrize("name", [GO2, BURGER, R2D2])
def test_a_mobile_robot_is_never_welded_silently(sim, wild, name):
    refused(sim.add_robot("bot", wild / name), "fixed_base=False")
    unwrap(sim.add_robot("bot", wild / name, fixed_base=True))
    assert "base_pos" not in sim.get_observation()


def test_turtlebot_rolls_at_its_wheel_speed(sim, wild):
    assert "burger_base.stl" in result_text(sim.add_robot("bot", wild / BURGER, fixed_base=False))  # it is absent
    unwrap(sim.send_action([5, 5], n_substeps=500))
    assert sim.get_observation()["base_lin_vel"][0] == pytest.approx(5 * 0.033, rel=0.1)


def test_a_file_with_no_inertia_stands(sim, wild):
    assert "no inertia" in result_text(sim.add_robot("bot", wild / R2D2, fixed_base=False))
    unwrap(sim.step(200))
    assert np.abs(sim.get_observation()["base_lin_vel"]).max() < 0.2


def test_an_mjcf_with_its_own_floor_gets_one_floor(sim, wild):
    unwrap(sim.add_robot("bot", wild / "gymnasium/ant.xml"))
    unwrap(sim.step(100))
    assert {contact["geom1"] for contact in unwrap(sim.get_contacts())["contacts"]} == {"ground"}


@pytest.fixture
def package(tmp_path):
    """A ROS package in a folder of another name, with a 10 cm cube in three formats."""
    folder = tmp_path / "my robot-main"
    for part in ("urdf", "meshes"):
        (folder / part).mkdir(parents=True)
    (folder / "package.xml").write_text("<package><name>lifter</name></package>")
    for suffix in ("stl", "obj", "dae"):
        trimesh.creation.box([0.1] * 3).export(folder / f"meshes/cube.{suffix}")
    return folder


@pytest.mark.parametrize("mesh", ["package://lifter/meshes/cube.stl", "../meshes/cube.dae", "..\\meshes\\cube.obj"])
@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")])
def test_mesh_references_and_encodings(sim, package, mesh, encoding, newline):
    (package / "urdf/arm.urdf").write_text(ARM.format(mesh=mesh), encoding=encoding, newline=newline)
    unwrap(sim.add_robot("bot", package / "urdf/arm.urdf"))
    assert masses(sim)["bot/tip"] == pytest.approx(1, rel=1e-4)  # a litre of water


@pytest.mark.parametrize(
    ("text", "phrases"),
    [
        (ARM.format(mesh="package://other/cube.stl"), ["'other'", "STRANDS_ASSETS_DIR"]),
        (ARM.format(mesh="cube.stl"), ["cube.stl is not at"]),
        (ARM.format(mesh="../package.xml"), ["package.xml"]),
        (ARM.format(mesh="${missing}"), ["xacro", "missing"]),
        (ARM[:-20], ["line"]),
        (CUBE.replace("<limit", '<mimic joint="lyft"/><limit'), ["mimic", "lyft"]),
        (CUBE.replace("<joint", '<link name="stray"/><joint'), ["'stray'", "Join them"]),
        (CUBE.replace("<joint", "<joint/>" * 1000 + "<joint"), ["1,000 joints"]),
        (CUBE.replace('<child link="tip"/>', ""), ["'lift' needs a parent and a child"]),
        (CUBE.replace("<limit", "<a>" * 5000 + "</a>" * 5000 + "<limit"), ["nested"]),
    ],
    ids=lambda value: value[0] if isinstance(value, list) else "",
)
def test_broken_files_name_the_cause(sim, package, text, phrases):
    (package / "urdf/arm.urdf").write_text(text, encoding="utf-8")
    refused(sim.add_robot("bot", package / "urdf/arm.urdf"), "arm.urdf", *phrases)
    assert sim.list_robots() == []


def test_equal_limits_lock_a_joint(sim, package):
    (package / "urdf/arm.urdf").write_text(CUBE.replace('upper="1"', 'upper="0"'), encoding="utf-8")
    assert "locked" in result_text(sim.add_robot("bot", package / "urdf/arm.urdf"))
    unwrap(sim.send_action([0.5], n_substeps=200))
    assert sim.get_observation()["lift"] == pytest.approx(0, abs=1e-3)


def test_a_floating_joint_needs_no_link_called_world(sim, package):
    (package / "urdf/arm.urdf").write_text(CUBE.replace("prismatic", "floating"), encoding="utf-8")
    unwrap(sim.add_robot("bot", package / "urdf/arm.urdf"))
    unwrap(sim.step(500))
    assert sim.get_observation()["base_pos"] == pytest.approx([0, 0, 0.05], abs=1e-3)


def test_a_byte_order_mark_costs_no_vertex(sim, tmp_path):
    text = "v 0 0 0\nv 1 0 0\nv 0 2 0\nv 0 0 3\nv 9 9 9\nf 1 3 2\nf 1 2 4\nf 1 4 3\nf 2 3 4\n"
    (tmp_path / "corner.obj").write_text(text, encoding="utf-8-sig", newline="\r\n")
    unwrap(sim.add_object("corner", "mesh", mesh_path=tmp_path / "corner.obj"))
    assert unwrap(sim.get_body_state("corner"))["center_of_mass"] == pytest.approx([0.25, 0.5, 0.75], abs=1e-6)


def test_a_benchmark_brings_its_terrain_and_mesh(package):
    (package / "task.yaml").write_text(
        "default_robot: demo_arm\nmax_steps: 40\nterrain: stairs\ndifficulty: 2\n"
        "objects: {rock: {shape: mesh, mesh_path: meshes/cube.obj, position: [2, 0, 0.3]}}\n"
        "success: {predicate: body_below_z, body: rock, z: 0.1}\n"
    )
    sim = Robot("demo_arm", position=[0, 0, 0.08])
    unwrap(sim.register_benchmark_from_file("task", package / "task.yaml"))
    assert unwrap(sim.evaluate_benchmark("task", policy_provider="hold"))["n_success"] == 0
    assert position(sim, "rock")[2] == pytest.approx(0.12 + 0.05, abs=2e-3)
    unwrap(sim.evaluate_benchmark("reach", policy_provider="hold"))
    assert unwrap(sim.get_ground_height(2, 0))["height"] == 0
