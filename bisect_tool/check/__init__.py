"""Runs a case in an environment, and returns its outcome."""

from bisect_tool.check.dispatch import command_line, describe, needs_of, run_check
from bisect_tool.check.spec import CheckSpec

__all__ = ["CheckSpec", "command_line", "describe", "needs_of", "run_check"]
