"""Writes a torch call as readable source. program.py explains the placeholders in braces."""

from __future__ import annotations

import contextlib
import inspect
import math
from typing import Any, Callable

import torch

# The namespaces in which a function is looked up by name, the most familiar first.
_HOMES = {
    "torch": torch,
    "F": torch.nn.functional,
    "torch.linalg": torch.linalg,
    "torch.fft": torch.fft,
    "torch.special": torch.special,
    "torch._C._nn": torch._C._nn,
}
# Operators of other namespaces come with a library that the script may not import.
_OWN_OPERATORS = ("aten.", "prims.", "quantized.", "quantized_decomposed.")
_SIGNS = {
    "add": "+",
    "sub": "-",
    "mul": "*",
    "div": "/",
    "truediv": "/",
    "floordiv": "//",
    "pow": "**",
    "matmul": "@",
    "eq": "==",
    "ne": "!=",
    "lt": "<",
    "le": "<=",
    "gt": ">",
    "ge": ">=",
    "and": "&",
    "or": "|",
}
_REFLECTED_SIGNS = {"__rsub__": "-", "__rdiv__": "/", "__rtruediv__": "/", "__rpow__": "**"}


class UnwritableError(Exception):
    """A script that imports only torch could not make this call."""


class DynamicSize(int):
    pass


class Writer:
    def __init__(self, name_of: Callable[[Any], str]) -> None:
        self._name_of = name_of

    def call(self, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[str, str]:
        """Returns the operator's name and the call's source."""
        name = getattr(function, "__name__", "")
        if name == "__get__":  # a property, such as `mT`
            attribute = function.__self__.__name__
            return attribute, f"{self._value(args[0])}.{attribute}"
        if _is_method(function, name):
            return name.strip("_") if name.startswith("__") else name, self._method(name, args, kwargs)
        dotted_name = _dotted_name(function, name)
        operator = dotted_name.replace("torch.ops.", "") if "torch.ops." in dotted_name else name
        return operator, f"{dotted_name}({self._arguments(args, _without_defaults(function, kwargs))})"

    def _method(self, name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> str:
        tensor = self._value(args[0])
        if name == "__getitem__":
            return f"{tensor}[{self._index(args[1])}]"
        if name == "__setitem__":
            return f"{tensor}[{self._index(args[1])}] = {self._value(args[2])}"
        is_binary = len(args) == 2 and not kwargs
        if is_binary and name in _REFLECTED_SIGNS:
            other = self._value(args[1])
            if other.startswith("-"):  # -2 ** x is -(2 ** x)
                other = f"({other})"
            return f"{other} {_REFLECTED_SIGNS[name]} {tensor}"
        plain_name = name[2:-2] if name.startswith("__") else name
        if is_binary and plain_name in _SIGNS:
            return f"{tensor} {_SIGNS[plain_name]} {self._value(args[1])}"
        return f"{tensor}.{name}({self._arguments(args[1:], kwargs)})"

    def _arguments(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> str:
        keywords = [f"{name}={self._value(value)}" for name, value in kwargs.items()]
        return ", ".join([*map(self._value, args), *keywords])

    def _index(self, index: Any) -> str:
        if not isinstance(index, tuple) or len(index) < 2:
            return self._subscript(index)
        return ", ".join(map(self._subscript, index))

    def _subscript(self, part: Any) -> str:
        if not isinstance(part, slice):
            return self._value(part)
        bounds = (part.start, part.stop) if part.step is None else (part.start, part.stop, part.step)
        return ":".join("" if bound is None else self._value(bound) for bound in bounds)

    def _value(self, value: Any) -> str:
        if isinstance(value, torch.Tensor):
            return f"{{{self._name_of(value)}}}"
        if isinstance(value, list):
            return f"[{self._arguments(tuple(value), {})}]"
        if isinstance(value, tuple):
            comma = "," if len(value) == 1 else ""
            return f"({self._arguments(value, {})}{comma})"
        if isinstance(value, slice):
            return f"slice({self._arguments((value.start, value.stop, value.step), {})})"
        if isinstance(value, DynamicSize) and value > 0:
            return f"{{n{int(value)}}}"
        return literal(value)


def literal(value: Any) -> str:
    if value is Ellipsis:
        return "..."
    if isinstance(value, float):
        return repr(float(value)) if math.isfinite(value) else f'float("{value}")'
    if isinstance(value, (str, torch.device)) and not set(str(value)) & set('{}"\\\n'):
        return f'"{value}"'
    if value is None or isinstance(value, (int, complex, torch.dtype, torch.layout, torch.memory_format)):
        return repr(value)
    raise UnwritableError


def _is_method(function: Any, name: str) -> bool:
    # Some of a tensor's methods are wrappers, which report the function that they wrap.
    owner = getattr(function, "__qualname__", "").partition(".")[0]
    return getattr(torch.Tensor, name, None) is function or owner in ("Tensor", "TensorBase", "_TensorBase")


def _dotted_name(function: Any, name: str) -> str:
    if isinstance(function, (torch._ops.OpOverload, torch._ops.OpOverloadPacket)):
        if not str(function).startswith(_OWN_OPERATORS):
            raise UnwritableError
        return f"torch.ops.{function}"
    # Search by identity, since F.conv2d is torch.conv2d, and the `__name__` of F.logsigmoid is log_sigmoid.
    for known_as, candidate in vars(torch.nn.functional).items():
        if candidate is function and not known_as.startswith("_"):
            return f"F.{known_as}"
    for home, module in _HOMES.items():
        # The `__name__` of torch.linalg.solve is linalg_solve.
        for known_as in (name, name.partition("_")[2]):
            if getattr(module, known_as, None) is function:
                return f"{home}.{known_as}"
    raise UnwritableError


def _without_defaults(function: Any, kwargs: dict[str, Any]) -> dict[str, Any]:
    """Drops keywords that have their default values, since `torch.nn.functional` forwards all of them, given or not."""
    defaults = {}
    with contextlib.suppress(ValueError, TypeError):  # a compiled function has no signature
        defaults = {name: repr(one.default) for name, one in inspect.signature(function).parameters.items()}
    return {
        name: value for name, value in kwargs.items() if torch.is_tensor(value) or defaults.get(name) != repr(value)
    }
