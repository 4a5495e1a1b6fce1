"""A robot stands on the world's ground as it stood on its own floor, and starts inside nothing."""

import math

import mujoco
import numpy as np
import pytest

from helpers import YAW_90, mjcf, position, refused, snapshot
from strands_robots.simulation import create_simulation, make_predicate, unwrap

FLOOR = '<geom name="floor" type="plane" size="0 0 1" {}/>'
UPSIDE_DOWN = FLOOR.format('pos="0 0 1" euler="180 0 0"')


def crate(z=0.1, geom=""):
    """A floating box that is 0.2 m high."""
    return f'<body name="base" pos="0 0 {z}"><freejoint/><geom name="sole" type="box" size=".2 .2 .1" {geom}/></body>'


def heights(sim, body="bot/base"):
    """Over a second."""
    found = []
    for _ in range(25):
        unwrap(sim.step(20))
        found.append(position(sim, body)[2])
    return found


@pytest.mark.parametrize(
    "bodies",
    [
        FLOOR.format('pos="0 0 -1"') + crate(-0.9),
        FLOOR.format('pos="0 0 2"') + crate(2.1),
        f'<body pos="0 0 -0.4"><frame pos="0 0 -0.6">{FLOOR.format("")}</frame></body>' + crate(-0.9),
        f'<body euler="180 0 0">{UPSIDE_DOWN}</body>' + crate(-0.9),
        FLOOR.format('contype="0" conaffinity="8"') + crate(geom='contype="8" conaffinity="0"'),
        FLOOR.format("") + '<geom type="plane" size="1 1 1" pos="0.1 0 0" zaxis="-1 0 0"/>' + crate(),
        crate(-0.5),
        crate(geom='contype="2" conaffinity="2"'),
    ],
    ids=["low", "high", "nested", "turned twice", "own masks", "a wall", "buried", "masks, no floor"],
)
def test_it_rests_on_the_ground(sim, tmp_path, bodies):
    added = unwrap(sim.add_robot("bot", mjcf(tmp_path, bodies)))
    assert heights(sim) == pytest.approx([0.1] * 25, abs=2e-3)
    assert added["notes"]


def test_a_pair_with_the_floor_keeps_its_friction(tmp_path):
    pair = '<contact><pair geom1="floor" geom2="sole" friction="0.1 0.1"/></contact>'
    path = mjcf(tmp_path, FLOOR.format("") + crate(geom='contype="0" conaffinity="0"'), pair)
    with create_simulation() as sim:
        sim.create_world(gravity=[3, 0, -10])
        unwrap(sim.add_robot("bot", path))
        unwrap(sim.step(500))
        assert position(sim, "base")[0] == pytest.approx((3 - 0.1 * 10) / 2, rel=0.03)


def test_pairs_and_masks_reach_a_terrain(tmp_path):
    pair = '<contact><pair geom1="floor" geom2="sole"/></contact>'
    files = [
        mjcf(tmp_path, FLOOR.format("") + crate(geom='contype="0" conaffinity="0"'), pair, name="paired"),
        mjcf(tmp_path, FLOOR.format('conaffinity="4"') + crate(geom='contype="4" conaffinity="0"'), name="masked"),
    ]
    for path in files:
        with create_simulation() as sim:
            sim.create_world(terrain="stairs", difficulty=2)
            unwrap(sim.add_robot("bot", path, position=[2, 0, 0]))
            assert heights(sim)[-1] == pytest.approx(0.12 + 0.1, abs=2e-3)


def test_a_scene_file_beside_a_named_robot_gives_its_floor(sim, scratch):
    (scratch / "bot").mkdir()
    mjcf(scratch / "bot", crate(-0.9, 'contype="0" conaffinity="0"'), name="bot")
    sections = '<include file="bot.xml"/><contact><pair geom1="floor" geom2="sole"/></contact>'
    mjcf(scratch / "bot", FLOOR.format('pos="0 0 -1"'), sections, name="scene")
    unwrap(sim.add_robot("bot"))
    assert heights(sim) == pytest.approx([0.1] * 25, abs=2e-3)


def test_that_scenes_pairs_between_the_robots_own_geoms_are_kept(sim, scratch):
    ghost = 'size=".1" contype="0" conaffinity="0"'
    hat = f'<body name="hat" pos="0 0 1"><joint type="slide"/><geom name="hat" {ghost}/></body>'
    (scratch / "bot").mkdir()
    mjcf(scratch / "bot", f'<body name="head" pos="0 0 .5"><geom name="head" {ghost}/>{hat}</body>', name="bot")
    sections = '<include file="bot.xml"/><contact><pair geom1="hat" geom2="head"/></contact>'
    mjcf(scratch / "bot", FLOOR.format(""), sections, name="scene")
    unwrap(sim.add_robot("bot"))
    assert heights(sim, "hat")[-1] == pytest.approx(0.7, abs=2e-3)


@pytest.mark.parametrize(
    ("floor", "sections", "height"),
    [
        (FLOOR.format('pos="0 0 -0.3"'), "", -0.3),
        ('<geom name="ground_slab" type="box" size="3 3 0.1" pos="0 0 0.4"/>', "", 0.5),
        (
            '<geom type="hfield" hfield="h" pos="0 0 -1"/>',
            '<asset><hfield name="h" nrow="2" ncol="4" size="6 6 0.2 1" elevation="0 1 1 0 0 1 1 0"/></asset>',
            -0.8,
        ),
    ],
    ids=["plane", "box", "height field"],
)
def test_a_scenes_floor_is_the_ground(sim, tmp_path, floor, sections, height):
    unwrap(sim.load_scene(mjcf(tmp_path, floor, sections, name="room")))
    unwrap(sim.add_robot("bot", mjcf(tmp_path, crate())))
    assert unwrap(sim.get_ground_height(0, 0))["height"] == pytest.approx(height)
    assert heights(sim)[-1] == pytest.approx(height + 0.1, abs=5e-3)
    assert [make_predicate("base_below_z", z=z)(sim) for z in (0.08, 0.12)] == [False, True]
    assert make_predicate("contact_between", geom_a="bot/base", geom_b="ground")(sim)


def test_a_sloping_floor_has_the_height_of_its_plane(sim, tmp_path):
    unwrap(sim.load_scene(mjcf(tmp_path, FLOOR.format('pos="0 0 1" euler="0 10 0"'))))
    assert unwrap(sim.get_ground_height(2, 5))["height"] == pytest.approx(1 - 2 * math.tan(math.radians(10)))


def test_a_robot_stands_on_a_scenes_floor_that_has_other_masks(sim, tmp_path):
    unwrap(sim.load_scene(mjcf(tmp_path, FLOOR.format('contype="2" conaffinity="2"'), name="room")))
    unwrap(sim.add_robot("bot", mjcf(tmp_path, crate())))
    unwrap(sim.add_object("cube", position=[1, 0, 0.1], size=[0.2] * 3))
    assert [heights(sim)[-1], position(sim, "cube")[2]] == pytest.approx([0.1, 0.1], abs=2e-3)


def test_an_arm_that_hangs_below_its_base_is_raised_or_refused(sim, tmp_path):
    path = mjcf(tmp_path, '<body name="link"><joint axis="0 1 0"/><geom size=".1" pos="0 0 -0.5"/></body>')
    refused(sim.add_robot("bot", path, position=[0, 0, 0.3]), "300 mm inside 'ground'")
    assert unwrap(sim.add_robot("bot", path))["position"] == pytest.approx([0, 0, 0.6])


def test_a_robot_inside_an_object_is_refused(sim):
    unwrap(sim.add_object("pillar", size=[0.5, 0.5, 2], is_static=True))
    before = snapshot(sim)
    refused(sim.add_robot("demo_arm"), "'demo_arm' would start", "inside 'pillar'")
    assert snapshot(sim) == before
    unwrap(sim.add_robot("demo_arm", position=[0, 0, 1]))


def test_a_second_robot_steps_aside_unless_it_was_placed(sim):
    unwrap(sim.add_robot("first", data_config="demo_arm"))
    refused(sim.add_robot("second", data_config="demo_arm", position=[0, 0, 0]), "inside 'first'")
    added = unwrap(sim.add_robot("second", data_config="demo_arm"))
    assert added["position"][1] > 0.5
    assert not make_predicate("contact_between", geom_a="first/forearm", geom_b="second/forearm")(sim)


PENDULUM = """
<body name="upper" pos="0 0 2"><joint name="a" axis="0 1 0"/><geom type="capsule" size=".03" fromto="0 0 0 .4 0 0"/>
  <body name="lower" pos=".4 0 0"><joint name="b" axis="0 1 0"/><geom type="capsule" size=".03" fromto="0 0 0 .3 0 .3"/>
    <body name="last" pos=".3 0 .3"><joint name="c" axis="0 1 0"/><geom size=".05" pos=".2 0 0" group="4"/></body>
</body></body>
"""


@pytest.mark.parametrize(
    "section",
    [
        '<compiler settotalmass="40"/>',
        '<compiler inertiagrouprange="0 3" boundmass="0.5" boundinertia="0.01"/>',
        '<compiler angle="radian" eulerseq="ZYX"/><default><joint damping="0.3" range="-0.4 0.4"/></default>',
        '<equality><connect body1="last" anchor=".2 0 0"/></equality>',
        '<equality><connect body1="world" body2="last" anchor=".9 0 2.3"/></equality>',
        '<equality><weld body1="last" torquescale="0.01"/></equality>',
        '<equality><weld body1="world" body2="last" relpose=".6 0 2.2 1 0 0.1 0"/></equality>',
        '<equality><weld body1="last" relpose="-.6 0 -2.2 1 0 0.1 0" anchor=".1 0 0"/></equality>',
    ],
)
@pytest.mark.filterwarnings("ignore:compiler attribute 'settotalmass' is deprecated")
@pytest.mark.usefixtures("scratch")  # MuJoCo logs that warning to a file in the working folder
def test_a_placed_robot_swings_as_its_file_does_in_plain_mujoco(sim, tmp_path, section):
    path = mjcf(tmp_path, PENDULUM, section)
    model = mujoco.MjModel.from_xml_path(str(path))
    data = mujoco.MjData(model)
    mujoco.mj_step(model, data, 200)
    unwrap(sim.add_robot("bot", path, position=[3, -2, 1], orientation=YAW_90))
    unwrap(sim.step(200))
    observation = sim.get_observation()
    assert [observation[joint] for joint in "abc"] == pytest.approx(data.qpos, abs=2e-3)
    masses = [unwrap(sim.get_body_state(body))["mass"] for body in ("upper", "lower", "last")]
    assert masses == pytest.approx(model.body_mass[1:])


def test_a_keyframes_velocity_and_mocap_pose_turn_with_the_robot(sim, tmp_path):
    hand = '<body name="hand" mocap="true"><geom size=".01" contype="0" conaffinity="0"/></body>'
    key = '<keyframe><key name="go" qpos="0 0 1 1 0 0 0" qvel="2 0 0 0 0 3" mpos="1 0 1"/></keyframe>'
    unwrap(sim.add_robot("bot", mjcf(tmp_path, crate() + hand, key), orientation=YAW_90, keyframe="go"))
    for _ in range(2):
        observation = sim.get_observation()
        assert [*observation["base_lin_vel"], *observation["base_ang_vel"]] == pytest.approx([0, 2, 0, 0, 0, 3])
        assert position(sim, "hand") == pytest.approx([0, 1, 1])
        unwrap(sim.step(10))
        unwrap(sim.reset())


def test_a_coupled_joint_follows_one_that_is_set(sim, tmp_path):
    coupling = '<equality><joint joint1="b" joint2="a" polycoef="0.1 -2 0 0 0"/></equality>'
    unwrap(sim.add_robot("bot", mjcf(tmp_path, PENDULUM, coupling)))
    unwrap(sim.set_joint_positions({"a": 0.3}))
    assert sim.get_observation()["b"] == pytest.approx(0.1 - 2 * 0.3)
    unwrap(sim.set_joint_positions({"b": 0.5}))
    assert sim.get_observation()["a"] == pytest.approx(-0.2)


def test_a_files_gravity_and_sensors_are_named(sim, tmp_path):
    sections = '<option gravity="0 0 -981"/><sensor><jointpos joint="a"/><jointvel joint="a"/></sensor>'
    added = unwrap(sim.add_robot("bot", mjcf(tmp_path, PENDULUM, sections)))
    assert "2 sensors" in added["unused"]
    assert any("-981" in note for note in added["notes"])


@pytest.mark.parametrize("name", ["go2", "g1"])
def test_published_robots_are_not_thrown_from_their_home_pose(sim, real, name):
    unwrap(sim.add_robot(real(name), keyframe="$home"))
    start = sim.get_observation()["base_pos"][2]
    unwrap(sim.step(50))
    assert np.abs(sim.get_observation()["base_pos"][2] - start) < 0.06
