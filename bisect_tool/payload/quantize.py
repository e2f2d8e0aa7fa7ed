"""PT2E int8 with the x86 Inductor quantizer, through whichever API this torch has."""

from __future__ import annotations

import importlib
from typing import Any

import torch

from .trial import UnsupportedError

IN_TORCH, IN_TORCHAO = "torch.ao.quantization", "torchao.quantization.pt2e"


def _api() -> tuple[Any, Any]:
    """torch's own is gone in 2.11 and worse in 2.10; before that, today's torchao may not fit."""
    error, moved = None, tuple(map(int, torch.__version__.split(".")[:2])) >= (2, 10)
    for home in (IN_TORCHAO, IN_TORCH) if moved else (IN_TORCH, IN_TORCHAO):
        try:
            flow = importlib.import_module(f"{home}.quantize_pt2e")
            return flow, importlib.import_module(f"{home}.quantizer.x86_inductor_quantizer")
        except ImportError as failure:
            error = error or failure
    raise error or ImportError


def _capture(model: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """Strictly: the quantizer finds layers by metadata that only a strict export records."""
    export = getattr(torch, "export", None)
    if hasattr(export, "export_for_training"):
        return torch.export.export_for_training(model, args, kwargs, strict=True).module()
    legacy = getattr(importlib.import_module("torch._export"), "capture_pre_autograd_graph", None)
    if legacy and not torch.__version__.startswith("2.1."):
        return legacy(model, args, kwargs)
    if torch.__version__.startswith("2.1."):
        return torch._dynamo.export(model, *args, aten_graph=True, **kwargs)[0]
    return torch.export.export(model, args, kwargs, strict=True).module()


def quantized(model: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    flow, x86 = _api()
    quantizer = x86.X86InductorQuantizer()
    quantizer.set_global(x86.get_default_x86_inductor_quantization_config())
    with torch.no_grad():
        prepared = flow.prepare_pt2e(_capture(model, args, kwargs), quantizer)
        prepared(*args, **kwargs)
        converted = flow.convert_pt2e(prepared)
    if not any("quantize_per" in str(node.target) for node in converted.graph.nodes):
        raise UnsupportedError("the x86 quantizer found nothing to quantize, so this would not be int8")
    return converted
