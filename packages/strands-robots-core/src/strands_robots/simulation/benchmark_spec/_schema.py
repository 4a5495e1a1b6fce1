"""The JSON Schema of a spec file: that of its models, with clauses from the predicates' signatures."""

from __future__ import annotations

import inspect
from typing import Any

from pydantic import TypeAdapter
from pydantic.json_schema import GenerateJsonSchema

from strands_robots.simulation.benchmark_spec._model import BenchmarkSpec
from strands_robots.simulation.predicates import PredicateFactory, built_in_predicates

_CLAUSE = {"$ref": "#/$defs/Clause"}
_NUMBER = {"type": "number"}
_RANGE = {"type": "array", "items": _NUMBER, "minItems": 2, "maxItems": 2}


class _WithoutTitles(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def make_schema() -> dict[str, Any]:
    """See `spec_schema`."""
    schema = BenchmarkSpec.model_json_schema(schema_generator=_WithoutTitles)
    del schema["required"]  # a file has a name of its own
    schema["anyOf"] = [{"required": ["default_robot"]}, {"required": ["extends"]}]
    keys = schema["properties"]
    keys["dense_reward"]["items"] = {"$ref": "#/$defs/Call"}
    lights, _ = keys["lights"]["anyOf"]
    for holder in (keys["objects"], keys["cameras"], lights):
        holder["additionalProperties"] = _removable(holder["additionalProperties"])
    for key in ("success", "failure"):
        keys[key] = _removable(_CLAUSE) | {"description": keys[key]["description"]}
    for key in ("wordings", "stages"):
        keys[key] = _removable(keys[key]) | {"description": keys[key]["description"]}
    keys["vary"]["additionalProperties"] = _removable({"anyOf": [_NUMBER, _RANGE]})
    keys["vary"]["properties"] = {"wording": _removable({"anyOf": [_NUMBER, _RANGE, {"const": "any"}]})}
    stage = schema["$defs"]["StageSpec"]["properties"]
    stage["when"] = _CLAUSE | {"description": stage["when"]["description"]}
    schema["$defs"] |= {"Clause": _clause(), "Call": _call()}
    return {"$schema": _WithoutTitles.schema_dialect} | schema


def _removable(schema: dict[str, Any]) -> dict[str, Any]:
    """In a spec that extends another, a null takes an inherited key out."""
    return {"anyOf": [schema, {"type": "null"}]}


def _clause() -> dict[str, Any]:
    clauses = {"type": "array", "items": _CLAUSE, "minItems": 1}
    return {
        "type": "object",
        "minProperties": 1,
        "if": {"required": ["predicate"]},
        "then": {"$ref": "#/$defs/Call"},
        "else": {
            "properties": {"predicate": {}, "all": clauses, "any": clauses, "not": _CLAUSE},
            "additionalProperties": False,
        },
    }


def _call() -> dict[str, Any]:
    """Any name is allowed, since users register their own predicates."""
    known = dict(sorted(built_in_predicates().items()))
    return {
        "type": "object",
        "required": ["predicate"],
        "properties": {"predicate": {"anyOf": [{"enum": list(known)}, {"type": "string"}]}},
        "allOf": [
            {"if": {"properties": {"predicate": {"const": name}}}, "then": _arguments(factory)}
            for name, factory in known.items()
        ],
    }


def _arguments(factory: PredicateFactory) -> dict[str, Any]:
    parameters = inspect.signature(factory, eval_str=True).parameters
    types = {name: TypeAdapter(parameter.annotation).json_schema() for name, parameter in parameters.items()}
    return {
        "description": inspect.getdoc(factory),
        "properties": {"predicate": {}} | types,
        "required": [name for name, parameter in parameters.items() if parameter.default is parameter.empty],
        "additionalProperties": False,
    }
