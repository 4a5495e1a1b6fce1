"""`render_depth` and `raycast`, against geometry."""

import io
import math

import numpy as np
import pytest
from PIL import Image

from helpers import Slider, position, refused
from strands_robots.simulation import create_simulation, unwrap

DOWN = [0, 0, -1]


def grey_of(result):
    [image] = [block["image"] for block in result["content"] if "image" in block]
    return np.array(Image.open(io.BytesIO(image["source"]["bytes"])))


def test_depth_is_grey_by_its_inverse_and_the_sky_is_black(sim):
    for name, x, y in (("near", 1, 0.3), ("between", 2, 0), ("far", 5, -1.5)):
        unwrap(sim.add_object(name, size=[1e-3, 0.2 * x, 0.2 * x], position=[x, y, 200], is_static=True))
    unwrap(sim.add_camera("eye", [0, 0, 200], [1, 0, 200], fov=90, width=40, height=40))
    result = sim.render_depth("eye")
    assert [unwrap(result)[key] for key in ("depth_min", "depth_max")] == pytest.approx([1, 5], abs=2e-3)
    assert grey_of(result)[20, [14, 20, 26, 35]].tolist() == [255, round(255 - 215 * (1 - 1 / 2) / (1 - 1 / 5)), 40, 0]


def test_a_camera_that_sees_nothing_a_wrong_one_and_a_backend_with_no_depth(sim):
    unwrap(sim.add_camera("up", [0, 0, 1], [0, 0, 2], fov=140))  # the sky is drawn nearest at a wide lens's edges
    result = sim.render_depth("up", 8, 6)
    assert (unwrap(result)["depth_min"], grey_of(result).tolist()) == (None, [[0] * 8] * 6)
    refused(sim.render_depth("upp"), "Did you mean 'up'")
    assert refused(Slider().render_depth())["capability"] == "frames"
    assert "render_depth" not in Slider().describe()["methods"]


def test_a_ray_meets_a_ball_off_its_centre_and_the_floor_far_away(sim):
    unwrap(sim.add_object("ball", "sphere", [3, 0.3, 1], size=[1]))
    hit = unwrap(sim.raycast([0, 0, 1], [1e-3, 0, 0]))
    assert (hit["distance"], hit["geom_name"], hit["body_name"]) == (pytest.approx(3 - 0.4), "ball_geom", "ball")
    assert unwrap(sim.raycast([0, 0, 1], [-5000, 0, -1]))["hit_point"] == pytest.approx([-5000, 0, 0])
    miss = unwrap(sim.raycast([0, 0, 1], [-1, 0, 0]))
    assert (miss["hit"], miss["distance"], miss.keys()) == (False, None, hit.keys())


def test_a_ray_passes_through_what_is_excluded(arm):
    unwrap(arm.add_object("roof", size=[2, 2, 0.1], position=[0, 0, 5], is_static=True))
    unwrap(arm.move_object("roof", [0, 0, 2]))
    over_cube = [0.6, 0.3, 3]
    assert unwrap(arm.raycast(over_cube, DOWN))["distance"] == pytest.approx(0.95)
    for leaving_out in ({"include_static": False}, {"exclude_body": arm.world.objects["roof"].body_id}):
        assert unwrap(arm.raycast(over_cube, DOWN, **leaving_out))["distance"] == pytest.approx(2.95)
    x, y, z = position(arm, "palm")
    names = [unwrap(arm.raycast([x, y, z - 0.01], DOWN, body))["body_name"] for body in (-1, "palm", "arm")]
    assert names == ["arm/palm", "world", "world"]
    refused(arm.raycast(over_cube, DOWN, exclude_body=99), "exclude_body")


def test_rays_agree_with_the_cameras_depth_on_a_real_robot_and_a_terrain(real):
    with create_simulation() as sim:
        unwrap(sim.create_world(terrain="rough"))
        unwrap(sim.add_robot(real("so100"), position=[0, 0, 0.1], keyframe="$home"))
        eye = [0.3, -0.3, 0.4]
        unwrap(sim.add_camera("eye", eye, [0, -0.1, 0.2], fov=40, width=200, height=200))
        pixels = [[u, v] for u in range(10, 200, 20) for v in range(10, 200, 20)]
        points = unwrap(sim.get_world_point("eye", pixels))["points"]
        hits = [unwrap(sim.raycast(eye, np.subtract(point, eye))) for point in points]
    apart = [math.dist(hit["hit_point"], point) for hit, point in zip(hits, points, strict=True)]
    assert {hit["body_name"].partition("/")[0] for hit in hits} == {"world", "so100"}
    assert np.quantile(apart, 0.9) < 0.002  # a collision shape may stand out of what is drawn
