"""Which stage of the compiler a failure comes from, by PyTorch's own bisector."""

from __future__ import annotations

import importlib
import traceback
from typing import Any, Callable


class _AnotherFailureError(Exception):
    """The bisector knows only pass and fail, and would follow this one to a stage that is not to blame."""


def _innermost(error: BaseException) -> BaseException:
    """Each backend wraps an exception in others of its own."""
    inner = getattr(error, "inner_exception", None) or error.__cause__
    if inner is None and not error.__suppress_context__:
        inner = error.__context__
    return _innermost(inner) if isinstance(inner, BaseException) else error


def _failure_of(trouble: Callable[[], str | None]) -> str | None:
    """What tells it from another failure. None for a pass."""
    try:
        return trouble()
    except Exception as error:
        traceback.print_exc()
        cause = _innermost(error)
        functions = [frame.name for frame in traceback.extract_tb(cause.__traceback__)]
        return " in ".join([type(cause).__name__, *functions[-1:]])


def locate(trouble: Callable[[], str | None]) -> dict[str, Any] | None:
    """Where the check fails. None if this torch has no bisector, nothing fails under it, or something else does."""
    try:
        bisector = importlib.import_module("torch._inductor.compiler_bisector").CompilerBisector
    except (ImportError, AttributeError):
        return None
    wanted = _failure_of(trouble)
    if not wanted:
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
