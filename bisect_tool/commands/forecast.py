"""Implements --dry-run, which reports what a search would involve and cost."""

import difflib
import statistics
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from bisect_tool.check import command_line
from bisect_tool.check.catalog import Catalog
from bisect_tool.commands.packages import RunPackages
from bisect_tool.commands.run import Run
from bisect_tool.engine.range import Range
from bisect_tool.errors import InputError
from bisect_tool.investigate.forecast import estimates, simulation
from bisect_tool.investigate.forecast.times import KnownTimes
from bisect_tool.investigate.planner import Planner
from bisect_tool.investigate.results import SEEKS_A_FIX
from bisect_tool.investigate.suspects import suspects_in
from bisect_tool.investigate.unused import unused
from bisect_tool.journal import Journal
from bisect_tool.model import Case
from bisect_tool.model.binaries import build_id
from bisect_tool.model.events import Listener, Working
from bisect_tool.model.result import FORMAT
from bisect_tool.report.words import count, duration, printable, short
from bisect_tool.request.request import Request
from bisect_tool.search import goals
from bisect_tool.search.problem import Costs, Goal, State
from bisect_tool.search.reach import USUAL_REACH

CAUSES = {"python": "a Python cause", "native": "a native cause", "any": "any cause"}
PRICED = {"check": "a check", "fetch": "a wheel's download", "build": "a build"}
BACKENDS = (
    "inductor",
    "aot_inductor",
    "eager",
    "aot_eager",
    "aot_eager_decomp_partition",
    "cudagraphs",
    "openxla",
    "tvm",
)
# The demo's explanation takes about so many.
CHECKS_TO_EXPLAIN = 17


def forecasts(request: Request, cases: Sequence[Case], tell: Listener) -> list[dict[str, Any]]:
    """Returns each case's forecast, in the form that --json prints. Each is of that case searched alone."""
    request = request.checked()
    planned = []
    with Run.open(request, request.out_for(cases), tell) as run:
        # A simulation takes seconds, so cases that are searched alike share one.
        searches: dict[object, tuple[Planner, Catalog, dict[str, Any]]] = {}
        for case in cases:
            notes = _about_the_backend(case)
            alike = (case.device, case.scenario, case.measure)
            if alike not in searches:
                planner, search_range = _first_search(run, case)
                searches[alike] = planner, run.catalog(planner), _of_the_range(run, planner, search_range, case)
            planner, catalog, of_the_range = searches[alike]
            prepared = run.prepare(planner, case, catalog)
            of_the_case = {
                "case": prepared.case.as_dict(),
                "check_command": command_line(prepared.spec, planner.runner_source),
                "notes": [*of_the_range["notes"], *notes, *unused(request, prepared.case)],
            }
            planned.append(of_the_range | of_the_case)
    return planned


def _about_the_backend(case: Case) -> list[str]:
    """A package may register any name, so only a near miss is refused. A search asks torch itself."""
    if case.backend in BACKENDS or case.is_command or case.check:
        return []
    if close := difflib.get_close_matches(case.backend, BACKENDS, n=1, cutoff=0.8):
        raise InputError(f"PyTorch has no backend {case.backend!r}; did you mean {close[0]}?")
    return [f"{case.backend} is not one of PyTorch's usual backends, so a package must register it."]


def _of_the_range(run: Run, planner: Planner, search_range: Range, case: Case) -> dict[str, Any]:
    steps = search_range.line.steps
    if not steps:
        raise InputError("--dry-run cannot tell the cost where only a pinned repository differs between the ends")
    wheels = sorted(search_range.wheels, key=lambda base: base.position)
    return {
        "format": FORMAT,
        "good": search_range.label(0) or search_range.line.revisions[0].commit,
        "bad": search_range.label(search_range.space.last) or search_range.line.revisions[-1].commit,
        "unit": search_range.axis.unit,
        "commits": len(steps),
        "native_commits": len([step for step in steps if step.native]),
        "python_commits": len([step for step in steps if step.python and not step.native]),
        "wheels": [{"version": base.version, "commit": base.commit} for base in wheels],
        "python": planner.python.path,
        "build_command": None if search_range.space.prebuilt else _build_command(run, planner),
        **_cost(run, planner, search_range, case),
        "out": str(run.out),
        "notes": [*([SEEKS_A_FIX] if search_range.space.seeks_fix else []), *search_range.notes],
    }


def _first_search(run: Run, case: Case) -> tuple[Planner, Range]:
    if run.package_ends and (packages := RunPackages(run, [case])).do_move:
        note = "This is the first search. What it finds may be narrowed further, to a release and to a commit."
        return packages.planner, packages.first_range().with_notes(note)
    planner = run.planner([case])
    return planner, planner.plan()


def _cost(run: Run, planner: Planner, search_range: Range, case: Case) -> dict[str, Any]:
    """Returns the estimated cost of the whole search, given what the cache already holds."""
    request = run.request
    journal = Journal(run.out)  # read-only, since a dry run makes no folder
    times = KnownTimes(run.cache, request, case)
    measured = times.measured(journal)
    costs = Costs(**measured)
    measure = goals.measure_of(case, at_bad_end=())
    goal = Goal(request.confidence, request.exact, request.any_failure, measure=measure, steady=request.steady)

    run.tell(Working("simulating the search"))
    start = _start(run, planner, search_range, costs)
    # A model's check measures its error. What a command will print is not known.
    has_an_error = not case.is_command and not measure.is_figure
    by_cause = estimates.by_cause(
        simulation.Simulation(search_range.space, goal, start, request.max_builds, has_an_error)
    )
    efforts = [effort for of_a_kind in by_cause.values() for effort in of_a_kind]
    typical = {kind: estimates.typical(of_a_kind) for kind, of_a_kind in by_cause.items()}
    # Commit wheels are found only during a search, so estimate with and without them. Timings never use them.
    spared = {}
    if search_range.commit_wheels and not measure.is_noisy:
        spared = {kind: effort.with_commit_wheels() for kind, effort in typical.items() if effort.builds}
        efforts += spared.values()
    builds = [effort.builds for effort in efforts]
    explaining = {"checks": 0, "builds": 0, "seconds": 0.0}
    if request.explain:
        explaining |= {
            "checks": CHECKS_TO_EXPLAIN,
            "seconds": min(CHECKS_TO_EXPLAIN * costs.check, request.explain_time),
        }
    seconds = [effort.seconds(costs) + explaining["seconds"] for effort in efforts]
    has_pins = bool(search_range.pin_edges or request.pinned_ends)
    has_suspects = not search_range.space.prebuilt and bool(suspects_in(search_range, planner, run.tell))
    resumes = not request.fresh and times.fills(journal)
    return {
        "builds": [min(builds), max(builds)],
        "checks": round(statistics.fmean(effort.checks for effort in efforts)) + explaining["checks"],
        "seconds": [min(seconds), max(seconds)],
        "by_cause": _priced(typical, costs),
        "with_commit_wheels": _priced(spared, costs),
        "explaining": explaining if request.explain else None,
        "costs": {what: {"seconds": price, "measured": what in measured} for what, price in asdict(costs).items()},
        "assumes": _assumptions(goal, search_range, has_pins=has_pins, has_suspects=has_suspects),
        "checks_done": len(journal.observations) if resumes else 0,
    }


def _priced(by_cause: dict[str, simulation.Effort], costs: Costs) -> dict[str, dict[str, float]]:
    return {kind: {**effort._asdict(), "seconds": effort.seconds(costs)} for kind, effort in by_cause.items()}


def _start(run: Run, planner: Planner, search_range: Range, costs: Costs) -> State:
    environments = run.environments(planner.setup_for(search_range))
    built = environments.builds_at_hand()
    fetched = {base.id for base in search_range.wheels if environments.has(base)}
    if search_range.space.prebuilt:  # a package search builds its fixed torch before it begins
        built = built | {
            build_id(key) for key in search_range.line.keys if all(base.key != key for base in search_range.wheels)
        }
    return State(
        [*search_range.wheels, *search_range.builds(built)], frozenset(built | fetched), results=[], costs=costs
    )


def _assumptions(goal: Goal, search_range: Range, *, has_pins: bool, has_suspects: bool) -> list[str]:
    cause = "one cause, which shows in every check"
    if goal.measure.is_noisy:
        cause = f"one change of {simulation.CHANGE:.0%}, against noise of {simulation.NOISE:.0%}"
    assumptions = [cause, "every commit builds", "one job"]
    if search_range.space.overlays and len(search_range.space.native_edges) > USUAL_REACH:
        assumptions.append(f"overlays import up to {USUAL_REACH} native commits from their binaries")
    if has_pins:
        assumptions.append("no search inside a pinned repository")
    if has_suspects:
        assumptions.append("no help from --suspect")
    return assumptions


def _build_command(run: Run, planner: Planner) -> str | None:
    bad = planner.end_commits.get("bad")
    if not bad:
        return None
    return run.environments(planner.setup).builder.script(lambda path: planner.refs.repository.read(bad, path))


def forecast_text(planned: dict[str, Any]) -> str:
    rows = [
        ("Good", planned["good"]),
        ("Bad", planned["bad"]),
        ("Between", _between(planned)),
        *(("Wheel", f"{wheel['version']}  {short(wheel['commit'])}") for wheel in planned["wheels"]),
        ("Python", planned["python"]),
        ("Check", planned["check_command"]),
        ("Build", planned["build_command"]),
        *_cost_rows(planned),
        ("Logs", planned["out"]),
        *(("Note", note) for note in planned["notes"]),
    ]
    return printable("\n".join(f"{name:9}{value}" for name, value in rows if value))


def batch_forecast_text(planned: Sequence[dict[str, Any]]) -> str:
    """Gives the first case in full. The others cost no more, since they share its builds and try its commit first."""
    first, *others = planned
    rows = [("Also", one["check_command"]) for one in others]
    rows += [
        ("Note", note) for note in dict.fromkeys(n for one in others for n in one["notes"] if n not in first["notes"])
    ]
    if others:
        most = sum(one["checks"] for one in planned)
        rows.append(("In all", f"about {most:,} checks for {len(planned):,} cases, and fewer where they share a cause"))
    return "\n".join([forecast_text(first), *(printable(f"{name:9}{value}") for name, value in rows)])


def _cost_rows(planned: dict[str, Any]) -> list[tuple[str, str]]:
    rows = []
    for kind, cost in planned["by_cause"].items():
        rows.append(("Expect", f"for {CAUSES[kind]}, about {_work(cost)}"))
        if spared := planned["with_commit_wheels"].get(kind):
            rows.append(("", f"or, if its commits have wheels, {_work(spared)}"))

    if planned["explaining"]:
        rows.append(("", f"and then, to explain it, about {_work(planned['explaining'])}"))

    fewest, most = planned["builds"]
    if fewest < most:
        rows.append(("Range", f"{fewest} to {most} builds, and {' to '.join(map(duration, planned['seconds']))}"))
    is_needed = {
        "check": True,
        "fetch": bool(planned["wheels"] or planned["with_commit_wheels"]),
        "build": most > 0,
    }
    prices = [_price(what, **planned["costs"][what]) for what in PRICED if is_needed[what]]
    rows += [("At", ", ".join(prices)), ("Assumes", "; ".join(planned["assumes"]))]
    if done := planned["checks_done"]:
        rows.append(("Done", f"{count(done, 'check')} so far, which the figures above include"))
    return rows


def _work(cost: dict[str, Any]) -> str:
    return f"{count(cost['checks'], 'check')} and {count(cost['builds'], 'build')}: {duration(cost['seconds'])}"


def _price(what: str, seconds: float, measured: bool) -> str:
    return f"{duration(seconds)} {PRICED[what]} ({'measured' if measured else 'a guess'})"


def _between(planned: dict[str, Any]) -> str:
    if not planned["build_command"]:
        return count(planned["commits"], planned["unit"])
    kinds = f"{planned['native_commits']:,} native, {planned['python_commits']:,} Python only"
    return f"{count(planned['commits'], 'commit')}: {kinds}"
