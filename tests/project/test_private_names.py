"""Bench and the backends import nothing private from core, so a stranger's package may import all that they do."""

import ast

import pytest

from helpers import ROOT

CORE = ROOT / "packages/strands-robots-core/src/strands_robots"
CORE_PACKAGES = {f"strands_robots.{path.name}" for path in CORE.iterdir()}
FOR_SUBCLASSES = {"_init_complete", "_STEPS_PER_BATCH"}
"""The contract documents these two."""


def is_private(name):
    return name.startswith("_") and not name.endswith("__")


def nodes_under(folder):
    for path in sorted(folder.rglob("*.py")):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            yield path, node


def private_imports(folder):
    for path, node in nodes_under(folder):
        if isinstance(node, ast.Import | ast.ImportFrom):
            for alias in node.names:
                dotted = f"{node.module}.{alias.name}" if isinstance(node, ast.ImportFrom) else alias.name
                parts = dotted.split(".")
                if ".".join(parts[:2]) in CORE_PACKAGES and any(map(is_private, parts)):
                    yield f"{path.name}: {dotted}"


def private_members(folder):
    """The names that the code under a folder defines."""
    for _, node in nodes_under(folder):
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            yield node.name
        elif isinstance(node, ast.Attribute | ast.Name) and isinstance(node.ctx, ast.Store):
            yield node.attr if isinstance(node, ast.Attribute) else node.id


def borrowed_members(folder):
    """Private attributes that the code reads, and that only core defines."""
    only_cores = set(filter(is_private, private_members(CORE))) - set(private_members(folder)) - FOR_SUBCLASSES
    for path, node in nodes_under(folder):
        if isinstance(node, ast.Attribute) and node.attr in only_cores:
            yield f"{path.name}: {node.attr}"


@pytest.mark.parametrize("package", ["bench", "mujoco", "newton", "physx", "isaac"])
def test_no_package_imports_a_private_name_from_core(package):
    assert list(private_imports(ROOT / f"packages/strands-robots-{package}/src")) == []


def test_bench_reads_no_private_attribute_of_cores():
    assert list(borrowed_members(ROOT / "packages/strands-robots-bench/src")) == []


def test_the_checks_catch_what_they_are_for(tmp_path):
    lines = [
        "import strands_robots.engine._world",
        "from strands_robots.simulation.env import _env, Env",
        "from strands_robots.engine._copies import WorldCopies",
        "sim._rollout_clock",
    ]
    (tmp_path / "nosy.py").write_text("\n".join(lines))
    assert len(list(private_imports(tmp_path))) == 3
    assert list(borrowed_members(tmp_path)) == ["nosy.py: _rollout_clock"]
