"""Robots as USD files, read back by OpenUSD's physics parser and by Newton's importer."""

import itertools
import math
import re

import mujoco
import newton
import numpy as np
import pytest
from pxr import Gf, Usd, UsdGeom, UsdPhysics, UsdShade, UsdValidation

from isaac_drivers.usd import Imported, PhysxWithAxes
from strands_robots.backends.isaac import robot_to_usd
from strands_robots.simulation import resolve_model

ROBOTS = ["so100", "so101", "panda", "aloha", "go2", "g1"]
Kind = UsdPhysics.ObjectType


def prim_name(name):
    return name.replace("/", "_")


@pytest.fixture(scope="module", params=ROBOTS)
def exported(request, real, tmp_path_factory):
    """A robot as plain MuJoCo reads it, and its stage."""
    source = resolve_model(real(request.param), prefer_scene=False)
    usd = tmp_path_factory.mktemp("usd") / "robot.usd"
    robot_to_usd(source, usd)
    return mujoco.MjModel.from_xml_path(source), Usd.Stage.Open(str(usd))


@pytest.fixture
def export(tmp_path):
    def run(bodies, rest=""):
        text = f'<mujoco><compiler angle="radian"/><worldbody>{bodies}</worldbody>{rest}</mujoco>'
        (tmp_path / "r.xml").write_text(text)
        robot_to_usd(tmp_path / "r.xml", tmp_path / "r.usda")
        return mujoco.MjModel.from_xml_string(text), Usd.Stage.Open(str(tmp_path / "r.usda"))

    return run


def parsed(stage, *kinds):
    found = UsdPhysics.UsdPhysicsLoadStageFromPrimRange(stage, ["/"])
    return {path: desc for kind in kinds for path, desc in zip(*found.get(kind, ((), ())), strict=True)}


def test_the_parser_accepts_it_with_its_mass_and_limits(exported):
    model, stage = exported
    registry = UsdValidation.ValidationRegistry()
    names = [each.name for each in registry.GetValidatorMetadataForKeyword("UsdPhysicsValidators")]
    assert len(names) >= 4
    context = UsdValidation.ValidationContext(registry.GetOrLoadValidatorsByName(names))
    assert [error.GetMessage() for error in context.Validate(stage)] == []

    links = parsed(stage, Kind.RigidBody)
    joints = parsed(stage, Kind.RevoluteJoint, Kind.PrismaticJoint)
    assert all(desc.isValid for desc in [*links.values(), *joints.values()])
    assert len(parsed(stage, Kind.Articulation)) == np.count_nonzero(model.body_parentid[1:] == 0)
    masses = {path.name: UsdPhysics.MassAPI(stage.GetPrimAtPath(path)).GetMassAttr().Get() for path in links}
    assert masses == pytest.approx({prim_name(model.body(i).name): model.body_mass[i] for i in range(1, model.nbody)})
    limits = [(desc.limit.lower, desc.limit.upper) for desc in joints.values()]
    own = [next(model.joint(j) for j in range(model.njnt) if prim_name(model.joint(j).name) == p.name) for p in joints]
    assert len(own) == np.count_nonzero(model.jnt_type)
    np.testing.assert_allclose(limits, [np.degrees(j.range) if j.type == 3 else j.range for j in own], rtol=1e-6)


def follow(model, stage, resolver=PhysxWithAxes):
    """The most that a joint differs in 1 s of the same targets, with gravity and no contacts; and how far they move.

    A torque motor gets the same torques.
    """
    imported = Imported(stage, resolver=resolver, integrator=int(model.opt.integrator))
    twin = imported.model
    scalar = np.flatnonzero(model.jnt_type)
    twin.opt.timestep = 1 / stage.GetAttributeAtPath("/physics.physxScene:timeStepsPerSecond").Get()
    data = mujoco.MjData(model)
    theirs = mujoco.MjData(twin)
    ids = {j: imported.joints[prim_name(model.joint(j).name)] for j in scalar}
    for each in (model, twin):
        each.opt.disableflags |= int(mujoco.mjtDisableBit.mjDSBL_CONTACT)
    here = model.jnt_qposadr[scalar]
    there = twin.jnt_qposadr[list(ids.values())]
    if model.nkey:
        data.qpos[here] = model.key_qpos[0, here]
    theirs.qpos[there] = data.qpos[here] - model.qpos0[here]
    start = data.qpos[here]
    worst = 0
    moved = 0
    for step in range(round(1 / model.opt.timestep)):
        for i in range(model.nu):
            wave = math.sin(6 * step * model.opt.timestep + i)
            target = model.actuator_trnid[i, 0]
            joint = model.wrap_objid[model.tendon_adr[target]] if model.actuator_trntype[i] else target
            if model.actuator_trntype[i]:  # the Panda's: 0 to 255 opens each of two coupled fingers to 4 cm
                joint = joint + 1
                data.ctrl[i] = 128 + 100 * wave
                wanted = data.ctrl[i] * 0.04 / 255
            elif model.actuator_biastype[i]:
                low, high = model.jnt_range[joint] if model.jnt_limited[joint] else (-1, 1)
                middle = np.clip(start[scalar.tolist().index(joint)], 0.7 * low + 0.3 * high, 0.3 * low + 0.7 * high)
                wanted = data.ctrl[i] = np.clip(middle + 0.1 * (high - low) * wave, *model.actuator_ctrlrange[i])
            else:
                data.ctrl[i] = theirs.qfrc_applied[twin.jnt_dofadr[ids[joint]]] = 2 * wave
                continue
            drive = imported.drives[ids[joint]]
            theirs.ctrl[drive] = -twin.actuator_biasprm[drive, 1] * (wanted - model.qpos0[model.jnt_qposadr[joint]])
        mujoco.mj_step(model, data)
        mujoco.mj_step(twin, theirs)
        worst = max(worst, np.abs(data.qpos[here] - model.qpos0[here] - theirs.qpos[there]).max())
        moved = max(moved, np.abs(data.qpos[here] - start).max())
    return worst, moved


@pytest.mark.parametrize("resolver", [PhysxWithAxes, newton.usd.SchemaResolverNewton])
def test_read_back_it_moves_as_the_mjcf_does(exported, resolver):
    worst, moved = follow(*exported, resolver)
    print(f"{worst:.1e} rad")  # pytest -s shows it
    assert (worst < 1e-2, moved > 0.2) == (True, True), (worst, moved)


def test_offset_joints_fillers_and_frames(export):
    model, stage = export(
        """<body name="a" pos=".1 .2 1" euler=".3 .2 .1">
          <joint name="slide" type="slide" axis="1 1 0" range="-1 1" damping="3"/>
          <joint name="tilt" axis="0 1 1" pos=".1 0 0" ref=".4" range="-1 2" damping=".2"/>
          <geom size=".05" pos="0 .1 0"/>
          <body name="frame" pos=".2 0 0" euler="0 1 0">
            <body name="b" pos="0 .1 0"><joint name="spring" axis="1 0 0" stiffness="2" damping=".05"/>
              <geom type="box" size=".1 .02 .03" pos="0 .1 .05" euler="1 0 0"/></body>
          </body>
        </body>""",
        '<actuator><position joint="slide" kp="200" ctrlrange="-1 1"/>'
        '<position joint="tilt" kp="9" kv=".1" ctrlrange="-1 2"/></actuator>',
    )
    worst, moved = follow(model, stage)
    assert (worst < 1e-3, moved > 0.2) == (True, True), (worst, moved)
    assert not any(path.name == "frame" for path in parsed(stage, Kind.RigidBody))


def test_a_loop_is_closed_outside_the_articulation(export):
    _, stage = export(
        """<body name="a" pos="0 0 1"><joint name="a" axis="0 1 0"/><geom size=".05" pos=".2 0 0"/>
          <body name="b" pos=".4 0 0"><joint name="b" axis="0 1 0"/><geom size=".05" pos="0 0 .1"/></body></body>""",
        '<equality><connect body1="b" anchor="0 0 .3"/></equality>',
    )
    [loop] = parsed(stage, Kind.SphericalJoint).values()
    assert loop.excludeFromArticulation
    assert [*loop.localPose0Position, *loop.localPose1Position] == pytest.approx([0.4, 0, 1.3, 0, 0, 0.3])


def test_only_what_touches_in_mujoco_can_touch_and_with_its_friction(export):
    """Every geom overlaps every other, so MuJoCo's contacts are all the pairs that it allows."""

    def ball(name, extra=""):
        return f'<geom name="{name}_g" size=".3" pos="{ord(name[0]) / 1e4} 0 0" {extra}/>'

    model, stage = export(
        f"""{ball("world")}<body name="base">{ball("base")}
          <body name="arm"><joint/>{ball("arm", 'friction=".4"')}
            <body name="cuff">{ball("cuff")}
              <body name="hand"><joint/>{ball("hand", 'contype="2" conaffinity="3"')}
                <body name="toe"><joint/>{ball("toe", 'priority="1" friction=".6"')}</body></body></body></body></body>
        <body name="ghost"><freejoint/>{ball("ghost", 'contype="4" conaffinity="2"')}</body>
        <body name="loose"><freejoint/>{ball("loose", 'condim="1" friction=".1"')}</body>
        <body name="plain"><freejoint/>{ball("plain")}</body><body name="mocap" mocap="true">{ball("mocap")}</body>""",
        '<contact><exclude body1="plain" body2="arm"/></contact>',
    )
    data = mujoco.MjData(model)
    mujoco.mj_forward(model, data)
    wanted = {frozenset(model.geom(g).name for g in c.geom): c.friction[0] * (c.dim > 1) for c in data.contact}

    def grip(shape):
        material = stage.GetPrimAtPath(shape.materials[0])
        mode = material.GetAttribute("physxMaterial:frictionCombineMode").Get()
        return ["average", "min", "multiply", "max"].index(mode), material.GetAttribute("physics:dynamicFriction").Get()

    shapes = parsed(stage, Kind.SphereShape)
    links = parsed(stage, Kind.RigidBody)
    found = {}
    for (path_a, a), (path_b, b) in itertools.combinations(shapes.items(), 2):
        filtered = path_b in a.filteredCollisions or path_a in b.filteredCollisions
        if not filtered and not (links[a.rigidBody].kinematicBody and links[b.rigidBody].kinematicBody):
            modes, frictions = zip(grip(a), grip(b), strict=True)
            found[frozenset((path_a.name, path_b.name))] = [np.mean, min, math.prod, max][max(modes)](frictions)
    assert found == pytest.approx(wanted)
    assert len(wanted) > 15


HINGE = '<body name="b"><joint name="j"/><geom name="g" size=".1"/><site name="s"/>{}</body>'
SECOND = HINGE.format('<body name="c"><joint name="k"/><geom name="h" size=".1"/></body>')


@pytest.mark.parametrize(
    ("bodies", "rest", "named"),
    [
        ('<body><joint name="hip" type="ball"/><geom size=".1"/></body>', "", "ball_joints (the joint 'hip')"),
        (
            '<body><joint name="f" type="free" damping="1"/><geom size=".1"/></body>',
            "",
            "free_joint_damping (the joint 'f')",
        ),
        (
            '<body name="b" gravcomp=".5"><joint/><geom size=".1"/></body>',
            "",
            "partial_gravity_compensation (the body 'b')",
        ),
        (HINGE, '<option viscosity="1"/>', "fluid_forces (the option viscosity)"),
        (HINGE, '<option><flag gravity="disable"/></option>', "disabled_physics (the flag gravity)"),
        (
            HINGE,
            '<actuator><position name="a" joint="j" timeconst=".1"/></actuator>',
            "actuator_dynamics (the actuator 'a')",
        ),
        (
            HINGE,
            '<actuator><position name="a" joint="j" forcerange="-1 2"/></actuator>',
            "lopsided_servos (the actuator 'a')",
        ),
        (HINGE, '<actuator><position joint="j"/><velocity joint="j"/></actuator>', "shared_joints (the joint 'j')"),
        (
            HINGE,
            '<actuator><motor name="jet" site="s" gear="0 0 1 0 0 0"/></actuator>',
            "thrusters (the actuator 'jet')",
        ),
        (SECOND, '<contact><pair geom1="g" geom2="h" margin=".1"/></contact>', "the pair of 'g' and 'h' cannot have"),
        (SECOND, '<equality><joint joint1="k" joint2="j" polycoef="0 1 1 0 0"/></equality>', "(the equality on 'k')"),
        (
            SECOND,
            '<tendon><fixed name="t" stiffness="1"><joint joint="j" coef="1"/></fixed></tendon>',
            "tendon_forces (the tendon 't')",
        ),
        (
            SECOND,
            '<tendon><fixed name="t"><joint joint="j" coef="1"/><joint joint="k" coef="1"/></fixed></tendon>'
            '<actuator><motor name="a" tendon="t"/></actuator>',
            "tendon_actuators (the actuator 'a')",
        ),
        (
            f'{HINGE}<body><freejoint/><geom name="sticky" size=".1" condim="1" friction="2"/></body>'
            '<body><freejoint/><geom size=".1" condim="1" friction="2"/></body>',
            "",
            "no combine modes give the geom 'sticky' and the geom 'g'",
        ),
        (
            f'<body name="base"><geom type="hfield" hfield="h"/>{HINGE}</body>',
            '<asset><hfield name="h" nrow="2" ncol="2" size=".1 .1 .1 .1"/></asset>',
            "the hfield on the body 'base'",
        ),
    ],
)
def test_what_usd_cannot_express_is_refused_by_name(export, tmp_path, bodies, rest, named):
    with pytest.raises(ValueError, match=f"r.xml: USD physics cannot simulate .*{re.escape(named)}"):
        export(bodies.replace("{}", ""), rest)
    assert [path.name for path in tmp_path.iterdir()] == ["r.xml"]


def test_names_stay_text_and_looks_and_cameras_come_along(export, tmp_path):
    _, stage = export(
        """<body name='1 "x" {y}/@z@'><joint name="é"/><joint name="è" axis="1 0 0"/><geom size=".1" material="m"/>
        <camera name="eye" pos="0 0 1" fovy="50" resolution="200 100"/></body>""",
        '<asset><texture name="t" type="2d" builtin="checker" width="8" height="8"/>'
        '<material name="m" texture="t"/></asset>',
    )
    assert len(parsed(stage, Kind.RevoluteJoint)) == 2
    [camera] = [UsdGeom.Camera(prim).GetCamera(0) for prim in stage.Traverse() if prim.IsA(UsdGeom.Camera)]
    assert (camera.GetFieldOfView(Gf.Camera.FOVVertical), camera.aspectRatio) == pytest.approx((50, 2))
    assert list(camera.transform.ExtractTranslation()) == pytest.approx([0, 0, 1])
    [image] = [UsdShade.Shader(prim).GetInput("file").Get() for prim in stage.Traverse() if prim.GetName() == "image"]
    assert image.resolvedPath == str(tmp_path / "r_textures/0.png")


def test_bad_solver_settings_write_nothing(tmp_path):
    for name, value in (("solver", "newton"), ("position_iterations", 0), ("velocity_iterations", 256)):
        with pytest.raises(ValueError, match=name):
            robot_to_usd(resolve_model("demo_arm"), tmp_path / "r.usda", **{name: value})
    assert list(tmp_path.iterdir()) == []


def test_bad_paths(tmp_path):
    source = resolve_model("demo_arm")
    (tmp_path / "folder.usd").mkdir()
    for model, usd, cause in [
        (source, "r.xml", "end in .usd"),
        ("no.xml", "r.usd", "no.xml"),
        (source, "folder.usd", "written"),
    ]:
        with pytest.raises(ValueError, match=cause):
            robot_to_usd(model, tmp_path / usd)
    assert [path.name for path in tmp_path.iterdir()] == ["folder.usd"]
