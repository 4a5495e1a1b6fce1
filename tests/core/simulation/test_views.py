"""The standard views, judged by what their pictures hold."""

import math

import numpy as np
import pytest

from helpers import mjcf
from strands_robots.core import rotations
from strands_robots.core.errors import ArgumentError
from strands_robots.core.robots import Gripper, Roles
from strands_robots.simulation import Robot, register_urdf, unwrap
from strands_robots.simulation.frames import frame_pose
from strands_robots.simulation.views import STANDARD_VIEWS, standard_view

ARMS = ["demo_arm", "panda", "so100", "so101"]
SHAPES = [(128, 128), (160, 120), (192, 108), (108, 192)]
PICK = {"seed": 0, "control_frequency": 10}
RED = [0.85, 0.15, 0.15]


@pytest.fixture(params=ARMS)
def name(request, real):
    return real(request.param)


def add_views(sim, width=128, height=128):
    robot = sim.describe_robot(sim.list_robots()[0])
    for view in STANDARD_VIEWS:
        unwrap(sim.add_camera(view, **standard_view(view, robot, width, height)))
    return robot


def red_share(sim, view):
    red, green, blue = np.moveaxis(sim.get_frame(view)[0].astype(int), -1, 0)
    return np.mean((red > 3 * green) & (red > 3 * blue))


def tool_of(sim):
    return np.array(unwrap(sim.get_body_state("$tool"))["position"])


def projected(sim, view, point):
    """Where a point is in the picture, from 0 to 1 rightwards and downwards, and its depth."""
    camera = sim.get_camera_params(view)
    x, y, z, _ = np.linalg.solve(camera.T_world_cam, [*point, 1])
    u, v, depth = camera.K @ [x, -y, -z]
    return u / depth / camera.width, v / depth / camera.height, depth


def is_in_picture(sim, view, point):
    u, v, depth = projected(sim, view, point)
    return -0.001 < u < 1.001 and -0.001 < v < 1.001 and depth > 0.01


@pytest.mark.parametrize(("width", "height"), SHAPES)
def test_both_views_have_the_tool_and_front_has_every_benchmarks_objects(name, width, height):
    with Robot(name, keyframe="$home") as sim:
        robot = add_views(sim, width, height)
        origin, facing = frame_pose("workspace", robot)
        corners = [[x, y, z] for x in (-0.07, 0.07) for y in (-0.14, 0.14) for z in (0, 0.03)]
        assert all(is_in_picture(sim, "front", origin + rotations.rotate(facing, corner)) for corner in corners)
        assert is_in_picture(sim, "front", tool_of(sim))
        u, v, _ = projected(sim, "wrist", tool_of(sim))
        assert abs(u - 0.5) < 0.05
        assert 0.5 < v < 0.8
        assert sim.get_frame("wrist")[0].shape == (height, width, 3)


def test_the_cube_is_seen_all_through_a_pick(name):
    shares = []

    def look(*_):
        shares.append([red_share(sim, view) for view in STANDARD_VIEWS])
        assert is_in_picture(sim, "front", tool_of(sim))
        assert sim.get_frame("wrist")[1].min() > 0.015, "the near plane, at 1 cm, may have cut the hand"

    with Robot(name, keyframe="$home") as sim:
        add_views(sim)
        report = unwrap(sim.evaluate_benchmark("pick_cube", policy_provider="scripted", on_frame=look, **PICK))
    assert report["n_success"] == 1
    front, wrist = np.array(shares).T
    assert front[0] > 0.001
    assert front.min() > 0
    assert wrist.min() > 0
    assert wrist[-1] > 0.015


def test_an_arm_that_is_moved_turned_and_on_a_table_sees_the_same(sim):
    def places(sim):
        robot = add_views(sim)
        origin, facing = frame_pose("workspace", robot)
        points = [tool_of(sim), origin, origin + rotations.rotate(facing, [0.05, 0.1, 0])]
        return np.array([projected(sim, view, point) for view in STANDARD_VIEWS for point in points])

    unwrap(sim.add_object("table", size=[2, 2, 0.7], position=[1, -2, 0.35], is_static=True))
    pose = {"position": [1, -2, 0.7], "orientation": rotations.from_yaw(2.0).tolist()}
    unwrap(sim.add_robot("left", data_config="demo_arm", keyframe="$home", **pose))
    with Robot("demo_arm", keyframe="$home") as plain:
        assert places(sim) == pytest.approx(places(plain), abs=1e-6)


def own_arm(folder, palm="0.04 0.015 0.01", half_opening=0.03, on_palm=""):
    """A hand that points down, with blue fingers. The role names an empty link beside them, as URDF files have."""
    finger = '<geom type="box" size="0.004 0.008 0.025" rgba="0 0 1 1" contype="0" conaffinity="0"/>'
    bodies = f"""
    <body name="hand" pos="0.3 0 0.25" quat="0 1 0 0">
      <joint name="lift" type="slide"/>
      <geom type="box" size="{palm}" contype="0" conaffinity="0"/>{on_palm}
      <body name="tip" pos="0 0 0.05"/>
      <body pos="0.004 0 0.035"><joint name="grip" axis="1 0 0" range="-1 1"/>{finger}</body>
      <body pos="{-half_opening} 0 0.035"><joint name="other" axis="1 0 0" range="-1 1"/>{finger}</body>
    </body>"""
    servos = '<actuator><position name="lift" joint="lift"/><position name="grip" joint="grip"/></actuator>'
    gripper = Gripper(body="tip", tool_position=(0, 0, 0), action_key="grip", open=0.0, closed=0.01)
    register_urdf("mine", str(mjcf(folder, bodies, servos)), roles=Roles(gripper=gripper, workspace=(0.3, 0, 0)))
    return Robot("mine")


def with_a_cube_in_hand(sim):
    unwrap(sim.add_object("cube", size=[0.02] * 3, position=tool_of(sim).tolist(), color=RED, is_static=True))


def bracket(side):
    return f'<geom type="box" size="0.04 0.06 0.003" pos="0 {side * 0.07} 0.02" contype="0" conaffinity="0"/>'


@pytest.mark.parametrize(
    "build", [{"palm": "0.06 0.05 0.01"}, {"on_palm": bracket(1)}, {"on_palm": bracket(-1)}], ids=["thick", "+y", "-y"]
)
def test_the_wrist_view_gets_round_a_bulky_hand(tmp_path, build):
    shares = []
    for options in ({}, build):
        with own_arm(tmp_path, **options) as sim:
            add_views(sim)
            with_a_cube_in_hand(sim)
            shares.append(red_share(sim, "wrist"))
    assert shares[1] > 0.9 * shares[0] > 0.01


def test_the_wrist_view_backs_away_from_a_wide_hand(tmp_path):
    with own_arm(tmp_path, half_opening=0.12) as sim:
        add_views(sim)
        assert is_in_picture(sim, "wrist", np.add(tool_of(sim), [-0.124, 0, 0]))


@pytest.mark.parametrize(("place", "is_taken"), [((0, 0.05, 0), True), ((0, 0, 0.02), False), ((0.06, 0, 0), False)])
def test_the_wrist_view_stands_where_the_files_own_camera_does_if_that_is_beside_the_hand(tmp_path, place, is_taken):
    with own_arm(tmp_path, on_palm='<camera name="own" pos="{} {} {}"/>'.format(*place)) as sim:
        add_views(sim)
        ours, own = (sim.get_camera_params(camera).T_world_cam[:3, 3] for camera in ("wrist", "own"))
    assert (math.dist(ours, own) < 1e-6) == is_taken


@pytest.mark.parametrize(
    ("view", "width", "words"),
    [
        ("front", 64, "workspace role, and 'demo_car' has none"),
        ("wrist", 64, "gripper role, and 'demo_car' has none"),
        ("top", 64, "front"),
        ("front", 0, "width"),
    ],
)
def test_refusals(view, width, words):
    with Robot("demo_car") as sim, pytest.raises(ArgumentError, match=words):
        standard_view(view, sim.describe_robot("demo_car"), width, 64)
