"""What differs on a GPU, as far as it can be shown without one."""

import contextlib
import ctypes
import types

import numpy as np
import pytest
import warp as wp

from newton_as_device import DeviceLikeEngine
from strands_robots.backends import newton
from strands_robots.backends.newton import NewtonSimEngine, runtime
from strands_robots.conformance import check
from strands_robots.conformance.lab import ROBOTS
from strands_robots.engine._built_scene import BuiltScene
from strands_robots.simulation import Robot

CHECKS = ["objects.teleport", "physics.free_fall"]
PHYSICS = "strands_robots.backends.newton.physics"


def write_through_numpy(arrays):
    targets = [wp.zeros(array.shape, dtype=float) for array in arrays]
    for target, array in zip(targets, arrays, strict=True):
        target.numpy()[...] = array
    return targets


def launch_on_the_hosts_array(self, envs):
    from strands_robots.backends.newton import kernels

    wp.launch(kernels.choose, 1, [np.zeros(1, dtype=np.float32), self._chosen])


def read_while_capturing(self):
    self._faults.numpy()


def poses_not_downloaded(self):
    return tuple(map(np.asarray, self.physics.read_poses()))


MISTAKES = {
    "a write through numpy()": ("strands_robots.backends.newton.transfers._upload", write_through_numpy, ""),
    "a host's array in a kernel": (f"{PHYSICS}.NewtonPhysics._choose", launch_on_the_hosts_array, "host's array"),
    "asarray in the backend": (f"{PHYSICS}.NewtonPhysics.to_numpy", lambda _, array: np.asarray(array), "to NumPy"),
    "DLPack to NumPy": (f"{PHYSICS}.NewtonPhysics.to_numpy", lambda _, array: np.from_dlpack(array), "DLPack"),
    "asarray in core": (f"{BuiltScene.__module__}.BuiltScene.poses", poses_not_downloaded, "to NumPy"),
    "a read in a capture": ("strands_robots.backends.newton.stepper.Stepper._save", read_while_capturing, "captured"),
}


@pytest.mark.parametrize("mistake", MISTAKES)
def test_a_mistake_that_the_cpu_forgives_is_caught(monkeypatch, mistake):
    target, replacement, words = MISTAKES[mistake]
    NewtonSimEngine()  # sets Warp up, before the physics is imported
    monkeypatch.setattr(target, replacement)
    assert check(NewtonSimEngine, only=CHECKS, options={"device": "cpu"}).ok
    failures = check(DeviceLikeEngine, only=CHECKS).failures
    assert failures
    assert words in failures[0].message


def test_the_rules_do_not_outlast_a_call():
    assert check(DeviceLikeEngine, only=CHECKS).ok
    array = wp.zeros(1, device="cpu")
    array.numpy()[0] = 1
    assert np.asarray(array).tolist() == [1]


@pytest.mark.parametrize("deterministic", [False, True])
def test_cuda_is_reported_as_not_repeatable(monkeypatch, deterministic):
    assert NewtonSimEngine(device="cpu", deterministic=deterministic).REPEATABLE
    monkeypatch.setattr(newton, "pick_device", lambda name: "cuda:0")
    assert not NewtonSimEngine(deterministic=deterministic).REPEATABLE


def test_the_deterministic_mode_reaches_the_solver():
    sim = Robot("brush", "newton", ROBOTS / "brush.xml", deterministic=True)
    chosen = sim._world.built().physics.solver.mjw_model.opt.deterministic
    assert chosen == pytest.importorskip("mujoco_warp").DeterminismType.ALL


def test_cuda_captures_on_a_non_blocking_stream(monkeypatch):
    """The driver and the device are stand-ins, so it shows only what we ask of them."""
    flags_of = {}
    current = []
    captured_on = []

    def create(handle, flags):
        handle._obj.value = 7
        flags_of[7] = flags
        return 0

    @contextlib.contextmanager
    def scoped_stream(stream, sync_enter):
        current.append(stream)
        yield
        current.pop()

    @contextlib.contextmanager
    def scoped_capture():
        captured_on.extend(current)
        yield types.SimpleNamespace(graph="graph")

    stand_in = types.SimpleNamespace(
        get_device=lambda: types.SimpleNamespace(alias="cuda:stand-in", is_cuda=True),
        Stream=lambda device, cuda_stream: cuda_stream,
        ScopedStream=scoped_stream,
        ScopedCapture=scoped_capture,
    )
    monkeypatch.setattr(runtime, "wp", stand_in)
    monkeypatch.setattr(ctypes, "CDLL", lambda name: types.SimpleNamespace(cuStreamCreate=create))
    assert runtime.capture(lambda: None) == "graph"
    assert [flags_of[stream] for stream in captured_on] == [1]
