"""Which stage of the compiler a failure comes from, by PyTorch's own bisector."""

from __future__ import annotations

import importlib
import traceback
from typing import Any, Callable


def locate(passes: Callable[[], bool]) -> dict[str, Any]:
    """Empty where this torch has no bisector, or nothing fails under it."""
    try:
        bisector = importlib.import_module("torch._inductor.compiler_bisector").CompilerBisector
    except (ImportError, AttributeError):
        return {}

    def attempt() -> bool:
        try:
            return passes()
        except Exception:
            traceback.print_exc()
            return False

    found = bisector.do_bisect(attempt)
    if found is None:
        return {}
    return {
        "backend": found.backend,
        "subsystem": found.subsystem,
        "detail": found.debug_info and str(found.debug_info),
    }
