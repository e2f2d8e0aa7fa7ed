"""One model under one case's settings: run it in eager, in float64, or compiled."""

from __future__ import annotations

import contextlib
import copy
import importlib
import random
import statistics
import time
from typing import Any

import torch

from .compare import leaves, snapshot
from .subject import map_tensors, tensors_in

WARM_UP_RUNS = 3
TIMED_RUNS = (10, 300)
TIMED_SECONDS = 2.0


class UnsupportedError(Exception):
    """This torch cannot honour a setting of the case."""


def seed_everything(seed: int) -> None:
    random.seed(seed)
    torch.manual_seed(seed)
    with contextlib.suppress(ImportError):
        importlib.import_module("numpy").random.seed(seed)


def configure(case: dict[str, Any]) -> None:
    if case["threads"]:
        torch.set_num_threads(case["threads"])
    if not hasattr(torch, "compile"):
        raise UnsupportedError("this torch has no torch.compile")
    try:
        torch.compile(lambda: None, backend="eager")
    except RuntimeError as error:
        if "Python 3" not in str(error):
            raise
        raise UnsupportedError(f"{error}; give another with --python") from error
    settings = {"fallback_random": True} if case["scenario"] == "accuracy" else {}
    if case["freezing"] is not None or case["dtype"] == "int8":
        settings["freezing"] = case["freezing"] is not False
    if case["wrapper"] == "cpp":
        settings["cpp_wrapper"] = True
    for name, value in {**settings, **case["switches"]}.items():
        owner = importlib.import_module("torch._inductor.config")
        *parents, leaf = name.split(".")
        for parent in parents:
            owner = getattr(owner, parent)
        if hasattr(owner, leaf):
            setattr(owner, leaf, value)
        elif value or name in case["switches"]:
            raise UnsupportedError(f"this torch has no Inductor setting {name}")


class Trial:
    def __init__(self, case: dict[str, Any], model: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        self.case, self.model, self.inputs = case, model, (args, kwargs)
        self.device, self.training = case["device"], case["mode"] == "training"
        self.dtype = getattr(torch, case["dtype"]) if case["dtype"] in ("float16", "bfloat16") else None
        self.quantized = False

    @property
    def tolerance(self) -> float:
        if "tolerance" in self.case["options"]:
            return float(self.case["options"]["tolerance"])
        if self.case["dtype"] == "float32":
            return 1e-3 if self.training and self.device != "cpu" else 1e-4
        return 1e-2 if self.training else 1e-3

    def _autocast(self, exact: bool) -> Any:
        name = self.case["dtype"]
        if exact or not name.startswith("amp"):
            return contextlib.nullcontext()
        bf16 = name == "amp_bf16" or (name == "amp" and self.device == "cpu")
        context = torch.autocast(self.device, dtype=torch.bfloat16 if bf16 else torch.float16)
        if not getattr(context, "_enabled", True):
            raise UnsupportedError(f"this torch has no {name} autocast on {self.device}")
        return context

    def _prepared(self, exact: bool) -> tuple[Any, Any]:
        """Fresh copies, since a model may change itself and its inputs."""
        dtype = torch.float64 if exact else self.dtype
        model = self.model if self.quantized else copy.deepcopy(self.model)
        if isinstance(model, torch.nn.Module) and not self.quantized:
            model = model.to(device=self.device, dtype=dtype).train(self.training)
            if self.case["channels_last"]:
                model = model.to(memory_format=torch.channels_last)
            for module in model.modules() if self.training and self.case["scenario"] == "accuracy" else ():
                if isinstance(module, torch.nn.modules.dropout._DropoutNd):
                    module.eval()  # its masks depend on the dtype, so float64 would be no reference

        def convert(tensor: Any) -> Any:
            moved = tensor.detach().to(self.device, dtype if tensor.is_floating_point() else None)
            if self.case["channels_last"] and moved.ndim == 4:
                moved = moved.contiguous(memory_format=torch.channels_last)
            return moved.requires_grad_(tensor.requires_grad)

        return model, map_tensors(convert, copy.deepcopy(map_tensors(_as_leaf, self.inputs)))

    def _compiled(self, model: Any, inputs: Any) -> Any:
        importlib.import_module("torch._dynamo").reset()
        if self.case["backend"] != "aot_inductor":
            dynamic = {"dynamic": True} if self.case["shape"] == "dynamic" else {}
            if self.case["backend"] not in torch._dynamo.list_backends(exclude_tags=()):
                raise UnsupportedError(f"this torch has no backend {self.case['backend']}")
            return torch.compile(model, backend=self.case["backend"], **dynamic)
        inductor = importlib.import_module("torch._inductor")
        if self.training or self.case["shape"] == "dynamic" or not hasattr(inductor, "aoti_compile_and_package"):
            raise UnsupportedError("the built-in check runs AOTInductor from torch 2.6 on, for static inference")
        return inductor.aoti_load_package(inductor.aoti_compile_and_package(torch.export.export(model, *inputs)))

    def _step(self, function: Any, inputs: Any, exact: bool = False) -> Any:
        with self._autocast(exact):
            output = function(*inputs[0], **inputs[1])
        if self.training:
            parts = [leaf for _, leaf in leaves(output) if isinstance(leaf, torch.Tensor) and leaf.requires_grad]
            if parts:
                torch.stack([(part if exact else part.float()).square().mean() for part in parts]).sum().backward()
        return output

    def run(self, *, compiled: bool = False, exact: bool = False) -> dict[str, Any]:
        """Outputs, inputs as the model left them and, in training, gradients and buffers."""
        model, inputs = self._prepared(exact)
        with torch.set_grad_enabled(self.training):
            with self._autocast(exact):
                function = self._compiled(model, inputs) if compiled else model
            seed_everything(self.case["seed"])
            results = {"output": self._step(function, inputs, exact), "inputs": tensors_in(inputs)}
        if self.training:
            results["input_gradients"] = [tensor.grad for tensor in tensors_in(inputs) if tensor.is_leaf]
        if self.training and isinstance(model, torch.nn.Module):
            results["gradients"] = {
                n: torch.zeros_like(p) if p.grad is None else p.grad for n, p in model.named_parameters()
            }
            results["buffers"] = dict(model.named_buffers())
        return snapshot(results)

    def latency_ms(self) -> float:
        """The median of the compiled model, without compilation or warm-up."""
        model, inputs = self._prepared(exact=False)
        wait = getattr(getattr(torch, self.device, None), "synchronize", lambda: None)
        with torch.set_grad_enabled(self.training):
            with self._autocast(exact=False):
                function = self._compiled(model, inputs)
            times: list[float] = []
            for _ in range(WARM_UP_RUNS):
                self._step(function, inputs)
            while len(times) < TIMED_RUNS[0] or (sum(times) < TIMED_SECONDS and len(times) < TIMED_RUNS[1]):
                wait()
                began = time.perf_counter()
                self._step(function, inputs)
                wait()
                times.append(time.perf_counter() - began)
        return 1000 * statistics.median(times)


def _as_leaf(tensor: Any) -> Any:
    return tensor if tensor.is_leaf else tensor.detach().requires_grad_()
