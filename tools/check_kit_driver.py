"""Checks the Kit driver against the Python source of Isaac Sim 6.2, which is parsed and never installed or run.

    uv run tools/check_kit_driver.py

It downloads three wheels (43 MB) once, unpacks their `.py` files into one tree, and has mypy resolve every module,
class, method, keyword and argument type that the driver uses. A deprecated extension is left out of the tree.
"""

from __future__ import annotations

import ast
import re
import shutil
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Mapping
from pathlib import Path

from strands_robots.backends.isaac import worker

VERSION = "6.2.0.0"
WHEELS = ("isaacsim-core", "isaacsim-app", "isaacsim-sensor")
CACHE = Path(__file__).resolve().parents[1] / ".isaac_cache"
WORKER = Path(worker.__file__).parent
MODULES = ("kit", "kit_driver")
_IN_AN_EXTENSION = re.compile(r"isaacsim/exts/[^/]+/(isaacsim/(?!.*/tests/).*\.pyi?)")


def isaac_source() -> Path:
    """The folder that holds the package `isaacsim`. Raises `CalledProcessError` if the wheels cannot be had."""
    tree = CACHE / VERSION
    if not tree.exists():
        with tempfile.TemporaryDirectory() as scratch:
            wanted = ["--no-deps", "--only-binary=:all:", "--python-version=3.12", "--platform=manylinux_2_35_x86_64"]
            pins = [f"{wheel}=={VERSION}" for wheel in WHEELS]
            download = [sys.executable, "-m", "pip", "download", "--quiet", "--dest", scratch, *wanted, *pins]
            subprocess.run(download, check=True, capture_output=True)
            for wheel in Path(scratch).glob("*.whl"):
                with zipfile.ZipFile(wheel) as archive:
                    for found in filter(None, map(_IN_AN_EXTENSION.fullmatch, archive.namelist())):
                        (target := Path(scratch, "tree", found[1])).parent.mkdir(parents=True, exist_ok=True)
                        target.write_bytes(archive.read(found[0]))
            shutil.move(Path(scratch, "tree"), tree)
    return tree


def _launch_faults(text: str, tree: Path) -> list[str]:
    """`SimulationApp` takes a plain dict, and ignores a key that it does not know."""

    def keys(source: str, name: str) -> set[str]:
        assignments = (node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Assign))
        tables = (node.value for node in assignments if ast.unparse(node.targets[0]) == name)
        return {ast.literal_eval(key) for table in tables if isinstance(table, ast.Dict) for key in table.keys if key}

    known = keys((tree / "isaacsim/simulation_app/simulation_app.py").read_text(), "DEFAULT_LAUNCHER_CONFIG")
    return [f"SimulationApp has no setting {key!r}" for key in sorted(keys(text, "launch") - known)]


def find_faults(modules: Mapping[str, str]) -> dict[str, list[str]]:
    """What is wrong with each of these texts, as a module of the worker."""
    tree = isaac_source()
    with tempfile.TemporaryDirectory() as scratch:
        package = shutil.copytree(WORKER, Path(scratch, "worker"))
        for name, text in modules.items():
            (package / f"{name}.py").write_text(text)
        Path(scratch, "mypy.ini").write_text(
            f"[mypy]\nmypy_path = {tree}\ncache_dir = {CACHE / 'mypy'}\nfollow_imports = silent\n"
            "ignore_missing_imports = True\n[mypy-isaacsim.*]\nignore_missing_imports = False\n"
            "[mypy-warp.*,torch.*,pxr.*,newton.*,mujoco.*,matplotlib.*,scipy.*,cv2.*]\nfollow_imports = skip\n"
        )
        command = [sys.executable, "-m", "mypy", *(f"worker/{name}.py" for name in modules)]
        done = subprocess.run(command, cwd=scratch, capture_output=True, text=True, check=False)
    if done.returncode > 1:
        raise RuntimeError(done.stdout + done.stderr)
    errors = re.findall(r"^worker/(\w+)\.py:(\d+): error: (.*)", done.stdout, re.MULTILINE)
    return {
        name: [f"line {line}: {error}" for module, line, error in errors if module == name] + _launch_faults(text, tree)
        for name, text in modules.items()
    }


if __name__ == "__main__":
    found = find_faults({name: (WORKER / f"{name}.py").read_text() for name in MODULES})
    faults = [f"{name}.py, {fault}" for name in found for fault in found[name]]
    print("\n".join(faults) or f"The Kit driver agrees with the source of Isaac Sim {VERSION}.")
    sys.exit(bool(faults))
