"""Where in a report a fact stands."""

from typing import NamedTuple

from bisect_tool.triage.vocabulary import Settings

# How much of a report's text a plan quotes: enough to find the place.
LONGEST_QUOTE = 200


class Place(NamedTuple):
    """Line 0 is a title that came apart from the text. A table's rows count from 1, and have its first line."""

    line: int
    text: str
    row: int = 0

    @property
    def name(self) -> str:
        if self.row:
            return f"row {self.row} of the table at line {self.line}"
        if self.line:
            return f"line {self.line}"
        return "the title"

    def __str__(self) -> str:
        return f"{self.name}: {' '.join(self.text[:LONGEST_QUOTE].split())}"

    def unread(self, reason: object) -> str:
        """An entry for a plan's `unread`."""
        return f"{self} ({reason})"


class Said(NamedTuple):
    """Settings, and the place that states them."""

    settings: Settings
    place: Place

    def without(self, *names: str) -> "Said":
        return Said({name: value for name, value in self.settings.items() if name not in names}, self.place)


# What a report says of one failure. Where two places state the same setting, the first wins.
Failure = list[Said]


def merged(failure: Failure) -> Settings:
    settings: Settings = {}
    for said in reversed(failure):
        settings |= said.settings
    return settings
