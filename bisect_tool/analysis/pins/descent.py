"""From a guilty commit that moves a pin to the commit inside the pinned range."""

from dataclasses import replace

from bisect_tool.analysis.pins.lines import Inner, crossed
from bisect_tool.analysis.pins.locate import Pin, pins_at
from bisect_tool.analysis.results import count_work, result_of
from bisect_tool.engine.case_search import CaseSearch
from bisect_tool.engine.loop import Loop
from bisect_tool.errors import InputError
from bisect_tool.history.pinned import entry_at
from bisect_tool.history.repository import Repository
from bisect_tool.model import End, Result
from bisect_tool.report.words import short

MOST_SUSPECTS_NAMED = 10


def name_inner_commit(result: Result, hunt: CaseSearch, inner: Inner) -> Result:
    """Restate a result whose guilty step is the pinned repository's in that repository's commits."""
    assert hunt.conclusion is not None and hunt.conclusion.edge is not None
    step = hunt.course.step(hunt.conclusion.edge)
    edge = 1 + [one.commit for one in inner.survey.line.steps].index(step.commit)
    before, after = (End(inner.survey.line.revisions[place].commit) for place in (edge - 1, edge))
    commit = inner.repository.commit(step.commit)
    return replace(result, repo=inner.pin.name, pinned=True, commit=commit, last_good=before, first_bad=after)


def look_inside(hunt: CaseSearch, result: Result) -> Result:
    """The result as it was, unless its commit moves a pin and the cause is found behind that."""
    repository, session = hunt.session.workshop.repository, hunt.session
    edge = hunt.conclusion.edge if hunt.conclusion else None
    if not repository or not edge or not result.guilty or result.pinned or edge not in hunt.course.pin_edges:
        return result
    commits = [hunt.course.line.revisions[place].commit for place in (edge - 1, edge)]
    pins = pins_at(repository, commits[1], session.request.project.pinned, session.request.repos)
    deeper = _through_pins(hunt, result, repository, commits, pins, "")
    count_work(deeper, hunt)
    return deeper


def _through_pins(
    hunt: CaseSearch, result: Result, owner: Repository, commits: list[str], pins: list[Pin], prefix: str
) -> Result:
    for pin in pins:
        old, new = (entry_at(owner, commit, pin.path).value for commit in commits)
        if not old or not new or old == new:
            continue
        hunt.session.progress.line(f"{short(result.guilty)} moves {pin.name}, so the search goes on inside that.")
        try:
            with Repository.open(pin.location, hunt.session.workshop.cache) as repository:
                good, bad = repository.find(old), repository.find(new)
                if not good or not bad:
                    raise InputError(f"{pin.location} lacks {short(new if good else old)}; fetch it there")
                inner = Inner.between(replace(pin, path=prefix + pin.path), repository, good, bad)
                if deeper := _search_inside(hunt, result, inner):
                    return deeper
        except InputError as error:
            advice = f"To look inside, give a clone with --repo {pin.name}=PATH"
            result.notes.append(f"It moves {pin.name} from {short(old)} to {short(new)}. {advice} ({error}).")
    return result


def _search_inside(hunt: CaseSearch, result: Result, inner: Inner) -> Result | None:
    session, outer = hunt.session, hunt.course
    assert hunt.conclusion and hunt.conclusion.edge and session.workshop.repository
    edge, name = hunt.conclusion.edge, inner.pin.name
    # The commit may carry what the new pin needs, and then only its parent builds with the old one.
    for place in (edge, edge - 1):
        course = crossed(
            session.workshop.repository, outer, inner, [(place, inside) for inside in range(inner.last + 1)]
        )
        inside_hunt = CaseSearch(session, course, hunt.subject, signature=hunt.conclusion.signature)
        Loop(session, [inside_hunt]).run()
        found = result_of(inside_hunt, result.out, diagnose=False)
        if found.status != "range" or len(found.suspects) < inner.last:
            break
    if found.status in ("good_fails", "not_reproduced"):
        result.notes.append(f"It moves {name}, but moving only that pin does not flip the check.")
        return None
    if found.status != "found":
        suspects = " ".join(map(short, found.suspects[:MOST_SUSPECTS_NAMED]))
        result.notes.append(f"It moves {name}. No commit there is convicted: {found.notes[0]} Suspects: {suspects}")
        return None
    found = replace(found, via=result.via or result.guilty, good=result.good, bad=result.bad, kind=result.kind)
    found = name_inner_commit(found, inside_hunt, inner)
    assert found.last_good and found.first_bad
    commits = [found.last_good.commit or "", found.first_bad.commit or ""]
    nested = pins_at(inner.repository, commits[1], {}, session.request.repos)
    return _through_pins(inside_hunt, found, inner.repository, commits, nested, f"{inner.pin.path}/")
