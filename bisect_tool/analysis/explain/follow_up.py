"""Does it still fail at the tip of the default branch, and if not, what fixed it?"""

from typing import Any

from bisect_tool.analysis.explain.experiments import Experiments
from bisect_tool.engine.case_search import CaseSearch
from bisect_tool.engine.loop import Loop
from bisect_tool.search.evidence import Evidence


def follow_up(bench: Experiments) -> dict[str, Any]:
    """`still_fails` is null where nothing could be tested; `tip_is_exact` is false where only an overlay was."""
    session, repository, bad = bench.session, bench.repository, bench.course.line.revisions[-1]
    tip = repository.default_tip()
    if tip == bad.commit:
        return {"tip": tip, "still_fails": True, "tip_is_exact": True}
    if bad.pins or repository.is_ancestor(tip, bad.commit):
        return {}
    course = session.chart.between(tip, bad.commit)
    assert bench.hunt.conclusion is not None
    hunt = CaseSearch(session, course, bench.hunt.subject, signature=bench.hunt.conclusion.signature)
    probe = next(iter(Evidence(course.space, hunt.goal, hunt.state()).free_probes(0)), None)
    if probe and not hunt.goal.timing:
        exact = probe.base.key == course.line.keys[0]
        seen = session.probe_once(hunt.subject, course, course.line.revisions[0], probe.base, "", exact=exact)
        if bench.evidence.is_the_failure(seen.outcome) and not session.may_build:
            return {"tip": tip, "still_fails": True, "tip_is_exact": exact}
    Loop(session, [hunt]).run()
    conclusion = hunt.conclusion
    if conclusion and conclusion.edge and not course.step(conclusion.edge).forward:
        return {"tip": tip, "still_fails": False, "tip_is_exact": True, "fixed_by": course.step(conclusion.edge).commit}
    at_tip = [t for t in Evidence(course.space, hunt.goal, hunt.state()).tallies if t.position == 0 and t.decisive]
    at_tip = [] if hunt.goal.timing else [tally for tally in at_tip if tally.exact] or at_tip
    if not at_tip:
        return {"tip": tip}
    return {"tip": tip, "still_fails": any(tally.fails for tally in at_tip), "tip_is_exact": at_tip[0].exact}
