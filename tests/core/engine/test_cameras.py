import io
import threading

import mujoco
import numpy as np
import pytest
from PIL import Image

from helpers import YAW_90, python, refused
from strands_robots.simulation import Robot, create_simulation, unwrap


def red_centre(rgb):
    rows, columns = np.nonzero((rgb[..., 0] > 80) & (rgb[..., 1] < 40))
    return np.array([columns.mean(), rows.mean()]) + 0.5


def project(camera, point):
    x, y, z, _ = np.linalg.inv(camera.T_world_cam) @ [*point, 1]
    return (camera.K @ [x / -z, y / z, 1])[:2]


@pytest.fixture
def ball(sim):
    unwrap(sim.add_object("ball", "sphere", [0.2, 0.1, 0.3], size=[0.05], color=[1, 0, 0], is_static=True))
    return sim


def test_pixels_and_depth_from_above(ball):
    unwrap(ball.add_camera("top", [0, 0, 1.3], [0, 0, 0], fov=90, width=320, height=200))
    rgb, depth = ball.get_frame("top")
    assert (rgb.shape, rgb.dtype, depth.shape, depth.dtype) == ((200, 320, 3), np.uint8, (200, 320), np.float32)
    assert red_centre(rgb) == pytest.approx([160 + 20, 100 - 10], abs=0.5)  # 100 px a metre, 1 m away
    assert depth[[0, 199], [0, 319]] == pytest.approx(1.3, abs=1e-3)
    assert depth.min() == pytest.approx(0.975, abs=2e-3)
    png = next(block["image"]["source"]["bytes"] for block in ball.render("top")["content"] if "image" in block)
    assert np.array_equal(Image.open(io.BytesIO(png)), rgb)


@pytest.mark.parametrize("size", [(640, 480), (101, 333), (1300, 700)])
def test_the_free_cameras_parameters_match_its_picture(ball, size):
    expected = project(ball.get_camera_params("default", *size), [0.2, 0.1, 0.3])
    assert red_centre(ball.get_frame("default", *size)[0]) == pytest.approx(expected, abs=1)


def test_pixels_are_fresh(ball):
    unwrap(ball.add_camera("top", [0, 0, 1.3], [0, 0, 0], fov=90, width=320, height=200))
    first = ball.get_frame("top")[0]
    unwrap(ball.move_object("ball", [-0.5, 0, 0.3]))
    assert red_centre(ball.get_frame("top")[0]) == pytest.approx([110, 100], abs=0.5)
    unwrap(ball.reset())
    assert np.array_equal(ball.get_frame("top")[0], first)
    unwrap(ball.add_object("drop", position=[0, 0, 1], size=[0.1] * 3))
    unwrap(ball.step(100))
    assert ball.get_frame("top")[1][100, 160] == pytest.approx(0.25 + 9.81 * 0.002**2 * 100 * 101 / 2, abs=3e-4)


def test_a_models_own_camera_matches_mujocos_projection(ball, tmp_path):
    lens = 'resolution="640 480" sensorsize="0.004 0.003" focal="0.003 0.0025" principal="0.0004 -0.0003"'
    sensor = '<sensor><camprojection site="ball" camera="eye"/></sensor>'
    xml = f"""<mujoco><worldbody><site name="ball" pos=".2 .1 .3"/><body pos="0 0 1.5" euler="5 10 20">
        <joint/><geom size=".01" pos="0 0 1"/><camera name="eye" {lens}/></body></worldbody>{sensor}</mujoco>"""
    (tmp_path / "r.xml").write_text(xml)
    unwrap(ball.add_robot("r", tmp_path / "r.xml"))
    model = mujoco.MjModel.from_xml_string(xml)
    data = mujoco.MjData(model)
    scene = mujoco.MjvScene(model, 10)
    camera = mujoco.MjvCamera()
    camera.type = mujoco.mjtCamera.mjCAMERA_FIXED
    camera.fixedcamid = 0
    mujoco.mj_forward(model, data)
    mujoco.mjv_updateCamera(model, data, camera, scene)
    eye = scene.camera[0]
    x, y, z = data.cam_xmat[0].reshape(3, 3).T @ ([0.2, 0.1, 0.3] - data.cam_xpos[0])
    x = x / -z * eye.frustum_near
    y = y / -z * eye.frustum_near
    u = 320 * (1 + (x - eye.frustum_center) / eye.frustum_width)
    v = 480 * (eye.frustum_top - y) / (eye.frustum_top - eye.frustum_bottom)
    assert project(ball.get_camera_params("r/eye"), [0.2, 0.1, 0.3]) == pytest.approx([u, v], abs=0.01)
    assert red_centre(ball.get_observation()["eye"]) == pytest.approx([u, v], abs=0.5)
    unwrap(ball.remove_robot("r"))
    with pytest.raises(KeyError, match="eye"):
        ball.get_frame("eye")


def test_observations_hold_added_cameras_and_never_the_free_one(arm):
    assert not any(isinstance(value, np.ndarray) for value in arm.get_observation().values())
    unwrap(arm.add_camera("front", width=32, height=24))
    assert arm.get_observation()["front"].shape == (24, 32, 3)
    assert "front" not in arm.get_observation(skip_images=True)
    unwrap(arm.remove_camera("front"))
    refused(arm.render("front"), "Available: default")
    refused(arm.render(width=0), "width")
    with pytest.raises(ValueError, match="height"):
        arm.get_frame(height=10**6)


def test_a_mounted_camera_rides_on_its_body(arm):
    unwrap(arm.add_camera("ride", [0.1, 0, 0], [1, 0, 0], parent_body="cube"))
    unwrap(arm.move_object("cube", [1, 2, 3], YAW_90))
    pose = arm.get_camera_params("ride").T_world_cam
    assert [*pose[:3, 3], *-pose[:3, 2]] == pytest.approx([1, 2.1, 3, 0, 1, 0])
    assert unwrap(arm.remove_object("cube"))["removed_cameras"] == ["ride"]


def test_engines_and_threads_do_not_disturb_each_others_frames(arm):
    first = arm.get_frame()[0]
    other = Robot("demo_quadruped")
    frames = []
    other.get_frame()
    for work in (lambda: frames.append(arm.get_frame()[0]), other.destroy):
        thread = threading.Thread(target=work)
        thread.start()
        thread.join()
    assert np.array_equal(frames[0], first)
    assert np.array_equal(arm.get_frame()[0], first)


RENDER = """
    from strands_robots.simulation import Robot, result_text
    sim = Robot("demo_arm")
    sim.add_camera("c")
    seen = sim.get_observation()
    print(sim.step()["status"], "c" in seen, "elbow" in seen, result_text(sim.render()))
"""


def test_rendering_needs_no_environment_variable():
    assert python(RENDER).startswith("success True True Rendered")


def test_rendering_after_mujocos_own_renderer():
    """That has loaded Mesa, so loading Triton's LLVM would crash."""
    plain = "\n    import mujoco; mujoco.Renderer(mujoco.MjSpec().compile(), 8, 8).close()"
    assert python(plain + RENDER, MUJOCO_GL="egl").startswith("success True True Rendered")


def test_without_a_gl_library_physics_runs_and_the_error_names_the_package():
    printed = python("\n    import ctypes.util; ctypes.util.find_library = lambda name: None" + RENDER)
    assert printed.startswith("success False True")
    assert "apt-get install libegl1" in printed


@pytest.mark.parametrize("backend", ["mujoco", "newton"])
def test_only_high_quality_has_shadows(backend):
    brightness = []
    for options in ({}, {"render_quality": "high"}):
        with create_simulation(backend, **options) as sim:
            sim.create_world()
            sim.add_object("roof", size=[1, 1, 0.02], position=[0, 0, 0.6], is_static=True)
            sim.add_camera("under", [0, 0, 0.4], [0, 0, 0], width=32, height=32)
            brightness.append(sim.get_frame("under")[0].mean())
    assert brightness[1] < 0.9 * brightness[0]


def with_camera(sim, tmp_path, camera, inside=""):
    """Adds the robot `r`, whose one body is 1 m up and slides along x. Returns the facts."""
    body = f'<body name="b" pos="0 0 1"><joint name="x" type="slide" axis="1 0 0"/><geom size=".01"/>{inside}'
    (tmp_path / "r.xml").write_text(
        f'<mujoco><worldbody>{body}<camera name="eye" {camera}/></body></worldbody></mujoco>'
    )
    return unwrap(sim.add_robot("r", tmp_path / "r.xml"))


@pytest.mark.parametrize(
    ("lens", "size", "focal", "centre"),
    [
        ('fovy="90"', (640, 480), (240, 240), (320, 240)),
        ('fovy="90" resolution="100 60"', (100, 60), (30, 30), (50, 30)),
        ('resolution="160 90" sensorsize=".016 .009" focal=".02 .02"', (160, 90), (200, 200), (80, 45)),
        ('resolution="160 90" sensorsize=".016 .018" focal=".02 .02"', (160, 90), (200, 100), (80, 45)),
        ('resolution="80 60" sensorsize="4 3" focalpixel="70 50" principalpixel="5 -3"', (80, 60), (70, 50), (35, 33)),
        ('sensorsize=".02 .01" focal=".01 .01"', (960, 480), (480, 480), (480, 240)),
        ('fovy="90" resolution="8192 2048"', (4096, 1024), (512, 512), (2048, 512)),
    ],
)
def test_a_files_lens_means_what_the_format_says(sim, tmp_path, lens, size, focal, centre):
    facts = with_camera(sim, tmp_path, lens)
    camera = sim.get_camera_params("eye")
    assert (camera.width, camera.height) == size
    assert camera.K[[0, 1, 0, 1], [0, 1, 2, 2]] == pytest.approx([*focal, *centre], rel=1e-6)
    assert sim.describe_robot("r").cameras == {"eye": size[::-1]}
    assert any("scaled to 4096 by 1024" in note for note in facts["notes"]) == ("8192" in lens)


@pytest.mark.parametrize("size", [(320, 180), (320, 240), (180, 320)])
def test_the_so101s_wrist_camera_sees_a_ball_round_at_any_size(real, size):
    sim = Robot(real("so101"))
    own = sim.get_camera_params("wrist_cam")
    assert [own.width, own.height, own.K[0, 0], own.K[1, 1]] == pytest.approx([1920, 1080, 1200, 1200])
    ahead = own.T_world_cam @ [0, 0, -0.03, 1]
    unwrap(sim.add_object("ball", "sphere", ahead[:3], size=[0.01], color=[0, 0, 1], is_static=True, collides=False))
    red, _, blue = np.moveaxis(sim.get_frame("wrist_cam", *size)[0].astype(int), -1, 0)
    is_ball = blue > 3 * red + 20
    across = 2 * 1200 * size[1] / 1080 * np.tan(np.arcsin(0.005 / 0.03))
    assert [is_ball.any(axis=0).sum(), is_ball.any(axis=1).sum()] == pytest.approx([across, across], abs=2)


@pytest.mark.parametrize(
    ("lens", "cause"),
    [
        ('projection="orthographic"', "orthographic"),
        ('projection="fisheye"', "fisheye"),
        ('distortion=".1"', "distort"),
    ],
)
def test_a_camera_that_is_no_pinhole_is_left_out_by_name(sim, tmp_path, lens, cause):
    facts = with_camera(sim, tmp_path, lens, '<camera name="plain" output="rgb segmentation" ipd=".1"/>')
    [note] = facts["notes"]
    assert "'eye'" in note
    assert cause in note
    assert facts["cameras"] == ["r/plain"]
    assert facts["unused"] == [
        "the outputs of the camera 'plain' other than colour and depth",
        "the stereo baseline of the camera 'plain'",
    ]


def test_a_files_camera_keeps_its_tracking_mode(sim, tmp_path):
    with_camera(sim, tmp_path, 'mode="targetbody" target="world"', '<camera name="follow" mode="track" pos="0 0 1"/>')
    unwrap(sim.set_joint_positions({"x": 1}))
    assert sim.get_camera_params("follow").T_world_cam[:3, 3] == pytest.approx([1, 0, 2])
    assert sim.get_camera_params("eye").T_world_cam[:3, 2] == pytest.approx([0.5**0.5, 0, 0.5**0.5])


def test_a_camera_rides_on_a_site_or_a_body_of_an_object_or_a_scene(sim, tmp_path):
    def drawer(name):
        body = f'<body name="{name}" pos="0 0 1"><joint name="{name}" type="slide"/><geom size=".1"/>'
        site = f'<site name="{name}_knob" pos=".1 0 0" euler="0 0 90"/>'
        (tmp_path / f"{name}.xml").write_text(f"<mujoco><worldbody>{body}{site}</body></worldbody></mujoco>")
        return str(tmp_path / f"{name}.xml")

    unwrap(sim.load_scene(drawer("shelf")))
    unwrap(sim.add_object("chest", model_path=drawer("lid"), position=[2, 0, 0]))
    places = {"shelf": [0, 0, 1.5], "shelf_knob": [0.1, 0, 1.5], "lid": [2, 0, 1.25], "lid_knob": [2.1, 0, 1.25]}
    for parent in places:
        unwrap(sim.add_camera(f"on_{parent}", [0, 0, 0], [1, 0, 0], parent_body=parent))
    unwrap(sim.set_joint_positions({"scene/shelf": 0.5, "chest/lid": 0.25}))
    for parent, place in places.items():
        pose = sim.get_camera_params(f"on_{parent}").T_world_cam
        assert [*pose[:3, 3], *-pose[:3, 2]] == pytest.approx([*place, *([0, 1, 0] if "knob" in parent else [1, 0, 0])])
    assert unwrap(sim.remove_object("chest"))["removed_cameras"] == ["on_lid", "on_lid_knob"]


def test_up_rolls_the_picture(ball):
    unwrap(ball.add_camera("top", [0, 0, 1.3], [0, 0, 0], fov=90, width=200, height=200, up=[1, 0, 5]))
    assert red_centre(ball.get_frame("top")[0]) == pytest.approx([100 - 10, 100 - 20], abs=0.5)
    refused(ball.add_camera("bad", [0, 0, 1], [0, 0, 0], up=[0, 0, -2]), "line of sight")
    refused(ball.add_camera("bad", [0, 0, 1], [0, 0, 0], orientation=YAW_90), "one or the other")
    refused(ball.add_camera("bad", [0, 0, 1], orientation=[0, 0, 0, 0]), "orientation")


@pytest.mark.parametrize("robot", [None, "demo_quadruped", "demo_arm"])
def test_the_default_view_is_the_same_on_a_floor_at_any_height(sim, tmp_path, robot):
    """The room is far larger than the robot, and must not push the camera away."""
    poses = []
    for z in (0, -0.3, 2):
        room = f'<geom type="plane" pos="0 0 {z}" size="9 9 1"/><geom type="box" pos="-9 0 {z}" size=".1 9 3"/>'
        (tmp_path / "room.xml").write_text(f"<mujoco><worldbody>{room}</worldbody></mujoco>")
        unwrap(sim.load_scene(str(tmp_path / "room.xml")))
        if robot:
            unwrap(sim.add_robot(robot, position=[0, 0, z if robot == "demo_arm" else 0], keyframe="home"))
        poses.append(sim.get_camera_params().T_world_cam[:3, 3] - [0, 0, z])
    assert np.array(poses[1:]) == pytest.approx(np.array([poses[0]] * 2), abs=1e-6)
    if robot:
        assert poses[0] == pytest.approx(Robot(robot, keyframe="home").get_camera_params().T_world_cam[:3, 3])
