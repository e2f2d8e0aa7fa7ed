"""Which stage of the compiler a failure comes from, by PyTorch's own bisector.

As a program, it locates the failure of a script. Usage: locate.py SCRIPT RESULT
"""

from __future__ import annotations

import importlib
import json
import runpy
import sys
import traceback
from pathlib import Path
from typing import Any, Callable


class _AnotherFailureError(Exception):
    """A different failure appeared. The bisector knows only pass and fail, so it would blame the wrong stage."""


def _innermost(error: BaseException) -> BaseException:
    """Returns the original exception, since each backend wraps it in exceptions of its own."""
    inner = getattr(error, "inner_exception", None) or error.__cause__
    if inner is None and not error.__suppress_context__:
        inner = error.__context__
    return _innermost(inner) if isinstance(inner, BaseException) else error


def _failure_of(trouble: Callable[[], str | None]) -> str | None:
    """Runs the check, and returns text that tells its failure from others, or None if it passes."""
    try:
        return trouble()
    except Exception as error:
        traceback.print_exc()
        cause = _innermost(error)
        functions = [frame.name for frame in traceback.extract_tb(cause.__traceback__)]
        return " in ".join([type(cause).__name__, *functions[-1:]])


def locate(trouble: Callable[[], str | None]) -> dict[str, Any] | None:
    """Returns where the check fails. None if torch has no bisector, nothing fails, or a different failure appears."""
    # This comes before torch is imported here, since a script sets torch's variables before it imports torch.
    wanted = _failure_of(trouble)
    if not wanted:
        return None
    try:
        bisector = importlib.import_module("torch._inductor.compiler_bisector").CompilerBisector
    except (ImportError, AttributeError):
        return None

    def passes() -> bool:
        failure = _failure_of(trouble)
        if failure and failure != wanted:
            raise _AnotherFailureError(failure)
        return not failure

    try:
        found = bisector.do_bisect(passes)
    except _AnotherFailureError as error:
        print(f"the bisector met another failure ({error}), so it names no stage")
        return None
    if found is None:
        return None
    detail = found.debug_info
    if detail:
        detail = str(detail)
    return {"backend": found.backend, "subsystem": found.subsystem, "detail": detail}


def _run_afresh(script: str) -> None:
    if "torch._dynamo" in sys.modules:
        sys.modules["torch._dynamo"].reset()
    runpy.run_path(script, run_name="__main__")


if __name__ == "__main__":
    Path(sys.argv[2]).write_text(json.dumps(locate(lambda: _run_afresh(sys.argv[1]))))
