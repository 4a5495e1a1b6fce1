"""Domain randomization and sensor noise."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from strands_robots.conformance.catalogue import clause
from strands_robots.conformance.lab import G, Lab
from strands_robots.simulation import make_predicate
from strands_robots.simulation.capabilities import (
    BODY_STATE,
    CAMERAS,
    CONTACTS,
    FRAMES,
    JOINTS,
    MODEL_FILES,
    OBJECTS,
    OBS_NOISE,
    RANDOMIZE,
)

_PHYSICS: dict[str, Any] = {"randomize_colors": False, "randomize_lighting": False, "randomize_physics": True}


@clause(RANDOMIZE, OBJECTS, BODY_STATE, hint="Multiply the nominal value, not the present one.")
def does_not_compound(lab: Lab) -> None:
    """Draws are multiples of the nominal mass and offsets from the nominal position, however often they are made."""
    sim = lab.with_cube(1)
    for seed in range(10):
        lab.ok(sim.randomize(**_PHYSICS, mass_range=(2, 3), randomize_positions=True, position_noise=0.1, seed=seed))
        lab.near("the mass", lab.body(sim, "cube", "mass"), 1.25, 0.2501)
        lab.near("the position", lab.body(sim, "cube"), [0, 0, 1], 0.1001)


@clause(RANDOMIZE, OBJECTS, BODY_STATE, hint="Keep the draws by name, and apply them again after each rebuild.")
def draws_last(lab: Lab) -> None:
    """A draw follows its seed, and lasts through a reset and an edit."""
    sim = lab.with_cube(1)
    draws = []
    for seed in (1, 2, 1):
        lab.ok(sim.randomize(**_PHYSICS, randomize_positions=True, seed=seed))
        draws.append([lab.body(sim, "cube", "mass"), *lab.body(sim, "cube")])
    lab.near("the same seed again", draws[2], draws[0])
    lab.same(
        "another seed differs in mass, x and y", bool(np.all(np.abs(np.subtract(draws[0], draws[1]))[:3] > 1e-5)), True
    )
    lab.ok(sim.add_object("post", position=[3, 0, 1], is_static=True))
    lab.ok(sim.reset())
    lab.near("after an edit and a reset", [lab.body(sim, "cube", "mass"), *lab.body(sim, "cube")], draws[0])


@clause(RANDOMIZE, OBJECTS, CONTACTS, BODY_STATE, hint="The draws were recorded but never reached the solver.")
def physics_feels_it(lab: Lab) -> None:
    """A box with twice the mass and a quarter of the friction weighs and slides accordingly, also after an edit."""
    sim = lab.with_cube(0.05, gravity=[0.5 * G, 0, -G])
    lab.ok(sim.randomize(**_PHYSICS, mass_range=(2, 2), friction_range=(0.25, 0.25)))
    lab.ok(sim.add_object("post", position=[-3, 0, 1], is_static=True))
    lab.run(sim, 0.6)
    lab.near("the distance in 0.6 s", lab.body(sim, "cube")[0], 0.25 * G * 0.6**2 / 2, 0.02)
    still = lab.with_cube(0.05)
    lab.ok(still.randomize(**_PHYSICS, mass_range=(2, 2)))
    lab.run(still, 0.4)
    lab.near("its weight", sum(c["force"] for c in lab.ok(still.get_contacts())["contacts"]), G, 0.1)


@clause(RANDOMIZE, OBJECTS, FRAMES, CAMERAS, hint="Pass the colours and the light on to the renderer.")
def pictures_show_it(lab: Lab) -> None:
    """Colours and lighting change the picture, each only when it is asked for."""
    sim = lab.world()
    lab.ok(sim.add_object("cube", position=[0, 0, 0.5], size=[0.5] * 3, color=[1, 0, 0], is_static=True))
    lab.ok(sim.add_camera("top", [0, 0, 2], [0, 0, 0], width=32, height=32))

    def cube_and_floor() -> Any:
        return sim.get_frame("top")[0][[16, 0], [16, 0]].astype(int)

    first = cube_and_floor()
    lab.ok(sim.randomize(randomize_lighting=False, color_range=(0.6, 0.6)))
    grey = cube_and_floor()
    lab.near(
        "the cube's red less its blue, and the floor's change", [grey[0, 0] - grey[0, 2], *(grey - first)[1]], 0, 2
    )
    floors = []
    for seed in range(5):
        lab.ok(sim.randomize(randomize_colors=False, seed=seed))
        floors.append(cube_and_floor()[1, 0])
    lab.same("five lights gave the floor at least four shades", len(set(floors)) > 3, True)


@clause(RANDOMIZE, OBS_NOISE, hint="**kwargs swallows a misspelt keyword; refuse what is left over.")
def arguments(lab: Lab) -> None:
    """Unknown keywords, reversed ranges, masses from zero and negative noise are refused."""
    sim = lab.with_robot()
    ranges = ((2, 1), (0, math.nan), (1,), 0.5)
    lab.refuses(sim, sim.randomize, randomise_colors=[True], randomize_physics=["no"], position_noise=[-1], seed=[-1])
    lab.refuses(sim, sim.randomize, mass_range=(*ranges, (0, 1)), friction_range=ranges, color_range=(*ranges, (0, 2)))
    lab.refuses(sim, sim.set_obs_noise, joint_std=[0.1], joint_pos_std=(-1, math.nan), camera_jitter_px=["1"])


@clause(OBS_NOISE, JOINTS, MODEL_FILES, hint="Add noise to the observation only, and never to the state.")
def joint_noise(lab: Lab) -> None:
    """Joint noise has the given deviations, follows its seed, spares predicates, and is cleared by zeros."""
    sim = lab.with_robot()
    runs = []
    for _ in range(2):
        lab.ok(sim.set_obs_noise(joint_pos_std=0.1, joint_vel_std=2.0, seed=5))
        runs.append([[o["neck"], o["neck.vel"]] for o in (lab.observe(sim) for _ in range(500))])
    lab.near("the deviations over the ones asked for", np.std(runs[0], axis=0) / [0.1, 2], 1, 0.15)
    lab.same("the same seed repeats", runs[0] == runs[1], True)
    bent = make_predicate("joint_above", joint="neck", value=0.01)
    lab.same("a predicate saw noise", any(bent(sim) for _ in range(20)), False)
    lab.ok(sim.set_obs_noise())
    lab.near("the observation with no noise", lab.numbers(sim), 0, 0)


@clause(OBS_NOISE, OBJECTS, FRAMES, CAMERAS, hint="Shift the observation's image by up to that many pixels.")
def camera_jitter(lab: Lab) -> None:
    """Jitter moves the picture in observations, by no more than was asked."""
    sim = lab.with_robot(position=[9, 0, 0])
    lab.ok(sim.add_object("spot", position=[0, 0, 0.5], size=[0.2] * 3, color=[1, 0, 0], is_static=True))
    lab.ok(sim.add_camera("top", [0, 0, 2], [0, 0, 0], width=64, height=64))
    sim.get_frame("top")  # raises where nothing can be rendered
    lab.ok(sim.set_obs_noise(camera_jitter_px=4, seed=0))
    centres = [np.argwhere(sim.get_observation("bot")["top"][..., 1] < 30).mean(axis=0) + 0.5 for _ in range(12)]
    lab.near("the spot's pixels", centres, 32, 4.6)
    lab.same("it moves", bool(np.ptp(centres, axis=0).min() > 3), True)
