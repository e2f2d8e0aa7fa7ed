"""A copy of the rule in `torch._dynamo.utils.same`, so that the rule is the same at every commit tested."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import torch

# Objects may refer to themselves, so outputs are only followed this far down.
DEEPEST_NESTING = 12

# The constants below come from `same`. The compiled error may be `MULTIPLIER` times eager's error, or
# `NOISY_MULTIPLIER` times where the error is noisy.
MULTIPLIER = 2.0
NOISY_MULTIPLIER = 3.0
SMALL_TENSOR = 1000
LOOSE_TOLERANCE = 0.02
# If eager and the result differ in NaNs or infinities, the result still passes when this close to the float64 run.
NON_FINITE_TOLERANCE = 0.04
# Without a float64 reference, cosine similarity decides.
LEAST_SIMILARITY = 0.99
SIMILARITY_EPSILON = 1e-6


class Judgement(NamedTuple):
    trouble: str | None
    figures: dict[str, float]

    @property
    def margin(self) -> float:
        """The error divided by its threshold. Infinite for a mismatch without a threshold, such as a wrong shape."""
        if self.figures.get("threshold"):
            return self.figures["error"] / self.figures["threshold"]
        if self.trouble:
            return math.inf
        return 0.0


def _children(value: Any) -> Iterable[tuple[Any, Any]] | None:
    """Returns the keys and items of a container or a plain object, or None for anything else."""
    if isinstance(value, Mapping):
        return sorted(value.items(), key=lambda item: str(item[0]))
    if isinstance(value, (list, tuple)):
        return enumerate(value)
    if dataclasses.is_dataclass(value):
        return ((field.name, getattr(value, field.name)) for field in dataclasses.fields(value))
    if isinstance(value, torch.Tensor) or callable(value) or not getattr(value, "__dict__", None):
        return None
    return [(name, item) for name, item in sorted(vars(value).items()) if not name.startswith("__")]


def leaves(value: Any, path: str = "output") -> Iterator[tuple[str, Any]]:
    """Yields each leaf of a nested value with its path, such as `output/logits/0`. Skips functions and classes."""
    children = _children(value)
    if children is None:
        if not callable(value):
            yield path, value
    elif path.count("/") < DEEPEST_NESTING:
        for key, child in children:
            yield from leaves(child, f"{path}/{key}")


def snapshot(value: Any) -> dict[str, Any]:
    """Returns the leaves by path, copied so that the model cannot change them later."""
    flat = {}
    for path, leaf in leaves(value):
        if isinstance(leaf, float):
            leaf = torch.tensor(leaf, dtype=torch.float64)
        elif type(leaf).__module__ == "numpy":
            leaf = torch.as_tensor(leaf)
        if isinstance(leaf, torch.Tensor):
            leaf = leaf.detach()
            if leaf.is_quantized:
                leaf = leaf.dequantize()
            elif leaf.layout != torch.strided:
                leaf = leaf.to_dense()
            leaf = leaf.to("cpu", copy=True)
        flat[path] = leaf
    return flat


def _widened(tensor: Any) -> Any:
    if tensor.is_complex():
        return tensor
    return tensor.double()


def _rmse(first: Any, second: Any) -> float:
    if not first.numel():
        return 0.0
    wide = torch.complex128 if first.is_complex() else torch.float64
    difference = first.to(wide) - second.to(wide)
    return float(difference.abs().square().mean().sqrt())


def _similarity(first: Any, second: Any) -> float:
    if not first.numel():
        return 1.0
    if first.is_complex():  # a cast would drop the imaginary parts
        first, second = (torch.cat([tensor.real, tensor.imag]) for tensor in (first, second))
    return float(torch.nn.functional.cosine_similarity(first.double(), second.double(), dim=0, eps=SIMILARITY_EPSILON))


def _multiplier(result: Any, tolerance: float) -> float:
    low_precision = result.dtype in (torch.float16, torch.bfloat16)
    small = result.numel() < SMALL_TENSOR
    one_by_one_kernel = result.ndim == 4 and result.shape[-1] == result.shape[-2] == 1
    if low_precision or small or one_by_one_kernel or tolerance >= LOOSE_TOLERANCE:
        return NOISY_MULTIPLIER
    return MULTIPLIER


def _same_non_finite(first: Any, second: Any) -> bool:
    """Whether both have NaN, +inf and -inf in the same places."""
    return bool(
        torch.equal(first.isnan(), second.isnan())
        and torch.equal(first == math.inf, second == math.inf)
        and torch.equal(first == -math.inf, second == -math.inf)
    )


def _overflows(eager: Any, exact: Any) -> bool:
    return bool(exact.isfinite().all() and eager.isinf().any())


def _values_judgement(agree: bool, figures: dict[str, float]) -> Judgement:
    if agree:
        return Judgement(None, figures)
    return Judgement("wrong values", figures)


def _judge_floats(eager: Any, result: Any, exact: Any, tolerance: float) -> Judgement:
    if not _same_non_finite(eager, result):
        if exact is not None and _overflows(eager, exact) and not (eager.isnan().any() or result.isnan().any()):
            return Judgement(None, {})  # eager's error is infinite, and `same` allows a multiple of it
        limit = NON_FINITE_TOLERANCE
        if exact is not None and torch.allclose(exact.to(result.dtype), result, atol=limit, rtol=limit):
            return Judgement(None, {})
        return Judgement("NaN or infinity on one side only", {})

    close = torch.allclose(_widened(eager), _widened(result), atol=tolerance, rtol=tolerance, equal_nan=True)
    if exact is None:
        finite = eager.isfinite()
        similarity = _similarity(eager[finite], result[finite])
        return _values_judgement(close or similarity >= LEAST_SIMILARITY, {"similarity": similarity})

    finite = eager.isfinite() & exact.isfinite()
    error = _rmse(exact[finite], result[finite])
    eager_error = _rmse(exact[finite], eager[finite])
    multiplier = _multiplier(result, tolerance)
    threshold = multiplier * eager_error + tolerance / 10
    figures = {
        "error": error,
        "eager_error": eager_error,
        "multiplier": multiplier,
        "tolerance": tolerance,
        "threshold": threshold,
    }
    return _values_judgement(close or error <= threshold, figures)


def _same_non_tensor(eager: Any, result: Any) -> bool:
    if type(eager) is not type(result):
        return False
    if isinstance(eager, (bool, int, str, bytes, complex, set, frozenset)):
        return bool(eager == result)
    # Other objects may compare by identity, so their type has to suffice.
    return True


def _judge_leaf(eager: Any, result: Any, exact: Any, tolerance: float) -> Judgement:
    if not isinstance(eager, torch.Tensor) or not isinstance(result, torch.Tensor):
        return _values_judgement(_same_non_tensor(eager, result), {})
    if eager.dtype != result.dtype:
        return Judgement("dtype mismatch", {})
    if eager.shape != result.shape:
        return Judgement("shape mismatch", {})
    if not eager.is_floating_point() and not eager.is_complex():
        return _values_judgement(torch.equal(eager, result), {})
    if not isinstance(exact, torch.Tensor) or exact.shape != eager.shape:
        exact = None
    return _judge_floats(eager, result, exact, tolerance)


class Finding(NamedTuple):
    judgement: Judgement
    # The path of the output that decided it.
    path: str | None = None


def worst(eager: dict[str, Any], result: dict[str, Any], exact: dict[str, Any], tolerance: float) -> Finding:
    """Compare the snapshots of an eager, a compiled and a float64 run. The worst of the outputs decides."""
    if eager.keys() != result.keys():
        return Finding(Judgement("the outputs differ in structure", {}))
    findings = [Finding(_judge_leaf(eager[path], result[path], exact.get(path), tolerance), path) for path in eager]
    failures = [finding for finding in findings if finding.judgement.trouble]
    return max(failures or findings, key=lambda finding: finding.judgement.margin, default=Finding(Judgement(None, {})))


def judge(eager: dict[str, Any], result: dict[str, Any], exact: dict[str, Any], tolerance: float) -> Judgement:
    return worst(eager, result, exact, tolerance).judgement
