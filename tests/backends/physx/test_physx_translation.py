"""The translation against MuJoCo, on mechanisms that are drawn at random."""

import itertools

import mujoco
import numpy as np
import pytest

from strands_robots.backends.physx import couplings
from strands_robots.backends.physx.physics import PhysXPhysics
from strands_robots.engine.translation import SolverSettings
from strands_robots.simulation.physics import Scene, State


def words(values):
    return " ".join(map(str, np.ravel(values)))


def physx(model):
    return PhysXPhysics(Scene(None, model), 1, SolverSettings())


def random_tree(rng, names, geom, joint, depth=0):
    """A body with no joint, one or two, and its children."""
    name = next(names)
    kinds = rng.choice(["hinge", "slide"], rng.choice([0, 1, 1, 1, 2]))
    joints = "".join(f'<joint type="{kind}" axis="{words(rng.normal(size=3))}" {joint()}/>' for kind in kinds)
    if depth == 0 and rng.random() < 0.4:
        joints = "<freejoint/>"
    children = "".join(random_tree(rng, names, geom, joint, depth + 1) for _ in range(rng.integers(3) * (depth < 2)))
    place = f'pos="{words(rng.normal(0, 0.02, 3))}" quat="{words(rng.normal(size=4))}"'
    return f'<body name="b{name}" {place}>{joints}<geom name="g{name}" {geom()}/>{children}</body>'


@pytest.mark.parametrize("seed", range(25))
def test_only_what_touches_in_mujoco_touches_and_with_its_friction(seed):
    """Every geom overlaps every other, so MuJoCo's contacts are all the pairs that it allows."""
    rng = np.random.default_rng(seed)

    def geom():
        masks = f'contype="{rng.choice([1, 1, 2, 3])}" conaffinity="{rng.choice([0, 1, 1, 2])}"'
        grip = f'friction="{rng.choice([0.4, 1])}" priority="{rng.choice([0, 0, 1])}" condim="{rng.choice([1, 3, 3])}"'
        return f'size=".5" {masks} {grip}'

    names = itertools.count()
    trees = "".join(random_tree(rng, names, geom, str) for _ in range(3))
    count = next(names)
    excludes = "".join(
        f'<exclude body1="b{a}" body2="b{b}"/>' for a, b in rng.permutation(count)[: count // 2 * 2].reshape(-1, 2)
    )
    loose = '<body pos="0 0 .01"><freejoint/><geom name="loose" size=".5"/></body><geom name="ground" size=".5"/>'
    pair = '<pair geom1="loose" geom2="g0" friction=".7 .7"/>'
    xml = f"<mujoco><worldbody>{trees}{loose}</worldbody><contact>{excludes}{pair}</contact></mujoco>"
    model = mujoco.MjModel.from_xml_string(xml)
    data = mujoco.MjData(model)
    mujoco.mj_fwdPosition(model, data)
    wanted = {tuple(sorted(contact.geom)): contact.friction[0] * (contact.dim > 1) for contact in data.contact}

    [environment] = physx(model).environments
    environment.step(1)
    found = [
        (
            tuple(sorted(environment._actors.geoms[shape] for shape in contact.shapes)),
            np.mean([shape.physical_material.dynamic_friction for shape in contact.shapes]),
        )
        for contact in environment.system.get_contacts()
    ]
    assert len(found) == len(wanted)
    assert dict(found) == pytest.approx(wanted)


@pytest.mark.parametrize("seed", range(15))
def test_random_mechanisms_move_as_in_mujoco(seed):
    rng = np.random.default_rng(seed)

    def geom():
        size = words(rng.uniform(0.05, 0.2, 3))
        return f'type="box" size="{size}" pos="{words(rng.normal(0, 0.1, 3))}" contype="0" conaffinity="0"'

    def joint():
        damping, stiffness, armature, friction, ref = rng.uniform(0, 0.5, 5) * rng.integers(2, size=5)
        forces = f'damping="{damping}" stiffness="{10 * stiffness}" armature="{armature}" frictionloss="{friction}"'
        return f'pos="{words(rng.normal(0, 0.1, 3))}" ref="{ref}" {forces}'

    names = itertools.count()
    trees = "".join(random_tree(rng, names, geom, joint) for _ in range(3))
    loose = f"<body><freejoint/><geom {geom()}/></body>" * (seed % 3 * 4)
    options = '<compiler angle="radian"/><option timestep="0.0005"/>'
    model = mujoco.MjModel.from_xml_string(f"<mujoco>{options}<worldbody>{loose}{trees}</worldbody></mujoco>")
    data = mujoco.MjData(model)
    mujoco.mj_integratePos(model, data.qpos, rng.normal(size=model.nv), 0.5)
    data.qvel = rng.normal(size=model.nv)
    physics = physx(model)
    physics.write_state(State(data.qpos[None], data.qvel[None], np.zeros((1, 0)), np.zeros((1, 0, 7))))
    assert physics.step(400) == {}
    mujoco.mj_step(model, data, 400)
    assert physics.read_state().qpos[0] == pytest.approx(data.qpos, abs=5e-3)
    assert physics.read_state().qvel[0] == pytest.approx(data.qvel, abs=3e-2)


@pytest.mark.parametrize("kind", ["hinge", "slide"])
@pytest.mark.parametrize("shape", ["l/f", "lf", "fl", "l/mf", "wl/mwf"])
def test_a_mimic_pushes_on_its_two_joints_alone(monkeypatch, kind, shape):
    """Branches are apart by `/`. `l` leads, `f` follows, `m` is another joint, and `w` is welded."""
    monkeypatch.setattr(couplings, "_STIFFNESS", 1e-4)  # so that one step shows the force

    def branch(letters):
        joint = "" if letters[0] == "w" else f'<joint name="{letters[0]}" type="{kind}" axis="0 1 1"/>'
        rest = branch(letters[1:]) if letters[1:] else ""
        return f'<body pos="{len(letters) / 4} {ord(letters[0]) / 300} .1">{joint}<geom/>{rest}</body>'

    fingers = "".join(map(branch, shape.split("/")))
    model = mujoco.MjModel.from_xml_string(f"""<mujoco><option gravity="0 0 0"/>
        <default><geom size=".1" pos=".2 .1 .3" contype="0" conaffinity="0"/></default>
        <worldbody><body><joint name="wrist" axis="1 2 3"/><geom/>{fingers}</body></worldbody>
        <equality><joint joint1="f" joint2="l" polycoef="0.1 -1.5 0 0 0"/></equality></mujoco>""")
    physics = physx(model)
    physics.step(1)
    data = mujoco.MjData(model)
    mujoco.mj_forward(model, data)
    impulses = np.zeros(model.nv)
    mujoco.mj_mulM(model, data, impulses, physics.read_state().qvel[0])
    wanted = [{"f": 1, "l": 1.5}.get(model.joint(joint).name, 0) for joint in range(model.njnt)]
    assert impulses / impulses[model.joint("f").id] == pytest.approx(wanted, abs=2e-3)
