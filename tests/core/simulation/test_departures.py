"""Where a program for the `strands-robots` package relies on something that differs here, it is told what to change."""

import pytest

from helpers import refused
from strands_robots.simulation import Robot, unwrap


def test_the_top_level_import():
    with pytest.raises(ImportError, match=r"Write `from strands_robots\.simulation import Robot`"):
        from strands_robots import Robot  # noqa: F401


@pytest.mark.parametrize(
    "success_fn",
    [
        lambda obs: obs["elbow"] > 0,
        lambda obs: obs.get("elbow", 0) > 0,
        lambda obs: "elbow" in obs,
        lambda obs: len(obs) > 0,
        lambda obs: any(value > 0 for value in obs.values()),
        lambda obs: any(key for key in obs),
        lambda obs: bool({**obs}),
    ],
)
def test_a_success_fn_that_expects_an_observation(arm, success_fn):
    refused(arm.eval_policy(success_fn=success_fn), "gets the engine, and not an observation", "sim.get_observation()")
    assert arm.sim_time == 0


def test_the_advice_works_and_other_errors_stay_as_they_are(arm):
    assert unwrap(arm.eval_policy(success_fn=lambda sim: sim.get_observation()["base_yaw"] > 0.1))["n_success"] == 1
    refused(arm.eval_policy(success_fn=lambda sim: sim.sim_time["x"]), "TypeError: 'float' object is not subscriptable")
    refused(arm.eval_policy(success_fn=lambda sim: sim.sim_time.get()), "AttributeError")
    refused(arm.eval_policy(success_fn=lambda sim: sim.get_observatoin()), "AttributeError")


def test_contact_with_the_floor():
    sim = Robot("demo_quadruped", keyframe="home")
    refused(sim.eval_policy(success_fn="contact"), "success_when={'predicate': 'contact_any'}")
    assert unwrap(sim.eval_policy(success_when={"predicate": "contact_any"}))["n_success"] == 1


def test_no_criterion(arm, caplog):
    assert unwrap(arm.eval_policy(max_steps=1))["success_rate"] is None
    assert "success_rate is None until you give success_when or success_fn" in caplog.text


def test_an_unknown_action_key(arm):
    result = arm.run_policy(policy_object=lambda observation: {"elbow": 1, "knee": 0})
    refused(result, "'knee'", "Available: base_yaw", "Rename or remove that key")


def test_a_rate_above_the_so101s_own(real):
    refused(Robot(real("so101")).run_policy(control_frequency=500), "a smaller timestep")
    assert unwrap(Robot("so101", timestep=0.002).run_policy(control_frequency=500, n_steps=3))["sim_time_s"] == 0.006


@pytest.mark.needs("zmq")
@pytest.mark.parametrize("config", [{"host": "127.0.0.1"}, {"port": 1}, {"api_token": "secret"}])
def test_a_server_by_host_and_port(arm, config):
    result = arm.run_policy(policy_provider="groot", policy_config=config)
    refused(result, "policy_provider='groot://HOST:PORT'", "api_key")
    assert "secret" not in str(result)


@pytest.mark.needs("strands")
def test_a_robot_as_an_agents_tool(arm):
    from strands.tools.registry import ToolRegistry

    with pytest.raises(ValueError, match=r"SimulationTool\(sim\)"):
        ToolRegistry().process_tools([arm])
