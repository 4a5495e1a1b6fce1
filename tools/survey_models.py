"""Loads every MJCF, URDF and xacro file under some folders, and counts those that come out right.

    uv run tools/survey_models.py FOLDER... [--apart NAME] [--backend B] [--jobs N] [--timeout S] [--json FILE]

Each file gets a process of its own, and these verdicts:

    sound    It is well-formed and has its meshes, as judged without our loader. The rest are counted for these only.
    loads    `add_robot` takes it; or `load_scene`, for an MJCF file with geoms on the world and no actuator.
    mass     Each link has the file's mass.
    rests    Left alone for 2 s, it is not thrown and does not sink through the ground.
    follows  An MJCF file, as a scene, moves as in plain MuJoCo. A URDF has MuJoCo's joints, inertias and kinematics.

A URDF that is refused until its base is named floats, unless it has no mass at all, which is PyBullet's sign for
scenery. xacro evaluates Python, so survey only folders that you trust. The exit status is 1 if a file that loads fails
a later check.
"""

from __future__ import annotations

import argparse
import json
import logging
import multiprocessing
import os
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from multiprocessing.connection import Connection
from pathlib import Path

import mujoco

import survey_checks
import survey_files
from strands_robots.simulation import SimEngine, create_simulation, result_text, unwrap

CHECKS = ("sound", "loads", "mass", "rests", "follows")
NAME = "model"

Verdict = tuple[str, str | None]
"""A check, and what it found wrong."""
Verdicts = dict[str, str | None]
"""A check that could not be made is absent."""


def judge(path: Path, folder: Path, backend: str) -> Iterator[Verdict]:
    """One file's verdicts, in the order of `CHECKS`."""
    with create_simulation(backend) as sim:
        unwrap(sim.create_world())
        try:
            yield from (
                _judge_urdf(sim, path, folder) if survey_files.format_of(path) == "urdf" else _judge_mjcf(sim, path)
            )
        except survey_files.FileFaultError as fault:
            yield "sound", str(fault)


def _judge_urdf(sim: SimEngine, path: Path, folder: Path) -> Iterator[Verdict]:
    robot = survey_files.read_urdf(path, folder)
    if missing := survey_files.missing_meshes(robot, path, folder):
        raise survey_files.FileFaultError(f"it lacks {missing[0]}")
    yield "sound", None
    masses = survey_files.stated_masses(robot)
    added = sim.add_robot(NAME, str(path))
    if added["status"] != "success" and "fixed_base=" in result_text(added):
        added = sim.add_robot(NAME, str(path), fixed_base=not any(masses.values()))
    if added["status"] != "success":
        yield "loads", result_text(added).removeprefix(f"{path}: ")
        return
    yield "loads", None
    notes = unwrap(added)["notes"]
    yield "mass", survey_checks.mass_fault(sim, masses, notes)
    yield "rests", survey_checks.rest_fault(sim)
    try:
        plain, impossible = survey_files.skeleton(robot)
    except ValueError:
        return
    unwrap(sim.reset())
    yield "follows", survey_checks.mechanism_fault(sim, NAME, robot, plain, impossible, notes)


def _judge_mjcf(sim: SimEngine, path: Path) -> Iterator[Verdict]:
    plain = survey_files.read_mjcf(path)
    yield "sound", None
    is_scene = not plain.nu and (plain.body_geomnum[0] or plain.nbody == 1)
    added = sim.load_scene(str(path)) if is_scene else sim.add_robot(NAME, str(path))
    if added["status"] != "success":
        yield "loads", result_text(added).removeprefix(f"{path}: ")
        return
    yield "loads", None
    yield "mass", survey_checks.total_mass_fault(sim, plain)
    yield "rests", survey_checks.rest_fault(sim)
    unwrap(sim.destroy())
    unwrap(sim.create_world(ground_plane=False))
    unwrap(sim.load_scene(str(path)))
    yield "follows", survey_checks.motion_fault(sim, plain)


def _work(results: Connection, path: Path, folder: Path, backend: str) -> None:
    logging.disable(logging.WARNING)
    mujoco.set_mju_user_warning(lambda _: None)
    try:
        for verdict in judge(path, folder, backend):
            results.send(verdict)
    except Exception as error:
        results.send((None, f"{type(error).__name__}: {error}"))
    results.send(None)


def survey(path: Path, folder: Path, backend: str, timeout: float) -> Verdicts:
    """`judge` in a process of its own. An exception, a crash or a hang fails the check that was next."""
    context = multiprocessing.get_context("forkserver" if sys.platform == "linux" else "spawn")
    context.set_forkserver_preload(["strands_robots.engine.loader", "trimesh"])
    results, sender = context.Pipe(duplex=False)
    process = context.Process(target=_work, args=(sender, path, folder, backend))
    process.start()
    sender.close()
    verdicts: Verdicts = {}
    try:
        while True:
            if not results.poll(timeout):
                raise TimeoutError(f"no answer in {timeout:g} s")
            if (verdict := results.recv()) is None:
                break
            check, fault = verdict
            verdicts[check or _next(verdicts)] = fault
    except (TimeoutError, EOFError) as error:
        verdicts[_next(verdicts)] = str(error) or "the process crashed"
    finally:
        process.kill()
        process.join()
        results.close()
    return verdicts


def _next(verdicts: Verdicts) -> str:
    return CHECKS[min(len(verdicts), len(CHECKS) - 1)]


def _line(path: Path, verdicts: Verdicts) -> str:
    faults = [f"{check}: {fault}" for check, fault in verdicts.items() if fault]
    return f"{'FAIL' if faults else 'ok':4}  {path}  {'; '.join(faults)}".rstrip()


def table(groups: dict[str, list[Verdicts]]) -> str:
    """For each group and check, how many files passed, of those on which it was made."""
    rows = [["Files", *CHECKS], ["---"] * (1 + len(CHECKS))]
    for group, results in groups.items():
        made = [[verdicts[check] for verdicts in results if check in verdicts] for check in CHECKS]
        rows.append([group, *(f"{faults.count(None)} of {len(faults)}" for faults in made)])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folders", nargs="+", type=Path, metavar="FOLDER")
    parser.add_argument("--apart", action="append", default=[], metavar="NAME", help="count folders of this name apart")
    parser.add_argument("--backend", default="mujoco")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    parser.add_argument("--timeout", type=float, default=120, metavar="S", help="for each check")
    parser.add_argument("--json", type=Path, metavar="FILE", help="write every verdict there")
    options = parser.parse_args()
    if absent := [folder for folder in options.folders if not folder.is_dir()]:
        parser.error(f"{absent[0]} is not a folder")
    folders = [folder.resolve() for folder in options.folders]
    files = [(path, folder) for folder in folders for path in survey_files.models_under(folder)]
    groups: dict[str, list[Verdicts]] = {}
    counted = []
    everything = {}
    with ThreadPoolExecutor(options.jobs) as pool:
        results = pool.map(lambda file: survey(*file, options.backend, options.timeout), files)
        for (path, folder), verdicts in zip(files, results, strict=True):
            print(_line(path.relative_to(folder.parent), verdicts), flush=True)
            group = next((name for name in options.apart if name in path.relative_to(folder).parts), folder.name)
            groups.setdefault(f"{group}, {str(survey_files.format_of(path)).upper()}", []).append(verdicts)
            if group not in options.apart:
                counted.append(verdicts)
            everything[str(path)] = verdicts
    print("\n" + table(groups | {"All, but those apart" if options.apart else "All": counted}))
    if options.json:
        options.json.write_text(json.dumps(everything, indent=1), encoding="utf-8")
    return int(any(verdicts.get(check) for verdicts in everything.values() for check in CHECKS[2:]))


if __name__ == "__main__":
    sys.exit(main())
