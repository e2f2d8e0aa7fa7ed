"""The `triage` command: reads a report into a plan, turns the plan into a request, and writes the batch's summary."""

import sys
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from bisect_tool.errors import InputError
from bisect_tool.files import LARGEST_INPUT, decode, read_text, write_atomically
from bisect_tool.github import fetch_issue
from bisect_tool.model import BisectResult, Case
from bisect_tool.redaction import redacted, remember
from bisect_tool.report.markdown import batch_markdown
from bisect_tool.report.words import GO_ON
from bisect_tool.request.request import PROJECT, TIP, Request
from bisect_tool.triage.cases import Cases, UnusableCaseError
from bisect_tool.triage.folders import read_folder, read_folders
from bisect_tool.triage.plan import MAIN, Plan, looks_like_plan, parse_plan
from bisect_tool.triage.report import read_report
from bisect_tool.triage.settle import OpenQuestionError, gaps, with_flags
from bisect_tool.triage.vocabulary import Settings

REPORT_SUFFIXES = (".md", ".txt", ".html", ".htm", ".log", ".csv", ".tsv")
PLAN_SUFFIXES = (".json", ".yaml", ".yml")
SUMMARY = "report.md"


def read_plan(sources: Sequence[str]) -> Plan:
    if len(sources) > 1:
        if len(sources) > 2 or not all(Path(folder).is_dir() for folder in sources):
            raise InputError("give one report, or two folders: the baseline's and then the target's")
        return read_folders(Path(sources[0]), Path(sources[1]))

    [source] = sources
    if source == "-":
        return _read_standard_input()
    if source.startswith(("http://", "https://")):
        title, body = fetch_issue(source)
        return read_report(decode(body.encode(errors="replace"), source), title)
    if Path(source).is_dir():
        return read_folder(Path(source))
    return _read_file(source)


def _read_standard_input() -> Plan:
    text = decode(sys.stdin.buffer.read(LARGEST_INPUT + 1), "the input")
    if not looks_like_plan(text):
        return read_report(text)
    # Only a plan in a file may hold commands, since piped input may be the untrusted body of an issue.
    plan = parse_plan(text, "the input")
    if plan.good_env or plan.bad_env:
        raise InputError("only a plan in a file of your own can name an environment; give --good-env and --bad-env")
    written, plan.cases = plan.cases, []
    plan.is_unreviewed = True
    cases = Cases(plan)
    for case in written:
        try:
            cases.add(case)
        except UnusableCaseError as error:
            raise InputError(str(error)) from error
    return plan


def _read_file(source: str) -> Plan:
    text = read_text(Path(source))
    suffix = Path(source).suffix.lower()
    # A file with a report's suffix may be untrusted too, so it is never read as a plan.
    if suffix in REPORT_SUFFIXES:
        return read_report(text, table_name=Path(source).stem if suffix in (".csv", ".tsv") else "")
    if suffix in PLAN_SUFFIXES or looks_like_plan(text):
        # A pipe can have a name too, such as /dev/stdin.
        return replace(parse_plan(text, source), is_unreviewed=not Path(source).is_file() or source == "/dev/stdin")
    return read_report(text)


def drafted(plan: Plan, request: Request, flags: Settings, without: Sequence[str] = ()) -> Plan:
    """Returns the plan with the flags applied, which override it.

    Raises `OpenQuestionError` if the plan lacks a case or an end. The returned plan may still have other questions.
    """
    good = _renamed(request.good, PROJECT, MAIN)
    bad = _renamed(request.bad, PROJECT, MAIN)
    plan = with_flags(plan, good, bad, flags, without)
    remember([case.get("env") for case in plan.cases])
    if request.bad_env:  # two environments take the place of the report's ends
        plan = replace(plan.without_ends(), good=good, bad=bad, good_env=request.good_env, bad_env=request.bad_env)
    if missing := gaps(plan):
        raise OpenQuestionError(plan, missing + plan.questions)
    return plan


def refuse_questions(plan: Plan) -> None:
    if plan.questions:
        raise OpenQuestionError(plan, plan.questions)


def settled(plan: Plan, request: Request, flags: Settings, without: Sequence[str] = ()) -> Plan:
    """Returns the drafted plan if it is fit to run. Raises an error for an open question or an unreviewed script."""
    plan = drafted(plan, request, flags, without)
    if plan.is_unreviewed and "script" not in flags and any("script" in case for case in plan.cases):
        raise InputError(
            "a report's script runs only from a plan that you have saved: "
            "run `bisect-acc triage REPORT --plan > plan.yaml`, read it, then run `bisect-acc triage plan.yaml`"
        )
    refuse_questions(plan)
    return plan


def to_recheck(plan: Plan, request: Request, flags: Settings, without: Sequence[str] = ()) -> Plan:
    """Like `settled`, but a recheck has a commit of its own, so the plan's ends may be missing or in doubt."""
    is_sure = not any(one.is_about_ends for one in (*plan.questions, *plan.inferred))
    plan = plan if is_sure else plan.without_ends()
    return settled(replace(plan, bad={MAIN: TIP, **plan.bad}), request, flags, without)


def _renamed(ends: Mapping[str, str], old: str, new: str) -> dict[str, str]:
    return {new if name == old else name: ref for name, ref in ends.items()}


def request_for(plan: Plan, request: Request) -> Request:
    good, bad = _renamed(plan.good, MAIN, PROJECT), _renamed(plan.bad, MAIN, PROJECT)
    return replace(request, good=good, bad=bad, good_env=plan.good_env, bad_env=plan.bad_env)


def cases_of(plan: Plan) -> list[Case]:
    return [Case.parse(settings) for settings in plan.cases]


def write_summary(plan: Plan, results: Sequence[BisectResult]) -> None:
    """Writes the plan and the summary to the batch's folder, which is the parent of the cases' folders."""
    folder = results[0].out.parent
    write_atomically(folder / "plan-as-run.json", plan.as_text(as_json=True))
    write_atomically(folder / SUMMARY, batch_markdown(redacted(list(results)), plan.unread))


def write_summary_so_far(plan: Plan, results: Sequence[BisectResult]) -> None:
    """Writes the summary after an interrupt, unless an earlier run that finished left one, which says more."""
    if all(result.status == "error" for result in results):
        return  # no search has begun, so the folder may not be a run's yet
    earlier = results[0].out.parent / SUMMARY
    if not earlier.exists() or GO_ON.encode() in earlier.read_bytes():
        write_summary(plan, results)
