"""Changing the backend's name changes nothing else."""

import json

import numpy as np
import pytest
import warp as wp

from helpers import position, python, refused
from strands_robots.cli import main
from strands_robots.conformance.lab import ROBOTS
from strands_robots.policies import PDGains
from strands_robots.simulation import Robot, create_simulation, unwrap

MECHANISMS = """<mujoco><compiler angle="radian"/><option integrator="implicitfast" viscosity="0.01">
<flag eulerdamp="disable"/></option><default><geom size=".04" contype="0" conaffinity="0"/></default><worldbody>
<body name="ball" pos="0 0 1" euler=".3 .2 .1">
  <joint type="ball" pos="0 0 .1" damping=".01"/><geom pos=".2 .1 0"/></body>
<body name="planar" pos="1 0 1"><joint name="x" type="slide" axis="1 0 0" stiffness="9" springref=".1"/>
  <joint name="z" type="slide" axis="0 0 1"/><joint name="tilt" axis="0 1 0" ref=".4" range="0 .9" armature=".01"/>
  <geom pos=".1 0 0"/><site name="hook"/></body>
<site name="ceiling" pos="1.1 0 2"/>
<body name="a" pos="2 0 1" gravcomp=".5"><joint name="a" axis="0 1 0" frictionloss=".01"/><geom pos=".2 0 0"/></body>
<body name="b" pos="2.4 0 1"><freejoint/><geom pos=".02 0 0"/></body>
<body name="c" pos="3 0 1"><freejoint/><geom/></body><body name="mount" mocap="true" pos="3 0 1.2"/>
<geom name="ledge" pos="4 0 .9" type="box" size=".1 .1 .05"/>
<body name="d" pos="4 0 1"><freejoint/><geom name="d"/></body>
</worldbody><contact><pair geom1="ledge" geom2="d" condim="1" solref=".05 1"/></contact>
<tendon><spatial name="cord" stiffness="30" damping="1"><site site="ceiling"/><site site="hook"/></spatial></tendon>
<equality><connect body1="a" body2="b" anchor=".3 0 0"/><weld body1="mount" body2="c"/></equality>
<actuator><position name="lagging" joint="a" kp="3" kv=".1" timeconst=".05"/>
  <motor name="winch" tendon="cord" gear="-1"/><velocity name="spin" joint="tilt" kv=".1"/></actuator></mujoco>"""


def both(name, gravity=None, **arguments):
    for backend in ("mujoco", "newton"):
        sim = create_simulation(backend)
        unwrap(sim.create_world(gravity=gravity, ground_plane=False))
        unwrap(sim.add_robot(name, **arguments))
        yield sim


@pytest.mark.parametrize("name", ["so100", "so101", "panda", "aloha", "go2", "g1"])
def test_real_robots_are_the_same_on_both(real, name):
    ours, theirs = both(real(name), gravity=0 if name in ("go2", "g1") else None, keyframe="$home")
    assert theirs.robot_joint_names(name) == ours.robot_joint_names(name)
    assert theirs.robot_action_keys(name) == ours.robot_action_keys(name)

    scene = ours._world.built().layout.model
    physics = theirs._world.built().physics
    solved = physics.solver.mjw_model  # what Newton's solver really integrates
    assert physics.model.body_mass.numpy()[physics._indices.bodies[1:]] == pytest.approx(scene.body_mass[1:], rel=1e-6)
    assert solved.body_mass.numpy().sum() == pytest.approx(scene.body_mass.sum(), rel=1e-5)
    for field in ("actuator_gainprm", "actuator_biasprm"):
        assert getattr(solved, field).numpy()[0, :, :3] == pytest.approx(getattr(scene, field)[:, :3], rel=1e-6)
    for field in ("dof_damping", "dof_armature", "dof_frictionloss"):
        assert np.sort(getattr(solved, field).numpy()[0]) == pytest.approx(np.sort(getattr(scene, field)), rel=1e-6)
    for option in ("integrator", "cone", "solver", "iterations", "ls_iterations"):
        assert getattr(solved.opt, option) == getattr(scene.opt, option)
    assert solved.opt.impratio_invsqrt.numpy()[0] ** -2 == pytest.approx(scene.opt.impratio, rel=1e-5)

    start = ours.get_observation(skip_images=True)
    paths = []
    action = [
        a.holding(start) + 0.1 * np.sin(i + 1) * min(1, a.control_range[1] - a.control_range[0])
        for i, a in enumerate(ours.describe_robot(name).actuators)
    ]
    for sim in (ours, theirs):
        if name == "go2":
            unwrap(sim.set_joint_drives(dict.fromkeys(sim.robot_action_keys(name), PDGains(20, 0.5))))
            action = np.tile([0.1, 1.0, -1.6], 4)
        paths.append([])
        for _ in range(50):
            unwrap(sim.send_action(action, n_substeps=round(0.02 / sim.physics_timestep())))
            paths[-1].append([joint["position"] for joint in unwrap(sim.get_robot_state())["state"].values()])
    assert solved.opt.timestep.numpy()[0] == pytest.approx(scene.opt.timestep)
    assert np.ptp(paths[0], axis=0).max() > 0.05
    assert np.abs(np.subtract(*paths)).max() < 1e-3


def test_less_common_mechanisms_are_the_same_on_both(tmp_path):
    (tmp_path / "m.xml").write_text(MECHANISMS)
    states = []
    for sim in both("m", urdf_path=tmp_path / "m.xml", position=[0, 1, 0], orientation=[1, 0, 0, 0.5]):
        unwrap(sim.send_action({"lagging": 0.5, "winch": 1, "spin": 1}, n_substeps=100))
        unwrap(sim.add_object("post", position=[9, 9, 9], is_static=True))  # the state goes out and comes back in
        unwrap(sim.step(100))
        bodies = [unwrap(sim.get_body_state(name)) for name in ("ball", "planar", "a", "b", "c", "d")]
        states.append([body["position"] + body["rotation_matrix"][0] + body["linear_velocity"] for body in bodies])
    assert np.array(states[1]) == pytest.approx(np.array(states[0]), abs=2e-3)


def test_what_newton_lacks_is_refused_by_the_call_that_brings_it(tmp_path):
    (tmp_path / "m.xml").write_text(
        MECHANISMS.replace("<option ", '<option solver="PGS" ').replace(
            '<joint name="x" type="slide"', '<joint name="x"'
        )
    )
    sim = create_simulation("newton")
    unwrap(sim.create_world())
    refused(sim.add_robot("m", tmp_path / "m.xml"), "PGS", "the joints of 'planar'")
    with pytest.raises(ValueError, match=r"Available: .*cpu"):
        create_simulation("newton", device="cuda:99")


def test_running_out_of_room_for_contacts_is_an_error():
    sim = Robot("brush", "newton", ROBOTS / "brush.xml", position=[0, 0, 0.01], max_contacts=16)
    start = position(sim, "brush")
    assert refused(sim.step(100), "max_contacts")["diverged"]
    assert position(sim, "brush") == start


def test_it_says_when_it_compiles(tmp_path):
    (tmp_path / "probe.py").write_text(
        "import warp as wp\n@wp.kernel\ndef fill(a: wp.array[float]):\n    a[0] = 1.0\n"
        "wp.launch(fill, 1, [wp.zeros(1, dtype=float)])\n"
    )
    script = """
        import contextlib, io
        from strands_robots.simulation import create_simulation
        create_simulation("newton")
        with contextlib.redirect_stderr(io.StringIO()) as said:
            import probe
        print("is compiling kernels" in said.getvalue())
    """
    assert [python(script, cwd=tmp_path, WARP_CACHE_PATH=str(tmp_path / "cache")) for _ in range(2)] == [
        "True",
        "False",
    ]


def evaluate(capfd, *arguments):
    assert main(["eval", *map(str, arguments), "--backend", "newton", "--json"]) == 0
    return json.loads(capfd.readouterr().out)


def test_the_expert_picks(capfd):
    assert evaluate(capfd, "pick_cube", "--policy", "scripted", "--episodes", 20)["success_rate"] >= 0.9


def test_the_go2_policy_walks(real, pretrained, capfd):
    report = evaluate(capfd, "go2_walk_forward", "--policy", pretrained(real("go2")), "--episodes", 2)
    assert report["success_rate"] == 1
    assert report["avg_steps"] == pytest.approx(121 + 25, rel=0.12)  # to the line, and then half a second


def test_it_takes_cuda_where_there_is_one():
    assert create_simulation("newton").device == ("cuda:0" if wp.is_cuda_available() else "cpu")


def test_a_box_is_refused_on_a_height_field_where_the_solver_would_throw_it(tmp_path):
    (tmp_path / "hills.xml").write_text(
        '<mujoco><asset><hfield name="h" nrow="2" ncol="2" size="1 1 .1 .1" elevation="0 1 0 0"/></asset>'
        '<worldbody><geom name="hills" type="hfield" hfield="h"/></worldbody></mujoco>'
    )
    with create_simulation("newton") as sim:
        unwrap(sim.create_world())
        unwrap(sim.load_scene(str(tmp_path / "hills.xml")))
        unwrap(sim.add_object("crate", position=[0, 0, 1]))
        refused(sim.step(1), "height_fields under the box 'crate_geom'")
