"""The search that convicted a result's commit. Inside a pin or a package, that is not the case's first one."""

from pathlib import Path

from bisect_tool.engine.case_search import CaseSearch
from bisect_tool.model import BisectResult


class Convictions:
    def __init__(self) -> None:
        self._searches: dict[tuple[Path, object], CaseSearch] = {}

    def add(self, search: CaseSearch, result: BisectResult) -> None:
        if result.status == "found":
            self._searches[_answer(result)] = search

    def search_of(self, result: BisectResult) -> CaseSearch | None:
        """None unless a search that was added gave this answer."""
        return self._searches.get(_answer(result))


def _answer(result: BisectResult) -> tuple[Path, object]:
    """Each case has a folder of its own."""
    return result.out, (result.last_good, result.first_bad)
