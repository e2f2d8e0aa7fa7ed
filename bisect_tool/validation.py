"""Checking users' data against a type, with errors of one line in the user's terms.

pydantic does the checking. A rule of our own is a validator that raises ValueError, whose text goes on from the
field's name: `ValueError("must be even, not 3")` becomes "size must be even, not 3".
"""

import difflib
from collections.abc import Mapping, Sequence
from dataclasses import fields, is_dataclass
from functools import cache
from types import NoneType, UnionType
from typing import Any, NamedTuple, TypeVar, Union, get_args, get_origin, get_type_hints

from pydantic import ConfigDict, TypeAdapter, ValidationError
from pydantic_core import ErrorDetails

from bisect_tool.errors import InputError

T = TypeVar("T")

# A dataclass's `__pydantic_config__`, so that a misspelt field is refused. The dataclasses inside it inherit this.
ONLY_KNOWN_FIELDS = ConfigDict(extra="forbid")

# Values in messages are cut to this length, since a misplaced value can be a whole section of a file.
_LONGEST_VALUE_SHOWN = 200
# More than any union has members. A file can have thousands of errors, and finding each one's field is slow.
_MOST_ALTERNATIVES = 20

# pydantic's error types for an unknown field. The second is for a key that is not a string, such as YAML's null.
_UNKNOWN_FIELD = ("unexpected_keyword_argument", "invalid_key")
# What a value must be, for each type of error. The braces are filled from the error's context.
_REQUIREMENTS = {
    "string_type": "text",
    "string_unicode": "UTF-8 text",
    "bool_type": "true or false",
    "bool_parsing": "true or false",
    "int_type": "a whole number",
    "int_parsing": "a whole number",
    "int_from_float": "a whole number",
    "float_type": "a number",
    "float_parsing": "a number",
    "path_type": "a path",
    "list_type": "a list",
    "tuple_type": "a list",
    "dict_type": "a mapping",
    "dataclass_type": "a mapping",
    "is_instance_of": "a {class}",
    "literal_error": "{expected}",
    "greater_than": "more than {gt:g}",
    "greater_than_equal": "at least {ge:g}",
    "less_than": "less than {lt:g}",
    "less_than_equal": "at most {le:g}",
    "string_too_short": "of length {min_length} or more",
    "too_short": "of length {min_length} or more",
    "too_long": "of length {max_length} or less",
}


class _Field(NamedTuple):
    """A place in the data, such as `frontends[0].command`, and its type. The whole data has the empty path."""

    path: str
    kind: Any


def validated(kind: type[T], data: object, what: str) -> T:
    """Returns `data` as a `kind`, or raises an `InputError` that starts with `what` and names the first bad field.

    `what` may be empty where a field's name says enough, as it does for a flag.
    """
    adapter: TypeAdapter[T] = _adapter(kind)  # type: ignore[arg-type]
    try:
        return adapter.validate_python(data)
    except ValidationError as failure:
        raise _refusal(kind, failure, data, what) from failure


def validated_json(kind: type[T], text: bytes, what: str) -> T:
    """Like `validated`, but for JSON that a program wrote, so no value is converted to fit its type."""
    adapter: TypeAdapter[T] = _adapter(kind)  # type: ignore[arg-type]
    try:
        return adapter.validate_json(text, strict=True)
    except ValidationError as failure:
        raise _refusal(kind, failure, None, what) from failure


def _refusal(kind: Any, failure: ValidationError, data: object, what: str) -> InputError:
    order = {key: index for index, key in enumerate(data)} if isinstance(data, Mapping) else {}
    errors = sorted(failure.errors(include_url=False), key=lambda error: _priority(error, order))
    return InputError(_message(kind, errors[:_MOST_ALTERNATIVES], what))


def shown(value: object) -> str:
    """Returns the value's `repr`, shortened to fit in a message."""
    text = repr(value)
    if len(text) > _LONGEST_VALUE_SHOWN:
        return f"{text[:_LONGEST_VALUE_SHOWN]}..."
    return text


@cache
def _adapter(kind: Any) -> TypeAdapter[Any]:
    """Cached, because making an adapter takes milliseconds and using one takes microseconds."""
    return TypeAdapter(kind)


def _priority(error: ErrorDetails, order: dict[Any, int]) -> tuple[bool, int]:
    """Unknown fields come first, since a misspelt field is also a missing one. The rest keep the data's order."""
    is_known = error["type"] not in _UNKNOWN_FIELD
    location = error["loc"]
    if location:
        return is_known, order.get(location[0], -1)
    return is_known, -1


def _message(kind: Any, errors: list[ErrorDetails], what: str) -> str:
    """Describes the first of the errors."""
    error = errors[0]
    location = error["loc"]
    if error["type"] in _UNKNOWN_FIELD:
        owner = _field_at(kind, location[:-1])
        name = str(location[-1])[:_LONGEST_VALUE_SHOWN]
        return f"{_subject(owner, what)} has no field {name!r}; {_advice(name, owner.kind)}"
    if error["type"] == "missing" and isinstance(location[-1], str):
        owner = _field_at(kind, location[:-1])
        return f"{_subject(owner, what)} lacks the field {location[-1]!r}"
    if location and location[-1] == "[key]":
        owner = _field_at(kind, location[:-2])
        return f"{_subject(owner, what)} cannot have the key {shown(error['input'])}"

    field = _field_at(kind, location)
    if error["type"] == "value_error":
        return f"{_subject(field, what)} {error['ctx']['error']}"
    # A value that fits no member of a union has an error for each.
    alternatives = [_requirement(other) for other in errors if _field_at(kind, other["loc"]) == field]
    requirement = " or ".join(dict.fromkeys(alternatives))
    return f"{_subject(field, what)} must be {requirement}, not {shown(error['input'])}"


def _subject(field: _Field, what: str) -> str:
    if not field.path:
        return what or f"a {field.kind.__name__.lower()}"
    if not what:
        return field.path
    return f"{what}: {field.path}"


def _advice(unknown: str, kind: Any) -> str:
    if not is_dataclass(kind):
        return "remove it"
    known = [field.name for field in fields(kind)]
    if close := difflib.get_close_matches(unknown, known, n=2):  # `modle` is close to `mode` and to `model`
        return f"did you mean {' or '.join(map(repr, close))}?"
    return f"the fields are {', '.join(known)}"


def _requirement(error: ErrorDetails) -> str:
    if error["type"] in _REQUIREMENTS:
        return _REQUIREMENTS[error["type"]].format_map(error.get("ctx", {}))
    if error["msg"].startswith("Input should be "):
        return error["msg"].removeprefix("Input should be ")
    return f"valid ({error['msg']})"


def _field_at(kind: Any, location: Sequence[str | int]) -> _Field:
    """Follows an error's location through the types. It stops at a union, where pydantic adds names of its own."""
    path = ""
    for step in location:
        inner = _type_inside(kind, step)
        if inner is None:
            break
        kind = _without_none(inner)
        if isinstance(step, int):
            path += f"[{step}]"
        else:
            path += f".{step}"
    return _Field(path.removeprefix("."), kind)


def _type_inside(kind: Any, step: str | int) -> Any:
    """Returns the type of a dataclass's field or of a container's items, or None if `kind` is neither."""
    if is_dataclass(kind):
        return get_type_hints(kind).get(str(step))
    arguments = [argument for argument in get_args(kind) if argument is not Ellipsis]
    if _is_union(kind) or not arguments:
        return None
    return arguments[-1]


def _without_none(kind: Any) -> Any:
    members = [member for member in get_args(kind) if member is not NoneType]
    if _is_union(kind) and len(members) == 1:
        return members[0]
    return kind


def _is_union(kind: Any) -> bool:
    return get_origin(kind) in (Union, UnionType)
