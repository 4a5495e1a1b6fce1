"""What earlier releases stored opens whole, and `report` reads any folder of results."""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest

from helpers import ROOT, TURN, command, complaint, contents, printed, python, write
from strands_robots.simulation import Robot, load_benchmark, unwrap

RELEASED = ROOT / "tests/released/0.1.0"


@pytest.fixture(autouse=True)
def _a_copy(scratch):
    shutil.copytree(RELEASED, scratch, dirs_exist_ok=True)


def stored(name):
    return json.loads((RELEASED / name).read_text())


def assert_has_all_of(new, old):
    wanted = {key: value for key, value in old.items() if key not in ("format_version", "setup")}
    assert {key: new[key] for key in wanted} == wanted


def videos(page):
    return re.findall(r'src="(data:video[^"]*)"', Path(page).read_text())


def test_results_give_all_that_eval_printed_and_the_page_keeps_its_video():
    report = printed("report", "results")
    assert_has_all_of(report, stored("results-printed.json"))
    assert (report["engine"], report["benchmark_version"], report["distinct_episodes"]) == ("mujoco", 1, 6)
    assert len(videos("results/report.html")) == 1
    assert videos("results/report.html") == videos(RELEASED / "results/report.html")
    assert "not won at reset" in Path("results/report.html").read_text()
    assert Path("results/episodes.jsonl").read_bytes() == (RELEASED / "results/episodes.jsonl").read_bytes()


def test_results_from_before_there_was_a_log():
    assert_has_all_of(printed("report", "report-only"), stored("report-only/report.json"))
    assert "1 of 1" in Path("report-only/report.html").read_text()
    assert "different evaluation" in complaint("eval", "turn.yaml", "--episodes", 1, "--out", "report-only")


def test_results_of_a_run_that_was_killed_before_its_report():
    for name in ("report.json", "report.html"):
        Path("results", name).unlink()
    assert printed("report", "results")["episodes"] == stored("results-printed.json")["episodes"]


@pytest.mark.parametrize("removed", [[], ["comparison.json"], ["run-1", "run-2"]])
def test_a_comparison(removed):
    for path in (Path("comparison", name) for name in removed):
        shutil.rmtree(path) if path.is_dir() else path.unlink()
    old = stored("comparison/comparison.json")
    new = printed("report", "comparison")
    for now, then in zip(new["runs"], old["runs"], strict=True):
        assert_has_all_of(now, then)
    [pair] = new["pairs"]
    assert [pair[key] for key in ("first", "second", "only_second", "disagreeing_episodes", "partings")] == [
        old["pairs"][0][key] for key in ("first", "second", "only_second", "disagreeing_episodes", "partings")
    ]
    assert "mock minus hold" in command("report", "comparison").stdout


def test_released_results_are_added_to_only_when_asked():
    line = ["eval", "turn.yaml", "--policy", "mock:amplitude=0.3", "--episodes", 8, "--out", "results"]
    assert "--resume" in complaint(*line)
    assert contents(Path("results")) == contents(RELEASED / "results")
    report = printed(*line, "--resume", "--failure-videos", 0)
    assert (report["episodes"][:6], report["episodes_completed"]) == (stored("results-printed.json")["episodes"], 8)
    assert "0.1.0" in printed("report", "results")["resume_doubts"][0]


def assert_same_episodes(new, old):
    for now, then in zip(new, old, strict=True):
        assert {key: now[key] for key in then} == pytest.approx(then, rel=1e-4)


def test_a_spec_gives_the_episodes_that_it_gave():
    assert (load_benchmark("turn.yaml").max_steps, load_benchmark("turn.yaml").version) == (12, 1)
    report = printed("eval", "turn.yaml", "--policy", "mock:amplitude=0.3", "--episodes", 6)
    assert_same_episodes(report["episodes"], stored("results-printed.json")["episodes"])


@pytest.mark.needs("stable_baselines3")
def test_a_trained_policy_acts_as_it_did():
    report = printed("eval", "car_goal", "--policy", "./trained", "--episodes", 2)
    assert_same_episodes(report["episodes"], stored("trained-evaluated.json")["episodes"])


@pytest.mark.needs("lerobot")
def test_a_dataset_replays_and_is_brought_up_to_date_by_adding_to_it():
    import pandas as pd

    def states():
        files = sorted(Path("dataset").glob("data/*/*.parquet"))
        return np.stack(pd.concat(map(pd.read_parquet, files))["observation.state"])

    before = states()
    sim = Robot("demo_quadruped")
    assert unwrap(sim.replay_episode("local/stand", root="dataset", episode=1, speed=100))["frames_applied"] == 8
    assert sim.get_observation()["base_pos"][2] == pytest.approx(before[-1, 14], abs=0.005)
    assert command("record", "stand.yaml", "--policy", "hold", "--episodes", 1, "--out", "dataset").returncode == 0
    assert (states()[:16] == before).all()
    stats = json.loads(Path("dataset/meta/stats.json").read_text())
    assert stats["observation.state"]["q50"] == pytest.approx(np.median(states(), axis=0), abs=1e-6)
    gains = json.loads(Path("dataset/meta/info.json").read_text())["features"]["action"]["info"]["pd_gains"]
    assert gains == stored("dataset/meta/strands_robots/dataset.json")["drives"]


@pytest.mark.parametrize("line", [["eval"], ["compare", "--policy", "hold"]])
def test_report_prints_what_the_command_did_with_no_engine_and_no_policy(scratch, line):
    write(scratch, {"t.yaml": TURN, "mine.py": "def act(observation):\n    return {'base_yaw': 1.0}\n"})
    first = printed(*line, "t.yaml", "--policy", "mine:act", "--episodes", 3, "--failure-videos", 1, "--out", "out")
    page = Path("out/report.html").read_text()
    for name in ("t.yaml", "mine.py"):
        Path(name).unlink()
    script = """
        import sys
        from strands_robots.cli import main
        assert main(["report", "out", "--json"]) == 0
        assert not {"mujoco", "newton", "warp", "torch"} & sys.modules.keys()
    """
    assert json.loads(python(script)) == first
    assert Path("out/report.html").read_text() == page


def test_report_refuses_what_is_no_result_and_leaves_a_foreign_page():
    assert "no results" in complaint("report", "dataset")
    assert "no folder" in complaint("report", "nowhere")
    Path("results/report.html").write_text("my notes")
    done = command("report", "results")
    assert (done.returncode, "succeeded" in done.stdout, "--overwrite" in done.stderr) == (0, True, True)
    assert Path("results/report.html").read_text() == "my notes"
