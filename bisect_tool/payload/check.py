"""The built-in check. Usage: -m PACKAGE.check CASE.json RESULT.json. A crash is left to print its traceback."""

from __future__ import annotations

import json
import sys
from typing import Any

import torch

from . import subject
from .compare import Judgement, judge, snapshot
from .quantize import quantized
from .trial import Trial, UnsupportedError, configure, seed_everything

# Rounding may move a quantized value by a step, so int8 is judged against what quantization itself costs.
INT8_TOLERANCE = 1e-2


def _output_paths(results: dict[str, Any]) -> list[str]:
    return [path for path, leaf in results.items() if path.startswith("output/output") and torch.is_tensor(leaf)]


def _with_expected(case: dict[str, Any], eager: dict[str, Any], exact: dict[str, Any]) -> dict[str, Any]:
    """The user's outputs take the place of the float64 run's."""
    expected = list(snapshot(subject.read_tensors(case["expected"])).items())
    paths = _output_paths(eager)
    by_name = {path.rpartition("/")[2]: tensor for path, tensor in expected}
    named = all(path.rpartition("/")[2] in by_name for path in paths)
    tensors = [by_name[path.rpartition("/")[2]] for path in paths] if named else [tensor for _, tensor in expected]
    shapes = [[tuple(getattr(tensor, "shape", ())) for tensor in side] for side in (tensors, map(eager.get, paths))]
    if shapes[0] != shapes[1]:
        raise subject.UnusableError(f"{case['expected']} holds shapes {shapes[0]}, but the model gives {shapes[1]}")
    return {**exact, **dict(zip(paths, tensors))}


def references(trial: Trial, float_trial: Trial) -> tuple[dict[str, Any], dict[str, Any]]:
    """What eager gives, and what it would give without rounding."""
    eager = trial.run()
    try:
        exact = float_trial.run(exact=True)
    except Exception as error:
        print(f"no float64 reference ({type(error).__name__}), so cosine similarity decides")
        exact = {}
    if trial.case["expected"]:
        exact = _with_expected(trial.case, eager, exact)
    return eager, exact


def accuracy(trial: Trial, eager: dict[str, Any], exact: dict[str, Any]) -> Judgement:
    tolerance = INT8_TOLERANCE if trial.quantized and "tolerance" not in trial.case["options"] else trial.tolerance
    result = trial.run(compiled=True)
    judgement = judge(eager, result, exact, tolerance)
    if trial.case["expected"] and not judgement.trouble:
        # Otherwise a fault that eager shares would excuse itself.
        wanted = {path: exact[path].to(result[path].dtype) for path in _output_paths(result)}
        loose = float(trial.case["options"].get("tolerance", 1e-3 if trial.case["dtype"] == "float32" else 0.1))
        against_file = judge(wanted, {path: result[path] for path in wanted}, exact, loose)
        if against_file.trouble:
            return Judgement("not the expected outputs", against_file.figures)
    return judgement


def trials(case: dict[str, Any]) -> tuple[Trial, Trial]:
    """The model under test, and the same before quantization."""
    seed_everything(case["seed"])
    model, args, kwargs = subject.load(case)
    if case["reseed"]:  # build() may fix its own seed
        seed_everything(case["seed"])
        args, kwargs = subject.map_tensors(_shuffled, (args, kwargs))
    print(case["loaded_mark"], flush=True)
    plain = Trial(case, model, args, kwargs)
    if case["dtype"] != "int8":
        return plain, plain
    trial = Trial(case, quantized(model.eval(), args, kwargs), args, kwargs)
    trial.quantized = True
    return trial, plain


def _shuffled(tensor: Any) -> Any:
    if not tensor.is_floating_point():
        return tensor
    return tensor.detach().flatten()[torch.randperm(tensor.numel())].reshape(tensor.shape)


def check(case: dict[str, Any]) -> dict[str, Any]:
    configure(case)
    trial, plain = trials(case)
    if case["scenario"] == "performance":
        batch = next((len(tensor) for tensor in subject.tensors_in(trial.inputs) if tensor.ndim), 1)
        figures = {"latency_ms": trial.latency_ms(), "batch_size": batch, "threads": torch.get_num_threads()}
        if trial.quantized:
            figures["float32_latency_ms"] = plain.latency_ms()
        return {"verdict": "pass", "figure": figures["latency_ms"], "figures": figures}
    eager, exact = references(trial, plain)
    if judge(eager, trial.run(), exact, trial.tolerance).trouble:
        return {"verdict": "fail", "signature": "eager_two_runs_differ"}
    if case["locate"]:
        from .locate import locate

        return {"verdict": "pass", "signature": json.dumps(locate(lambda: not accuracy(trial, eager, exact).trouble))}
    trouble, figures = accuracy(trial, eager, exact)
    return {
        "verdict": "fail" if trouble else "pass",
        "signature": f"fail_accuracy: {trouble}" * bool(trouble),
        "figures": figures,
    }


def main() -> None:
    with open(sys.argv[1], encoding="utf-8") as file:
        case = json.load(file)
    try:
        result = check(case)
    except UnsupportedError as error:
        result = {"verdict": "skip", "signature": str(error), "remedy": "choose other settings or newer ends"}
    except subject.UnusableError as error:
        result = {"unusable": str(error)}
    print(json.dumps(result))
    with open(sys.argv[2], "w", encoding="utf-8") as file:
        json.dump(result, file)


if __name__ == "__main__":
    main()
