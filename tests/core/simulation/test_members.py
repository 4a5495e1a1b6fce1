"""Every name that the contract promises."""

import importlib
import inspect

import pytest

from strands_robots.simulation import SimEngine, create_simulation

CONTRACT = """
    foxglove_url foxglove_link robot_name predicate_robot capabilities create_world destroy reset step get_state
    add_robot remove_robot list_robots robot_joint_names robot_action_keys actuator_ranges saturated_actuators
    bind_predicate_robot bind_policy_sim_context add_object remove_object get_observation get_ground_height send_action
    physics_timestep render run_policy run_multi_policy verify_dataset_episodes save_episode start_policy stop_policy
    policy_result list_policies_running replay_episode eval_policy evaluate_benchmark list_benchmarks
    register_benchmark_from_file register_builtin_benchmarks load_scene randomize set_obs_noise get_contacts get_frame
    get_camera_params get_world_point describe cleanup get_body_state get_robot_state list_bodies list_objects
    add_camera remove_camera move_object set_joint_positions set_body_properties apply_force set_gravity set_timestep
    save_state load_state start_recording stop_recording
"""
MODULES = {
    "": "Robot SimEngine create_simulation list_backends register_backend",
    ".factory": "create_simulation list_backends register_backend",
    ".base": "SimEngine",
    ".capabilities": """CapabilityNotSupported CapabilityReporter ManipulationOptional check_capabilities
        unsupported_result CORE_CAPABILITIES DEFAULT_CAPABILITIES UNSUPPORTED_BY_BACKEND""",
    ".models": "SimWorld SimRobot SimObject SimCamera SimStatus TrajectoryStep",
    ".observers": """RunPolicyObserver RunPolicyEvent RunPolicyOutcome StoppedReason ActionResolution RunPolicyStarted
        RunPolicyStep RunPolicyEnded SCHEMA_VERSION LegacyHookOutcome""",
    ".model_registry": "resolve_model resolve_urdf register_urdf list_registered_urdfs list_available_models",
    ".predicates": "make_predicate register_predicate",
    ".benchmark": "register_benchmark unregister_benchmark get_benchmark list_benchmarks BenchmarkProtocol StepInfo",
    ".terrain": "TERRAIN_ELEVATION",
}


def test_the_contract_has_every_member():
    assert [name for name in CONTRACT.split() if not hasattr(SimEngine, name)] == []


@pytest.mark.parametrize("module", MODULES)
def test_modules_have_their_names(module):
    loaded = importlib.import_module(f"strands_robots.simulation{module}")
    assert [name for name in MODULES[module].split() if not hasattr(loaded, name)] == []


@pytest.mark.parametrize("backend", ["mujoco", "newton"])
def test_no_member_is_left_to_refuse(backend):
    engine = type(create_simulation(backend))
    inherited = [name for name in CONTRACT.split() if getattr(engine, name) is getattr(SimEngine, name)]
    refusals = [n for n in inherited if callable(m := getattr(engine, n)) and "raise _lacking" in inspect.getsource(m)]
    assert refusals == []
