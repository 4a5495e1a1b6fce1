"""The members that run policies. Each floor replays the controls that ours sent, and must end in the same state."""

from __future__ import annotations

import functools
import threading
import time
from typing import Any

from benchmark_parts import replay_of
from features.bare_files import write_video
from features.rows import row
from features.stage import CAMERA, NEVER, ROBOT, Stage
from features.stepping import holding_action
from features.timing import Pair, Side, Work, checked, each, nothing
from strands_robots.simulation import unwrap

PHYSICS = "Its physics"
"""That is `mujoco.batch` on all cores, through the same controls."""
_POLL_S = 0.001


def against_physics(ours: Side, besides: Work = nothing) -> Pair:
    """`besides` is what the floor must do on top of the physics."""
    return Pair(ours, Side(besides, physics=replay_of(ours.seconds)))


def _run(stage: Stage, steps: int, **arguments: Any) -> Side:
    return Side(stage.call("run_policy", n_steps=steps, fast_mode=True, **arguments), stage.sim.reset)


@row(detail="`mock` with a clause", floor=PHYSICS)
def run_policy(stage: Stage) -> Pair:
    return against_physics(_run(stage, stage.input.steps, stop_when=NEVER))


def _demo_arm_does(stage: Stage, member: str, **arguments: Any) -> Pair:
    """An input's robot is a plain file, and so has no gripper role."""
    sim = stage.new_engine()
    unwrap(sim.create_world())
    unwrap(sim.add_robot("demo_arm", keyframe="home"))
    return against_physics(Side(stage.caller(sim)(member, **arguments), sim.reset))


@row(detail="`demo_arm`, by 20 cm", floor=PHYSICS, has_input=False)
def move_to(stage: Stage) -> Pair:
    return _demo_arm_does(stage, "move_to", position=[0.25, 0.2, 0.15])


@row(detail="`demo_arm`", floor=PHYSICS, has_input=False)
def set_gripper(stage: Stage) -> Pair:
    return _demo_arm_does(stage, "set_gripper", state="close")


@row("run_policy", detail="a function that ignores the camera", floor=PHYSICS)
def blind_function(stage: Stage) -> Pair:
    stage.add_cameras()
    action = holding_action(stage.sim, stage.twin)
    return against_physics(_run(stage, stage.input.steps, **stage.call.policy(lambda observation: action)))


@row("run_policy", detail="a function that reads it", floor="Its physics, and `mjr_render`")
def seeing_function(stage: Stage) -> Pair:
    camera = stage.add_cameras()
    action = holding_action(stage.sim, stage.twin)
    steps = stage.input.filmed_steps

    def policy(observation: dict[str, Any]) -> dict[str, float]:
        assert observation[CAMERA].ndim == 3
        return action

    def draw_all() -> None:
        for _ in range(steps):
            camera.draw(stage.twin.data)

    return against_physics(_run(stage, steps, **stage.call.policy(policy)), draw_all)


@row("run_policy", detail="with video", floor="Its physics, `mjr_render` and PyAV")
def filmed(stage: Stage) -> Pair:
    draw = functools.partial(stage.add_cameras().draw, stage.twin.data)
    video = {"path": str(stage.new_path(".mp4")), "camera": CAMERA}
    video |= {"width": stage.input.width, "height": stage.input.height}
    ours = _run(stage, stage.input.filmed_steps, video=video)
    frames = checked(ours.work())["video_frames"]
    return against_physics(ours, functools.partial(write_video, stage.new_path(".mp4"), draw, frames))


@row("start_policy", "policy_result", detail="to the end", floor=PHYSICS)
def background(stage: Stage) -> Pair:
    start = stage.call("start_policy", n_steps=stage.input.steps, fast_mode=True)

    def wait() -> None:
        while stage.sim.policy_result(ROBOT) is None:
            time.sleep(_POLL_S)

    return against_physics(Side(each(start, wait, stage.call("policy_result", robot_name=ROBOT)), stage.sim.reset))


@row(floor="Stopping a thread that loops over `mj_step`")
def stop_policy(stage: Stage) -> Pair:
    twin = stage.restart()
    stop = threading.Event()
    threads = []

    def loop() -> None:
        while not stop.is_set():
            twin.control_step()

    def start() -> None:
        stop.clear()
        threads.append(threading.Thread(target=loop))
        threads[-1].start()

    ours = Side(stage.call("stop_policy"), functools.partial(stage.sim.start_policy, fast_mode=True, duration=1000))
    return Pair(ours, Side(each(stop.set, lambda: threads.pop().join()), start))


@row(detail="two robots", floor=PHYSICS)
def run_multi_policy(stage: Stage) -> Pair:
    sim = stage.furnish(stage.new_engine())
    unwrap(sim.add_robot("second", stage.input.robot, keyframe="$home", position=[-3, 0, 0]))
    call = stage.caller(sim)
    policies = {robot: call.named_policy("mock") for robot in sim.list_robots()}
    ours = call("run_multi_policy", policies=policies, n_steps=stage.input.steps, fast_mode=True)
    return against_physics(Side(ours, sim.reset))
