"""Measures what strands-robots adds to an engine's own cost, as ratios within one run.

    uv run --all-extras tools/benchmark.py [CASE ...]
    uv run --all-extras tools/benchmark.py safety --backend newton --device cuda

Each case alternates the bare engine and ours, and reports the median of the paired ratios. The status is 1 if
a ratio is over its bar. Robots come from Menagerie, and the Go2's policy from PRETRAINED_POLICIES/go2.
"""

from __future__ import annotations

import argparse
import atexit
import compileall
import contextlib
import logging
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from unittest import mock

import mujoco
import numpy as np
from mujoco.batch import Batch

import benchmark_cameras
import benchmark_device
import benchmark_experts
import benchmark_gymnasium
import benchmark_interfaces
import benchmark_observations
import benchmark_physx
import benchmark_servers
import benchmark_sweep
import benchmark_walking
import benchmark_workloads as workloads
import strands_robots
from benchmark_parts import Case, bare_scene, mock_controls, timed
from strands_robots.simulation import Robot, make_predicate, unwrap


def rollout(calls: int = 10) -> Case:
    steps = 2000
    cube = [0.3, 0, 0.025]
    sim = Robot("so100")
    unwrap(sim.add_object("cube", position=cube))
    model = bare_scene([cube]).compile()
    controls = mock_controls(sim, steps)
    data = mujoco.MjData(model)

    def loop() -> None:
        for row in controls:
            data.ctrl[:] = row
            for _ in range(calls):
                mujoco.mj_step(model, data, 10 // calls)

    def bare() -> float:
        mujoco.mj_resetData(model, data)
        return timed(loop)

    def ours() -> float:
        unwrap(sim.reset())
        never = {"predicate": "body_above_z", "body": "cube", "z": 1.0}
        seconds = timed(lambda: unwrap(sim.run_policy(n_steps=steps, fast_mode=True, stop_when=never)))
        joints = [sim.get_observation()[name] for name in sim.robot_joint_names("so100")]
        np.testing.assert_allclose(joints, data.qpos[:6], atol=1e-6, err_msg="the two did different physics")
        return seconds

    baseline = "mj_step loop" if calls > 1 else "loop of mj_step(nstep=10)"
    return Case(f"run_policy at 50 Hz / a bare {baseline}", bare, ours, 1.25, rounds=31)


def rollout_nstep() -> Case:
    return rollout(calls=1)


def objects() -> Case:
    cubes = [[0.5 + 0.1 * (i % 20), 0.1 * (i // 20), 0.025] for i in range(200)]

    def ours() -> float:
        with Robot("so100") as sim:
            unwrap(sim.step())

            def add_and_step() -> None:
                for i, position in enumerate(cubes):
                    unwrap(sim.add_object(f"cube{i}", position=position))
                unwrap(sim.step())

            return timed(add_and_step)

    return Case("adding 200 objects and stepping / one compile", lambda: timed(bare_scene(cubes).compile), ours, 10)


def many_objects() -> Case:
    def own_time(count: int) -> float:
        with Robot("so100") as sim, engine_time() as spent:

            def add_and_step() -> None:
                for i in range(count):
                    unwrap(sim.add_object(f"cube{i}", position=[0.5 + 0.1 * (i % 50), 0.1 * (i // 50), 0.025]))
                unwrap(sim.step())

            return timed(add_and_step) - sum(spent)

    job = "our time for 2,000 objects / for 200"
    return Case(job, lambda: own_time(200), lambda: own_time(2000), 12, rounds=5)


@contextlib.contextmanager
def engine_time() -> Iterator[list[float]]:
    """Collects the seconds that MuJoCo spends in building, compiling and stepping a scene."""
    spent: list[float] = []

    def counted(original: Any) -> Any:
        def call(*args: Any, **kwargs: Any) -> Any:
            started = time.perf_counter()
            try:
                return original(*args, **kwargs)
            finally:
                spent.append(time.perf_counter() - started)

        return call

    calls = [(mujoco.MjSpec, "compile"), (mujoco.MjsBody, "add_body"), (mujoco.MjsBody, "add_geom")]
    calls += [(mujoco.MjsBody, "add_freejoint"), (Batch, "__init__"), (Batch, "step"), (Batch, "forward")]
    with contextlib.ExitStack() as stack:
        for owner, name in calls:
            stack.enter_context(mock.patch.object(owner, name, counted(getattr(owner, name))))
        yield spent


def particles() -> Case:
    sim = Robot("so100")
    names = [f"bead{i}" for i in range(200)]
    unwrap(sim.add_object("tray", position=[1, 0, 0], collides=False, is_static=True))
    for i, name in enumerate(names):
        unwrap(sim.add_object(name, "sphere", [0.8 + 0.02 * (i % 20), 0.02 * (i // 20), 0.005], size=[0.01]))
    inside = make_predicate("particles_inside", particles=names, container="tray", xy_tol=0.3)
    model = sim._world.built().layout.model
    data = mujoco.MjData(model)

    def ours() -> float:
        total = 0.0
        for _ in range(100):
            unwrap(sim.step())  # so that nothing is left from the last reading
            total += timed(lambda: inside(sim))
        np.testing.assert_equal(inside(sim), True)
        return total

    return Case(
        "particles_inside on 200 bodies / mj_step", lambda: timed(lambda: mujoco.mj_step(model, data, 100)), ours, 1
    )


def newton(worlds: int = 1, device: str | None = None) -> Case:
    import warp as wp

    steps = 200 if worlds == 1 else 20
    sim, twin = (Robot("so100", "newton", num_envs=worlds, device=device) for _ in range(2))
    for engine in (sim, twin):
        unwrap(engine.add_object("cube", position=[0.3, 0, 0.025]))
    controls = np.repeat(mock_controls(sim, steps)[:, None], worlds, axis=1).astype(np.float32)
    built = twin._world.built().physics  # the bare loop borrows a model and a solver, so that the settings are equal
    state = built.model.state()
    control = built.model.control()
    with wp.ScopedCapture(built.device) as capture:
        for _ in range(10):
            built.solver.step(state, state, control, None, 0.002)

    def loop() -> None:
        for rows in controls:
            control.mujoco.ctrl.assign(rows.ravel())
            wp.capture_launch(capture.graph)
        wp.synchronize()

    def bare() -> float:
        built.solver.reset(state)
        return timed(loop)

    def ours() -> float:
        unwrap(sim.reset())
        send, actions = (sim.send_action, controls[:, 0]) if worlds == 1 else (sim.send_action_batch, controls)
        seconds = timed(lambda: [unwrap(send(action, n_substeps=10)) for action in actions])
        joints = [sim.get_observation()[name] for name in sim.robot_joint_names("so100")]
        np.testing.assert_allclose(
            joints, state.joint_q.numpy()[:6], atol=1e-3, err_msg="the two did different physics"
        )
        return seconds

    return Case(f"Newton on {sim.device}, {worlds} worlds / a bare captured loop", bare, ours, 1.15)


def newton_64() -> Case:
    return newton(64)


_ECHO = """
import os, sys
requests, replies, size, answer = *map(int, sys.argv[1:4]), bytes(int(sys.argv[4]))
buffer = memoryview(bytearray(size))
while filled := os.readv(requests, [buffer]):
    while filled < size:
        filled += os.readv(requests, [buffer[filled:]])
    os.write(replies, answer)
"""


def isaac_worker() -> Case:
    """A step's commands out and the state back, with a driver that does no physics. The pipes are alike."""
    sys.path.append(str(Path(__file__).parents[1] / "tests"))
    from isaac_drivers import NullEngine
    from strands_robots.backends.isaac.worker.wire import open_pipe

    sim = NullEngine(num_envs=1024)
    trips = range(200)
    unwrap(sim.create_world())
    unwrap(sim.add_robot("go2"))
    commands = {"effort": np.zeros((1024, 12), np.float32)}

    def trip() -> Any:
        return sim._world.built().physics._worker.call("step", 10, commands, None, None)

    request = commands["effort"].tobytes()
    answer = memoryview(bytearray(sum(array.nbytes for array in trip())))
    (requests, outgoing) = open_pipe()
    (incoming, replies) = open_pipe()
    arguments = map(str, (requests, replies, len(request), len(answer)))
    echo = subprocess.Popen([sys.executable, "-c", _ECHO, *arguments], pass_fds=(requests, replies))
    atexit.register(echo.kill)

    def bare() -> None:
        for _ in trips:
            os.write(outgoing, request)
            filled = 0
            while filled < len(answer):
                filled += os.readv(incoming, [answer[filled:]])

    job = "Isaac worker's round trip, 1,024 x 12 joints / a bare pipe echo"
    return Case(job, lambda: timed(bare), lambda: timed(lambda: [trip() and None for _ in trips]), 3, rounds=31)


def imports() -> Case:
    def importing(module: str) -> float:
        script = (
            f"import sys, time; t = time.perf_counter(); import {module}; print(time.perf_counter() - t);"
            "assert not {'mujoco', 'newton', 'warp', 'torch'} & set(sys.modules), 'an engine was loaded'"
        )
        return float(subprocess.run([sys.executable, "-c", script], stdout=subprocess.PIPE, check=True).stdout)

    for folder in strands_robots.__path__:  # an installer compiles NumPy's files; a checkout's may not be
        compileall.compile_dir(folder, quiet=1)
    job = "import strands_robots.simulation / import numpy"
    return Case(job, lambda: importing("numpy"), lambda: importing("strands_robots.simulation"), 2)


CASES = {
    case.__name__: case
    for case in (
        rollout,
        rollout_nstep,
        objects,
        many_objects,
        particles,
        imports,
        newton,
        newton_64,
        isaac_worker,
        *benchmark_physx.CASES,
        *workloads.CASES,
        *benchmark_cameras.CASES,
        *benchmark_observations.CASES,
        *benchmark_experts.CASES,
        *benchmark_device.CASES,
        *benchmark_interfaces.CASES,
        *benchmark_walking.CASES,
        *benchmark_servers.CASES,
        *benchmark_gymnasium.CASES,
        *benchmark_sweep.CASES,
    )
}


def measure(case: Case) -> tuple[float, float, float]:
    """The medians of the bare figure and of ours, in the case's unit, and of their ratio."""
    warming = case.unit == "ms"  # one round more, for the caches
    pairs = [(case.bare(), case.ours()) for _ in range(case.rounds + warming)][warming:]
    bare, ours = (1e3 * statistics.median(column) for column in zip(*pairs, strict=True))
    return bare, ours, statistics.median(b / a for a, b in pairs)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"any of {', '.join(CASES)} (default: all)")
    parser.add_argument("--backend", choices=("mujoco", "newton"), default="mujoco", help="for the safety case")
    parser.add_argument("--device", default="cpu", help="for the safety case")
    parser.add_argument("--num-envs", type=int, help="for the safety case (default: 256, or 2,048 on a GPU)")
    arguments = parser.parse_args()
    names = arguments.cases or list(CASES)
    if unknown := set(names) - set(CASES):
        parser.error(f"no such case: {', '.join(sorted(unknown))}")
    print(f"{'':68}{'bare':>10}{'ours':>10}{'ratio':>7}{'bar':>6}")
    logging.disable(logging.WARNING)  # that the episodes are copies of one, which they are meant to be
    missed = False
    for name in names:
        case = CASES[name](*[arguments] * (name == "safety"))
        bare, ours, ratio = measure(case)
        missed |= ratio > case.bar
        figures = f"{bare:8.1f}{case.unit}{ours:8.1f}{case.unit}"
        print(f"{case.job:68}{figures}{ratio:7.2f}{case.bar:6.3g}{'  MISSED' * (ratio > case.bar)}")
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
