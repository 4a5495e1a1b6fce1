"""Runs checks in this process."""

from __future__ import annotations

import dataclasses
import fnmatch
import logging
import pkgutil
import time
from collections.abc import Mapping, Sequence
from typing import Any

from strands_robots.conformance.catalogue import Check, all_checks
from strands_robots.conformance.lab import Broken, Lab, NotApplicable
from strands_robots.conformance.report import CheckResult, Outcome, Report
from strands_robots.core import checks
from strands_robots.core.errors import ArgumentError, UnavailableError, describe_error, unknown_name
from strands_robots.simulation import SimEngine
from strands_robots.simulation.factory import load_backend

logger = logging.getLogger(__name__)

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
    return CheckResult(chosen.id, chosen.clause, chosen.needs, outcome, message, **{"hint": hint, **rest})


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
    lab = Lab(loaded, options)
    started = time.perf_counter()
    outcome, message = _attempt(lab, chosen)
    result = result_of(
        chosen, outcome, message, measurements=tuple(lab.measurements), seconds=time.perf_counter() - started
    )
    reason = loaded.KNOWN_FAILURES.get(chosen.id)
    if reason is not None and outcome is Outcome.FAILED:
        return dataclasses.replace(result, outcome=Outcome.KNOWN_FAILURE, message=f"{reason} ({message})", hint="")
    if reason is not None and outcome is Outcome.PASSED:
        hint = "Take it out of KNOWN_FAILURES."
        return dataclasses.replace(result, outcome=Outcome.FAILED, message="A known failure passed.", hint=hint)
    return result


def _attempt(lab: Lab, chosen: Check) -> tuple[Outcome, str]:
    try:
        with lab.cleanups:
            if missing := sorted(set(chosen.needs) - lab.engine().capabilities()):
                return Outcome.UNSUPPORTED, f"It needs {', '.join(missing)}."
            chosen.body(lab)
    except NotApplicable as reason:
        return Outcome.UNSUPPORTED, f"It does not apply: {reason}."
    except (ImportError, UnavailableError) as error:
        return Outcome.NOT_RUN, str(error)
    except Broken as error:
        return Outcome.FAILED, str(error)
    except (Exception, SystemExit) as error:
        logger.debug("%s raised.", chosen.id, exc_info=True)
        return Outcome.FAILED, f"It raised {describe_error(error)}"
    return (Outcome.PASSED, "") if lab.measurements else (Outcome.FAILED, "The check measured nothing.")
