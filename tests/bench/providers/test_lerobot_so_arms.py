"""Checkpoints from a real SO-100 or SO-101. Their readings come from LeRobot's own code for the motors' bus."""

import json
import shutil
from types import SimpleNamespace

import numpy as np
import pytest

from helpers import refused
from lerobot_checkpoints import MOTORS, POSITIONS, SMALL_ACT, lerobot_train, save_untrained, spy_on, write_dataset
from strands_robots.policies import create_policy
from strands_robots.providers.lerobot import conventions_of
from strands_robots.simulation import Robot, unwrap

pytestmark = [pytest.mark.needs("lerobot"), pytest.mark.usefixtures("scratch")]

RANGES = [(761, 3410), (842, 3227), (895, 3108), (903, 3219), (131, 3972), (2031, 3480)]
"""A calibration, in the encoder's ticks."""
OLD_NAMES = [f"main_{motor}" for motor in MOTORS]


def readings(mode, *, rests):
    """Of an arm that moves about its middle. One that `rests` starts with its shoulder against its stop."""
    from lerobot.motors import Motor, MotorCalibration, MotorNormMode
    from lerobot.motors.motors_bus import SerialMotorsBus

    modes = [*[MotorNormMode[mode]] * 5, MotorNormMode.RANGE_0_100]
    bus = SimpleNamespace(
        motors={name: Motor(i, "sts3215", modes[i]) for i, name in enumerate(MOTORS)},
        calibration={name: MotorCalibration(i, 0, 0, *RANGES[i]) for i, name in enumerate(MOTORS)},
        resolution=lambda model: 4096,
        _id_to_name=MOTORS.__getitem__,
        _id_to_model=lambda _: "sts3215",
        _inverts_in_software=lambda _: False,
    )
    ticks = np.random.default_rng(0).integers(-400, 400, (14, 6)) + np.mean(RANGES, axis=1).astype(int)
    if rests:
        ticks[0, 1] = RANGES[1][0]
    return np.array([list(SerialMotorsBus._normalize(bus, dict(enumerate(row))).values()) for row in ticks.tolist()])


def checkpoint(folder, values, **dataset):
    return save_untrained(write_dataset(folder / "data", values, values, **dataset), folder / "model")


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    """Gives the checkpoint of a kind, made once."""
    old = readings("DEGREES", rests=True) * [1, -1, 1, 1, 1, 1] + [0, 90, 90, 0, 0, 0]
    kinds = {
        "degrees": (readings("DEGREES", rests=True), {}),
        "small degrees": (readings("DEGREES", rests=False), {}),
        "m100": (readings("RANGE_M100_100", rests=True), {}),
        "unclear": (readings("RANGE_M100_100", rests=False), {}),
        "old": (old, {"names": (OLD_NAMES, OLD_NAMES)}),
        "old, renamed": (old, {}),
        "koch": (readings("DEGREES", rests=True), {"robot_type": "koch_follower"}),
        "simulated": (np.radians(readings("RANGE_M100_100", rests=False)), {}),
    }
    folders = {}

    def make(kind):
        if kind not in folders:
            values, dataset = kinds[kind]
            folders[kind] = checkpoint(tmp_path_factory.mktemp("so"), values, cameras={"front": (32, 32)}, **dataset)
        return folders[kind]

    return make


@pytest.fixture
def arm(real):
    return Robot(real("so101"))


def run(sim, path, interface=None, **options):
    config = {"path": path, **options}
    return sim.run_policy(
        policy_provider="lerobot", policy_config=config, n_steps=3, fast_mode=True, interface=interface
    )


def without_dataset(folder, scratch):
    copy = shutil.copytree(folder, scratch / "alone", dirs_exist_ok=True)
    (copy / "train_config.json").write_text(json.dumps({"dataset": {"repo_id": "someone/private"}}))
    return copy


@pytest.mark.parametrize(
    ("kind", "preset"), [("degrees", "so_follower"), ("small degrees", "so_follower"), ("m100", "so_follower_m100")]
)
def test_units_that_the_statistics_prove_need_no_option(made, arm, kind, preset):
    report = unwrap(run(arm, made(kind)))
    assert (report["interface"]["name"], report["control_frequency"]) == (preset, 30)
    assert conventions_of(made(kind)).interface.name == preset


@pytest.mark.parametrize(("kind", "units"), [("degrees", None), ("unclear", "m100"), ("old", "old_degrees")])
def test_the_model_reads_and_moves_the_arm_in_its_own_units(made, arm, kind, units):
    import torch

    policy = create_policy("lerobot", path=made(kind), units=units)
    model = policy._network._model
    normalizer = policy._network.processors.before.steps[-1].stats["observation.state"]
    limits = np.array([arm.describe_robot("so101").joint_limits[motor] for motor in MOTORS[:5]])
    start = np.array([0.3, -0.2, 0.4, 0.1, -0.5])
    unwrap(arm.set_joint_positions(dict(zip(MOTORS, start, strict=False))))

    def in_its_units(angles):
        if units == "m100":
            return (angles - limits[:, 0]) / np.ptp(limits, axis=1) * 200 - 100
        degrees = np.degrees(angles - limits.mean(axis=1))
        return degrees * [1, -1, 1, 1, 1] + [0, 90, 90, 0, 0] if units else degrees

    states = []

    def predict_the_mean(batch):
        states.append(batch["observation.state"][0].numpy() * normalizer["std"] + normalizer["mean"])
        return torch.zeros(1, 12, 6)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(model, "predict_action_chunk", predict_the_mean)
        unwrap(arm.run_policy(policy_object=policy, duration=2, fast_mode=True))
    end = np.array([arm.get_observation(skip_images=True)[motor] for motor in MOTORS[:5]])
    assert states[0][:5] == pytest.approx(in_its_units(start), abs=1e-2)
    assert in_its_units(end) == pytest.approx(normalizer["mean"][:5], abs=1)


def test_unclear_units_are_refused_with_what_to_pass(made, arm):
    refused(run(arm, made("unclear")), "SO-100 or SO-101", "units=degrees", "units=m100")
    assert unwrap(run(arm, made("unclear"), units="degrees"))["interface"]["name"] == "so_follower"
    assert unwrap(run(arm, made("unclear"), "so_follower_m100", stretch=True))["n_steps"] == 3
    refused(run(arm, made("koch")), "koch_follower", "units=degrees")
    for kind in ("old", "old, renamed"):
        refused(run(arm, made(kind)), "option units=old_degrees")


def test_units_that_the_statistics_rule_out_are_refused(made, arm):
    refused(run(arm, made("degrees"), units="m100"), "not in units=m100", "option units=degrees")
    refused(run(arm, made("m100"), units="degrees"), "option units=m100")
    refused(run(arm, made("unclear"), units="radians"), "not in units=radians")
    refused(run(arm, made("degrees"), "so_follower_m100"), "not in the units of the interface")
    refused(run(arm, made("old"), "so_follower"), "units=old_degrees")
    refused(run(arm, made("degrees"), units="deg"), "units", "old_degrees")


@pytest.mark.parametrize("kind", ["degrees", "unclear", "old"])
@pytest.mark.parametrize("has_dataset", [True, False])
def test_no_option_has_degrees_taken_for_radians(made, arm, scratch, kind, has_dataset):
    folder = made(kind) if has_dataset else without_dataset(made(kind), scratch)
    unwrap(arm.add_camera("front", position=[0.5, 0, 0.3], target=[0, 0, 0.1], width=32, height=32))
    cameras = {"cameras": {"front": {"view": "front", "width": 32, "height": 32}}}
    joints = [{"term": "joints", "joints": list(MOTORS), "names": POSITIONS}]
    for interface in (None, cameras, cameras | {"state": joints, "action": joints}):
        for options in ({"positional": True}, {"state_keys": MOTORS, "action_keys": MOTORS}):
            result = run(arm, folder, interface, **options)
            if result["status"] == "success":
                assert unwrap(result)["interface"]["action"][0]["unit"] == "degrees"
            else:
                assert "radians" in result["content"][0]["text"] or "shoulder_pan.pos" in result["content"][0]["text"]


def test_a_checkpoint_without_its_dataset_runs_once_its_units_are_given(made, arm, scratch):
    folder = without_dataset(made("degrees"), scratch)
    refused(run(arm, folder), "too large for radians", "units=degrees")
    report = unwrap(run(arm, folder, units="degrees"))
    assert (report["control_frequency"], report["positional_fallback_used"]) == (30, False)
    assert unwrap(run(arm, folder, state_keys=POSITIONS, action_keys=POSITIONS))["interface"]["name"] == "so_follower"


def test_a_simulated_arms_radians_run_when_they_are_stated(made, arm):
    unwrap(arm.add_camera("front", position=[0.5, 0, 0.3], target=[0, 0, 0.1], width=32, height=32))
    refused(run(arm, made("simulated"), positional=True), "units=radians")
    assert unwrap(run(arm, made("simulated"), units="radians"))["interface"] is None


@pytest.mark.parametrize("unit", ["degrees", "radians"])
def test_our_own_recording_keeps_its_interfaces_units(arm, scratch, unit):
    own = {"extends": "so_follower", "cameras": {"front": {"view": "front", "width": 32, "height": 32}}}
    if unit == "radians":
        own |= dict.fromkeys(("state", "action"), ({"term": "joints", "joints": MOTORS, "names": POSITIONS},))
    unwrap(arm.start_recording(root="data", interface=own))
    unwrap(arm.run_policy(n_steps=14, fast_mode=True, interface=own))
    unwrap(arm.stop_recording())
    folder = save_untrained(scratch / "data", scratch / "model")
    assert unwrap(run(arm, folder))["interface"]["action"][0].get("unit", "radians") == unit
    if unit == "degrees":
        refused(run(arm, folder, "so_follower_m100", stretch=True), "not in the units of the interface")


def test_another_robots_degrees_are_refused_by_their_size(scratch):
    values = np.random.default_rng(0).uniform(-80, 80, (14, 7))
    sim = Robot("demo_arm")
    keys = list(sim.robot_action_keys("demo_arm"))
    unwrap(sim.add_camera("front", position=[1, 0, 1], target=[0, 0, 0], width=32, height=32))
    folder = checkpoint(scratch, values, names=(keys, keys), cameras={"front": (32, 32)})
    refused(run(sim, folder), "in training", "degrees and radians")


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("robot", ["so100", "so101"])
def test_what_lerobot_train_makes_of_an_older_dataset_with_its_own_cameras(real, scratch, robot):
    values = readings("DEGREES", rests=True)
    sizes = {"laptop": (36, 64), "phone": (64, 48), "top": (32, 32)}
    data = write_dataset(scratch / "data", values, values, cameras=sizes, fps=15, robot_type="so101_follower")
    options = [f"--policy.{key}={value}" for key, value in SMALL_ACT.items()]
    lerobot_train(data, scratch / "run", "--policy.type=act", "--policy.pretrained_backbone_weights=null", *options)
    info = data / "meta" / "info.json"
    info.write_text(info.read_text().replace('"v3.0"', '"v2.1"'))
    sim = Robot(real(robot))
    unwrap(sim.add_camera("above", position=[0.2, 0, 0.8], target=[0.21, 0, 0], width=64, height=64))
    refused(run(sim, "run"), """cameras='{"laptop": "CAMERA", "phone": "CAMERA", "top": "CAMERA"}'""")
    refused(run(sim, "run", cameras={"side": "front"}), "laptop, phone, top")
    policy = create_policy("lerobot", path="run", cameras={"laptop": "front", "phone": "wrist", "top": "above"})
    queries = spy_on(policy)
    report = unwrap(sim.run_policy(policy_object=policy, n_steps=12, fast_mode=True))
    assert (report["control_frequency"], report["action_horizon"], len(queries)) == (15, 10, 2)
    assert {name: queries[0][0][f"observation.images.{name}"].shape[:2] for name in sizes} == sizes
