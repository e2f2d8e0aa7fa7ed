"""The note for a follow-up search, inside a pin or a package, that finds no guilty commit."""

from dataclasses import replace

from bisect_tool.investigate.search_result import Answer
from bisect_tool.report.words import joined, short

# The most suspects that a note lists.
MOST_NAMED = 10


def with_nothing_convicted(answer: Answer, inside: Answer, headline: str) -> Answer:
    """Returns `answer` with a note on the suspects of `inside`, the follow-up search's answer."""
    suspects = " ".join(map(short, inside.result.suspects[:MOST_NAMED]))
    note = joined(" ", headline, *inside.result.notes[:1], suspects and f"Suspects: {suspects}")
    timed_out = answer.result.timed_out or inside.result.timed_out
    return answer.saying(replace(answer.result, timed_out=timed_out)).with_notes(note)
