"""From an environment and a case to an outcome."""

from bisect_tool.check.dispatch import command_line, describe, needs_of, run_check
from bisect_tool.check.job import Job

__all__ = ["Job", "command_line", "describe", "needs_of", "run_check"]
