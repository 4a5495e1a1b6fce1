"""The friction that PhysX's combine modes give each pair, against that of MuJoCo's contacts."""

import itertools
import math

import mujoco
import numpy as np
import pytest
from pxr import Usd, UsdPhysics

from helpers import position, refused
from isaac_drivers import NullEngine, UsdEngine
from strands_robots.backends.isaac import robot_to_usd
from strands_robots.backends.isaac.friction import scene_surfaces
from strands_robots.core.errors import UnsupportedModelError
from strands_robots.engine.translation import Mechanism
from strands_robots.simulation import unwrap

MODES = ["average", "min", "multiply", "max"]
PLAIN = ""
PADS = ['priority="1" friction=".7"', 'priority="1" friction=".6"']
GRIPPER = [[PLAIN], [PLAIN], PADS, PADS]
DOG = [['condim="1" friction=".6"']] * 2 + [['priority="1" friction=".8"']] * 2


def mjcf(*robots, objects=(), ground=PLAIN):
    """A robot is its links, each a list of geoms' attributes. All geoms overlap, so all that may touch do."""
    numbers = itertools.count()

    def ball(name, attributes):
        number = next(numbers)
        return f'<geom name="{name}_{number}" size=".3" pos="{number / 1000} 0 0" {attributes}/>'

    bodies = "" if ground is None else ball("ground", ground)
    for links in robots:
        limbs = (f"<body><joint/>{''.join(ball('link', geom) for geom in link)}</body>" for link in links)
        bodies += f"<body>{''.join(limbs)}</body>"
    bodies += "".join(f"<body><freejoint/>{ball('object', geom)}</body>" for geom in objects)
    return f"<mujoco><worldbody>{bodies}</worldbody></mujoco>"


def physx(first, second):
    frictions, modes = zip(first, second, strict=True)
    return [np.mean, min, math.prod, max][max(modes)](frictions)


def differences(text, surfaces_of=lambda model: scene_surfaces(Mechanism(model))):
    """What MuJoCo and PhysX give, for the contacts where they differ, with the kinds of their geoms."""
    model = mujoco.MjModel.from_xml_string(text)
    surfaces = surfaces_of(model)
    data = mujoco.MjData(model)
    mujoco.mj_kinematics(model, data)
    mujoco.mj_collision(model, data)
    assert data.ncon
    found = set()
    for contact in data.contact:
        wanted = contact.friction[0] * (contact.dim > 1)
        given = physx(*(surfaces[geom] for geom in contact.geom))
        if abs(given - wanted) > 2e-5:
            kinds = sorted(model.geom(geom).name.partition("_")[0] for geom in contact.geom)
            found.add((*kinds, round(wanted, 4), round(given, 4)))
    return found


def rough(*frictions):
    return [f'friction="{friction}"' for friction in frictions]


LOWER_PAD = {("link", "link", 0.7, 0.6)}


@pytest.mark.parametrize(
    ("text", "inexact"),
    [
        (mjcf(GRIPPER, objects=rough(1, 1)), LOWER_PAD),
        (mjcf(GRIPPER, GRIPPER, objects=rough(0.2, 0.2, 0.5, 1)), LOWER_PAD),
        (mjcf(GRIPPER, objects=rough(0.65)), LOWER_PAD),
        (mjcf(GRIPPER, objects=rough(0.8)), LOWER_PAD),
        (mjcf(GRIPPER, objects=rough(1.5)), LOWER_PAD),
        (mjcf([[PLAIN], [PLAIN], PADS], objects=rough(1)), set()),
        (
            mjcf([[PLAIN], *[['priority="1" friction="2"', 'priority="1" friction="1.5"']] * 2], objects=rough(0.5)),
            set(),
        ),
        (mjcf(DOG, objects=rough(1, 1)), set()),
        (mjcf(DOG, objects=rough(0.3)), set()),
        (mjcf(DOG, objects=rough(0.3, 0.3)), {("link", "link", 0, 0.6)}),
        (mjcf([[PLAIN], [PLAIN], ['priority="1" condim="1"']], objects=rough(1)), set()),
        (mjcf([[PLAIN], [PLAIN]], objects=rough(0.5, 2), ground='priority="1" friction=".05"'), set()),
        (mjcf([[PLAIN], [PLAIN]], objects=rough(*np.linspace(0.1, 2, 60))), set()),
    ],
    ids=[
        *("pads", "two grippers and slippery objects", "between the pads", "above the pads", "sticky object"),
        *("one finger", "sticky pads", "dog", "dog and a puck", "dog and two pucks", "caster", "ice", "no priority"),
    ],
)
def test_realistic_scenes(text, inexact):
    assert differences(text) == inexact


def test_whatever_is_accepted_is_exact_but_between_links_of_robots():
    rng = np.random.default_rng(0)

    def geoms(count):
        return [
            f'friction="{rng.choice([0.3, 0.6, 1, 1, 1, 1.5])}" priority="{rng.choice([0, 0, 0, 1, 2])}" '
            f'condim="{rng.choice([1, 3, 3, 3, 3])}" contype="{rng.choice([1, 1, 1, 2])}"'
            for _ in range(count)
        ]

    outcomes = []
    for _ in range(150):
        text = mjcf([geoms(1), geoms(2), geoms(1)], objects=geoms(2))
        try:
            outcomes.append({difference[:2] for difference in differences(text)})
        except UnsupportedModelError:
            outcomes.append(None)
    assert set().union(*filter(None, outcomes)) == {("link", "link")}
    assert outcomes.count(set()) > 30
    assert None in outcomes


@pytest.mark.parametrize(("links", "inexact"), [(GRIPPER, LOWER_PAD), ([PADS, PADS], LOWER_PAD), (DOG, set())])
def test_a_file_suits_an_object_with_the_default_friction(tmp_path, links, inexact):
    (tmp_path / "r.xml").write_text(mjcf(links, ground=None))
    robot_to_usd(tmp_path / "r.xml", tmp_path / "r.usda")
    stage = Usd.Stage.Open(str(tmp_path / "r.usda"))
    shapes = UsdPhysics.UsdPhysicsLoadStageFromPrimRange(stage, ["/"])[UsdPhysics.ObjectType.SphereShape]
    written = {}
    for path, shape in zip(*shapes, strict=True):
        material = stage.GetPrimAtPath(shape.materials[0])
        mode = MODES.index(material.GetAttribute("physxMaterial:frictionCombineMode").Get())
        written[path.name] = material.GetAttribute("physics:dynamicFriction").Get(), mode

    def surfaces_of(model):
        return [written.get(model.geom(geom).name, (1, MODES.index("average"))) for geom in range(model.ngeom)]

    assert differences(mjcf(links, objects=[PLAIN], ground=None), surfaces_of) == inexact


def test_a_robot_that_no_modes_suit_on_the_ground_is_refused_when_it_is_added(tmp_path):
    (tmp_path / "r.xml").write_text(mjcf([rough(0.8), rough(0.8), PADS[:1], rough(1), rough(1)], ground=None))
    with NullEngine() as sim:
        unwrap(sim.create_world())
        error = refused(sim.add_robot("r", str(tmp_path / "r.xml")), "friction_priority", "'link_2' (0.7, priority 1)")
        assert (error["code"], error["features"]) == ("unsupported_model_feature", ["friction_priority"])
        assert sim.list_robots() == []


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
