import importlib.util
import os
import signal
import sys
from pathlib import Path

import hypothesis
import pytest

from strands_robots.core import plugins
from strands_robots.policies import factory as policy_factory
from strands_robots.simulation import benchmark, create_simulation, factory, model_registry, resolve_model, unwrap
from strands_robots.simulation.predicates import PREDICATE_REGISTRY

pytest.register_assert_rewrite("helpers")

SHARED = Path(__file__).parents[2] / "shared"
if (SHARED / "robots").is_dir():
    os.environ.setdefault("MENAGERIE_ROOT", str(SHARED / "robots"))

os.environ["HF_HUB_OFFLINE"] = "1"

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
hypothesis.settings.load_profile("seeded")


def unavailable(reason):
    """Skips, except in CI, where everything but a GPU and Isaac Sim must be there."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def pytest_runtest_setup(item):
    for mark in item.iter_markers("needs"):
        if importlib.util.find_spec(mark.args[0]) is None:
            unavailable(f"{mark.args[0]} is not installed: run the tests with `uv run --all-extras pytest`")


@pytest.fixture(scope="session", autouse=True)
def _a_hub_folder_of_our_own(tmp_path_factory):
    os.environ["HF_HOME"] = str(tmp_path_factory.mktemp("hub"))


@pytest.fixture(scope="session", autouse=True)
def _a_cache_of_our_own(tmp_path_factory):
    os.environ["STRANDS_CACHE_DIR"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session", autouse=True)
def _commands_hear_signals():
    """Under nohup, or as a background job, they would inherit "ignore". A handler is not inherited."""
    for number in (signal.SIGINT, signal.SIGHUP):
        if signal.getsignal(number) is signal.SIG_IGN:
            signal.signal(number, lambda *_: None)


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    """Work in an empty folder, and forget the modules that are imported from it."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield tmp_path
    imported = {path.stem for path in tmp_path.glob("*.py")} | {
        path.parent.name for path in tmp_path.glob("*/__init__.py")
    }
    for name in [name for name in sys.modules if name.partition(".")[0] in imported]:
        del sys.modules[name]


@pytest.fixture(scope="session")
def real():
    """Returns a Menagerie robot's name once its files are on disk."""
    missing = {}

    def require(name):
        if name not in missing:
            try:
                missing[name] = None if resolve_model(name) else f"there is no model of {name}"
            except (RuntimeError, ValueError) as error:
                missing[name] = str(error)
        if missing[name]:
            unavailable(missing[name])
        return name

    return require


@pytest.fixture(scope="session")
def pretrained():
    """Returns the folder of a published walking policy."""

    def require(name):
        folder = Path(os.environ.get("PRETRAINED_POLICIES", SHARED / "policies"), name)
        if not folder.is_dir():
            unavailable(f"the {name} policy's weights are not in PRETRAINED_POLICIES")
        return folder

    return require


@pytest.fixture(scope="session")
def wild():
    """The folder of robot descriptions as their authors published them."""
    folder = Path(os.environ.get("WILD_FILES", SHARED / "wild"))
    if not folder.is_dir():
        unavailable("the published URDF files are not in WILD_FILES")
    return folder


@pytest.fixture(autouse=True)
def _clean_registries():
    registries = (
        *(factory._registered, policy_factory._registered, model_registry._registered),
        *(benchmark._registry, PREDICATE_REGISTRY, plugins.failures),
    )
    saved = [dict(registry) for registry in registries]
    yield
    for registry, contents in zip(registries, saved, strict=True):
        registry.clear()
        registry.update(contents)


@pytest.fixture
def sim():
    """An empty world."""
    with create_simulation() as engine:
        unwrap(engine.create_world())
        yield engine


@pytest.fixture
def arm(sim):
    """The demo arm, called `arm`, at home, with a cube resting out of its way."""
    unwrap(sim.add_robot("arm", data_config="demo_arm", keyframe="home"))
    unwrap(sim.add_object("cube", position=[0.6, 0.3, 0.025]))
    return sim
