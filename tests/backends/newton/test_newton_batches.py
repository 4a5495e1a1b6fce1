"""Newton draws a batch of environments and cameras in one launch."""

import numpy as np
import pytest
from newton.sensors import SensorCamera

from strands_robots.simulation import Robot, unwrap
from strands_robots.simulation.physics import View

SPOT = {"spot": {"kind": "spot", "position": [0.5, 0.5, 1.5], "direction": [-0.3, -0.4, -1], "shadows": True}}


@pytest.mark.parametrize(
    ("lights", "quality", "launches"), [(None, "fast", 1), (SPOT, "fast", 1), (SPOT, "high", 2)], ids=str
)
def test_one_launch_gives_each_views_own_frame(monkeypatch, lights, quality, launches):
    """Shadows of a light other than the sun take one more."""
    with Robot("demo_arm", "newton", keyframe="home", num_envs=3, render_quality=quality) as sim:
        if lights:
            unwrap(sim.set_lights(lights))
        unwrap(sim.add_camera("near", [0.7, 0.4, 0.5], [0.2, 0, 0.1], fov=40, width=40, height=30))
        unwrap(sim.add_camera("wide", [0.2, -0.9, 0.5], [0.2, 0, 0.1], fov=80, width=40, height=30))
        unwrap(sim.randomize(randomize_lighting=bool(lights), seed=0))
        keys = sim.robot_action_keys("demo_arm")
        unwrap(sim.send_action_batch(np.outer([-0.5, 0, 0.5], np.ones(len(keys))), n_substeps=100))
        physics = sim._world.built().physics
        views = [View(env, sim.get_camera_params(name)) for env in (2, 0, 1) for name in ("near", "wide")]
        singles = [physics.render(env, camera, depth=False)[0] for env, camera in views]
        calls = []
        update = SensorCamera.update
        monkeypatch.setattr(SensorCamera, "update", lambda *args, **images: calls.append(update(*args, **images)))
        batch = physics.render_batch(views, depth=False)
        assert len(calls) == launches
        assert len({frame.tobytes() for frame in singles}) == len(views)
        np.testing.assert_array_equal([rgb for rgb, _ in batch], singles)
        np.testing.assert_array_equal(physics.render(*views[0], depth=False)[0], singles[0])


def test_high_quality_blends_colours_at_an_edge_and_not_depths():
    """The slab ends 1.6 pixels from the middle, so it covers the centre of column 11 and half of its rays."""
    frames = {}
    for quality in ("fast", "high"):
        with Robot("demo_arm", "newton", render_quality=quality) as sim:
            unwrap(sim.add_object("slab", position=[3, 0, 5], size=[0.32, 0.32, 0.01], color=[1, 0, 0], is_static=True))
            unwrap(sim.add_camera("top", [3, 0, 6], [3, 0, 0], fov=90, width=20, height=20))
            frames[quality] = sim.get_frame("top")
    np.testing.assert_array_equal(frames["high"][1], frames["fast"][1])
    greens = {quality: rgb[10, 10:13, 1].astype(int) for quality, (rgb, _) in frames.items()}
    slab, covered, floor = greens["fast"]
    assert covered == slab < floor - 50
    assert greens["high"][1] == pytest.approx((slab + floor) / 2, abs=12)
