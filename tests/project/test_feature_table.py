"""The feature table covers the public surface, and its jobs still run. Nothing here is timed against a bar."""

import pytest

from strands_robots.simulation import PhysicsEngine, resolve_model

pytestmark = [pytest.mark.needs(module) for module in ("strands", "foxglove", "stable_baselines3")]

DRAWER = """<mujoco><worldbody><body name="drawer">
<joint name="slide" type="slide" axis="1 0 0" range="0 0.3"/><geom type="box" size="0.1 0.1 0.02"/>
</body></worldbody></mujoco>"""


@pytest.fixture
def surface():
    from features import surface

    return surface


def test_every_public_feature_has_a_row_or_a_reason(surface):
    assert surface.faults(surface.rows()) == []


def test_a_new_member_and_a_new_command_are_found(surface, monkeypatch):
    from strands_robots.cli.commands import COMMANDS

    monkeypatch.setattr(PhysicsEngine, "levitate", print, raising=False)
    monkeypatch.setitem(COMMANDS, "dance", COMMANDS["robots"])
    assert surface.faults(surface.rows()) == ["dance has no row and no reason", "levitate has no row and no reason"]


def test_an_action_needs_a_row_that_the_agent_tool_can_run(surface):
    rows = [row._replace(python_only="get_contacts" in row.features) for row in surface.rows()]
    assert surface.faults(rows) == ["get_contacts has no row for the agent tool"]


def test_a_refusal_is_never_timed_as_the_job():
    from features.timing import Side
    from strands_robots.simulation import Robot, StrandsRobotsError

    with Robot("demo_arm") as sim, pytest.raises(StrandsRobotsError, match="nobody"):
        Side(lambda: sim.get_body_state("nobody")).seconds()


def test_rows_are_timed_through_both_interfaces_and_those_above_two_are_listed(surface, tmp_path):
    import feature_table
    from features import markdown
    from features.timing import Timing

    furniture = tmp_path / "models" / "drawer.xml"
    furniture.parent.mkdir()
    furniture.write_text(DRAWER)
    robot = resolve_model("demo_arm")
    small, _ = feature_table.make_inputs(robot, robot, [str(furniture)])
    rows = [row for row in surface.rows() if row.features in (("send_action",), ("eval_policy",))]
    timings = feature_table.time_rows(rows, [small], tmp_path)
    for cells in timings.values():
        assert list(cells) == [("Python", "small"), ("Agent tool", "small")]
        assert all(timing.ratio > 0 for timing in cells.values())

    column = ("Python", "small")
    made_up = {rows[0]: {column: Timing(0.009, 0.003, 3.0)}, rows[1]: {column: Timing(2.0, 1.0, 2.0)}}
    _, table = markdown.above_bar(made_up)
    assert table.splitlines()[2:] == ["| `send_action`, one control step | Python, small | 3.0 | 9 ms | 3 ms |"]
