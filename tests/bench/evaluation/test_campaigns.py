"""`eval --out`, `--ray` and `compare`."""

import contextlib
import json
import math
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import psutil
import pytest
import trimesh

from helpers import command
from pages import in_chromium
from strands_robots.cli import main
from strands_robots.evaluation import cluster, paired, shipping, worker
from strands_robots.evaluation.plan import Plan
from strands_robots.evaluation.setup import Evaluator, Setup

pytestmark = pytest.mark.usefixtures("scratch")

FRAIL = """
import os, pathlib, sys, time
from strands_robots.providers.scripted import ScriptedPolicy
from strands_robots.simulation.seeds import episode_seed

class Frail(ScriptedPolicy):
    '''At the start of episode 5 it does what the file `fault` says, once.'''
    def reset(self, seed=None):
        fault = pathlib.Path("fault")
        if seed == episode_seed(0, 5) and fault.exists():
            what = fault.read_text()
            fault.unlink()
            if what == "kill":
                os.kill(os.getpid(), 9)
            sys.exit(0) if what == "exit" else time.sleep(600)
        super().reset(seed)
"""
REACH = ["eval", "reach", "--episodes", "8", "--failure-videos", "0"]


def report_of(capfd, *line):
    capfd.readouterr()
    assert main([*line, "--json"]) == 0
    return json.loads(capfd.readouterr().out)


def logged(folder="out"):
    return [
        json.loads(line)["record"]["episode"] for line in Path(folder, "episodes.jsonl").read_text().splitlines()[1:]
    ]


@pytest.mark.parametrize(
    ("fault", "status", "complaint"), [("kill", -signal.SIGKILL, ""), ("exit", 1, "exit(0)"), ("hang", 1, "Timed out")]
)
def test_a_run_that_dies_keeps_its_episodes_and_resumes(scratch, capfd, fault, status, complaint):
    (scratch / "frail.py").write_text(FRAIL)
    (scratch / "fault").write_text(fault)
    line = [*REACH, "--policy", "frail:Frail", "--out", "out"]
    died = command(*line, "--num-envs", 2, "--timeout", 8 if fault == "hang" else 600)
    assert (died.returncode, complaint in died.stderr, len(logged()) >= 4) == (status, True, True)
    kept = len(logged())
    with (scratch / "out/episodes.jsonl").open("a") as file:
        file.write('{"record": {"episode": 7, "succ')
    resumed = report_of(capfd, *line)
    assert (resumed["episodes_resumed"], sorted(logged())) == (kept, list(range(8)))
    whole = report_of(capfd, *REACH, "--policy", "scripted")
    assert [resumed[key] for key in ("episodes", "avg_reward")] == [whole[key] for key in ("episodes", "avg_reward")]


def test_another_set_up_is_refused_and_more_episodes_are_added(scratch, capfd):
    spec = "name: t\ndefault_robot: demo_arm\nmax_steps: 5\nstart: {joint_noise: 0.1}\n"
    (scratch / "t.yaml").write_text(spec)
    (scratch / "mine.py").write_text("def act(observation):\n    return {'gripper': 0}\n")
    line = ["eval", "t.yaml", "--policy", "mine:act", "--out", "out"]
    log = scratch / "out/episodes.jsonl"
    report_of(capfd, *line, "--episodes", "2")
    stored = log.read_bytes()
    header = json.loads(stored.splitlines()[0])
    assert (header["format_version"], header["setup"]["seed"], "mujoco" in header["versions"]) == (1, 0, True)

    def is_refused(complaint, *more):
        assert (main([*line, *more]), complaint in capfd.readouterr().err, log.read_bytes()) == (1, True, stored)

    is_refused("seed is 0 there and 1 here", "--seed", "1")
    is_refused("backend is 'mujoco' there", "--backend", "mujoco:timestep=0.001")
    is_refused("Did you mean", "--overwrite", "--robot", "demo_am")
    for path, complaint in ((scratch / "t.yaml", "spec differs"), (scratch / "mine.py", "policy differs")):
        text = path.read_text()
        path.write_text(text.replace("5", "6").replace("0}", "1}"))
        is_refused(complaint)
        path.write_text(text)
    (scratch / "t.yaml").write_text("# a comment changes nothing\n" + spec)
    assert (report_of(capfd, *line, "--episodes", "5")["episodes_resumed"], logged()) == (2, [0, 1, 2, 3, 4])
    assert report_of(capfd, *line, "--episodes", "5")["episodes_completed"] == 5
    report_of(capfd, *line, "--episodes", "1", "--seed", "1", "--overwrite")
    assert logged() == [0]
    log.write_bytes(stored := stored.replace(b'"format_version":1', b'"format_version":2'))
    is_refused("Upgrade")
    log.write_bytes(stored := stored.replace(b"\n", b"\r"))
    is_refused("line 1 is not")


PROJECT = {
    "t.yaml": "name: t\ndefault_robot: bot\nmax_steps: 5\nscene: room.xml",
    "room.xml": '<mujoco><include file="inner/table.xml"/></mujoco>',
    "inner/table.xml": '<mujoco><worldbody><geom name="table" size="0.1" pos="1 0 0"/></worldbody></mujoco>',
    "bot.xml": '<mujoco><include file="inner/arm.xml"/><actuator><position joint="j"/></actuator></mujoco>',
    "inner/arm.xml": """<mujoco><asset><mesh name="m" file="link.obj"/></asset>
        <worldbody><body pos="0 0 1"><joint name="j"/><geom type="mesh" mesh="m"/></body></worldbody></mujoco>""",
    "bot.urdf.xacro": """<robot name="b" xmlns:xacro="http://ros.org/wiki/xacro">
        <xacro:include filename="inner/joint.xacro"/><link name="a"/>
        <link name="b"><collision><geometry><mesh filename="inner/link.obj"/></geometry></collision></link></robot>""",
    "inner/joint.xacro": '<robot><joint name="j" type="continuous"><parent link="a"/><child link="b"/></joint></robot>',
    "mine.py": """
import numpy
class Mine:
    def __init__(self, weights="given.npy"):
        from parts import net
        self.target = net.target + float(numpy.load(weights))
    def __call__(self, observation):
        open("calls.txt", "a").close()
        return {"j": self.target}
""",
    "parts/__init__.py": "",
    "parts/net.py": """
import pathlib, numpy
from .gain import GAIN
target = GAIN * float(numpy.load(pathlib.Path(__file__).parent / "best.npy"))
""",
    "parts/gain.py": "GAIN = 0.1",
    "unused.py": "",
}


def write_project(folder):
    for name, text in PROJECT.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    trimesh.creation.box([0.1] * 3).export(folder / "inner/link.obj")
    for name in ("given.npy", "parts/best.npy"):
        np.save(folder / name, 0.5)


@pytest.mark.parametrize(
    ("robot", "parts"),
    [([], ["bot.xml", "inner/arm.xml"]), (["--robot", "bot.urdf.xacro", "--base", "fixed"], ["inner/joint.xacro"])],
)
def test_a_change_to_any_file_behind_the_set_up_is_refused(scratch, capfd, robot, parts):
    write_project(scratch)
    line = ["eval", "t.yaml", *robot, "--policy", "mine:Mine", "--episodes", "1", "--out", "out"]
    assert command(*line).returncode == 0
    changes = {"benchmark": ["room.xml", "inner/table.xml"], "robot": [*parts, "inner/link.obj"]}
    changes["policy"] = ["parts/__init__.py", "parts/net.py", "parts/gain.py", "parts/best.npy", "given.npy"]
    for part, names in changes.items():
        for name in names:
            before = (scratch / name).read_bytes()
            (scratch / name).write_bytes(before + b"\n")
            assert (name, main(line), f"content of the {part} differs" in capfd.readouterr().err) == (name, 1, True)
            (scratch / name).write_bytes(before)
    for name in ("unused.py", "calls.txt"):
        (scratch / name).write_text("# no part of the set-up")
    assert report_of(capfd, *line)["episodes_resumed"] == 1


def test_a_policy_that_a_script_registers_is_known_by_that_script(scratch):
    script = """
import sys
from strands_robots.cli import main
from strands_robots.policies import HoldPolicy, register_policy
class Mine(HoldPolicy):
    def __init__(self, device): super().__init__()
register_policy("mine", lambda: Mine)
sys.exit(main("eval reach --policy mine:device=cuda:0 --episodes 1 --failure-videos 0 --out out".split()))
"""
    for text, status in ((script, 0), (script, 0), (script + "# changed", 1)):
        (scratch / "run.py").write_text(text)
        done = subprocess.run([sys.executable, "run.py"], capture_output=True, text=True, check=False)
        assert (done.returncode, "policy differs" in done.stderr) == (status, bool(status)), done.stderr


def test_a_scene_that_is_its_own_robot_needs_no_other(scratch, capfd):
    write_project(scratch)
    (scratch / "own.yaml").write_text("default_robot: no_such_model\nmax_steps: 5\nscene: bot.xml")
    assert report_of(capfd, "eval", "own.yaml", "--episodes", "1", "--out", "out")["episodes_completed"] == 1


def test_a_folder_with_only_a_report_is_replaced_by_the_same_set_up_alone(scratch, capfd):
    setup = {"benchmark": "reach", "backend": "mujoco", "robot": None, "base": None, "policy": "mock"}
    setup |= {"policy_option": [], "episodes": 8, "seed": 0, "control_frequency": None}
    (scratch / "report.json").write_text(json.dumps({"format_version": 1, "setup": setup}))
    assert (main([*REACH, "--out", ".", "--seed", "1"]), "different evaluation" in capfd.readouterr().err) == (1, True)
    report_of(capfd, *REACH, "--out", ".")
    assert json.loads((scratch / "report.json").read_text())["setup"] == setup


def test_one_episode_runs_again_with_video(scratch, capfd):
    line = [*REACH, "--policy", "scripted", "--out", "out"]
    assert main(line) == 0
    before = (scratch / "out/report.json").read_text()
    assert main([*line, "--rerun", "6"]) == 0
    assert "It repeats the stored record." in capfd.readouterr().out
    assert ([p.name for p in scratch.glob("out/*.mp4")], (scratch / "out/report.json").read_text()) == (
        ["reach_ep6.mp4"],
        before,
    )


@pytest.mark.needs("ray")
class TestRay:
    @pytest.mark.parametrize("fault", ["kill", "hang"])
    def test_a_lost_workers_episodes_run_again_and_count_once(self, scratch, capfd, fault):
        (scratch / "frail.py").write_text(FRAIL)
        (scratch / "fault").write_text(fault)
        line = [*REACH, "--policy", "frail:Frail", "--out", "out", "--ray", "--json", "--num-envs", 1]
        done = command(*line, "--timeout", 15 if fault == "hang" else 600)
        assert (done.returncode, (scratch / "fault").exists()) == (0, False), done.stderr
        assert sorted(logged()) == list(range(8))
        assert json.loads(done.stdout)["episodes"] == report_of(capfd, *REACH, "--policy", "scripted")["episodes"]

    def test_an_episode_that_kills_every_worker_ends_the_run_and_those_before_it_are_kept(self, scratch):
        (scratch / "frail.py").write_text(FRAIL.replace("fault.unlink()", "time.sleep(1)"))
        (scratch / "fault").write_text("kill")
        done = command(*REACH, "--policy", "frail:Frail", "--out", "out", "--ray", "--num-envs", 1)
        assert (done.returncode, "Episodes from 5: A worker was lost 4 times" in done.stderr) == (1, True)
        assert sorted(logged())[:5] == [0, 1, 2, 3, 4]

    @pytest.mark.filterwarnings("ignore::ResourceWarning", "ignore::pytest.PytestUnraisableExceptionWarning")
    def test_a_cluster_by_its_address(self, capfd):
        with cluster.connect(cluster.LOCAL) as context:
            children = psutil.Process().children(recursive=True)
            listening = {c.laddr.ip for child in children for c in child.net_connections() if c.status == "LISTEN"}
            assert {address.removeprefix("::ffff:") for address in listening} == {"127.0.0.1"}
            assert not any("dashboard/dashboard.py" in " ".join(child.cmdline()) for child in children)
            done = command(*REACH, "--ray", context.address_info["gcs_address"], "--json")
            without_gpu = command(*REACH, "--backend", "isaac", "--ray", context.address_info["gcs_address"])
        assert json.loads(done.stdout)["episodes"] == report_of(capfd, *REACH)["episodes"]
        assert (without_gpu.returncode, "needs a GPU" in without_gpu.stderr) == (1, True)

    @pytest.mark.filterwarnings("ignore::ResourceWarning", "ignore::pytest.PytestUnraisableExceptionWarning")
    @pytest.mark.parametrize("route", ["archive", "archive and object store", "submitted job"])
    def test_a_worker_without_the_users_files_gets_them(self, scratch, monkeypatch, route):
        write_project(folder := scratch / "project")
        options = [f"weights={folder / 'given.npy'}"]
        setup = Setup(str(folder / "t.yaml"), "mujoco", str(folder / "bot.xml"), None, "mine:Mine", options, 0, None)
        with contextlib.chdir(folder):
            evaluator = Evaluator(setup)
            with evaluator.opened():
                expected = evaluator.run([3, 4, 5, 6])["episodes"]
        if route == "archive and object store":
            monkeypatch.setattr(shipping, "MAX_ARCHIVE_BYTES", 400)
        if route == "submitted job":
            (scratch / "submitted").mkdir()
            (scratch / "submitted" / "notes.txt").write_text("the user's own working_dir")
            job_config = {"runtime_env": {"working_dir": str(scratch / "submitted")}}
            monkeypatch.setenv("RAY_JOB_CONFIG_JSON_ENV_VAR", json.dumps(job_config))
        entries = []
        with cluster.joined([evaluator], Plan(1, ray=cluster.LOCAL)) as joined:
            run = joined.runner(evaluator)
            for module in ("mine", "parts", "parts.net", "parts.gain"):
                del sys.modules[module]
            shutil.rmtree(folder)
            for share in ([3, 4], [5, 6]):  # one process takes task after task
                assert run(share, entries.append)["error"] is None
        assert sorted((entry["record"] for entry in entries), key=lambda record: record["episode"]) == expected
        assert not folder.exists()


def test_a_worker_that_differs_refuses(scratch):
    evaluator = Evaluator(Setup("reach", "mujoco", None, None, "hold", [], 0, None))
    shipment, _ = shipping.pack([evaluator], scratch / "files.zip")
    facts = evaluator.fingerprint.facts
    facts["versions"]["mujoco"] = "3.0"
    job = worker.Job(evaluator.setup, facts, shipment, num_envs=None, timeout=60, whole_traces=False)
    assert "mujoco is '3.0' there" in next(worker.work(job, [0]))["error"]


@pytest.mark.parametrize(("first", "second"), [(0, 0), (0, 6), (3, 12), (7, 7), (40, 1)])
def test_the_exact_test_against_a_sum_of_binomials(first, second):
    n = first + second
    tails = 2 * sum(math.comb(n, k) for k in range(min(first, second) + 1)) / 2**n
    assert paired.exact_p_value(first, second) == pytest.approx(min(tails, 1))


@pytest.mark.parametrize("shares", [(0.5, 0.05, 0.25, 0.2), (0.9, 0.02, 0.02, 0.06), (0.1, 0.4, 0.3, 0.2)])
def test_the_paired_interval_covers_the_truth_95_times_in_100(shares):
    intervals = np.array(
        [paired.paired_interval(*table) for table in np.random.default_rng(0).multinomial(80, shares, 3000).tolist()]
    )
    truth = shares[2] - shares[1]
    assert 0.935 < np.mean((intervals[:, 0] <= truth) & (truth <= intervals[:, 1])) < 0.995


def test_engines_agree_on_reach(capfd):
    result = report_of(
        capfd, "compare", "reach", "--backends", "mujoco,newton", "--policy", "scripted", "--episodes", "3"
    )
    [pair] = result["pairs"]
    assert (pair["both"], pair["p_value"], pair["partings"], pair["largest_start_gap"] < 1e-6) == (3, 1, [], True)


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ([], "nothing to compare"),
        (["--backends", "mujoco,bullet"], "Unknown backend"),
        (["--backends", "mj:a=1,mj"], "'a'"),
    ],
)
def test_a_bad_comparison_leaves_nothing(scratch, capfd, arguments, complaint):
    assert (main(["compare", "reach", *arguments]), complaint in capfd.readouterr().err) == (1, True)
    assert list(scratch.iterdir()) == []


def test_two_policies_and_their_page_in_a_browser(scratch, capfd):
    text = (
        "<img src=x onerror=\"document.title='ran'\"></title><script>document.title='ran'</script> {{ 6 * 7 }} &amp; é"
    )
    spec = {"name": text, "instruction": text, "default_robot": "demo_arm", "max_steps": 40}
    spec |= {"start": {"joint_noise": 0.05}, "success": {"predicate": "joint_above", "joint": "base_yaw", "value": 0.3}}
    (scratch / "t.json").write_text(json.dumps(spec))
    policies = ["--policy", "mock", "--policy", "mock:amplitude=0.1"]
    [pair] = report_of(
        capfd, "compare", "t.json", *policies, "--episodes", "6", "--failure-videos", "1", "--out", "out"
    )["pairs"]
    assert (pair["difference"], pair["p_value"], pair["disagreeing_episodes"]) == (-1, 2 / 2**6, list(range(6)))
    assert len(pair["partings"]) == 6
    page = in_chromium(scratch / "out/report.html")
    tags = [tag for tag, _ in page.tags]
    assert (page.text.count(text), "6 of 6 episodes disagree" in page.text) == (3, True)
    assert ({"script", "img"} & set(tags), tags.count("svg"), tags.count("video")) == (set(), 4, 1)
    assert all(a[key].startswith("data:") for _, a in page.tags for key in ("src", "href") if key in a)
