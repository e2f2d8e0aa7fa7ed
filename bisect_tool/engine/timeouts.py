"""How long a check may take, where --timeout does not say."""

from collections.abc import Sequence

from bisect_tool.check import CheckSpec
from bisect_tool.model import Observation

# Until a check has passed, nothing tells a hang from a large model's first compile.
FIRST_TIMEOUT = 3 * 3600
# Generous, since a timeout counts as a failure and a busy machine must not cause one.
TIMEOUT_FACTOR = 10
SHORTEST_TIMEOUT = 60


def timeout_for(spec: CheckSpec, earlier: Sequence[Observation]) -> float:
    """`earlier` are the case's checks that ran."""
    if spec.timeout:
        return spec.timeout
    has_passed = any(seen.outcome.verdict == "pass" for seen in earlier)
    # An experiment such as the compiler's bisector compiles the model many times over.
    if not has_passed or spec.probing:
        return FIRST_TIMEOUT
    finished = [seen for seen in earlier if seen.outcome.symptom != "timeout"]
    # The next check may have to compile all that these reused.
    slowest = max(seen.seconds + seen.outcome.spared_seconds for seen in finished)
    return max(SHORTEST_TIMEOUT, TIMEOUT_FACTOR * slowest)
