import shutil

import pytest

from helpers import refused
from strands_robots.simulation import (
    list_available_models,
    list_registered_urdfs,
    register_urdf,
    resolve_model,
    resolve_urdf,
    unwrap,
)

PENDULUM = """<robot name="p"><link name="base"/>
<link name="bob"><inertial><origin xyz="0 0 -0.3"/><mass value="1"/>
<inertia ixx="0.01" iyy="0.01" izz="0.01" ixy="0" ixz="0" iyz="0"/></inertial></link>
<joint name="swing" type="revolute"><parent link="base"/><child link="bob"/><origin xyz="0 0 1"/><axis xyz="0 1 0"/>
<limit lower="-2" upper="2" effort="50" velocity="5"/></joint></robot>"""


@pytest.mark.parametrize("name", ["go2", "GO2", "unitree-go2", "Unitree_Go2"])
def test_spellings(real, name):
    real("go2")
    assert resolve_model(name).endswith("unitree_go2/scene.xml")
    assert resolve_model(name, prefer_scene=False).endswith("unitree_go2/go2.xml")


def test_local_files_come_first(tmp_path, monkeypatch, sim):
    shutil.copy(resolve_model("demo_quadruped"), tmp_path / "demo_arm.xml")
    monkeypatch.setenv("STRANDS_ASSETS_DIR", str(tmp_path))
    assert resolve_model("demo_arm") == resolve_urdf("demo_arm") == str(tmp_path / "demo_arm.xml")
    (tmp_path / "p.urdf").write_text(PENDULUM)
    register_urdf("demo_arm", "p.urdf")
    register_urdf("lost", tmp_path / "nowhere.urdf")
    assert list_registered_urdfs() == {"demo_arm": str(tmp_path / "p.urdf"), "lost": None}
    assert "Registered URDFs:" in list_available_models()
    assert unwrap(sim.add_robot("Demo-Arm"))["joints"] == ["swing"]
    refused(sim.add_robot("lost"), "nowhere.urdf", "cannot read")


@pytest.mark.parametrize("name", ["ARM.XML", "arm.mjcf"])
def test_other_suffixes_still_find_their_includes(tmp_path, sim, name):
    shutil.copy(resolve_model("demo_arm"), tmp_path / "part.xml")
    (tmp_path / name).write_text('<mujoco><include file="part.xml"/></mujoco>')
    assert "elbow" in unwrap(sim.add_robot("r", tmp_path / name))["joints"]


def test_a_urdf_tracks_position_targets(tmp_path, sim):
    (tmp_path / "p.urdf").write_text(PENDULUM)
    unwrap(sim.add_robot("p", str(tmp_path / "p.urdf")))
    unwrap(sim.send_action({"swing": 1.0}, n_substeps=500))
    assert sim.get_observation()["swing"] == pytest.approx(1.0, abs=0.01)


def test_a_real_robot_that_cannot_be_had_is_never_replaced(tmp_path, monkeypatch, sim, capsys):
    monkeypatch.delenv("MENAGERIE_ROOT", raising=False)
    monkeypatch.setenv("MENAGERIE_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("MENAGERIE_BASE_URL", (tmp_path / "empty").as_uri())
    assert resolve_model("so100", allow_download=False) is None
    assert "not downloaded" in list_available_models()
    assert capsys.readouterr().err == ""
    refused(sim.add_robot("so100"), "Could not download", "MENAGERIE_ROOT")
    assert "Downloading trs_so_arm100" in capsys.readouterr().err
    monkeypatch.setenv("MENAGERIE_ROOT", str(tmp_path))
    refused(sim.add_robot("so100"), "not under MENAGERIE_ROOT")
    assert sim.list_robots() == []


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("<mujoco><worldbody><body><geom typo='1'/></body></worldbody></mujoco>", "typo"),
        ("<mujoco/>", "no body"),
        ("hello", "XML"),
    ],
)
def test_a_bad_file_is_named_with_its_cause(tmp_path, sim, text, cause):
    (tmp_path / "bad.xml").write_text(text)
    refused(sim.add_robot("r", str(tmp_path / "bad.xml")), "bad.xml", cause)
    assert unwrap(sim.step())["step_count"] == 1
