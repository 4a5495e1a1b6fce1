"""Masses, friction, payloads and pushes, against answers worked out by hand. The kit has servo gains and pairs."""

import math

import numpy as np
import pytest

from helpers import mjcf, position, refused
from strands_robots.core.robots import Gripper, PDGains, Roles
from strands_robots.policies import create_policy
from strands_robots.simulation import create_simulation, register_urdf, unwrap
from variation_helpers import CART, FLYER, INERTIAL, MOTOR, TIMESTEP, WHEEL_MOTOR, G, Watcher, episodes, world_with

engines = pytest.mark.parametrize("backend", ["mujoco", "newton", "physx"])

JAW = """<body name="{0}" pos="0 {1} 1"><joint name="{0}" type="slide" axis="0 {2} 0"/>
    <geom name="{0}" type="box" size="0.1 0.01 0.5" mass="0.2" {3}/></body>"""
CUBE = """<body name="cube" pos="0 0 1"><freejoint/>
    <geom name="cube" type="box" size="0.05 0.05 0.05" mass="1" friction="0.9"/></body>"""
GRIP = 10.0
"""Each jaw's force, in newtons."""


def vice(folder, backend, jaws, *sections):
    """Two tall jaws that press on a 1 kg cube."""
    bodies = JAW.format("left", 0.06, -1, jaws) + JAW.format("right", -0.06, 1, jaws) + CUBE
    motors = '<actuator><motor name="left" joint="left"/><motor name="right" joint="right"/></actuator>'
    return world_with(folder, bodies, motors, '<option cone="elliptic" impratio="10"/>', *sections, backend=backend)


def assert_slips_by_coulombs_law(ends, coefficient):
    """It falls at g - 2 mu N / m, or not at all."""
    falls = []
    for end in ends:
        grip = 2 * coefficient * end.get("friction", 1) * GRIP / end.get("cube.mass", 1)
        falls.append(max(G - grip, 0) * 0.3**2 / 2)
        assert 1 - end["bot/cube.z"] == pytest.approx(falls[-1], abs=0.015), end
    assert min(falls) == 0
    assert max(falls) > 0.1


PAIRS = """<contact><pair geom1="left" geom2="cube" friction="0.5 0.5"/>
    <pair geom1="right" geom2="cube" friction="0.5 0.5"/></contact>"""
CONTACTS = {
    "the larger": (0.9, 'friction="0.5"', ""),
    "a priority": (0.5, 'friction="0.5" priority="1"', ""),
    "explicit pairs": (0.5, "", PAIRS),
}


@engines
@pytest.mark.parametrize("contact", CONTACTS)
def test_a_grasp_slips_when_friction_cannot_carry_the_weight(tmp_path, backend, contact):
    coefficient, *model = CONTACTS[contact]
    with vice(tmp_path, backend, *model) as sim:
        vary = {"friction": (0, 0.8 / coefficient)}
        ends = episodes(sim, Watcher(GRIP), vary, 6, max_steps=15, num_envs=2)
    assert_slips_by_coulombs_law(ends, coefficient)


@engines
@pytest.mark.parametrize("contact", CONTACTS)
def test_it_multiplies_the_friction_that_randomize_drew(tmp_path, backend, contact):
    coefficient, *model = CONTACTS[contact]
    with vice(tmp_path, backend, *model) as sim:
        unwrap(sim.randomize(randomize_physics=True, friction_range=(0.5, 0.5), mass_range=(1, 1)))
        vary = {"friction": (0, 1.6 / coefficient)}
        ends = episodes(sim, Watcher(GRIP), vary, 6, max_steps=15, num_envs=2)
    assert_slips_by_coulombs_law(ends, 0.5 * coefficient)


@engines
def test_randomize_loosens_the_grasp_of_explicit_pairs(tmp_path, backend):
    with vice(tmp_path, backend, "", PAIRS) as sim:
        unwrap(sim.randomize(randomize_physics=True, friction_range=(0.4, 0.4), mass_range=(1, 1)))
        unwrap(sim.send_action({"left": GRIP, "right": GRIP}, n_substeps=round(0.3 / TIMESTEP)))
        fall = (G - 2 * 0.5 * 0.4 * GRIP) * 0.3**2 / 2
        assert 1 - position(sim, "bot/cube")[2] == pytest.approx(fall, abs=0.015)


@engines
def test_a_grasp_slips_when_the_mass_is_too_much_for_it(tmp_path, backend):
    with vice(tmp_path, backend, 'friction="0.5"') as sim:
        ends = episodes(sim, Watcher(GRIP), {"cube.mass": (0.5, 4)}, 6, max_steps=15, num_envs=2)
    assert_slips_by_coulombs_law(ends, 0.9)


def lever(folder, backend, palm, gravcomp=0):
    """A level arm on a servo of 500 N m/rad. Its palm is 0.3 m out, and its tool point 0.2 m further."""
    bodies = f"""<body name="arm" gravcomp="{gravcomp}"><joint name="a" axis="0 1 0"/>{INERTIAL}
        <body name="palm" pos="0.3 0 0" quat="1 0 1 0" gravcomp="{gravcomp}">{palm}</body></body>"""
    path = mjcf(folder, bodies, '<actuator><position name="a" joint="a" kp="500" kv="25"/></actuator>')
    gripper = Gripper(body="palm", tool_position=(0, 0, 0.2), action_key="a", open=0, closed=1)
    register_urdf("lever", str(path), roles=Roles(gripper=gripper))
    sim = create_simulation(backend)
    unwrap(sim.create_world(timestep=TIMESTEP, ground_plane=False))
    unwrap(sim.add_robot("bot", data_config="lever"))
    return sim


@engines
@pytest.mark.parametrize(
    ("palm", "gravcomp", "own_moment"),
    [(INERTIAL, 0, 2 * 0.3), ("", 0, 0), (INERTIAL, 1, 0)],
    ids=["palm", "frame", "gravcomp"],
)
def test_a_payload_weighs_at_the_tool_point(tmp_path, backend, palm, gravcomp, own_moment):
    """Also where the palm is a massless frame, and where the arm's own weight is compensated."""
    with lever(tmp_path, backend, palm, gravcomp) as sim:
        for end in episodes(sim, Watcher(), {"payload": (0.5, 2)}, max_steps=40, num_envs=2):
            assert end["bot/a"] == pytest.approx((own_moment + 0.5 * end["payload"]) * G / 500, rel=0.01)


def test_a_payload_has_its_inertia_too(tmp_path):
    with lever(tmp_path, "mujoco", INERTIAL) as sim:
        unwrap(sim.set_gravity(0))
        unwrap(sim.set_joint_drives({"a": PDGains(1e3, 0, effort_limit=1)}))
        for end in episodes(sim, Watcher(1.5), {"payload": (0.5, 2)}, max_steps=25):
            inertia = 0.1 + 0.1 + 2 * 0.3**2 + end["payload"] * 0.5**2
            assert end["bot/a"] == pytest.approx(0.5**2 / 2 / inertia, rel=0.005)


@engines
@pytest.mark.parametrize("rate", [50, 7])
def test_a_push_gives_a_loaded_base_its_impulse(tmp_path, backend, rate):
    watcher = Watcher()
    with world_with(tmp_path, FLYER, WHEEL_MOTOR, backend=backend, gravity=0) as sim:
        vary = {"push": (2, 8), "payload": (0, 4)}
        ends = episodes(sim, watcher, vary, 2, max_steps=2 * rate, control_frequency=rate)
    headings = set()
    for end in ends:
        velocities = np.array([seen["base_lin_vel"] for seen in watcher.seen[end["seed"]]])
        assert not velocities[: rate // 2].any()
        x, y, z = velocities[-1]
        assert (math.hypot(x, y), z) == pytest.approx((end["push"] / (4 + end["payload"]), 0), abs=1e-4)
        headings.add(round(math.atan2(y, x), 2))
    assert len(headings) == 2


def test_there_is_one_push_in_every_two_seconds_whatever_its_size(tmp_path):
    moments = []
    with world_with(tmp_path, FLYER, WHEEL_MOTOR, gravity=0) as sim:
        for impulse in (1, 3):
            watcher = Watcher()
            episodes(sim, watcher, {"push": impulse}, 1, max_steps=300)
            [seen] = watcher.seen.values()
            changes = np.diff([observation["base_lin_vel"] for observation in seen], axis=0)
            assert [np.linalg.norm(part.sum(axis=0)) for part in np.split(changes, [100, 200])] == pytest.approx(
                [impulse / 4] * 3
            )
            moments.append(np.flatnonzero(np.abs(changes).sum(axis=1) > 1e-9).tolist())
    assert moments[0] == moments[1]


def test_what_the_robot_lacks_is_refused_before_any_step(tmp_path):
    with world_with(tmp_path, CART, MOTOR) as sim:
        for key, reason in {"push": "floating base", "payload": "floating base", "servo_gain": "no servo"}.items():
            watcher = Watcher()
            facts = refused(sim.eval_policy(policy_object=watcher, vary={key: 2}, n_episodes=2), key, reason)
            assert (facts["code"], any(watcher.seen.values())) == ("variation_does_not_apply", False)


def test_a_robot_with_two_arms_carries_the_payload_in_its_first(sim, real):
    unwrap(sim.add_robot("bot", data_config=real("aloha"), keyframe="neutral_pose"))
    hold = create_policy("hold")
    light, heavy = (episodes(sim, hold, {"payload": mass}, 1, max_steps=10)[0] for mass in (0, 2))
    assert abs(heavy["bot/left/elbow"] - light["bot/left/elbow"]) > 0.01
    assert heavy["bot/right/elbow"] == pytest.approx(light["bot/right/elbow"], abs=1e-6)
