"""What to say when a search that went on from a result convicts nothing."""

from dataclasses import replace

from bisect_tool.model import BisectResult
from bisect_tool.report.words import joined, short

# As many as fit in a note.
MOST_NAMED = 10


def with_nothing_convicted(result: BisectResult, inside: BisectResult, headline: str) -> BisectResult:
    """`inside` is the result of the search that went on."""
    suspects = " ".join(map(short, inside.suspects[:MOST_NAMED]))
    note = joined(" ", headline, *inside.notes[:1], suspects and f"Suspects: {suspects}")
    return replace(result, timed_out=result.timed_out or inside.timed_out).with_notes(note)
