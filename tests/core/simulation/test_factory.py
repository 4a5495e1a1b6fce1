import gc
import pickle

import pytest

from helpers import Minimal, Slider, install_fake, ok, python, refused
from strands_robots.simulation import (
    CapabilityNotSupported,
    ManipulationOptional,
    Robot,
    check_capabilities,
    create_simulation,
    factory,
    register_backend,
    unwrap,
)
from strands_robots.simulation.capabilities import CORE_CAPABILITIES, DEFAULT_CAPABILITIES


def test_importing_loads_no_engine_and_no_plugin():
    heavy = "{'mujoco', 'newton', 'warp', 'torch', 'pluggy', 'ruamel.yaml', 'asyncio', 'PIL', 'av'}"
    assert python(f"import sys, strands_robots.simulation; print(set(sys.modules) & {heavy})") == "set()"
    listing = "import sys, strands_robots.simulation as s; s.list_backends(); print('mujoco' in sys.modules)"
    assert python(listing) == "False"


def test_a_wrong_name_lists_the_backends():
    with pytest.raises(ValueError, match=r"Did you mean 'mujoco'\? Available: .*mjx, mujoco"):
        create_simulation("mujocco")


def test_an_uninstalled_backend_gives_its_install_command(monkeypatch):
    monkeypatch.setattr(factory, "_installed", dict)
    with pytest.raises(ValueError, match=r"Available: none\. For newton: pip install strands-robots-newton\.$"):
        create_simulation("warp")


def test_registration_rules():
    with pytest.raises(TypeError, match="lambda"):
        register_backend("mine", Slider)
    with pytest.raises(ValueError, match="'mj' is already registered"):
        register_backend("mine", lambda: Slider, aliases=["mj"])
    assert "mine" not in factory.list_backends()
    register_backend("mujoco", lambda: Slider, force=True)
    assert isinstance(create_simulation(), Slider)
    register_backend("odd", lambda: dict)
    with pytest.raises(ValueError, match="SimEngine subclass"):
        create_simulation("odd")


def test_broken_and_rival_plugins_leave_the_others_working(tmp_path):
    entries = "[strands_robots.backends]\nbad = boom:X\nmujoco = boom:X\ntwin = boom:X\n[strands_robots]\nb = boom"
    install_fake(tmp_path, "breaks", entries, boom="raise RuntimeError('no driver')")
    sulks = """
        from strands_robots.core.hooks import hookimpl
        @hookimpl
        def strands_robots_robots(): raise OSError('gone')
        @hookimpl
        def strands_robots_predicates(): return {'always': lambda: lambda sim: True}
    """
    entries = "[strands_robots.backends]\ntwin = sulks:X\n[strands_robots]\ns = sulks"
    install_fake(tmp_path, "rival", entries, sulks=sulks)
    script = """
        from strands_robots.simulation import Robot, create_simulation, make_predicate
        print(make_predicate('always')(Robot('demo_arm')))
        for name in ('bad', 'twin'):
            try: create_simulation(name)
            except (ImportError, ValueError) as error: print(isinstance(error, ImportError), error)
    """
    works, bad, twin = python(script, PYTHONPATH=str(tmp_path)).splitlines()
    assert works == "True"
    assert bad.startswith("True") and "no driver" in bad and "pip install --force-reinstall breaks" in bad  # noqa: PT018
    assert twin.startswith("False breaks and rival both provide")


@pytest.mark.parametrize(
    "options",
    [{"timestep": 0}, {"timestep": "fast"}, {"timestep": float("nan")}, {"num_envs": 0}, {"num_envs": True},
     {"time_step": 0.001}, {"headless": "yes"}, {"num_threads": -1}],
)  # fmt: skip
def test_nonsense_options_are_refused(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        create_simulation(**options)


def test_the_constructors_timestep_is_the_one_integrated(real):
    sim = Robot(real("so101"), timestep=0.001)  # its file asks for 5 ms
    unwrap(sim.add_object("ball", "sphere", position=[1, 0, 10]))
    unwrap(sim.step(100))
    assert unwrap(sim.get_body_state("ball"))["linear_velocity"][2] == pytest.approx(-9.81 * 0.1)


def test_robot_is_ready_or_raises():
    assert Robot("demo_arm", position=[1, 0, 0]).robot_name == "demo_arm"
    with pytest.raises(RuntimeError, match="Did you mean 'demo_arm'"):
        Robot("demo_armm")


def test_capabilities_are_derived_from_overrides():
    class WithContacts(Slider):
        def get_contacts(self):
            return ok(contacts=[])

    assert Slider().capabilities() == DEFAULT_CAPABILITIES
    assert WithContacts().capabilities() == DEFAULT_CAPABILITIES | {"contacts"}
    with pytest.raises(NotImplementedError, match="'contacts'"):
        Slider().get_contacts()


@pytest.mark.parametrize(
    ("declared", "complaint"),
    [
        ({"world", "step"}, "lacks the core capabilities observation, robots"),
        (CORE_CAPABILITIES | {"teleportation"}, "unknown name 'teleportation'"),
        (CORE_CAPABILITIES | {":x"}, "unknown name"),
        (CORE_CAPABILITIES | {"contacts"}, "does not override get_contacts"),
        (CORE_CAPABILITIES | {"objects"}, "does not override add_object, remove_object"),
        ("world", "must be a set"),
    ],
)
def test_a_wrong_declaration_fails_at_class_creation(declared, complaint):
    with pytest.raises(TypeError, match=complaint):
        type("Wrong", (ManipulationOptional, Slider), {"CAPABILITIES": declared})


def test_a_minimal_backend_refuses_in_the_standard_way():
    sim = type("Vendor", (Minimal,), {"CAPABILITIES": CORE_CAPABILITIES | {"acme:wind"}})()
    facts = refused(sim.add_object("cube"))
    assert facts == {
        "code": "unsupported_by_backend",
        "capability": "objects",
        "member": "add_object",
        "backend": "Vendor",
    }
    assert refused(sim.run_policy())["capability"] == "policy_rollout"
    with pytest.raises(CapabilityNotSupported) as raised:
        sim.robot_joint_names("drone")
    assert pickle.loads(pickle.dumps(raised.value)).capability == "joints"
    assert check_capabilities(sim, ["step", "acme:wind"], caller="me") is None
    assert refused(check_capabilities(sim, ["render", "joints"], caller="me"))["missing"] == ["joints", "render"]
    with pytest.raises(TypeError):
        check_capabilities(sim, "render", caller="me")
    assert not {"render", "run_policy", "get_contacts"} & set(sim.describe()["methods"])


def test_describe(arm):
    unwrap(arm.add_camera("front"))
    described = arm.describe()
    assert (described["robots"], described["cameras"]) == (["arm"], ["default", "front"])
    assert "n_substeps" in described["methods"]["send_action"]
    assert {"contacts", "body_state", "frames"} <= set(described["capabilities"])


def test_only_a_finished_engine_is_cleaned_up():
    cleaned = []

    class Tidy(Slider):
        def __init__(self, fail):
            if fail:
                raise OSError
            super().__init__()

        def cleanup(self):
            cleaned.append(True)

    with pytest.raises(OSError):  # noqa: PT011
        Tidy(fail=True)
    gc.collect()
    assert not cleaned
    Tidy(fail=False)
    assert cleaned == [True]
