"""The worker process, and the backend on a machine that has no Isaac Sim."""

import importlib.util
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from pxr import Usd

from helpers import position, refused
from isaac_drivers import NullEngine, UsdEngine
from strands_robots.backends.isaac import process
from strands_robots.backends.isaac.worker.driver import SCENE
from strands_robots.cli import main
from strands_robots.core.errors import UnavailableError
from strands_robots.policies import PDGains
from strands_robots.simulation import create_simulation, unwrap

NULL = NullEngine._DRIVER
without_isaac = pytest.mark.skipif(importlib.util.find_spec("isaacsim") is not None, reason="Isaac Sim is installed")


@pytest.fixture
def worker():
    started = process.Worker(sys.executable, NULL, 60)
    yield started
    started.close()


def ended(pid):
    """Waits up to 10 s. A zombie has ended."""
    for _ in range(1000):
        try:
            if Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] == "Z":
                return True
        except (FileNotFoundError, ProcessLookupError):
            return True
        time.sleep(0.01)
    return False


def test_arrays_of_any_size_and_layout_arrive_whole(worker):
    big = np.random.default_rng(0).random((700, 1000))  # several times what the pipe holds
    arrays = [big, big[::2, ::3].T, np.arange(3, dtype=np.uint8), np.empty((4, 0, 7), np.float32), np.arange(5)]
    answer = worker.call("echo", {"arrays": arrays, "plain": ["é", 1.5, None, np.int64(3)]})
    assert answer["plain"] == ["é", 1.5, None, 3]
    for got, sent in zip(answer["arrays"], arrays, strict=True):
        np.testing.assert_array_equal(got, sent, strict=True)


def test_it_has_no_socket_no_arguments_and_no_word_on_the_licence(worker):
    facts = worker.call("facts")
    assert (facts["argv"], facts["environ"].get("OMNI_KIT_ACCEPT_EULA")) == ([], os.environ.get("OMNI_KIT_ACCEPT_EULA"))
    files = [str(path.readlink()) for path in Path(f"/proc/{worker.process.pid}/fd").iterdir()]
    assert not [file for file in files if file.startswith("socket:")]


def test_a_failed_call_is_an_error_with_the_traceback(worker):
    with pytest.raises(process.WorkerError, match=r"(?s)failed in fail: ValueError: no such prim.*Traceback"):
        worker.call("fail")
    assert (worker.call("echo", 1), worker.reusable) == (1, False)


@pytest.mark.parametrize(
    ("method", "code", "words"),
    [("crash", "worker_died", "signal 6.*last words"), ("hang", "worker_timeout", "to hang")],
)
def test_a_lost_worker_is_an_error_with_its_log_and_takes_its_children_along(worker, method, code, words):
    child = worker.call("spawn")
    worker.timeout = 1 if method == "hang" else 60
    for call in (method, "facts"):
        with pytest.raises(process.WorkerError, match=f"(?s){words}") as caught:
            worker.call(call)
        assert caught.value.details["code"] == code
    assert ended(worker.process.pid)
    assert ended(child)


def test_a_slow_start_times_out():
    engine = type("Slow", (NullEngine,), {"_DRIVER": "isaac_drivers.null:slow_start"})
    with pytest.raises(RuntimeError, match=r"(?s)no answer to start in 3 s.*compiling shaders"):
        engine(start_timeout=3)


def test_the_licence_prompt_becomes_a_message():
    with pytest.raises(UnavailableError, match="only you can accept it"):
        process.Worker(sys.executable, "isaac_drivers.null:asks_for_a_licence", 60)


def test_no_orphan_when_the_parent_is_killed_while_the_worker_hangs():
    script = (
        "import sys; from strands_robots.backends.isaac import process;"
        f"w = process.Worker(sys.executable, {NULL!r}, 60);"
        "print(w.process.pid, w.call('spawn'), flush=True); w.call('hang')"
    )
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE, text=True) as parent:
        pids = parent.stdout.readline().split()
        time.sleep(0.3)
        parent.kill()
    assert [ended(pid) for pid in pids] == [True, True]


def test_a_dead_worker_is_an_error_result_and_a_new_world_gets_another():
    with NullEngine() as sim:
        for _ in range(2):
            unwrap(sim.create_world())
            unwrap(sim.step())
            os.kill(sim._world.built().physics._worker.process.pid, signal.SIGKILL)
            assert refused(sim.step(), "signal 9")["code"] == "worker_died"
            unwrap(sim.destroy())


def test_an_idle_worker_is_used_again_and_then_retired(monkeypatch):
    process.close_idle()
    pids = []
    for idle_s in (60, 0.01):
        with NullEngine() as sim:
            unwrap(sim.create_world())
            pids.append(sim._world.built().physics._worker.process.pid)
            monkeypatch.setattr(process, "IDLE_S", idle_s)
    assert pids[0] == pids[1]
    assert ended(pids[0])


def test_the_interpreter_may_be_a_wrapper_script(tmp_path, monkeypatch):
    (wrapper := tmp_path / "python.sh").write_text(f'#!/bin/sh\necho chatter\nWRAPPED=yes {sys.executable} "$@"\n')
    wrapper.chmod(0o755)
    monkeypatch.setenv("STRANDS_ROBOTS_ISAAC_PYTHON", str(wrapper))
    with NullEngine() as sim:
        unwrap(sim.create_world())
        assert sim._world.built().physics._worker.call("facts")["environ"]["WRAPPED"] == "yes"
    with pytest.raises(ValueError, match="not an executable"):
        NullEngine(python=tmp_path / "absent")


@without_isaac
def test_without_isaac_sim(tmp_path, capsys):
    (tmp_path / "python.sh").write_text(f'#!/bin/sh\nexec {sys.executable} "$@"\n')
    (other := tmp_path / "python.sh").chmod(0o755)
    for name, options in (
        ("isaac", {"num_envs": 1, "headless": True}),
        ("isaac_sim", {}),
        ("isaacsim", {"python": other}),
    ):
        with pytest.raises(ImportError, match=r"Isaac Sim is not installed.*isaacsim\[all,extscache\]"):
            create_simulation(name, **options)
    assert main(["conformance", "isaac"]) == 1
    assert "checks could not run here: Isaac Sim is not installed" in capsys.readouterr().out
    assert main(["backends"]) == 0
    assert "has not yet been run against Isaac Sim" in capsys.readouterr().out


def test_what_the_backend_cannot_do_is_refused_and_changes_nothing(tmp_path):
    (tmp_path / "r.xml").write_text(
        '<mujoco><worldbody><body pos="0 0 1"><joint name="j" stiffness="1" springref="30" damping=".1"/>'
        '<geom size=".1"/></body></worldbody><actuator><motor name="j" joint="j"/></actuator></mujoco>'
    )
    with UsdEngine() as sim:
        unwrap(sim.create_world())
        unwrap(sim.add_robot("r", str(tmp_path / "r.xml")))
        refused(sim.set_joint_drives({"j": PDGains(1, 1)}), "has a spring")
        unwrap(sim.set_timestep(0.003))
        refused(sim.step(), "whole number of steps a second", "undone")
        unwrap(sim.send_action({"j": 0.25}, n_substeps=1500))
        assert sim.get_observation()["j"] == pytest.approx(np.radians(30) + 0.25, abs=1e-3)


def test_a_plane_on_an_arms_base_is_refused_when_the_scene_is_loaded(tmp_path):
    (tmp_path / "r.xml").write_text(
        '<mujoco><worldbody><body name="base"><geom type="plane" size="1 1 1"/>'
        '<body pos="0 0 1"><joint/><geom size=".1"/></body></body></worldbody></mujoco>'
    )
    with NullEngine() as sim:
        unwrap(sim.create_world())
        refused(sim.load_scene(str(tmp_path / "r.xml")), "the plane on the body 'base'")
        assert sim.list_robots() == []


def test_each_gpu_has_its_own_workers():
    for device, gpu in (("cuda:2", 2), ("cpu", 0), ("cuda", 0)):
        with NullEngine(device=device) as sim:
            unwrap(sim.create_world())
            assert sim._world.built().physics._worker.call("facts")["gpu"] == gpu


def test_the_options_reach_the_stage(monkeypatch):
    layouts = []
    call = process.Worker.call

    def spy(worker, method, *arguments):
        if method == "load":
            layouts.extend(arguments)
        return call(worker, method, *arguments)

    monkeypatch.setattr(process.Worker, "call", spy)
    with NullEngine(solver="tgs", position_iterations=64, velocity_iterations=2, num_envs=8, max_contacts=10**5) as sim:
        unwrap(sim.create_world())
        unwrap(sim.step())
        stage = Usd.Stage.Open(layouts[-1]["usd"])
    names = ("solverType", "minPositionIterationCount", "maxVelocityIterationCount", "gpuMaxRigidContactCount")
    assert [stage.GetAttributeAtPath(f"{SCENE}.physxScene:{name}").Get() for name in names] == ["TGS", 64, 2, 800_000]
    with pytest.raises(ValueError, match="position_iterations"):
        NullEngine(position_iterations=256)


def test_an_overflow_that_physx_only_reports_fails_that_step_and_every_later_one():
    with UsdEngine() as sim:
        unwrap(sim.create_world())
        unwrap(sim.add_object("cube", position=[0, 0, 0.03]))
        unwrap(sim.step(100))
        before = position(sim, "cube")
        for room in (1, 1000):
            sim._world.built().physics._worker.call("edit", {f"{SCENE}.physxScene:gpuMaxRigidContactCount": room})
            assert refused(sim.step(), "max_contacts", "Contact buffer overflow")["code"] == "worker_failed"
        np.testing.assert_array_equal(position(sim, "cube"), before)


def test_a_servo_reaches_its_target_after_a_write_in_motion(tmp_path):
    """Isaac Sim makes the written velocity the drive's target, which would hold it off by kv / kp times that."""
    (tmp_path / "r.xml").write_text(
        '<mujoco><worldbody><body pos="0 0 1"><joint name="j"/><geom size=".1"/></body></worldbody>'
        '<actuator><position name="j" joint="j" kp="10" kv="1"/></actuator></mujoco>'
    )
    with UsdEngine() as sim:
        unwrap(sim.create_world())
        unwrap(sim.add_robot("r", str(tmp_path / "r.xml")))
        unwrap(sim.send_action({"j": 1.0}, n_substeps=20))
        physics = sim._world.built().physics
        assert physics.read_state().qvel[0, 0] > 3
        physics.write_state(physics.read_state())
        unwrap(sim.step(1000))
        assert sim.get_observation()["j"] == pytest.approx(1, abs=1e-3)


def test_the_scripted_pick_works_through_the_worker():
    with UsdEngine() as sim:
        unwrap(sim.create_world())
        assert (
            unwrap(sim.evaluate_benchmark("pick_cube", policy_provider="scripted", n_episodes=2, seed=0))["n_success"]
            == 2
        )
        assert position(sim, "cube")[2] > 0.065
