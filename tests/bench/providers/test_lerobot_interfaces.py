"""LeRobot checkpoints under an interface: their own, or that of the published dataset that they were trained on."""

import numpy as np
import pytest

from helpers import refused
from lerobot_checkpoints import final_states, save_untrained, spy_on, write_dataset
from strands_robots.policies import create_policy
from strands_robots.simulation import Robot, unwrap

pytestmark = [pytest.mark.needs("lerobot"), pytest.mark.usefixtures("scratch")]

SMALL = {
    "extends": "libero",
    "name": "small",
    "cameras": {
        "observation/image": {"view": "front", "width": 32, "height": 32},
        "observation/wrist_image": {"view": "wrist", "width": 32, "height": 32},
    },
}
UNNAMED = (["state"], ["actions"])
RANDOM = np.random.default_rng(0).uniform(-1, 1, (14, 8))


def arm():
    return Robot("demo_arm", keyframe="home")


def run(path, interface=None, sim=None, **options):
    config = {"path": path, **options}
    return (sim or arm()).run_policy(
        policy_provider="lerobot", policy_config=config, n_steps=3, fast_mode=True, interface=interface
    )


def first_inputs(sim, path, interface, **options):
    """The report, what the model is given, and what a plain function sees through that interface."""
    seen = []

    def look(observation):
        seen.append(dict(observation))
        return np.zeros(width)

    policy = create_policy("lerobot", path=path, **options)
    queries = spy_on(policy)
    report = unwrap(sim().run_policy(policy_object=policy, n_steps=12, fast_mode=True, interface=interface))
    width = queries[0][1].shape[1]
    unwrap(sim().run_policy(policy_object=look, n_steps=1, fast_mode=True, interface=report["interface"]))
    return report, queries[0][0], seen[0]


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    folder = tmp_path_factory.mktemp("recorded")
    sim = arm()
    unwrap(sim.start_recording(root=str(folder / "data"), interface=SMALL))
    unwrap(sim.run_policy(n_steps=15, fast_mode=True, interface=SMALL))
    unwrap(sim.stop_recording())
    return save_untrained(folder / "data", folder / "model")


def test_a_checkpoint_declares_the_interface_of_its_dataset(recorded):
    report, inputs, seen = first_inputs(arm, recorded, None)
    assert (report["interface"]["name"], report["control_frequency"], report["action_horizon"]) == ("small", 20, 10)
    for name in ("state", "images.image", "images.wrist_image"):
        assert np.array_equal(inputs[f"observation.{name}"], seen[f"observation/{name.removeprefix('images.')}"])


def test_the_cameras_option_changes_that_interfaces_views(recorded):
    _, plain, _ = first_inputs(arm, recorded, None)
    _, swapped, _ = first_inputs(arm, recorded, None, cameras={"image": "wrist", "wrist_image": "front"})
    assert np.array_equal(swapped["observation.images.image"], plain["observation.images.wrist_image"])
    assert not np.array_equal(swapped["observation.images.image"], plain["observation.images.image"])


def test_side_by_side_under_an_interface(recorded):
    assert final_states(arm(), {"path": recorded}, 3) == pytest.approx(
        final_states(arm(), {"path": recorded}, 1), abs=1e-4
    )


def test_an_interface_with_other_columns_is_refused(recorded):
    refused(run(recorded, "droid"), "does not fit the interface 'droid'", "action needs")


def test_one_action_of_each_chunk_is_a_horizon_too(recorded, scratch):
    folder = save_untrained(recorded.parent / "data", scratch / "model", n_action_steps=1)
    assert unwrap(run(folder))["chunk_prefetch_chunks_acquired"] == 3


@pytest.mark.parametrize(
    ("wrist", "names"),
    [
        ("image2", UNNAMED),
        ("wrist_image", ({"motors": [*"xyz", "rx", "ry", "rz", "rw", "gripper"]}, {"motors": [*"xyzabc", "gripper"]})),
    ],
)
def test_a_libero_checkpoint_as_it_is_published(scratch, wrist, names):
    cameras = {wrist: (32, 32), "image": (32, 32)}
    data = write_dataset(scratch / "data", RANDOM, RANDOM[:, :7], names=names, cameras=cameras, fps=10)
    folder = save_untrained(data, scratch / "model")
    refused(run(folder), "Pass --interface libero")
    report, inputs, seen = first_inputs(arm, folder, "libero")
    assert (report["control_frequency"], report["positional_fallback_used"]) == (20, False)
    assert np.array_equal(inputs["observation.state"], seen["observation/state"])
    assert np.array_equal(inputs["observation.images.image"], seen["observation/image"])
    assert np.array_equal(inputs[f"observation.images.{wrist}"], seen["observation/wrist_image"])


def test_a_libero_checkpoint_with_another_gripper_is_refused(scratch):
    actions = np.column_stack([RANDOM[:, :6], RANDOM[:, 6] > 0])
    data = write_dataset(
        scratch / "data", RANDOM, actions, names=UNNAMED, cameras=dict.fromkeys(("image", "image2"), (32, 32))
    )
    refused(run(save_untrained(data, scratch / "model"), "libero"), "gripper runs from 0 to 1")


def test_droids_names_bind_but_joint_positions_are_not_taken_for_velocities(scratch, real):
    def panda():
        return Robot(real("panda"), keyframe="home")

    def trained(name, actions, action_names):
        cameras = dict.fromkeys(("wrist_left", "exterior_1_left"), (32, 32))
        data = write_dataset(scratch / name, RANDOM, actions, names=(joints, action_names), cameras=cameras, fps=15)
        return save_untrained(data, scratch / f"{name}_model")

    joints = [*(f"joint_{i}" for i in range(7)), "gripper"]
    _, inputs, seen = first_inputs(panda, trained("velocities", RANDOM, None), "droid")
    state = [*seen["observation/joint_position"], *seen["observation/gripper_position"]]
    assert inputs["observation.state"].tolist() == state
    assert np.array_equal(inputs["observation.images.wrist_left"], seen["observation/wrist_image_left"])
    positions = trained("positions", RANDOM / 2 + [0, 0, 0, -2, 0, 2.3, 0, 0.5], joints)
    refused(run(positions, "droid", panda()), "action needs joint_0")
    refused(run(positions, "droid", panda(), positional=True), "in training", "mean different things")


@pytest.mark.parametrize("interface", [None, SMALL])
def test_an_objects_joints_are_in_the_environment_state(scratch, interface):
    def scene():
        sim = arm()
        unwrap(sim.add_object("cabinet", model_path="cabinet.xml", position=[2, 0, 0]))
        unwrap(sim.set_joint_positions({"slide": 0.25}, "cabinet"))
        return sim

    drawer = '<body pos="0 0 1"><joint name="slide" type="slide" axis="1 0 0"/><geom size=".1"/></body>'
    (scratch / "cabinet.xml").write_text(f"<mujoco><worldbody>{drawer}</worldbody></mujoco>")
    sim = scene()
    unwrap(
        sim.start_recording(root="data", cameras=None if interface else [], environment_state=True, interface=interface)
    )
    unwrap(sim.run_policy(n_steps=15, fast_mode=True, interface=interface))
    unwrap(sim.stop_recording())
    policy = create_policy("lerobot", path=save_untrained(scratch / "data", scratch / "model"))
    queries = spy_on(policy)
    unwrap(scene().run_policy(policy_object=policy, n_steps=3, fast_mode=True))
    assert queries[0][0]["observation.environment_state"] == pytest.approx([2, 0, 0, 1, 0, 0, 0, 0.25])
    assert unwrap(scene().eval_policy(policy_object=policy, n_episodes=2, max_steps=3))["num_envs"] == 2
