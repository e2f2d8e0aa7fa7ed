"""Verifying that the two ends behave as claimed, and walking back where no good end is known."""

from bisect_tool.search import rates
from bisect_tool.search.evidence import Evidence, Tally
from bisect_tool.search.problem import Conclusion, Probe

Step = Probe | Conclusion | None
TRIES_WHEN_HIDDEN = 2
TRIES_FOR_A_STAND_IN = 3
PASSES_THAT_EXCUSE_A_FAILURE = 20


def _end_tally(evidence: Evidence, position: int) -> Tally | None:
    """An end is judged on the binaries that were first used for it."""
    probes = evidence.exact_probes(position)
    used = next((s.probe for s in evidence.state.results if s.probe in probes), None)
    return evidence[used or probes[-1]] if probes else None


def _trouble(evidence: Evidence, probe: Probe) -> str:
    return next(s.outcome.signature for s in reversed(evidence.state.results) if s.probe == probe)


def _unbuilt_end(evidence: Evidence, position: int, name: str) -> Step:
    note = f"The {name} end does not build here. Choose another --{name}, or give a build fix with --patch."
    return evidence.build_probe(position) or Conclusion("range", notes=(note,))


def _stand_ins(evidence: Evidence, position: int) -> tuple[list[Tally], list[Tally]]:
    """For an end without binaries: its overlays, and the wheels inside the range from the nearest on."""
    last = evidence.space.last
    inside = [b for b in evidence.anchors if b.is_fetched and not b.hint_only and 0 <= b.position <= last]
    inside.sort(key=lambda base: abs(base.position - position))
    overlays = evidence.hints(position)
    if inside and overlays and Probe(position, inside[0]) not in overlays:
        overlays.append(Probe(position, inside[0]))
    return [evidence[probe] for probe in overlays], [evidence[Probe(base.position, base)] for base in inside]


def verify_bad_end(evidence: Evidence) -> Step:
    last = evidence.space.last
    tally = _end_tally(evidence, last)
    if tally is None:
        return _verify_bad_end_by_wheel(evidence)
    if tally.fails:
        others = any(other.hidden and other is not tally for other in evidence.exact)
        # One result may have been some other, passing trouble.
        return tally.probe if others and tally.fails == 1 and not tally.passes + tally.hidden else None
    if tally.blocked and tally.hidden >= TRIES_WHEN_HIDDEN:
        note = f"The bad end cannot be tested: {_trouble(evidence, tally.probe)}"
        failed_otherwise = any(s.outcome.verdict == "fail" for s in evidence.state.results if s.probe == tally.probe)
        return Conclusion("not_reproduced" if failed_otherwise else "range", notes=(note,))
    if tally.passes < evidence.goal.tries_at_bad_end:
        return tally.probe
    rate = rates.lowest_rate_ruled_out(tally.passes, evidence.goal.confidence)
    note = (
        f"The bad end passed {tally.passes} times, which rules out a failure that shows in {rate:.0%} of runs or "
        f"more, at {evidence.goal.confidence:.0%} confidence."
    )
    return Conclusion("not_reproduced", notes=(note,))


def _verify_bad_end_by_wheel(evidence: Evidence) -> Step:
    last = evidence.space.last
    overlays, wheels = _stand_ins(evidence, last)
    # Even where no wheel can vouch for it, an overlay shows a missing package before a build is spent.
    if overlays and not any(tally.decisive or tally.hidden for tally in overlays):
        return overlays[0].probe
    if overlays and wheels:
        overlay_fails = any(tally.fails for tally in overlays)
        if overlay_fails and any(tally.fails for tally in wheels):
            return None
        if not wheels[0].decisive and not wheels[0].hidden:
            return wheels[0].probe
        lagging = wheels[0] if overlay_fails else overlays[0] if wheels[0].hidden else None
        if lagging and lagging.clean and lagging.passes < TRIES_FOR_A_STAND_IN:
            return lagging.probe
    return _unbuilt_end(evidence, last, "bad")


def verify_good_end(evidence: Evidence) -> Step:
    if evidence.space.walk_back:
        return _walk_back(evidence)
    tally = _end_tally(evidence, 0)
    if tally is None:
        return _verify_good_end_by_wheel(evidence)
    if tally.fails >= 2:
        return Conclusion("good_fails", notes=(f"The good end fails as the bad end does: {evidence.signature}",))
    if tally.blocked and tally.hidden >= TRIES_WHEN_HIDDEN:
        failed = any(s.outcome.verdict == "fail" for s in evidence.state.results if s.probe == tally.probe)
        note = f"The good end {'fails in another way' if failed else 'cannot be tested'}"
        return Conclusion("good_fails" if failed else "range", notes=(f"{note}: {_trouble(evidence, tally.probe)}",))
    return None if tally.passes >= max(1, tally.fails * PASSES_THAT_EXCUSE_A_FAILURE) else tally.probe


def _verify_good_end_by_wheel(evidence: Evidence) -> Step:
    overlays, wheels = _stand_ins(evidence, 0)
    wheel = next((tally for tally in wheels if not tally.blocked), None)
    overlay = next((t for t in overlays if t.clean), None) or next((t for t in overlays if not t.blocked), None)
    if wheel and overlay and not wheel.fails and not overlay.fails:
        return next((tally.probe for tally in (wheel, overlay) if not tally.passes), None)
    return _unbuilt_end(evidence, 0, "good")


def known_good(evidence: Evidence) -> int | None:
    """The newest stop of the walk back that passes and is older than every failure."""
    oldest_failure = min((t.position for t in evidence.exact if t.fails), default=evidence.space.last)
    passing = [t.position for t in evidence.exact if t.clean and t.position < oldest_failure]
    return max(set(passing) & set(evidence.space.walk_back), default=min(passing, default=None))


def _walk_back(evidence: Evidence) -> Step:
    if known_good(evidence) is not None:
        return None
    oldest_failure = min((t.position for t in evidence.exact if t.fails), default=evidence.space.last)
    for stop in evidence.space.walk_back:
        probe = evidence.exact_probe(stop)
        if stop < oldest_failure and probe and not evidence[probe].blocked:
            return probe
    return Conclusion("no_good_found", good=oldest_failure)
