"""Does what a trimmed peer did, in the peer's own scene, through `run_policy`."""

from __future__ import annotations

import itertools
from typing import Any

from peers import trial
from strands_robots.policies import PDGains
from strands_robots.simulation import create_simulation, unwrap

_SHIFT = 1e-7
"""Of each episode's start from the last one's, in rad or m. A wrist camera that repeated its poses would reuse its
backdrops, which it cannot in real use."""


def run(settings: trial.Settings, peer: trial.Run) -> trial.Run:
    """The policy is a function that declares the cameras which the peer returns. Success is judged on each step."""
    task = peer.task
    joints = list(task["start"])
    actions = [dict(zip(joints, row, strict=True)) for row in task["controls"]]
    frames = {}
    resets = itertools.count()
    with create_simulation("mujoco", render_quality=settings.quality) as sim:
        unwrap(sim.load_scene(task["scene"]))

        def read_cameras(observation: dict[str, Any]) -> None:
            for name in peer.frames:
                frames[name] = observation[name]

        def reset() -> None:
            unwrap(sim.reset())
            unwrap(sim.set_joint_drives({joint: PDGains(*gains) for joint, gains in task["gains"].items()}))
            shift = _SHIFT * next(resets)
            unwrap(sim.set_joint_positions({joint: start + shift for joint, start in task["start"].items()}))

        def episode(steps: int) -> None:
            pending = iter(actions)

            def policy(observation: dict[str, Any]) -> dict[str, float]:
                read_cameras(observation)
                return next(pending)

            policy.required_cameras = list(peer.frames)
            pace = {"n_steps": steps, "control_frequency": task["control_frequency"], "fast_mode": True}
            report = unwrap(sim.run_policy(policy_object=policy, stop_when=task["success"], **pace))
            assert report["n_steps"] == steps

        speed = trial.steps_a_second(settings.steps, reset, episode)
        last = sim.get_observation()
        read_cameras(last)
        return trial.Run(speed, {joint: last[joint] for joint in joints}, frames, task)
