import json
import shutil

import pytest

from helpers import command, install_fake
from strands_robots.cli import main

NOISY = """
import os
from strands_robots.policies import MockPolicy

class Noisy(MockPolicy):
    def reset(self, seed=None):
        print("from Python")
        os.write(1, b"from C")

def broken(observation):
    return {"elbow": float("nan")}
"""


pytestmark = pytest.mark.usefixtures("scratch")


@pytest.mark.parametrize(
    ("benchmark", "reference"),
    [("go2_walk_forward", 121), ("go2_strafe_left", 157), ("go2_turn_left", 89), ("g1_walk_forward", 128)],
)
def test_pretrained_policies_match_plain_mujoco(real, pretrained, capfd, benchmark, reference):
    folder = pretrained(real(benchmark.partition("_")[0]))
    assert main(["eval", benchmark, "--policy", str(folder), "--episodes", "3", "--json"]) == 0
    report = json.loads(capfd.readouterr().out)
    assert report["success_rate"] == 1
    crossings = [episode["steps"] - 25 for episode in report["episodes"]]  # success must then last half a second
    assert crossings == pytest.approx([reference] * 3, rel=0.15)


def test_the_summary_and_the_files(tmp_path, capsys):
    line = ["eval", "reach", "--policy", "scripted", "--episodes", "2", "--video", "--out", "out"]
    assert main(line) == 0
    printed = capsys.readouterr()
    assert "2 of 2 episodes succeeded (100.0%, 95% interval 34.2% to 100.0%)" in printed.out
    assert "2/2" in printed.err
    files = ["episodes.jsonl", "reach_ep0.mp4", "reach_ep1.mp4", "report.html", "report.json"]
    assert sorted(path.name for path in tmp_path.glob("out/*")) == files
    stored = (tmp_path / "out/report.json").read_text()
    assert [json.loads(stored)[key] for key in ("format_version", "n_success")] == [1, 2]
    assert main([*line, "--seed", "1"]) == 1
    assert "different evaluation" in capsys.readouterr().err
    assert (tmp_path / "out/report.json").read_text() == stored


def test_an_onnx_folder_may_hold_a_config_file(real, pretrained, scratch):
    shutil.copytree(pretrained(real("go2")), "policy", copy_function=shutil.copyfile)
    (scratch / "policy").chmod(0o755)
    (scratch / "policy/config.json").write_text("{}")
    assert main(["eval", "go2_turn_left", "--policy", "policy", "--episodes", "1"]) == 0


def test_a_benchmarks_name_stays_inside_the_output_folder(tmp_path):
    (tmp_path / "t.yaml").write_text("name: ../../x\ndefault_robot: demo_arm\nmax_steps: 1")
    assert main(["eval", "t.yaml", "--episodes", "1", "--video"]) == 0
    assert [path.relative_to(tmp_path).parts[0] for path in tmp_path.rglob("*.mp4")] == ["runs"]


def test_json_is_alone_on_standard_output(tmp_path):
    (tmp_path / "mine.py").write_text(NOISY)
    done = command(
        "eval", "reach", "--policy", "mine:Noisy", "--policy-option", "amplitude=0.1", "--episodes", 1, "--json"
    )
    assert (done.returncode, json.loads(done.stdout)["policy"]) == (0, "Noisy")
    assert "from C" in done.stderr
    done = command("eval", "reach", "--policy", "mine:broken", "--json")
    assert (done.returncode, json.loads(done.stdout)["success_rate"]) == (1, None)


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["pick_cub"], "Did you mean 'pick_cube'"),
        (["missing.yaml"], "missing.yaml: cannot read"),
        (["reach", "--backend", "bullet"], "Unknown backend"),
        (["reach", "--robot", "so1000"], "Did you mean 'so100'"),
        (["reach", "--robot", "demo_quadruped"], "workspace"),
        (["reach", "--policy", "scriptd"], "Did you mean 'scripted'"),
        (["reach", "--policy", "nowhere:Thing"], "No module named 'nowhere'"),
        (["reach", "--policy", "weights.onnx"], "no such file"),
        (["reach", "--policy-option", "amplitude"], "KEY=VALUE"),
        (["reach", "--episodes", "0"], "--episodes"),
        (["reach", "--seed", "-1"], "--seed"),
        (["reach", "--base", "fixed"], "needs --robot"),
        (["reach", "--out", __file__], "is a file"),
    ],
)
def test_bad_input_gives_one_message(tmp_path, capfd, arguments, complaint):
    assert main(["eval", "--video", *arguments]) == 1
    printed = capfd.readouterr()
    [message] = printed.err.splitlines()
    assert (complaint in message, printed.out, list(tmp_path.iterdir())) == (True, "", [])


@pytest.mark.parametrize(
    ("name", "expected"),
    [("backends", "mj mjc mjx"), ("robots", "demo_quadruped"), ("benchmarks", "Pick up the red cube.")],
)
def test_listings(capsys, name, expected):
    assert main([name]) == 0
    assert expected in capsys.readouterr().out


def test_doctor(tmp_path):
    healthy = command("doctor")
    assert (healthy.returncode, "renders headless" in healthy.stdout, "GPU" in healthy.stdout) == (0, True, True)
    install_fake(tmp_path, "strands-robots", "[strands_robots.backends]\nold = gone:Engine")
    clashing = command("doctor", PYTHONPATH=str(tmp_path))
    assert clashing.returncode == 1
    assert "pip uninstall strands-robots" in clashing.stdout
    assert "No module named 'gone'" in clashing.stdout


def test_a_command_leaves_the_warnings_of_reports_on(arm, caplog):
    assert main(["eval", "reach", "--episodes", "1", "--failure-videos", "0"]) == 0
    arm.eval_policy(max_steps=1)
    assert "success_rate is None" in caplog.text
