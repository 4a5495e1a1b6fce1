"""What a check works with: fresh engines, small robots, and comparisons that are recorded."""

from __future__ import annotations

import contextlib
import math
import tempfile
import threading
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from strands_robots.conformance.results import Measurement
from strands_robots.core.errors import StateError, UnavailableError, UnsupportedModelError, describe_error, show
from strands_robots.simulation import Result, SimEngine, result_json, result_text
from strands_robots.simulation.capabilities import INVENTORY, MODEL_FILES

G = 9.81
TIMESTEP = 0.002
SAME = 1e-5
"""How far two states may differ and be the same: single precision, with room for sums in another order."""
QUARTER_TURN = [math.sqrt(0.5), 0.0, 0.0, math.sqrt(0.5)]
ROBOTS = Path(__file__).parent / "robots"

_THREAD_TIMEOUT_S = 120


class Broken(Exception):
    """The backend broke the contract."""


class ErrorResult(Broken):
    """It answered a valid call with an error."""


class NotApplicable(Exception):
    """The backend's robot lacks what the check needs."""


class Refused(Exception):
    """The backend refused a model, by the names of features that it does not claim."""


class Lab:
    """One check's workspace. Leaving it cleans up every engine that it made."""

    def __init__(self, backend: type[SimEngine], options: Mapping[str, Any]) -> None:
        self.backend = backend
        self._options = options
        self.measurements: list[Measurement] = []
        self.cleanups = contextlib.ExitStack()

    def engine(self, **options: Any) -> SimEngine:
        """An engine with no world."""
        sim = self.backend(**{**self._options, **options})
        self.cleanups.callback(sim.cleanup)
        return sim

    def file(self, name: str, text: str) -> Path:
        """Write a file, in a folder of its own that lasts as long as the check."""
        path = Path(self.cleanups.enter_context(tempfile.TemporaryDirectory()), name)
        path.write_text(text, encoding="utf-8")
        return path

    def world(self, sim: SimEngine | None = None, **arguments: Any) -> SimEngine:
        """An empty world, with a 2 ms timestep unless told otherwise."""
        sim = sim or self.engine()
        self.ok(sim.create_world(**{"timestep": TIMESTEP, **arguments}))
        return sim

    def add(self, sim: SimEngine, name: str = "bot", model: str = "tree", **arguments: Any) -> Result:
        """Try to add one of the kit's robots; on a backend without `model_files`, its own."""
        if model == "flyer" and self.lacks(["thrusters"]):
            model = "glider"
        if MODEL_FILES in sim.capabilities():
            return sim.add_robot(name, urdf_path=str(ROBOTS / f"{model}.xml"), **arguments)
        return sim.add_robot(name, data_config=sim.CONFORMANCE_ROBOT, **arguments)

    def with_robot(self, model: str = "tree", world: Mapping[str, Any] | None = None, **arguments: Any) -> SimEngine:
        """A world with one robot, called `bot`."""
        sim = self.world(**(world or {}))
        self.ok(self.add(sim, model=model, **arguments))
        return sim

    def with_cube(self, height: float = 1.0, **world: Any) -> SimEngine:
        """A world with a 10 cm, 0.5 kg `cube` whose centre is at that height."""
        sim = self.world(**world)
        self.ok(sim.add_object("cube", position=[0, 0, height], size=[0.1] * 3, mass=0.5))
        return sim

    def action(self, sim: SimEngine, name: str = "bot") -> dict[str, float]:
        """An action that is in range and moves the robot."""
        try:
            keys = sim.robot_action_keys(name)
        except NotImplementedError:
            keys = []
        if not keys:
            raise NotApplicable("its robot has no action keys")
        ranges = sim.actuator_ranges(name)
        return {key: 0.3 * ranges[key][0] + 0.7 * ranges[key][1] if key in ranges else 0.3 for key in keys}

    def run(self, sim: SimEngine, seconds: float) -> None:
        """Advance a world whose timestep is the kit's."""
        self.ok(sim.step(round(seconds / TIMESTEP)))

    def observe(self, sim: SimEngine, name: str = "bot") -> dict[str, Any]:
        """A robot's observation without images, which must not be empty."""
        observation = sim.get_observation(name, skip_images=True)
        if not observation:
            raise Broken(f"get_observation({name!r}) is empty")
        return observation

    def numbers(self, sim: SimEngine, name: str = "bot") -> list[float]:
        """The observation as one vector."""
        observation = self.observe(sim, name)
        return [float(x) for key in sorted(observation) for x in np.ravel(observation[key])]

    def time(self, sim: SimEngine) -> float:
        """The world's clock."""
        return float(self.ok(sim.get_state())["sim_time"])

    def body(self, sim: SimEngine, name: str, field: str = "position") -> Any:
        """A field of `get_body_state`, as an array."""
        return np.array(self.ok(sim.get_body_state(name))[field])

    def ok(self, result: Result) -> dict[str, Any]:
        """The facts of a result that has to be a success."""
        if result_json(result).get("code") == UnavailableError.CODE:
            raise UnavailableError(result_text(result))
        if result["status"] == "success":
            return result_json(result)
        text = result_text(result)
        if result_json(result).get("code") == UnsupportedModelError.CODE:
            named = [name for name in self.lacks(result_json(result).get("features", ())) if name in text]
            if named:
                raise Refused(*named)
        raise ErrorResult(f"a valid call was refused: {text}")

    def lacks(self, features: Iterable[str]) -> list[str]:
        """Those of these model features that the backend does not claim."""
        claimed = self.backend.MODEL_FEATURES
        return [name for name in features if claimed is not None and name not in claimed]

    def same(self, what: str, measured: Any, expected: Any) -> None:
        """Require equality."""
        self._record(Measurement(what, _plain(measured), _plain(expected), None, bool(measured == expected)))

    def near(self, what: str, measured: Any, expected: Any, tolerance: float = SAME) -> None:
        """Require every number to be within `tolerance`."""
        got = np.asarray(measured, dtype=float)
        wanted = np.asarray(expected, dtype=float)
        fits = wanted.ndim == 0 or got.shape == wanted.shape
        within = fits and got.size > 0 and bool(np.all(np.abs(got - wanted) <= tolerance))
        self._record(Measurement(what, _plain(got), _plain(wanted), tolerance, within))

    def close(self, what: str, measured: Any, expected: Any, share: float = 0.02) -> None:
        """Require every number to be within this share of what is expected of it."""
        got = np.asarray(measured, dtype=float)
        wanted = np.asarray(expected, dtype=float)
        tolerances = share * np.abs(wanted)
        within = got.shape == wanted.shape and bool(np.all(np.abs(got - wanted) < tolerances))
        self._record(Measurement(what, _plain(got), _plain(wanted), float(tolerances.min()), within))

    def _record(self, measurement: Measurement) -> None:
        self.measurements.append(measurement)
        if not measurement.within:
            raise Broken(str(measurement))

    def raises(self, what: str, kind: type[Exception], call: Callable[[], object]) -> str:
        """Require an exception, and return its message."""
        try:
            call()
        except UnavailableError:
            raise
        except Exception as error:
            self.same(
                f"what {what} raises",
                kind.__name__ if isinstance(error, kind) else describe_error(error),
                kind.__name__,
            )
            return str(error)
        self.same(f"what {what} raises", "nothing", kind.__name__)
        return ""

    def refuses(self, sim: SimEngine, call: Callable[..., Result], **bad: Iterable[Any]) -> None:
        """Require an error result for each bad value of each keyword, and the world as it was."""
        before = self._snapshot(sim)
        for keyword, values in bad.items():
            for value in values:
                self.same(f"the status for {keyword}={show(value)}", call(**{keyword: value})["status"], "error")
        self.same("the world is as it was after the refusals", self._snapshot(sim) == before, True)

    def _snapshot(self, sim: SimEngine) -> Any:
        state = sim.get_state()
        if state["status"] != "success":
            return None
        objects = self.ok(sim.list_objects()) if INVENTORY in sim.capabilities() else None
        return result_json(state), objects, {name: self.numbers(sim, name) for name in sim.list_robots()}

    def together(self, *jobs: Callable[[], object]) -> None:
        """Run jobs on threads of their own, and raise what the first of them raised."""
        errors: list[BaseException] = []

        def guarded(job: Callable[[], object]) -> None:
            try:
                job()
            except BaseException as error:
                errors.append(error)

        threads = [threading.Thread(target=guarded, args=[job], daemon=True) for job in jobs]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join(_THREAD_TIMEOUT_S)
            if thread.is_alive():
                self.cleanups.pop_all()  # cleaning up would wait for the same lock
                raise StateError(f"a thread was still busy after {_THREAD_TIMEOUT_S} s")
        if errors:
            raise errors[0]


def _plain(value: Any) -> Any:
    """A short value that JSON can hold."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value[:20]]
    if isinstance(value, float):
        return float(f"{value:.7g}") if math.isfinite(value) else str(value)
    return value if value is None or isinstance(value, bool | int | str) else show(value)
