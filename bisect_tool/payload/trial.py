"""One model under one case's settings: run it in eager, in float64, or compiled."""

from __future__ import annotations

import contextlib
import copy
import functools
import importlib
import inspect
import random
from typing import Any, Callable, Iterator

import torch

from .compare import leaves, snapshot
from .subject import Inputs, map_tensors, tensors_in

# The defaults of PyTorch's benchmark runner. The first three are TorchBench's, and the last is what the other suites
# use in training.
FLOAT32_TOLERANCE = 1e-4
FLOAT32_GPU_TRAINING_TOLERANCE = 1e-3
LOW_PRECISION_TOLERANCE = 1e-3
LOW_PRECISION_TRAINING_TOLERANCE = 1e-2


class UnsupportedError(Exception):
    """This torch cannot honour a setting of the case."""


def seed_everything(seed: int) -> None:
    random.seed(seed)
    torch.manual_seed(seed)
    with contextlib.suppress(ImportError):
        importlib.import_module("numpy").random.seed(seed)


def _require_compile() -> None:
    if not hasattr(torch, "compile"):
        raise UnsupportedError("this torch has no torch.compile")
    try:
        torch.compile(lambda: None, backend="eager")
    except RuntimeError as error:
        # Such as "Python 3.11+ not yet supported for torch.compile"
        if "Python 3" not in str(error):
            raise
        raise UnsupportedError(f"{error}; give another with --python") from error


def _inductor_settings(case: dict[str, Any]) -> dict[str, Any]:
    settings = dict(case["device_settings"]["inductor"])
    if case["scenario"] == "accuracy":
        settings["fallback_random"] = True  # so that compiled code draws the same random numbers as eager
    if case["freezing"] is not None:
        settings["freezing"] = case["freezing"]
    elif case["dtype"] == "int8":
        settings["freezing"] = True
    if case["wrapper"] == "cpp":
        settings["cpp_wrapper"] = True
    return {**settings, **case["switches"]}


def _owner_and_leaf(module: Any, name: str) -> tuple[Any, str]:
    """Splits a dotted name: `cuda.matmul.allow_tf32` gives the object `module.cuda.matmul` and "allow_tf32"."""
    *parents, leaf = name.split(".")
    return functools.reduce(getattr, parents, module), leaf


def _backends() -> list[str]:
    """Returns the names of Dynamo's backends, including the debug backends that torch hides from 2.0 on."""
    listing = importlib.import_module("torch._dynamo").list_backends
    return list(listing(exclude_tags=()) if inspect.signature(listing).parameters else listing())


def configure(case: dict[str, Any]) -> None:
    if case["threads"]:
        torch.set_num_threads(case["threads"])
    _require_compile()
    for name, value in case["device_settings"]["backends"].items():
        setattr(*_owner_and_leaf(torch.backends, name), value)
    for name, value in _inductor_settings(case).items():
        owner, leaf = _owner_and_leaf(importlib.import_module("torch._inductor.config"), name)
        if hasattr(owner, leaf):
            setattr(owner, leaf, value)
        elif value or name in case["switches"]:
            # A setting that this torch lacks is already off, but a workaround switch that changed nothing must not
            # count as tried.
            raise UnsupportedError(f"this torch has no Inductor setting {name}")


class Trial:
    """Runs one model under one case's settings. In the methods, `exact=True` selects the float64 reference run."""

    def __init__(self, case: dict[str, Any], model: Any, inputs: Inputs, *, quantized: bool = False) -> None:
        self.case = case
        self.model = model
        self.inputs = inputs
        self.quantized = quantized
        self.device = case["device"]
        self.training = case["mode"] == "training"
        # What the model and its inputs are cast to. None leaves them as they are.
        self.dtype = None
        if case["dtype"] in ("float16", "bfloat16"):
            self.dtype = getattr(torch, case["dtype"])

    @property
    def tolerance(self) -> float:
        if "tolerance" in self.case["options"]:
            return float(self.case["options"]["tolerance"])
        if self.case["dtype"] == "float32":
            if self.training and self.device != "cpu":
                return FLOAT32_GPU_TRAINING_TOLERANCE
            return FLOAT32_TOLERANCE
        if self.training:
            return LOW_PRECISION_TRAINING_TOLERANCE
        return LOW_PRECISION_TOLERANCE

    def _autocast(self, exact: bool) -> Any:
        name = self.case["dtype"]
        if exact or not name.startswith("amp"):
            return contextlib.nullcontext()
        dtype = torch.float16
        if name == "amp_bf16" or (name == "amp" and self.device == "cpu"):
            dtype = torch.bfloat16
        context = torch.autocast(self.device, dtype=dtype)
        # Given a dtype that the device lacks, autocast only warns and turns itself off.
        if not getattr(context, "_enabled", True):
            raise UnsupportedError(f"this torch has no {name} autocast on {self.device}")
        return context

    def _fresh_model(self, dtype: Any) -> Any:
        if self.quantized:
            return self.model
        model = copy.deepcopy(self.model)
        if not isinstance(model, torch.nn.Module):
            return model
        model = model.to(device=self.device, dtype=dtype).train(self.training)
        if self.case["channels_last"]:
            model = model.to(memory_format=torch.channels_last)
        if self.training and self.case["scenario"] == "accuracy":
            _turn_off_dropout(model)
        return model

    def _fresh_inputs(self, dtype: Any) -> Any:
        def convert(tensor: Any) -> Any:
            wanted_dtype = dtype if tensor.is_floating_point() else None
            moved = tensor.detach().to(self.device, wanted_dtype)
            if self.case["channels_last"] and moved.ndim == 4:
                moved = moved.contiguous(memory_format=torch.channels_last)
            return moved.requires_grad_(tensor.requires_grad)

        copies = copy.deepcopy(map_tensors(_as_leaf, self.inputs))
        return map_tensors(convert, copies)

    def _prepared(self, exact: bool) -> tuple[Any, Inputs]:
        """Returns fresh copies of the model and its inputs, since a run may change both."""
        dtype = torch.float64 if exact else self.dtype
        return self._fresh_model(dtype), self._fresh_inputs(dtype)

    def _compiled(self, model: Any, inputs: Inputs) -> Any:
        importlib.import_module("torch._dynamo").reset()
        backend = self.case["backend"]
        if backend == "aot_inductor":
            return self._compiled_ahead_of_time(model, inputs)
        if backend not in _backends():
            raise UnsupportedError(f"this torch has no backend {backend}")
        settings: dict[str, Any] = {"backend": backend}
        if self.case["shape"] == "dynamic":
            settings["dynamic"] = True
        if self.case["max_autotune"] and backend == "inductor":
            settings["mode"] = "max-autotune"
        return torch.compile(model, **settings)

    def _compiled_ahead_of_time(self, model: Any, inputs: Inputs) -> Any:
        inductor = importlib.import_module("torch._inductor")
        if self.training or self.case["shape"] == "dynamic" or not hasattr(inductor, "aoti_compile_and_package"):
            raise UnsupportedError("the built-in check runs AOTInductor from torch 2.6 on, for static inference")
        program = torch.export.export(model, inputs.args, inputs.kwargs)
        package = inductor.aoti_compile_and_package(program)
        return inductor.aoti_load_package(package)

    def _step(self, model: Any, function: Any, inputs: Inputs, exact: bool = False) -> Any:
        """Calls `function` once and, in training, runs a backward pass from the mean square of each output."""
        if self.training:
            _clear_gradients(model, inputs)
        with self._autocast(exact):
            output = function(*inputs.args, **inputs.kwargs)
        if not self.training:
            return output
        parts = [leaf for _, leaf in leaves(output) if isinstance(leaf, torch.Tensor) and leaf.requires_grad]
        if not exact:
            parts = [part.float() for part in parts]
        if parts:
            losses = [part.square().mean() for part in parts]
            torch.stack(losses).sum().backward()
        return output

    def run(self, *, compiled: bool = False, exact: bool = False) -> dict[str, Any]:
        """Returns a snapshot of the outputs, the inputs after the run and, in training, the gradients and buffers."""
        model, inputs = self._prepared(exact)
        with torch.set_grad_enabled(self.training):
            function = model
            if compiled:
                with self._autocast(exact):
                    function = self._compiled(model, inputs)
            seed_everything(self.case["seed"])
            # A CUDA graph is replayed only from the second call on.
            for _ in range(2 if self.case["device_settings"]["inductor"].get("triton.cudagraphs") else 1):
                output = self._step(model, function, inputs, exact)
        results = {"output": output, "inputs": tensors_in(inputs)}
        if self.training:
            results["input_gradients"] = [tensor.grad for tensor in tensors_in(inputs) if tensor.is_leaf]
        if self.training and isinstance(model, torch.nn.Module):
            results["gradients"] = {name: _gradient(parameter) for name, parameter in model.named_parameters()}
            results["buffers"] = dict(model.named_buffers())
        return snapshot(results)

    @contextlib.contextmanager
    def stepping(self) -> Iterator[Callable[[], None]]:
        """Yields a function that runs one whole step of the compiled model, and waits for the device."""
        model, inputs = self._prepared(exact=False)
        with torch.set_grad_enabled(self.training):
            with self._autocast(exact=False):
                function = self._compiled(model, inputs)

            def step() -> None:
                self._step(model, function, inputs)
                # Kernels run after their call has returned.
                if hasattr(self.device_module, "synchronize"):
                    self.device_module.synchronize()

            yield step

    @property
    def device_module(self) -> Any:
        return getattr(torch, self.device, None)


def _clear_gradients(model: Any, inputs: Inputs) -> None:
    """Clears gradients as a training loop does, or each step would add to the last step's gradients and hold both."""
    parameters = list(model.parameters()) if isinstance(model, torch.nn.Module) else []
    for tensor in [*parameters, *tensors_in(inputs)]:
        if tensor.is_leaf:
            tensor.grad = None


def _turn_off_dropout(model: Any) -> None:
    """Turns off dropout, whose masks depend on the dtype and would make the float64 run useless as a reference."""
    for module in model.modules():
        if isinstance(module, torch.nn.modules.dropout._DropoutNd):
            module.eval()


def _gradient(parameter: Any) -> Any:
    """Returns the gradient, or zeros if there is none, so that an absent gradient and a zero one compare equal."""
    if parameter.grad is None:
        return torch.zeros_like(parameter)
    return parameter.grad


def _as_leaf(tensor: Any) -> Any:
    """Returns the tensor as a leaf of the autograd graph, since only a leaf can be deep-copied."""
    if tensor.is_leaf:
        return tensor
    return tensor.detach().requires_grad_()
