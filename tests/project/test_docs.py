"""Runs every page's examples, in order and in a scratch folder.

A `python` block is run. A `console` block's `$` lines are run. A block whose first line is a comment with a file name
is saved under that name. Long trainings and evaluations are cut short.
"""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from helpers import ROOT, python
from strands_robots.providers.onnx.files import read_layout

PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/*.md"))]
NEEDS = {
    "tutorial.md": "lerobot",
    "recording.md": "lerobot",
    "interfaces.md": "lerobot",
    "servers.md": "zmq",
    "agents.md": "strands",
    "foxglove.md": "foxglove",
    "safety.md": "stable_baselines3",
    "learners.md": "stable_baselines3",
    "training.md": "stable_baselines3",
}
SHORTER = {r"--episodes \d{3,}": "--episodes 2", r"(lerobot-train|train car_goal)": r"\1 --steps=10"}
DOWNLOADED_ROBOTS = r"\b(so101|aloha)"


def blocks(page):
    return re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(encoding="utf-8"), re.MULTILINE | re.DOTALL)


def every_pages_examples():
    """Those of today's pages, and of each release's pages where today's do not begin with the same."""
    today = {page.name: blocks(page) for page in PAGES}
    found = [("today", name, examples) for name, examples in today.items() if examples]
    for path in sorted(ROOT.glob("tests/released/*-examples.json")):
        for name, stored in json.loads(path.read_text(encoding="utf-8")).items():
            examples = list(map(tuple, stored))
            if examples != today.get(name, [])[: len(examples)]:
                found.append((path.stem, name, examples))
    for source, name, examples in found:
        marks = [pytest.mark.needs(NEEDS[name])] if name in NEEDS else []
        yield pytest.param(examples, id=f"{source}-{name}", marks=marks)


def shell(line, folder):
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    done = subprocess.run(line, shell=True, cwd=folder, env=os.environ | {"PATH": path}, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize("examples", list(every_pages_examples()))
def test_examples(examples, real, tmp_path):
    script = []
    for language, text in examples:
        if name := re.match(r"(?:#|<!--) ([\w/]+\.\w+)(?: -->)?\n", text):
            (tmp_path / name[1]).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name[1]).write_text(text)
        elif language == "python":
            script.append(text)
        elif language == "console":
            for line in re.findall(r"^\$ (.*)", text, re.MULTILINE):
                for pattern, shorter in SHORTER.items():
                    line = re.sub(pattern, shorter, line)
                for robot in re.findall(DOWNLOADED_ROBOTS, line):
                    real(robot)
                shell(line, tmp_path)
        else:
            assert language in ("sh", "text"), "an example that no test runs"
    python("\n".join(script), cwd=tmp_path)
    if (tmp_path / "policy.yaml").exists():
        assert sum(term.width for term in read_layout(tmp_path / "policy.yaml").terms) == 13


def test_the_readmes_command_leaves_videos(tmp_path):
    shell(blocks(ROOT / "README.md")[0][1].partition("uv run ")[2], tmp_path)
    assert len(list(tmp_path.glob("runs/*/pick_cube_ep*.mp4"))) == 3


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for target, anchor in re.findall(r"\]\(([\w./-]*)#?([\w-]*)\)", page.read_text(encoding="utf-8")):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
