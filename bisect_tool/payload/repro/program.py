"""A straight-line program of torch calls, with its input tensors. Any subset of the calls is a program too."""

from __future__ import annotations

import re
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import torch

# In a call's source, {t3} is a tensor, and {n32} is a 32 that Dynamo took for a dynamic size.
_TENSOR = re.compile(r"\{(t\d+)\}")
DYNAMIC_SIZE = re.compile(r"\{n(\d+)\}")
# The name of a result that is no tensor.
NOTHING = "t0"


class Call(NamedTuple):
    # The call's index among all recorded calls.
    number: int
    operator: str
    source: str
    results: tuple[str, ...]
    # True if the call returns a sequence of tensors, even a sequence of one.
    unpacks: bool
    # The tensors that the call changes in place.
    writes: tuple[str, ...]
    layer: str

    @property
    def reads(self) -> list[str]:
        return _TENSOR.findall(self.source)

    @property
    def statement(self) -> str:
        targets = ", ".join(f"{{{name}}}" for name in self.results)
        if self.unpacks and len(self.results) == 1:
            targets = f"({targets},)"
        return f"{targets} = {self.source}" if targets else self.source


class RaisesInEagerError(Exception):
    def __init__(self, call: Call) -> None:
        self.call = call


def with_names(source: str, names: dict[str, str]) -> str:
    return _TENSOR.sub(lambda found: names[found[1]], source)


def copy_of(tensor: Any) -> Any:
    return tensor.detach().clone().requires_grad_(tensor.requires_grad)


@dataclass
class Program:
    has_gradients: bool
    # The name of the autocast dtype, or None if autocast is off.
    autocast: str | None
    calls: list[Call] = field(default_factory=list)
    inputs: dict[str, Any] = field(default_factory=dict)
    # The tensors that do not depend on the model's inputs, and so can be frozen, each with its kind, such as `bias`.
    weights: dict[str, str] = field(default_factory=dict)
    # The tensors that require a gradient.
    differentiable: set[str] = field(default_factory=set)
    # The results needed outside the program, which stay outputs even if a later call reads them.
    kept_results: frozenset[str] = frozenset()
    is_dynamic: bool = False

    @property
    def device(self) -> str:
        """The accelerator that any input is on, or else "cpu". A program on an accelerator may hold CPU scalars too."""
        devices = [tensor.device.type for tensor in self.inputs.values()]
        return next((device for device in devices if device != "cpu"), "cpu")

    @property
    def outputs(self) -> list[str]:
        unread: dict[str, None] = {}
        for call in self.calls:
            for name in set(call.reads) - self.kept_results:
                unread.pop(name, None)
            unread.update(dict.fromkeys(call.results or call.writes))
        return [name for name in unread if name != NOTHING]

    def only(self, numbers: Collection[int]) -> Program:
        """Returns a program of only these calls. Results of the other calls become inputs, with their real values."""
        calls = [call for call in self.calls if call.number in numbers]
        read_by_others = {name for call in self.calls if call.number not in numbers for name in call.reads}
        inputs = self._values_read_by(calls)
        return replace(self, calls=calls, inputs=inputs, kept_results=self.kept_results | read_by_others)

    def _values_read_by(self, calls: list[Call]) -> dict[str, Any]:
        own_results = {name for call in calls for name in call.results}
        chosen = set(calls)
        # A clone is no leaf, so it may be changed in place.
        with torch.enable_grad():
            values = {name: tensor.clone() for name, tensor in self.inputs.items()}
        inputs = {}
        autocast = torch.autocast(self.device, getattr(torch, self.autocast or "bfloat16"), enabled=bool(self.autocast))
        with torch.set_grad_enabled(self.has_gradients), autocast:
            for call in self.calls:
                if call in chosen:
                    # Copy each input at its first use, since a later call may change it in place.
                    wanted = [name for name in call.reads if name not in own_results and name not in inputs]
                    inputs.update({name: copy_of(values[name]) for name in wanted})
                if call == calls[-1]:
                    break
                _run(call, values)
        return inputs


def _run(call: Call, values: dict[str, Any]) -> None:
    statement = DYNAMIC_SIZE.sub(r"\1", _TENSOR.sub(r"\1", call.statement))
    try:
        exec(statement, {"torch": torch, "F": torch.nn.functional}, values)
    except Exception as error:
        raise RaisesInEagerError(call) from error
