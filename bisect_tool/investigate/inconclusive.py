"""What to say when a search that went on from a result convicts nothing."""

from dataclasses import replace

from bisect_tool.investigate.search_result import Answer
from bisect_tool.report.words import joined, short

# As many as fit in a note.
MOST_NAMED = 10


def with_nothing_convicted(answer: Answer, inside: Answer, headline: str) -> Answer:
    """`inside` is the answer of the search that went on."""
    suspects = " ".join(map(short, inside.result.suspects[:MOST_NAMED]))
    note = joined(" ", headline, *inside.result.notes[:1], suspects and f"Suspects: {suspects}")
    timed_out = answer.result.timed_out or inside.result.timed_out
    return answer.saying(replace(answer.result, timed_out=timed_out)).with_notes(note)
