"""Worlds, robots, objects and actions."""

import math
import threading

import mujoco
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from helpers import YAW_90, position, refused, snapshot
from strands_robots.backends.mujoco import MuJoCoSimEngine
from strands_robots.policies import PDGains
from strands_robots.simulation import Robot, create_simulation, resolve_model, unwrap

NAN = math.nan


@pytest.mark.parametrize(
    "arguments",
    [{"timestep": 0}, {"timestep": -1}, {"timestep": NAN}, {"timestep": True}, {"gravity": [0, 0]}, {"gravity": "down"},
     {"gravity": [0, 0, NAN]}, {"ground_plane": "false"}, {"difficulty": 2}, {"difficulty": 0}, {"terrain": "lava"}],
)  # fmt: skip
def test_create_world_refuses(arguments):
    sim = create_simulation()
    refused(sim.create_world(**arguments), next(iter(arguments)))
    refused(sim.step(), "no world")


def test_with_no_world(caplog):
    sim = create_simulation()
    for result in (sim.reset(), sim.add_object("a"), sim.add_robot("demo_arm"), sim.send_action({}), sim.render()):
        refused(result, "create_world")
    assert sim.get_observation() == {}
    assert "no world" in caplog.text
    assert (sim.list_robots(), unwrap(sim.get_ground_height(np.float32(1), 2))["height"]) == ([], 0)
    with pytest.raises(RuntimeError, match="no world"):
        sim.get_frame()


def test_free_fall_under_a_scalar_gravity():
    sim = create_simulation()
    unwrap(sim.create_world(gravity=-2.0, ground_plane=False))
    unwrap(sim.add_object("ball", "sphere"))
    unwrap(sim.step(2500))
    assert position(sim, "ball")[2] == pytest.approx(-0.5 * 2.0 * 5.0**2, rel=1e-3)


@pytest.mark.parametrize(
    ("shape", "size", "height"),
    [("box", [0.1, 0.2, 0.06], 0.03), ("sphere", [0.08], 0.04), ("cylinder", [0.2, 0, 0.06], 0.03),
     ("capsule", [0.04, 0, 0.1], 0.07), ("ellipsoid", [0.2, 0.2, 0.06], 0.03)],
)  # fmt: skip
def test_size_is_the_full_extent_and_the_floor_carries_the_weight(sim, shape, size, height):
    unwrap(sim.add_object("it", shape, position=[0, 0, height + 0.01], size=size, mass=0.7))
    unwrap(sim.step(400))
    assert position(sim, "it")[2] == pytest.approx(height, abs=1e-3)
    contacts = unwrap(sim.get_contacts())["contacts"]
    assert {(c["geom1"], c["geom2"], *c["bodies2"]) for c in contacts} == {("ground", "it_geom", "it")}
    assert sum(c["force"] for c in contacts) == pytest.approx(0.7 * 9.81, rel=1e-3)


@pytest.mark.parametrize(
    "call",
    [
        lambda s: s.add_object("cube"),
        lambda s: s.add_object("arm"),
        lambda s: s.add_object("ground"),
        lambda s: s.add_object("a/b"),
        lambda s: s.add_object("x", shape="torus"),
        lambda s: s.add_object("x", size=[0.1, 0.1]),
        lambda s: s.add_object("x", size=[0.1, 0, 0.1]),
        lambda s: s.add_object("x", mass=0),
        lambda s: s.add_object("x", mass=NAN),
        lambda s: s.add_object("x", color=[1, 0]),
        lambda s: s.add_object("x", color=[255, 0, 0]),
        lambda s: s.add_object("x", is_static="false"),
        lambda s: s.add_object("x", "plane", is_static=False),
        lambda s: s.add_object("x", orientation=[0, 0, 0, 0]),
        lambda s: s.add_object("x", position="123"),
        lambda s: s.remove_object("nothing"),
        lambda s: s.move_object("cube", [0, 0, 1], [0, 0, 0]),
        lambda s: s.add_robot("arm", data_config="demo_arm"),
        lambda s: s.add_robot("b", data_config="demo_arm", keyframe="away"),
        lambda s: s.add_robot("b", data_config="demo_arm", keyframe=1),
        lambda s: s.add_robot("b", data_config="demo_arm", keyframe=True),
        lambda s: s.remove_robot("nobody"),
        lambda s: s.step(-1),
        lambda s: s.step(1.5),
        lambda s: s.create_world(),
        lambda s: s.send_action({"elbow": 1.0, "elbw": 1.0}),
        lambda s: s.send_action({"elbow": 1.0, "shoulder": NAN}),
        lambda s: s.send_action({"elbow": 1.0, "shoulder": "0.3"}),
        lambda s: s.send_action({"elbow": 1.0, "shoulder": True}),
        lambda s: s.send_action({"elbow": 1.0, "arm/elbow": 0.5}),
        lambda s: s.send_action({"elbow": 1.0}, n_substeps=0),
        lambda s: s.send_action({"elbow": 1.0}, robot_name=""),
        lambda s: s.send_action([0.0] * 6),
        lambda s: s.set_joint_positions({"elbow": 1.0, "knee": 0.0}),
        lambda s: s.set_joint_positions({"elbow": 90}),
        lambda s: s.add_camera("elbow"),
        lambda s: s.add_camera("c", [1, 1, 1], [1, 1, 1]),
        lambda s: s.add_camera("c", [1, 1, 1], [0, 0, 0], parent_body="hand"),
        lambda s: s.set_joint_drives({"elbow": (1, 2)}),
    ],
)
def test_a_refused_call_changes_nothing(arm, call):
    before = snapshot(arm)
    refused(call(arm))
    assert snapshot(arm) == before


def test_actions(real, sim):
    unwrap(sim.add_robot(real("so100"), keyframe="home"))
    facts = unwrap(sim.send_action({"shoulder_pan": 9, "so100/Jaw": np.float32(0.5)}, n_substeps=np.float64(600)))
    assert facts.pop("turns_out_of_range") == ["Rotation"]
    assert facts == {"applied": ["Rotation", "Jaw"], "clamped": {"Rotation": {"commanded": 9, "bounds": [-1.92, 1.92]}}}
    observation = sim.get_observation()
    assert [observation[k] for k in ("Rotation", "Elbow", "Jaw")] == pytest.approx([1.92, 1.57, 0.5], abs=0.02)
    assert refused(sim.send_action({"Jaw": 0, "jaws": 0}), "Rotation") == {"unresolved_keys": ["jaws"], "applied": []}
    with pytest.raises(ValueError, match="Available: so100"):
        sim.actuator_ranges("trs_so_arm100")


def test_action_keys_follow_the_joints(tmp_path, sim):
    links = "".join(f'<body pos="{i} 0 1"><joint name="j{i}"/><geom size=".1"/></body>' for i in range(3))
    tendon = '<tendon><fixed name="t"><joint joint="j0" coef="1"/></fixed></tendon>'
    motors = (
        '<motor name="c" joint="j2"/><motor name="pull" tendon="t"/><motor joint="j0"/><motor name="b" joint="j1"/>'
    )
    (tmp_path / "r.xml").write_text(
        f"<mujoco><worldbody>{links}</worldbody>{tendon}<actuator>{motors}</actuator></mujoco>"
    )
    unwrap(sim.add_robot("r", tmp_path / "r.xml"))
    assert sim.robot_action_keys("r") == ["j0", "pull", "b", "c"]
    unwrap(sim.send_action([0, 0, 0, 1]))
    assert [sim.get_observation()[f"j{i}.vel"] > 0 for i in range(3)] == [False, False, True]


@pytest.mark.parametrize("name", ["so100", "so101", "panda", "go2", "g1", "aloha"])
def test_a_robot_moves_exactly_as_its_own_file_does(real, name):
    model = mujoco.MjModel.from_xml_path(resolve_model(real(name), prefer_scene=False))
    data = mujoco.MjData(model)
    sim = create_simulation()
    unwrap(sim.create_world(ground_plane=False))
    unwrap(sim.add_robot(name))
    data.ctrl = np.random.default_rng(0).uniform(*model.actuator_ctrlrange.T) * 0.3
    mujoco.mj_step(model, data, 200)
    unwrap(sim.send_action({model.actuator(i).name: u for i, u in enumerate(data.ctrl)}, n_substeps=200))
    joints = unwrap(sim.get_robot_state())["state"]
    assert [j["position"] for j in joints.values()] == pytest.approx([data.joint(j).qpos[0] for j in joints], abs=1e-9)
    built = sim._world.built().layout.model.opt
    for option in ("timestep", "cone", "impratio", "integrator", "iterations"):
        assert getattr(built, option) == getattr(model.opt, option)


def test_conflicts_go_to_the_careful_value_and_are_reported(real, sim):
    assert unwrap(sim.add_robot(real("so101")))["timestep"] == 0.005
    unwrap(sim.step(10))
    result = sim.add_robot(real("go2"), position=[2, 0, 0])
    conflicts = unwrap(result)["option_conflicts"]
    assert conflicts["impratio"] == {"used": 100, "wanted": {"so101": 10, "go2": 100}}
    assert [conflicts[key]["used"] for key in ("timestep", "integrator", "iterations")] == [0.002, "implicitfast", 100]
    assert "solver options differ" in result["content"][0]["text"]
    assert unwrap(sim.step(10))["sim_time"] == pytest.approx(10 * 0.005 + 10 * 0.002)
    unwrap(sim.remove_robot("go2"))
    assert (sim.physics_timestep(), unwrap(sim.get_state())["option_conflicts"]) == (0.005, {})


def test_a_robot_with_keyframes_comes_and_goes(real, sim):
    for name, x, keyframe in (("a", 0, "home"), ("b", 1, 1)):
        unwrap(sim.add_robot(name, data_config=real("so100"), position=[x, 0, 0], keyframe=keyframe))
    unwrap(sim.send_action({"Rotation": 1}, "a", 200))
    unwrap(sim.remove_robot("a"))
    unwrap(sim.add_robot("a", data_config="so100", keyframe="home"))
    assert sim.list_robots() == ["b", "a"]
    assert [sim.get_observation("a")[key] for key in ("Rotation", "Pitch")] == [0, -1.57]
    unwrap(sim.reset())
    assert sim.get_observation("b")["Pitch"] == -3.32


def test_a_torque_robots_keyframe_controls_are_not_torques(real, sim):
    unwrap(sim.add_robot(real("go2"), position=[1, 2, 0.5], orientation=YAW_90, keyframe="home"))
    observation = sim.get_observation()
    assert observation["base_pos"] + observation["base_quat"] == pytest.approx([1, 2, 0.77, *YAW_90])
    assert not sim._world.built().controls.any()
    assert len(sim.robot_joint_names("go2")) == len(sim.robot_action_keys("go2")) + 1


def test_adding_disturbs_nothing(arm):
    twin = Robot("demo_arm", keyframe="home")
    unwrap(arm.add_object("shelf", position=[2, 0, 1], is_static=True))
    unwrap(arm.move_object("shelf", [2, 0, 2]))
    unwrap(arm.move_object("cube", [1, 1, 3]))
    for sim in (arm, twin):
        unwrap(sim.send_action({"base_yaw": 1.0}, n_substeps=20))
    before = arm.get_observation(), unwrap(arm.get_body_state("cube")), arm.sim_time
    unwrap(arm.add_robot("other", data_config="demo_arm", position=[-1, 0, 0]))
    unwrap(arm.add_object("ball", "sphere", position=[3, 0, 1]))
    assert (arm.get_observation("arm"), unwrap(arm.get_body_state("cube")), arm.sim_time) == before
    assert position(arm, "shelf") == [2, 0, 2]
    for sim in (arm, twin):
        unwrap(sim.step(50))
    assert arm.get_observation("arm") == pytest.approx(twin.get_observation(), abs=1e-6)
    assert arm.get_observation("other")["elbow"] == pytest.approx(0, abs=1e-6)


@given(st.lists(st.tuples(st.sampled_from(["add", "fix", "remove", "move", "step"]), st.integers(0, 3)), max_size=14))
def test_any_sequence_of_edits_matches_a_simple_model(edits):
    sim = create_simulation()
    expected = {}
    unwrap(sim.create_world(gravity=0))
    for n, (edit, index) in enumerate(edits):
        name = f"o{index}"
        place = [index, n, 1]
        if edit in ("add", "fix"):
            assert (sim.add_object(name, position=place, is_static=edit == "fix")["status"] == "error") == (
                name in expected
            )
            expected.setdefault(name, place)
        elif edit == "remove":
            assert (sim.remove_object(name)["status"] == "success") == bool(expected.pop(name, None))
        elif edit == "move" and sim.move_object(name, place)["status"] == "success":
            expected[name] = place
        elif edit == "step":
            unwrap(sim.step())
    assert {name: o["position"] for name, o in unwrap(sim.list_objects())["objects"].items()} == expected


class Counting(MuJoCoSimEngine):
    builds = 0

    def build_physics(self, scene, num_envs):
        self.builds += 1
        if scene.spec.body("cursed"):
            raise MemoryError("out of memory")
        return super().build_physics(scene, num_envs)


def test_edits_share_one_rebuild_and_poses_and_gains_need_none():
    sim = Counting()
    unwrap(sim.create_world())
    unwrap(sim.add_robot("demo_arm"))
    for i in range(20):
        unwrap(sim.add_object(f"o{i}", position=[1, i, 0.1], is_static=bool(i % 2)))
    for result in (
        *(sim.step(), sim.move_object("o0", [0, 1, 1]), sim.move_object("o1", [0, 2, 1]), sim.add_camera("c")),
        *(sim.apply_keyframe(), sim.set_joint_drives({"elbow": PDGains(9, 1)}), sim.reset(), sim.step()),
    ):
        unwrap(result)
    assert sim.builds == 1


def test_a_failed_rebuild_rolls_back_and_names_the_edit():
    sim = Counting()
    unwrap(sim.create_world())
    unwrap(sim.add_object("ball", "sphere", position=[0, 0, 5]))
    unwrap(sim.step(50))
    before = snapshot(sim)
    unwrap(sim.add_object("cursed"))
    refused(sim.step(), "add_object('cursed')", "out of memory")
    assert snapshot(sim) == before


def test_poses_are_fresh(arm):
    home = position(arm, "$tool")
    unwrap(arm.set_joint_positions([0.0] * 8))
    assert position(arm, "$tool") == pytest.approx([0, 0, 0.035 + 0.09 + 0.24 + 0.22 + 0.045 + 0.025 + 0.07])
    unwrap(arm.move_object("cube", [1, 1, 1]))
    assert position(arm, "cube") == [1, 1, 1]
    unwrap(arm.step())
    assert position(arm, "cube")[2] == pytest.approx(1 - 9.81 * 0.002**2, abs=1e-12)
    unwrap(arm.reset())
    assert (position(arm, "$tool"), position(arm, "cube"), arm.sim_time) == (home, [0.6, 0.3, 0.025], 0)


def test_hold_moves_a_tendon_servos_target(real, sim):
    unwrap(sim.add_robot(real("panda"), keyframe="home"))
    unwrap(sim.set_joint_positions({"finger_joint1": 0.01, "finger_joint2": 0.01, "joint1": 0.5}, hold=True))
    unwrap(sim.set_joint_positions({"joint7": 0.0}))
    unwrap(sim.step(500))
    observation = sim.get_observation()
    assert [observation[k] for k in ("finger_joint1", "joint1", "joint7")] == pytest.approx(
        [0.01, 0.5, -0.785], abs=1e-3
    )


def test_frames_at_a_quarter_turn():
    sim = create_simulation()
    unwrap(sim.create_world(gravity=0, ground_plane=False, timestep=1e-4))
    unwrap(sim.add_robot("dog", data_config="demo_quadruped", orientation=YAW_90))
    assert position(sim, "FL_hip") == pytest.approx([-0.06, 0.19, 0.445])  # 0.19 ahead and 0.06 to the left
    unwrap(sim.send_action({"FL_hip": 20, "FR_hip": 20, "RL_thigh": 5}, n_substeps=300))
    first = unwrap(sim.get_body_state("base"))
    calf = unwrap(sim.get_body_state("FL_calf"))
    observation = sim.get_observation()
    unwrap(sim.step())
    second = unwrap(sim.get_body_state("base"))
    calf_later = unwrap(sim.get_body_state("FL_calf"))
    before = np.array(first["rotation_matrix"])
    after = np.array(second["rotation_matrix"])

    def rate(turn):
        return np.array([turn[2, 1] - turn[1, 2], turn[0, 2] - turn[2, 0], turn[1, 0] - turn[0, 1]]) / 2e-4

    assert abs(observation["base_ang_vel"][0]) > 1
    assert observation["base_ang_vel"] == pytest.approx(rate(before.T @ after), abs=0.03)
    assert first["angular_velocity"] == pytest.approx(rate(after @ before.T), abs=0.03)
    assert observation["base_lin_vel"] == pytest.approx(
        np.subtract(second["position"], first["position"]) / 1e-4, abs=0.01
    )
    moved = np.subtract(calf_later["center_of_mass"], calf["center_of_mass"]) / 1e-4
    assert calf["linear_velocity"] == pytest.approx(moved, abs=0.01)


def test_a_joint_drive_is_a_pd_law_at_physics_rate(real):
    path = resolve_model(real("go2"))
    model = mujoco.MjModel.from_xml_path(path)
    sim = Robot("go2", keyframe="home")
    data = mujoco.MjData(model)
    targets = np.tile([0.3, 1.6, -0.9], 4)
    mujoco.mj_resetDataKeyframe(model, data, 0)
    for _ in range(100):
        data.ctrl = 80 * (targets - data.qpos[7:]) - 0.5 * data.qvel[6:]  # past the motors' limits at first
        mujoco.mj_step(model, data)
    unwrap(sim.set_joint_drives(dict.fromkeys(sim.robot_action_keys("go2"), PDGains(80, 0.5))))
    unwrap(sim.send_action(targets))
    assert "FL_thigh" in sim.saturated_actuators("go2")
    unwrap(sim.step(99))
    assert sim.get_observation()["base_pos"] == pytest.approx(data.qpos[:3], abs=1e-6)
    unwrap(sim.set_joint_drives(None))
    assert not sim._world.built().controls.any()
    assert sim.actuator_ranges("go2")["FL_hip"] == (-23.7, 23.7)


def test_divergence_is_an_error_and_time_never_runs_back(sim, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    unwrap(sim.add_robot("demo_quadruped", keyframe="home"))
    unwrap(sim.set_joint_drives({"FL_calf": PDGains(1e14, 0, 1e14)}))
    before = sim.get_observation()
    assert refused(sim.send_action({"FL_calf": -1.0}, n_substeps=50), "diverged", "demo_quadruped/")["diverged"]
    assert (sim.get_observation(), sim.sim_time) == (before, 0)
    unwrap(sim.set_joint_drives(None))
    unwrap(sim.step(10))
    assert list(tmp_path.iterdir()) == []


def test_a_long_step_lets_a_destroy_in(arm):
    results = []
    stepper = threading.Thread(target=lambda: results.append(arm.step(10**8)))
    stepper.start()
    while not unwrap(arm.get_state())["step_count"]:
        pass
    unwrap(arm.destroy())
    stepper.join(30)
    assert 0 < refused(results[0], "destroyed")["steps_completed"] < 10**8
