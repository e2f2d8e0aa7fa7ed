"""The values that pass between the layers."""

from bisect_tool.model.case import Case
from bisect_tool.model.digest import digest
from bisect_tool.model.line import Commit, Line, Revision, Step
from bisect_tool.model.probe import Binaries, BuildRecord, Observation, Outcome
from bisect_tool.model.result import End, Result

__all__ = [
    "Binaries", "BuildRecord", "Case", "Commit", "End", "Line", "Observation", "Outcome", "Result", "Revision", "Step",
    "digest",
]  # fmt: skip
