"""Recording cameras to video files. The kit checks what the frames show on every backend."""

import av
import numpy as np
import pytest

from helpers import contents, refused, snapshot
from strands_robots.backends.mujoco import MuJoCoSimEngine
from strands_robots.providers.mp4 import Mp4Writer
from strands_robots.recording_errors import RecordingFrameError
from strands_robots.simulation import Robot, unwrap

pytestmark = pytest.mark.usefixtures("scratch")

SMALL = {"width": 64, "height": 48}


def decoded(path):
    """The frames, and how many are played in a second."""
    with av.open(path) as video:
        return [frame.to_ndarray(format="rgb24") for frame in video.decode()], video.streams.video[0].average_rate


def test_each_camera_gets_a_file_of_what_it_saw_and_the_physics_is_the_same(arm, scratch):
    unwrap(arm.add_camera("side", [0.3, 0.7, 0.3], [0.2, 0, 0.2], **SMALL))
    unwrap(arm.send_action({"base_yaw": 1.5}, n_substeps=50))
    after_three_frames = arm.get_frame("side")[0]
    unwrap(arm.step(450))
    unfilmed = snapshot(arm)

    unwrap(arm.reset())
    first = arm.get_frame("side")[0]
    started = unwrap(arm.start_cameras_recording(name="turn", **SMALL))
    unwrap(arm.send_action({"base_yaw": 1.5}, n_substeps=500))
    assert (snapshot(arm), list(scratch.glob("videos/turn*"))) == (unfilmed, [])
    videos = unwrap(arm.stop_cameras_recording())["artifacts"]
    assert {video["camera"]: video["path"] for video in videos} == started["paths"]
    assert sorted(contents(scratch)) == ["videos/turn__default.mp4", "videos/turn__side.mp4"]
    frames, rate = decoded("videos/turn__side.mp4")
    nearest = [
        np.abs(np.array(frames, int) - seen).mean(axis=(1, 2, 3)).argmin() for seen in (first, after_three_frames)
    ]
    assert (len(frames), rate, nearest) == (30, 30, [0, 3])


def test_an_evaluation_is_filmed_one_episode_after_another(arm):
    unwrap(arm.start_cameras_recording(fps=25, **SMALL))
    report = unwrap(arm.eval_policy(n_episodes=3, max_steps=4))
    [video] = unwrap(arm.stop_cameras_recording())["artifacts"]
    assert ("cameras" in report["sequential_reason"], len(decoded(video["path"])[0])) == (True, 6)


def test_the_synchronous_form_takes_a_frame_for_each_call(arm):
    recording = unwrap(arm.start_cameras_recording_synchronous(fps=10, **SMALL))
    unwrap(arm.step(200))
    unwrap(arm.eval_policy(max_steps=3, on_frame=recording["on_frame"]))
    finished = recording["finalize"]()
    frames, rate = decoded(unwrap(finished)["artifacts"][0]["path"])
    assert (len(frames), rate) == (3, 10)
    unwrap(arm.start_cameras_recording(**SMALL))
    assert recording["finalize"]() == finished
    with pytest.raises(RecordingFrameError, match="is over"):
        recording["on_frame"]()
    unwrap(arm.step())
    assert unwrap(arm.stop_cameras_recording())["artifacts"][0]["frames"] == 1


def test_edits_a_removed_camera_and_destroy_keep_the_frames(real):
    with Robot(real("so101")) as sim:
        paths = unwrap(sim.start_cameras_recording(["wrist_cam", "default"], fps=10, name="a", **SMALL))["paths"]
        unwrap(sim.step(40))
        unwrap(sim.remove_camera("wrist_cam"))
        unwrap(sim.add_object("cube", position=[0.3, 0, 0.1]))
        unwrap(sim.step(20))
    assert paths["so101/wrist_cam"].endswith("a__so101__wrist_cam.mp4")
    assert [len(decoded(path)[0]) for path in paths.values()] == [2, 3]


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ({"cameras": ["defualt"]}, "Did you mean 'default'"),
        ({"cameras": []}, "not empty"),
        ({"cameras": ["a:b", "a__b"]}, "both be recorded"),
        ({"name": "../up"}, "file name"),
        ({"name": "é" * 125}, "short enough"),
        ({"output_dir": "file/below"}, "Cannot write"),
        ({"fps": 0}, "fps"),
    ],
)
def test_bad_arguments_start_nothing(sim, scratch, arguments, complaint):
    (scratch / "file").touch()
    for name in ("a:b", "a__b"):
        unwrap(sim.add_camera(name))
    refused(sim.start_cameras_recording(**{"cameras": ["default"], **SMALL} | arguments), complaint)
    refused(sim.stop_cameras_recording(), "No camera is being recorded")
    assert [path.name for path in scratch.iterdir()] == ["file"]


def test_one_recording_at_a_time_and_none_without_a_step(sim, scratch):
    (scratch / "scene.xml").write_text("<mujoco/>")
    unwrap(sim.start_cameras_recording(**SMALL))
    refused(sim.start_cameras_recording_synchronous(), "stop_cameras_recording first")
    refused(sim.load_scene("scene.xml"), "stop_cameras_recording first")
    refused(sim.stop_cameras_recording(), "no frame was taken")
    assert list(contents(scratch)) == ["scene.xml"]


def test_a_full_disk_is_reported_and_leaves_the_older_video(sim, scratch, monkeypatch):
    def fail(writer, frame):
        raise OSError("No space left")

    (scratch / "a__default.mp4").write_text("older")
    monkeypatch.setattr(Mp4Writer, "write", fail)
    unwrap(sim.start_cameras_recording(output_dir=".", fps=500, name="a", **SMALL))
    unwrap(sim.step(40))
    facts = refused(sim.stop_cameras_recording(), "No space left")
    assert (facts["artifacts"][0]["path"], contents(scratch)) == (None, {"a__default.mp4": b"older"})


def test_a_backend_that_gives_no_frames_does_not_offer_it():
    class Blind(MuJoCoSimEngine):
        CAPABILITIES = MuJoCoSimEngine.CAPABILITIES - {"render", "frames"}

    assert refused(Blind().start_cameras_recording())["capability"] == "camera_recording"
