"""What a search still has ahead of it, for the progress line."""

import math

from bisect_tool.search.problem import Ask, Costs

# The checks that confirm and audit a suspect, if the failure is steady.
CHECKS_TO_CONFIRM = 9
# The same where the user has said so.
CHECKS_TO_CONFIRM_IF_VOUCHED_FOR = 3


class Eta:
    def __init__(self) -> None:
        self._confirming_for = 0

    def seconds_left(self, ask: Ask, costs: Costs, *, steady: bool) -> float:
        """Call it once for each probe that starts."""
        if ask.commits_left <= 1:
            self._confirming_for += 1
        else:
            self._confirming_for = 0
        to_narrow = math.log2(max(1, ask.commits_left))
        in_all = CHECKS_TO_CONFIRM_IF_VOUCHED_FOR if steady else CHECKS_TO_CONFIRM
        to_confirm = max(1, in_all - self._confirming_for)
        return (to_narrow + to_confirm) * costs.check + ask.builds_left * costs.build
