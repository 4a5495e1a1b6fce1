"""The JSON Schema that editors get agrees with the loader."""

import json

import pytest
from jsonschema import Draft202012Validator
from ruamel.yaml import YAML

from helpers import ROOT, command
from strands_robots.simulation import DeclarativeBenchmark, StrandsRobotsError
from strands_robots.simulation.benchmark_spec import spec_schema

SPECS = sorted([*ROOT.glob("packages/*/src/**/specs/*.yaml"), *ROOT.glob("tests/released/*/*.yaml")])
LIFTED = {"predicate": "body_above_z", "body": "cube", "z": 0.1}


def test_the_command_prints_a_valid_schema():
    schema = json.loads(command("schema").stdout)
    Draft202012Validator.check_schema(schema)
    assert schema == spec_schema()


@pytest.mark.parametrize("path", SPECS, ids=lambda path: path.name)
def test_it_accepts_the_shipped_and_the_released_specs(path):
    Draft202012Validator(spec_schema()).validate(YAML(typ="safe").load(path))


@pytest.mark.parametrize(
    "mistake",
    [
        {"max_step": 10},
        {"max_steps": "ten"},
        {"terrain": "ice"},
        {"start": {"keyfram": "home"}},
        {"start": {"joints": {"elbow": "up"}}},
        {"objects": {"cube": {"shape": "cone"}}},
        {"objects": {"cube": {"position": [0, 0]}}},
        {"objects": {"cube": {"randomize": {"x": [0]}}}},
        {"cameras": {"front": {"relative_to": "table"}}},
        {"success": {"every": [LIFTED]}},
        {"success": {"all": []}},
        {"success": {"not": LIFTED | {"height": 1}}},
        {"failure": {"any": [{"predicate": "body_above_z", "body": "cube"}]}},
        {"dense_reward": [{"predicate": "constant", "value": "one"}]},
    ],
    ids=json.dumps,
)
def test_it_refuses_what_the_loader_refuses(mistake):
    sound = {"name": "t", "default_robot": "demo_arm", "success": LIFTED}
    validator = Draft202012Validator(spec_schema())
    assert validator.is_valid(sound)
    assert not validator.is_valid(sound | mistake)
    with pytest.raises(StrandsRobotsError):
        DeclarativeBenchmark.from_dict(sound | mistake)
