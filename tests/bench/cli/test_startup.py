"""A command imports only what it needs, since importing is most of a short command's time."""

import subprocess
import sys

import pytest

SCRIPT = """
import contextlib, sys
from strands_robots.cli import main
with contextlib.suppress(SystemExit):
    assert main(sys.argv[1:]) == 0
print(*sys.modules)
"""
OTHER_COMMANDS = {"strands_robots.conformance", "strands_robots.safety"}
EPISODES = ["reach", "--episodes", "2", "--policy", "hold", "--failure-videos", "0"]


@pytest.mark.parametrize(
    ("line", "needed", "unneeded"),
    [
        (["--help"], "argparse", {"numpy", "strands_robots.simulation"}),
        (["robots"], "strands_robots.simulation", {"tqdm", "strands_robots.evaluation.campaign", *OTHER_COMMANDS}),
        (["eval", *EPISODES], "mujoco", {"jinja2", *OTHER_COMMANDS}),
        (["compare", *EPISODES, "--policy", "mock"], "strands_robots.evaluation.paired", {"scipy", *OTHER_COMMANDS}),
    ],
)
def test_a_command_imports_only_what_it_needs(line, needed, unneeded, tmp_path):
    done = subprocess.run(
        [sys.executable, "-c", SCRIPT, *line], cwd=tmp_path, capture_output=True, text=True, check=True
    )
    imported = set(done.stdout.splitlines()[-1].split())
    assert needed in imported
    assert not imported & unneeded
