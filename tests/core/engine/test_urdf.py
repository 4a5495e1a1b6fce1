"""The URDF format element by element, against answers that are worked out here."""

import math
import re

import numpy as np
import pytest
import trimesh
from PIL import Image
from scipy.spatial.transform import Rotation

from helpers import position, refused, snapshot
from strands_robots.core.robots import Roles
from strands_robots.engine.loader import load_robot
from strands_robots.engine.loader._files import model_files
from strands_robots.simulation import result_text, unwrap

LIMIT = '<limit lower="-1" upper="1" effort="10"/>'
BRICK = '<box size="0.3 0.2 0.1"/>'
BRICK_GYRATION = np.diag([0.2**2 + 0.1**2, 0.3**2 + 0.1**2, 0.3**2 + 0.2**2]) / 12


def inertial(mass=2, tensor='ixx="0.01" iyy="0.01" izz="0.01"', origin=""):
    return f'<inertial><origin {origin}/><mass value="{mass}"/><inertia {tensor}/></inertial>'


def collision(form=BRICK, inside=""):
    return f"<collision><geometry>{form}</geometry>{inside}</collision>"


def visual(form=BRICK, inside=""):
    return f"<visual><geometry>{form}</geometry>{inside}</visual>"


def mesh(filename, scale=None):
    return f'<mesh filename="{filename}" scale="{scale}"/>' if scale else f'<mesh filename="{filename}"/>'


SOLID = inertial() + collision()


def limb(name="arm", link=SOLID, joint=LIMIT, kind="revolute", parent="base", origin='xyz="0 0 1"'):
    """A link, and a joint of the same name."""
    ends = f'<parent link="{parent}"/><child link="{name}"/><origin {origin}/>'
    return f'<link name="{name}">{link}</link><joint name="{name}" type="{kind}">{ends}{joint}</joint>'


@pytest.fixture
def urdf(tmp_path):
    """Writes a robot with a link `base` into a package that has a 10 cm cube."""
    for folder in ("urdf", "meshes"):
        (tmp_path / "kit" / folder).mkdir(parents=True)
    trimesh.creation.box([0.1] * 3).export(tmp_path / "kit/meshes/cube.stl")

    def write(*elements, base=""):
        path = tmp_path / "kit/urdf/bot.urdf"
        path.write_text(f'<robot name="bot"><link name="base">{base}</link>{"".join(elements)}</robot>')
        return path

    return write


@pytest.fixture
def load(urdf):
    return lambda *elements, base="", fixed=True: load_robot(urdf(*elements, base=base), Roles(), fixed_base=fixed)


@pytest.fixture
def add(sim, urdf):
    return lambda *elements, base="", fixed=True: sim.add_robot("bot", urdf(*elements, base=base), fixed_base=fixed)


def tensor_of(loaded, link="arm"):
    body = loaded.model.body(link)
    axes = Rotation.from_quat(body.iquat, scalar_first=True).as_matrix()
    return axes * body.inertia @ axes.T


def said(loaded):
    return " ".join([*loaded.notes, *loaded.unused])


def geoms(loaded, *, colliding):
    every = map(loaded.model.geom, range(loaded.model.ngeom))
    return [geom for geom in every if bool(geom.contype[0]) == colliding]


def test_origins_and_axes_place_each_link(sim, add):
    generator = np.random.default_rng(0)
    elements = []
    angles = {}
    place = np.array([0, 0, 9.0])
    turn = Rotation.identity()
    parent = "mast"
    for name, kind in {"a": "revolute", "b": "prismatic", "c": "fixed", "d": "continuous"}.items():
        xyz, rpy, axis = generator.uniform(-1.5, 1.5, (3, 3))
        origin = 'xyz="{} {} {}" rpy="{} {} {}"'.format(*xyz, *rpy)
        elements.append(limb(name, inertial(), LIMIT + '<axis xyz="{} {} {}"/>'.format(*axis), kind, parent, origin))
        place = place + turn.apply(xyz)
        turn = turn * Rotation.from_euler("xyz", rpy)
        parent = name
        move = 0.7 * axis / np.linalg.norm(axis)
        if kind == "prismatic":
            place = place + turn.apply(move)
        elif kind != "fixed":
            turn = turn * Rotation.from_rotvec(move)
        angles |= {} if kind == "fixed" else {name: 0.7}
    unwrap(add(limb("mast", "", "", "fixed", origin='xyz="0 0 9"'), *elements))
    unwrap(sim.set_joint_positions(angles))
    state = unwrap(sim.get_body_state("bot/d"))
    assert state["position"] == pytest.approx(place)
    assert np.array(state["rotation_matrix"]) == pytest.approx(turn.as_matrix())


def test_an_origin_may_be_a_quaternion_and_the_axis_is_x_by_default(sim, add):
    unwrap(add(limb(kind="prismatic", origin='xyz="0 0 1" quat_xyzw="0 0 0.7071068 0.7071068"')))
    unwrap(sim.set_joint_positions({"arm": 0.5}))
    assert position(sim, "bot/arm") == pytest.approx([0, 0.5, 1], abs=1e-6)


def test_a_full_tensor_is_kept_in_its_own_frame(load):
    entries = 'ixx="0.04" iyy="0.05" izz="0.06" ixy="0.004" ixz="-0.003" iyz="0.002"'
    loaded = load(limb(link=inertial(2, entries, 'xyz="0.1 0.2 0.3" rpy="0.3 -0.5 1.1"')))
    turn = Rotation.from_euler("xyz", [0.3, -0.5, 1.1]).as_matrix()
    stated = [[0.04, 0.004, -0.003], [0.004, 0.05, 0.002], [-0.003, 0.002, 0.06]]
    assert tensor_of(loaded) == pytest.approx(turn @ stated @ turn.T, abs=1e-9)
    assert loaded.model.body("arm").ipos == pytest.approx([0.1, 0.2, 0.3])
    assert (loaded.notes, loaded.unused) == ([], [])


@pytest.mark.parametrize("tensor", ["", 'ixx="0" iyy="0" izz="0"', 'ixx="nan"', 'ixx="1e-20" iyy="1e-20" izz="1e-20"'])
def test_a_tensor_that_says_nothing_becomes_the_shapes(load, tensor):
    loaded = load(limb(link=inertial(2, tensor, 'xyz="0.01 0 0"') + collision()))
    assert tensor_of(loaded) == pytest.approx(2 * BRICK_GYRATION, abs=1e-9)
    assert [*loaded.model.body("arm").mass, *loaded.model.body("arm").ipos] == pytest.approx([2, 0.01, 0, 0])
    assert loaded.notes == ["Placeholder inertias became those of the links' shapes, with the same mass: arm."]


@pytest.mark.parametrize(
    ("tensor", "moments"),
    [
        ('ixx="0.01" iyy="0.02" izz="0.033"', [0.011, 0.021, 0.032]),  # the nearest point of the plane x + y = z
        ('ixx="-0.001" iyy="0.02" izz="0.02"', [2e-6, 0.02, 0.02]),
    ],
)
def test_an_impossible_tensor_changes_as_little_as_it_can(load, tensor, moments):
    loaded = load(limb(link=inertial(2, tensor) + collision()))
    assert tensor_of(loaded) == pytest.approx(np.diag(moments), abs=1e-9)
    assert re.search("Impossible inertias.*: arm", said(loaded))


def test_a_tensor_too_large_for_its_body_is_replaced_only_in_pybullets_files(load):
    link = inertial(0.05, 'ixx="1" iyy="1" izz="1"') + collision()
    kept = load(limb(link=link))
    assert (tensor_of(kept), "too large" in said(kept)) == (pytest.approx(np.eye(3)), True)
    replaced = load(limb(link=link + '<contact><lateral_friction value="1"/></contact>'))
    assert tensor_of(replaced) == pytest.approx(0.05 * BRICK_GYRATION, abs=1e-9)


def test_a_point_mass_on_a_sound_link_stays_a_point(load):
    loaded = load(limb(), limb("chip", inertial(0.1, ""), "", "fixed", "arm"))
    assert (loaded.model.body("chip").mass[0], tensor_of(loaded, "chip").max(), loaded.notes) == (0.1, 0, [])


@pytest.mark.parametrize("dummy", ["", inertial(0, ""), inertial(1e-20, ""), inertial(0, "") + collision()])
def test_a_dummy_link_between_joints_gets_a_token_mass(sim, add, dummy):
    added = add(limb("cross", dummy), limb(joint=LIMIT + '<axis xyz="0 1 0"/>', parent="cross", origin=""))
    assert "no mass were given 0.1 g: cross." in result_text(added)
    unwrap(sim.send_action([0.4, -0.2], n_substeps=250))
    assert [sim.get_observation()[joint] for joint in ("cross", "arm")] == pytest.approx([0.4, -0.2], abs=0.01)


def test_a_fixed_link_with_no_inertial_adds_no_mass(load):
    assert load(limb(), limb("cover", collision(), "", "fixed", "arm")).model.body_mass.sum() == 2


@pytest.mark.parametrize(
    ("kind", "limit", "limits", "note"),
    [
        ("prismatic", 'upper="0.04"', (0, 0.04), ""),
        ("revolute", 'lower="-0.5"', (-0.5, 0), ""),
        ("revolute", 'lower="0.2" upper="0.2"', (0.2, 0.2), "locked"),
        ("revolute", 'effort="1"', None, "neither"),
        ("revolute", 'lower="0" upper="-1"', None, "above"),
        ("revolute", 'lower="-inf" upper="1e16"', None, ""),
        ("continuous", 'lower="-1" upper="1"', None, "<limit lower>"),
    ],
)
def test_limits(sim, add, kind, limit, limits, note):
    added = add(limb(kind=kind, joint=f"<limit {limit}/>"))
    assert sim.describe_robot("bot").joint_limits.get("arm") == pytest.approx(limits, abs=1e-5)
    assert note in result_text(added) if note else unwrap(added)["notes"] == []


def test_a_joint_starts_within_its_limits(sim, add):
    unwrap(add(limb(joint='<limit lower="-2" upper="-0.5"/>')))
    assert sim.get_observation()["arm"] == -0.5


def test_dynamics_and_effort(load):
    model = load(limb(joint=LIMIT + '<dynamics damping="0.7" friction="0.2"/>')).model
    assert [*model.dof_damping, *model.dof_frictionloss, *model.jnt_actfrcrange[0]] == [0.7, 0.2, -10, 10]


def test_a_planar_joint_moves_in_the_plane_of_its_axis(load):
    model = load(limb(kind="planar", joint='<axis xyz="0 2 0"/>')).model
    assert np.abs(model.jnt_axis @ [0, 1, 0]) == pytest.approx([0, 0, 1])
    assert np.linalg.det(model.jnt_axis) == pytest.approx(1)


def test_a_chain_of_mimics_starts_and_stays_coupled(sim, add):
    second = limb("b", inertial(), LIMIT + '<mimic joint="a" multiplier="-1" offset="0.1"/>')
    third = limb("c", inertial(), LIMIT + '<mimic joint="b" multiplier="2" offset="0.3"/>')
    unwrap(add(third, second, limb("a", inertial())))
    assert sim.robot_action_keys("bot") == ["a"]
    assert [sim.get_observation()[joint] for joint in "abc"] == pytest.approx([0, 0.1, 0.5])
    unwrap(sim.send_action([0.4], n_substeps=400))
    assert [sim.get_observation()[joint] for joint in "abc"] == pytest.approx([0.4, -0.3, -0.3], abs=5e-3)


def test_a_mimics_limits_never_jam_its_leader(sim, add):
    limit = '<limit upper="1" effort="10"/>'
    added = add(limb("a", inertial(), limit), limb("b", inertial(), limit + '<mimic joint="a" multiplier="-1"/>'))
    assert "lost those limits: b." in result_text(added)
    unwrap(sim.send_action([0.5], n_substeps=400))
    assert sim.get_observation()["b"] == pytest.approx(-0.5, abs=5e-3)


@pytest.mark.parametrize(
    ("form", "height"),
    [
        (BRICK, 0.05),
        ('<sphere radius="0.07"/>', 0.07),
        ('<cylinder radius="0.1" length="0.3"/>', 0.15),
        ('<capsule radius="0.1" length="0.3"/>', 0.25),
        (mesh("../meshes/cube.stl", "1 2 -3"), 0.15),
    ],
)
def test_a_floating_robot_starts_on_its_shape(sim, add, form, height):
    unwrap(add(base=inertial() + collision(form, '<origin xyz="0 0 -0.1"/>'), fixed=False))
    assert position(sim, "bot/base")[2] == pytest.approx(height + 0.1, abs=1e-6)


def test_a_floating_robot_with_no_shape_is_said_to_fall(add):
    assert "falls through the ground" in result_text(add(base=inertial(), fixed=False))


@pytest.mark.parametrize(
    "form",
    ['<box size="0.4 0.4 0"/>', '<cylinder radius="0.2" length="0"/>', mesh("../meshes/cube.stl", "4 4 0")],
)
def test_a_flat_collision_shape_holds_a_ball(sim, add, form):
    assert "Flat" in result_text(add(base=collision(form, '<origin xyz="0 0 1"/>')))
    unwrap(sim.add_object("ball", "sphere", [0, 0, 1.03], size=[0.04]))
    unwrap(sim.step(200))
    assert position(sim, "ball")[2] == pytest.approx(1.02, abs=2e-3)


def test_a_collision_mesh_keeps_its_convex_parts_under_a_scale(sim, add, tmp_path):
    parts = [trimesh.creation.box(bounds=[[x, -10, 0], [x + 4, 10, top]]) for x, top in ((-8, 9), (-2, 2), (4, 9))]
    trimesh.Scene(parts).export(tmp_path / "kit/meshes/trough.obj")
    unwrap(add(base=collision(mesh("../meshes/trough.obj", "0.01 -0.01 0.01"))))
    unwrap(sim.add_object("ball", "sphere", [0, 0, 0.15], size=[0.04]))
    unwrap(sim.step(300))
    assert position(sim, "ball")[2] == pytest.approx(0.04, abs=2e-3)


def test_links_that_overlap_at_the_start_are_named_and_do_not_jam(sim, add):
    added = add(limb("a"), limb("b", origin='xyz="0.1 0 1"'))
    assert "never collide with each other: a with b." in result_text(added)
    unwrap(sim.step(100))
    assert unwrap(sim.get_contacts())["contacts"] == []


@pytest.mark.parametrize(
    ("compiler", "reference"),
    [
        ("", "package://kit/meshes/cube.stl"),
        ("", "model://kit/meshes/cube.stl"),
        ("", "package://kit/meshes/cub%65.stl"),
        ("", "file://{root}/kit/meshes/cube.stl"),
        ("", "{root}/kit/meshes/cube.stl"),
        ("", "meshes/cube.stl"),
        ("", " ../meshes/CUBE.STL "),
        ('meshdir="../meshes"', "cube.stl"),
        ('assetdir="..\\meshes"', "cube.stl"),
        ('meshdir="../meshes"', "package://absent/visual/cube.stl"),
        ('meshdir="../meshes" strippath="true"', "C:/parts/cube.stl"),
    ],
)
def test_where_meshes_are_found(urdf, tmp_path, compiler, reference):
    shape = collision(mesh(reference.format(root=tmp_path.as_posix())))
    path = urdf(f"<mujoco><compiler {compiler}/></mujoco>", limb(link=shape))
    loaded = load_robot(path, Roles(), fixed_base=True)
    assert (loaded.model.body("arm").mass[0], loaded.unused) == (pytest.approx(1, rel=1e-6), [])
    assert tmp_path / "kit/meshes/cube.stl" in [file.resolve() for file in model_files(path)]


def test_a_package_is_found_from_a_path_that_climbs(urdf, tmp_path):
    urdf(limb(link=collision(mesh("package://kit/meshes/cube.stl"))))
    (tmp_path / "tasks/kit").mkdir(parents=True)
    assert load_robot(tmp_path / "tasks/kit/../../kit/urdf/bot.urdf", Roles()).model.nmesh == 1


def test_a_package_is_found_on_a_search_path(load, tmp_path, monkeypatch):
    (tmp_path / "ros/share/parts").mkdir(parents=True)
    trimesh.creation.box([0.2] * 3).export(tmp_path / "ros/share/parts/big.stl")
    monkeypatch.setenv("AMENT_PREFIX_PATH", str(tmp_path / "ros"))
    assert load(limb(link=collision(mesh("package://parts/big.stl")))).model.body_mass.sum() == pytest.approx(8)


@pytest.mark.parametrize("comment", [b"<!-- a -- b --->", "<!-- 90° -->".encode("latin-1")])
def test_a_comment_may_hold_anything_and_stand_anywhere(urdf, comment):
    path = urdf("<!---->", limb())
    path.write_bytes(comment + b'\n<?xml version="1.0"?>' + path.read_bytes().replace(b"<!---->", comment))
    assert list(load_robot(path, Roles()).joints) == ["arm"]


def test_a_plugins_find_does_not_make_a_file_xacro(load):
    loaded = load(limb(), '<gazebo><plugin name="p" filename="$(find absent)/p.so"/></gazebo>')
    assert loaded.unused == ["1 <gazebo><plugin> element"]


def test_mujocos_settings_are_obeyed_or_named(load):
    compiler = '<compiler boundmass="3" angle="degree" fusestatic="false"/>'
    loaded = load(limb(), f'<mujoco>{compiler}<option integrator="RK4"/><equality/></mujoco>')
    assert [*loaded.model.body("arm").mass, *loaded.model.jnt_range[0], loaded.model.opt.integrator] == [3, -1, 1, 1]
    assert loaded.unused == ["1 <compiler angle> attribute"]
    assert loaded.notes == ["Settings of the physics that are not simulated: <mujoco><equality>."]


def test_materials_by_name_and_inline(load):
    green = '<material name="green"><color rgba="0 1 0 0.5"/></material>'
    link = visual(inside='<material name="red"/>') + visual(mesh("../meshes/cube.stl"), '<material name="green"/>')
    red = '<material name="red"><color rgba="1 0 0 1"/></material>'
    loaded = load(limb(link=SOLID + link + visual(inside=green)), red)
    colors = [geom.rgba.tolist() for geom in geoms(loaded, colliding=False)]
    assert (colors, said(loaded)) == ([[1, 0, 0, 1], [0, 1, 0, 0.5], [0, 1, 0, 0.5]], "")


def test_a_materials_texture_is_seen(sim, add, tmp_path):
    Image.new("RGB", (8, 4), "blue").save(tmp_path / "kit/blue.png")
    material = '<material name="m"><texture filename="package://kit/blue.png"/></material>'
    unwrap(add(limb(link=SOLID + visual(inside=material))))
    unwrap(sim.add_camera("eye", position=[0, -0.3, 1.4], target=[0, 0, 1], width=16, height=16))
    red, green, blue = sim.get_observation()["eye"][8, 8].tolist()
    assert blue > 100 + max(red, green)


@pytest.mark.parametrize(
    ("material", "note"),
    [
        ('<material name="teal"/>', "does not define were left out: teal."),
        ('<material name=""><color rgba="255 0 0 1"/></material>', "from 0 to 1 were left out: '255 0 0 1'."),
        ('<material name=""><color rgba="1 0 0"/></material>', "from 0 to 1 were left out: '1 0 0'."),
        ('<material name=""><texture filename="absent.png"/></material>', "were left out: absent.png."),
        ('<material name=""><texture filename="../meshes/cube.stl"/></material>', "were left out: cube.stl."),
    ],
)
def test_a_bad_material_costs_only_the_colour(load, material, note):
    loaded = load(limb(link=SOLID + visual(inside=material)))
    assert (len(geoms(loaded, colliding=False)), said(loaded).endswith(note)) == (1, True), said(loaded)


def test_collision_shapes_are_seen_only_in_place_of_missing_visuals(load):
    assert [geom.group[0] for geom in geoms(load(limb()), colliding=True)] == [2]
    lost = limb(link=SOLID + visual(mesh("absent.dae")))
    loaded = load(lost, limb("drawn", SOLID + visual(), origin='xyz="0 0 2"'), limb("guard", origin='xyz="0 0 3"'))
    assert re.search(r"absent\.dae is not at .*: arm\.", said(loaded))
    assert [geom.group[0] for geom in geoms(loaded, colliding=True)] == [2, 3, 3]


@pytest.mark.parametrize(
    ("link", "top", "friction"),
    [
        (SOLID + '<contact><lateral_friction value="0.2"/></contact>', "", 0.2),
        (SOLID, '<gazebo reference="base"><mu1>0.3</mu1><mu2>0.3</mu2></gazebo>', 0.3),
        (SOLID, '<gazebo reference="base"><mu1 value="1e5"/></gazebo>', 1),
        (
            inertial()
            + collision(
                inside='<drake:proximity_properties><drake:mu_dynamic value="0.4"/></drake:proximity_properties>'
            ),
            "",
            0.4,
        ),
    ],
    ids=["pybullet", "gazebo", "gazebo's unbounded", "drake"],
)
def test_a_links_friction_decides_how_it_slides(sim, add, link, top, friction):
    added = unwrap(add(top, base=link, fixed=False))
    assert (added["notes"], added["unused"]) == ([], [])
    unwrap(sim.set_gravity([6, 0, -9.81]))
    unwrap(sim.step(250))
    assert sim.get_observation()["base_lin_vel"][0] == pytest.approx(max(6 - friction * 9.81, 0) * 0.5, abs=0.1)


def test_other_dialects_springs_rotors_gravity_and_filters(load):
    spring = (
        '<gazebo reference="arm"><springStiffness>5</springStiffness><springReference>0.2</springReference></gazebo>'
    )
    weightless = '<gazebo reference="b"><turnGravityOff>true</turnGravityOff></gazebo>'
    gear = '<drake:gear_ratio value="10"/><drake:rotor_inertia value="1e-3"/>'
    rotor = f'<transmission name="t"><joint name="arm"/><actuator name="m">{gear}</actuator></transmission>'
    members = '<drake:member link="arm"/><drake:member link="b"/><drake:ignored_collision_filter_group name="g"/>'
    group = f'<drake:collision_filter_group name="g">{members}</drake:collision_filter_group>'
    loaded = load(limb(), limb("b", origin='xyz="0 0 2"'), spring, weightless, rotor, group)
    model = loaded.model
    assert [model.jnt_stiffness[0], model.qpos_spring[0], model.dof_armature[0]] == pytest.approx([5, 0.2, 0.1])
    assert (model.body("b").id, model.nexclude, said(loaded)) == (model.body_gravcomp.argmax(), 1, "")


@pytest.mark.parametrize(
    ("elements", "phrase"),
    [
        (limb(joint=LIMIT + '<safety_controller k_velocity="1"/>'), "<joint><safety_controller>"),
        (limb(joint=LIMIT + '<calibration rising="0"/>'), "<joint><calibration>"),
        (limb(joint='<limit upper="1" velocity="2"/>'), "<limit velocity>"),
        (limb(origin='xzy="0 0 1"'), "<origin xzy>"),
        (limb(link=SOLID + "<colision/>"), "<link><colision>"),
        (limb(link=SOLID + inertial()), "not simulated: <link><inertial>"),
        (limb(link=SOLID + '<contact><rolling_friction value="0.1"/></contact>'), "not simulated: <link><contact>"),
        (limb(kind="spherical"), "not simulated: <joint><limit>"),
        (limb() + '<sensor name="eye"><camera/></sensor>', "1 <sensor> element"),
        (limb() + '<transmission name="t"/>' * 2, "2 <transmission> elements"),
        (limb() + '<gazebo reference="arm"><mu1>0.1</mu1><mu2>0.9</mu2></gazebo>', "not simulated: <gazebo><mu2>"),
        (limb() + '<material name="m"><specular rgb="1 1 1"/></material>', "<material><specular>"),
        (limb(link=SOLID + collision('<sphere radius="0"/>')), "no size were left out of the links: arm"),
    ],
    ids=lambda value: "" if "</joint>" in value else value,
)
def test_what_is_not_kept_is_named(add, elements, phrase):
    assert phrase in result_text(add(elements))


@pytest.mark.parametrize(
    ("elements", "phrases"),
    [
        (limb(link=inertial(-1)), ["link 'arm'", "<mass value>"]),
        (limb(link=collision('<box size="1 1"/>')), ["link 'arm'", "3 numbers"]),
        (limb(link=collision('<plane normal="0 0 1"/>')), ["link 'arm'", "'plane'"]),
        (limb(link=collision(mesh("absent.stl"))), ["link 'arm'", "absent.stl is not at"]),
        (limb(link=collision(mesh("a" * 300 + ".stl"))), ["link 'arm'", "is not at"]),
        (limb(link=collision(mesh("ftp://parts/cube.stl"))), ["link 'arm'", "not a local file"]),
        (limb(link=collision(mesh("bot.urdf"))), ["link 'arm'", "bot.urdf: a mesh must be"]),
        (limb(link=collision('<box size="400 40 40"/>')), ["link 'arm'", "millimetres"]),
        (limb(origin='xyz="0,5 0 1"'), ["joint 'arm'", "'0,5 0 1'"]),
        (limb(kind="screw"), ["joint 'arm'", "'screw'"]),
        (limb(parent="bass"), ["joint 'arm'", "'bass'", "'base'"]),
        (limb(joint='<axis xyz="0 0 0"/>'), ["joint 'arm'", "axis"]),
        (limb(joint='<limit lower="inf" upper="inf"/>'), ["joint 'arm'", "limits"]),
        (limb(joint='<mimic joint="arm"/>'), ["'arm'", "circle"]),
        (limb() + limb(), ["two links are named 'arm'"]),
        (limb("a", parent="b") + limb("b", parent="a"), ["'a'", "loop"]),
        (limb() + '<loop_joint name="knee"/>', ["<loop_joint> 'knee'", "MJCF"]),
        (limb() + '<deformable name="skin"/>', ["<deformable> 'skin'"]),
        (limb() + '<mujoco><option timestamp="1"/></mujoco>', ["<mujoco>", "timestamp"]),
    ],
    ids=lambda value: value[-1] if isinstance(value, list) else "",
)
def test_an_error_names_the_files_own_part(sim, add, elements, phrases):
    before = snapshot(sim)
    refused(add(elements), "bot.urdf", *phrases)
    assert snapshot(sim) == before


def test_a_mesh_in_millimetres_is_refused_with_a_cure_that_works(add, tmp_path):
    trimesh.creation.box([40] * 3).export(tmp_path / "kit/urdf/part.stl")
    refused(add(limb(link=inertial() + collision(mesh("part.stl")))), "'arm': part.stl", 'scale="0.001 0.001 0.001"')
    unwrap(add(limb(link=inertial() + collision(mesh("part.stl", "0.001 0.001 0.001")))))


def test_large_things_that_are_heavy_or_fixed_load(load):
    assert load(limb(link=inertial(5e4, "") + collision('<box size="120 2 2"/>'))).model.body("arm").mass == 5e4
    assert load(limb(), base=collision('<box size="500 500 0.1"/>')).model.ngeom == 2


@pytest.mark.parametrize(
    ("base", "rest", "is_static"),
    [
        (SOLID, "", False),
        (collision(), "", False),
        (inertial(0) + collision(), "", True),
        (inertial(0), limb(kind="fixed"), False),
        (SOLID, "<gazebo><static>true</static></gazebo>", True),
        (SOLID, limb(), True),
    ],
    ids=["loose", "no inertial", "mass of zero", "dummy root", "gazebo's static", "furniture"],
)
def test_the_file_says_whether_an_object_falls(sim, urdf, base, rest, is_static):
    unwrap(sim.add_object("thing", model_path=urdf(rest, base=base), position=[0, 0, 2]))
    unwrap(sim.step(100))
    assert math.isclose(position(sim, "thing")[2], 2) == is_static
