"""PT2E int8 with the x86 Inductor quantizer, through whichever API this torch has."""

from __future__ import annotations

import importlib
from typing import Any, NamedTuple

import torch

from .trial import UnsupportedError

IN_TORCH = "torch.ao.quantization"
IN_TORCHAO = "torchao.quantization.pt2e"


class _Api(NamedTuple):
    """The modules that have `prepare_pt2e` and `convert_pt2e`, and the x86 quantizer."""

    flow: Any
    x86: Any


def _packages_by_preference() -> list[str]:
    """Returns the packages to try, in order.

    torch's own API is gone in 2.11 and worse than torchao's in 2.10. A current torchao may not work with older torch.
    """
    major, minor = torch.__version__.split(".")[:2]
    if (int(major), int(minor)) >= (2, 10):
        return [IN_TORCHAO, IN_TORCH]
    return [IN_TORCH, IN_TORCHAO]


def _api() -> _Api:
    errors = []
    for package in _packages_by_preference():
        try:
            flow = importlib.import_module(f"{package}.quantize_pt2e")
            x86 = importlib.import_module(f"{package}.quantizer.x86_inductor_quantizer")
        except ImportError as error:
            errors.append(error)
        else:
            return _Api(flow, x86)
    raise errors[0]


def _capture(model: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """Exports the model as a graph. The quantizer finds layers by metadata that only a strict export records."""
    export = getattr(torch, "export", None)
    if hasattr(export, "export_for_training"):  # from 2.5, until plain export took its place
        return torch.export.export_for_training(model, args, kwargs, strict=True).module()
    legacy = getattr(importlib.import_module("torch._export"), "capture_pre_autograd_graph", None)
    if torch.__version__.startswith("2.1."):
        return torch._dynamo.export(model, *args, aten_graph=True, **kwargs)[0]
    if legacy:  # 2.2 to 2.4
        return legacy(model, args, kwargs)
    return torch.export.export(model, args, kwargs, strict=True).module()


def quantized(model: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    flow, x86 = _api()
    quantizer = x86.X86InductorQuantizer()
    quantizer.set_global(x86.get_default_x86_inductor_quantization_config())
    with torch.no_grad():
        prepared = flow.prepare_pt2e(_capture(model, args, kwargs), quantizer)
        prepared(*args, **kwargs)  # calibration
        converted = flow.convert_pt2e(prepared)
    if not any("quantize_per" in str(node.target) for node in converted.graph.nodes):
        raise UnsupportedError("the x86 quantizer found nothing to quantize, so this would not be int8")
    return converted
