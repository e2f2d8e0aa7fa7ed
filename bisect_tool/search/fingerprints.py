"""Compares how two probes fail. One run's numbers may be noise, so a difference counts only if each side repeats."""

from typing import NamedTuple

from bisect_tool.model.failure import kind_of
from bisect_tool.model.fingerprint import Fingerprint
from bisect_tool.search.evidence import Evidence
from bisect_tool.search.problem import Probe
from bisect_tool.search.tally import MOST_REPEATS

# If so many failures of one probe do not mostly repeat each other, the check's numbers are random.
TRIES_FOR_A_REPEAT = 3


class Comparison(NamedTuple):
    # The second probe's fingerprint, if the two probes have been seen to fail differently.
    changed_to: Fingerprint | None = None
    # The chance that two different bugs would look so alike.
    coincidence: float = 1.0
    # A probe that must fail once more before the two can be told apart.
    repeat: Probe | None = None


class _Seen(NamedTuple):
    """The fingerprint that a probe has shown most often."""

    probe: Probe
    fingerprint: Fingerprint
    is_repeated: bool
    may_yet_repeat: bool


def _seen_at(evidence: Evidence, probe: Probe) -> _Seen | None:
    outcomes = [result.outcome for result in evidence.state.results if result.probe.identity == probe.identity]
    fingerprints = [Fingerprint.of(outcome) for outcome in outcomes if evidence.is_the_failure(outcome)]
    if not fingerprints:
        return None
    counts = [sum(map(one.repeats, fingerprints)) for one in fingerprints]
    most = max(counts)
    return _Seen(
        probe,
        fingerprints[counts.index(most)],
        is_repeated=most > 1 and most > len(fingerprints) / 2,
        may_yet_repeat=len(fingerprints) < TRIES_FOR_A_REPEAT and len(outcomes) < MOST_REPEATS,
    )


def compare(evidence: Evidence, first: Probe, second: Probe) -> Comparison:
    one, other = _seen_at(evidence, first), _seen_at(evidence, second)
    if not one or not other:
        return Comparison()
    if not one.fingerprint.differs_from(other.fingerprint):
        return Comparison(coincidence=one.fingerprint.chance_of_coincidence(other.fingerprint))

    unrepeated = [seen for seen in (one, other) if not seen.is_repeated]
    if not unrepeated:
        return Comparison(changed_to=other.fingerprint)
    if all(seen.may_yet_repeat for seen in unrepeated):
        return Comparison(repeat=unrepeated[0].probe)
    return Comparison()


def with_the_bad_end(evidence: Evidence, suspect: Probe) -> Comparison:
    """Compares a probe with the bad end. A match proves nothing unless each failure in between matches too."""
    comparison = _with_the_bad_end_alone(evidence, suspect)
    if comparison.coincidence == 1:
        return comparison
    between = [tally.probe for tally in evidence.tallies if tally.position > suspect.position and tally.fails]
    if any(compare(evidence, suspect, probe).coincidence == 1 for probe in between):
        return comparison._replace(coincidence=1.0)
    return comparison


def _with_the_bad_end_alone(evidence: Evidence, suspect: Probe) -> Comparison:
    """A bad end without binaries of its own is seen over those on both sides."""
    last = evidence.space.last
    if exact := _exact_bad_end(evidence):
        return compare(evidence, suspect, exact)
    if not all(evidence.neighbours(last)) or not evidence.space.overlays:
        return Comparison()

    comparisons = []
    for hint in evidence.hints(last):
        if evidence[hint].untried and not evidence.needs_build(hint):
            return Comparison(repeat=hint)
        comparisons.append(compare(evidence, suspect, hint))
    return max(comparisons, key=lambda one: (bool(one.repeat), bool(one.changed_to), one.coincidence))


def repeated_at(evidence: Evidence, probe: Probe) -> Fingerprint | None:
    """Returns the fingerprint that most of a probe's failures have, if there is one."""
    seen = _seen_at(evidence, probe)
    return seen.fingerprint if seen and seen.is_repeated else None


def with_the_history_from(edge: int, evidence: Evidence, reverted: Evidence) -> Comparison:
    """Compares a failure that a reverted bad end has repeated with those of the real history, from an edge on.

    A match proves nothing if a commit before the edge has failed in that way too.
    """
    bad_end = _exact_bad_end(reverted)
    fingerprint = repeated_at(reverted, bad_end) if bad_end else None
    if not fingerprint:
        return Comparison()
    chances = [
        (tally.position, fingerprint.chance_of_coincidence(Fingerprint.of(outcome)))
        for tally in evidence.exact
        for outcome in evidence.outcomes(tally.probe)
        if evidence.is_the_failure(outcome)
    ]
    if any(chance < 1 for position, chance in chances if position < edge):
        return Comparison()
    return Comparison(coincidence=min((chance for _, chance in chances), default=1.0))


def at_the_bad_end(evidence: Evidence) -> Fingerprint | None:
    probe = _exact_bad_end(evidence)
    seen = _seen_at(evidence, probe) if probe else None
    return seen.fingerprint if seen else None


def _exact_bad_end(evidence: Evidence) -> Probe | None:
    """Returns the exact probe of the bad end that has failed most often."""
    failing = [tally for tally in evidence.exact if tally.position == evidence.space.last and tally.fails]
    return max(failing, key=lambda tally: tally.fails).probe if failing else None


def kind_changes_at(evidence: Evidence, edge: int) -> bool:
    """Whether the two sides of an edge fail in different ways, both of which count, as with --any-failure."""

    def kinds_at(position: int) -> set[tuple[str | None, str]]:
        probes = [tally.probe for tally in evidence.tallies if tally.position == position]
        failures = [seen for probe in probes for seen in evidence.outcomes(probe) if evidence.is_the_failure(seen)]
        return {(seen.symptom, kind_of(seen.signature)) for seen in failures}

    before, after = kinds_at(edge - 1), kinds_at(edge)
    return bool(before and after) and before.isdisjoint(after)
