"""Estimates how long a search still needs, for the progress line."""

import math

from bisect_tool.search.problem import Ask, Costs

# How many checks it takes to confirm and audit a suspect, if the failure is not flaky.
CHECKS_TO_CONFIRM = 7
# How many it takes with --steady.
CHECKS_TO_CONFIRM_IF_VOUCHED_FOR = 3


class Eta:
    def __init__(self) -> None:
        self._confirming_for = 0

    def seconds_left(self, ask: Ask, costs: Costs, *, steady: bool) -> float:
        """Returns the estimate. Call it once for each probe that starts, since it counts the confirming checks."""
        if ask.commits_left <= 1:
            self._confirming_for += 1
        else:
            self._confirming_for = 0
        to_narrow = math.log2(max(1, ask.commits_left))
        in_all = CHECKS_TO_CONFIRM_IF_VOUCHED_FOR if steady else CHECKS_TO_CONFIRM
        to_confirm = max(1, in_all - self._confirming_for)
        return (to_narrow + to_confirm) * costs.check + ask.builds_left * costs.build
