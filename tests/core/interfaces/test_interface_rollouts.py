"""What a policy sees through an interface, and which rate and horizon it runs at."""

import numpy as np
import pytest
from PIL import Image

from helpers import Slider, refused
from strands_robots.policies import BatchPolicy, Policy
from strands_robots.simulation import Robot, result_text, unwrap

STAY = [0, 0, 0, 0, 0, 0, -1]


class Servoing(Policy):
    """Moves the tool to the ball, in LIBERO's terms."""

    provider_name = "servoing"
    requires_images = False
    required_bodies = ("target",)

    def __init__(self, **declared):
        vars(self).update(declared)
        self.queries = []
        self.ends = 0

    def set_robot_state_keys(self, robot_state_keys):
        self.keys = robot_state_keys

    def chunks(self, state, target):
        actions = np.zeros((*state.shape[:-1], 20, 7))
        actions[..., :3] = 3 * (np.asarray(target) - state[..., :3])[..., None, :]
        return actions

    def get_actions(self, observation_dict, instruction, **goal):
        return self.chunks(observation_dict["observation/state"], observation_dict["body.target.pos"])

    def batched(self, num_envs):
        return ServoingBatch(self)

    def after_rollout(self):
        self.ends += 1


class ServoingBatch(BatchPolicy):
    def __init__(self, policy):
        self.keys = policy.keys
        self.policy = policy

    def get_actions(self, observations, envs, instruction, **goal):
        assert observations["prompt"] == [instruction] * len(envs)
        self.policy.queries.append(len(envs))
        return self.policy.chunks(observations["observation/state"], observations["body.target.pos"])


@pytest.fixture
def arm():
    with Robot("demo_arm", keyframe="home") as sim:
        yield sim


def first_observation(sim, interface, **options):
    seen = []

    def policy(observation):
        seen.append(observation)
        raise ValueError("seen")

    refused(sim.run_policy(policy_object=policy, interface=interface, n_steps=1, **options), "seen")
    return seen[0]


def test_episodes_are_the_same_alone_and_in_a_batch_that_refills(arm):
    policies = [Servoing(), Servoing()]
    alone, together = (
        unwrap(arm.evaluate_benchmark("reach", policy_object=p, interface="libero", n_episodes=12, seed=0, num_envs=n))
        for p, n in zip(policies, (1, 4), strict=True)
    )
    assert (alone["n_success"], together["num_envs"]) == (12, 4)
    assert [r["fingerprint"] for r in together["episodes"]] == [r["fingerprint"] for r in alone["episodes"]]
    assert len({record["steps"] % 5 for record in alone["episodes"]}) > 1
    assert np.mean(policies[1].queries) > 3  # new episodes join the others' queries


def test_a_policy_sees_the_interfaces_keys_alone_and_the_views_go_afterwards(arm):
    unwrap(arm.add_camera("top", position=[0.3, 0, 1], target=[0.3, 0, 0]))
    seen = first_observation(arm, "droid", instruction="Wave.")
    assert type(seen) is dict
    assert {key.removeprefix("observation/"): np.shape(value) for key, value in seen.items()} == {
        "exterior_image_1_left": (224, 224, 3),
        "wrist_image_left": (224, 224, 3),
        "joint_position": (len(arm.robot_action_keys("demo_arm")) - 1,),
        "gripper_position": (1,),
        "prompt": (),
    }
    assert seen["prompt"] == "Wave."
    lit_rows = np.flatnonzero(seen["observation/wrist_image_left"].any(axis=(1, 2)))
    assert (lit_rows[0], len(lit_rows)) == (49, 126)
    assert list(arm.describe_robot("demo_arm").cameras) == ["top"]


def test_the_worlds_own_camera_is_padded_cropped_stretched_or_mirrored(arm):
    unwrap(arm.add_camera("front", position=[0.9, 0.5, 0.6], target=[0.2, 0, 0.1], width=120, height=60))
    frame = arm.get_observation()["front"]
    square = {"view": "front", "width": 60, "height": 60}
    cameras = {fit: square | {"fit": fit} for fit in ("pad", "crop", "stretch")}
    seen = first_observation(arm, {"cameras": cameras | {"mirror": square | {"width": 120, "mirror": True}}})
    resized = {size: np.array(Image.fromarray(frame).resize(size, Image.BILINEAR)) for size in ((60, 30), (60, 60))}
    assert np.array_equal(seen["pad"], np.pad(resized[60, 30], [(15, 15), (0, 0), (0, 0)]))
    assert np.array_equal(seen["crop"], frame[:, 30:90])
    assert np.array_equal(seen["stretch"], resized[60, 60])
    assert np.array_equal(seen["mirror"], frame[:, ::-1])
    assert seen["base_yaw"] == arm.get_observation()["base_yaw"]  # with no `state`, it has the robot's own


def test_an_unknown_view_is_refused(arm):
    interface = {"cameras": {"image": {"view": "side", "width": 8, "height": 8}}}
    refused(arm.run_policy(policy_object=lambda _: {}, interface=interface, n_steps=1), "'side'", "front", "wrist")


def test_two_arms_each_get_their_own_wrist_view(sim):
    unwrap(sim.add_robot("left", data_config="demo_arm", position=[0, 0.5, 0], keyframe="home"))
    unwrap(sim.add_robot("right", data_config="demo_arm", position=[0, -0.5, 0], keyframe="home"))
    unwrap(sim.add_object("cube", size=[0.08] * 3, position=[0.3, 0.5, 0.04], color=[1, 0, 0]))
    reds = {}

    class Looking(Servoing):
        requires_images = True
        required_bodies = ()
        declared_interface = "libero"

        def get_actions(self, observation_dict, instruction, **goal):
            red, green, _ = observation_dict["observation/wrist_image"].astype(int).transpose(2, 0, 1)
            reds[instruction] = int((red > green + 80).sum())
            return STAY

    names = {"left": "left", "right": "right"}
    unwrap(sim.run_multi_policy({"left": Looking(), "right": Looking()}, names, n_steps=2, fast_mode=True))
    assert reds["left"] > 500 > reds["right"]


@pytest.mark.parametrize(
    ("declared", "asked", "rate", "horizon"),
    [
        ({"declared_interface": "libero"}, {}, 20, 5),
        ({"declared_interface": "libero", "declared_frequency": 10, "execution_horizon": 3}, {}, 10, 3),
        ({"declared_interface": "libero", "execution_horizon": 1}, {}, 20, 1),
        ({"declared_interface": "droid", "execution_horizon": 12}, {"interface": "libero"}, 20, 5),
        ({"declared_frequency": 10}, {"interface": "libero", "control_frequency": 25, "action_horizon": 2}, 25, 2),
        ({"execution_horizon": 12}, {"interface": "libero", "action_horizon": 2}, 20, 12),
        ({"execution_horizon": 12}, {"interface": "libero", "execution_horizon": 2}, 20, 2),
        ({}, {"interface": {"extends": "libero", "control_frequency": None, "horizon": None}}, 50, 8),
    ],
)
def test_what_is_declared_runs_unless_the_caller_says_otherwise(arm, declared, asked, rate, horizon):
    report = unwrap(arm.evaluate_benchmark("reach", policy_object=Servoing(**declared), seed=0, **asked))
    assert (report["control_frequency"], report["action_horizon"], report["max_steps"]) == (rate, horizon, 4 * rate)
    assert report["chunk_prefetch_chunks_acquired"] == -(-report["episodes"][0]["steps"] // horizon)
    assert report["interface"]["name"].startswith("libero")


def test_a_functions_declarations_count_and_an_overridden_rate_is_said(arm):
    def policy(observation):
        return [{"base_yaw": 0}] * 20

    policy.declared_frequency = 10
    policy.execution_horizon = 4
    report = unwrap(arm.run_policy(policy_object=policy, duration=2, fast_mode=True))
    assert (report["n_steps"], report["chunk_prefetch_chunks_acquired"]) == (20, 5)
    result = arm.run_policy(policy_object=policy, n_steps=1, control_frequency=25, fast_mode=True)
    assert "at 25 Hz (it declares 10 Hz)" in result_text(result)


def test_policies_in_lockstep_that_declare_different_rates_are_refused(sim):
    for name, y in (("left", 0.5), ("right", -0.5)):
        unwrap(sim.add_robot(name, data_config="demo_arm", position=[0, y, 0]))
    policies = {"left": Servoing(declared_interface="libero"), "right": Servoing(declared_frequency=30)}
    refused(sim.run_multi_policy(policies, n_steps=2), "20 Hz for 'left', 30 Hz for 'right'")


def test_a_policy_hears_of_each_calls_end_however_it_ends(arm):
    policy = Servoing(declared_interface="libero")
    unwrap(arm.evaluate_benchmark("reach", policy_object=policy))
    refused(arm.evaluate_benchmark("pick_cube", policy_object=policy), "target")
    refused(arm.run_policy(policy_object=policy, interface="so_follower"), "does not fit")
    assert policy.ends == 3


@pytest.mark.parametrize("provider", ["hold", "mock"])
def test_the_baselines_run_through_an_interface_and_score_nothing(arm, provider):
    report = unwrap(arm.evaluate_benchmark("pick_cube", policy_provider=provider, interface="libero", n_episodes=3))
    assert (report["episodes_completed"], report["n_success"]) == (3, 0)


def test_an_engine_with_no_port_takes_an_interface_of_joints():
    sim = Slider()
    sim.add_robot("cart")
    centimetres = [{"term": "joints", "scale": 0.01}]
    seen = []

    def policy(observation):
        seen.append(observation)
        return [50]

    interface = {"control_frequency": 10, "state": {"at": centimetres}, "action": centimetres}
    unwrap(sim.run_policy(policy_object=policy, interface=interface, n_steps=3, fast_mode=True))
    assert (sim.speed, seen[-1]["at"].tolist()) == (0.5, [pytest.approx(10)])


def test_a_declared_interface_that_does_not_fit_says_where_it_came_from(arm):
    refused(arm.run_policy(policy_object=Servoing(declared_interface="so_follower")), "policy declares", "--robot")
