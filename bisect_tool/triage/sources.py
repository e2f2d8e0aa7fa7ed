"""Saying where the settings of a plan's cases came from."""

from bisect_tool.triage.places import Failure, Place
from bisect_tool.triage.vocabulary import Settings

_SUBJECTS = ("model", "test", "script")
# These follow from a case's command or its status, and need no entry of their own.
_DERIVED = ("kind", "runner_args", "freezing")


class Sources:
    def __init__(self) -> None:
        # For each place, the settings that it gave and the numbers of the cases that took them.
        self._numbers: dict[tuple[Place, str], list[int]] = {}
        self._count = 0

    def add(self, case: Settings, failure: Failure) -> None:
        """Cases are added in the plan's order."""
        self._count += 1
        given: dict[Place, list[str]] = {}
        for name, value in case.items():
            place = next((said.place for said in failure if name in said.settings), None)
            if place and name not in _DERIVED:
                given.setdefault(place, []).append(_setting_words(name, value))
        for place, settings in given.items():
            self._numbers.setdefault((place, ", ".join(settings)), []).append(self._count)

    def lines(self) -> list[str]:
        lines = []
        for (place, settings), numbers in self._numbers.items():
            whose = f"case {', '.join(map(str, numbers))}"
            if len(numbers) == self._count > 1:
                whose = "every case"
            lines.append(f"{settings} ({whose}): {place}")
        return lines


def _setting_words(name: str, value: object) -> str:
    if name == "script":
        return name
    return str(value) if name in _SUBJECTS else f"{name} {value}"
