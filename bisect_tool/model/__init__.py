"""The values that pass between the layers."""

from bisect_tool.model.binaries import Binaries
from bisect_tool.model.case import Case
from bisect_tool.model.digest import digest
from bisect_tool.model.line import Commit, Line, Revision, Step
from bisect_tool.model.probe import BuildRecord, Observation, Outcome
from bisect_tool.model.result import BisectResult, CheckResult, End

__all__ = [
    "Binaries",
    "BisectResult",
    "BuildRecord",
    "Case",
    "CheckResult",
    "Commit",
    "End",
    "Line",
    "Observation",
    "Outcome",
    "Revision",
    "Step",
    "digest",
]
