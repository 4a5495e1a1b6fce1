"""The friction that PhysX's combine modes give each pair, against that of MuJoCo's contacts."""

import itertools
import math
from collections import Counter, namedtuple

import mujoco
import numpy as np
import pytest
from pxr import Usd, UsdPhysics

from helpers import position, refused
from isaac_drivers import UsdEngine
from strands_robots.backends.isaac import robot_to_usd
from strands_robots.backends.isaac.usd import export_scene
from strands_robots.engine.translation import Mechanism, SolverSettings
from strands_robots.simulation import unwrap

MODES = ["average", "min", "multiply", "max"]
PLAIN = ""
PADS = ['priority="1" friction=".7"', 'priority="1" friction=".6"']
STICKY_PADS = ['priority="1" friction="2"', 'priority="1" friction="1.5"']
GRIPPER = [[PLAIN], [PLAIN], PADS, PADS]
DOG = [['condim="1" friction=".6"']] * 2 + [['priority="1" friction=".8"']] * 2
Shape = namedtuple("Shape", "path geom link filtered surface")


def mjcf(*robots, objects=(), ground=PLAIN):
    """A robot is its links, each a list of geoms' attributes. All geoms overlap, so all that may touch do."""
    numbers = itertools.count()

    def ball(name, attributes):
        number = next(numbers)
        return f'<geom name="{name}{number}" size=".3" pos="{number / 1000} 0 0" {attributes}/>'

    bodies = "" if ground is None else ball("ground", ground)
    for links in robots:
        limbs = (f"<body><joint/>{''.join(ball('link', geom) for geom in link)}</body>" for link in links)
        bodies += f"<body>{''.join(limbs)}</body>"
    bodies += "".join(f"<body><freejoint/>{ball('object', geom)}</body>" for geom in objects)
    return f"<mujoco><worldbody>{bodies}</worldbody></mujoco>"


def physx(first, second):
    frictions, modes = zip(first, second, strict=True)
    return [np.mean, min, math.prod, max][max(modes)](frictions)


def shapes_of(path):
    """The spheres of a stage as OpenUSD's parser has them. A twin has its geom's name, with a suffix."""
    stage = Usd.Stage.Open(str(path))
    found = UsdPhysics.UsdPhysicsLoadStageFromPrimRange(stage, ["/"])
    shapes = []
    for path, shape in zip(*found[UsdPhysics.ObjectType.SphereShape], strict=True):
        material = stage.GetPrimAtPath(shape.materials[0])
        mode = MODES.index(material.GetAttribute("physxMaterial:frictionCombineMode").Get())
        surface = material.GetAttribute("physics:dynamicFriction").Get(), mode
        shapes.append(Shape(path, path.name.partition("_")[0], shape.rigidBody, set(shape.filteredCollisions), surface))
    return shapes


def differences(text, shapes):
    """What MuJoCo and PhysX give where they differ. The same geoms must touch in both, and by one pair of shapes."""
    model = mujoco.MjModel.from_xml_string(text)
    data = mujoco.MjData(model)
    mujoco.mj_kinematics(model, data)
    mujoco.mj_collision(model, data)
    wanted = {frozenset(model.geom(g).name for g in c.geom): c.friction[0] * (c.dim > 1) for c in data.contact}
    given = [
        (frozenset((a.geom, b.geom)), physx(a.surface, b.surface))
        for a, b in itertools.combinations(shapes, 2)
        if a.link != b.link and a.path not in b.filtered and b.path not in a.filtered
    ]
    assert Counter(pair for pair, _ in given) == Counter(wanted.keys())
    return {
        (round(wanted[pair], 4), round(friction, 4)) for pair, friction in given if abs(friction - wanted[pair]) > 2e-5
    }


def scene_shapes(text, folder):
    mechanism = Mechanism(mujoco.MjModel.from_xml_string(text))
    path = folder / f"{len(list(folder.iterdir()))}.usdc"
    export_scene(mechanism, path, SolverSettings(), contacts=1, shadows=False)
    return shapes_of(path)


def rough(*frictions):
    return [f'friction="{friction}"' for friction in frictions]


@pytest.mark.parametrize(
    ("text", "twins"),
    [
        pytest.param(mjcf(GRIPPER, objects=rough(1, 1)), 2, id="pads"),
        pytest.param(mjcf(GRIPPER, GRIPPER, objects=rough(0.2, 0.2, 0.5, 1)), 4, id="two grippers"),
        pytest.param(mjcf(GRIPPER, objects=rough(0.65, 0.8, 0.8, 1.5, 1.5)), 9, id="objects around the pads"),
        pytest.param(mjcf([[PLAIN], [PLAIN], PADS], objects=rough(1)), 0, id="one finger"),
        pytest.param(mjcf([[PLAIN], STICKY_PADS, STICKY_PADS], objects=rough(0.5)), 0, id="sticky pads"),
        pytest.param(mjcf(DOG, objects=rough(1, 1)), 0, id="dog"),
        pytest.param(mjcf(DOG, objects=rough(0.3, 0.3)), 2, id="dog and pucks"),
        pytest.param(mjcf([[PLAIN], [PLAIN], ['priority="1" condim="1"']], objects=rough(1)), 0, id="caster"),
        pytest.param(mjcf([[PLAIN]], objects=rough(0.5, 2), ground='priority="1" friction=".05"'), 2, id="ice"),
        pytest.param(mjcf([[PLAIN]], objects=rough(*np.linspace(0.1, 2, 20))), 0, id="no priority"),
    ],
)
def test_typical_scenes_are_exact_with_few_more_shapes(tmp_path, text, twins):
    shapes = scene_shapes(text, tmp_path)
    assert differences(text, shapes) == set()
    assert len(shapes) == text.count("<geom") + twins


def test_random_scenes_are_exact(tmp_path):
    rng = np.random.default_rng(0)

    def geoms(count):
        return [
            f'friction="{rng.choice([0, 0.3, 0.6, 1, 1, 1.5])}" priority="{rng.choice([0, 0, 0, 1, 2])}" '
            f'condim="{rng.choice([1, 3, 3])}" contype="{rng.choice([1, 1, 2])}" conaffinity="{rng.choice([1, 1, 2])}"'
            for _ in range(count)
        ]

    for _ in range(150):
        text = mjcf([geoms(1), geoms(2), geoms(1)], objects=geoms(3), ground=geoms(1)[0])
        assert differences(text, scene_shapes(text, tmp_path)) == set(), text


def test_random_pairs_touch_whatever_the_masks_say_and_with_their_own_friction(tmp_path):
    rng = np.random.default_rng(1)
    names = ["ground0", "link1", "link2", "link3", "object4", "object5"]
    kinds = ["", 'contype="0" conaffinity="0"', 'contype="2" conaffinity="2"', PADS[0], 'friction=".3"']
    own = ["", 'friction="1 1"', 'friction=".45 .45"', 'condim="1"', 'margin=".01"']
    for _ in range(60):
        ground, *links, first, second = rng.choice(kinds, len(names))
        pairs = "".join(
            f'<pair geom1="{a}" geom2="{b}" {rng.choice(own)}/>'
            for a, b in itertools.combinations(names, 2)
            if rng.random() < 0.3
        )
        text = mjcf([[link] for link in links], objects=[first, second], ground=ground)
        text = text.replace("</mujoco>", f"<contact>{pairs}</contact></mujoco>")
        assert differences(text, scene_shapes(text, tmp_path)) == set(), text


@pytest.mark.parametrize(
    ("links", "inexact"),
    [(GRIPPER, {(0.7, 0.6)}), ([PADS, PADS], {(0.7, 0.6)}), ([[PLAIN], STICKY_PADS, STICKY_PADS], set()), (DOG, set())],
)
def test_a_file_suits_an_object_with_the_default_friction(tmp_path, links, inexact):
    (tmp_path / "r.xml").write_text(mjcf(links, ground=None))
    robot_to_usd(tmp_path / "r.xml", tmp_path / "r.usda")
    added = Shape(None, f"object{sum(map(len, links))}", None, set(), (1, MODES.index("average")))
    assert differences(mjcf(links, objects=[PLAIN], ground=None), [*shapes_of(tmp_path / "r.usda"), added]) == inexact


def test_a_file_is_refused_where_more_than_its_pads_would_be_wrong(tmp_path):
    (tmp_path / "r.xml").write_text(mjcf([rough(0.8), PADS[:1], rough(1)], ground=None))
    with pytest.raises(ValueError, match=r"friction_priority here: .* the geom 'link2' and the geom 'link0'"):
        robot_to_usd(tmp_path / "r.xml", tmp_path / "r.usda")


@pytest.mark.parametrize("factor", [None, 1, 0.5])
def test_a_pad_slides_by_its_own_friction_also_when_that_is_scaled(tmp_path, factor):
    """The sled's top has the coefficient of its runner, and another mode. In 1 s from rest it goes a / 2."""
    (tmp_path / "r.xml").write_text(
        """<mujoco><worldbody><body name="sled" pos="0 0 .01"><freejoint/>
        <geom type="box" size=".1 .1 .01" priority="1" friction=".4"/>
        <geom type="box" size=".1 .1 .001" pos="0 0 .03" friction=".4"/></body></worldbody></mujoco>"""
    )
    with UsdEngine() as sim:
        unwrap(sim.create_world(gravity=[6, 0, -10]))
        unwrap(sim.add_robot("r", str(tmp_path / "r.xml")))
        if factor:
            ranges = {"friction_range": (factor, factor), "mass_range": (1, 1)}
            unwrap(sim.randomize(randomize_colors=False, randomize_lighting=False, randomize_physics=True, **ranges))
        unwrap(sim.step(500))
        assert position(sim, "r/sled")[0] == pytest.approx((6 - 4 * (factor or 1)) / 2, rel=0.05)


def test_friction_is_not_randomized_in_a_scene_with_a_pair_but_masses_can_be(tmp_path):
    (tmp_path / "r.xml").write_text(
        """<mujoco><worldbody><geom name="floor" type="plane" size="1 1 1"/>
        <body name="sled" pos="0 0 .01"><freejoint/><geom name="runner" type="box" size=".1 .1 .01" mass="2"/></body>
        </worldbody><contact><pair geom1="floor" geom2="runner" friction=".4 .4"/></contact></mujoco>"""
    )
    with UsdEngine() as sim:
        unwrap(sim.create_world())
        unwrap(sim.add_robot("r", str(tmp_path / "r.xml")))
        refused(sim.randomize(randomize_physics=True, mass_range=(3, 3)), "pair_friction")
        unwrap(sim.apply_force("r/sled", [0, 0, 2 * (9.81 + 1)]))
        unwrap(sim.step(500))
        assert position(sim, "r/sled")[2] == pytest.approx(0.01 + 1 / 2, rel=0.05)

        unwrap(sim.reset())
        unwrap(sim.randomize(randomize_physics=True, mass_range=(3, 3), friction_range=(1, 1)))
        unwrap(sim.apply_force("r/sled", [0, 0, 3 * 2 * (9.81 + 1)]))
        unwrap(sim.step(500))
        assert position(sim, "r/sled")[2] == pytest.approx(0.01 + 1 / 2, rel=0.05)


def test_a_second_shape_gives_a_sled_its_friction_on_a_ground_that_a_pad_overrules(tmp_path):
    """Both give way to the pad with `average`, which alone would make 0.9 of 0.8 and 1."""
    sled = '<body name="{}" pos="0 {} .01"><freejoint/><geom type="box" size=".1 .1 .01" {}/></body>'
    bodies = sled.format("pad", 0, PADS[1]) + sled.format("plain", 1, 'friction=".8"')
    (tmp_path / "r.xml").write_text(f"<mujoco><worldbody>{bodies}</worldbody></mujoco>")
    with UsdEngine() as sim:
        unwrap(sim.create_world(gravity=[12, 0, -10]))
        unwrap(sim.add_robot("r", str(tmp_path / "r.xml")))
        unwrap(sim.step(500))
        assert [position(sim, name)[0] for name in ("r/pad", "r/plain")] == pytest.approx([3, 1], rel=0.05)
