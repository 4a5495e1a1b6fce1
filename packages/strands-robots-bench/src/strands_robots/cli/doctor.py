"""Checks an installation."""

from __future__ import annotations

import argparse
import importlib.metadata
import platform
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

from strands_robots.cli.listings import installed_backends, print_table
from strands_robots.core import plugins
from strands_robots.core.errors import MissingPackageError, UnavailableError, describe_error
from strands_robots.simulation import SimEngine, create_simulation, result_text, unwrap
from strands_robots.simulation.capabilities import RENDER

Finding = tuple[Literal["ok", "note", "FAIL"], str, str]

_GPU_QUERY_TIMEOUT_S = 20


def run(arguments: argparse.Namespace) -> int:
    """Print the findings. The status is 1 if one is a failure; a missing GPU, OpenGL or simulator is only a note."""
    findings = [_python(), _monolith(), *_plugins(), *_engines(), _gpu()]
    print_table(findings)
    return int(any(level == "FAIL" for level, _, _ in findings))


def _python() -> Finding:
    version = importlib.metadata.version("strands-robots-core")
    return "ok", "core", f"{version} on Python {platform.python_version()}, {platform.system()}"


def _monolith() -> Finding:
    """The `strands-robots` distribution has a `strands_robots/__init__.py`, which hides or overwrites ours."""
    cure = "pip uninstall strands-robots, then reinstall the strands-robots-* packages"
    if clash := next(iter(importlib.metadata.distributions(name="strands-robots")), None):
        return "FAIL", "namespace", f"strands-robots {clash.version} uses the same import name: {cure}"
    if stray := next(filter(Path.is_file, (Path(entry, "strands_robots/__init__.py") for entry in sys.path)), None):
        return "FAIL", "namespace", f"{stray} makes strands_robots one package's alone: {cure}"
    return "ok", "namespace", "no clash with a strands-robots distribution"


def _plugins() -> Iterator[Finding]:
    for kind in ("policies", "predicates", "benchmarks", "robots"):
        plugins.collect(f"strands_robots_{kind}")
    for name, cause in plugins.failures.items():
        yield "FAIL", f"plugin {name}", cause


def _engines() -> Iterator[Finding]:
    found = installed_backends()
    if not found:
        yield "FAIL", "backends", "none is installed: pip install strands-robots-mujoco"
    for loaded, (name, *_) in found.items():
        if isinstance(loaded, str):
            yield "FAIL", name, loaded
            continue
        if loaded.NOTICE:
            yield "note", name, loaded.NOTICE
        try:
            with create_simulation(name) as sim:
                yield from _exercise(name, sim)
        except (MissingPackageError, UnavailableError) as error:
            yield "note", name, str(error)
        except Exception as error:
            yield "FAIL", name, describe_error(error)


def _exercise(name: str, sim: SimEngine) -> Iterator[Finding]:
    unwrap(sim.create_world())
    unwrap(sim.step(10))
    yield "ok", name, f"{type(sim).__name__} builds a world and steps it"
    if RENDER in sim.capabilities():
        result = sim.render(width=64, height=48)
        renders = result["status"] == "success"
        yield "ok" if renders else "note", f"{name} rendering", "renders headless" if renders else result_text(result)


def _gpu() -> Finding:
    tool = shutil.which("nvidia-smi")
    if tool is None:
        return "note", "GPU", "no NVIDIA driver found; physics runs on the CPU"
    try:
        query = [tool, "--query-gpu=name,memory.total,driver_version", "--format=csv,noheader"]
        listed = subprocess.run(query, capture_output=True, text=True, check=True, timeout=_GPU_QUERY_TIMEOUT_S)
    except (OSError, subprocess.SubprocessError):
        return "note", "GPU", "nvidia-smi is installed but reports no GPU"
    return "ok", "GPU", "; ".join(listed.stdout.strip().splitlines())
