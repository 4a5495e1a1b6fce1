"""What this machine lends to the process."""

from __future__ import annotations

import os
import sys


def usable_cores() -> int:
    """A cluster's scheduler lends a job only some of a machine's cores."""
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
