"""Which models use a feature, and how a backend that lacks it refuses them."""

import mujoco
import pytest

from helpers import refused
from strands_robots.backends.mujoco import MuJoCoSimEngine
from strands_robots.core.errors import UnsupportedModelError
from strands_robots.engine.features import FEATURES, approximated, refuse_unsupported
from strands_robots.simulation import unwrap

MOTOR = '<actuator><motor joint="j"/></actuator>'


def compiled(bodies, rest=""):
    return mujoco.MjModel.from_xml_string(f"<mujoco><worldbody>{bodies}</worldbody>{rest}</mujoco>")


def used(model):
    try:
        refuse_unsupported(model, [], "It")
    except UnsupportedModelError as error:
        return error.details["features"]
    return []


@pytest.mark.parametrize("solref", ["0.005 1", "0.02 1", "0.04 1", "0.02 3", "-2500 -100"])
@pytest.mark.parametrize(
    "solimp", ["0.9 0.95 0.001", "0.8 0.9 0.01", "0.5 0.5 0.001", "0.015 1 0.022", "0.2 0.9 0.002"]
)
def test_a_contact_is_soft_if_a_ball_sinks_2_mm_in_mujoco(solref, solimp):
    contact = f'solref="{solref}" solimp="{solimp}" condim="1"'
    ball = f'<body pos="0 0 .1"><freejoint/><geom size=".1" {contact}/></body>'
    model = compiled(f'<geom type="plane" size="1 1 1" {contact}/>{ball}')
    data = mujoco.MjData(model)
    mujoco.mj_step(model, data, 3000)
    assert ("soft_contacts" in used(model)) == (0.1 - data.qpos[2] > 0.002)


@pytest.mark.parametrize(
    ("joint", "rest", "is_tuning"),
    [
        ('<joint name="j" range="-1 1"/>', MOTOR, True),  # a foot
        ('<joint name="j"/>', MOTOR, False),  # a wheel
        ('<joint name="j" range="-1 1"/>', "", False),  # a door
        ('<freejoint name="j"/>', "", False),  # a ball
    ],
)
def test_rolling_friction_is_only_tuning_on_a_robots_link(joint, rest, is_tuning):
    model = compiled(f'<body>{joint}<geom name="g" size=".1" condim="6"/></body>', rest)
    assert ("rolling_friction (the geom 'g')" in approximated(model, [])) == is_tuning
    assert ("rolling_friction" in used(model)) != is_tuning


def test_what_exerts_no_force_uses_nothing():
    picture = '<geom size=".1" contype="0" conaffinity="0" condim="6" priority="1" margin=".1" solref="-1 0"/>'
    bodies = f'<site name="a"/><body name="b"><joint margin=".1"/>{picture}<site name="c" pos="1 0 0"/></body>'
    cord = '<tendon><spatial><site site="a"/><site site="c"/></spatial></tendon>'
    assert used(compiled(bodies, f'{cord}<equality><weld body1="b" active="false"/></equality>')) == []


class Plain(MuJoCoSimEngine):
    MODEL_FEATURES = frozenset(FEATURES) - {"ball_joints", "contact_pairs"}


@pytest.mark.parametrize("member", ["add_robot", "load_scene"])
def test_a_refusal_names_every_feature_and_changes_nothing(tmp_path, member):
    balls = "".join(f'<body><joint name="j{i}" type="ball"/><geom name="g{i}" size=".1"/></body>' for i in range(5))
    floor = '<geom name="floor" type="plane" size="1 1 1"/>'
    path = tmp_path / "r.xml"
    path.write_text(
        f'<mujoco><worldbody>{floor}{balls}</worldbody><contact><pair geom1="floor" geom2="g0"/></contact></mujoco>'
    )
    with Plain() as sim:
        unwrap(sim.create_world())
        unwrap(sim.add_object("cube"))
        result = sim.add_robot("r", str(path)) if member == "add_robot" else sim.load_scene(str(path))
        facts = refused(result, "ball_joints (the joint 'j0', the joint 'j1', the joint 'j2' and 2 more)", "'g0'")
        assert (facts["code"], sorted(facts["features"])) == (
            "unsupported_model_feature",
            ["ball_joints", "contact_pairs"],
        )
        assert (sim.list_robots(), list(sim.world.objects)) == ([], ["cube"])
