"""What a row of the table is. The modules of jobs add theirs to `ROWS`."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from features.stage import Stage
from features.timing import Pair

Job = Callable[[Stage], Pair]

MEMBERS = "An engine's members"
ENVIRONMENTS = "Environments"
COMMANDS = "Commands"


class Row(NamedTuple):
    """A job that uses some public features."""

    section: str
    features: tuple[str, ...]
    detail: str
    floor: str
    job: Job
    has_input: bool
    """False if the job is the same for any input."""
    python_only: bool
    """Whether it needs an argument that the agent tool withholds."""

    @property
    def title(self) -> str:
        return ", ".join([*(f"`{feature}`" for feature in self.features), *filter(None, [self.detail])])


ROWS: list[Row] = []


def row(
    *features: str,
    floor: str,
    detail: str = "",
    section: str = MEMBERS,
    has_input: bool = True,
    python_only: bool = False,
) -> Callable[[Job], Job]:
    """Add a job. If no feature is named, it is the one that the job is named after."""

    def add(job: Job) -> Job:
        ROWS.append(Row(section, features or (job.__name__,), detail, floor, job, has_input, python_only))
        return job

    return add
