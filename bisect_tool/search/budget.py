"""Divides the error budget, which is the chance of a wrong answer that --confidence allows."""

from bisect_tool.search.problem import Goal

# Flakiness gets this share. Keeping it well under 1 also makes the confidence hold at each rate of failure, and not
# only on average.
_SHARE_OF_LUCK = 0.35


def for_luck(goal: Goal) -> float:
    """Returns the allowed chance that flaky results have pointed at the wrong commit."""
    return _SHARE_OF_LUCK * (1 - goal.confidence)


def for_a_second_bug(goal: Goal) -> float:
    """Returns the allowed chance that what looks like one failure is two bugs, of which the first was fixed."""
    return (1 - _SHARE_OF_LUCK) * (1 - goal.confidence)
