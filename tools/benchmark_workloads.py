"""The benchmark's cases for whole jobs: evaluating, recording and training."""

from __future__ import annotations

import argparse
import math
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import mujoco
import numpy as np
from mujoco.batch import Batch

from benchmark_parts import Case, StockRenderer, bare_scene, mock_controls, replay_of, timed
from strands_robots.core.machine import usable_cores
from strands_robots.policies import create_policy
from strands_robots.simulation import Robot, SimEngine, unwrap

CUBE = [0.3, 0, 0.025]
NEVER = {"predicate": "body_above_z", "body": "cube", "z": 1.0}


def so100() -> SimEngine:
    sim = Robot("so100")
    unwrap(sim.add_object("cube", position=CUBE))
    return sim


def evaluate(sim: SimEngine, episodes: int) -> float:
    return timed(lambda: unwrap(sim.eval_policy(n_episodes=episodes, max_steps=200, success_when=NEVER)))


def replayer(model: Any, starts: tuple[Any, Any], controls: Any, ends: Any) -> Any:
    """Bare `mujoco.batch` on all cores, from these `qpos` and `qvel` through controls that are known beforehand."""
    batch = Batch(model, len(starts[0]), usable_cores(), persistent=True)
    ctrl = batch.ctrl
    qpos = batch.qpos
    qvel = batch.qvel

    def loop() -> None:
        for rows in controls:
            ctrl[:] = rows
            batch.step(None, 10)

    def bare() -> float:
        batch.reset()
        qpos[:], qvel[:] = starts
        seconds = timed(loop)
        np.testing.assert_allclose(qpos, np.broadcast_to(ends, qpos.shape), atol=1e-4, err_msg="different physics")
        return seconds

    return bare


def evaluation() -> Case:
    sim = so100()
    model = bare_scene([CUBE]).compile()
    evaluate(sim, 32)
    ends = sim._world.built().coordinates(0)
    bare = replayer(model, (np.tile(model.qpos0, (32, 1)), 0), mock_controls(sim, 200), ends)
    return Case(
        "eval_policy, 32 episodes of an SO-100 / bare mujoco.batch", bare, lambda: evaluate(sim, 32), 1.15, rounds=31
    )


def evaluation_go2() -> Case:
    folder = Path(os.environ.get("PRETRAINED_POLICIES", Path(__file__).parents[2] / "shared/policies"), "go2")
    sim = Robot("go2", keyframe="home")
    policy = create_policy("onnx", path=folder, target_velocity=[1, 0, 0])
    options = {"n_episodes": 32, "max_steps": 200, "success_when": {"predicate": "base_beyond_x", "x": 100}}

    def ours() -> float:
        return timed(lambda: unwrap(sim.eval_policy(policy_object=policy, **options)))

    job = "eval_policy, the Go2's ONNX policy / bare mujoco.batch, no network"
    return Case(job, replay_of(ours), ours, 1.25, rounds=5)


def many_episodes() -> Case:
    sim = so100()
    return Case(
        "evaluating 1,000 episodes / 100", lambda: evaluate(sim, 100), lambda: evaluate(sim, 1000), 11, rounds=3
    )


def peak_gigabytes(*arguments: str) -> float:
    """Of one `strands-robots` command, in a scratch folder that has the benchmark `t.yaml`."""
    with tempfile.TemporaryDirectory() as folder:
        camera = "cameras: {front: {position: [1, 0, 1], target: [0, 0, 0], width: 96, height: 96}}"
        spec = "default_robot: demo_arm\nmax_steps: 30\nsuccess: {predicate: joint_above, joint: base_yaw, value: 9}\n"
        Path(folder, "t.yaml").write_text(spec + camera)
        script = (
            "import re, sys; from strands_robots.cli import main; assert main(sys.argv[1:]) == 0;"
            r"print(re.search(r'VmHWM:\s*(\d+)', open('/proc/self/status').read())[1])"
        )
        line = [sys.executable, "-c", script, *arguments, "t.yaml", "--out", "out"]
        return int(subprocess.run(line, cwd=folder, capture_output=True, check=True).stdout.split()[-1]) * 1024 / 1e9


def evaluation_memory() -> Case:
    few, many = (lambda n=n: peak_gigabytes("eval", "--failure-videos", "0", "--episodes", n) for n in ("100", "1000"))
    return Case("peak memory of eval --out, 1,000 episodes / 100", few, many, 1.1, 1, "MB")


def recording_memory() -> Case:
    few, many = (lambda n=n: peak_gigabytes("record", "--episodes", n) for n in ("10", "100"))
    return Case("peak memory of record, 100 episodes / 10", few, many, 1.1, 1, "MB")


def recording() -> Case:
    import datasets
    from lerobot.configs.video import RGBEncoderConfig
    from lerobot.datasets.lerobot_dataset import LeRobotDataset

    episodes = 3
    steps = 100
    eye = np.array([0.6, -0.6, 0.5])
    target = np.array([0, -0.1, 0.1])
    sim = so100()
    unwrap(sim.add_camera("front", eye, target, fov=45, width=224, height=224))
    camera = sim.get_camera_params("front")
    stock = StockRenderer(sim._world.built().layout.model)
    model = stock.model
    data = stock.data
    controls = mock_controls(sim, steps)
    vector = {"dtype": "float32", "shape": (6,), "names": sim.robot_joint_names("so100")}
    video = {"dtype": "video", "shape": (224, 224, 3), "names": ["height", "width", "channels"]}
    features = {"observation.state": vector, "action": vector, "observation.images.front": video}
    datasets.disable_progress_bars()

    def direct(root: str) -> None:
        encoding = {"streaming_encoding": True, "encoder_drop_on_full": False, "video_backend": "pyav"}
        dataset = LeRobotDataset.create(
            "local/bare", 50, features, root=root, rgb_encoder=RGBEncoderConfig(vcodec="h264"), **encoding
        )
        for _ in range(episodes):
            mujoco.mj_resetData(model, data)
            mujoco.mj_forward(model, data)
            for row in controls:
                values = data.qpos[:6].astype(np.float32), row.astype(np.float32), stock.draw(camera).copy()
                dataset.add_frame(dict(zip(features, values, strict=True)) | {"task": "wave"})
                data.ctrl[:] = row
                mujoco.mj_step(model, data, 10)
            dataset.save_episode()
        dataset.finalize()

    def ours(root: str) -> None:
        unwrap(sim.start_recording(root=root, fps=50, task="wave", cameras=["front"]))
        unwrap(sim.eval_policy(n_episodes=episodes, max_steps=steps, success_when=NEVER))
        np.testing.assert_equal(unwrap(sim.stop_recording())["frames"], episodes * steps)

    def in_scratch(work: Any) -> float:
        with tempfile.TemporaryDirectory() as folder:
            return timed(lambda: work(f"{folder}/data"))

    job = "recording / mj_step, mjr_render and LeRobot's writer"
    return Case(job, lambda: in_scratch(direct), lambda: in_scratch(ours), 1.2, rounds=3)


def expert_actions(env: Any, benchmark: str, robot: str | None) -> tuple[int, Any]:
    """An episode's seed, and the scripted expert's actions in it."""
    sim = Robot(robot or "demo_arm")
    controls = []
    options = {"seed": 0, "on_frame": lambda *_: controls.append(sim._world.built().controls[0].copy())}
    [episode] = unwrap(sim.evaluate_benchmark(benchmark, policy_provider="scripted", **options))["episodes"]
    low, home, high = (np.array([*env._action_map.controls(np.full(len(controls[0]), a)).values()]) for a in (-1, 0, 1))
    offsets = np.array(controls) - home
    return episode["seed"], offsets / np.maximum(np.where(offsets > 0, high - home, home - low), 1e-9)


def gymnasium(benchmark: str = "reach", robot: str | None = None, *, expert: bool = False) -> Case:
    """The bare loop is `mj_step` on the same model, through the same controls: small random ones, or the expert's."""
    from strands_robots.safety import BenchmarkEnv

    env = BenchmarkEnv(benchmark, robot=robot)
    built = env.sim._world.built()
    model = built.layout.model
    data = mujoco.MjData(model)
    substeps = round(1 / env.metadata["render_fps"] / model.opt.timestep)
    exploring = 0, np.random.default_rng(0).uniform(-0.1, 0.1, (200, *env.action_space.shape))
    seed, planned = expert_actions(env, benchmark, robot) if expert else exploring
    env.reset(seed=seed)
    start = built.env_state(0).state
    actions = []
    controls = []
    for action in planned.astype(np.float32):
        actions.append(action)
        is_over = any(env.step(action)[2:4])
        controls.append(built.controls[0].copy())
        if is_over:
            break
    end = built.state().qpos[0].copy()

    def loop() -> None:
        for row in controls:
            data.ctrl[:] = row
            mujoco.mj_step(model, data, substeps)

    def bare() -> float:
        mujoco.mj_resetData(model, data)
        data.qpos = start.qpos
        data.mocap_pos = start.mocap[:, :3]
        data.mocap_quat = start.mocap[:, 3:]
        seconds = timed(loop)
        np.testing.assert_allclose(data.qpos, end, atol=1e-6, err_msg="the two did different physics")
        return seconds

    def our_loop() -> None:
        for action in actions:
            env.step(action)

    def ours() -> float:
        env.reset(seed=seed)
        return timed(our_loop)

    job = f"BenchmarkEnv, {benchmark} on {env.sim.robot_name}{', by the expert' * expert} / bare mj_step"
    return Case(job, bare, ours, 1.5, rounds=31)


def gymnasium_pick() -> Case:
    return gymnasium("pick_cube", expert=True)


def gymnasium_panda() -> Case:
    return gymnasium("stack_cubes", "panda", expert=True)


def gymnasium_go2() -> Case:
    return gymnasium("go2_walk_forward")


def safety(arguments: argparse.Namespace) -> Case:
    """Starts are gentle and nothing pushes, so that no environment restarts and the bare loop can follow."""
    import torch

    from strands_robots.safety import make_tensor

    count = arguments.num_envs or (256 if arguments.device == "cpu" else 2048)
    steps = 20
    calm = {"push_speed": 0, "start_speed": 0.2}
    env = make_tensor("go2_stabilize", count, arguments.device, backend=arguments.backend, cfg_overrides=calm)
    actions = 0.2 * torch.randn((steps, count, 12), generator=torch.Generator().manual_seed(0)).to(env.device).clamp(
        -1, 1
    )

    def from_start(loop: Any) -> float:
        env.seed(0)
        env.reset()
        return timed(lambda: (loop(), env.core.readings.base_pos.cpu()))  # which waits for a GPU

    def ours() -> float:
        return from_start(lambda: [env.step_tensor(rows) for rows in actions])

    def port_alone() -> float:
        core = env.core
        batches = [core.stage.actions(core._map.controls(core.stage.array(rows))) for rows in actions]
        return from_start(lambda: [core.stage.copies.step(batch, core.substeps) for batch in batches])

    ours()
    print(f"go2_stabilize in {arguments.backend} on {env.device}: {steps * count / ours():,.0f} steps/s")
    if arguments.backend == "mujoco":
        return Case(f"go2_stabilize, {count} environments / bare mujoco.batch", replay_of(ours), ours, 1.25, rounds=5)
    return Case(f"go2_stabilize, {count} environments / the port's steps alone", port_alone, ours, math.inf, rounds=3)


CASES = (
    evaluation,
    evaluation_go2,
    many_episodes,
    evaluation_memory,
    recording,
    recording_memory,
    gymnasium,
    gymnasium_pick,
    gymnasium_panda,
    gymnasium_go2,
    safety,
)
