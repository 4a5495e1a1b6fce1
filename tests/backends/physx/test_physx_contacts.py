"""Contacts that PhysX lacks or has in another form, against closed forms."""

import numpy as np
import pytest

from helpers import position
from strands_robots.simulation import create_simulation, unwrap

PINCERS = """<mujoco><default><geom size=".01" mass=".1" friction="1 0"/></default>
<worldbody><body pos="0 0 .5"><inertial pos="0 0 0" mass="1" diaginertia="1 1 1"/>
  <body pos="0 .03 0"><joint name="l" type="slide" axis="0 -1 0" damping="50"/><geom/></body>
  <body pos="0 -.03 0"><joint name="r" type="slide" axis="0 1 0" damping="50"/><geom/></body>
</body></worldbody><actuator><position joint="l" kp="1000"/><position joint="r" kp="1000"/></actuator></mujoco>"""


@pytest.fixture
def sim():
    with create_simulation("physx") as engine:
        unwrap(engine.create_world())
        yield engine


def add(sim, folder, geom, place):
    (folder / "o.xml").write_text(f"<mujoco><worldbody><body><freejoint/><geom {geom}/></body></worldbody></mujoco>")
    unwrap(sim.add_object("o", model_path=str(folder / "o.xml"), position=place))


@pytest.mark.parametrize(("torsional", "holds"), [(0.004, True), (0.002, False)])
def test_a_bar_that_is_pinched_off_its_centre_is_held_level_by_torsional_friction(sim, tmp_path, torsional, holds):
    """Two tips press with 10 N each, and the bar's weight has a moment of 0.059 N m, so it takes 0.003 m."""
    (tmp_path / "pincers.xml").write_text(PINCERS)
    unwrap(sim.add_robot("pincers", str(tmp_path / "pincers.xml")))
    bar = f'type="box" size=".08 .02 .01" mass=".1" condim="4" friction="1 {torsional}"'
    add(sim, tmp_path, bar, [0.06, 0, 0.5])
    unwrap(sim.send_action([0.01, 0.01], "pincers", 250))
    sag = 0.5 - position(sim, "o")[2]
    assert sag < 0.003 if holds else sag > 0.02


@pytest.mark.parametrize(("rolling", "distance"), [(0.01, 0), (0.002, 5 / 7 * (1 - 9 * 0.002 / 0.05) / 2)])
def test_rolling_friction_holds_a_ball_on_a_slope_or_slows_it(sim, tmp_path, rolling, distance):
    unwrap(sim.set_gravity([1, 0, -9]))
    add(sim, tmp_path, f'size=".05" condim="6" friction="1 .005 {rolling}"', [0, 0, 0.05])
    unwrap(sim.step(500))
    assert position(sim, "o")[0] == pytest.approx(distance, abs=2e-3)


def test_a_reset_forgets_the_torques(sim, tmp_path):
    unwrap(sim.set_gravity([1, 0, -9]))
    add(sim, tmp_path, 'size=".05" condim="6" friction="1 .005 .002"', [0, 0, 0.05])
    ends = []
    for _ in range(2):
        unwrap(sim.step(50))
        ends.append(position(sim, "o"))
        unwrap(sim.reset())
    assert np.array_equal(*ends)


def test_a_height_field_is_not_its_convex_hull(sim, tmp_path):
    """A box rests on the flat bottom of a pit that is 0.3 m deep."""
    elevation = " ".join(map(str, np.pad(np.zeros((2, 2)), 1, constant_values=1).ravel()))
    (tmp_path / "pit.xml").write_text(
        f'<mujoco><asset><hfield name="h" nrow="4" ncol="4" size="1 1 .3 .1" elevation="{elevation}"/></asset>'
        '<worldbody><geom type="hfield" hfield="h"/></worldbody></mujoco>'
    )
    unwrap(sim.load_scene(str(tmp_path / "pit.xml")))
    unwrap(sim.add_object("o", size=[0.1] * 3, position=[0.1, 0.05, 0.1]))
    unwrap(sim.step(500))
    assert position(sim, "o") == pytest.approx([0.1, 0.05, 0.05], abs=1e-3)
