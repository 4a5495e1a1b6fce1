"""Refusals, tracebacks and hints, and the report as Markdown and JUnit."""

from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

from broken_engines import engine, model, port, reading
from strands_robots.backends.mujoco import MuJoCoSimEngine
from strands_robots.cli import main
from strands_robots.conformance import Outcome, check
from strands_robots.conformance.catalogue import all_checks
from strands_robots.core.errors import ArgumentError
from strands_robots.engine.features import FEATURES

HOSTILE = "a | b <script>*x*</script> [l](u) ]]> \x1b[0m\nnext"


def claiming(features, base=MuJoCoSimEngine):
    return type("Partial", (base,), {"MODEL_FEATURES": frozenset(features)})


def checks_about(feature):
    return [chosen.id for chosen in all_checks().values() if feature in chosen.features]


def test_the_checks_name_the_features_that_core_knows():
    assert {name for chosen in all_checks().values() for name in chosen.features} == set(FEATURES)


@pytest.mark.parametrize("feature", FEATURES)
def test_core_refuses_a_feature_that_is_not_claimed(feature):
    report = check(claiming(set(FEATURES) - {feature}), only=checks_about(feature))
    assert {(result.outcome, result.message) for result in report.results} == {
        (Outcome.REFUSED, f"It refuses {feature}.")
    }


def test_a_backend_with_no_features_is_still_held_to_all_the_rest():
    report = check(claiming([]))
    assert [r.id for r in report.results if r.outcome is not (Outcome.REFUSED if r.features else Outcome.PASSED)] == []
    assert set(report.features.values()) == {"refused"}


def test_a_claim_whose_check_needs_another_feature_is_not_called_simulated():
    report = check(claiming(["spatial_tendons"]), only=checks_about("spatial_tendons"))
    assert report.features == {"spatial_tendons": "not checked"}


def test_taking_a_model_that_it_does_not_claim_fails():
    careless = engine("_admit", lambda *_: None)
    [failure] = check(claiming([], careless), only=["joints.springs"]).failures
    assert failure.message == "It took joint_springs, which it does not claim."


def test_refusing_a_feature_that_it_claims_fails():
    def refuse(*_):
        raise ArgumentError("No springs here.")

    [failure] = check(engine("check_model", refuse), only=["joints.springs"]).failures
    assert failure.hint == "If the engine lacks joint_springs, leave that out of MODEL_FEATURES."


def test_a_misspelt_feature_is_an_error():
    with pytest.raises(ValueError, match=r"MODEL_FEATURES.*joint_springs"):
        check(claiming(["joint_spring"]), only=["physics.motor"])


def explode(*_):
    raise KeyError(HOSTILE)


@pytest.mark.parametrize(
    ("backend", "check_id"),
    [
        (port("step", explode), "physics.motor"),
        (engine("build_physics", explode), "physics.motor"),  # core turns these two into error results
        (port("write_controls", explode), "rollouts.keep_simulated_time"),
    ],
)
def test_an_exception_shows_its_traceback_and_the_backends_line(backend, check_id):
    [failure] = check(backend, only=[check_id]).failures
    assert "in explode" in failure.traceback
    assert "raise KeyError(HOSTILE)" in str(failure)
    assert failure.hint.startswith("It came through the backend's broken_engines.py, line ")


def test_a_hint_is_about_what_the_backend_wrote():
    """Core halves an object's size and names its geom, so a backend on the port is not told to."""
    enlarged = model(lambda compiled: setattr(compiled, "geom_size", 1.2 * compiled.geom_size))
    [failure] = check(enlarged, only=["physics.resting_heights"]).failures
    assert "geom_size" in failure.hint
    shifted = reading("list_contacts", lambda contacts: contacts._replace(position=contacts.position + 1))
    [failure] = check(shifted, only=["contacts.records"]).failures
    assert failure.hint.startswith("list_contacts")


@pytest.fixture(scope="module")
def mixed():
    def step(_, original, n_steps):
        if n_steps == 25:
            raise ValueError(HOSTILE)
        return original(n_steps)

    backend = claiming(set(FEATURES) - {"muscles"}, port("step", step))
    backend.KNOWN_FAILURES = {"physics.drive_on_a_motor": "It is moody."}
    return check(backend, only=["physics.servo_*", "physics.drive_on_a_motor", "actuators.muscle", "joints.friction"])


def test_markdown(mixed):
    page = MarkdownIt("gfm-like", {"linkify": False}).render(mixed.to_markdown())
    tree = ElementTree.fromstring(f"<p>{page.replace(chr(27), '')}</p>")
    rows = [["".join(cell.itertext()) for cell in row] for row in tree.iter("tr")]
    assert "Partial is not proved: 2 passed, 1 failed, 1 refused, 1 known failure." in page
    assert ["physics", "1 passed, 1 failed, 1 known failure"] in rows
    assert ["refused", "muscles"] in rows
    [found] = [row[2] for row in rows if row[0] == "physics.servo_step_response"]
    assert found == "It raised ValueError: a | b <script>*x*</script> [l](u) ]]> [0m next"


def test_junit(mixed):
    [suite] = ElementTree.fromstring(mixed.to_junit())
    assert [suite.get(key) for key in ("tests", "failures", "errors", "skipped")] == ["5", "1", "0", "1"]
    cases = {case.get("name"): [child.tag for child in case] for case in suite}
    assert (cases["muscle"], cases["servo_step_response"], cases["drive_on_a_motor"]) == ([], ["failure"], ["skipped"])
    assert "Traceback" in suite.find("*/failure").text


def test_the_command_writes_both(tmp_path, capfd):
    command = ["conformance", "mujoco", "--only", "joints.friction"]
    assert main([*command, "--markdown", str(tmp_path / "r.md"), "--junit", str(tmp_path / "r.xml")]) == 0
    assert "mujoco conforms: 1 passed." in (tmp_path / "r.md").read_text()
    assert ElementTree.parse(tmp_path / "r.xml").find("*/testcase").get("classname") == "joints"
    assert main([*command, "--junit", str(tmp_path / "missing/r.xml")]) == 1
    assert "cannot be written" in capfd.readouterr().err
