"""The seam for whatever goes on from a result."""

from typing import Protocol

from bisect_tool.engine.case_search import CaseSearch
from bisect_tool.model import BisectResult


class Refiner(Protocol):
    def refine(self, search: CaseSearch, result: BisectResult) -> BisectResult:
        """A better result, for which it may run probes and searches; or the same one, if it has nothing to add."""
