"""Variations of what a policy sees: light, colours, textures and cameras."""

import math

import numpy as np
import pytest

from helpers import Slider, refused, snapshot
from strands_robots.backends.mujoco.physics import MuJoCoPhysics
from strands_robots.policies import Policy
from strands_robots.simulation import DeclarativeBenchmark, Robot, register_benchmark, unwrap
from strands_robots.simulation.env import lazy_images

SIDE = 64
FROM_ABOVE = {"position": [0.5, 0, 1.75], "target": [0.5, 0, 0], "up": [0, 1, 0], "fov": 90}
SPEC = {
    "name": "look",
    "default_robot": "demo_arm",
    "max_steps": 3,
    "start": {"keyframe": "$home"},
    "table": {"color": [0.5, 0.5, 0.5]},
    "objects": {
        "red": {"position": [0.5, 0.25, 0.8], "size": [0.1, 0.1, 0.1], "color": [0.8, 0, 0]},
        "blue": {"position": [0.5, -0.25, 0.8], "size": [0.1, 0.1, 0.1], "color": [0, 0, 0.8]},
    },
    "cameras": {
        "top": FROM_ABOVE | {"width": SIDE, "height": SIDE},
        "side": {"position": [3, 0, 1], "target": [0, 0, 1], "width": SIDE, "height": SIDE},
        "wrist": {"view": "wrist", "width": SIDE, "height": SIDE},
    },
    "success": {"predicate": "body_above_z", "body": "red", "z": 5},
}
# In `top`, 32 pixels are 1 m on the table. These are rows and columns.
RED = np.s_[22:25, 31:33]
BLUE = np.s_[39:42, 31:33]
TABLE = np.s_[18:46, 35:44]
FLOOR = np.s_[:, 52:]
SKY = np.s_[:8]
"""Of `side`."""
EVERYTHING = {"light": (0.5, 1.5), "colors": (0, 1), "textures": (0, 1), "distractors": (0, 3)}
EVERYTHING |= {"camera_position": 0.03, "camera_rotation": (0, 0.1)}


class Keeper(Policy):
    """Keeps each episode's observations by its seed, and reads no image until the evaluation is over."""

    provider_name = "keeper"

    def __init__(self, kept):
        self.kept = kept

    def clone(self):
        return Keeper(self.kept)

    def set_robot_state_keys(self, keys):
        pass

    def reset(self, seed=None):
        self.own = self.kept[seed] = []

    def get_actions(self, observation_dict, instruction, **kwargs):
        assert lazy_images(observation_dict)
        self.own.append(observation_dict)
        return [{"base_yaw": 0.3}]


def observe(sim, vary, episodes=2, name="look", **options):
    """Each episode's record and observations."""
    kept = {}
    policy = Keeper(kept)
    report = unwrap(
        sim.evaluate_benchmark(name, policy_object=policy, n_episodes=episodes, seed=0, vary=vary, **options)
    )
    assert report["num_envs"] == options.get("num_envs", episodes)
    return [(record, kept[record["seed"]]) for record in report["episodes"]]


def first_images(sim, vary, camera="top", **options):
    return [observations[0][camera].astype(int) for _, observations in observe(sim, vary, **options)]


def all_pixels(episodes):
    return [
        [seen[camera].tobytes() for seen in observations for camera in SPEC["cameras"]] for _, observations in episodes
    ]


def register(**changes):
    register_benchmark(changes.get("name", "look"), DeclarativeBenchmark(SPEC | changes))


@pytest.fixture
def arm():
    register()
    with Robot("demo_arm") as sim:
        yield sim


@pytest.fixture(params=["mujoco", "physx", "newton"])
def each(request):
    register()
    with Robot("demo_arm", request.param) as sim:
        yield sim


def test_nominal_values_give_the_nominal_images(arm):
    nominal = all_pixels(observe(arm, None))
    assert all_pixels(observe(arm, dict.fromkeys(EVERYTHING, 0) | {"light": 1})) == nominal


def test_light_is_the_same_as_turning_every_lamp_down(arm):
    def lit(name, level):
        lamps = {"key": {"direction": [0.2, 0.1, -1], "color": 0.5 * level}}
        register(name=name, ambient=0.3 * level, lights=lamps)
        return name

    [dimmed, _] = first_images(arm, {"light": 0.4}, name=lit("bright", 1))
    [dim, _] = first_images(arm, None, name=lit("dim", 0.4))
    assert dim.mean() > 20
    assert np.abs(dimmed - dim).max() <= 1


def test_each_engine_changes_the_surroundings_and_leaves_the_objects(each):
    [nominal, _] = first_images(each, None)
    for record, observations in observe(each, {"light": (0.2, 0.8)}):
        assert observations[0]["top"].mean() / nominal.mean() == pytest.approx(record["variations"]["light"], abs=0.005)
    for key in ("colors", "textures"):
        first, second = first_images(each, {key: 1})
        for part in (RED, BLUE):
            np.testing.assert_array_equal(first[part], nominal[part])
        for part in (TABLE, FLOOR):
            assert np.abs(first - nominal)[part].mean() > 8
            assert np.abs(first - second)[part].mean() > 8
        gains = first[FLOOR] / nominal[FLOOR]
        assert (gains.std(axis=(0, 1)).max() > 0.05) == (key == "textures")
    assert nominal[RED][..., 0].min() > 100, "so that is the red cube"


@pytest.mark.parametrize("key", ["colors", "textures"])
def test_half_the_value_goes_half_the_way(arm, key):
    nominal, half, whole = (first_images(arm, {key: value})[0][TABLE] for value in (0, 0.5, 1))
    is_clipped = whole == 255
    assert np.abs(half - (nominal + whole) / 2)[~is_clipped].max() <= 3


def test_the_sky_is_patterned_too(arm):
    [nominal, _] = first_images(arm, None, "side")
    [patterned, _] = first_images(arm, {"textures": 1}, "side")
    assert nominal[SKY].std(axis=1).max() < 3 < 15 < patterned[SKY].std(axis=1).max()


def test_opengl_and_newton_print_the_same_pattern(arm):
    def gains(sim):
        nominal, patterned = (first_images(sim, {"textures": value}, name="near")[0] for value in (0, 1))
        return (patterned / nominal)[16:48, 16:48].ravel()

    register(name="near", cameras={"top": FROM_ABOVE | {"fov": 10, "width": SIDE, "height": SIDE}})
    with Robot("demo_arm", "newton") as newton:
        assert np.corrcoef(gains(arm), gains(newton))[0, 1] > 0.95


@pytest.mark.parametrize("quality", ["fast", "high"])
def test_a_scenes_mirror_and_meshes_are_patterned_and_its_named_parts_are_not(tmp_path, quality):
    turns = np.random.default_rng(0).normal(size=(3000, 3))
    ball = " ".join(f"{value:.5f}" for value in (0.2 * turns / np.linalg.norm(turns, axis=1)[:, None]).ravel())
    (tmp_path / "room.xml").write_text(f"""<mujoco>
        <asset><material name="shiny" reflectance="0.3" rgba=".4 .4 .4 1"/><mesh name="ball" vertex="{ball}"/></asset>
        <worldbody>
          <light pos="0 0 3" directional="true" diffuse=".4 .4 .4"/>
          <geom type="plane" size="0 0 1" material="shiny"/>
          <body name="pad" pos="0.5 0.5 0"><geom type="box" size=".2 .2 .01" rgba="0 .6 0 1"/></body>
          <geom type="mesh" mesh="ball" pos="0.5 -0.5 0" rgba=".1 .1 .1 1" contype="0" conaffinity="0"/>
        </worldbody></mujoco>""")
    spec = {key: SPEC[key] for key in ("name", "default_robot", "max_steps", "cameras")}
    spec |= {"scene": "room.xml", "success": {"predicate": "body_above_z", "body": "pad", "z": 5}}
    register_benchmark("look", DeclarativeBenchmark(spec, tmp_path))
    with Robot("demo_arm", render_quality=quality) as sim:
        [nominal, _] = first_images(sim, None)
        [patterned, _] = first_images(sim, {"textures": 1})
        [recolored, _] = first_images(sim, {"colors": 1})
    pad = np.s_[21:25, 30:34]
    ball = np.s_[40:43, 30:34]
    assert nominal[pad][..., 1].min() > 100
    np.testing.assert_array_equal(patterned[pad], nominal[pad])
    np.testing.assert_array_equal(recolored[pad], nominal[pad])
    assert np.abs(patterned - nominal)[FLOOR].mean() > 8
    assert (patterned[ball] != nominal[ball]).any()
    assert (patterned[ball] <= 1.7 * nominal[ball] + 1).all(), "a pattern multiplies what is there"


@pytest.mark.needs("scipy")
def test_a_camera_moves_and_turns_by_the_value(arm):
    """Four balls at known places give the camera's pose."""
    from scipy.optimize import least_squares
    from scipy.spatial.transform import Rotation

    places = np.array([[2.7, -0.3, 0.1], [3.3, -0.25, 0.1], [3.1, 0.15, 0.6], [2.75, 0.3, 0.1]])
    colors = np.array([[1, 0, 0], [0, 1, 0], [0, 0, 1], [1, 0, 1]])
    ball = {"shape": "sphere", "size": [0.04], "is_static": True}
    balls = {f"ball{i}": ball | {"position": places[i].tolist(), "color": colors[i].tolist()} for i in range(4)}
    top = FROM_ABOVE | {"position": [3, 0, 1.2], "target": [3, 0, 0], "width": 400, "height": 400}
    register(name="balls", objects=SPEC["objects"] | balls, cameras={"top": top}, lights={}, ambient=1.0)

    def pose_in(image):
        masks = [(np.abs(image - 255 * color) < 10).all(axis=-1) for color in colors]
        found = np.array([np.argwhere(mask).mean(axis=0)[::-1] + 0.5 for mask in masks])

        def errors(pose):
            seen = Rotation.from_rotvec(pose[3:]).inv().apply(places - [3, 0, 1.2] - pose[:3])
            return (200 + 200 * seen[:, :2] * [1, -1] / -seen[:, 2:] - found).ravel()

        return least_squares(errors, np.zeros(6)).x

    for shift, turn in [(0.1, 0), (0, 0.15), (0.05, 0.1)]:
        vary = {"camera_position": shift, "camera_rotation": turn}
        poses = [pose_in(image) for image in first_images(arm, vary, name="balls")]
        for pose in poses:
            assert math.hypot(*pose[:3]) == pytest.approx(shift, abs=0.006)
            assert math.hypot(*pose[3:]) == pytest.approx(turn, abs=0.006)
        assert np.abs(poses[0] - poses[1]).max() > 0.02


@pytest.mark.parametrize("key", ["camera_position", "camera_rotation"])
def test_a_wrist_camera_moves_too(arm, key):
    assert (first_images(arm, {key: 0.02}, "wrist")[0] != first_images(arm, None, "wrist")[0]).mean() > 0.02


def test_images_that_are_read_late_are_the_same_alone_and_side_by_side(arm):
    """Five episodes in two environments reuse those, and each backdrop is drawn, kept and used again."""
    runs = [observe(arm, EVERYTHING, episodes=5, num_envs=count) for count in (1, 2, 5)]
    alone, in_pairs, together = map(all_pixels, runs)
    assert alone == in_pairs == together
    assert len({pixels[0] for pixels in alone}) == 5


def test_a_factors_draws_do_not_depend_on_the_others(arm):
    [patterned, _] = first_images(arm, {"textures": 0.7})
    [dimmed, _] = first_images(arm, {"textures": 0.7, "light": 0.5, "friction": (0.5, 1)})
    assert np.abs(dimmed - patterned / 2).max() <= 0.5


@pytest.mark.parametrize("num_envs", [1, 2])
def test_nothing_is_left_in_the_world(arm, num_envs):
    def world():
        unwrap(arm.reset())
        return snapshot(arm), arm.get_observation()["top"].tobytes(), arm.get_frame("side")[0].tobytes()

    nominal = all_pixels(observe(arm, None))
    before = world()
    observe(arm, EVERYTHING, num_envs=num_envs)
    assert world() == before
    assert all_pixels(observe(arm, None)) == nominal


def test_an_engine_that_draws_only_its_present_state_does_what_it_can(arm, monkeypatch):
    possible = {"light": (0.3, 0.9), "camera_rotation": 0.1}
    expected = all_pixels(observe(arm, possible))
    monkeypatch.setattr(MuJoCoPhysics, "draws_any_state", False)
    with Robot("demo_arm") as sim:
        assert all_pixels(observe(sim, possible)) == expected
        for key in ("colors", "textures"):
            facts = refused(sim.evaluate_benchmark("look", vary={key: 1}), f"{key} cannot be varied", "state_renderer")
            assert facts["code"] == "variation_does_not_apply"


@pytest.mark.parametrize("key", EVERYTHING)
def test_an_engine_with_no_port_refuses_by_name(key):
    sim = Slider()
    unwrap(sim.add_robot("slider"))
    refused(sim.eval_policy(vary={key: 1}), f"{key} cannot be varied")
