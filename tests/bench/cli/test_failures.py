"""Every failure of a command is one message and a status that is not zero."""

import os
import random
import resource
import signal
import subprocess
import time
from pathlib import Path

import psutil
import pytest

from helpers import COMMAND, TURN, command, complaint, contents, printed, refused, write
from strands_robots.cli import main
from strands_robots.simulation import Robot, unwrap

LINE = ["eval", "t.yaml", "--failure-videos", "0", "--out", "out"]
FAULTS = {
    "ctypes.string_at(0)": "Segmentation fault",
    "os.abort()": "Aborted",
    "os._exit(0)": "with status 0",
    "ctypes.CDLL(None).exit(0)": "with status 0",
    "sys.exit(0)": "exit(0)",
    "os.kill(os.getpid(), 9)": "killed",
    "raise asyncio.CancelledError": "CancelledError",
    "bytearray(10**15)": "memory ran out",
    "time.sleep(600)": "Timed out",
}
PLACES = {
    "import": "{fault}\ndef Mine(observation): pass",
    "constructor": "class Mine:\n    def __init__(self): {fault}",
    "third episode": """class Mine:
    episodes = 0
    def reset(self): self.episodes += 1
    def __call__(self, observation):
        if self.episodes == 3: {fault}
        return dict(base_yaw=1.0)""",
}


@pytest.fixture(autouse=True)
def _task(scratch):
    write(scratch, {"t.yaml": TURN})


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize("fault", FAULTS)
def test_a_policy_that_dies_or_hangs(fault, place):
    Path("mine.py").write_text("import asyncio, ctypes, os, sys, time\n" + PLACES[place].format(fault=fault))
    timeout = 3 if "sleep" in fault else 600
    assert FAULTS[fault] in complaint(*LINE, "--policy", "mine:Mine", "--timeout", timeout)
    if place == "third episode":
        report = printed("report", "out")
        assert (report["episodes_completed"], report["n_episodes"], report["robot_name"]) == (2, 10, "demo_arm")


def test_a_crash_names_the_line():
    Path("mine.py").write_text("import ctypes\ndef act(observation):\n    ctypes.string_at(0)\n")
    assert "mine.py, line 3" in complaint(*LINE, "--policy", "mine:act")


def test_a_policy_that_changes_directory_stays_there_and_moves_nothing_else(scratch):
    mover = """
        import os, pathlib
        os.chdir("inner")
        def act(observation): return {"base_yaw": float(pathlib.Path("w").read_text())}
    """
    other = "import pathlib\ndef act(observation): return {'base_yaw': float(pathlib.Path('w').read_text())}"
    write(scratch, {"mover.py": mover, "other.py": other, "inner/w": "1", "w": "0"})
    line = ["compare", "t.yaml", "--policy", "mover:act", "--policy", "other:act", "--episodes", 2, "--out", "out"]
    assert [run["n_success"] for run in printed(*line)["runs"]] == [2, 0]
    assert (list(contents(scratch / "inner")), Path("out/report.html").exists()) == (["w"], True)


def test_videos_go_where_their_path_pointed_at_the_call(scratch):
    (scratch / "inner").mkdir()

    def mover(observation):
        os.chdir(scratch / "inner")
        return {"base_yaw": 0.0}

    video = {"path": "v.mp4", "width": 32, "height": 32}
    unwrap(Robot("demo_arm").eval_policy(policy_object=mover, n_episodes=2, max_steps=2, video=video))
    assert sorted(contents(scratch)) == ["t.yaml", "v_ep0.mp4", "v_ep1.mp4"]


def test_any_changed_byte_of_a_log_is_a_message_or_changes_nothing(capfd):
    assert main([*LINE, "--episodes", "2"]) == 0
    log = Path("out/episodes.jsonl")
    rng = random.Random(0)
    whole = log.read_bytes()
    capfd.readouterr()
    assert main(["report", "out", "--json"]) == 0
    expected = capfd.readouterr().out
    for place in rng.sample(range(len(whole)), 150):
        log.write_bytes(whole[:place] + bytes([rng.choice(b'019x"{,\xff')]) + whole[place + 1 :])
        status = main(["report", "out", "--json"])
        said = capfd.readouterr()
        assert (status, said.out) == (0, expected) or (status, "episodes.jsonl" in said.err) == (1, True), place


@pytest.mark.parametrize("text", ["", "[]", '{"format_version": 1}', '{"format_version": 1, "setup": {}}', "[" * 10**5])
def test_a_damaged_report_is_named(text):
    printed(*LINE, "--episodes", 1)
    Path("out/report.json").write_text(text)
    assert "report.json" in complaint("report", "out")


@pytest.mark.parametrize("name", ["eval", "compare", "record"])
def test_an_absurd_number_of_episodes_is_refused(name):
    assert "1,000,000" in complaint(name, "t.yaml", "--episodes", 10**9, "--out", "out")


def test_also_from_python():
    refused(Robot("demo_arm").eval_policy(n_episodes=10**9), "1,000,000")
    refused(Robot("demo_arm").eval_policy(episode_indices=range(10**9)), "1,000,000")


def test_the_default_number_of_environments_fits_the_memory_and_too_many_is_a_message(scratch):
    places = (f"[{1 + i % 20 / 10}, {i // 20 / 10}, 0.015]" for i in range(400))
    boxes = "".join(f"  o{i}: {{size: [0.03, 0.03, 0.03], position: {place}}}\n" for i, place in enumerate(places))
    write(scratch, {"t.yaml": "default_robot: demo_arm\nmax_steps: 1\nobjects:\n" + boxes})

    def run(*more):
        def cap():
            resource.setrlimit(resource.RLIMIT_AS, (3 << 30, 3 << 30))

        line = [*COMMAND, "eval", "t.yaml", "--policy", "hold", "--episodes", "64", *more]
        return subprocess.run(line, capture_output=True, text=True, preexec_fn=cap, check=False)

    fitted = run()
    forced = run("--num-envs", "64")
    assert (fitted.returncode, "Ran 32" in fitted.stdout) == (0, False), fitted.stderr
    assert (forced.returncode, "memory" in forced.stderr, "Traceback" in forced.stderr) == (1, True, False)


def test_a_name_that_the_terminal_cannot_show(scratch):
    Path("t.yaml").write_text(TURN.replace("name: turn", "name: 把"), encoding="utf-8")
    assert "\\u628a" in command("eval", "t.yaml", "--episodes", 1, PYTHONIOENCODING="ascii").stdout


def started(*line):
    Path("slow.py").write_text(
        "import time\ndef act(observation):\n    time.sleep(0.01)\n    return {'base_yaw': 0.0}\n"
    )
    process = subprocess.Popen([*COMMAND, *line, "--policy", "slow:act", "--episodes", "500"], start_new_session=True)
    while not Path("out/episodes.jsonl").exists() and process.poll() is None:
        time.sleep(0.05)
    return process


@pytest.mark.parametrize("send", [os.kill, os.killpg])
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_each_signal_stops_the_run_and_leaves_its_report(capfd, number, send):
    process = started(*LINE)
    send(process.pid, number)
    assert process.wait(30) == 128 + number
    assert "Stopped after" in capfd.readouterr().out
    assert sorted(contents(Path("out"))) == ["episodes.jsonl", "report.html", "report.json"]


def test_a_running_evaluation_can_be_read_and_dies_with_its_command():
    process = started(*LINE)
    [worker] = psutil.Process(process.pid).children()
    assert printed("report", "out")["episodes_completed"] > 0
    assert "is writing to" in complaint(*LINE)
    process.kill()
    process.wait()
    deadline = time.monotonic() + 10
    while worker.is_running() and worker.status() != psutil.STATUS_ZOMBIE:
        assert time.monotonic() < deadline
        time.sleep(0.05)
