"""From a finished hunt to its result."""

import statistics
from dataclasses import replace
from pathlib import Path

from bisect_tool.analysis import differences
from bisect_tool.analysis.reproduction import reproduction
from bisect_tool.engine.case_search import CaseSearch
from bisect_tool.engine.session import OutOfTimeError
from bisect_tool.errors import CannotRunError
from bisect_tool.model import End, Observation, Outcome, Result
from bisect_tool.search import Conclusion, Probe
from bisect_tool.search.evidence import Evidence


def _end(hunt: CaseSearch, position: int) -> End:
    course = hunt.course
    base = next((base for base in course.wheels if base.position == position and not base.hint_only), None)
    if course.space.wheels_only and base:
        return End(hunt.session.chart.commit_of(course.wheels[base]), base.version)
    return End(course.line.revisions[position].commit, base.version if base else None)


def _last_at(hunt: CaseSearch, probe: Probe, verdicts: tuple[str, ...]) -> Observation | None:
    seen = [one for at, one in hunt.sighted() if at == probe and one.outcome.verdict in verdicts]
    return seen[-1] if seen else None


def _medians(outcomes: list[Outcome]) -> dict[str, float]:
    figures = [outcome.figures or {"figure": outcome.figure} for outcome in outcomes if outcome.figure]
    return {name: statistics.median(one[name] for one in figures if name in one) for name in figures[0]}


def result_of(hunt: CaseSearch, out: Path, *, diagnose: bool = True) -> Result:
    """`diagnose` allows the further probes that say why no commit is to blame."""
    session, course, case = hunt.session, hunt.course, hunt.subject.case
    result = Result("error", case, out, repo=session.request.project.name, notes=[*course.notes, *hunt.notes])
    result.notes += [*hunt.set_aside.notes, *filter(None, [differences.build_unlike_wheel(hunt)])]
    if course.space.seeks_fix:
        result.kind = "improve" if hunt.goal.timing else "fixed"
    else:
        result.kind = "drop" if hunt.goal.timing else "crash"
    if hunt.conclusion:
        _fill(result, hunt, hunt.conclusion)
        if diagnose and result.status == "outside_source":
            _fill_outside(result, hunt, hunt.conclusion)
        elif diagnose and result.status == "good_fails":
            _try_the_good_ends_pins(result, hunt)
    else:
        result.notes.insert(0, str(hunt.error))
    count_work(result, hunt)
    return result


def count_work(result: Result, hunt: CaseSearch) -> None:
    session, line = hunt.session, hunt.course.line
    keys = {hunt.key, *hunt.earlier_keys}
    result.probes = [seen for seen in session.journal.observations if seen.case in keys] + hunt.unjournaled
    result.positions = {
        seen.revision: line.positions[seen.revision] for seen in result.probes if seen.revision in line.positions
    }
    result.checks = sum(seen.ran for seen in result.probes)
    result.builds = sum(record.attempts for record in session.builds if record.case in keys)
    result.logs = session.out
    seen_by_torch = {
        name: value for seen in result.probes for name, value in seen.torch.items() if name.startswith("torch_")
    }
    result.fingerprint = {
        **session.executor.fingerprint,
        "python": session.workshop.setup.python.version,
        **seen_by_torch,
    }


def _fill(result: Result, hunt: CaseSearch, conclusion: Conclusion) -> None:
    course, last = hunt.course, hunt.course.space.last
    result.status, result.change = conclusion.status, conclusion.change
    result.notes = [*conclusion.notes, *result.notes]
    result.good, result.bad = _end(hunt, conclusion.good), _end(hunt, last)
    failures = [one.outcome for _, one in hunt.sighted() if one.outcome.signature == conclusion.signature]
    result.failure = next(iter(failures), None)
    if conclusion.status == "found":
        _fill_found(result, hunt, conclusion)
    elif conclusion.status == "range" and conclusion.suspects:
        result.suspects = [course.step(edge).commit for edge in conclusion.suspects]
        result.last_good, result.first_bad = (
            _end(hunt, min(conclusion.suspects) - 1),
            _end(hunt, max(conclusion.suspects)),
        )
    elif conclusion.status == "no_good_found":
        result.first_bad, result.good = result.good, None
    elif conclusion.status == "not_reproduced":
        result.notes.append(
            "Next, try the report's --threads, --dtype and --env; a machine of the report's kind; "
            "or --no-wheels, if the report ran on a source build."
        )
    ran = [seen for seen in hunt.observations if "imported" in seen.torch]
    if ran and not any(seen.torch["imported"] for seen in ran):
        result.notes.append(
            "The check never imported the torch under test. In --run, call `python`, not a path to one."
        )


def _fill_found(result: Result, hunt: CaseSearch, conclusion: Conclusion) -> None:
    course, edge, repository = hunt.course, conclusion.edge or 0, hunt.session.workshop.repository
    step, (before, after) = course.step(edge), conclusion.pairs[0]
    result.last_good, result.first_bad = _end(hunt, edge - 1), _end(hunt, edge)
    result.evidence, result.confidence = conclusion.evidence, conclusion.confidence
    failing, passing = _last_at(hunt, after, ("fail", "skip")), _last_at(hunt, before, ("pass",))
    result.failure, result.passing = failing.outcome if failing else None, passing.outcome if passing else None
    if hunt.goal.timing:
        timed = [(probe.position, seen.outcome) for probe, seen in hunt.sighted() if probe.aside == f"pair:{edge}"]
        result.timings = {
            side: _medians([o for at, o in timed if at == place])
            for side, place in (("fast", edge - 1), ("slow", edge))
        }
    result.reproduce = reproduction(hunt, after)
    if not step.forward:
        result.kind = "improve" if hunt.goal.timing else "fixed"
    if not step.forward and not course.space.seeks_fix:
        result.notes.append("The failure is older than the fork: this commit fixed it on the good end's branch only.")
    if not repository or step.repo:
        return
    result.commit = repository.commit(step.commit)
    if repository.find(f"{step.commit}^2"):
        result.notes.append("It is a merge. To look inside, search again with --bad set to its second parent.")
    if conclusion.episode is not None and course.space.seeks_fix:
        result.notes.append("An earlier fix did not last; this is the one that did.")
    elif conclusion.episode is not None:
        start = min((other for other in course.space.same_lines(edge) if other <= conclusion.episode), default=None)
        place = course.line.revisions[start or conclusion.episode].commit
        result.notes.append(
            f"There was an earlier episode: it also failed at {place}, was mended, and broke again here."
        )
    if conclusion.undo_passes is False:
        result.notes.append("With this commit undone the bad end still fails, so a later commit breaks it too.")


def _fill_outside(result: Result, hunt: CaseSearch, conclusion: Conclusion) -> None:
    passing, failing = conclusion.pairs[0]
    if passing.base.kind != failing.base.kind:
        commit = hunt.course.line.revisions[failing.position].commit[:12]
        result.notes.insert(0, f"{commit} passes as a {passing.base.kind} and fails as a {failing.base.kind}.")
        evidence = Evidence(hunt.course.space, hunt.goal, hunt.state())
        wheels = [t.probe for t in evidence.exact if t.probe.base.kind == "wheel" and (t.decisive or hunt.goal.timing)]
        if failing.base.kind == "wheel":
            passing = next(
                (p for p in reversed(wheels) if p.position < failing.position and not evidence[p].fails), passing
            )
        else:
            failing = next((p for p in wheels if p.position > passing.position and not evidence[p].clean), failing)
    result.last_good, result.first_bad = (
        End(probe.base.commit, probe.base.version) if probe.base.kind == "wheel" else _end(hunt, probe.position)
        for probe in (passing, failing)
    )
    result.notes += differences.between_wheels(hunt, passing.base, failing.base)
    if moved := differences.moved_pins(hunt):
        result.notes.append(f"PyTorch's pin of {', '.join(moved)} differs between the ends, and may be the cause.")


def _try_the_good_ends_pins(result: Result, hunt: CaseSearch) -> None:
    """Companions are held at the bad end's pins, so a good end that fails may be their doing."""
    moved, good = differences.moved_pins(hunt), hunt.course.line.revisions[0]
    base = next((probe.base for probe, seen in hunt.sighted() if probe.position == 0 and seen.exact), None)
    if not moved or not base:
        return
    subject = replace(hunt.subject, needs=replace(hunt.subject.needs, pins_from=good.commit))
    hunt.earlier_keys.append(hunt.session.key(subject))
    try:
        tries = (hunt.session.probe_once(subject, hunt.course, good, base, f"own-pins:{n}") for n in range(3))
        passes = all(seen.outcome.verdict == "pass" for seen in tries)
    except OutOfTimeError:
        return
    except CannotRunError as error:
        result.notes.append(f"The good end could not be tried with its own pin of {', '.join(moved)}: {error}")
        return
    if passes:
        result.status = "outside_source"
        result.notes.insert(
            0, f"The cause is {' or '.join(moved)}: the good end passes with its own pin, and fails with the bad end's."
        )
