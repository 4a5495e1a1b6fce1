"""The factors of what is seen and said."""

from __future__ import annotations

import contextlib
import dataclasses
import math
from collections.abc import Iterator, Mapping

from strands_robots.simulation.capabilities import RENDER
from strands_robots.simulation.env import EpisodeStart, keys
from strands_robots.simulation.variations._factor import Factor, NotApplicableError, Rule, StartChange, Subject

_CLAUSES = ("success", "failure", "stages", "dense_reward")
_MOST_DISTRACTORS = 12


def _fit_images(factor: Factor, subject: Subject) -> Factor:
    subject.require(factor.key, RENDER)
    if reason := subject.host.why_images_cannot_vary(factor.key):
        raise NotApplicableError(factor.key, reason)
    return factor


def _keep_named_parts(subject: Subject, highest: float, cleanup: contextlib.ExitStack) -> None:
    """What a benchmark names, its instruction may describe."""
    if benchmark := subject.benchmark:
        spec = getattr(benchmark, "spec", None)
        clauses = [spec.get(key) for key in _CLAUSES] if isinstance(spec, Mapping) else []
        named = set(_texts([clauses, benchmark.goal, benchmark.referenced_entities()]))
        cleanup.enter_context(subject.host.keeping_looks(named))


def _texts(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, Mapping | list | tuple):
        for part in value.values() if isinstance(value, Mapping) else value:
            yield from _texts(part)


def _fit_distractors(factor: Factor, subject: Subject) -> Factor:
    robot = subject.robot
    works_on_objects = subject.require(factor.key).masses and not robot.floating_base
    if robot.roles.workspace is None and not works_on_objects:
        raise NotApplicableError(factor.key, f"{robot.name!r} is no arm with a workspace role or with loose objects")
    if not subject.starts_are_data:
        raise NotApplicableError(factor.key, "the benchmark's own code places things, so no place is known to be clear")
    return factor


def _add_distractors(subject: Subject, highest: float, cleanup: contextlib.ExitStack) -> StartChange | None:
    if not highest:
        return None
    _keep_named_parts(subject, highest, cleanup)
    scatter = cleanup.enter_context(subject.host.distractors(subject.robot, int(highest)))
    return lambda start: dataclasses.replace(start, distractors=scatter(start))


def _wordings(subject: Subject) -> list[str]:
    benchmark = subject.benchmark
    return [benchmark.instruction, *benchmark.wordings] if benchmark else []


def _fit_wording(factor: Factor, subject: Subject) -> Factor:
    last = len(_wordings(subject)) - 1
    if last < 1:
        raise NotApplicableError(factor.key, "it needs a benchmark that lists wordings")
    return dataclasses.replace(factor, most=last, limits=(0, last))


def _choose_wording(subject: Subject, highest: float, cleanup: contextlib.ExitStack) -> StartChange:
    wordings = _wordings(subject)

    def with_wording(start: EpisodeStart) -> EpisodeStart:
        return dataclasses.replace(start, instruction=wordings[int(start.variations[keys.WORDING])])

    return with_wording


def _of_images(key: str, unit: str, description: str, *, most: float, limit: float) -> Factor:
    """One whose nominal value is 0."""
    return Factor(
        key=key,
        unit=unit,
        description=description,
        reaches=("images",),
        nominal=0.0,
        least=0.0,
        most=most,
        limits=(0, limit),
    )


RULES = [
    Rule(
        Factor(
            key=keys.LIGHT,
            unit="x",
            description="The brightness of all light",
            reaches=("images",),
            nominal=1.0,
            least=0.02,
            most=8.0,
            limits=(0, 100),
            log=True,
        ),
        _fit_images,
    ),
    Rule(
        _of_images(keys.COLORS, "", "How far the robot and its surroundings move to random colours", most=1, limit=1),
        _fit_images,
        _keep_named_parts,
    ),
    Rule(
        _of_images(keys.TEXTURES, "", "The strength of patterns on the table, floor and backdrop", most=1, limit=1),
        _fit_images,
        _keep_named_parts,
    ),
    Rule(_of_images(keys.CAMERA_POSITION, "m", "How far each camera is moved", most=0.2, limit=10), _fit_images),
    Rule(
        _of_images(keys.CAMERA_ROTATION, "rad", "How far each camera is turned", most=0.6, limit=math.pi), _fit_images
    ),
    Rule(
        Factor(
            key=keys.DISTRACTORS,
            unit="",
            description="The number of extra loose objects in the workspace",
            reaches=("images", "dynamics"),
            nominal=0,
            least=0,
            most=8,
            limits=(0, _MOST_DISTRACTORS),
            whole=True,
        ),
        _fit_distractors,
        _add_distractors,
    ),
    Rule(
        Factor(
            key=keys.WORDING,
            unit="",
            description="Which wording of the instruction is used",
            reaches=("instruction",),
            nominal=0,
            least=0,
            most=0,
            limits=(0, math.inf),
            whole=True,
        ),
        _fit_wording,
        _choose_wording,
    ),
]
