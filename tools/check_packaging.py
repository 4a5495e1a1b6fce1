"""Proves that the packages work as users get them, outside this checkout.

    uv run tools/check_packaging.py

It builds the wheels and installs them in fresh environments, and does the same from this repository's git URL,
which takes the last commit. Those environments have no version cap from the workspace. One more has every dependency,
those of the extras too, at the lowest version that a package declares.
"""

from __future__ import annotations

import json
import os
import shutil
import subprocess
import sys
import tempfile
import tomllib
import zipfile
from collections import Counter
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
UV = os.environ.get("UV") or shutil.which("uv") or "uv"
ENGINES = {"mujoco", "mujoco-core", "newton", "warp-lang", "sapien", "torch"}

USER_SCRIPT = """
from strands_robots.policies import MockPolicy
from strands_robots.simulation import Robot, SimEngine, unwrap

sim: SimEngine = Robot("demo_arm")
rate: float | None = unwrap(sim.eval_policy(policy_object=MockPolicy(), n_episodes=2))["success_rate"]
width: int = sim.get_camera_params().width
"""
CORE_ALONE = """
from strands_robots.simulation import create_simulation, list_backends
assert list_backends() == []
try:
    create_simulation()
except ValueError as error:
    print(error)
"""
ONE_BACKEND = """
import pathlib, sys
from strands_robots.simulation import Robot, list_backends, unwrap
pathlib.Path("r.xml").write_text(
    '<mujoco><worldbody><body pos="0 0 1"><joint name="j"/><geom size=".1"/></body></worldbody>'
    '<actuator><position joint="j" kp="20" kv="1"/></actuator></mujoco>'
)
report = unwrap(Robot("r", sys.argv[1], "r.xml").run_policy(n_steps=10))
print(report["actions_applied"], *list_backends())
"""

BESIDE_LEROBOT = """
from importlib.metadata import version
import cv2, lerobot.policies.factory, sapien
from lerobot.datasets.lerobot_dataset import LeRobotDataset
dataset = LeRobotDataset("local/reach", root="reach", video_backend="pyav")
print(dataset.num_episodes, version("opencv-python"), version("opencv-python-headless"))
"""

GYMNASIUM = """
import gymnasium
env = gymnasium.make("strands_robots.gym:strands_robots/reach-v2", cameras=["front"])
envs = gymnasium.make_vec("strands_robots/reach-v2", 2, interface="libero")
envs.reset(seed=0)
print(env.reset(seed=0)[0]["front"].shape, envs.step(envs.action_space.sample())[0]["observation/image"].shape)
"""

ISAAC_PINS = ("numpy==2.3.1", "mujoco==3.12.0")
WITHOUT_ISAAC_SIM = """
import pathlib
from pxr import Usd, UsdPhysics
from strands_robots.backends.isaac import robot_to_usd
from strands_robots.simulation import create_simulation, list_backends
robot_to_usd(pathlib.Path("arm.xml"), "arm.usd")
stage = Usd.Stage.Open("arm.usd")
print(sum(prim.HasAPI(UsdPhysics.RigidBodyAPI) for prim in stage.Traverse()), *list_backends())
try:
    create_simulation("isaac")
except ImportError as error:
    print(error)
"""

ONE_MESH = """
import trimesh
from strands_robots.simulation import Robot, unwrap
trimesh.creation.annulus(0.02, 0.04, 0.02, sections=8).export("ring.glb")
sim = Robot("demo_arm")
unwrap(sim.add_object("ring", "mesh", mesh_path="ring.glb", position=[0.6, 0, 0.1]))
unwrap(sim.step(10))
"""
EXTRAS_COMMANDS = {
    "rl and onnx": "train car_goal --steps 64 --num-envs 2 --episodes 2 --out car",
    "lerobot": "record reach --policy scripted --episodes 2 --out reach",
    "ray": "eval reach --policy scripted --episodes 2 --ray",
}
LIVE_VIEW = """
import pathlib
from strands_robots.simulation import Robot, unwrap
with Robot("demo_arm", foxglove={"mcap": "run.mcap"}) as sim:
    unwrap(sim.step(100))
print(pathlib.Path("run.mcap").stat().st_size)
"""


def require(holds: object, claim: str) -> None:
    print(f"{'ok  ' if holds else 'FAIL'}  {claim}", flush=True)
    if not holds:
        sys.exit(1)


class Environment:
    """A fresh virtual environment, and a working folder with nothing of the checkout in reach."""

    def __init__(self, folder: Path, *requirements: str | Path) -> None:
        self.folder = folder
        folder.mkdir()
        self.run(UV, "venv", "--quiet", "--python", sys.executable, "venv")
        self.python = folder / "venv/bin/python"
        self.install(*requirements)

    def run(self, *command: str | Path, status: int = 0) -> str:
        unset = ("VIRTUAL_ENV", "PYTHONPATH", "MUJOCO_GL", "MENAGERIE_ROOT")
        environment = {key: value for key, value in os.environ.items() if key not in unset}
        done = subprocess.run(command, cwd=self.folder, env=environment, capture_output=True, text=True, check=False)
        if done.returncode != status:
            sys.exit(f"{' '.join(map(str, command))} gave status {done.returncode}:\n{done.stdout}{done.stderr}")
        return done.stdout

    def install(self, *requirements: str | Path) -> None:
        self.run(UV, "pip", "install", "--quiet", "--no-config", "--python", self.python, *requirements)

    def installed(self) -> set[str]:
        listed = self.run(UV, "pip", "list", "--format=json", "--python", self.python)
        return {package["name"] for package in json.loads(listed)}

    def main_job(self, source: str) -> None:
        line = ("eval", "pick_cube", "--policy", "scripted", "--episodes", "2", "--video", "--json")
        report = json.loads(self.run(self.folder / "venv/bin/strands-robots", *line))
        filmed = [(self.folder / path).stat().st_size > 10_000 for path in report["video_paths"]]
        require(report["n_success"] == 2 and filmed == [True, True], f"the main job runs from {source}")
        require("torch" not in self.installed(), "it needs no torch")


def check_contents(wheels: dict[str, Path]) -> None:
    owners: Counter[str] = Counter()
    for name, wheel in wheels.items():
        files = set(zipfile.ZipFile(wheel).namelist())
        packages = {file.removesuffix("__init__.py") for file in files if file.endswith("/__init__.py")}
        tops = {p for p in packages if not any(p != other and p.startswith(other) for other in packages)}
        owners.update(tops)
        require(not tops & {"strands_robots/", "strands_robots/backends/"}, f"{name} leaves the namespace open")
        require(all(f"{top}py.typed" in files for top in tops), f"{name} is typed")
        require(any(file.endswith("licenses/LICENSE") for file in files), f"{name} carries its licence")
    require(max(owners.values()) == 1, "each subpackage has one owner")


def check_types(environment: Environment) -> None:
    mypy = (sys.executable, "-m", "mypy", "--strict", "--python-executable", environment.python, "user.py")
    script = environment.folder / "user.py"
    script.write_text(USER_SCRIPT)
    require("Success" in environment.run(*mypy), "a user's script type-checks")
    script.write_text(USER_SCRIPT.replace("n_episodes=2", "n_episodes='2'"))
    require("n_episodes" in environment.run(*mypy, status=1), "a user's mistake does not")


def check_gymnasium(environment: Environment, wheels: dict[str, Path]) -> None:
    environment.install(wheels["core"], f"{wheels['bench']}[gym]")
    printed = environment.run(environment.python, "-c", GYMNASIUM)
    require(printed.strip() == "(224, 224, 3) (2, 224, 224, 3)", "with the gym extra, environments give images")
    require("torch" not in environment.installed(), "they need no torch")


def check_physx(folder: Path, wheels: dict[str, Path]) -> None:
    environment = Environment(folder, wheels["core"], wheels["physx"])
    printed = environment.run(environment.python, "-c", ONE_BACKEND, "physx")
    require(printed.split() == ["10", "physx", "sapien"], "core with PhysX runs a rollout, and lists no other")
    environment.install(wheels["core"], f"{wheels['bench']}[lerobot]")
    line = ("record", "reach", "--backend", "physx", "--policy", "scripted", "--episodes", "2", "--out", "reach")
    environment.run(folder / "venv/bin/strands-robots", *line)
    episodes, *opencvs = environment.run(environment.python, "-c", BESIDE_LEROBOT).split()
    require(episodes == "2" and len(set(opencvs)) == 1, "beside LeRobot it records, and the two OpenCVs agree")


def isaac_lines(environment: Environment) -> list[str]:
    """What `WITHOUT_ISAAC_SIM` prints."""
    [model] = ROOT.glob("packages/*/src/strands_robots/benchmarks/robots/demo_arm.xml")
    shutil.copy(model, environment.folder / "arm.xml")
    return environment.run(environment.python, "-c", WITHOUT_ISAAC_SIM).splitlines()


def check_isaac(folder: Path, wheels: dict[str, Path]) -> None:
    exported, refusal = isaac_lines(Environment(folder, wheels["core"], wheels["isaac"], *ISAAC_PINS))
    require(
        exported == "9 isaac isaac_sim isaacsim", "with Isaac Sim's pins, core with Isaac is listed and exports USD"
    )
    require("isaacsim[all,extscache]" in refusal, "and says how to get Isaac Sim")


def check_every_backend(environment: Environment, source: str) -> None:
    environment.main_job(source)
    for backend in ("newton", "physx"):
        printed = environment.run(environment.python, "-c", ONE_BACKEND, backend)
        require(printed.split()[0] == "10", f"{backend} runs a rollout from {source}")
    require(isaac_lines(environment)[0].startswith("9 "), f"isaac exports USD from {source}")


def declared_requirements(*, with_extras: bool) -> list[str]:
    """Those of our packages on other people's. Core's `models` is no option: every backend needs it."""
    requirements = []
    for file in ROOT.glob("packages/*/pyproject.toml"):
        project = tomllib.loads(file.read_text(encoding="utf-8"))["project"]
        requirements += project["dependencies"]
        for extra, group in project.get("optional-dependencies", {}).items():
            requirements += group if with_extras or extra == "models" else []
    return [line for line in requirements if not line.startswith("strands-robots-")]


def check_lowest_versions(folder: Path, wheels: dict[str, Path]) -> None:
    """uv takes the lowest version only of what it is asked for directly, so it is given every requirement."""
    lowest = ("--resolution", "lowest-direct", *wheels.values())
    environment = Environment(folder, *lowest, *declared_requirements(with_extras=False))
    check_every_backend(environment, "the lowest versions")
    environment.run(environment.python, "-c", ONE_MESH)
    environment.install(*lowest, *declared_requirements(with_extras=True))
    for extra, line in EXTRAS_COMMANDS.items():
        environment.run(folder / "venv/bin/strands-robots", *line.split())
        print(f"ok    `{line}` runs with the lowest versions of {extra}", flush=True)
    require((folder / "car/policy.onnx").exists(), "the trained policy was exported")
    require("rose by" in environment.run(environment.python, ROOT / "examples/agent.py"), "the agent's example runs")
    environment.run(environment.python, ROOT / "examples/policy_server.py")
    environment.run(environment.python, "-c", GYMNASIUM)
    require(int(environment.run(environment.python, "-c", LIVE_VIEW)) > 1000, "so do servers, Gymnasium and Foxglove")


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        subprocess.run([UV, "build", "--quiet", "--all-packages", "--out-dir", folder / "dist"], cwd=ROOT, check=True)
        built = folder.glob("dist/strands_robots_*.whl")
        wheels = {wheel.name.split("-")[0].removeprefix("strands_robots_"): wheel for wheel in built}
        check_contents(wheels)

        growing = Environment(folder / "wheels", wheels["core"])
        require(not growing.installed() & ENGINES, "core alone installs no engine")
        require("pip install strands-robots-mujoco" in growing.run(growing.python, "-c", CORE_ALONE), "and says so")
        growing.install(wheels["core"], wheels["mujoco"])
        printed = growing.run(growing.python, "-c", ONE_BACKEND, "mujoco")
        require(printed.split() == ["10", "mj", "mjc", "mjx", "mujoco"], "core with MuJoCo runs a rollout")
        growing.install(wheels["core"], wheels["bench"])
        growing.main_job("the wheels")
        check_types(growing)
        check_gymnasium(growing, wheels)

        newton = Environment(folder / "newton", "mujoco==3.12.0")
        newton.install(wheels["core"], wheels["newton"])
        require(newton.run(newton.python, "-c", "import mujoco; print(mujoco.MjSpec)"), "Newton installs over MuJoCo 3")
        printed = newton.run(newton.python, "-c", ONE_BACKEND, "newton")
        require(
            printed.split() == ["10", "newton", "nt", "warp"], "core with Newton runs a rollout, and lists no other"
        )

        check_physx(folder / "physx", wheels)
        check_isaac(folder / "isaac", wheels)

        example = shutil.copytree(ROOT / "examples/drone", folder / "drone")
        outsider = Environment(folder / "outsider", wheels["core"], wheels["bench"], example, "pytest")
        report = json.loads(outsider.run(outsider.folder / "venv/bin/strands-robots", "conformance", "drone", "--json"))
        require(report["ok"] and report["counts"]["passed"] >= 50, "the example backend passes the kit by its name")
        outsider.run(outsider.python, "-m", "pytest", "-q", example / "test_drone.py")

        urls = [f"git+{ROOT.as_uri()}#subdirectory=packages/strands-robots-{n}" for n in wheels]
        check_every_backend(Environment(folder / "git", "--no-sources", *urls), "a git URL")
        check_lowest_versions(folder / "lowest", wheels)


if __name__ == "__main__":
    main()
