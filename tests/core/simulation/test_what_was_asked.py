"""What the user says takes effect, or is refused."""

import math

import numpy as np
import pytest

from helpers import refused
from strands_robots.policies import BatchPolicy, MockPolicy, PDGains, Policy, create_policy, register_policy
from strands_robots.simulation import (
    DeclarativeBenchmark,
    Robot,
    make_predicate,
    register_benchmark,
    register_predicate,
    result_text,
    unwrap,
)


def spec(**keys):
    benchmark = DeclarativeBenchmark.from_dict({"name": "t", "default_robot": "demo_arm", **keys})
    register_benchmark("t", benchmark)
    return benchmark


class Constant(Policy):
    provider_name = "constant"
    requires_images = False

    def __init__(self, action=None, gains=None, speed=None):
        self.action = action or {"base_yaw": 0.0}
        self.pd_gains = gains or {}
        self.goals = GOALS

    def set_robot_state_keys(self, keys):
        pass

    def set_control_frequency(self, hz):
        self.hz = hz

    def get_actions(self, observation, instruction, **goal):
        self.goals.append(goal)
        return [self.action]


class Cloned(Constant):
    def clone(self):
        return Cloned(self.action, self.pd_gains)


class Batched(Constant):
    def batched(self, num_envs):
        action = self.action

        class Batch(BatchPolicy):
            keys = tuple(action)

            def get_actions(self, observations, envs, instruction, **goal):
                return [[list(action.values())]] * len(envs)

        return Batch()


GOALS = []


def test_a_calls_goal_beats_the_policys_option_which_beats_the_benchmarks():
    register_policy("constant", lambda: Constant)
    spec(max_steps=1, goal={"speed": 1, "side": "left"})
    sim = Robot("demo_arm")
    option = {"policy_config": {"speed": 2}}
    call = {"policy_kwargs": {"speed": 3}}
    for speed, options in ((1, {}), (2, option), (3, option | call)):
        unwrap(sim.evaluate_benchmark("t", policy_provider="constant", **options))
        assert GOALS[-1] == {"speed": speed, "side": "left"}


def test_a_built_networks_command_beats_the_benchmarks(real, pretrained):
    sim = Robot(real("go2"))
    policy = create_policy("onnx", path=pretrained("go2"), target_velocity=[-0.6, 0, 0])
    assert unwrap(sim.evaluate_benchmark("go2_walk_forward", policy_object=policy, seed=0))["n_success"] == 0
    assert sim.get_observation()["base_pos"][0] < -0.5


def test_with_substeps_the_policy_the_report_and_the_limits_have_the_true_rate():
    sim = Robot("demo_arm")
    policy = Constant()
    report = unwrap(sim.run_policy(policy_object=policy, duration=0.6, control_substeps=3, fast_mode=True))
    assert (policy.hz, report["control_frequency"]) == pytest.approx([1 / 0.006] * 2)
    assert (report["n_steps"], sim.sim_time) == (100, pytest.approx(0.6))
    spec(max_seconds=0.6)
    assert unwrap(sim.evaluate_benchmark("t", control_substeps=3))["avg_steps"] == 100


@pytest.mark.parametrize(("asked", "rate", "steps"), [(None, 20, 30), (100, 100, 150), (30, 30, 45)])
def test_a_spec_gives_its_time_its_rate_and_its_version(asked, rate, steps):
    assert spec(max_seconds=1.5, control_frequency=20, version="2.10").max_steps == 30
    sim = Robot("demo_arm")
    report = unwrap(sim.evaluate_benchmark("t", control_frequency=asked, n_episodes=2))
    assert (report["control_frequency"], report["max_steps"], report["benchmark_version"]) == (rate, steps, "2.10")
    assert sim.sim_time == pytest.approx(1.5)


@pytest.mark.needs("gymnasium")
def test_gymnasium_keeps_a_specs_time():
    from strands_robots.safety import BenchmarkEnv

    env = BenchmarkEnv(spec(max_seconds=0.2, control_frequency=20), control_frequency=40)
    env.reset(seed=0)
    assert [env.step(0 * env.action_space.low)[3] for _ in range(8)] == [False] * 7 + [True]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"max_seconds": 1, "max_steps": 5}, "not both"),
        ({"max_seconds": 0.001}, "shorter than one control period"),
        ({"max_seconds": 1e300}, "max_seconds"),
        ({"control_frequency": "50 Hz"}, "control_frequency"),
        ({"version": 1.1}, "in quotes"),
    ],
)
def test_a_specs_wrong_timing_is_refused(keys, message):
    with pytest.raises(ValueError, match=message):
        spec(**keys)


@pytest.mark.parametrize("kind", [Constant, Cloned, Batched])
@pytest.mark.parametrize(
    ("robot", "key", "gains"), [("demo_arm", "elbow", None), ("demo_quadruped", "FL_thigh", PDGains(20, 1))]
)
def test_degrees_are_an_error_on_servos_and_on_driven_motors(kind, robot, key, gains):
    policy = kind({key: 45.0}, gains and {key: gains})
    facts = refused(Robot(robot).eval_policy(policy_object=policy, n_episodes=3, max_steps=5), "degrees", key)
    assert facts["episodes_completed"] == 0


@pytest.mark.parametrize("kind", [Constant, Cloned, Batched])
@pytest.mark.parametrize(
    ("robot", "action"),
    [("demo_arm", {"elbow": 4.0}), ("demo_arm", {"gripper": 100.0}), ("demo_quadruped", {"FL_thigh": 500.0})],
)
def test_an_overshoot_a_slide_and_a_torque_are_only_clamped_and_counted(kind, robot, action):
    result = Robot(robot).eval_policy(policy_object=kind(action), n_episodes=3, max_steps=5)
    assert [record["clamped_action_rate"] for record in [unwrap(result), *unwrap(result)["episodes"]]] == [1] * 4
    assert "100.0% of the actions" in result_text(result)


def test_a_few_wild_targets_are_counted_and_are_no_error():
    targets = iter([90.0, 0.0, 0.0, 0.0] * 2)
    report = unwrap(
        Robot("demo_arm").run_policy(policy_object=lambda _: {"elbow": next(targets)}, n_steps=8, fast_mode=True)
    )
    assert report["clamped_action_rate"] == 0.25
    assert unwrap(Robot("demo_arm").run_policy(policy_object=MockPolicy(), n_steps=8))["clamped_action_rate"] == 0


FINGER = """<mujoco><compiler angle="radian"/><option integrator="implicitfast"/><worldbody>
<site name="above" pos="0 0 1.1"/><site name="below" pos="0 0 0.9"/>
<site name="behind" pos="-0.1 0 1.05" zaxis="1 0 0"/>
<body pos="1 0 1"><joint name="other"/><geom size="0.01"/></body>
<body pos="0 0 1"><joint name="flex" {joint} range="{limits}" damping="0.02" armature="0.005"/>
<geom type="capsule" fromto="0 0 0 0.2 0 0" size="0.012"/>
<site name="tip" pos="0.08 0 0"/><site name="crank" pos="0 0 0.04"/>
</body></worldbody>
<tendon><spatial name="up"><site site="above"/><site site="tip"/></spatial>
<spatial name="down"><site site="below"/><site site="tip"/></spatial>{tendon}</tendon>
<actuator>{actuators}</actuator><keyframe><key name="bent" qpos="0 {qpos}"/></keyframe></mujoco>"""
HINGE = {"joint": 'axis="0 1 0"', "limits": "-1.2 1.2", "qpos": 0.4}
HINGE["tendon"] = '<fixed name="fixed"><joint joint="flex" coef="0.5"/></fixed>'
BALL = {"joint": 'type="ball"', "limits": "0 1.2", "tendon": "", "qpos": f"{math.cos(0.2)} 0 {math.sin(0.2)} 0"}


def finger(tmp_path, actuators, joint):
    (tmp_path / "finger.xml").write_text(FINGER.format(actuators=actuators, **joint))
    return Robot("finger", urdf_path=str(tmp_path / "finger.xml"), keyframe="bent")


def bend(sim):
    w, _, y, _ = unwrap(sim.get_body_state(unwrap(sim.list_bodies())["bodies"][-1]))["quaternion"]
    return 2 * math.atan2(y, w)


@pytest.mark.parametrize(
    ("actuators", "joint"),
    [
        ('<position tendon="up" kp="5000"/>', HINGE),
        ('<position tendon="up" kp="5000" gear="-2" timeconst="0.02"/>', HINGE),
        ('<position site="tip" refsite="above" gear="0 0 1 0 0 0" kp="3000"/>', HINGE),
        ('<position cranksite="crank" slidersite="behind" cranklength="0.08" kp="20000"/>', HINGE),
        ('<position joint="flex" gear="0 1 0" kp="20"/>', BALL),
        ('<motor joint="flex" gear="-3" ctrlrange="0 1"/>', HINGE),
        ('<motor tendon="fixed" ctrlrange="-5 5"/>', HINGE),
        ('<motor tendon="up" gear="-20" ctrlrange="0 1"/>', HINGE),
        ('<velocity joint="flex" kv="0.5"/>', HINGE),
        ('<intvelocity joint="flex" kp="5" actrange="-1 1"/>', HINGE),
        ('<pid joint="flex" kp="20" kv="0.5" input="pos"/>', HINGE),
        ('<dcmotor joint="flex" motorconst="0.5" resistance="2"/>', HINGE),
        ('<dcmotor joint="flex" motorconst="0.5" resistance="2" input="pos" controller="40 0 1"/>', HINGE),
        ('<cylinder joint="flex" timeconst="0.02" area="2"/>', HINGE),
        ('<muscle tendon="up" force="30"/><muscle tendon="down" force="30"/>', HINGE),
        ('<position joint="flex" kp="20"/><damper joint="flex" kv="1" ctrlrange="0 1"/>', HINGE),
    ],
)
def test_hold_holds_against_gravity_on_every_kind_of_actuator(tmp_path, actuators, joint):
    sim = finger(tmp_path, actuators, joint)
    assert bend(sim) == pytest.approx(0.4)
    unwrap(sim.run_policy(policy_provider="hold", duration=3, fast_mode=True))
    assert bend(sim) == pytest.approx(0.4, abs=0.03)


@pytest.mark.parametrize(
    ("actuators", "joint"),
    [
        ('<motor name="m" joint="flex" gear="0 1 0"/>', BALL),
        ('<general name="m" joint="flex" gaintype="user"/>', HINGE),
    ],
)
def test_hold_refuses_by_name_what_it_cannot_hold(tmp_path, actuators, joint):
    refused(finger(tmp_path, actuators, joint).run_policy(policy_provider="hold"), "cannot keep the pose of 'm'")


def test_a_users_predicate_gives_its_arguments_its_own_meanings():
    def mine(yaw: float, threshold, z_tol, body, robot):
        return lambda sim: (yaw, threshold, z_tol, body, robot)

    register_predicate("mine", mine)
    arguments = {"yaw": 720, "threshold": -1, "z_tol": -2, "body": ["a", "b"], "robot": 0}
    assert make_predicate("mine", **arguments)(None) == tuple(arguments.values())
    with pytest.raises(ValueError, match="finite"):
        make_predicate("mine", **arguments | {"threshold": math.nan})
    with pytest.raises(ValueError, match="inside"):
        make_predicate("base_yaw_beyond", yaw=720)


def test_a_limit_in_single_precision_is_not_reported_as_out_of_range():
    with Robot("demo_arm") as sim:
        limit = sim.actuator_ranges("demo_arm")["gripper"][1]
        rounded = float(np.float32(limit))
        assert rounded > limit
        reports = [
            unwrap(sim.run_policy(policy_object=lambda _, v=value: {"gripper": v}, n_steps=2, fast_mode=True))
            for value in (rounded, 1.001 * limit)
        ]
    assert [report["clamped_action_rate"] for report in reports] == [0, 1]
