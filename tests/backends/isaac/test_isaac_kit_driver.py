"""The Kit driver cannot run here, so it is held against Isaac Sim's source."""

import ast
import subprocess

import pytest

from check_kit_driver import MODULES, WORKER, find_faults, isaac_source
from conftest import unavailable

OUTSIDE_THE_WHEELS = {
    *("create_rigid_body_view", "get_material_properties", "set_compliant_material_properties"),  # omni.physics.tensors
    "update_articulations_kinematic",
    *("physx", "get_physx_interface", "get_error_event_stream", "create_subscription_to_pop", "pump", "payload"),
    *("array", "numpy", "dtype", "device", "int32", "float32", "uint8", "uint64"),  # Warp's
    *("reshape", "ravel", "astype", "any", "axis", "sum", "copy", "shape"),  # NumPy's, on arrays of no stated type
}


def misspellings(text):
    """The text with one module, attribute or keyword misspelt, for each of them."""
    tree = ast.parse(text)
    for node in ast.walk(tree):
        if isinstance(node, ast.ImportFrom) and node.module.startswith("isaacsim"):
            field = "module"
        elif isinstance(node, ast.Attribute) and ast.unparse(node.value) not in ("self", "np", "gc"):
            field = "attr"
        elif isinstance(node, ast.keyword):
            field = "arg"
        else:
            continue
        name = getattr(node, field)
        setattr(node, field, f"{name}x")
        yield name, ast.unparse(tree)
        setattr(node, field, name)


@pytest.fixture(scope="module")
def texts():
    try:
        isaac_source()
    except subprocess.CalledProcessError:
        unavailable("the wheels with Isaac Sim's source could not be downloaded")
    return {name: (WORKER / f"{name}.py").read_text() for name in MODULES}


def test_it_agrees_with_the_source(texts):
    assert find_faults(texts) == {name: [] for name in texts}


def test_every_misspelling_is_caught(texts):
    wrong = [pair for text in texts.values() for pair in misspellings(text)]
    wrong += [
        ("a setting", texts["kit"].replace('"enable_crashreporter"', '"enable_crash_reporter"')),
        ("a class", texts["kit_driver"].replace("GridCloner", "GridClone")),
        ("an annotator", texts["kit_driver"].replace('["rgb", ', '["colour", ')),
        ("an argument too many", texts["kit_driver"].replace("SimulationManager.step()", "SimulationManager.step(1)")),
    ]
    faults = find_faults({f"wrong_{i}": text for i, (_, text) in enumerate(wrong)})
    missed = {name for (name, _), found in zip(wrong, faults.values(), strict=True) if not found}
    assert missed <= OUTSIDE_THE_WHEELS
    assert len(wrong) > 100


def test_telemetry_and_crash_upload_are_off(texts):
    assigned = {
        ast.unparse(node.targets[0]): node.value
        for node in ast.walk(ast.parse(texts["kit"]))
        if isinstance(node, ast.Assign)
    }
    launch = {
        key.value: ast.unparse(value)
        for key, value in zip(assigned["launch"].keys, assigned["launch"].values, strict=True)
    }
    assert (launch["enable_crashreporter"], launch["extra_args"]) == ("False", "SETTINGS")
    for setting in ("telemetry/enableAnonymousData", "structuredLog/enable", "app/extensions/registryEnabled"):
        assert f"--/{setting}=false" in ast.literal_eval(assigned["SETTINGS"])
