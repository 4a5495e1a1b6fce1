"""Sweeps on real engines, against edges that were worked out by hand."""

import math

import pytest
from vise import GRAVITY, GRIP, MASS, grip, write_vise

from helpers import write
from strands_robots.sweep import sweep_benchmark

pytestmark = pytest.mark.usefixtures("scratch")


def edges_of(results):
    return {(edge["factor"], edge["direction"]): edge for edge in results["edges"]}


@pytest.mark.parametrize("backend", ["mujoco", "physx"])
def test_a_grip_of_known_force_slips_where_coulomb_says(scratch, backend):
    """Two jaws hold a weight m g while 2 mu N is more. The nominal friction coefficient is 1."""
    write_vise(scratch)
    factors = {"friction": 0.01, "cube.mass": 10}
    edges = edges_of(sweep_benchmark("vise.json", "grip:Grip", factors=factors, episodes=7, backend=backend))
    assert edges["friction", "down"]["edge"] == pytest.approx(MASS * GRAVITY / (2 * GRIP), rel=0.1)
    assert edges["cube.mass", "up"]["edge"] == pytest.approx(2 * GRIP / GRAVITY, rel=0.1)


def test_the_experts_grasp_slips_where_coulomb_says():
    """The gripper's servo of 600 N/m is told to close, and stops 15 mm short. Two coupled fingers share its force."""
    force = 600 * 0.015 / 2
    [edge] = sweep_benchmark("pick_cube", "scripted", factors={"friction": 0.001}, episodes=7)["edges"]
    assert edge["edge"] == pytest.approx(0.03 * GRAVITY / (2 * force), rel=0.2)
    assert edge["halved_at"] < edge["edge"] < edge["holds_at"] < 1.1 * edge["halved_at"]


def test_with_no_more_than_a_policy_it_sweeps_all_that_applies_and_ranks_it(scratch):
    """The jaws close late by the latency, and must catch the cube before it has fallen 5 cm."""
    write_vise(scratch)
    results = sweep_benchmark("vise.json", grip, episodes=7, backends=[], control_frequency=10)
    edges = edges_of(results)
    found = [key for key, edge in edges.items() if edge["edge"]]
    assert found[0] == ("action_latency", "up")
    assert edges[found[0]]["edge"] == pytest.approx(math.sqrt(2 * 0.05 / GRAVITY), rel=0.15)
    assert edges["servo_gain", "down"]["edge"] == pytest.approx(MASS * GRAVITY / (2 * GRIP), rel=0.1)
    assert (len(found), found[-1]) == (4, ("servo_gain", "down"))
    assert (edges["cube.mass", "down"]["holds_at"], edges["sensor_noise", "up"]["noticed"]) == (0.01, False)
    assert (results["left_out"]["light"], results["complete"]) == ("The policy is given no camera.", True)
    assert sorted(path.name for path in scratch.iterdir()) == ["grip.py", "vise.json", "vise.xml"]


def test_a_factor_is_swept_from_where_the_nominal_episodes_hold_it(scratch):
    write_vise(scratch, vary={"friction": 0.5})
    results = sweep_benchmark("vise.json", "grip:Grip", factors={"cube.mass": 10}, episodes=7, vary={"cube.mass": 0.2})
    [edge] = results["edges"]
    assert (edge["nominal"], edge["edge"]) == (0.2, pytest.approx(2 * 0.5 * GRIP / GRAVITY, rel=0.1))


SEEING = """
from grip import Grip

class Seeing(Grip):
    '''It lets go if the picture is less than half as bright as the first that it saw, or if it is told to squeeze.'''
    required_cameras = ["eye"]
    reads_instruction = True
    first = []

    def get_actions(self, observation, instruction, **goal):
        brightness = observation["eye"].mean()
        self.first.append(brightness)
        if brightness < self.first[0] / 2 or "Squeeze" in instruction:
            return [{"left": -0.02, "right": -0.02}] * 50
        return [{"left": 0.0201, "right": 0.0201}] * 50
"""


def test_a_policy_that_sees_and_reads_gets_light_and_wordings(scratch):
    eye = {"position": [0, -0.15, 0.3], "target": [0, 0, 0.3], "fov": 10, "width": 16, "height": 16}
    write_vise(scratch, cameras={"eye": eye}, wordings=["Keep it there.", "Squeeze it."], ambient=0.2)
    write(scratch, {"seeing.py": SEEING})
    factors = {"light": 0.05, "wording": None}
    results = sweep_benchmark("vise.json", "seeing:Seeing", factors=factors, episodes=7, horizon=50, out="out")
    assert results["edges"][0]["edge"] == pytest.approx(0.5, rel=0.1)
    assert results["factors"]["light"]["camera"] == "eye"
    wordings = [
        (level["label"], level["successes"], level["side"]) for level in results["factors"]["wording"]["levels"]
    ]
    assert wordings == [("Keep it there.", 7, "above"), ("Squeeze it.", 0, "below")]
    page = (scratch / "out/report.html").read_text()
    assert (page.count("<video"), "wording=2. Episode 0, a miss, run again: timeout" in page) == (2, True)
