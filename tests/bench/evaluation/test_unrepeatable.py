"""An engine that may not repeat, as on a GPU, is never taken to."""

import json
from pathlib import Path

import pytest

from helpers import TURN, write
from strands_robots.backends.mujoco import MuJoCoSimEngine
from strands_robots.cli import main

LINE = ["eval", "t.yaml", "--failure-videos", "0", "--out", "out", "--policy", "reads_a_file:act"]
POLICY = "from pathlib import Path\ndef act(observation): return {'base_yaw': float(Path('w').read_text())}\n"
WARNING = "may not repeat exactly"


@pytest.fixture
def run(scratch, capsys, monkeypatch):
    write(scratch, {"t.yaml": TURN, "reads_a_file.py": POLICY, "w": "0.5"})

    def command(*words, repeatable):
        monkeypatch.setattr(MuJoCoSimEngine, "REPEATABLE", repeatable)
        return main(list(map(str, words))), "".join(capsys.readouterr())

    return command


@pytest.mark.parametrize("repeatable", [True, False])
def test_the_results_say_so(run, repeatable):
    for words in ([*LINE, "--episodes", 2], [*LINE, "--rerun", 1], ["report", "out"]):
        status, said = run(*words, repeatable=repeatable)
        assert (status, WARNING in said) == (0, not repeatable)
    assert (WARNING in Path("out/report.html").read_text()) != repeatable
    assert json.loads(Path("out/report.json").read_text())["engine_repeatable"] == repeatable


def test_a_comparison_says_so(run):
    line = ["compare", "t.yaml", "--policy", "reads_a_file:act", "--policy", "hold", "--failure-videos", 0]
    status, said = run(*line, "--episodes", 2, "--out", "out", repeatable=False)
    assert (status, WARNING in said) == (0, True)


def test_the_warning_stays_when_a_repeatable_device_adds_episodes(run):
    run(*LINE, "--episodes", 2, repeatable=False)
    status, said = run(*LINE, "--episodes", 3, repeatable=True)
    assert (status, WARNING in said) == (0, True)


@pytest.mark.parametrize("repeatable", [True, False])
def test_an_episode_that_goes_differently_proves_nothing(run, repeatable):
    run(*LINE, "--episodes", 2, repeatable=repeatable)
    Path("w").write_text("0.6")
    status, said = run(*LINE, "--episodes", 3, repeatable=repeatable)
    assert (status, "which this engine may do by itself" in said) == (1, not repeatable)
    status, _ = run(*LINE, "--episodes", 3, "--resume", repeatable=repeatable)
    assert status == (1 if repeatable else 0)
