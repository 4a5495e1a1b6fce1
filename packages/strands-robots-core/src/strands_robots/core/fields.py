"""Typed models for options and files, on pydantic, whose refusals read as those of `checks` do.

Importing pydantic takes as long as importing NumPy, so a model's module is imported where it is first used.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Annotated, Any, ClassVar, Self

import pydantic
from pydantic_core import ErrorDetails, core_schema

from strands_robots.core import checks
from strands_robots.core.errors import ArgumentError

AS_LIST = "[list]"
AS_MAPPING = "[mapping]"
"""The tags of a field that may be either. They are no part of an error's place."""


class _Refused(ValueError):
    """Only pydantic knows the name of the field that it was checking, so the message is worded afterwards."""

    def __init__(self, check: Callable[[str], object]) -> None:
        super().__init__()
        self.check = check


class Check:
    """In a field's `Annotated`: holds it to a function of `checks`. `schema` says the same in JSON Schema's words."""

    def __init__(self, check: Callable[..., Any], *arguments: Any, **schema: Any) -> None:
        self._check = check
        self._arguments = arguments
        self._schema = schema

    def _validate(self, value: object) -> Any:
        try:
            return self._check("", value, *self._arguments)
        except ArgumentError:
            raise _Refused(lambda label: self._check(label, value, *self._arguments)) from None

    def __get_pydantic_core_schema__(self, source: Any, handler: pydantic.GetCoreSchemaHandler) -> Any:
        return core_schema.no_info_before_validator_function(self._validate, handler(source))

    def __get_pydantic_json_schema__(self, schema: Any, handler: pydantic.GetJsonSchemaHandler) -> dict[str, Any]:
        return handler(schema) | self._schema


Flag = Annotated[bool, Check(checks.flag)]
Text = Annotated[str, Check(checks.text)]
Name = Annotated[str, Check(checks.name, minLength=1)]
Number = Annotated[float, Check(checks.number)]
Positive = Annotated[float, Check(checks.positive, exclusiveMinimum=0)]
Count = Annotated[int, Check(checks.integer, minimum=1)]
Frequency = Annotated[float, Check(checks.control_frequency, exclusiveMinimum=0)]


class Model(pydantic.BaseModel):
    """A frozen model that refuses unknown keys, and suggests the nearest."""

    model_config = pydantic.ConfigDict(frozen=True, extra="forbid", arbitrary_types_allowed=True, defer_build=True)

    noun: ClassVar[str]
    """What messages call it."""

    @classmethod
    def parse(cls, given: object) -> Self:
        """Check a mapping. Raises `ArgumentError` for the first value that is wrong, with its place."""
        try:
            return cls.model_validate(given)
        except pydantic.ValidationError as error:
            raise _reworded(error.errors()[0]) from None

    @pydantic.model_validator(mode="before")
    @classmethod
    def _check_whole(cls, given: object) -> dict[str, Any]:
        required = [name for name, field in cls.model_fields.items() if field.is_required()]
        fields = checks.mapping(cls.noun, given, cls.model_fields, required)
        cls.check_together(fields)
        return fields

    @classmethod
    def check_together(cls, fields: dict[str, Any]) -> None:
        """Raise `ArgumentError` for keys that do not go together. Their values are as they were given."""


def _reworded(details: ErrorDetails) -> ArgumentError:
    path = [str(part) for part in details["loc"] if part not in ("[key]", AS_LIST, AS_MAPPING)]
    cause = details.get("ctx", {}).get("error")
    if isinstance(cause, _Refused):
        try:
            cause.check(path.pop())
        except ArgumentError as error:
            cause = error
    if not isinstance(cause, ArgumentError):
        cause = ArgumentError(f"{details['msg']}.")
    return type(cause)(f"{'.'.join(path)}: {cause}") if path else cause
