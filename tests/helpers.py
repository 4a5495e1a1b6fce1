"""What several test files share."""

import json
import math
import os
import subprocess
import sys
import textwrap
from pathlib import Path

from strands_robots.simulation import ManipulationOptional, SimEngine, result_json, result_text, unwrap

ROOT = Path(__file__).parents[1]
YAW_90 = [math.sqrt(0.5), 0, 0, math.sqrt(0.5)]


def refused(result, *phrases):
    """Asserts an error that says each phrase, and returns its facts."""
    assert result["status"] == "error", result_text(result)
    for phrase in phrases:
        assert phrase in result_text(result)
    return result_json(result)


def position(sim, body):
    return unwrap(sim.get_body_state(body))["position"]


def snapshot(sim):
    """Everything about a world that a refused call must leave alone."""
    robots = {name: sim.get_observation(name, skip_images=True) for name in sim.list_robots()}
    return unwrap(sim.get_state()), robots, unwrap(sim.list_objects()), sim._world.built().controls.tolist()


def python(script, cwd=None, **environment):
    """Runs a script in a fresh interpreter, and returns what it printed."""
    env = {k: v for k, v in os.environ.items() if k not in ("MUJOCO_GL", "PYOPENGL_PLATFORM", "DISPLAY")}
    command = [sys.executable, "-c", textwrap.dedent(script)]
    done = subprocess.run(command, cwd=cwd, env=env | environment, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


COMMAND = [sys.executable, "-m", "strands_robots.cli"]


def command(*arguments, cwd=None, **environment):
    """Runs `strands-robots` in a process of its own."""
    line = [*COMMAND, *map(str, arguments)]
    return subprocess.run(line, cwd=cwd, env=os.environ | environment, capture_output=True, text=True, timeout=600)


def install_fake(folder, name, entry_points, **modules):
    """Lays out a distribution in a folder that can go on PYTHONPATH."""
    info = folder / f"{name.replace('-', '_')}-1.0.dist-info"
    info.mkdir()
    (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text(textwrap.dedent(entry_points))
    for module, source in modules.items():
        (folder / f"{module}.py").write_text(textwrap.dedent(source))


def ok(**facts):
    return {"status": "success", "content": [{"text": "ok"}, {"json": facts}]}


class Slider(SimEngine):
    """A direct subclass with no port: one joint `x` that moves at the commanded speed, 10 ms a step."""

    def __init__(self, limit=100.0):
        self.limit = limit
        self.robots = []
        self.x = 0.0
        self.speed = 0.0
        self._init_complete = True

    def create_world(self, timestep=None, gravity=None, ground_plane=True, terrain=None, difficulty=1.0):
        return ok()

    def destroy(self):
        self.robots = []
        return ok()

    def reset(self):
        self.x = self.speed = 0.0
        return ok()

    def step(self, n_steps=1):
        self.x += 0.01 * n_steps * self.speed
        return ok()

    def get_state(self):
        return ok()

    def add_robot(self, name, urdf_path=None, data_config=None, position=None, orientation=None, keyframe=None):
        self.robots.append(name)
        return ok()

    def remove_robot(self, name):
        self.robots.remove(name)
        return ok()

    def list_robots(self):
        return list(self.robots)

    def robot_joint_names(self, robot_name):
        return ["x"]

    def physics_timestep(self):
        return 0.01

    def get_observation(self, robot_name=None, *, skip_images=False):
        return {"x": self.x, "x.vel": self.speed} if self.robots else {}

    def send_action(self, action, robot_name=None, n_substeps=1):
        speed = action["x"] if isinstance(action, dict) else action[0]
        if not abs(speed) <= self.limit:
            return {"status": "error", "content": [{"text": "too fast"}]}
        self.speed = speed
        return self.step(n_substeps)

    def add_object(self, name, *args, **kwargs):
        return ok()

    def remove_object(self, name):
        return ok()

    def render(self, camera_name="default", width=None, height=None):
        return ok()


class Minimal(ManipulationOptional, Slider):
    """Only the four core capabilities."""


TURN = """
name: turn
default_robot: demo_arm
max_steps: 30
start: {keyframe: $home, joint_noise: 0.05}
success: {predicate: joint_above, joint: base_yaw, value: 0.3}
"""


def write(folder, files):
    """Files by their relative names."""
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(textwrap.dedent(text))


def contents(folder):
    """Every file under a folder."""
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def printed(*arguments, **options):
    """The JSON of a command that must succeed."""
    done = command(*arguments, "--json", **options)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def complaint(*arguments, **options):
    """The one message of a command that must fail."""
    done = command(*arguments, **options)
    messages = [line for line in done.stderr.splitlines() if line.startswith("error: ")]
    assert (done.returncode != 0, len(messages), "Traceback" in done.stderr) == (True, 1, False), done.stderr
    return messages[0]


def mjcf(folder, bodies, *sections, name="model"):
    """The path of a new MJCF file with this world body and these further sections."""
    path = folder / f"{name}.xml"
    path.write_text(f"<mujoco><worldbody>{bodies}</worldbody>{''.join(sections)}</mujoco>")
    return path


def lowest_psnr(*paths, backend="mujoco", qualities=("fast", "high")):
    """Plain MuJoCo needs its platform named before it is imported."""
    script = f"""
        from pathlib import Path
        from scene_psnr import compare
        files = map(Path, {[str(path) for path in paths]})
        views = [compare(file, quality, {backend!r}) for file in files for quality in {qualities}]
        print(min(pair.psnr for pairs in views for pair in pairs))
    """
    return float(python(script, ROOT / "tools", MUJOCO_GL="egl").splitlines()[-1])
