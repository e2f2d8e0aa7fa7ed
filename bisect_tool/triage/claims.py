"""What every reader emits: a claim about a case, with the place in the report that it comes from."""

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


class Claim(NamedTuple):
    settings: Settings
    place: Place
    # Only a flag, a labelled field or a known template states. Any other claim is inferred, and must be confirmed.
    is_stated: bool = False

    def without(self, *names: str) -> "Claim":
        return self._replace(settings={name: value for name, value in self.settings.items() if name not in names})

    def implies(self, settings: Settings) -> "Claim":
        """Returns a claim of other settings, which is as sure as this one."""
        return self._replace(settings=settings)


# The claims about one failure. Where two give the same setting, the first wins.
Failure = list[Claim]


def merged(failure: Failure) -> Settings:
    settings: Settings = {}
    for claim in reversed(failure):
        settings |= claim.settings
    return settings
