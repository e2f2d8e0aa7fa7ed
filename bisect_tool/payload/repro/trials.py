"""Runs drafts under the case's accuracy rule, in a separate process, since a draft may crash it."""

from __future__ import annotations

import math
import multiprocessing
import os
import signal
import tempfile
import time
from pathlib import Path
from typing import Any, NamedTuple

import torch

from ..compare import judge, snapshot
from .script import TENSORS, Comparison, Draft, Script, Setting

# The script's tolerance is raised to about this multiple of eager's largest error, unless that would hide the bug.
_ROOM_FOR_ROUNDING = 10


class OutOfTimeError(Exception):
    pass


class Verdict(NamedTuple):
    """`margin` is the error divided by its threshold. `crash` is the type of an exception, or a signal's name."""

    margin: float = 0.0
    comparison: Comparison | None = None
    crash: str = ""
    in_eager: bool = False

    @property
    def words(self) -> str:
        if self.comparison:
            return f"{self.comparison.result} is wrong, at {self.margin:.3g} times the threshold"
        return self.crash or "passes"


def write(script: Script, text: str, path: Path) -> None:
    path.write_text(text, encoding="utf-8")
    if script.tensors:
        torch.save(script.tensors, path.with_name(TENSORS))


class Trials:
    """Runs drafts in a worker process, which is reused because its first compile takes several times as long."""

    def __init__(self, tolerance: float) -> None:
        self._tolerance = tolerance
        self._settings: list[Setting] | None = None
        self._process: Any = None
        self._pipe: Any = None

    def run(self, draft: Draft, deadline: float) -> Verdict:
        script = Script(draft)
        if draft.process_settings != self._settings:
            self._start(draft)
        with tempfile.TemporaryDirectory() as folder:
            write(script, script.for_trial(), Path(folder, "draft.py"))
            Path(folder, "exact.py").write_text(Script(draft, in_float64=True).for_trial(), encoding="utf-8")
            self._pipe.send((folder, script.results, self._tolerance, script.needs_warm_up))
            return self._answer(deadline)

    def close(self) -> None:
        if self._process:
            self._process.kill()
            self._process.join()
        self._process = self._settings = None

    def _start(self, draft: Draft) -> None:
        self.close()
        # Neither OpenMP nor CUDA survives a fork.
        context = multiprocessing.get_context("spawn")
        self._pipe, theirs = context.Pipe()
        self._process = context.Process(target=_serve, args=(theirs,))
        variables = draft.settings_in("environ")
        os.environ.update(variables)
        self._process.start()
        for name in variables:
            del os.environ[name]
        theirs.close()
        self._settings = draft.process_settings

    def _answer(self, deadline: float) -> Verdict:
        if not self._pipe.poll(max(0.0, deadline - time.monotonic())):
            self.close()
            raise OutOfTimeError
        try:
            verdict: Verdict = self._pipe.recv()
        except EOFError:
            self._process.join()
            code = self._process.exitcode
            self.close()
            return Verdict(crash=signal.Signals(-code).name if code < 0 else f"exit {code}")
        # An error on the GPU can break every later call, so the next draft gets a new process.
        if verdict.crash in ("AcceleratorError", "OutOfMemoryError"):
            self.close()
        return verdict


def _serve(pipe: Any) -> None:
    import torch._dynamo
    import torch._inductor.config

    # A draft turns this on if it draws random numbers, and the next one may draw none.
    usual_fallback_random = torch._inductor.config.fallback_random
    while True:
        request = pipe.recv()
        torch._dynamo.reset()
        torch._inductor.config.fallback_random = usual_fallback_random
        pipe.send(_trial(*request))


def _results(folder: str, name: str, *, compiled: bool, warm_up: bool = False) -> dict[str, Any]:
    namespace: dict[str, Any] = {"__name__": "__main__", "__file__": os.path.join(folder, name)}
    exec(compile(Path(folder, name).read_text("utf-8"), namespace["__file__"], "exec"), namespace)
    if warm_up:
        namespace["run"](compiled)
    return snapshot(namespace["run"](compiled))


def _trial(folder: str, expressions: list[str], tolerance: float, warm_up: bool) -> Verdict:
    eager = None
    try:
        eager = _results(folder, "draft.py", compiled=False)
        compiled = _results(folder, "draft.py", compiled=True, warm_up=warm_up)
    except Exception as error:
        print(str(error).partition("\n")[0], flush=True)  # the rest can be a whole graph
        return Verdict(crash=type(error).__name__, in_eager=eager is None)
    try:
        exact = _results(folder, "exact.py", compiled=False)
    except Exception:  # then the rule goes by cosine similarity
        exact = {}

    wrong = []
    for path, expression in zip(eager, expressions):
        judgement = judge({path: eager[path]}, {path: compiled[path]}, exact, tolerance)
        if judgement.trouble:
            wrong.append(Verdict(judgement.margin, _comparison(expression, path, eager, compiled, exact, tolerance)))
    return max(wrong, key=lambda verdict: verdict.margin, default=Verdict())


def _comparison(
    expression: str, path: str, eager: dict[str, Any], compiled: dict[str, Any], exact: dict[str, Any], tolerance: float
) -> Comparison:
    """Returns the script's comparison, with a tolerance between the rounding error and the bug's error.

    The script cannot use the case's own rule, which needs a float64 run.
    """
    reference = eager[path]
    if not torch.is_tensor(reference) or not (reference.is_floating_point() or reference.is_complex()):
        return Comparison(expression, 0, allows_nan=False)
    rounding = _largest_difference(reference, exact.get(path))
    tolerance = _one_digit(max(tolerance, _ROOM_FOR_ROUNDING * rounding))
    error = _largest_difference(reference, compiled[path])
    # Where the values agree up to rounding, the fault is a NaN, a shape or a dtype.
    if error > 2 * rounding:
        tolerance = min(tolerance, _one_digit(error / 2))
    return Comparison(expression, tolerance, bool(reference.isnan().any()))


def _largest_difference(first: Any, second: Any) -> float:
    if not torch.is_tensor(second) or second.shape != first.shape or not first.numel():
        return 0.0
    wide = torch.complex128 if first.is_complex() else torch.float64
    return float((first.to(wide) - second.to(wide)).abs().nan_to_num(0, 0, 0).max())


def _one_digit(number: float) -> float:
    """Rounds down to one significant digit. The epsilon keeps float error from turning 0.0003 into 0.0002."""
    if not number:
        return 0.0
    unit = 10.0 ** math.floor(math.log10(number))
    return math.floor(number / unit + 1e-9) * unit
