"""`eval`, `compare` and `report` on suites."""

import csv
import json
import os
import shutil
import signal
from pathlib import Path

import pytest
from scipy import stats

from coins import fields, loads, run, task, wins, write_tasks
from helpers import command, contents, write
from strands_robots.evaluation import cluster

EVAL = "eval --policy coin:Coin --episodes 8 --out out"
THREE = "--policy coin:Coin:chance=1 --policy coin:Coin:chance=0.1 --policy coin:Coin:chance=0.9"
UNRATED = "default_robot: demo_arm\nmax_steps: 3"


@pytest.fixture(autouse=True)
def _tasks(scratch):
    write_tasks(scratch)


def outcomes(report):
    return [record["success"] for record in report["episodes"]]


def table():
    with Path("out/suite.csv").open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def test_a_suite_gives_each_tasks_own_report_and_one_table(capfd):
    suite = fields(capfd, f"{EVAL} two.yaml c.yaml")
    assert {name: outcomes(report) for name, report in suite["tasks"].items()} == {n: wins(n, 8) for n in "abc"}
    assert suite["tasks"]["b"]["episodes"] == fields(capfd, "eval b.yaml --policy coin:Coin --episodes 8")["episodes"]
    mean = sum(sum(wins(name, 8)) for name in "abc") / 24
    low, high = suite["mean_success_ci95"]
    assert low < suite["mean_success_rate"] == pytest.approx(mean)
    assert high > mean
    assert json.loads(Path("out/suite.json").read_text()) == suite == fields(capfd, "report out")
    rows = table()
    assert [(row["task"], float(row["success_rate"])) for row in rows] == [
        *((name, sum(wins(name, 8)) / 8) for name in "abc"),
        ("(mean)", pytest.approx(mean)),
    ]
    assert (float(rows[1]["avg_progress"]), rows[1]["commonest_stop"]) == (
        0.5 + sum(wins("b", 8)) / 16,
        "before '<b>far'",
    )
    assert fields(capfd, "eval b.yaml --policy coin:Coin --episodes 9 --out out/b")["episodes_resumed"] == 8
    summary = run(capfd, "report out").out
    assert all(text in summary for text in ("mean of 3 tasks", f"{sum(wins('b', 9))} of 9", "before '<b>far'"))


def test_users_text_stays_text_and_variations_are_shown(capfd):
    write(Path(), {"odd.yaml": task("=1+1 <i>/../x")})
    summary = run(capfd, f"{EVAL} b.yaml odd.yaml --vary friction=0.5:2").out
    assert "Varied: friction=0.5:2" in summary.splitlines()
    assert (table()[1]["task"], table()[1]["vary"]) == ("'=1+1 <i>/../x", "friction=0.5:2")
    assert sorted(path.name for path in Path("out").iterdir() if path.is_dir()) == ["_1_1_i_x", "b"]
    for page in (Path("out/report.html").read_text(), Path("out/b/report.html").read_text()):
        assert ("&lt;b&gt;far" in page, "<b>far" in page, "friction=0.5:2" in page) == (True, False, True)
    assert "<i>/" not in Path("out/report.html").read_text()
    assert "friction is" in run(capfd, f"{EVAL} b.yaml odd.yaml --vary friction=1", status=1).err
    assert "vary is" in run(capfd, f"{EVAL} b.yaml odd.yaml", status=1).err


@pytest.mark.parametrize(
    ("line", "suite", "complaint"),
    [
        ("eval a.yaml raech", "", "Did you mean 'reach'?"),
        ("eval tabeltop", "", "Did you mean 'tabletop'?"),
        ("eval two.yaml a.yaml", "", "a.yaml is listed twice"),
        ("eval a.yaml upper.yaml", "", "would share the name and the folder"),
        ("eval s.yaml", "benchmarks: [a.yaml, gone.yaml]", "s.yaml: gone.yaml: cannot read"),
        ("eval s.yaml", "benchmarks: [a.yaml, s.yaml]", "a suite lists only benchmarks"),
        ("eval s.yaml", "benchmarks: []", "at least one"),
        ("eval s.yaml", "benchmarks: reach", "benchmarks must be"),
        ("eval s.yaml", "{benchmarks: [reach], episodes: 5}", "episodes"),
        ("eval s.yaml", f"benchmarks: {['reach'] * 257}", "at most 256"),
        ("eval two.yaml --rerun 1", "", "one benchmark"),
        ("record two.yaml", "", "is a suite"),
        ("compare a.yaml s.yaml --policy hold --policy mock", UNRATED, "no success clause"),
    ],
    ids=lambda text: text[:30],
)
def test_bad_input_is_refused_before_anything_runs(capfd, monkeypatch, line, suite, complaint):
    monkeypatch.setattr("strands_robots.cli.record.require_lerobot", lambda _: None)
    write(Path(), {"s.yaml": suite, "upper.yaml": task("A")})
    assert complaint in run(capfd, f"{line} --out out", status=1).err
    assert not Path("out").exists()


def test_spec_files_are_relative_to_the_suite_and_a_task_with_no_rate_is_left_out_aloud(capfd):
    write(Path(), {"deep/s.yaml": "benchmarks: [../a.yaml, idle.yaml]", "deep/idle.yaml": UNRATED})
    suite = fields(capfd, f"{EVAL} deep/s.yaml")
    assert (suite["suite"], suite["tasks_in_mean"], suite["mean_success_rate"]) == ("s", ["a"], sum(wins("a", 8)) / 8)
    assert "idle: It has no success clause" in run(capfd, "report out").out


def test_the_installed_suites_are_listed(capfd):
    assert any(line.startswith("tabletop ") for line in run(capfd, "benchmarks").out.splitlines())


@pytest.mark.parametrize("episode", [0, 5])
def test_a_task_that_fails_leaves_the_others_and_no_mean(capfd, monkeypatch, episode):
    monkeypatch.setenv("FAULT", f"b {episode} raise")
    done = run(capfd, f"{EVAL} two.yaml c.yaml --num-envs 1 --min-success-rate 0.01", status=1)
    assert "1 of 3 tasks ended in an error: b" in done.err
    assert "There is no mean, because these tasks did not finish: b." in done.out
    suite = fields(capfd, "report out")
    assert (suite["mean_success_rate"], suite["unfinished"]) == (None, ["b"])
    assert "ZeroDivisionError" in suite["tasks"]["b"]["error"]
    assert outcomes(suite["tasks"]["c"]) == wins("c", 8)
    assert [row["status"] for row in table()[:3]] == ["finished", "error", "finished"]
    monkeypatch.delenv("FAULT")
    mended = fields(capfd, f"{EVAL} two.yaml c.yaml")
    assert [report["episodes_resumed"] for report in mended["tasks"].values()] == [8, episode, 8]
    assert (mended["errors"], mended["tasks_in_mean"]) == ({}, ["a", "b", "c"])


@pytest.mark.parametrize(("number", "status"), [(signal.SIGKILL, -signal.SIGKILL), (signal.SIGTERM, 143)])
def test_it_resumes_after_a_kill(capfd, monkeypatch, number, status):
    monkeypatch.setenv("FAULT", f"b 3 {int(number)}")
    line = f"{EVAL} two.yaml c.yaml --num-envs 1"
    assert command(*line.split(), "--failure-videos", 0).returncode == status
    monkeypatch.delenv("FAULT")
    cut = fields(capfd, "report out")
    assert (cut["unfinished"], cut["mean_success_rate"]) == (["b", "c"], None)
    resumed = fields(capfd, line)["tasks"]
    assert [(report["episodes_resumed"], outcomes(report)) for report in resumed.values()] == [
        (kept, wins(name, 8)) for kept, name in zip((8, 3, 0), "abc", strict=True)
    ]


def test_a_task_may_be_added_but_no_other_experiment(capfd):
    run(capfd, f"{EVAL} two.yaml")
    before = contents(Path("out"))
    for line, complaint in {
        f"{EVAL} a.yaml c.yaml": "more tasks, such as b",
        f"{EVAL} c.yaml two.yaml --seed 1": "seed is 0 there",
        f"{EVAL} a.yaml --overwrite": "holds a suite",
        f"compare two.yaml {THREE} --out out": "different evaluation",
        f"{EVAL} two.yaml --out out/a": "different evaluation",
    }.items():
        assert complaint in run(capfd, line, status=1).err
    module = Path("coin.py").read_text()
    Path("coin.py").write_text(f"{module}\n# changed")
    for tasks in ("c.yaml two.yaml", "two.yaml c.yaml"):
        assert "--resume" in run(capfd, f"{EVAL} {tasks}", status=1).err
    assert contents(Path("out")) == before
    write(Path(), {"d.yaml": task("d")})
    shutil.copytree("out", "doubted")
    doubted = fields(capfd, f"{EVAL} two.yaml d.yaml --resume --out doubted")["tasks"]
    assert "coin.py" in doubted["d"]["resume_doubts"][0]
    Path("coin.py").write_text(module)
    added = fields(capfd, f"{EVAL} c.yaml two.yaml")["tasks"]
    assert {name: report["episodes_resumed"] for name, report in added.items()} == {"c": 0, "a": 8, "b": 8}


def test_overwrite_replaces_all_tasks_with_the_first_new_episode_and_keeps_other_files(capfd):
    run(capfd, f"{EVAL} two.yaml")
    write(Path("out"), {"notes.txt": "mine", "b/notes.txt": "mine"})
    before = contents(Path("out"))
    assert "2 of 2 tasks" in run(capfd, f"{EVAL} a.yaml c.yaml --overwrite --vary gone.mass=1", status=1).err
    assert contents(Path("out")) == before
    assert list(fields(capfd, f"{EVAL} a.yaml c.yaml --overwrite --seed 1")["tasks"]) == ["a", "c"]
    assert (list(contents(Path("out/b"))), Path("out/notes.txt").read_text()) == (["notes.txt"], "mine")


@pytest.mark.parametrize("name", ["suite.json", "suite.csv", "report.html", "b/report.html"])
def test_a_file_that_we_did_not_write_is_replaced_only_when_asked(capfd, name):
    write(Path("out"), {name: "mine"})
    assert "--overwrite" in run(capfd, f"{EVAL} two.yaml", status=1).err
    assert contents(Path("out")) == {name: b"mine"}
    run(capfd, f"{EVAL} two.yaml --overwrite --episodes 1")
    assert Path("out", name).read_text() != "mine"


def test_a_heavy_policy_is_loaded_once_for_the_suite(capfd):
    run(capfd, "eval two.yaml c.yaml --policy coin:Light --episodes 2")
    assert len(loads()) == 3
    run(capfd, "eval two.yaml c.yaml --policy coin:Heavy --episodes 2")
    assert len(loads()) == 1
    run(capfd, "compare two.yaml c.yaml --policy coin:Heavy --policy coin:Heavy:chance=1 --episodes 2")
    assert len(loads()) == 2


def holm_by_hand(p_values):
    ranked = sorted(p_values)
    return [min(1, max((len(ranked) - i) * q for i, q in enumerate(ranked) if q <= p)) for p in p_values]


def p_tests(pairs):
    found = (test for pair in pairs for test in (pair, pair.get("steps"), pair.get("reward")))
    return [test for test in found if test and test["p_value"] is not None]


def test_a_comparison_has_each_tasks_difference_and_the_means_and_corrects_them_all(capfd):
    suite = fields(capfd, f"compare two.yaml {THREE} --episodes 14 --out out")
    losses = {name: 14 - sum(wins(name, 14, 0.1)) for name in "ab"}
    for name, lost in losses.items():
        pair = suite["tasks"][name]["pairs"][0]
        assert (pair["difference"], pair["p_value"]) == pytest.approx((-lost / 14, stats.binomtest(0, lost).pvalue))
    worse, alike = suite["pairs"]
    seeds = sum(not (a and b) for a, b in zip(wins("a", 14, 0.1), wins("b", 14, 0.1), strict=True))
    assert (worse["difference"], worse["p_value"]) == pytest.approx((-sum(losses.values()) / 28, 2 / 2**seeds))
    assert (worse["differs_in"], alike["differs_in"], worse["difference_ci95"][1] < 0) == (["success"], [], True)
    every = p_tests([*suite["pairs"], *(pair for own in suite["tasks"].values() for pair in own["pairs"])])
    assert [test["adjusted_p_value"] for test in every] == pytest.approx(holm_by_hand([t["p_value"] for t in every]))
    alone = p_tests(fields(capfd, "report out/a")["pairs"])
    assert 3 <= len(alone) < len(every)
    assert [test["adjusted_p_value"] for test in alone] == pytest.approx(holm_by_hand([t["p_value"] for t in alone]))
    assert fields(capfd, "report out") == suite
    assert "less often on average. Its rate is shown to be lower in 2 of 2" in run(capfd, "report out").out
    assert float(table()[-2]["difference"]) == worse["difference"]


@pytest.mark.needs("ray")
@pytest.mark.filterwarnings("ignore::ResourceWarning", "ignore::pytest.PytestUnraisableExceptionWarning")
def test_one_cluster_serves_the_suite_and_its_worker_keeps_a_heavy_policy(capfd, monkeypatch):
    connections = []
    connect = cluster.connect
    monkeypatch.setattr(cluster, "connect", lambda *given: connections.append(given) or connect(*given))
    monkeypatch.setenv("FAULT", "b 2 raise")
    suite = fields(
        capfd, "compare two.yaml c.yaml --policy coin:Heavy --policy coin:Coin:chance=0.9 --episodes 6 --ray", 1
    )
    assert (len(connections), len([process for process in loads() if process != os.getpid()])) == (1, 1)
    assert suite["unfinished"] == ["b"]
    for name in "ac":
        assert list(map(outcomes, suite["tasks"][name]["runs"])) == [wins(name, 6), wins(name, 6, 0.9)]
