"""The backends pass the kit, and the kit's three ways in behave."""

import functools
import json
import subprocess
import sys

import pytest

from backend_table import BACKENDS, PAGE, with_tables
from drone_sim import DroneEngine
from strands_robots.cli import main
from strands_robots.conformance import Outcome, check
from strands_robots.conformance.catalogue import all_checks
from strands_robots.core.errors import UnavailableError
from strands_robots.engine.features import FEATURES
from strands_robots.simulation.factory import load_backend

report_of = functools.cache(check)

OF_OPTIONAL_PARAMETERS = {f"varied_episodes.{name}" for name in ("servo_gain", "friction_of_a_pair", "centre_of_mass")}


@pytest.mark.parametrize("backend", BACKENDS.values())
def test_backends_conform(backend):
    report = report_of(backend)
    assert report.ok, str(report)
    if "drone" in backend:
        assert report.counts["passed"] >= 50
    else:
        unsupported = {result.id for result in report.results if result.outcome is Outcome.UNSUPPORTED}
        assert unsupported == (OF_OPTIONAL_PARAMETERS if "isaac" in backend else set())
        assert set(report.features.values()) <= {"simulated", "refused"}
        assert [
            result.id for result in report.results if result.outcome is Outcome.REFUSED and not result.features
        ] == []


def test_a_backend_simulates_exactly_the_features_that_it_claims():
    for backend in ("mujoco", "physx"):
        simulated = {name for name, outcome in report_of(backend).features.items() if outcome == "simulated"}
        assert simulated == set(load_backend(backend).MODEL_FEATURES or FEATURES)


def test_the_docs_table_is_the_reports():
    page = PAGE.read_text()
    assert page == with_tables(page, {label: report_of(name) for label, name in BACKENDS.items()}), (
        "run tools/backend_table.py"
    )
    assert page != with_tables(page, {"Drone": report_of(BACKENDS["Drone example"])})


def test_every_check_explains_itself():
    assert len(all_checks()) >= 80
    assert all(chosen.clause and chosen.hint and chosen.needs for chosen in all_checks().values())
    assert all(result.measurements for result in report_of("mujoco").results)


class Lunar(DroneEngine):
    def create_world(self, timestep=None, gravity=None, **rest):
        return super().create_world(timestep, -1.62 if gravity is None else gravity, **rest)


def test_a_failure_has_its_clause_value_tolerance_and_hint():
    [failure] = check(Lunar).failures
    assert (failure.id, failure.clause) == ("physics.robot_falls", "An idle floating robot falls g t^2 / 2.")
    assert (failure.measurements[-1].measured[-1], failure.measurements[-1].tolerance) == (-1.62, 0.02)
    assert "9.81" in failure.hint


def test_known_failures():
    excuse = {"KNOWN_FAILURES": {"physics.robot_falls": "It is on the Moon."}}
    admitted = check(type("Admits", (Lunar,), excuse), only=["physics.*"])
    assert (admitted.ok, admitted.counts["known failure"]) == (True, 1)
    assert [f.message for f in check(type("Mended", (DroneEngine,), excuse), only=["physics.*"]).failures] == [
        "A known failure passed."
    ]
    with pytest.raises(ValueError, match="KNOWN_FAILURES"):
        check(type("Typo", (DroneEngine,), {"KNOWN_FAILURES": {"physics.falls": ""}}))


@pytest.mark.parametrize("error", [ImportError("no driver"), UnavailableError("no GPU")])
def test_what_could_not_run_is_neither_a_pass_nor_a_failure(error):
    class Absent(DroneEngine):
        def __init__(self):
            raise error

    report = check(Absent)
    assert (report.ok, report.failures, {r.outcome for r in report.results}) == (False, [], {Outcome.NOT_RUN})


UNRULY = """
import os, time
from drone_sim import DroneEngine

class Unruly(DroneEngine):
    def step(self, n_steps=1):
        print("noise")
        if n_steps == 0:
            os.abort()
        if n_steps == 7:
            time.sleep(600)
        return super().step(n_steps)

class Admits(DroneEngine):
    KNOWN_FAILURES = {"lifecycle.zero_steps": "It has a quirk."}

    def step(self, n_steps=1):
        return super().step(n_steps or 1)
"""


@pytest.fixture
def _unruly(tmp_path, monkeypatch):
    (tmp_path / "unruly.py").write_text(UNRULY)
    (tmp_path / "dies.py").write_text("import os; os._exit(0)")
    monkeypatch.setenv("PYTHONPATH", str(PAGE.parents[1] / "examples/drone"))
    monkeypatch.chdir(tmp_path)


@pytest.mark.usefixtures("_unruly")
def test_the_command_survives_a_crash_and_a_hang(capfd):
    assert main(["conformance", "unruly:Unruly", "--only", "lifecycle.*", "--timeout", "8", "--json"]) == 1
    results = json.loads(capfd.readouterr().out)["results"]
    assert {r["id"]: r["message"] for r in results if r["outcome"] != "passed"} == {
        "lifecycle.clock_follows_steps": "The backend hung: no answer in 8 s.",
        "lifecycle.zero_steps": "The backend ended its process, with signal 6.",
    }
    assert main(["conformance", "dies:Engine"]) == 1
    assert f"3 failed, {len(all_checks()) - 3} could not run here" in capfd.readouterr().out


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["bullet"], "Unknown backend"),
        (["os:getcwd"], "SimEngine subclass"),
        (["mujoco", "--only", "fisics.*"], "Unknown check"),
    ],
)
def test_bad_input_gives_one_message(capfd, arguments, complaint):
    assert main(["conformance", *arguments]) == 1
    [message] = capfd.readouterr().err.splitlines()
    assert complaint in message


@pytest.mark.usefixtures("_unruly")
@pytest.mark.parametrize(
    ("backend", "status", "summary"),
    [("unruly:Admits", 0, "1 passed, 1 skipped, 1 xfailed"), ("not_installed:Engine", 1, "3 failed")],
)
def test_two_lines_of_pytest(tmp_path, backend, status, summary):
    only = ["lifecycle.zero_steps", "physics.robot_falls", "physics.pendulum"]
    (tmp_path / "test_it.py").write_text(
        f"from strands_robots.conformance import suite\ntest_it = suite({backend!r}, only={only})"
    )
    done = subprocess.run([sys.executable, "-m", "pytest", "-q", "test_it.py"], capture_output=True, text=True)
    assert (done.returncode, summary in done.stdout) == (status, True), done.stdout
