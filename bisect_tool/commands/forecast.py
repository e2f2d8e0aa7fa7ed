"""--dry-run: what a search would involve."""

import math
from typing import Any

from bisect_tool.binaries.build import build_script
from bisect_tool.check import command_line
from bisect_tool.commands.run import Run
from bisect_tool.model import Case
from bisect_tool.model.result import FORMAT
from bisect_tool.plan import cases as subjects
from bisect_tool.plan.planner import Planner, most_builds
from bisect_tool.plan.request import Request
from bisect_tool.plan.unused import unused
from bisect_tool.report.progress import Progress
from bisect_tool.report.words import count, duration, printable, short
from bisect_tool.search import Costs

CHECKS_BESIDES_NARROWING = 12


def _runner_source(request: Request, chart: Planner) -> str:
    if request.runner:
        return "\n".join(path.read_text("utf-8", "replace") for path in request.runner.glob("*.py"))
    folder, repository = request.project.runner, chart.repository
    if not repository or not folder or not chart.setup.watch_runner:
        return ""
    paths = [path for path in repository.files(chart.ends[1], folder) if path.rpartition("/")[0] == folder]
    return "\n".join(repository.read(chart.ends[1], path) or "" for path in paths if path.endswith(".py"))


def forecast(request: Request, case: Case, progress: Progress) -> dict[str, Any]:
    request = request.checked()
    with Run.open(request, request.out_for([case]), progress) as run:
        chart = run.chart([case])
        subject, course = subjects.subject(request, case, run.catalog(chart)), chart.course()
        line, costs, repository = course.line, Costs(), None if request.wheels_only else run.repository
        exact_keys = {base.key for base in course.wheels if not base.hint_only}
        inside = sum(0 <= base.position < len(line.keys) for base in course.wheels)
        fewest = 0 if inside > 1 else len({line.keys[0], line.keys[-1]} - exact_keys)
        most, checks = max(fewest, most_builds(course)), round(math.log2(len(line.steps))) + CHECKS_BESIDES_NARROWING
        bad = line.revisions[-1].commit
        return {
            "format": FORMAT,
            "good": line.revisions[0].commit,
            "bad": bad,
            "commits": len(line.steps),
            "native_commits": sum(step.native for step in line.steps),
            "python_commits": sum(step.python and not step.native for step in line.steps),
            "wheels": [
                {"version": b.version, "commit": b.commit} for b in sorted(course.wheels, key=lambda b: b.position)
            ],
            "python": chart.python.path,
            "case": subject.case.as_dict(),
            "check_command": command_line(subject.spec, _runner_source(request, chart)),
            "build_command": repository and build_script(chart.setup, lambda path: repository.read(bad, path)),
            "builds": [fewest, most],
            "checks": checks,
            "seconds": [checks * costs.check + builds * costs.build for builds in (fewest, most)],
            "out": str(run.out),
            "notes": [*course.notes, *unused(request, subject.case)],
        }


def forecast_text(plan: dict[str, Any]) -> str:
    costs, (fewest, most) = Costs(), plan["builds"]
    prices = f"{duration(costs.check)} a check and {duration(costs.build)} a build"
    kinds = f"{plan['native_commits']:,} native, {plan['python_commits']:,} Python only"
    rows = [
        ("Good", plan["good"]),
        ("Bad", plan["bad"]),
        (
            "Between",
            f"{count(plan['commits'], 'commit')}: {kinds}"
            if plan["build_command"]
            else count(plan["commits"], "wheel"),
        ),
        *(("Wheel", f"{wheel['version']}  {short(wheel['commit'])}") for wheel in plan["wheels"]),
        ("Python", plan["python"]),
        ("Check", plan["check_command"]),
        ("Build", plan["build_command"]),
        ("Expect", f"about {plan['checks']} checks if it fails steadily, and {fewest} to {most} builds"),
        (
            "Time",
            f"{' to '.join(map(duration, plan['seconds']))}, at {prices}",
        ),
        ("Logs", plan["out"]),
        *(("Note", note) for note in plan["notes"]),
    ]
    return printable("\n".join(f"{name:9}{value}" for name, value in rows if value))
