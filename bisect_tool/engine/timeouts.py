"""Chooses a check's timeout when --timeout is not given."""

from collections.abc import Sequence

from bisect_tool.check import CheckSpec
from bisect_tool.model import Observation

# Until a check has passed, a hang cannot be told from a large model's first compile.
FIRST_TIMEOUT = 3 * 3600
# A search's first check waits only this long if the good end can show what time a check takes. It is then run again.
PATIENCE = 10 * 60
# Generous, since a timeout counts as a failure and a busy machine must not cause one.
TIMEOUT_FACTOR = 10
SHORTEST_TIMEOUT = 60


class OutOfPatienceError(Exception):
    """A search's first check has outlasted `PATIENCE`. That is no verdict."""


def timeout_for(spec: CheckSpec, earlier: Sequence[Observation]) -> float:
    """Returns the timeout in seconds. `earlier` are the case's previous checks that ran."""
    if spec.timeout:
        return spec.timeout
    has_passed = any(seen.outcome.verdict == "pass" for seen in earlier)
    # An experiment such as the compiler's bisector compiles the model many times over.
    if not has_passed or spec.probing:
        return FIRST_TIMEOUT
    finished = [seen for seen in earlier if seen.outcome.symptom != "timeout"]
    # The next check may have to compile all the kernels that earlier checks reused, so add the time they saved.
    slowest = max(seen.seconds + seen.outcome.spared_seconds for seen in finished)
    return max(SHORTEST_TIMEOUT, TIMEOUT_FACTOR * slowest)
