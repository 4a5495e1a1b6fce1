"""What each member of the contract does, on MuJoCo. The conformance kit holds the other backends to the same."""

import json
import math
import threading

import numpy as np
import pytest

from helpers import YAW_90, Minimal, Slider, mjcf, position, refused, snapshot
from strands_robots.policies import MockPolicy
from strands_robots.simulation import Robot, create_simulation, result_json, unwrap
from strands_robots.simulation.benchmark import (
    BenchmarkProtocol,
    StepInfo,
    get_benchmark,
    list_benchmarks,
    register_benchmark,
    unregister_benchmark,
)
from strands_robots.simulation.capabilities import (
    CORE_CAPABILITIES,
    DEFAULT_CAPABILITIES,
    UNSUPPORTED_BY_BACKEND,
    CapabilityNotSupported,
    check_capabilities,
    unsupported_result,
)
from strands_robots.simulation.model_registry import (
    list_available_models,
    list_registered_urdfs,
    register_urdf,
    resolve_model,
    resolve_urdf,
)
from strands_robots.simulation.models import SimCamera, SimObject, SimRobot, SimStatus, SimWorld
from strands_robots.simulation.observers import SCHEMA_VERSION, RunPolicyEnded, RunPolicyStarted
from strands_robots.simulation.predicates import contact_is_active, make_predicate, register_predicate
from strands_robots.simulation.terrain import TERRAIN_ELEVATION

G = 9.81
TURNED = {"predicate": "joint_above", "joint": "base_yaw", "value": 0.3}
LIFT = '<body name="car" pos="0 0 1"><joint name="up" type="slide" axis="0 0 1"/><geom size=".05" mass="1"/></body>'
WEAK_SERVO = (
    '<actuator><position name="motor" joint="up" kp="100" kv="20" ctrlrange="-1 1" forcerange="-30 30"/></actuator>'
)


def turn(observation):
    return {"base_yaw": 1.0}


def velocity(sim, body):
    return unwrap(sim.get_body_state(body))["linear_velocity"]


@pytest.fixture
def ball(sim):
    """A world with a ball of 2 kg, high in the air."""
    unwrap(sim.add_object("ball", shape="sphere", size=[0.1], position=[0, 0, 100], mass=2))
    return sim


@pytest.fixture
def lift(sim, tmp_path):
    """A robot of 1 kg on a vertical slide, whose actuator has another name than its joint."""
    unwrap(sim.add_robot("lift", mjcf(tmp_path, LIFT, WEAK_SERVO)))
    return sim


# The world


def test_a_world_is_created_stepped_reset_and_destroyed(caplog):
    sim = create_simulation()
    assert unwrap(sim.get_ground_height(np.float32(1), np.int64(2))) == {"x": 1, "y": 2, "height": 0}
    unwrap(sim.create_world(timestep=0.004, gravity=-2))
    unwrap(sim.add_object("box", position=[0, 0, 9]))
    unwrap(sim.step(0))
    unwrap(sim.step(100))
    state = unwrap(sim.get_state())
    assert (state["sim_time"], state["step_count"], sim.physics_timestep()) == (pytest.approx(0.4), 100, 0.004)
    assert velocity(sim, "box") == pytest.approx([0, 0, -0.8])
    unwrap(sim.reset())
    assert (position(sim, "box"), unwrap(sim.get_state())["sim_time"]) == ([0, 0, 9], 0)
    unwrap(sim.destroy())
    assert sim.get_observation() == {}
    assert "no world" in caplog.text
    refused(sim.step(), "no world")
    refused(sim.send_action({}), "no world")


@pytest.mark.parametrize(
    "options", [{"timestep": 0}, {"timestep": math.nan}, {"gravity": [0, 0]}, {"difficulty": 2}, {"terrain": "ice"}]
)
def test_a_world_that_cannot_be_honoured_is_refused(options):
    sim = create_simulation()
    refused(sim.create_world(**options), *options)
    assert sim.world is None


def test_a_floating_robot_is_seated_on_the_terrain():
    flat = Robot("demo_quadruped", keyframe="home").get_observation()["base_pos"][2]
    with create_simulation() as sim:
        unwrap(sim.create_world(terrain="pyramid", difficulty=2))
        unwrap(sim.add_robot("demo_quadruped", keyframe="home"))
        assert unwrap(sim.get_ground_height(0, 0))["height"] == pytest.approx(2 * TERRAIN_ELEVATION) == 0.16
        unwrap(sim.step(20))
        unwrap(sim.reset())
        assert sim.get_observation()["base_pos"][2] == pytest.approx(flat + 0.16)
    refused(sim.step(), "no world")  # leaving the block cleaned up


def test_a_scene_replaces_the_world(arm, tmp_path):
    unwrap(arm.load_scene(mjcf(tmp_path, LIFT, WEAK_SERVO)))
    assert arm.robot_action_keys(arm.robot_name) == ["motor"]
    assert unwrap(arm.list_objects())["objects"] == {}


def test_gravity_the_timestep_mass_and_forces(ball):
    unwrap(ball.set_gravity([1, 0, 0]))
    unwrap(ball.set_timestep(0.01))
    unwrap(ball.set_body_properties("ball", mass=4))
    unwrap(ball.apply_force("ball", force=[0, 2, 0], torque=[0, 0, 0.004]))
    unwrap(ball.step(100))
    state = unwrap(ball.get_body_state("ball"))
    assert state["linear_velocity"] == pytest.approx([1, 0.5, 0])
    assert state["angular_velocity"] == pytest.approx([0, 0, 0.004 / (0.4 * 4 * 0.05**2)])


def test_a_checkpoint_and_a_teleport(ball):
    unwrap(ball.step(50))
    unwrap(ball.save_state("falling"))
    unwrap(ball.move_object("ball", [1, 2, 3], YAW_90))
    state = unwrap(ball.get_body_state("ball"))
    assert (state["position"], state["linear_velocity"]) == ([1, 2, 3], [0, 0, 0])
    assert np.array(state["rotation_matrix"]) @ [1, 0, 0] == pytest.approx([0, 1, 0])
    unwrap(ball.load_state("falling"))
    assert velocity(ball, "ball") == pytest.approx([0, 0, -G * 0.1])


def test_randomization_and_noise_do_what_was_asked_and_refuse_typos(arm):
    unwrap(arm.randomize(randomize_physics=True, mass_range=(3, 3), seed=0))
    assert unwrap(arm.get_body_state("cube"))["mass"] == pytest.approx(0.3)
    unwrap(arm.set_obs_noise(joint_pos_std=0.1, seed=0))
    true = unwrap(arm.get_robot_state())["state"]["elbow"]["position"]
    assert np.std([arm.get_observation()["elbow"] - true for _ in range(400)]) == pytest.approx(0.1, rel=0.15)
    refused(arm.randomize(randomise_colors=True), "randomise_colors")
    refused(arm.set_obs_noise(joint_std=1), "joint_std")


# Robots and objects


def test_robots_come_and_go(arm):
    assert arm.robot_name == "arm"
    unwrap(arm.add_robot("dog", data_config="demo_quadruped", position=[0, 2, 0], keyframe=0))
    assert (arm.list_robots(), arm.robot_name, arm.get_observation()) == (["arm", "dog"], None, {})
    free_joint, *hinges = arm.robot_joint_names("dog")
    assert len(hinges) == len(arm.robot_action_keys("dog")) == 12
    base = {"base_pos", "base_quat", "base_lin_vel", "base_ang_vel"}
    assert set(arm.get_observation("dog")) == {*hinges, *(f"{name}.vel" for name in hinges), *base} - {free_joint}
    assert all(name.startswith("dog/") for name in unwrap(arm.list_bodies("dog"))["bodies"])
    refused(arm.add_robot("third", data_config="demo_arm", keyframe="hmoe"), "home")
    unwrap(arm.remove_robot("arm"))
    assert arm.robot_name == "dog"
    for member in (arm.robot_joint_names, arm.actuator_ranges, arm.saturated_actuators):
        with pytest.raises(ValueError, match="Available: dog"):
            member("demo_quadruped")


def test_actuators_their_ranges_and_their_limits(lift):
    assert (lift.robot_joint_names("lift"), lift.robot_action_keys("lift")) == (["up"], ["motor"])
    assert lift.actuator_ranges("lift") == {"motor": (-1, 1)}
    assert unwrap(lift.send_action([5]))["clamped"]["motor"]["commanded"] == 5
    assert lift.saturated_actuators("lift") == ["motor"]
    unwrap(lift.send_action({"up": 0.5}, n_substeps=2000.0))
    assert lift.get_observation()["up"] == pytest.approx(0.5 - G / 100, abs=1e-4)
    assert lift.saturated_actuators("lift") == []
    unwrap(lift.set_joint_positions({"up": -0.25}))
    assert position(lift, "lift/car") == pytest.approx([0, 0, 0.75])


def test_an_action_is_applied_whole_or_not_at_all(lift):
    before = snapshot(lift)
    assert refused(lift.send_action({"motor": 1, "rotor": 1})) == {"unresolved_keys": ["rotor"], "applied": []}
    for count in (0, -1, 1.5, math.inf, True, "2"):
        refused(lift.send_action({"motor": 1}, n_substeps=count), "n_substeps")
    assert snapshot(lift) == before


@pytest.mark.parametrize(("shape", "size"), [("box", [0.3, 0.2, 0.1]), ("sphere", [0.1]), ("cylinder", [0.3, 0, 0.1])])
def test_a_size_is_the_full_extent_and_the_floor_carries_the_weight(sim, shape, size):
    unwrap(sim.add_object("thing", shape, [0, 0, 0.06], size=size, color=[1, 0, 0], mass=2))
    unwrap(sim.step(500))
    listed = unwrap(sim.list_objects())["objects"]["thing"]
    assert (listed["position"][2], listed["color"]) == (pytest.approx(0.05, abs=1e-3), [1, 0, 0, 1])
    touching = list(filter(contact_is_active, unwrap(sim.get_contacts())["contacts"]))
    assert {name for contact in touching for name in (contact["geom1"], contact["geom2"])} == {"ground", "thing_geom"}
    assert sum(contact["force"] for contact in touching) == pytest.approx(2 * G, rel=0.01)
    unwrap(sim.remove_object("thing"))
    assert unwrap(sim.get_contacts())["contacts"] == []


@pytest.mark.parametrize(
    "options",
    [{"size": [1]}, {"color": [1, 0]}, {"mass": math.nan}, {"is_static": 0}, {"material": {"roughness": 1}},
     {"is_static": False, "shape": "plane"}],
)  # fmt: skip
def test_an_object_that_cannot_be_honoured_is_refused(sim, options):
    refused(sim.add_object("thing", **options), next(iter(options)))
    assert unwrap(sim.list_objects())["objects"] == {}


# Cameras


def test_a_camera_sees_and_measures(arm):
    unwrap(arm.add_object("slab", position=[3, 0, 0.1], size=[0.4, 0.4, 0.2], color=[1, 0, 0]))
    unwrap(arm.add_camera("top", position=[3, 0, 1], target=[3, 0, 0], fov=90, width=32, height=24))
    rgb, depth = arm.get_frame("top")
    assert np.array_equal(arm.get_observation()["top"], rgb)
    assert "top" not in arm.get_observation(skip_images=True)
    assert (rgb.shape, rgb[12, 16].argmax(), depth[12, 16]) == ((24, 32, 3), 0, pytest.approx(0.8, abs=1e-3))
    camera = arm.get_camera_params("top")
    assert (camera.K[1, 1], list(camera.T_world_cam[:3, 3])) == (pytest.approx(12), [3, 0, 1])
    seen = unwrap(arm.get_world_point("top", [[15, 11], [16, 12]]))
    assert (seen["point"], seen["n_valid"]) == (pytest.approx([3, 0, 0.2], abs=1e-3), 2)
    refused(arm.get_world_point("top", [[32, 0]]), "outside")
    [image] = [block["image"] for block in arm.render("top")["content"] if "image" in block]
    assert image["source"]["bytes"][16:24] == (32).to_bytes(4) + (24).to_bytes(4)  # a PNG's header
    assert arm.describe()["cameras"] == ["default", "top"]
    unwrap(arm.remove_camera("top"))
    with pytest.raises(KeyError):
        arm.get_frame("top")
    assert len({arm.get_camera_params(free).T_world_cam.tobytes() for free in (None, "", "default", "free")}) == 1


# Rollouts


def test_a_rollout_reports_under_every_documented_key(arm):
    events = []
    report = unwrap(arm.run_policy(n_steps=16, max_steps=0, video={"path": None}, observer=events.append))
    expected = {
        "robot_name": "arm",
        "policy": "MockPolicy",
        "instruction_read": False,
        "steps_used": 16,
        "sim_time_s": pytest.approx(0.32),
        "stopped_reason": "budget",
        "actions_applied": 16,
        "partial_action_failure_rate": 0,
        "video_path": None,
        "n_episodes_completed": 1,
        "dataset_episode_indices": [],
        "positional_fallback_used": False,
        "policy_rtc_enabled": False,
        "rtc_async_enabled": False,
        "rtc_chunks_acquired": 2,
        "rtc_prefetch_hits": 0,
        "rtc_prefetch_blocks": 0,
        "rtc_avg_inference_ms": report["avg_inference_ms"],
        "rtc_max_inference_ms": report["max_inference_ms"],
    }
    assert {key: report[key] for key in expected} == expected
    started, *_, ended = events
    assert (type(started), started.schema_version, started.total_steps) == (RunPolicyStarted, SCHEMA_VERSION, 16)
    assert (type(ended), ended.legacy_steps_used) == (RunPolicyEnded, 16)


def test_a_policy_is_given_the_model_and_predicates_its_robot(arm):
    class Curious(MockPolicy):
        def set_sim_context(self, model, namespace):
            self.elbow = model.joint(f"{namespace}elbow").name

    policy = Curious()
    unwrap(arm.add_robot("twin", data_config="demo_arm", position=[0, 2, 0]))
    unwrap(arm.run_policy("twin", policy_object=policy, n_steps=1))
    assert (policy.elbow, arm.predicate_robot) == ("twin/elbow", "twin")
    elsewhere = []
    thread = threading.Thread(target=lambda: elsewhere.append(arm.predicate_robot))
    thread.start()
    thread.join()
    arm.bind_predicate_robot("arm")
    assert (elsewhere, arm.predicate_robot) == ([None], "arm")
    unwrap(arm.remove_robot("arm"))
    assert arm.predicate_robot is None


def test_a_background_rollout_is_listed_stopped_and_reported(arm):
    assert "background" in arm.describe()["methods"]["start_policy"]
    unwrap(arm.start_policy(duration=600))
    assert (unwrap(arm.list_policies_running())["running"], arm.policy_result("arm")) == (["arm"], None)
    assert unwrap(arm.stop_policy())["was_running"]
    arm._rollout_threads["arm"].join(30)
    assert unwrap(arm.policy_result("arm"))["stopped_reason"] == "cancelled"
    assert unwrap(arm.stop_policy("arm")) == {"robot": "arm", "was_running": False, "exited": None}


def test_evaluations_by_a_clause_and_by_a_file(arm, tmp_path):
    path = tmp_path / "turn.json"
    path.write_text(json.dumps({"default_robot": "demo_arm", "max_steps": 30, "success": {"all": [TURNED]}}))
    unwrap(arm.register_benchmark_from_file("turn", str(path)))
    assert "go2_walk_forward" in unwrap(arm.register_builtin_benchmarks())["registered"]
    assert unwrap(arm.list_benchmarks())["benchmarks"]["turn"]["max_steps"] == 30
    for options, rate in (({"policy_object": turn}, 1), ({"policy_provider": "hold"}, 0)):
        by_clause = unwrap(arm.eval_policy(success_when=TURNED, max_steps=30, **options))
        by_file = unwrap(arm.evaluate_benchmark("turn", **options))
        assert (by_clause["success_rate"], by_file["success_rate"]) == (rate, rate)
        assert by_clause["avg_steps"] == by_file["avg_steps"]
    refused(arm.evaluate_benchmark("turn", async_rtc=True), "run_policy")


@pytest.mark.parametrize("chunk", [[], [{}], [{"knee": 0}]])
def test_an_evaluation_that_never_commands_the_robot_says_so(arm, chunk):
    report = refused(arm.eval_policy(policy_object=lambda observation: chunk, success_when=TURNED, max_steps=5))
    assert (report["actions_applied"], "never commanded" in report["uncommanded_error"]) == (0, True)


def test_a_benchmark_class_is_registered_run_and_removed(arm):
    class Paid(BenchmarkProtocol):
        supported_robots = ("demo_arm",)
        default_robot = "demo_arm"
        max_steps = 3

        def on_step(self, sim, obs, action):
            return StepInfo(reward=action["base_yaw"] / 2)

        def is_success(self, sim):
            return False

    paid = Paid()
    register_benchmark("paid", paid)
    assert (get_benchmark("paid"), list_benchmarks()["paid"]["class"]) == (paid, "Paid")
    assert unwrap(arm.evaluate_benchmark("paid", policy_object=turn))["avg_reward"] == 1.5
    assert (unregister_benchmark("paid"), get_benchmark("paid")) == (paid, None)


@pytest.mark.needs("lerobot")
def test_two_robots_are_recorded_in_one_row_and_one_is_replayed(arm, tmp_path):
    unwrap(arm.add_robot("twin", data_config="demo_arm", position=[0, 2, 0], keyframe="home"))
    unwrap(arm.start_recording(root=str(tmp_path), fps=50))
    refused(arm.add_robot("third", data_config="demo_arm", position=[0, 4, 0]), "record")
    for _ in range(2):
        together = unwrap(arm.run_multi_policy({"twin": turn, "arm": MockPolicy()}, n_steps=5, fast_mode=True))
        unwrap(arm.save_episode())
    assert (together["per_robot_steps"], arm.sim_time) == ({"twin": 5, "arm": 5}, pytest.approx(0.2))
    end = arm.get_observation("twin")["base_yaw"]
    unwrap(arm.stop_recording())
    assert unwrap(arm.verify_dataset_episodes(2))["total_frames_per_ep"] == [5, 5]
    assert refused(arm.verify_dataset_episodes(1))["actual"] == 2
    replay = unwrap(arm.replay_episode("local/any", "twin", 1, str(tmp_path), speed=100))
    assert (replay["frames_applied"], replay["frames_with_action"]) == (5, 5)
    assert arm.get_observation("twin")["base_yaw"] == pytest.approx(end, abs=1e-5)


# What is not a member


def test_capabilities_and_their_refusals(arm):
    assert (Slider().capabilities(), Minimal().capabilities()) == (DEFAULT_CAPABILITIES, CORE_CAPABILITIES)
    assert check_capabilities(arm, ["contacts", "frames"], caller="test") is None
    lacking = refused(check_capabilities(Minimal(), ["step", "render", "joints"], caller="test"))
    assert (lacking["code"], lacking["missing"]) == (UNSUPPORTED_BY_BACKEND, ["joints", "render"])
    assert Minimal().render() == unsupported_result("render", "render", "Minimal")
    assert result_json(Slider().run_multi_policy({}))["backend"] == "Slider"
    with pytest.raises(CapabilityNotSupported):
        Minimal().robot_joint_names("any")
    with pytest.raises(NotImplementedError):
        Slider().get_contacts()
    assert (arm.foxglove_url, arm.foxglove_link) == (None, None)


def test_the_worlds_record(arm):
    unwrap(arm.add_camera("front", fov=45))
    world = arm.world
    parts = (world, world.robots["arm"], world.objects["cube"], world.cameras["front"])
    assert [type(part) for part in parts] == [SimWorld, SimRobot, SimObject, SimCamera]
    assert (world.status, world.objects["cube"].position) == (SimStatus.IDLE, [0.6, 0.3, 0.025])
    report = unwrap(arm.run_policy(duration=600, observer=lambda event: world.robots["arm"].request_policy_stop()))
    assert report["stopped_reason"] == "cancelled"


def test_a_registered_file_is_found_listed_and_added(sim, tmp_path):
    path = str(mjcf(tmp_path, LIFT, WEAK_SERVO))
    assert (resolve_model("my_lift"), "Registered URDFs" in list_available_models()) == (None, False)
    register_urdf("my_lift", path)
    assert resolve_model("my_lift") == resolve_urdf("my_lift") == list_registered_urdfs()["my_lift"] == path
    assert path in list_available_models().partition("Registered URDFs:")[2]
    unwrap(sim.add_robot("my_lift"))


def test_a_predicates_name_may_be_a_keyword_and_so_may_its_own_argument(arm):
    register_predicate("has", lambda name: lambda sim: name in sim.list_robots())
    assert make_predicate(name="body_above_z", body="cube", z=0.02)(arm)
    assert [make_predicate("has", name=name)(arm) for name in ("arm", "leg")] == [True, False]
    with pytest.raises(ValueError, match="predicate must be a non-empty string"):
        make_predicate()
