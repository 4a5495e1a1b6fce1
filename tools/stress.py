"""Hunts for deadlocks, crashes, false successes and leaks.

    uv run tools/stress.py [--backend B] [--seconds S] [--cycles N]

First 8 threads step, edit, render, run policies and destroy one engine, and check every success that they are
told of. Then engines are created, rendered and destroyed, while memory, threads and files are counted. Linux only.
"""

from __future__ import annotations

import argparse
import collections
import ctypes
import faulthandler
import gc
import logging
import random
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from strands_robots.simulation import Robot, RunPolicyStep, SimEngine, create_simulation, result_json, unwrap
from strands_robots.simulation.results import Result

THREADS = 8
HANG_S = 300
MOST_GROWTH_MB = 10


class Storm:
    """Each job returns whether its call succeeded, and raises if that success was false."""

    def __init__(self, sim: SimEngine) -> None:
        self.sim = sim
        self.epoch = 0
        """Odd while the world is being replaced. A job that sees it change cannot judge what is in the world."""
        self._replacing = threading.Lock()
        self.destroy(random.Random())

    def _verify(self, result: Result, epoch: int, what: str, holds: Callable[[], bool]) -> bool:
        worked = result["status"] == "success"
        if worked and not holds() and epoch == self.epoch and not epoch % 2:
            raise AssertionError(f"False success: {what}.")
        return worked

    def step(self, rng: random.Random) -> bool:
        epoch = self.epoch
        n = rng.randint(1, 20)
        before = result_json(self.sim.get_state()).get("step_count", 0)

        def advanced() -> bool:
            return bool(result_json(self.sim.get_state()).get("step_count", 0) >= before + n)

        return self._verify(self.sim.step(n), epoch, "the steps were not taken", advanced)

    def edit(self, rng: random.Random) -> bool:
        epoch = self.epoch
        name = f"post{threading.get_ident()}"
        x = rng.uniform(2, 9)

        def place() -> float:
            return float(result_json(self.sim.get_body_state(name)).get("position", [0])[0])

        added = self.sim.add_object(name, position=[x, 0, 1], is_static=True)
        self._verify(added, epoch, "the object is not where it was put", lambda: abs(place() - x) < 1e-4)
        return self._verify(self.sim.remove_object(name), epoch, "the object is still there", lambda: not place())

    def render(self, rng: random.Random) -> bool:
        epoch = self.epoch
        side = rng.choice([16, 32])
        try:
            rgb = self.sim.get_frame("sign", side, side)[0]
        except (RuntimeError, KeyError):
            return False
        green = bool(np.all(rgb[..., 1] > 50) and np.all(rgb[..., [0, 2]] < 50))
        return self._verify({"status": "success"}, epoch, "the frame does not show the green sign", lambda: green)

    def rollout(self, rng: random.Random) -> bool:
        steps: list[object] = []
        result = self.sim.run_policy(rng.choice("ab"), n_steps=4, fast_mode=True, observer=steps.append)
        applied = sum(isinstance(event, RunPolicyStep) for event in steps)
        report = result_json(result)
        if result["status"] == "success" and report["stopped_reason"] != "cancelled" and applied != 4:
            raise AssertionError(f"False success: a rollout of 4 steps took {applied}.")
        return bool(result["status"] == "success")

    def background(self, rng: random.Random) -> bool:
        robot = rng.choice("ab")
        started = self.sim.start_policy(robot, n_steps=10, fast_mode=True)
        if rng.random() < 0.7:
            self.sim.stop_policy(robot)
        return bool(started["status"] == "success")

    def destroy(self, _: random.Random) -> bool:
        with self._replacing:
            self.epoch += 1
            unwrap(self.sim.destroy())
            if self.sim.list_robots() or self.sim.step()["status"] == "success":
                raise AssertionError("False success: a destroyed world goes on.")
            unwrap(self.sim.create_world())
            unwrap(self.sim.add_object("sign", position=[0, -5, 1], size=[1] * 3, color=[0, 1, 0], is_static=True))
            unwrap(self.sim.add_camera("sign", [0, -5, 2], [0, -5, 0], width=16, height=16))
            for y, name in enumerate("ab"):
                unwrap(self.sim.add_robot(name, data_config="demo_arm", position=[0, 2 * y, 0]))
            self.epoch += 1
        return True


def storm(backend: str, seconds: float) -> list[str]:
    """Returns what went wrong."""
    with create_simulation(backend) as sim:
        jobs = Storm(sim)
        deadline = time.monotonic() + seconds
        weights = {jobs.step: 12, jobs.edit: 4, jobs.render: 4, jobs.rollout: 2, jobs.background: 1, jobs.destroy: 0.5}

        def work(seed: int) -> list[tuple[str, bool]]:
            rng = random.Random(seed)
            log = list[tuple[str, bool]]()
            while time.monotonic() < deadline:
                [job] = rng.choices(list(weights), list(weights.values()))
                log.append((job.__name__, job(rng)))
            return log

        with ThreadPoolExecutor(THREADS) as pool:
            counts = collections.Counter(entry for log in pool.map(work, range(THREADS)) for entry in log)
    names = [job.__name__ for job in weights]
    for name in names:
        print(f"{name:12}{counts[name, True]:7} succeeded{counts[name, False]:7} refused")
    return [f"No {name} succeeded, so it was not tested." for name in names if not counts[name, True]]


def usage() -> tuple[float, int, int]:
    """Resident megabytes, threads and open files."""
    gc.collect()
    ctypes.CDLL(None).malloc_trim(0)  # glibc keeps freed pages, which would look like a leak
    status = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
    return int(status["VmRSS"].split()[0]) / 1024, int(status["Threads"]), len(list(Path("/proc/self/fd").iterdir()))


def cycles(backend: str, count: int) -> list[str]:
    """Returns what grew, after a warm-up that fills the libraries' caches."""
    readings = []
    for repeats in (20, count):
        for _ in range(repeats):
            with Robot("demo_arm", backend) as sim:
                unwrap(sim.step())
                unwrap(sim.render(width=224, height=224))
                unwrap(sim.destroy())
        readings.append(usage())
    problems = []
    for label, allowed, before, after in zip(
        ("MB", "threads", "files"), (MOST_GROWTH_MB, 0, 0), *readings, strict=True
    ):
        print(f"{label:12}{before:7.0f} before{after:7.0f} after {count} cycles")
        problems += [f"The {label} grew by {after - before:.0f}."] * (after - before > allowed)
    return problems


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--backend", default="mujoco")
    parser.add_argument("--seconds", type=float, default=20)
    parser.add_argument("--cycles", type=int, default=200)
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)
    faulthandler.enable()
    faulthandler.dump_traceback_later(arguments.seconds + HANG_S, exit=True)  # a deadlock prints every stack
    problems = storm(arguments.backend, arguments.seconds)
    faulthandler.cancel_dump_traceback_later()
    problems += cycles(arguments.backend, arguments.cycles)
    print("\n".join(problems) or "No deadlock, crash, false success or leak.")
    return int(bool(problems))


if __name__ == "__main__":
    sys.exit(main())
