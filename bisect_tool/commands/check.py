"""One case, once."""

import os
import re
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from bisect_tool.check import describe, run_check
from bisect_tool.check.catalog import UnknownModelError
from bisect_tool.commands.run import Run
from bisect_tool.engine.session import OutOfTimeError, Session
from bisect_tool.engine.tasks import proven
from bisect_tool.errors import CannotRunError, InputError
from bisect_tool.history.pinned import revision_key
from bisect_tool.host import machine
from bisect_tool.host.interpreter import Interpreter, active
from bisect_tool.model import Binaries, Case, Outcome, Revision
from bisect_tool.model.environment import Environment
from bisect_tool.model.result import FORMAT
from bisect_tool.plan import cases as subjects
from bisect_tool.plan.request import Request
from bisect_tool.plan.search_plan import SearchPlan, wheel_course
from bisect_tool.plan.unused import unused, unused_in_place
from bisect_tool.report.progress import Progress
from bisect_tool.report.serialise import outcome_json
from bisect_tool.report.words import figure_words, margin_words, printable


@dataclass(frozen=True)
class Verdict:
    outcome: Outcome
    commit: str | None = None
    version: str | None = None
    exact: bool = True
    log: Path | None = None
    fingerprint: dict[str, str] = field(default_factory=dict)


def check(
    request: Request,
    case: Case,
    progress: Progress,
    *,
    at: str | None = None,
    over: str | None = None,
    pins: Sequence[str] = (),
) -> Verdict:
    if not at and (over or pins):
        raise InputError("--over and --pin need --at")
    if request.wheels_only and (over or pins):
        raise InputError("--wheels-only runs a wheel as it is, so it cannot go with --over or --pin")
    if not all(re.fullmatch(r"[\w./-]+=[0-9a-f]{40}", pin) for pin in pins):
        raise InputError("--pin takes PATH=SHA, with the full hash")
    request = replace(request, good={"": over or at or ""}, bad={"": at or ""}).checked()
    if request.requirements and not at:
        raise InputError("without --at the check runs in --python's own environment; install --with's packages there")
    for sentence in unused(request, case) if at else [*unused_in_place(request), *unused(request, case)]:
        progress.line(sentence)
    out = request.out_for([case]) if request.out else Path(tempfile.mkdtemp(prefix="bisect-acc-check-"))
    try:
        if not at:
            return _check_in_place(request, case, out)
        with Run.open(request, out, progress) as run:
            return _check_at(run, case, over, tuple((path, sha) for path, sha in (pin.split("=") for pin in pins)))
    except UnknownModelError as error:
        return Verdict(Outcome("skip", "unknown model", remedy=str(error)))
    except OutOfTimeError:
        return Verdict(Outcome("skip", "the time limit was reached"))
    except CannotRunError as error:  # exit 1 would read as a failing check
        return Verdict(Outcome("skip", "the check could not be set up", remedy=str(error)))


def _check_in_place(request: Request, case: Case, out: Path) -> Verdict:
    checkout = Path(request.repos.get("") or request.cwd) / (request.project.runner or "")
    if case.uses_runner and not request.runner and request.project.runner and checkout.is_dir():
        request = replace(request, runner=checkout)
    subject = subjects.subject(request, case, subjects.catalog(request, None, []))
    python, device = Interpreter.at(request.python) if request.python else active(), subject.spec.device
    spec = replace(subject.spec, log=out / "logs" / "check.log")
    with tempfile.TemporaryDirectory() as scratch:
        launcher = Path(scratch, "bin", "python")
        launcher.parent.mkdir()
        launcher.write_text('#!/bin/sh\nexec "$BISECT_ACC_PYTHON" "$@"\n')
        launcher.chmod(0o755)
        path = os.pathsep.join([str(launcher.parent), os.path.dirname(python.path), os.environ.get("PATH", "")])
        env = {**os.environ, "PATH": path, "BISECT_ACC_PYTHON": python.path}
        environment = Environment(
            python.path, env, Path(scratch), runner=request.runner, checkout=request.torchbench, is_own=True
        )
        facts = describe(device, environment) if device.proof else {}
        if device.proof and not facts:
            raise InputError(f"{python.path} cannot import torch, and so can use no {device.name} device")
        facts = proven(device, environment, facts)
        facts.pop("build_config", None)
        return Verdict(run_check(spec, environment), log=spec.log, fingerprint=machine.fingerprint(device) | facts)


def cheapest_exact_base(session: Session, course: SearchPlan, revision: Revision) -> Binaries:
    workshop = session.workshop
    assert workshop.repository is not None
    key = revision_key(workshop.repository, workshop.kinds, revision)
    wheels = [base for base in course.wheels if base.key == key and not base.hint_only]
    return min(
        wheels, key=lambda base: base.commit != revision.commit, default=Binaries(f"build-{key}", "build", key, 0)
    )


def _check_at(run: Run, case: Case, over: str | None, pins: tuple[tuple[str, str], ...]) -> Verdict:
    chart = run.chart([case])
    subject = subjects.subject(run.request, case, run.catalog(chart))
    if run.request.wheels_only:
        course = wheel_course([chart.wheel_line.ends[1]] * 2, walk_back=False)
        revision = binaries_of = course.line.revisions[0]
    else:
        revision = Revision(chart.ends[1], pins)
        binaries_of = Revision(chart.resolve(over)) if over else revision
        course = chart.between(binaries_of.commit, binaries_of.commit)
    run.journal.begin(check=case.as_dict())
    with run.session(chart, course) as session:
        base = (
            next(iter(course.wheels)) if run.request.wheels_only else cheapest_exact_base(session, course, binaries_of)
        )
        if base.kind == "build" and base.id not in session.built and not run.request.project.build:
            subjects.require_imports(subject, session.workshop)
            subjects.require_cards(subject)
        exact = not over or cheapest_exact_base(session, course, revision).key == base.key
        aside = f"check:{len(run.journal.runs)}"
        seen = session.probe_once(subject, course, revision, base, aside, exact=exact, build=binaries_of)
        fingerprint = session.executor.fingerprint | {k: v for k, v in seen.torch.items() if k.startswith("torch_")}
    return Verdict(
        seen.outcome, revision.commit, seen.version, exact, run.out / seen.log if seen.log else None, fingerprint
    )


def check_json(verdict: Verdict) -> dict[str, Any]:
    where = {name: getattr(verdict, name) for name in ("commit", "version", "exact", "fingerprint")}
    return {"format": FORMAT, **outcome_json(verdict.outcome), **where, "log": verdict.log and str(verdict.log)}


def check_text(verdict: Verdict) -> str:
    outcome = verdict.outcome
    rows = {
        "verdict": outcome.verdict + ("" if verdict.exact else " (a hint: these are another commit's binaries)"),
        "signature": outcome.signature,
        "margin": margin_words(outcome) + " (borderline)" * outcome.borderline,
        "figures": figure_words(outcome.figures if outcome.margin is None else {}) or outcome.figure,
        "remedy": outcome.remedy,
        "log": verdict.log,
    }
    return printable("\n".join(f"{name}: {value}" for name, value in rows.items() if value))
