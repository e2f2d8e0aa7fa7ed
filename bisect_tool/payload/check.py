"""The built-in check. Usage: -m PACKAGE.check CASE.json RESULT.json. A crash is left to print its traceback.

The result holds the fields of an `Outcome`, or else `unusable` with what is wrong with the user's files.
"""

from __future__ import annotations

import gc
import json
import sys
from typing import Any, NamedTuple

import torch

from . import measures, subject
from .compare import Finding, Judgement, judge, snapshot, worst
from .locate import locate
from .quantize import quantized
from .trial import Trial, UnsupportedError, configure, seed_everything

# Rounding may move a quantized value by a step, so int8 is judged against what quantization itself costs.
INT8_TOLERANCE = 1e-2
# A comparison with the user's expected outputs makes no allowance for eager's own error, so these tolerances are looser
# than the usual ones.
EXPECTED_FLOAT32_TOLERANCE = 1e-3
EXPECTED_LOW_PRECISION_TOLERANCE = 0.1


class Trials(NamedTuple):
    """The model under test, and that model before quantization. They are the same unless the dtype is int8."""

    tested: Trial
    unquantized: Trial


class References(NamedTuple):
    """The results of an eager run, and of a float64 run (`exact`) that stands in for exact arithmetic."""

    eager: dict[str, Any]
    exact: dict[str, Any]


def _output_paths(results: dict[str, Any]) -> list[str]:
    """Returns the paths of the model's output tensors, as opposed to its inputs, gradients and buffers."""
    return [path for path, leaf in results.items() if path.startswith("output/output") and torch.is_tensor(leaf)]


def _last_key(path: str) -> str:
    return path.rpartition("/")[2]


def _shapes(values: list[Any]) -> list[tuple[int, ...]]:
    return [tuple(getattr(value, "shape", ())) for value in values]


def _expected_outputs(file: str, eager: dict[str, Any]) -> dict[str, Any]:
    """Maps each output's path to a tensor of the file: by name if the file names every output, or else in order."""
    expected = snapshot(subject.read_tensors(file))
    by_name = {_last_key(path): tensor for path, tensor in expected.items()}
    paths = _output_paths(eager)
    if all(_last_key(path) in by_name for path in paths):
        tensors = [by_name[_last_key(path)] for path in paths]
    else:
        tensors = list(expected.values())

    file_shapes = _shapes(tensors)
    model_shapes = _shapes([eager[path] for path in paths])
    if file_shapes != model_shapes:
        raise subject.UnusableError(f"{file} holds shapes {file_shapes}, but the model gives {model_shapes}")
    return dict(zip(paths, tensors))


def references(trial: Trial, float_trial: Trial) -> References:
    eager = trial.run()
    try:
        exact = float_trial.run(exact=True)
    except Exception as error:
        print(f"no float64 reference ({type(error).__name__}), so cosine similarity decides")
        exact = {}
    if trial.case["expected"]:
        # The user's outputs take the place of the float64 run's.
        exact.update(_expected_outputs(trial.case["expected"], eager))
    return References(eager, exact)


def _expected_tolerance(case: dict[str, Any]) -> float:
    if "tolerance" in case["options"]:
        return float(case["options"]["tolerance"])
    if case["dtype"] == "float32":
        return EXPECTED_FLOAT32_TOLERANCE
    return EXPECTED_LOW_PRECISION_TOLERANCE


def accuracy(trial: Trial, eager: dict[str, Any], exact: dict[str, Any]) -> Finding:
    """Run the model compiled, and compare what it gives with the references."""
    tolerance = trial.tolerance
    if trial.quantized and "tolerance" not in trial.case["options"]:
        tolerance = INT8_TOLERANCE
    result = trial.run(compiled=True)
    finding = worst(eager, result, exact, tolerance)
    if finding.judgement.trouble or not trial.case["expected"]:
        return finding

    # The file replaces the eager reference too, or a bug that eager shares would raise the threshold and pass.
    outputs = {path: result[path] for path in _output_paths(result)}
    wanted = {path: exact[path].to(output.dtype) for path, output in outputs.items()}
    against_file, wrong_path = worst(wanted, outputs, exact, _expected_tolerance(trial.case))
    if against_file.trouble:
        return Finding(Judgement("not the expected outputs", against_file.figures), wrong_path)
    return finding


def trials(case: dict[str, Any]) -> Trials:
    seed_everything(case["seed"])
    model, inputs = subject.load(case)
    if case["reseed"]:
        # build() may fix its own seed, so another seed alone might give the same inputs.
        seed_everything(case["seed"])
        inputs = subject.map_tensors(_shuffled, inputs)
    print(case["loaded_mark"], flush=True)

    plain = Trial(case, model, inputs)
    if case["dtype"] != "int8":
        return Trials(plain, plain)
    int8_model = quantized(model.eval(), inputs.args, inputs.kwargs)
    return Trials(Trial(case, int8_model, inputs, quantized=True), plain)


def _shuffled(tensor: Any) -> Any:
    if not tensor.is_floating_point():
        return tensor
    order = torch.randperm(tensor.numel())
    return tensor.detach().flatten()[order].reshape(tensor.shape)


def _performance(trial: Trial, plain: Trial) -> dict[str, Any]:
    batch_size = subject.batch_size_of(trial.inputs, default=1)
    measure = measures.BY_NAME[trial.case["measure"] or "latency"]
    figure = measure(trial)
    figures = {measure.__name__: figure, "batch_size": batch_size, "threads": torch.get_num_threads()}
    if trial.quantized and measure is measures.latency_ms:
        figures["float32_latency_ms"] = measure(plain)
    return {"verdict": "pass", "figure": figure, "figures": figures}


def check(case: dict[str, Any]) -> dict[str, Any]:
    configure(case)
    if case["scenario"] == "performance":
        return _performance(*trials(case))

    # The modules imported so far hold a million objects, which last as long as the process. Walking them at every full
    # collection, and again at exit, would take a sixth of a small model's check. A timing keeps that cost, as users do.
    gc.freeze()
    trial, plain = trials(case)
    eager, exact = references(trial, plain)
    if judge(eager, trial.run(), exact, trial.tolerance).trouble:
        return {"verdict": "fail", "signature": "eager_two_runs_differ", "symptom": "wrong_result", "in_eager": True}
    if case["locate"]:
        location = locate(lambda: accuracy(trial, eager, exact).judgement.trouble)
        return {"verdict": "pass", "signature": "", "location": location}

    (trouble, figures), path = accuracy(trial, eager, exact)
    if not trouble:
        return {"verdict": "pass", "signature": "", "figures": figures}
    return {
        "verdict": "fail",
        "signature": f"fail_accuracy: {trouble}",
        "figures": figures,
        "symptom": "wrong_result",
        "output": path and path.partition("/")[2],
    }


def main() -> None:
    case_file, result_file = sys.argv[1:]
    with open(case_file, encoding="utf-8") as file:
        case = json.load(file)
    try:
        result = check(case)
    except UnsupportedError as error:
        result = {"verdict": "skip", "signature": str(error), "remedy": "choose other settings or newer ends"}
    except subject.UnusableError as error:
        result = {"unusable": str(error)}
    print(json.dumps(result))
    with open(result_file, "w", encoding="utf-8") as file:
        json.dump(result, file)


if __name__ == "__main__":
    main()
