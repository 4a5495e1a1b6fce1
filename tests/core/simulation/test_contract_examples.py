"""The contract's own examples, as programs that follow it would write them."""

import pytest

from helpers import Slider
from strands_robots.simulation import create_simulation, list_backends, result_json
from strands_robots.simulation.factory import register_backend
from strands_robots.simulation.observers import RunPolicyStep


def test_factory(real):
    sim = create_simulation()
    assert sim.create_world()["status"] == "success"
    assert sim.add_robot(real("so100"))["status"] == "success"
    assert type(create_simulation("mj")) is type(sim)
    assert create_simulation("mujoco", tool_name="my_sim").tool_name == "my_sim"
    fine = create_simulation("mujoco", timestep=0.001)
    fine.create_world()
    assert result_json(fine.step(5))["sim_time"] == pytest.approx(0.005)
    assert {"mj", "mjc", "mjx", "mujoco"} <= set(list_backends())
    assert list_backends() == sorted(set(list_backends()))


def test_custom_backend():
    register_backend("my_sim", lambda: Slider, aliases=["custom"])
    register_backend("bullet", lambda: Slider, aliases=["pybullet", "pb"])
    assert all(isinstance(create_simulation(name), Slider) for name in ("custom", "bullet", "pb"))
    assert {"my_sim", "custom", "pybullet"} <= set(list_backends())


def test_lifecycle(real):
    sim = create_simulation()
    results = [
        sim.create_world(),
        sim.add_robot("so100", data_config=real("so100")),
        sim.add_object("cube", shape="box", position=[0.3, 0, 0.05]),
    ]
    before = sim.get_observation("so100")
    results += [sim.send_action({"Rotation": 0.5}, robot_name="so100"), sim.step(n_steps=10)]
    assert sim.get_observation("so100")["Rotation"] > before["Rotation"]
    picture = sim.render(camera_name="default")
    assert any(b["image"]["source"]["bytes"].startswith(b"\x89PNG") for b in picture["content"] if "image" in b)
    results += [picture, sim.destroy()]
    assert [result["status"] for result in results] == ["success"] * 7


def test_observer(arm, capsys):
    def watch(event):
        if isinstance(event, RunPolicyStep) and event.action_resolution != "full":
            print(event.applied_action_index, event.unresolved_action_keys)

    assert arm.run_policy(robot_name="arm", observer=watch, duration=0.1)["status"] == "success"
    assert capsys.readouterr().out == ""
    arm.run_policy(robot_name="arm", observer=watch, policy_object=lambda observation: {"joint_0": 0.5})
    assert capsys.readouterr().out.splitlines() == [f"{i} ('joint_0',)" for i in range(3)]
