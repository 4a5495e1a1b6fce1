"""A folder never holds the episodes of two experiments, and its report covers all that it holds."""

import json
import os
from pathlib import Path

import numpy as np
import onnx
import pytest

from helpers import TURN, command, complaint, contents, printed, write

LINE = ["eval", "t.yaml", "--failure-videos", 0, "--out", "out"]
POLICY = """
    import ctypes, glob, json, os, random, sqlite3, subprocess
    from pathlib import Path

    def through_c(name):
        libc, buffer = ctypes.CDLL(None), ctypes.create_string_buffer(64)
        libc.read(libc.open(name, 0), buffer, 63)
        return buffer.value

    class Mine:
        def __init__(self, folder=None):
            self.folder = folder
        def __call__(self, observation):
            return {"base_yaw": float(%s)}
"""


@pytest.fixture(autouse=True)
def _task(scratch):
    write(scratch, {"t.yaml": TURN})


def begin(scratch, expression, files=(), *options, **environment):
    write(scratch, {"mine.py": POLICY % expression, **dict(files)})
    line = [*LINE, "--policy", "mine:Mine", *options]
    printed(*line, "--episodes", 3, **environment)
    return [*line, "--episodes", 5]


SEEN = {
    "a path that is put together": ("Path('run' + str(1), 'w').read_text()", "run1/w", "%s"),
    "a file that another names": ("Path(Path('index').read_text()).read_text()", "shard.bin", "%s"),
    "a late import": ("__import__('helper').W", "helper.py", "W = %s"),
}


@pytest.mark.parametrize("kind", SEEN)
def test_a_file_that_the_policy_opens_is_named_and_no_option_mixes_the_two(scratch, kind):
    expression, name, text = SEEN[kind]
    line = begin(scratch, expression, {name: text % 1.0, "index": "shard.bin"})
    before = contents(scratch / "out")
    write(scratch, {name: text % -1.0})
    for more in ([], ["--resume"]):
        assert f"the content of the policy differs in {name}" in complaint(*line, *more)
    assert contents(scratch / "out") == before
    write(scratch, {name: text % 1.0})
    assert printed(*line)["episodes_resumed"] == 3


@pytest.mark.parametrize("name", ["base.yaml", "part.xml"])
def test_a_change_in_what_a_spec_extends_or_its_object_includes(scratch, name):
    files = {
        "t.yaml": "extends: base.yaml\nobjects: {box: {model_path: box.xml, position: [2, 0, 0.3]}}",
        "base.yaml": TURN,
        "box.xml": '<mujoco><include file="part.xml"/></mujoco>',
        "part.xml": '<mujoco><worldbody><body><geom size="0.3"/></body></worldbody></mujoco>',
    }
    line = begin(scratch, "1", files)
    write(scratch, {name: files[name].replace("0.3", "0.2")})
    assert "benchmark" in complaint(*line)


def test_a_newer_checkpoint_that_the_policy_picks_by_itself(scratch):
    line = begin(scratch, "Path(max(glob.glob('step-*'))).read_text()", {"step-1": "1"})
    write(scratch, {"step-2": "-1"})
    assert "step-2" in complaint(*line, "--resume")


def test_a_whole_folder_counts_though_python_never_opens_it(scratch):
    line = begin(scratch, "through_c(b'ck/a/b/w')", {"ck/a/b/w": "1"}, "--policy-option", "folder=ck")
    write(scratch, {"ck/a/b/w": "-1"})
    assert "ck/a/b/w" in complaint(*line, "--resume")


@pytest.mark.parametrize(
    "expression",
    [
        "through_c(b'w')",
        "os.environ['W']",
        "self.__dict__.get('w') or vars(self).setdefault('w', subprocess.check_output(['cat', 'w']))",
    ],
)
def test_a_change_that_no_file_shows_is_caught_by_the_replay(scratch, expression):
    line = begin(scratch, expression, {"w": "0.32"}, W="0.32")
    assert printed(*line, W="0.32")["episodes_resumed"] == 3
    write(scratch, {"w": "0.321"})  # it succeeds all the same
    assert "went differently when it was run again" in complaint(*line, W="0.321")


def test_what_does_not_repeat_goes_on_only_when_asked_and_the_report_says_so(scratch):
    line = begin(scratch, "random.SystemRandom().uniform(-0.2, 0.2)")  # far targets would all saturate the servo alike
    assert "--resume" in complaint(*line)
    assert printed(*line, "--resume")["episodes_resumed"] == 3
    assert "added with --resume" in command("report", "out").stdout
    assert "added with --resume" in Path("out/report.html").read_text()


def test_a_changed_file_with_the_same_episodes_is_the_users_call(scratch):
    line = begin(scratch, "1")
    Path("mine.py").write_text(Path("mine.py").read_text() + "# a comment\n")
    assert "mine.py" in complaint(*line)
    assert printed(*line, "--resume")["episodes_completed"] == 5
    assert printed(*line)["episodes_resumed"] == 5


def test_a_declared_identity(scratch):
    source = "import os\ndef act(observation): return {'base_yaw': 1.0}\nact.identity = os.environ['CHECKPOINT']\n"
    write(scratch, {"served.py": source})
    line = [*LINE, "--policy", "served:act", "--episodes", 2]
    assert printed(*line, CHECKPOINT="a")["policy_identity"] == "a"
    assert "identity is 'a' there and 'b' here" in complaint(*line, "--resume", CHECKPOINT="b")
    assert printed(*line, CHECKPOINT="a")["episodes_resumed"] == 2


def test_logs_secrets_and_a_move_of_the_project_are_no_change(scratch):
    logs = "Path('log').open('a').write('x') and Path('log').read_text() and Path('.env').read_text() and 1"
    line = begin(scratch, logs, {".env": "KEY=1"})
    assert ".env" not in Path("out/episodes.jsonl").read_text()
    write(scratch, {".env": "KEY=2"})
    names = os.listdir(scratch)  # noqa: PTH208
    Path("moved").mkdir()
    for name in names:
        Path(name).rename(Path("moved", name))
    assert printed(*line, cwd="moved")["episodes_resumed"] == 3


def test_the_tensors_that_an_onnx_file_keeps_elsewhere(scratch):
    def save(value):
        weights = onnx.numpy_helper.from_array(np.full((1, 1), value, np.float32), "w")
        ports = [[onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [1, 1])] for name in "xy"]
        graph = onnx.helper.make_graph([onnx.helper.make_node("Add", ["x", "w"], ["y"])], "g", *ports, [weights])
        model = onnx.helper.make_model(graph, ir_version=9, opset_imports=[onnx.helper.make_opsetid("", 17)])
        Path("tensors").unlink(missing_ok=True)
        onnx.save(model, "net.onnx", save_as_external_data=True, location="tensors", size_threshold=0)

    layout = "control_frequency: 50\njoints: [base_yaw]\ndefault_pose: 0\naction_scale: 1\nobservation: [joint_offsets]"
    write(scratch, {"net.yaml": layout})
    save(0.5)
    assert printed(*LINE, "--policy", "net.onnx", "--episodes", 2)["n_success"] == 2
    save(-0.5)
    assert "differs in tensors;" in complaint(*LINE, "--policy", "net.onnx", "--resume")


def test_an_alias_is_the_same_engine():
    printed(*LINE, "--backend", "mj", "--episodes", 2)
    assert printed(*LINE, "--episodes", 3)["episodes_resumed"] == 2


def test_a_comparison_asked_for_fewer_episodes_or_runs_loses_none():
    line = ["compare", *LINE[1:], "--policy", "hold", "--policy", "mock"]
    printed(*line, "--policy", "mock:amplitude=0.1", "--episodes", 4)
    assert "more runs" in complaint(*line, "--episodes", 4)
    again = printed(*line, "--policy", "mock:amplitude=0.1", "--episodes", 2)
    assert [run["episodes_completed"] for run in again["runs"]] == [4, 4, 4]
    assert len(printed(*line, "--episodes", 2, "--overwrite")["runs"]) == 2
    assert [run["episodes_completed"] for run in printed("report", "out")["runs"]] == [2, 2]


def test_episodes_after_a_gap_are_mentioned_and_the_gap_is_filled():
    whole = printed(*LINE, "--episodes", 6)
    header, *lines = Path("out/episodes.jsonl").read_text().splitlines(keepends=True)
    Path("out/episodes.jsonl").write_text(header + "".join(x for x in lines if json.loads(x)["record"]["episode"] != 2))
    assert "has lost" in complaint("report", "out")
    Path("out/report.json").unlink()
    report = printed("report", "out")
    assert (report["episodes_completed"], report["episodes_after_a_gap"], report["n_episodes"]) == (2, 3, 6)
    assert printed(*LINE, "--episodes", 1)["episodes"] == whole["episodes"]


def test_a_rerun_that_differs_keeps_the_stored_episodes_video(scratch):
    line = begin(scratch, "os.environ['W']", {}, "--video", W="1")
    before = Path("out/turn_ep1.mp4").read_bytes()
    assert "differs from the stored record" in command(*line, "--rerun", 1, W="0.2").stdout
    assert (Path("out/turn_ep1.mp4").read_bytes(), Path("out/turn_ep1_again.mp4").exists()) == (before, True)


def test_source_that_is_only_shown_in_a_traceback_is_no_file_of_the_policy(scratch):
    line = begin(scratch, "bool(__import__('linecache').getline('caller.py', 1))", {"caller.py": "first = 1"})
    write(scratch, {"caller.py": "second = 2"})
    assert printed(*line)["episodes_resumed"] == 3
