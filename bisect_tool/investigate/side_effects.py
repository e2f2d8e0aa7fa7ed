"""Finds out whether reverting a guilty commit breaks other cases of the batch, which pass at the bad end."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from bisect_tool.cancellation import CancelledError
from bisect_tool.engine.limits import OutOfTimeError
from bisect_tool.engine.probes import ProbeSpec
from bisect_tool.engine.range import CheckPlan
from bisect_tool.errors import CannotRunError, InputError
from bisect_tool.investigate.investigation import Investigation
from bisect_tool.investigate.search_result import Answer, SearchResult
from bisect_tool.report.cases import case_words
from bisect_tool.report.words import short

# One failure may be a stray one.
FAILURES_TO_BREAK = 2


def with_what_its_revert_breaks(investigation: Investigation, answer: Answer, batch: Sequence[Answer]) -> Answer:
    result = answer.result
    healthy = [other.search for other in batch if other.result.status == "not_reproduced"]
    if not result.undoing.passes or not healthy:
        return answer
    reverted = _reverted_bad_end(answer.search)
    label = f"the bad end with {short(result.guilty)} reverted"

    def fails(other: SearchResult, number: int) -> bool:
        probe = ProbeSpec.single(other.case, other.key, reverted, name=f"without-{result.guilty}-{number}")
        outcome = investigation.engine.probe(replace(probe, label=f"{label}, for {other.case.case.name}")).outcome
        return outcome.verdict == "fail" or outcome.unloaded

    broken = []
    # The answer stands without this, so neither a limit nor an error may cost it.
    with suppress(OutOfTimeError, CancelledError, CannotRunError, InputError):
        for other in healthy if investigation.engine.can_have(reverted.base) else ():
            if all(fails(other, number) for number in range(FAILURES_TO_BREAK)):
                broken.append(case_words(other.case.case))
    return answer.saying(replace(result, undoing=replace(result.undoing, breaks=tuple(broken))))


def _reverted_bad_end(search: SearchResult) -> CheckPlan:
    """Returns the probe that showed the revert to help. If no later commit changes anything, that is the parent."""
    assert search.conclusion is not None
    search_range = search.range
    place = (search_range.space.last, (search.conclusion.edge,))
    passed = [probe for probe, seen in search.replay.placed if seen.outcome.verdict == "pass"]
    reverts = [probe for probe in passed if (probe.position, probe.purpose.undone) == place]
    probe = reverts[-1] if reverts else search.conclusion.pairs[0].before
    revision = search_range.revision(probe)
    is_exact = probe.base.is_built or probe.base.serves(search_range.line.keys[probe.position])
    return CheckPlan(search_range, revision, probe.base, search_range.source(probe.base, revision), is_exact)
