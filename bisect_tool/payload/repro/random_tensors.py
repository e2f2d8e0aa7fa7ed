"""An expression for a random tensor that resembles a real one."""

from __future__ import annotations

from typing import Any

import torch

from .source import literal

_NEGLIGIBLE = 1e-4


def lookalike(tensor: Any) -> str | None:
    """Returns an expression for a similar random tensor, or None if there is none, as for a mask with infinities."""
    if tensor.is_complex() or tensor.is_quantized or not tensor.isfinite().all():
        return None
    # Generate the tensor with its dimensions in memory order and permute it back, so that it gets the same strides.
    order = list(range(tensor.ndim))
    if not tensor.is_contiguous():
        order.sort(key=lambda dim: -tensor.stride(dim))
    values = tensor.detach().permute(order)
    steps = ""
    if order != sorted(order):
        steps += f".permute({', '.join(str(order.index(dim)) for dim in sorted(order))})"

    source, dtype = _drawn(values)
    casts = [literal(tensor.device.type)] if tensor.device.type != "cpu" else []
    if tensor.dtype != dtype:
        casts.append(literal(tensor.dtype))
    if casts:
        steps += f".to({', '.join(casts)})"
    return with_steps(source, steps)


def with_steps(source: str, steps: str) -> str:
    """Returns `source` with the method calls `steps` appended, in parentheses if they are needed."""
    depth = 0
    for character in source if steps else "":
        depth += (character == "(") - (character == ")")
        if character == " " and depth == 0:
            return f"({source}){steps}"
    return source + steps


def _drawn(values: Any) -> tuple[str, Any]:
    """Returns an expression for random values like `values`, and the dtype that the expression gives."""
    shape = str(tuple(values.shape))
    sizes = ", ".join(map(str, values.shape)) or "()"
    if not values.numel():
        return f"torch.zeros({sizes})", torch.float32
    low, high = values.min().item(), values.max().item()
    if low == high:
        source = {0: f"torch.zeros({sizes})", 1: f"torch.ones({sizes})"}.get(low)
        if source:
            return source, torch.float32
        return f"torch.full({shape}, {literal(low)}, dtype={values.dtype})", values.dtype
    if values.dtype == torch.bool:
        return f"torch.rand({sizes}) < {_rounded(values.double().mean())}", torch.bool
    if not values.is_floating_point():
        return f"torch.randint({low}, {high + 1}, {shape})", torch.int64
    # A variance, or what goes into a logarithm, has to keep its sign.
    if low >= 0:
        return _scaled(f"torch.rand({sizes})", high - low, low if low > _NEGLIGIBLE * high else 0), torch.float32
    spread, mean = values.double().std().item(), values.double().mean().item()
    return _scaled(f"torch.randn({sizes})", spread, mean if abs(mean) > spread / 2 else 0), torch.float32


def _scaled(source: str, scale: float, shift: float) -> str:
    if _rounded(scale) != "1":
        source = f"{_rounded(scale)} * {source}"
    if shift:
        source += f" {'+' if shift > 0 else '-'} {_rounded(abs(shift))}"
    return source


def _rounded(number: float) -> str:
    return f"{float(f'{number:.2g}'):g}"
