"""`strands-robots sweep`: its folder, its page, and what goes wrong."""

import base64
import csv
import io
import json

import av
import pytest
from vise import ARGUMENTS, GRAVITY, GRIP, MASS, POLICY, grip, write_vise

from helpers import contents, write
from pages import in_chromium
from strands_robots.cli import main
from strands_robots.core.errors import UnsupportedModelError
from strands_robots.evaluation.setup import Evaluator
from strands_robots.simulation import register_backend
from strands_robots.simulation.factory import load_backend
from strands_robots.sweep import sweep_benchmark

pytestmark = pytest.mark.usefixtures("scratch")

QUICK = ["--episodes", "7", "--no-videos", "--out", "out"]
FRICTION = ["--factor", "friction=0.01"]

FAULTY = """
import os, pathlib, signal
from grip import Grip

class Faulty(Grip):
    '''After as many episodes as the file `fault` says, it is interrupted or its server is gone for good.'''
    def reset(self, seed=None):
        if "FAULT" in os.environ:
            what, left = os.environ["FAULT"].split()
            os.environ["FAULT"] = f"{what} {int(left) - 1}"
            if what == "gone" and int(left) <= 0:
                raise ConnectionError("the server has gone")
            if what == "interrupt" and int(left) == 0:
                signal.raise_signal(signal.SIGINT)
"""


@pytest.fixture(autouse=True)
def _vise(scratch):
    write_vise(scratch)


def swept(capfd, *arguments, command="sweep"):
    status = main([command, *arguments, "--json"])
    out, err = capfd.readouterr()
    assert status == 0, err
    return json.loads(out)


def refusal(capfd, *arguments, command="sweep"):
    assert main([command, *arguments]) == 1
    return capfd.readouterr().err.partition("error: ")[2]


@pytest.fixture
def varied_calls(monkeypatch):
    """The variations and the episodes of each call of the engine that has any."""
    calls = []
    run = Evaluator.run

    def noting(self, indices, **options):
        if options.get("vary"):
            calls.append((options["vary"], list(indices)))
        return run(self, indices, **options)

    monkeypatch.setattr(Evaluator, "run", noting)
    return calls


def test_eval_reproduces_each_level_and_the_csv_has_its_counts(scratch, capfd):
    """The spec draws the mass, so some episodes slip and others hold."""
    write_vise(scratch, vary={"cube.mass": [0.05, 0.2]})
    results = swept(capfd, *ARGUMENTS, *FRICTION, *QUICK, "--episodes", "20", "--seed", "3")
    assert json.loads((scratch / "out/sweep.json").read_text()) == results
    [edge] = results["edges"]
    assert edge["halved_at"] < 0.125 * GRAVITY / (2 * GRIP) < edge["holds_at"]  # the median mass
    levels = results["factors"]["friction"]["levels"]
    assert {level["episodes"] for level in levels} == {12, 20}
    for level in [level for level in levels if 0 < level["successes"] < level["episodes"]][1:3]:
        report = swept(capfd, *ARGUMENTS, "--seed", "3", *level["eval_options"], command="eval")
        assert [record["success"] for record in report["episodes"]] == [letter == "S" for letter in level["outcomes"]]
    rows = list(csv.DictReader(io.StringIO((scratch / "out/sweep.csv").read_text())))
    expected = [(str(level["value"]), str(level["successes"])) for level in levels]
    assert [(row["value"], row["successes"]) for row in rows] == [("", "20"), *expected]


@pytest.mark.parametrize(("fault", "status"), [("interrupt", 130), ("gone", 1)])
def test_a_sweep_that_is_cut_short_resumes_to_the_same_end(scratch, capfd, monkeypatch, varied_calls, fault, status):
    write(scratch, {"faulty.py": FAULTY})
    line = ["vise.json", "--policy", "faulty:Faulty", *FRICTION, *QUICK]
    whole = swept(capfd, *line, "--out", "whole")
    monkeypatch.setenv("FAULT", f"{fault} 31")
    assert main(["sweep", *line]) == status
    monkeypatch.delenv("FAULT")
    part = swept(capfd, "out", command="report")
    finished = {level["value"] for level in part["factors"]["friction"]["levels"] if level["episodes"] == 7}
    assert (part["complete"], len(finished)) == (False, 3)
    assert not any(level["error"] for level in part["factors"]["friction"]["levels"])
    assert "The sweep is not finished" in (scratch / "out/report.html").read_text()
    varied_calls.clear()
    assert swept(capfd, *line) == whole
    assert not finished & {vary["friction"] for vary, _ in varied_calls}


def test_more_factors_and_episodes_add_to_a_folder(capfd, varied_calls):
    swept(capfd, *ARGUMENTS, "--factor", "friction=0.5", *QUICK)
    varied_calls.clear()
    results = swept(capfd, *ARGUMENTS, "--factor", "cube.mass=0.2", *QUICK, "--episodes", "9")
    assert {level["episodes"] for factor in results["factors"].values() for level in factor["levels"]} == {9}
    assert [episodes for vary, episodes in varied_calls if "friction" in vary] == [[7, 8]] * 4


def test_two_experiments_are_never_mixed(scratch, capfd):
    line = [*ARGUMENTS, "--factor", "friction=0.5", *QUICK]
    swept(capfd, *line)
    before = contents(scratch / "out")
    assert "seed is 0 there and 1 here" in refusal(capfd, *line, "--seed", "1")
    assert "different evaluation: vary" in refusal(capfd, *line, "--vary", "cube.mass=0.2")
    assert "holds a sweep" in refusal(capfd, *ARGUMENTS, "--out", "out", "--overwrite", command="eval")
    assert "different evaluation" in refusal(capfd, *line, "--out", "out/nominal", "--overwrite")
    assert "Unknown factor" in refusal(capfd, *line, "--factor", "wind", "--overwrite")
    write(scratch, {"grip.py": POLICY + "# retrained\n"})
    assert "the content of the policy differs in grip.py" in refusal(capfd, *line)
    assert contents(scratch / "out") == before
    assert "added with --resume, though the content" in swept(capfd, *line, "--resume")["warnings"][-1]
    swept(capfd, *ARGUMENTS, "--seed", "1", "--out", "out/nominal", "--overwrite", command="eval")
    assert "does not hold the episodes that were swept" in refusal(capfd, *line, "--seed", "1")
    results = swept(capfd, *ARGUMENTS, "--factor", "cube.mass=0.2", *QUICK, "--seed", "2", "--overwrite")
    assert (list(results["factors"]), results["seed"], results["warnings"]) == (["cube.mass"], 2, [])


@pytest.mark.parametrize(
    ("old", "new", "phrase"),
    [
        ('"format_version": 1', '"format_version": 2', "a later strands-robots wrote it"),
        ('"SSSSSSS"', '"SSSSSS."', "are not those of its outcomes"),
        ('"least": 0.5', '"least": "low"', "it is damaged"),
        ('"edges"', '"edges', "it is damaged"),
    ],
)
def test_damaged_results_are_refused(scratch, capfd, old, new, phrase):
    swept(capfd, *ARGUMENTS, "--factor", "friction=0.5", *QUICK)
    path = scratch / "out/sweep.json"
    path.write_text(path.read_text().replace(old, new, 1))
    assert phrase in refusal(capfd, "out", command="report")


@pytest.mark.parametrize(
    ("arguments", "phrase"),
    [
        (["--factor", "frcition"], "Did you mean 'friction'?"),
        (["--factor", "ball.mass=1:2"], "Unknown factor 'ball.mass'"),
        (["--factor", "friction=2:1"], "low <= high"),
        (["--factor", "friction=1"], "no value but the nominal one"),
        (["--factor", "friction", "--factor", "friction=2"], "twice"),
        (["--factor", "payload"], "payload cannot be swept"),
        (["--factor", "friction", "--vary", "friction=0.5:1"], "vary it already"),
        (["--factor", "engine=physx"], "--backends"),
        (["--factor", "engine", "--backends", "none"], "no factor to sweep"),
        (["--backends", "bullet"], "Unknown backend"),
        (["--backends", "mj"], "runs the nominal episodes"),
        (["--episodes", "6"], "--episodes must be"),
    ],
)
def test_a_wrong_request_is_refused_and_leaves_nothing(scratch, capfd, arguments, phrase):
    assert phrase in refusal(capfd, *ARGUMENTS, *arguments)
    assert not (scratch / "runs").exists()


@pytest.mark.parametrize(("mass", "phrase"), [("5", "succeeds in 0 of 10"), ("0.1:3", "Try --episodes")])
def test_a_rate_that_is_too_low_to_halve_is_explained(capfd, varied_calls, mass, phrase):
    assert phrase in refusal(capfd, *ARGUMENTS, *FRICTION, "--episodes", "10", "--vary", f"cube.mass={mass}")
    assert not varied_calls


def test_physics_that_diverges_is_no_miss_and_does_not_end_the_sweep(scratch, capfd):
    """Under Euler's method a stiff servo blows up. Nothing else can lose this task."""
    arm = '<body pos="0 0 1"><joint name="left" type="slide" axis="1 0 0"/><geom size="0.1" mass="0.01"/></body>'
    servos = "".join(f'<position name="{name}" joint="left" kp="500"/>' for name in ("left", "right"))
    write(scratch, {"servo.xml": f"<mujoco><worldbody>{arm}</worldbody><actuator>{servos}</actuator></mujoco>"})
    bounded = {"predicate": "body_above_z", "body": "cube", "z": -1}
    start = {"joint_noise": 0.001}
    moved = {"all": [bounded, {"predicate": "body_below_z", "body": "cube", "z": 0.25}]}
    write_vise(scratch, default_robot="servo.xml", start=start, success=moved, hold_seconds=0.4)
    results = swept(capfd, *ARGUMENTS, "--factor", "servo_gain=100", "--factor", "friction=0.5", *QUICK)
    [edge] = (edge for edge in results["edges"] if edge["factor"] == "servo_gain")
    limit = 4 * 0.01 / 0.002**2 / 1000  # it is stable while (omega dt)^2 < 4
    assert (edge["edge"], edge["obstacle"]["value"]) == (None, pytest.approx(limit, rel=0.1))
    assert not any("." in level["outcomes"] for level in results["factors"]["servo_gain"]["levels"])
    assert (results["complete"], len(results["factors"]["friction"]["levels"])) == (True, 4)
    assert main(["report", "out"]) == 0
    assert "could not be run to the end. The physics diverged in 3 of the first 3" in capfd.readouterr().out


def test_an_engine_that_fails_refuses_or_is_slow_is_reported(scratch):
    class Choosy(load_backend("mujoco")):
        def create_world(self, *args, **kwargs):
            raise UnsupportedModelError("It takes no vise.")

    def missing():
        raise UnsupportedModelError("It is not installed.")

    register_backend("choosy", lambda: Choosy)
    register_backend("missing", missing)
    backends = ["missing", "choosy", "mujoco:timestep=0.000002", "mujoco:timestep=0.001"]
    results = sweep_benchmark("vise.json", grip, factors=[], backends=backends[:3], episodes=7, engine_seconds=0.1)
    errors = [level["error"] for level in results["factors"]["engine"]["levels"]]
    assert errors == [
        "It is not installed.",
        "It takes no vise.",
        "It finished 0 of 7 episodes in 0.1 s. See --engine-seconds.",
    ]
    [level] = sweep_benchmark("vise.json", grip, factors=[], backends=backends[3:], episodes=7)["factors"]["engine"][
        "levels"
    ]
    assert (level["successes"], level["difference"], level["error"]) == (7, 0, None)


def test_an_engine_that_never_ran_can_be_left_out_of_a_resumed_sweep(capfd):
    line = [*ARGUMENTS, "--factor", "friction=0.5", *QUICK]
    assert swept(capfd, *line, "--backends", "mujoco:timestep=-1")["factors"]["engine"]["levels"][0]["error"]
    assert list(swept(capfd, *line, "--backends", "none")["factors"]) == ["friction"]


def test_by_default_every_other_engine_is_tried_but_isaac_sim(monkeypatch):
    monkeypatch.setattr("strands_robots.sweep.engines.run_engine", lambda nominal, level, *_: level)
    results = sweep_benchmark("vise.json", grip, factors=["engine"], episodes=7)
    assert [level["value"] for level in results["factors"]["engine"]["levels"]] == ["newton", "physx"]


def test_the_page_in_a_browser(scratch, capfd):
    text = "=1+1 <img src=x onerror=\"document.title='ran'\"></title><script>alert(1)</script> {{ 6 * 7 }} &amp; é"
    write_vise(scratch, name=text, wordings=[text])
    factors = [*FRICTION, "--factor", "cube.mass=0.01", "--factor", "wording"]
    results = swept(capfd, *ARGUMENTS, *factors, "--episodes", "7", "--out", "out")
    written = (scratch / "out/report.html").read_text()
    assert swept(capfd, "out", command="report") == results
    assert (scratch / "out/report.html").read_text() == written
    assert list(csv.DictReader(io.StringIO((scratch / "out/sweep.csv").read_text())))[-1]["label"] == "'" + text

    page = in_chromium(scratch / "out/report.html")
    tags = [tag for tag, _ in page.tags]
    assert (page.text.count(text), {"script", "img"} & set(tags), tags.count("svg")) == (3, set(), 2)
    assert all(a[key].startswith("data:") for _, a in page.tags for key in ("src", "href") if key in a)
    edge = results["edges"][0]
    assert edge["edge"] == pytest.approx(MASS * GRAVITY / (2 * GRIP), rel=0.1)
    assert f"success halves at {edge['edge']}x (95% interval {edge['halved_at']} to {edge['holds_at']}x)" in page.text
    assert "Down: no edge in the range" in page.text

    [band] = page.having("band")
    count = len(results["factors"]["friction"]["levels"]) + 1
    points = [(float(a["cx"]), float(a["cy"])) for tag, a in page.tags if tag == "circle"][:count]
    half = float(page.having("half")[0]["d"].split()[1].partition("H")[0])
    assert all((x > float(band["x"]) + 1) == (y < half) for x, y in points)  # y grows downwards
    [video] = (attributes for tag, attributes in page.tags if tag == "video")
    with av.open(io.BytesIO(base64.b64decode(video["src"].partition(",")[2]))) as film:
        assert len(list(film.decode(video=0))) == 9  # 0.7 s at 12 frames a second
    assert f"friction={edge['halved_at']}. Episode 0, a miss, run again: timeout" in page.text
