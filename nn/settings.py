"""Frozen settings that pydantic checks, with messages that name the keyword."""

import dataclasses
import functools
import math
import typing
from collections.abc import Mapping
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, TypeAdapter, ValidationError

Words = Annotated[tuple[str, ...], BeforeValidator(lambda x: (x,) if isinstance(x, str) else x)]
"""Several strings, or one."""

_EXPECTED = {
    "bool_type": "true or false",
    "int_type": "a whole number",
    "float_type": "a number",
    "string_type": "text",
    "tuple_type": "a list",
    "dict_type": "a table",
    "literal_error": "one of {expected}",
    "greater_than": "above {gt:,.12g}",
    "greater_than_equal": "at least {ge:,.15g}",
    "less_than_equal": "at most {le:,.15g}",
    "too_short": "a list of at least {min_length}",
    "too_long": "a list of at most {max_length}",
}


def between(least: float, most: float) -> Any:
    """Limit a number, in an ``Annotated`` type."""
    return Field(ge=least, le=most)


@dataclasses.dataclass(frozen=True)
class Settings:
    """A dataclass whose values must have their declared types: ``"3"`` and True are no integers.

    NumPy's numbers become Python's and lists become tuples, so JSON can hold the settings.
    """

    def __post_init__(self) -> None:
        cls: Any = type(self)
        for name, adapter in _adapters(cls).items():
            value = _plain(getattr(self, name))
            try:
                object.__setattr__(self, name, adapter.validate_python(value, strict=True))
            except ValidationError as error:
                raise ValueError(_explained(name, value, error)) from None

    @classmethod
    def from_dict(cls, table: Mapping[str, Any] | Self) -> Self:
        """Build the settings from a table, refusing unknown keys."""
        if isinstance(table, cls):
            return table
        if not isinstance(table, Mapping):
            raise ValueError(f"The settings must be a table, not {table!r}.")
        check_keys(table, [field.name for field in dataclasses.fields(cls)])
        return cls(**table)

    def replace(self, changes: Mapping[str, Any]) -> Self:
        """Return a copy with `changes`, refusing unknown keys."""
        return self.from_dict({**vars(self), **changes})


def check_keys(table: Mapping[str, Any], known: list[str]) -> None:
    """Raise ValueError if `table` has a key that is not `known`."""
    unknown = [key for key in table if key not in known]
    if unknown:
        raise ValueError(f"Unknown setting {unknown[0]!r}; choose from {', '.join(known)}.")


@functools.cache
def _adapters(cls: Any) -> dict[str, TypeAdapter[Any]]:
    hints = typing.get_type_hints(cls, include_extras=True)
    return {field.name: TypeAdapter(hints[field.name]) for field in dataclasses.fields(cls)}


def _plain(value: Any) -> Any:
    if hasattr(value, "tolist"):
        value = value.tolist()
    return tuple(map(_plain, value)) if isinstance(value, list | tuple) else value


def _explained(name: str, value: Any, error: ValidationError) -> str:
    # Of a union's complaints, the most telling is that of the member which fitted best.
    fault = max(error.errors(), key=lambda e: (not e["type"].endswith("_type"), len(e["loc"])))
    context = fault.get("ctx", {})
    if fault["type"] == "value_error":
        return f"In [{name}]: {context['error']}"
    if isinstance(value, float) and math.isnan(value):
        return f"`{name}` is nan, but must be a number."
    expected = _EXPECTED.get(fault["type"], "valid").format(**context)
    subject = "each entry " if any(isinstance(step, int) for step in fault["loc"]) else ""
    return f"`{name}` is {value!r:.200}, but {subject}must be {expected}."
