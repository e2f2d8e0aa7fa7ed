"""The rule of torch._dynamo.utils.same, kept here so that a search can hold it still."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import torch


class Judgement(NamedTuple):
    trouble: str | None
    figures: dict[str, float]

    @property
    def margin(self) -> float:
        if self.figures.get("threshold"):
            return self.figures["error"] / self.figures["threshold"]
        return math.inf if self.trouble else 0.0


def leaves(value: Any, path: str = "output") -> Iterator[tuple[str, Any]]:
    if isinstance(value, Mapping):
        items: Any = sorted(value.items(), key=lambda item: str(item[0]))
    elif isinstance(value, (list, tuple)):
        items = enumerate(value)
    elif dataclasses.is_dataclass(value):
        items = ((field.name, getattr(value, field.name)) for field in dataclasses.fields(value))
    elif not isinstance(value, (torch.Tensor, type)) and not callable(value) and getattr(value, "__dict__", None):
        items = ((name, item) for name, item in sorted(vars(value).items()) if not name.startswith("__"))
    else:
        if not callable(value):
            yield path, value
        return
    if path.count("/") < 12:  # objects may refer to themselves
        for key, item in items:
            yield from leaves(item, f"{path}/{key}")


def snapshot(value: Any) -> dict[str, Any]:
    """Flat, and safe from whatever the model later does to its outputs."""
    flat = {}
    for path, leaf in leaves(value):
        if isinstance(leaf, float):
            leaf = torch.tensor(leaf, dtype=torch.float64)
        elif type(leaf).__module__ == "numpy":
            leaf = torch.as_tensor(leaf)
        if isinstance(leaf, torch.Tensor):
            leaf = leaf.detach()
            leaf = leaf.dequantize() if leaf.is_quantized else leaf if leaf.layout == torch.strided else leaf.to_dense()
            leaf = leaf.to("cpu", copy=True)
        flat[path] = leaf
    return flat


def _rmse(first: Any, second: Any) -> float:
    wide = torch.complex128 if first.is_complex() else torch.float64
    return float((first.to(wide) - second.to(wide)).abs().square().mean().sqrt()) if first.numel() else 0.0


def _multiplier(result: Any, tolerance: float) -> float:
    pointwise = result.ndim == 4 and result.shape[-1] == result.shape[-2] == 1
    noisy = result.dtype in (torch.float16, torch.bfloat16) or result.numel() < 1000 or pointwise or tolerance >= 0.02
    return 3.0 if noisy else 2.0


def _odd_values(tensor: Any) -> Any:
    """NaN, +inf and -inf as 1, 2 and 3, and finite values as 0."""
    return tensor.isnan() * 1 + (tensor == math.inf) * 2 + (tensor == -math.inf) * 3


def _judge_floats(eager: Any, result: Any, exact: Any, tolerance: float) -> Judgement:
    if not torch.equal(_odd_values(eager), _odd_values(result)):
        better = exact is not None and torch.allclose(exact.to(result.dtype), result, atol=0.04, rtol=0.04)
        return Judgement(None if better else "NaN or infinity on one side only", {})
    close = torch.allclose(eager.double() if eager.is_floating_point() else eager,
                           result.double() if result.is_floating_point() else result,
                           atol=tolerance, rtol=tolerance, equal_nan=True)  # fmt: skip
    finite = eager.isfinite() if exact is None else eager.isfinite() & exact.isfinite()
    if exact is None:
        first, second = eager[finite].double(), result[finite].double()
        similarity = float(torch.nn.functional.cosine_similarity(first, second, dim=0, eps=1e-6)) if len(first) else 1.0
        return Judgement(None if close or similarity >= 0.99 else "wrong values", {"similarity": similarity})
    error, eager_error = _rmse(exact[finite], result[finite]), _rmse(exact[finite], eager[finite])
    multiplier = _multiplier(result, tolerance)
    figures = {"error": error, "eager_error": eager_error, "multiplier": multiplier, "tolerance": tolerance}
    figures["threshold"] = multiplier * eager_error + tolerance / 10
    return Judgement(None if close or error <= figures["threshold"] else "wrong values", figures)


def _judge_leaf(eager: Any, result: Any, exact: Any, tolerance: float) -> Judgement:
    if not isinstance(eager, torch.Tensor) or not isinstance(result, torch.Tensor):
        plain = eager is None or isinstance(eager, (bool, int, str, bytes, complex, set, frozenset))
        same = type(eager) is type(result) and (not plain or eager == result)
        return Judgement(None if same else "wrong values", {})
    if eager.dtype != result.dtype:
        return Judgement("dtype mismatch", {})
    if eager.shape != result.shape:
        return Judgement("shape mismatch", {})
    if not eager.is_floating_point() and not eager.is_complex():
        return Judgement(None if torch.equal(eager, result) else "wrong values", {})
    usable = isinstance(exact, torch.Tensor) and exact.shape == eager.shape
    return _judge_floats(eager, result, exact if usable else None, tolerance)


def judge(eager: dict[str, Any], result: dict[str, Any], exact: dict[str, Any], tolerance: float) -> Judgement:
    """The worst of the outputs."""
    if eager.keys() != result.keys():
        return Judgement("the outputs differ in structure", {})
    judgements = [_judge_leaf(eager[path], result[path], exact.get(path), tolerance) for path in eager]
    return max(judgements, key=lambda one: (bool(one.trouble), one.margin), default=Judgement(None, {}))
