"""--dry-run: what a search would involve."""

from typing import Any

from bisect_tool.check import command_line
from bisect_tool.commands.run import Run
from bisect_tool.model import Case
from bisect_tool.model.events import Listener
from bisect_tool.model.result import FORMAT
from bisect_tool.plan import estimates
from bisect_tool.plan.cases import prepare
from bisect_tool.plan.planner import Planner
from bisect_tool.plan.request import Request
from bisect_tool.plan.unused import unused
from bisect_tool.report.words import count, duration, printable, short
from bisect_tool.search.problem import Costs


def forecast(request: Request, case: Case, tell: Listener) -> dict[str, Any]:
    """As --json prints it."""
    request = request.checked()
    with Run.open(request, request.out_for([case]), tell) as run:
        planner = run.planner([case])
        prepared = prepare(request, case, run.catalog(planner))
        plan = planner.plan()
        steps = plan.line.steps
        wheels = sorted(plan.wheels, key=lambda base: base.position)
        checks = estimates.likely_checks(plan)
        fewest = estimates.fewest_builds(plan)
        most = max(fewest, estimates.most_builds(plan))
        costs = Costs()
        return {
            "format": FORMAT,
            "good": plan.line.revisions[0].commit,
            "bad": plan.line.revisions[-1].commit,
            "commits": len(steps),
            "native_commits": len([step for step in steps if step.native]),
            "python_commits": len([step for step in steps if step.python and not step.native]),
            "wheels": [{"version": base.version, "commit": base.commit} for base in wheels],
            "python": planner.python.path,
            "case": prepared.case.as_dict(),
            "check_command": command_line(prepared.spec, _runner_source(planner)),
            "build_command": _build_command(run, planner),
            "builds": [fewest, most],
            "checks": checks,
            "seconds": [checks * costs.check + builds * costs.build for builds in (fewest, most)],
            "out": str(run.out),
            "notes": [*plan.notes, *unused(request, prepared.case)],
        }


def _runner_source(planner: Planner) -> str:
    """Which flags the runner gets depends on which it has."""
    if runner := planner.request.runner:
        return "\n".join(path.read_text("utf-8", "replace") for path in runner.glob("*.py"))
    folder = planner.project.runner
    repository = planner.repository
    if not repository or not folder or not planner.setup.watch_runner:
        return ""
    at_the_top = [path for path in repository.files(planner.bad, folder) if path.rpartition("/")[0] == folder]
    return "\n".join(repository.read(planner.bad, path) or "" for path in at_the_top if path.endswith(".py"))


def _build_command(run: Run, planner: Planner) -> str | None:
    bad = planner.end_commits.get("bad")
    if not bad:
        return None
    return run.environments(planner.setup).builder.script(lambda path: planner.refs.repository.read(bad, path))


def forecast_text(plan: dict[str, Any]) -> str:
    costs = Costs()
    fewest, most = plan["builds"]
    prices = f"{duration(costs.check)} a check and {duration(costs.build)} a build"
    rows = [
        ("Good", plan["good"]),
        ("Bad", plan["bad"]),
        ("Between", _between(plan)),
        *(("Wheel", f"{wheel['version']}  {short(wheel['commit'])}") for wheel in plan["wheels"]),
        ("Python", plan["python"]),
        ("Check", plan["check_command"]),
        ("Build", plan["build_command"]),
        ("Expect", f"about {plan['checks']} checks if it fails steadily, and {fewest} to {most} builds"),
        ("Time", f"{' to '.join(map(duration, plan['seconds']))}, at {prices}"),
        ("Logs", plan["out"]),
        *(("Note", note) for note in plan["notes"]),
    ]
    return printable("\n".join(f"{name:9}{value}" for name, value in rows if value))


def _between(plan: dict[str, Any]) -> str:
    if not plan["build_command"]:
        return count(plan["commits"], "wheel")
    kinds = f"{plan['native_commits']:,} native, {plan['python_commits']:,} Python only"
    return f"{count(plan['commits'], 'commit')}: {kinds}"
