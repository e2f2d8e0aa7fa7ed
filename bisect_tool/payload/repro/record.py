"""A backend for torch.compile that runs each graph in eager, and saves the calls that it makes as programs.

Any code that passes a model to `torch.compile` can thus be recorded, with its own inputs, casts and graph breaks.
"""

from __future__ import annotations

import itertools
import os
import re
from collections.abc import Sequence
from typing import Any, Callable

import torch
from torch.overrides import TorchFunctionMode
from torch.utils.weak import WeakIdKeyDictionary

from ..subject import tensors_in
from .program import NOTHING, Call, Program, copy_of
from .source import DynamicSize, UnwritableError, Writer

# check/repro.py sets this environment variable to the folder in which to save the programs.
FOLDER = "BISECT_ACC_PROGRAMS"
# Dynamo's name for a weight that became a graph input, such as `l_self_modules_bn_buffers_running_mean_`.
_WEIGHT_AS_INPUT = re.compile(r"_(parameters|buffers)_")
_KIND_OF_WEIGHT = re.compile(r"(weight|bias|running_mean|running_var)_?$")
_numbers = itertools.count()


def backend(graph: Any, example_inputs: Sequence[Any], **options: Any) -> Callable[..., Any]:
    is_recorded = False

    def run(*inputs: Any) -> Any:
        nonlocal is_recorded
        if is_recorded:
            return graph(*inputs)
        is_recorded = True
        recorder = _Recorder()
        for name, tensor in itertools.chain(graph.named_parameters(), graph.named_buffers()):
            recorder.note_weight(tensor, name)
        with recorder:
            outputs = _Interpreter(graph, recorder).run(*inputs)
        for program in recorder.programs(outputs):
            torch.save(program, os.path.join(os.environ[FOLDER], f"{program.calls[0].number:06}.pt"))
        return outputs

    return run


class _Interpreter(torch.fx.Interpreter):  # type: ignore[misc]
    """Runs the graph, and tells the recorder about layers, weights and dynamic sizes, which only the graph knows."""

    def __init__(self, graph: Any, recorder: _Recorder) -> None:
        super().__init__(graph)
        self._recorder = recorder

    def run_node(self, node: Any) -> Any:
        self._recorder.layer = _layer_of(node)
        value = super().run_node(node)
        if isinstance(node.meta.get("example_value"), torch.SymInt):
            self._recorder.is_dynamic = True
            return DynamicSize(value)
        if node.op == "placeholder" and torch.is_tensor(value):
            if isinstance(value, torch.nn.Parameter) or _WEIGHT_AS_INPUT.search(node.name):
                self._recorder.note_weight(value, node.name)
            else:
                self._recorder.note_activation(value)
        return value


def _layer_of(node: Any) -> str:
    """Returns the name of the node's layer.

    For example, Dynamo's `L['self']._modules['stem']._modules['5']` and `getattr(L['self'].stem, '5')` give `stem.5`.
    """
    stack = list((node.meta.get("nn_module_stack") or {}).values())
    if not stack:
        return ""
    words = [word for word in re.findall(r"\w+", str(stack[-1][0])) if word not in ("getattr", "_modules")]
    return ".".join(words[2:])


def _autocast() -> str | None:
    if not hasattr(torch, "get_autocast_dtype"):  # before 2.4
        is_on = {"cpu": torch.is_autocast_cpu_enabled(), "gpu": torch.is_autocast_enabled()}
        dtypes = [getattr(torch, f"get_autocast_{device}_dtype")() for device in is_on if is_on[device]]
    else:
        devices = filter(torch.is_autocast_enabled, ("cpu", "cuda", "xpu"))
        dtypes = [torch.get_autocast_dtype(device) for device in devices]
    return str(dtypes[0]).rpartition(".")[2] if dtypes else None


def _version(tensor: Any) -> int:
    return 0 if tensor.is_inference() else int(tensor._version)


class _Recorder(TorchFunctionMode):  # type: ignore[misc]
    """Records torch calls. A call that a script could not make is left out, and its results become program inputs."""

    def __init__(self) -> None:
        super().__init__()
        self.layer = ""
        self.is_dynamic = False
        self._programs: list[Program] = []
        # Both are keyed by tensor identity. `_names` holds a tensor's name in the latest program. `_weights` holds its
        # kind of weight, such as `bias`, or None for an activation.
        self._names = WeakIdKeyDictionary()
        self._weights = WeakIdKeyDictionary()
        self._tensor_numbers = itertools.count()

    def note_weight(self, tensor: Any, name: str) -> None:
        kind = _KIND_OF_WEIGHT.search(name)
        self._weights[tensor] = kind[1] if kind else "constant"

    def note_activation(self, tensor: Any) -> None:
        self._weights[tensor] = None

    def programs(self, outputs: Any) -> list[Program]:
        returned = frozenset(self._names.get(tensor) for tensor in tensors_in(outputs))
        for program in self._programs:
            program.kept_results = returned
            program.is_dynamic = self.is_dynamic
        return [program for program in self._programs if program.calls]

    def __torch_function__(
        self, function: Any, types: Any, args: tuple[Any, ...] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        kwargs = kwargs or {}
        program = self._program()
        read = tensors_in([args, kwargs])
        versions = [_version(tensor) for tensor in read]
        try:
            operator, source = Writer(self._name_of).call(function, args, kwargs)
        except UnwritableError:
            operator = source = ""

        returned = function(*args, **kwargs)

        written = [tensor for tensor, version in zip(read, versions) if _version(tensor) != version]
        results = tensors_in(returned)
        self._inherit(read, [*results, *written])
        if source and (results or written):
            writes = tuple(self._name_of(tensor) for tensor in written)
            program.differentiable.update(name for name, one in zip(writes, written) if one.requires_grad)
            unpacks = isinstance(returned, (tuple, list))
            # Each item of a sequence gets a name, since there may be a None among the tensors.
            items = returned if unpacks else results
            names = tuple(self._new_name(item) for item in items) if results else ()
            program.calls.append(Call(next(_numbers), operator, source, names, unpacks, writes, self.layer))
        else:
            for tensor in written:
                self._names.pop(tensor, None)
        return returned

    def _program(self) -> Program:
        """Returns the current program. A new program begins whenever the grad mode or autocast changes."""
        mode = (torch.is_grad_enabled(), _autocast())
        if not self._programs or mode != (self._programs[-1].has_gradients, self._programs[-1].autocast):
            self._programs.append(Program(*mode))
            self._names = WeakIdKeyDictionary()
        return self._programs[-1]

    def _inherit(self, read: list[Any], results: list[Any]) -> None:
        """Marks the results as weights if they were computed from weights alone, and otherwise as activations."""
        words = [self._weights.get(tensor, "constant") for tensor in read]
        for tensor in results:
            self._weights[tensor] = words[0] if words and all(words) else None

    def _name_of(self, tensor: Any) -> str:
        if type(tensor) not in (torch.Tensor, torch.nn.Parameter) or tensor.layout != torch.strided:
            raise UnwritableError
        if tensor not in self._names:
            self._programs[-1].inputs[self._new_name(tensor)] = copy_of(tensor)
        return str(self._names[tensor])

    def _new_name(self, item: Any) -> str:
        if not torch.is_tensor(item):
            return NOTHING
        name = f"t{next(self._tensor_numbers) + 1}"
        self._names[item] = name
        if item.requires_grad:
            self._programs[-1].differentiable.add(name)
        word = self._weights.get(item, "constant")
        if word:
            self._programs[-1].weights[name] = word
        return name
