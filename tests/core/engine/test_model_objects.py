"""Objects from MJCF and URDF files."""

import mujoco
import numpy as np
import pytest

from helpers import YAW_90, mjcf, position, refused, snapshot
from strands_robots.simulation import create_simulation, make_predicate, unwrap

CABINET = """
<body name="case" pos="5 5 0.3">
  <geom name="back" type="box" size=".01 .1 .1" pos="-.15 0 0"/>
  <body name="drawer">
    <joint name="slide" type="slide" axis="1 0 0" range="-0.2 0.3" damping="1"/>
    <geom type="box" size=".1 .1 .02" mass="2"/>
    <site name="handle" pos=".1 0 0"/>
  </body>
</body>
"""
DUMBBELL = """
<body name="bar" pos="0 0 7"><freejoint/><geom size=".05" mass="1"/>
  <body name="end" pos=".3 0 0"><joint name="swivel" axis="1 0 0"/><geom size=".05" mass="2"/></body>
</body>
"""
LINK = """<link name="{}"><inertial><mass value="{}"/><inertia ixx=".01" iyy=".01" izz=".01" ixy="0" ixz="0" iyz="0"/>
</inertial><collision><geometry><box size=".2 .2 .2"/></geometry></collision></link>"""
SLIDE = """<joint name="slide" type="prismatic"><parent link="case"/><child link="drawer"/><origin xyz="0 0 .5"/>
<limit lower="0" upper=".3" effort="1000" velocity="1"/></joint>"""


def urdf(folder, *elements):
    path = folder / "model.urdf"
    path.write_text(f'<robot name="thing">{"".join(elements)}</robot>')
    return path


def joint(sim, name="slide", owner="it"):
    return unwrap(sim.get_robot_state(owner))["state"][name]["position"]


@pytest.fixture
def cabinet(sim, tmp_path):
    unwrap(sim.add_object("it", model_path=mjcf(tmp_path, CABINET), position=[1, 0, 0], orientation=YAW_90))
    return sim


def test_furniture_is_put_at_the_position_and_keeps_its_height(cabinet, capfd):
    assert position(cabinet, "it") == pytest.approx([1, 0, 0])
    assert position(cabinet, "it/drawer") == pytest.approx([1, 0, 0.3])
    assert position(cabinet, "handle") == pytest.approx([1, 0.1, 0.3])
    facts = unwrap(cabinet.list_objects())["objects"]["it"]
    assert (facts["shape"], facts["is_static"], cabinet.list_robots()) == ("model", True, [])
    assert capfd.readouterr().err == ""


def test_its_joints_are_set_judged_reset_and_saved(cabinet):
    is_open = make_predicate("joint_above", joint="it/slide", value=0.1)
    unwrap(cabinet.set_joint_positions({"slide": 0.2}))
    assert is_open(cabinet)
    assert make_predicate("inside_region", body="handle", min=[0.9, 0.29, 0], max=[1.1, 0.31, 1])(cabinet)
    unwrap(cabinet.save_state("open"))
    unwrap(cabinet.reset())
    assert not is_open(cabinet)
    unwrap(cabinet.load_state("open"))
    unwrap(cabinet.add_robot("demo_arm"))
    assert joint(cabinet) == pytest.approx(0.2)
    assert "slide" not in cabinet.get_observation()


def test_a_drawer_stops_at_its_own_case_as_in_plain_mujoco(cabinet, tmp_path):
    model = mujoco.MjModel.from_xml_path(str(tmp_path / "model.xml"))
    data = mujoco.MjData(model)
    data.qfrc_applied[0] = -5
    mujoco.mj_step(model, data, 500)
    unwrap(cabinet.apply_force("it/drawer", [0, -5, 0]))
    unwrap(cabinet.step(500))
    assert joint(cabinet) == pytest.approx(data.qpos[0], abs=1e-4)
    assert joint(cabinet) == pytest.approx(-0.04, abs=1e-3)


def test_a_force_on_a_site_acts_at_that_point(sim, tmp_path):
    wheel = '<body pos="0 0 1"><joint name="spin"/><geom size=".1" mass="5"/><site name="rim" pos=".5 0 0"/></body>'
    unwrap(sim.add_object("it", model_path=mjcf(tmp_path, wheel)))
    unwrap(sim.apply_force("rim", [0, 0.04, 0]))
    unwrap(sim.step(50))
    spin = 0.04 * 0.5 / (0.4 * 5 * 0.1**2) * 0.1
    assert unwrap(sim.get_body_state("rim"))["linear_velocity"] == pytest.approx([0, 0.5 * spin, 0], abs=1e-3)


def test_two_of_one_file_are_apart_and_one_can_go(cabinet, tmp_path):
    unwrap(cabinet.add_object("twin", model_path=tmp_path / "model.xml", position=[-1, 0, 0]))
    refused(cabinet.set_joint_positions({"slide": 0.1}), "ambiguous", "it/slide", "twin/slide")
    unwrap(cabinet.set_joint_positions({"twin/slide": 0.1}))
    unwrap(cabinet.remove_object("it"))
    assert position(cabinet, "handle") == pytest.approx([-0.8, 0, 0.3])


def test_a_loose_model_falls_and_its_name_stands_for_all_its_bodies(sim, tmp_path):
    added = unwrap(sim.add_object("it", model_path=mjcf(tmp_path, DUMBBELL), position=[0, 1, 0.2]))
    assert (added["is_static"], added["mass"], added["joints"]) == (False, 3, ["it/swivel"])
    unwrap(sim.step(500))
    state = unwrap(sim.get_body_state("it"))
    assert [state["mass"], *state["center_of_mass"]] == pytest.approx([3, 0.2, 1, 0.05], abs=2e-3)
    assert make_predicate("contact_between", geom_a="it", geom_b="ground")(sim)
    unwrap(sim.move_object("it", [2, 0, 1], YAW_90))
    assert position(sim, "it/end") == pytest.approx([2, 0.3, 1])


def test_with_no_position_it_lies_on_the_ground_and_a_buried_one_is_named(sim, tmp_path):
    path = mjcf(tmp_path, '<body><freejoint/><geom type="box" size=".3 .3 .1" pos="0 0 -.4"/></body>')
    assert unwrap(sim.add_object("it", model_path=path))["position"] == pytest.approx([0, 0, 0.5])
    unwrap(sim.step(100))
    assert position(sim, "it") == pytest.approx([0, 0, 0.5], abs=1e-3)
    [note] = unwrap(sim.add_object("sunk", model_path=path, position=[2, 0, 0.1]))["notes"]
    assert "0.4 m deep" in note


def test_a_mass_scales_every_body(sim, tmp_path):
    unwrap(sim.add_object("it", model_path=mjcf(tmp_path, DUMBBELL), position=[0, 0, 1], mass=6))
    assert unwrap(sim.get_body_state("it/end"))["mass"] == pytest.approx(4)
    unwrap(sim.set_body_properties("it", mass=1.5))
    assert unwrap(sim.get_body_state("it/end"))["mass"] == pytest.approx(1)


def test_friction_overrules_the_files_and_the_grounds(tmp_path):
    slab = '<body><freejoint/><geom type="box" size=".1 .1 .01" friction="2"/></body>'
    with create_simulation() as sim:
        sim.create_world(gravity=[3, 0, -10])
        unwrap(sim.add_object("it", model_path=mjcf(tmp_path, slab), position=[0, 0, 0.01], friction=0.1))
        unwrap(sim.step(500))
        assert position(sim, "it")[0] == pytest.approx((3 - 0.1 * 10) / 2, rel=0.03)


def test_a_color_replaces_the_files_texture(sim, wild):
    path = wild / "furniture_sim" / "hingecabinet.xml"
    unwrap(sim.add_object("it", model_path=path, color=[0, 0, 1]))
    unwrap(sim.add_camera("top", [0, 0, 1], [0, 0, 0], fov=20, width=8, height=8))
    red, green, blue = sim.get_frame("top")[0].reshape(-1, 3).T
    assert max(red.max(), green.max()) < 60
    assert blue.min() > 150


def test_a_marker_collides_with_nothing(sim, tmp_path):
    unwrap(sim.add_object("it", model_path=mjcf(tmp_path, CABINET), collides=False))
    unwrap(sim.add_object("ball", shape="sphere", size=[0.04], position=[0, 0, 0.5]))
    unwrap(sim.step(500))
    assert position(sim, "ball")[2] == pytest.approx(0.02, abs=1e-3)


@pytest.mark.parametrize(
    ("bodies", "is_static", "falls"),
    [
        ('<body><geom size=".1"/></body>', None, True),
        ('<body><geom size=".1"/></body>', True, False),
        ('<geom size=".1"/>', None, False),
        ('<geom size=".1"/>', False, True),
        ('<body><geom size=".1" contype="0" conaffinity="0"/></body>', None, False),
        ('<body mocap="true"><geom size=".1"/></body>', None, False),
        (DUMBBELL, True, False),
        (CABINET, False, True),
    ],
)
def test_which_mjcf_models_stay_put(sim, tmp_path, bodies, is_static, falls):
    added = unwrap(sim.add_object("it", model_path=mjcf(tmp_path, bodies), position=[0, 0, 2], is_static=is_static))
    unwrap(sim.step(100))
    assert (not added["is_static"], position(sim, "it")[2] < 1.9) == (falls, falls)


@pytest.mark.parametrize(
    ("elements", "falls"),
    [
        ([LINK.format("case", 1)], True),
        ([LINK.format("case", 0)], False),
        ([LINK.format("case", 1), "<gazebo><static>true</static></gazebo>"], False),
        ([LINK.format("case", 1), LINK.format("drawer", 1), SLIDE], False),
    ],
    ids=["one link", "no mass", "static", "jointed"],
)
def test_which_urdf_models_stay_put(sim, tmp_path, elements, falls):
    unwrap(sim.add_object("it", model_path=urdf(tmp_path, *elements), position=[0, 0, 2]))
    unwrap(sim.step(100))
    assert (position(sim, "it")[2] < 1.9) == falls


def test_a_urdf_drawer_has_no_servo(sim, tmp_path):
    path = urdf(tmp_path, LINK.format("case", 1), LINK.format("drawer", 2), SLIDE)
    unwrap(sim.add_object("it", model_path=path, position=[0, 0, 0.1]))
    unwrap(sim.apply_force("it/drawer", [1, 0, 0]))
    unwrap(sim.step(250))
    assert joint(sim) == pytest.approx(1 / 2 * 0.5**2 / 2, rel=0.01)


def test_it_leaves_the_world_alone_and_says_so(arm, tmp_path):
    sections = '<option timestep="0.0001"/><actuator><motor name="pull" joint="slide"/></actuator>'
    timestep = arm.physics_timestep()
    path = mjcf(tmp_path, CABINET + '<geom type="plane" size="0 0 1" pos="0 0 .2"/>', sections)
    notes = " ".join(unwrap(arm.add_object("it", model_path=path, position=[2, 0, 0]))["notes"])
    assert all(word in notes for word in ("timestep", "pull", "floor"))
    assert (arm.physics_timestep(), arm.list_robots()) == (timestep, ["arm"])
    assert position(arm, "it/drawer")[2] == pytest.approx(0.1)


def test_a_coupling_a_tie_to_the_world_and_a_camera_come_along(sim, tmp_path):
    bodies = """<body name="case"><geom size=".01"/><camera name="eye" pos="0 0 1"/>
      <body name="left" pos="0 0 1"><joint name="a" type="slide" axis="1 0 0"/><geom size=".02"/></body>
      <body name="right" pos="0 1 1"><joint name="b" type="slide" axis="1 0 0"/><geom size=".02"/></body>
      <body name="hung" pos="0 2 1"><joint name="c" type="slide"/><geom size=".02"/></body></body>"""
    ties = '<equality><joint joint1="b" joint2="a" polycoef="0 -1 0 0 0"/><weld body1="hung"/></equality>'
    assert unwrap(sim.add_object("it", model_path=mjcf(tmp_path, bodies, ties)))["cameras"] == ["it/eye"]
    unwrap(sim.set_joint_positions({"it/a": 0.2}))
    unwrap(sim.move_object("it", [0, 0, 3]))
    unwrap(sim.step(200))
    assert [joint(sim, name) for name in "abc"] == pytest.approx([0.2, -0.2, 0], abs=2e-3)
    assert sim.get_camera_params("it/eye").T_world_cam[:3, 3] == pytest.approx([0, 0, 4])


def test_what_its_file_says_of_the_world_is_said_of_the_object(sim, tmp_path):
    bodies = """<geom size=".2" pos="0 0 1"/><camera name="eye" pos="1 0 0" mode="targetbody" target="world"/>
      <body pos="0 0 1.5"><joint name="turn"/><geom size=".01" pos="1 0 0"/>
        <body name="ghost"><joint name="drop" type="slide"/><geom size=".1"/></body></body>"""
    path = mjcf(tmp_path, bodies, '<contact><exclude body1="world" body2="ghost"/></contact>')
    unwrap(sim.add_object("it", model_path=path, position=[0, 5, 0]))
    unwrap(sim.step(1000))
    assert position(sim, "ghost")[2] == pytest.approx(0.1, abs=2e-3)
    assert sim.get_camera_params("eye").T_world_cam[:3, 2] == pytest.approx([1, 0, 0])


def test_each_environment_has_its_own_drawer(tmp_path):
    spec = tmp_path / "cabinet.yaml"
    mjcf(tmp_path, CABINET)
    spec.write_text("""
        default_robot: demo_arm
        max_steps: 2
        objects: {it: {model_path: model.xml, position: [2, 0, 0], randomize: {y: [-1, 1]}}}
        start: {joints: {it/slide: 0.2}}
        success: {predicate: inside_region, body: handle, min: [2.29, 0, 0], max: [2.31, 1, 1]}
    """)
    with create_simulation(num_envs=4) as sim:
        sim.create_world()
        unwrap(sim.register_benchmark_from_file("cabinet", spec))
        episodes = unwrap(sim.evaluate_benchmark("cabinet", policy_provider="hold", n_episodes=8, seed=0))["episodes"]
    is_left = [episode["start"]["poses"]["it"][1] > 0 for episode in episodes]
    assert [episode["success"] for episode in episodes] == is_left
    assert 0 < np.sum(is_left) < 8


@pytest.mark.parametrize(
    ("bodies", "arguments", "phrase"),
    [
        (CABINET, {"size": [1, 1, 1]}, "cannot have a size too"),
        (CABINET, {"shape": "sphere"}, "cannot have a shape too"),
        (CABINET + DUMBBELL, {}, "Load it as a scene"),
        ("<body/>", {}, "no geom"),
        ('<body><freejoint/><geom size="40"/></body>', {}, "millimetres"),
        ('<body><geom type="mesh" mesh="absent"/></body>', {}, "absent"),
        ("<body>", {}, "model.xml"),
    ],
)
def test_bad_models_are_refused_and_change_nothing(arm, tmp_path, bodies, arguments, phrase):
    before = snapshot(arm)
    refused(arm.add_object("it", model_path=mjcf(tmp_path, bodies), **arguments), phrase)
    assert snapshot(arm) == before
