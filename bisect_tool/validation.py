"""Checking users' data against a type."""

from typing import TypeVar

from pydantic import TypeAdapter, ValidationError

from bisect_tool.errors import InputError

T = TypeVar("T")


def validated(kind: type[T], data: object, what: str) -> T:
    """`data` as a `kind`. Raises an InputError that starts with `what` and names the first field that is wrong."""
    try:
        return TypeAdapter(kind).validate_python(data)
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError(f"{what}: {'.'.join(map(str, first['loc']))}: {first['msg']}") from error
