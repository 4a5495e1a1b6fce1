"""The survey tells a file's faults from the loader's, and each of its checks can fail."""

import json
import subprocess
import sys
from xml.etree import ElementTree

import mujoco
import pytest

import survey_checks
import survey_files
from helpers import ROOT, write
from strands_robots.simulation import unwrap

ARM = """<robot name="arm"><link name="base"/>
<link name="tip"><inertial><origin xyz="0.1 0 0"/><mass value="2"/>
  <inertia ixx="0.01" iyy="0.01" izz="0.01" ixy="0" ixz="0" iyz="0"/></inertial>
  <collision><geometry><sphere radius="0.1"/></geometry></collision></link>
<joint name="j" type="revolute"><parent link="base"/><child link="tip"/><origin xyz="0 0 1"/><axis xyz="0 0 1"/>
  <limit lower="-1" upper="1" effort="10" velocity="1"/></joint></robot>"""
BALL = '<mujoco><worldbody><body name="ball" pos="0 0 0.1"><freejoint/><geom size="0.1"/></body></worldbody></mujoco>'


def test_a_folder_is_counted(tmp_path):
    sphere = '<sphere radius="0.1"/>'
    files = {
        "arm.urdf": ARM,
        "ball.xml": BALL,
        "package.xml": "<package/>",
        "cut.urdf": ARM[:-9],
        "bare.urdf": ARM.replace(sphere, '<mesh filename="absent.stl"/>'),
        "plane.urdf": ARM.replace(sphere, "<plane/>"),
        "made/arm.urdf": ARM,
    }
    write(tmp_path / "models", files)
    options = ["--apart", "made", "--jobs", "1", "--json", tmp_path / "all.json"]
    command = [sys.executable, ROOT / "tools/survey_models.py", tmp_path / "models", *options]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "| models, URDF | 2 of 4 | 1 of 2 | 1 of 1 | 1 of 1 | 1 of 1 |" in done.stdout
    assert "| All, but those apart | 3 of 5 | 2 of 3 | 2 of 2 | 2 of 2 | 2 of 2 |" in done.stdout
    assert "| made, URDF | 1 of 1 | 1 of 1 | 1 of 1 | 1 of 1 | 1 of 1 |" in done.stdout
    assert "'plane'" in json.loads((tmp_path / "all.json").read_text())[str(tmp_path / "models/plane.urdf")]["loads"]


@pytest.mark.parametrize(
    ("stated", "loaded", "fault"),
    [
        ('value="2"', 'value="2.001"', "tip has 2.001 kg"),
        ('izz="0.01"', 'izz="0.011"', "tip has another inertia"),
        ('xyz="0.1 0 0"', 'xyz="0.101 0 0"', "tip is off"),
        ('<axis xyz="0 0 1"', '<axis xyz="0 0 -1"', "tip is off"),
        ('upper="1"', 'upper="2"', "j has range"),
    ],
)
def test_a_misread_urdf_is_caught(sim, tmp_path, stated, loaded, fault):
    write(tmp_path, {"arm.urdf": ARM.replace(stated, loaded)})
    unwrap(sim.add_robot("model", tmp_path / "arm.urdf"))
    robot = ElementTree.fromstring(ARM)
    mass = survey_checks.mass_fault(sim, survey_files.stated_masses(robot), [])
    assert fault in (mass or survey_checks.mechanism_fault(sim, "model", robot, *survey_files.skeleton(robot), []))


def test_a_misread_mjcf_is_caught(sim, tmp_path):
    write(tmp_path, {"ball.xml": BALL.replace("<worldbody>", '<option gravity="0 0 2"/><worldbody>')})
    unwrap(sim.load_scene(tmp_path / "ball.xml"))
    plain = mujoco.MjModel.from_xml_string(BALL.replace('size="0.1"', 'size="0.2"'))
    assert "in the file" in survey_checks.total_mass_fault(sim, plain)
    assert "mm off" in survey_checks.motion_fault(sim, plain)
    assert "gains the energy" in survey_checks.rest_fault(sim)
