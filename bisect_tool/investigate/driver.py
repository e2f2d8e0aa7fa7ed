"""The driver: search the first range, follow each lead to a further range, and finish the result once."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import NamedTuple

from bisect_tool import cancellation
from bisect_tool.engine.prepared_case import PreparedCase
from bisect_tool.engine.range import Range
from bisect_tool.investigate.conditions import with_conditions
from bisect_tool.investigate.investigation import Investigation
from bisect_tool.investigate.packages.from_torch import into_packages
from bisect_tool.investigate.pins.inside import into_pins
from bisect_tool.investigate.pins.pair import search_two_repositories
from bisect_tool.investigate.search_result import Answer
from bisect_tool.investigate.tests.copies import with_the_tests_other_copy

# A lead takes an answer. If that points into another range, the lead searches the range and returns the new answer.
Lead = Callable[[Investigation, Answer], Answer]

# The first leads settle which commit of the project is guilty. The second go on into pins and packages.
ALONG_THE_PROJECT: Sequence[Lead] = [with_the_tests_other_copy]
BEYOND_THE_PROJECT: Sequence[Lead] = [into_pins, into_packages]


class Concluded(NamedTuple):
    investigation: Investigation
    answer: Answer
    # The range along which a report draws the checks.
    charted: Range


def first_answers(search_range: Range, batch: Sequence[tuple[Investigation, PreparedCase]]) -> list[Answer]:
    if batch[0][0].request.pinned_ends:
        return [search_two_repositories(investigation, search_range, case) for investigation, case in batch]
    answers = Investigation.search_together(search_range, batch)
    return [_follow(ALONG_THE_PROJECT, one, answer) for (one, _), answer in zip(batch, answers, strict=True)]


def conclude(investigation: Investigation, answer: Answer, leads: Sequence[Lead] = BEYOND_THE_PROJECT) -> Concluded:
    charted = answer.search.range
    answer = _follow([*leads, with_conditions], investigation, answer)
    return Concluded(investigation, answer.saying(investigation.with_its_cost(answer.result, charted)), charted)


def _follow(leads: Sequence[Lead], investigation: Investigation, answer: Answer) -> Answer:
    """Applies each lead in turn. After an interrupt, returns the best answer so far."""
    with suppress(cancellation.CancelledError):
        for lead in leads:
            cancellation.raise_if_cancelled()
            answer = lead(investigation, answer)
    return answer
