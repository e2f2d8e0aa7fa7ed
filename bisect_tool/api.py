"""The public Python API. docs/api.md describes it.

Each function that runs checks takes `on_progress`, which is called with every `Event`, and a `cancellation`, whose
`cancel()` makes it raise `CancelledError` once its processes have ended. A request that is wrong raises `InputError`,
and one that this machine cannot carry out raises `CannotRunError`.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from os import PathLike
from pathlib import Path

from bisect_tool.cancellation import Cancellation, CancelledError, nested, raise_if_cancelled
from bisect_tool.commands import bisect as bisect_command
from bisect_tool.commands import check as check_command
from bisect_tool.commands import explain as explain_command
from bisect_tool.commands import mark as mark_command
from bisect_tool.commands import status as status_command
from bisect_tool.commands.bisect import SearchCancelledError
from bisect_tool.errors import CannotRunError, InputError
from bisect_tool.model import BisectResult, Case, CheckResult, Commit, End, Observation, Outcome
from bisect_tool.model.events import Event, Listener, Note, Probed, SetUpBegan, SetUpEnded, Working, ignore
from bisect_tool.model.explanation import Explanation
from bisect_tool.model.marks import Mark, MarkVerdict
from bisect_tool.model.recheck import RecheckedCase, RecheckResult
from bisect_tool.model.result import Cause, Change, Counts, FailureRates, Favourite, GuiltyPackage
from bisect_tool.model.status import CaseStatus, LogTail, RunStatus, StepStatus
from bisect_tool.model.watch import Regression, WatchedCase, WatchResult
from bisect_tool.recheck.recheck import Question
from bisect_tool.recheck.recheck import recheck as recheck_cases
from bisect_tool.recheck.verdicts import Earlier
from bisect_tool.recipe import Recipes
from bisect_tool.report.progress import Progress
from bisect_tool.report.recheck import recheck_json
from bisect_tool.report.serialise import result_json
from bisect_tool.report.status import status_json
from bisect_tool.report.watch import watch_json
from bisect_tool.request.request import Request
from bisect_tool.request.stored import StoredSearch, require_secrets, with_secrets
from bisect_tool.validation import validated
from bisect_tool.watch.nightly_pass import make_a_pass
from bisect_tool.watch.plan import WatchPlan

__all__ = [
    "BisectResult",
    "Cancellation",
    "CancelledError",
    "CannotRunError",
    "Case",
    "CaseStatus",
    "Cause",
    "Change",
    "CheckResult",
    "Commit",
    "Counts",
    "End",
    "Event",
    "Explanation",
    "FailureRates",
    "Favourite",
    "GuiltyPackage",
    "InputError",
    "LogTail",
    "Mark",
    "Note",
    "Observation",
    "Outcome",
    "Probed",
    "Progress",
    "RecheckResult",
    "RecheckedCase",
    "Recipes",
    "Regression",
    "Request",
    "RunStatus",
    "SearchCancelledError",
    "SetUpBegan",
    "SetUpEnded",
    "StepStatus",
    "WatchPlan",
    "WatchResult",
    "WatchedCase",
    "Working",
    "bisect",
    "bisect_all",
    "check",
    "explain",
    "mark",
    "read_run",
    "recheck",
    "recheck_json",
    "result_json",
    "status",
    "status_json",
    "watch",
    "watch_json",
]


def bisect(
    request: Request, case: Case, *, on_progress: Listener = ignore, cancellation: Cancellation | None = None
) -> BisectResult:
    """Find one case's guilty commit, and write the run's folder. The same call, made again, resumes."""
    with _obeying(cancellation):
        return bisect_command.bisect(_sound_request(request), _sound_case(case), on_progress)


def bisect_all(
    request: Request,
    cases: Sequence[Case],
    *,
    on_progress: Listener = ignore,
    cancellation: Cancellation | None = None,
) -> tuple[BisectResult, ...]:
    """Returns a result for each case, in order.

    The cases share their builds. An error in one case becomes that case's result, and the others go on.
    """
    with _obeying(cancellation):
        sound_cases = [_sound_case(case) for case in cases]
        return tuple(bisect_command.bisect_all(_sound_request(request), sound_cases, on_progress))


def check(
    request: Request,
    case: Case,
    *,
    at: str | None = None,
    over: str | None = None,
    pins: Sequence[str] = (),
    on_progress: Listener = ignore,
    cancellation: Cancellation | None = None,
) -> CheckResult:
    """Run one case once: `at` a ref, or else in the environment of `request.python`.

    `over` is a ref whose binaries are used instead of those of `at`. Each of `pins` is PATH=SHA, and moves that pin
    file or submodule before the check.
    """
    with _obeying(cancellation):
        return check_command.check(_sound_request(request), _sound_case(case), on_progress, at, over, pins)


def recheck(
    request: Request,
    cases: Sequence[Case],
    *,
    at: str | None = None,
    over: str | None = None,
    revert: str | None = None,
    patches: Sequence[str | PathLike[str]] = (),
    run: str | PathLike[str] | None = None,
    on_progress: Listener = ignore,
    cancellation: Cancellation | None = None,
) -> RecheckResult:
    """Runs each case `at` a ref, by default the tip. With `revert` or `patches`, runs it without and with them.

    `run` is the folder that `read_run` took the cases from. Its results say how often a flaky case must pass, and how
    large a slowdown was.
    """
    with _obeying(cancellation):
        earlier = [Earlier()] * len(cases)
        if run:
            stored = StoredSearch.read(Path(run).resolve())
            earlier = [Earlier.read(stored.folder_of(index)) for index in stored.indexes]
        if len(earlier) != len(cases):
            raise InputError(f"{run} has {len(earlier)} cases, and {len(cases)} were given")
        request = _sound_request(request)
        require_secrets(*request.requirements, request.build, request.wheels)
        question = Question(at, over, revert, [request.cwd / path for path in patches])
        return recheck_cases(request, list(map(_sound_case, cases)), earlier, question, on_progress)


def read_run(run: str | PathLike[str]) -> tuple[Request, list[Case]]:
    """Returns a run's request, without its `out`, and its cases. A case's folder in a batch gives that case alone."""
    stored = StoredSearch.read(Path(run).resolve())
    return replace(stored.request, out=None), [stored.cases[index] for index in stored.indexes]


def watch(
    request: Request,
    plan: WatchPlan,
    *,
    github: str | None = None,
    explain: bool = True,
    on_progress: Listener = ignore,
    cancellation: Cancellation | None = None,
) -> WatchResult:
    """Makes one pass of the nightly loop, with its state in `request.out`. `github` is OWNER/REPO, for the issues."""
    with _obeying(cancellation):
        return make_a_pass(replace(_sound_request(request), explain=explain), plan, github, on_progress)


def explain(
    run: str | PathLike[str],
    *,
    max_time: float | None = None,
    max_builds: int | None = None,
    on_progress: Listener = ignore,
    cancellation: Cancellation | None = None,
) -> tuple[BisectResult, ...]:
    """Explains a finished run, and returns one result for each of its cases. By default, nothing is built."""
    with _obeying(cancellation):
        stored = StoredSearch.read(Path(run).resolve())
        return tuple(explain_command.explain(stored, on_progress, max_time, max_builds))


def status(run: str | PathLike[str]) -> RunStatus:
    """Returns the progress, findings and cost of the run in a folder. Safe to call while the run is going on."""
    return status_command.status(StoredSearch.read(Path(run).resolve()))


def mark(run: str | PathLike[str], verdict: MarkVerdict, ref: str) -> Mark:
    """Marks REF or REF..REF as good, bad or skip. The run uses the mark from its next decision on."""
    checked = validated(Mark, {"verdict": verdict, "revisions": [ref]}, "the mark")
    return mark_command.mark(StoredSearch.read(Path(run).resolve()), checked.verdict, *checked.revisions)


@contextmanager
def _obeying(cancellation: Cancellation | None) -> Iterator[None]:
    with (cancellation or nested()).scope():
        raise_if_cancelled()
        yield


def _sound_request(request: Request) -> Request:
    """Returns the request validated like flags, since a dataclass accepts any value.

    Its paths are made absolute, because checks run in other folders.
    """
    request = validated(Request, vars(request), "the request")
    cwd = request.cwd.absolute()
    return replace(
        request,
        cwd=cwd,
        patches=tuple(cwd / path for path in request.patches),
        runner=request.runner and cwd / request.runner,
        torchbench=request.torchbench and cwd / request.torchbench,
    )


def _sound_case(case: Case) -> Case:
    return with_secrets(Case.parse(case.as_dict()))
