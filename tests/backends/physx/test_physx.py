"""PhysX moves real robots as MuJoCo does, and passes the benchmarks with only the backend's name changed."""

import numpy as np
import pytest

from helpers import python, refused
from strands_robots.simulation import DeclarativeBenchmark, Robot, create_simulation, register_benchmark, unwrap

ARMS = ["demo_arm", "so100", "so101", "panda"]


def wander(sim, name, seed):
    """The joints' positions on the way to some random targets near the start."""
    start = sim.get_observation(name, skip_images=True)
    joints = [joint for joint in sim.robot_joint_names(name) if joint in start]
    rng = np.random.default_rng(seed)
    path = []
    for _ in range(8):
        keys = [joint for joint in joints if "finger" not in joint]
        nudges = rng.uniform(-0.1, 0.1, len(keys))
        action = {
            k: 20 * x if name == "go2" else start[k] + x for k, x in zip(keys, nudges, strict=True)
        }  # it has motors
        unwrap(sim.send_action(action, name, round(0.1 / sim.physics_timestep())))
        observation = sim.get_observation(name, skip_images=True)
        path.append([observation[joint] for joint in joints])
    return np.array(path)


@pytest.mark.parametrize("name", ["so100", "so101", "panda", "aloha", "go2", "g1"])
def test_real_robots_follow_mujoco(real, name):
    paths = []
    for backend, timestep in (("mujoco", 0.0002), ("physx", 0.002)):  # at 2 ms, MuJoCo's Panda is 0.03 rad off
        with create_simulation(backend) as sim:
            unwrap(sim.create_world(timestep, gravity=0 if name in ("go2", "g1") else None, ground_plane=False))
            unwrap(sim.add_robot(real(name), keyframe="$home"))
            paths.append(wander(sim, name, 0))
    assert np.ptp(paths[0], axis=0).max() > 0.05
    assert paths[1] == pytest.approx(paths[0], abs=0.02)


@pytest.mark.parametrize("arm", ARMS)
def test_the_expert_picks_and_holding_still_does_not(real, arm):
    with Robot(arm if arm == "demo_arm" else real(arm), backend="physx") as sim:
        picks = unwrap(sim.evaluate_benchmark("pick_cube", policy_provider="scripted", n_episodes=10, seed=0))
        holds = unwrap(sim.evaluate_benchmark("pick_cube", policy_provider="hold", n_episodes=2, seed=0))
    assert picks["success_rate"] >= 0.9
    assert holds["success_rate"] == 0


@pytest.mark.parametrize("task", ["go2_walk_forward", "go2_strafe_left", "go2_turn_left", "g1_walk_forward"])
def test_the_published_policies_walk(real, pretrained, task):
    name = task.partition("_")[0]
    policy = {"policy_provider": "onnx", "policy_config": {"path": str(pretrained(name))}}
    with Robot(real(name), backend="physx", keyframe="$home") as sim:
        assert unwrap(sim.evaluate_benchmark(task, n_episodes=3, seed=0, **policy))["success_rate"] == 1


def test_an_episode_is_the_same_alone_and_beside_others():
    def episodes(num_envs):
        with Robot("demo_arm", backend="physx", num_envs=num_envs) as sim:
            report = unwrap(sim.evaluate_benchmark("pick_cube", policy_provider="scripted", n_episodes=5, seed=3))
        return [(episode["steps"], episode["best_margin"]) for episode in report["episodes"]]

    assert episodes(2) == episodes(5)


def test_the_solver_options_reach_physx():
    def sag(**options):
        with create_simulation("physx", **options) as sim:
            unwrap(sim.create_world())
            for i, mass in enumerate((0.01, 10)):
                unwrap(sim.add_object(f"cube{i}", position=[0, 0, 0.05 + 0.1 * i], size=[0.1] * 3, mass=mass))
            unwrap(sim.step(50))
            return 0.15 - unwrap(sim.get_body_state("cube1"))["position"][2]

    assert sag(position_iterations=1) > sag() > sag(position_iterations=255)
    assert sag(solver="tgs") < sag() / 2


def test_a_light_peg_stays_straight_in_a_hard_grip_at_a_long_timestep(real):
    light = DeclarativeBenchmark({"name": "light", "extends": "tabletop_peg", "objects": {"blue_peg": {"mass": 0.02}}})
    register_benchmark("light", light)

    def insertions(**options):
        with create_simulation("physx", **options) as sim:
            unwrap(sim.create_world())
            unwrap(sim.add_robot(real("so101")))
            assert sim.physics_timestep() == 0.005
            return unwrap(sim.evaluate_benchmark("light", policy_provider="scripted", n_episodes=3, seed=0))[
                "n_success"
            ]

    assert insertions() == 3
    assert insertions(position_iterations=16) < 2


@pytest.mark.parametrize("options", [{"solver": "newton"}, {"position_iterations": 0}, {"velocity_iterations": 256}])
def test_bad_options(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        create_simulation("physx", **options)


def test_contact_tuning_on_a_robots_feet_is_noted(real):
    with create_simulation("physx") as sim:
        unwrap(sim.create_world())
        [note] = [note for note in unwrap(sim.add_robot(real("go2")))["notes"] if "own contact model" in note]
    assert "rolling_friction (the geom 'FL', " in note


LINK = '<body name="{0}" pos=".1 0 0"><joint name="{0}" axis="{1}"/><geom name="{0}" size=".03"/>{2}</body>'
FINGER = LINK.format("a", "0 0 1", LINK.format("b", "0 1 0", ""))
LOOSE = "".join(f'<body name="{n}" pos="{i} 0 1"><freejoint/><geom size=".1"/></body>' for i, n in enumerate("ab"))
ROUGH = "".join(
    f'<body pos="{i} 0 1"><freejoint/><geom size=".1" friction="{0.1 + i / 50}"/></body>' for i in range(40)
)


@pytest.mark.parametrize(
    ("bodies", "rest", "named"),
    [
        (FINGER, '<equality><joint joint1="b" joint2="a"/></equality>', "mimic joint 'b'"),
        (LOOSE, '<equality><connect name="c" body1="a" body2="b" anchor="0 0 0"/></equality>', "connect 'c'"),
        (ROUGH, "", "so many different frictions"),
    ],
)
def test_what_is_past_a_limit_of_sapiens_is_refused_by_name(tmp_path, bodies, rest, named):
    (tmp_path / "r.xml").write_text(f"<mujoco><worldbody>{bodies}</worldbody>{rest}</mujoco>")
    with create_simulation("physx") as sim:
        unwrap(sim.create_world())
        refused(sim.add_robot("r", urdf_path=str(tmp_path / "r.xml")), named)
        assert sim.list_robots() == []


def test_why_a_wheel_is_a_known_failure():
    """A finer prism loses its sides."""
    from strands_robots.backends.physx.runtime import physx

    material = physx.PhysxMaterial(1, 1, 0)
    angles = np.linspace(0, 2 * np.pi, 120, endpoint=False)
    prism = [[np.cos(angle), np.sin(angle), z] for angle in angles for z in (-1, 1)]
    assert len(physx.PhysxCollisionShapeConvexMesh(prism, [1, 1, 1], material).vertices) == 2 * 64


def test_it_is_quiet_and_leaves_the_environment_and_opencv_alone():
    program = """
import os, sys, warnings
warnings.simplefilter("error")
from strands_robots.simulation import Robot, unwrap
unwrap(Robot("demo_arm", backend="physx").step(5))
print("cv2" in sys.modules, "VK_ICD_FILENAMES" in os.environ)
"""
    assert python(program).split() == ["False", "False"]
