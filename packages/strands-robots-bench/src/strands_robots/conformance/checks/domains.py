"""Arguments outside their domains get an error result, and change nothing."""

from __future__ import annotations

import functools
import math
from typing import Any

import numpy as np

from strands_robots.conformance.catalogue import clause
from strands_robots.conformance.lab import TIMESTEP, Lab
from strands_robots.simulation import (
    result_text,
)
from strands_robots.simulation.capabilities import (
    CAMERA_PARAMS,
    CAMERAS,
    FRAMES,
    MODEL_FILES,
    OBJECTS,
    POLICY_ROLLOUT,
    RENDER,
    ROBOTS,
    STEP,
    TELEPORT,
    WORLD,
)

_NOT_NUMBERS = (math.nan, math.inf, -math.inf, "1", True, [1.0])
_NOT_POSITIVE = (0, -1, *_NOT_NUMBERS)
_NOT_COUNTS = (*_NOT_POSITIVE, 1.5)
_NOT_FLAGS = (0, 1, "false", [True])
_NOT_POINTS = ([0, 0], [0, 0, 0, 0], [0, 0, math.nan], [0, 0, "1"], "123", 1.0)
_NOT_QUATERNIONS = ([1, 0, 0], [0, 0, 0, 0], [math.inf, 0, 0, 0], "wxyz")
_NOT_NAMES = ("", None, 7)
_HINT = "Check every argument, with strands_robots.core.checks, before changing anything."


@clause(WORLD, hint=_HINT)
def timestep(lab: Lab) -> None:
    """`timestep` is a finite number above zero; zero does not mean the default."""
    sim = lab.engine()
    lab.refuses(sim, sim.create_world, timestep=_NOT_POSITIVE)


@clause(WORLD, hint=_HINT)
def gravity(lab: Lab) -> None:
    """`gravity` is three finite numbers, or one."""
    sim = lab.engine()
    lab.refuses(sim, sim.create_world, gravity=(*_NOT_POINTS[:5], math.nan, True))


@clause(WORLD, hint="A terrain that you do not have is an error, not flat ground.")
def terrain(lab: Lab) -> None:
    """An unknown terrain is refused, and so is a difficulty that is not positive or has no terrain to scale."""
    sim = lab.engine()
    lab.refuses(sim, sim.create_world, terrain=("lava", 3), difficulty=(2.0, *_NOT_POSITIVE))
    lab.refuses(sim, functools.partial(sim.create_world, terrain="rough"), difficulty=_NOT_POSITIVE)


@clause(STEP, hint=_HINT)
def n_steps(lab: Lab) -> None:
    """`n_steps` is a whole number from zero. NumPy integers and floats with no fraction count."""
    sim = lab.with_robot()
    lab.refuses(sim, sim.step, n_steps=(*_NOT_COUNTS[1:], None))
    counts: list[Any] = [np.int64(2), 3.0]
    for count in counts:
        lab.ok(sim.step(count))
    lab.near("the time", lab.time(sim), 5 * TIMESTEP, 1e-9)


@clause(STEP, hint="Check n_substeps before writing the controls.")
def n_substeps(lab: Lab) -> None:
    """`n_substeps` is a whole number from one, and a refusal writes no control."""
    sim = lab.with_robot(position=[0, 0, 5])
    twin = lab.with_robot(position=[0, 0, 5])
    lab.refuses(sim, functools.partial(sim.send_action, lab.action(sim), "bot"), n_substeps=(*_NOT_COUNTS, None))
    whole: Any = np.float64(20)
    for engine in (sim, twin):
        lab.ok(engine.send_action({}, "bot", whole))
    lab.near("the state, against an engine that was sent nothing", lab.numbers(sim), lab.numbers(twin))


@clause(WORLD, hint=_HINT)
def ground_point(lab: Lab) -> None:
    """`get_ground_height` takes finite coordinates."""
    sim = lab.world()
    lab.refuses(sim, functools.partial(sim.get_ground_height, y=0), x=_NOT_NUMBERS)


@clause(ROBOTS, hint=_HINT)
def robot_arguments(lab: Lab) -> None:
    """A robot has a new, non-empty name, three finite coordinates and a quaternion that is not zero."""
    sim = lab.with_robot()
    add = functools.partial(lab.add, sim, name="second")
    lab.refuses(sim, add, name=("bot", *_NOT_NAMES), position=_NOT_POINTS, orientation=_NOT_QUATERNIONS)
    lab.refuses(sim, sim.remove_robot, name=("nobody", *_NOT_NAMES))


@clause(ROBOTS, hint="Never fall back to the zero pose.")
def keyframe(lab: Lab) -> None:
    """An unknown keyframe is an error, which names the ones there are."""
    sim = lab.world()
    lab.refuses(sim, functools.partial(lab.add, sim), keyframe=("no such pose", 99, -1, True, 0.5))
    if MODEL_FILES in sim.capabilities():
        lab.same("the error names 'bent'", "bent" in result_text(lab.add(sim, keyframe="no such pose")), True)


@clause(OBJECTS, hint=_HINT)
def object_identity(lab: Lab) -> None:
    """An object has a new, non-empty name, a known shape and a finite pose."""
    sim = lab.with_cube()
    add = functools.partial(sim.add_object, name="new")
    lab.refuses(
        sim, add, name=("cube", *_NOT_NAMES), shape=("torus", None), position=_NOT_POINTS, orientation=_NOT_QUATERNIONS
    )
    lab.refuses(sim, sim.remove_object, name=("nothing", *_NOT_NAMES))


@clause(OBJECTS, hint="Never replace a size that the caller gave with a default.")
def object_size(lab: Lab) -> None:
    """Every extent that a shape uses is finite and above zero."""
    sim = lab.with_cube()
    sizes = ([0.1, 0, 0.1], [0.1, 0.1, -1], [0.1, math.nan, 0.1], [0.1] * 4, (), "big")
    lab.refuses(sim, functools.partial(sim.add_object, "new"), size=sizes)


@clause(OBJECTS, hint="One NaN mass spoils every body in the solver.")
def object_mass(lab: Lab) -> None:
    """A dynamic object's mass is finite and above zero."""
    sim = lab.with_cube()
    lab.refuses(sim, functools.partial(sim.add_object, "new"), mass=(*_NOT_POSITIVE, None))


@clause(OBJECTS, hint="Complete only the alpha, and drop no material key.")
def object_look(lab: Lab) -> None:
    """A colour is RGB or RGBA, and an unknown material key is refused."""
    sim = lab.with_cube()
    colours = ([1, 0], [1] * 5, [1, 0, math.nan], "red")
    lab.refuses(sim, functools.partial(sim.add_object, "new"), color=colours, material=({"glossiness": 1}, "wood"))


@clause(OBJECTS, hint="Check is_static with isinstance; do not read it by truthiness.")
def object_posture(lab: Lab) -> None:
    """`is_static` is a boolean or None, and a plane cannot be dynamic."""
    sim = lab.with_cube()
    lab.refuses(sim, functools.partial(sim.add_object, "new"), is_static=_NOT_FLAGS)
    lab.refuses(sim, functools.partial(sim.add_object, "new", "plane"), is_static=[False])


@clause(OBJECTS, TELEPORT, MODEL_FILES, hint=_HINT)
def teleports(lab: Lab) -> None:
    """A teleport takes known names and finite values, and is applied whole or not at all."""
    sim = lab.with_cube()
    lab.ok(lab.add(sim))
    move = functools.partial(sim.move_object, name="cube", position=[1, 1, 1])
    lab.refuses(sim, move, name=["nothing"], position=_NOT_POINTS, orientation=_NOT_QUATERNIONS)
    positions = ({"waist": 0.5, "knee": 0}, {"waist": 0.5, "neck": math.nan}, [0.5], None)
    lab.refuses(
        sim, functools.partial(sim.set_joint_positions, positions={"waist": 0.5}), positions=positions, hold=_NOT_FLAGS
    )


@clause(CAMERAS, hint=_HINT)
def camera_arguments(lab: Lab) -> None:
    """A camera has a new name, somewhere to look, a field of view under 180 degrees and a whole size."""
    sim = lab.with_robot()
    lab.ok(sim.add_camera("eye"))
    add = functools.partial(sim.add_camera, name="new", position=[1, 1, 1], target=[0, 0, 0])
    lab.refuses(sim, add, name=("eye", *_NOT_NAMES), position=([0, 0, 0], *_NOT_POINTS), parent_body=["nothing"])
    lab.refuses(sim, add, fov=(180, *_NOT_POSITIVE), width=_NOT_COUNTS, height=_NOT_COUNTS)


@clause(RENDER, hint="Never substitute the free camera for one that is unknown.")
def render_arguments(lab: Lab) -> None:
    """`render` takes a known camera and whole, sane sizes."""
    sim = lab.with_robot()
    lab.refuses(sim, sim.render, camera_name=["nothing"], width=(*_NOT_COUNTS, 10**9), height=_NOT_COUNTS)


@clause(FRAMES, CAMERA_PARAMS, hint="These two return arrays, so they raise.")
def frame_exceptions(lab: Lab) -> None:
    """`get_frame` and `get_camera_params` raise: KeyError for a name, ValueError for a size, else RuntimeError."""
    sim = lab.with_robot()
    empty = lab.engine()
    for member in ("get_frame", "get_camera_params"):
        lab.raises(f"{member} of an unknown camera", KeyError, functools.partial(getattr(sim, member), "nothing"))
        lab.raises(f"{member} of width 0", ValueError, functools.partial(getattr(sim, member), width=0))
        lab.raises(f"{member} with no world", RuntimeError, getattr(empty, member))


@clause(POLICY_ROLLOUT, hint="If you override a rollout member, pass its arguments on to SimEngine's.")
def rollout_options(lab: Lab) -> None:
    """Rollouts take positive counts and rates, real booleans, non-negative seeds and known video keys."""
    sim = lab.with_robot()
    shared: dict[str, Any] = dict.fromkeys(
        ("n_episodes", "action_horizon", "control_substeps", "max_onframe_failures"), _NOT_COUNTS
    )
    shared |= dict.fromkeys(("control_frequency", "rtc_inference_timeout_s"), _NOT_POSITIVE)
    shared |= dict.fromkeys(("wbc_install_torque_control", "async_rtc"), _NOT_FLAGS)
    shared |= {
        "seed": (-1, 0.5, True),
        "video": [{"file": "a.mp4"}],
        "robot_name": ("", "nobody"),
        "max_steps": _NOT_COUNTS,
    }
    run = functools.partial(sim.run_policy, duration=0.1)
    lab.refuses(sim, run, **shared, duration=(1e-6, *_NOT_POSITIVE), n_steps=_NOT_COUNTS, observer=[3], stop_when=[{}])
    lab.refuses(sim, run, fast_mode=_NOT_FLAGS, reset_between=_NOT_FLAGS)
    lab.refuses(sim, sim.eval_policy, **shared, on_frame=[3], success_fn=["base_beyond_x:1"])
