"""The kit as pytest tests."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from strands_robots.conformance.catalogue import Check
from strands_robots.conformance.results import Outcome
from strands_robots.conformance.runner import Backend, run_check, select


def suite(
    backend: Backend, *, only: Sequence[str] = (), options: Mapping[str, Any] | None = None
) -> Callable[..., None]:
    """A test for each check. Assign it to a name that starts with `test_`.

    An unsupported check is skipped and a known failure is an xfail. One that could not run here fails.

    Args:
        backend: A name, `module:Class`, or the class.
        only: Checks' ids, or patterns such as `physics.*`. By default all run.
        options: For the backend's constructor.
    """
    import pytest

    @pytest.mark.parametrize("chosen", select(only), ids=lambda chosen: chosen.id)
    def test(chosen: Check) -> None:
        result = run_check(backend, chosen, options or {})
        if result.outcome is Outcome.UNSUPPORTED:
            pytest.skip(result.message)
        if result.outcome is Outcome.KNOWN_FAILURE:
            pytest.xfail(result.message)
        if result.outcome not in (Outcome.PASSED, Outcome.REFUSED):
            pytest.fail(str(result), pytrace=False)

    return test
