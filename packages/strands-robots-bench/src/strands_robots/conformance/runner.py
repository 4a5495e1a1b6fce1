"""Runs checks in this process."""

from __future__ import annotations

import dataclasses
import fnmatch
import pkgutil
import time
import traceback
from collections.abc import Mapping, Sequence
from typing import Any

from strands_robots.conformance.catalogue import Check, all_checks
from strands_robots.conformance.hints import port_hint
from strands_robots.conformance.lab import Broken, ErrorResult, Lab, NotApplicable, Refused
from strands_robots.conformance.report import Report
from strands_robots.conformance.results import CheckResult, Outcome
from strands_robots.conformance.tracebacks import backend_line, logged_errors
from strands_robots.core import checks
from strands_robots.core.errors import ArgumentError, UnavailableError, describe_error, unknown_name
from strands_robots.simulation import PhysicsEngine, SimEngine
from strands_robots.simulation.factory import load_backend

Backend = str | type[SimEngine]
"""A backend's name, `module:Class`, or the class."""


def check(backend: Backend, *, only: Sequence[str] = (), options: Mapping[str, Any] | None = None) -> Report:
    """Run the kit.

    Args:
        backend: A name, `module:Class`, or the class.
        only: Checks' ids, or patterns such as `physics.*`. By default all run.
        options: For the backend's constructor.
    """
    results = tuple(run_check(backend, chosen, options or {}) for chosen in select(only))
    return Report(backend if isinstance(backend, str) else backend.__name__, results)


def select(patterns: Sequence[str]) -> list[Check]:
    """The checks whose ids match; all of them for no pattern."""
    ids = list(all_checks())
    for pattern in checks.names("only", patterns):
        if not fnmatch.filter(ids, pattern):
            raise unknown_name("check", pattern, ids)
    return [all_checks()[i] for i in ids if not patterns or any(fnmatch.fnmatch(i, pattern) for pattern in patterns)]


def result_of(chosen: Check, outcome: Outcome, message: str = "", **rest: Any) -> CheckResult:
    """A result that names the check."""
    hint = chosen.hint if outcome is Outcome.FAILED else ""
    fields = {"hint": hint, "features": chosen.features, **rest}
    return CheckResult(chosen.id, chosen.clause, chosen.needs, outcome, message, **fields)


def _load(backend: Backend) -> type[SimEngine]:
    if isinstance(backend, str) and ":" not in backend:
        return load_backend(backend)
    try:
        loaded = pkgutil.resolve_name(backend) if isinstance(backend, str) else backend
    except (AttributeError, ValueError) as error:
        raise ArgumentError(f"{backend} names no class: {error}") from None
    if not (isinstance(loaded, type) and issubclass(loaded, SimEngine)):
        raise checks.refuse("The backend", "a name, module:Class or a SimEngine subclass", loaded)
    return loaded


def run_check(backend: Backend, chosen: Check, options: Mapping[str, Any]) -> CheckResult:
    """Run one check. Raises only for a wrong backend name or option."""
    try:
        loaded = _load(backend)
    except ImportError as error:
        return result_of(chosen, Outcome.NOT_RUN, str(error))
    checks.keywords("backend", loaded, options)
    for name in loaded.KNOWN_FAILURES:
        checks.choice("check in KNOWN_FAILURES", name, all_checks())
    features = sorted({name for known in all_checks().values() for name in known.features})
    for name in loaded.MODEL_FEATURES or ():
        checks.choice("feature in MODEL_FEATURES", name, features)
    lab = Lab(loaded, options)
    started = time.perf_counter()
    result = _attempt(lab, chosen)
    result = dataclasses.replace(result, measurements=tuple(lab.measurements), seconds=time.perf_counter() - started)
    outcome = result.outcome
    reason = loaded.KNOWN_FAILURES.get(chosen.id)
    if reason is not None and outcome is Outcome.FAILED:
        return dataclasses.replace(
            result, outcome=Outcome.KNOWN_FAILURE, message=f"{reason} ({result.message})", hint=""
        )
    if reason is not None and outcome is Outcome.PASSED:
        hint = "Take it out of KNOWN_FAILURES."
        return dataclasses.replace(result, outcome=Outcome.FAILED, message="A known failure passed.", hint=hint)
    return result


def _attempt(lab: Lab, chosen: Check) -> CheckResult:
    try:
        with logged_errors() as logged, lab.cleanups:
            if missing := sorted(set(chosen.needs) - lab.engine().capabilities()):
                return result_of(chosen, Outcome.UNSUPPORTED, f"It needs {', '.join(missing)}.")
            chosen.body(lab)
    except NotApplicable as reason:
        return result_of(chosen, Outcome.UNSUPPORTED, f"It does not apply: {reason}.")
    except Refused as refusal:
        return result_of(chosen, Outcome.REFUSED, f"It refuses {', '.join(refusal.args)}.", refused=refusal.args)
    except (ImportError, UnavailableError) as error:
        return result_of(chosen, Outcome.NOT_RUN, str(error))
    except Broken as error:
        behind = [cause for cause in logged if backend_line(cause)]
        if behind and all(measurement.within for measurement in lab.measurements):
            return _crashed(chosen, str(error), behind[-1])
        return result_of(chosen, Outcome.FAILED, str(error), hint=_hint(lab, chosen, error))
    except (Exception, SystemExit) as error:
        return _crashed(chosen, f"It raised {describe_error(error)}", error)
    if lacking := lab.lacks(chosen.features):
        hint = "Add it to MODEL_FEATURES, or refuse the model with strands_robots.engine.features.refuse_unsupported."
        return result_of(chosen, Outcome.FAILED, f"It took {lacking[0]}, which it does not claim.", hint=hint)
    if not lab.measurements:
        return result_of(chosen, Outcome.FAILED, "The check measured nothing.")
    return result_of(chosen, Outcome.PASSED)


def _hint(lab: Lab, chosen: Check, error: Broken) -> str:
    hint = (issubclass(lab.backend, PhysicsEngine) and port_hint(chosen.id)) or chosen.hint
    if not chosen.features:
        return hint
    features = " or ".join(chosen.features)
    if lacking := lab.lacks(chosen.features):
        return f"Refuse {lacking[0]} by name, with strands_robots.engine.features.refuse_unsupported."
    if isinstance(error, ErrorResult):
        return f"If the engine lacks {features}, leave that out of MODEL_FEATURES."
    return f"{hint} If the engine cannot, leave {features} out of MODEL_FEATURES."


def _crashed(chosen: Check, message: str, error: BaseException) -> CheckResult:
    """The check's own hint is for a wrong answer, and would mislead here."""
    line = backend_line(error)
    hint = f"It came through the backend's {line}." if line else "The backend gave a value of the wrong type or shape."
    return result_of(chosen, Outcome.FAILED, message, hint=hint, traceback="".join(traceback.format_exception(error)))
