"""Which stage of the compiler a failure comes from, by PyTorch's own bisector."""

from __future__ import annotations

import importlib
import traceback
from typing import Any, Callable


def locate(passes: Callable[[], bool]) -> dict[str, Any] | None:
    """Where the check fails. None if this torch has no bisector, or nothing fails under it."""
    try:
        bisector = importlib.import_module("torch._inductor.compiler_bisector").CompilerBisector
    except (ImportError, AttributeError):
        return None

    def attempt() -> bool:
        try:
            return passes()
        except Exception:
            traceback.print_exc()
            return False

    found = bisector.do_bisect(attempt)
    if found is None:
        return None
    detail = found.debug_info
    if detail:
        detail = str(detail)
    return {"backend": found.backend, "subsystem": found.subsystem, "detail": detail}
