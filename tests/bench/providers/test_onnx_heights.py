"""Base height and height scans."""

import math

import numpy as np
import pytest
from onnx_networks import constant, inputs_of_runs

from helpers import YAW_90, mjcf, refused
from strands_robots.simulation import create_simulation, unwrap
from strands_robots.simulation.terrain import Terrain

LAYOUT = "joints: [FL_hip_joint]\ndefault_pose: 0\naction_scale: 1\nkp: 20\nkd: 1\nobservation: [{}]"
SCAN = "term: height_scan, size: [2, 1], resolution: 1"
NEVER = {"predicate": "base_beyond_x", "x": 100}


def scanning(folder, terms, width):
    constant(folder / "net.onnx", width, [0])
    (folder / "net.yaml").write_text(LAYOUT.format(terms))
    return {"policy_provider": "onnx", "policy_config": {"path": folder}}


def world(backend="mujoco", terrain=None, **pose):
    sim = create_simulation(backend)
    unwrap(sim.create_world(terrain=terrain, difficulty=3 if terrain else 1))
    unwrap(sim.add_robot("demo_quadruped", keyframe="home", **pose))
    return sim


@pytest.mark.parametrize(
    ("options", "ahead", "left"),
    [
        ("", [-1, 0, 1, -1, 0, 1], [-0.5, -0.5, -0.5, 0.5, 0.5, 0.5]),
        (", ordering: yx", [-1, -1, 0, 0, 1, 1], [-0.5, 0.5, -0.5, 0.5, -0.5, 0.5]),
        (", at: [1, 0.5]", [0, 1, 2, 0, 1, 2], [0, 0, 0, 1, 1, 1]),
    ],
)
@pytest.mark.parametrize("backend", ["mujoco", "newton", "physx"])
def test_a_scan_turns_with_the_robot(tmp_path, monkeypatch, backend, options, ahead, left):
    """It faces +y, so its left is -x."""
    policy = scanning(tmp_path, f"base_height, {{{SCAN}, offset: 0.5{options}}}", 7)
    sim = world(backend, "rough", position=[1.2, -0.7, 0], orientation=YAW_90)
    x, y, z = sim.get_observation()["base_pos"]
    points = [(x, y), *zip(x - np.array(left), y + np.array(ahead), strict=True)]
    under, *around = (unwrap(sim.get_ground_height(*point))["height"] for point in points)
    assert len(set(np.round(around, 3))) == 6
    seen = inputs_of_runs(monkeypatch)
    unwrap(sim.run_policy(**policy, n_steps=1, fast_mode=True))
    unwrap(sim.reset())
    unwrap(sim.eval_policy(**policy, n_episodes=2, num_envs=2, max_steps=1, success_when=NEVER))
    assert [len(rows) for rows in seen] == [1, 2]
    expected = [z - under, *(z - 0.5 - np.array(around))]
    assert np.vstack(seen) == pytest.approx(np.tile(expected, (3, 1)), abs=1e-5)


def test_a_scan_may_hang_from_a_body_over_a_scenes_floor(tmp_path, monkeypatch):
    policy = scanning(tmp_path, f"{{{SCAN}, offset: 0, body: FL_thigh}}", 6)
    sim = create_simulation("mujoco")
    unwrap(sim.create_world())
    unwrap(sim.load_scene(str(mjcf(tmp_path, '<geom type="plane" size="0 0 1" pos="0 0 -1" euler="0 -10 0"/>'))))
    unwrap(sim.add_robot("demo_quadruped", keyframe="home"))
    x, _, z = unwrap(sim.get_body_state("FL_thigh"))["position"]
    floor = -1 + math.tan(math.radians(10)) * (x + np.array([-1, 0, 1] * 2))
    seen = inputs_of_runs(monkeypatch)
    unwrap(sim.eval_policy(**policy, n_episodes=2, num_envs=2, max_steps=1, success_when=NEVER))
    assert seen[0] == pytest.approx(np.tile(z - floor, (2, 1)), abs=1e-5)


def test_heights_need_a_ground(tmp_path):
    sim = create_simulation("mujoco")
    unwrap(sim.create_world(ground_plane=False))
    unwrap(sim.add_robot("demo_quadruped"))
    refused(sim.run_policy(**scanning(tmp_path, "base_height", 1), n_steps=1), "no ground")


def test_the_rough_terrain_is_as_high_as_its_highest_mound():
    terrain = Terrain("rough", 2)
    vertices, summits = terrain.mounds()
    points = np.random.default_rng(0).uniform(-5.5, 5.5, (2000, 2))
    away = np.abs(points[:, None] - summits[:, :2]).max(axis=-1) / vertices[:, 0].max()
    expected = (summits[:, 2] - terrain.peak * away).max(axis=-1).clip(0)
    assert terrain.height(*points.T) == pytest.approx(expected, abs=1e-12)
