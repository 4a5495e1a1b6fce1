"""Rollouts that are shown in Foxglove."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import foxglove
from foxglove import channels, messages

from features import bare
from features.rollouts import PHYSICS, against_physics
from features.rows import row
from features.stage import Stage, Twin
from features.timing import Pair, Side

_POSES_A_SECOND = 30


@row("foxglove_url", "foxglove_link", detail="a rollout served to no client", floor=PHYSICS)
def served(stage: Stage) -> Pair:
    sim = stage.furnish(stage.new_engine(foxglove={"port": 0}))
    assert sim.foxglove_url
    assert sim.foxglove_link
    return against_physics(Side(lambda: sim.run_policy(n_steps=stage.input.steps, fast_mode=True), sim.reset))


def _frame(position: list[float], orientation: list[float]) -> Any:
    x, y, z = position
    translation = messages.Vector3(x=x, y=y, z=z)
    w, x, y, z = orientation
    return messages.FrameTransform(translation=translation, rotation=messages.Quaternion(w=w, x=x, y=y, z=z))


def _write_mcap(path: Path, twin: Twin, steps: int) -> None:
    context = foxglove.Context()
    with foxglove.open_mcap(str(path), context=context):
        schema = messages.SceneUpdate.get_schema()
        scene = foxglove.Channel("/scene", schema=schema, message_encoding="protobuf", context=context)
        scene.log(twin.model.mesh_vert.tobytes() + twin.model.mesh_face.tobytes())
        poses = channels.FrameTransformsChannel("/tf", context=context)
        for _ in range(_POSES_A_SECOND * steps // bare.CONTROL_FREQUENCY):
            frames = list(map(_frame, twin.data.xpos.tolist(), twin.data.xquat.tolist()))
            poses.log(messages.FrameTransforms(transforms=frames))


@row(
    "run_policy",
    detail="into a new MCAP file",
    floor="Its physics, and Foxglove's SDK writing the meshes' bytes and the frames",
    python_only=True,
)
def logged(stage: Stage) -> Pair:
    twin = stage.restart()
    steps = stage.input.steps
    engines = []

    def open_engine() -> None:
        options = {"mcap": stage.new_path(".mcap"), "serve": False}
        engines.append(stage.furnish(stage.new_engine(foxglove=options)))

    ours = Side(
        lambda: engines[-1].run_policy(n_steps=steps, fast_mode=True), open_engine, lambda: engines.pop().cleanup()
    )
    return against_physics(ours, lambda: _write_mcap(stage.new_path(".mcap"), twin, steps))
