"""One event, from the permission check to the posted answer."""

import json
from contextlib import ExitStack
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from bisect_tool import api
from bisect_tool.bot import compose
from bisect_tool.bot.comment import Comment
from bisect_tool.bot.event import Event
from bisect_tool.bot.order import Order, UsageError, parse_order
from bisect_tool.cache import Cache, flock
from bisect_tool.commands.triage import cases_of, request_for, settled, to_recheck, write_summary
from bisect_tool.errors import CannotRunError, InputError
from bisect_tool.files import decode, write_atomically
from bisect_tool.github import GitHub, GitHubError
from bisect_tool.model import digest
from bisect_tool.redaction import redacted
from bisect_tool.report.progress import Progress
from bisect_tool.request.request import Request
from bisect_tool.triage.plan import Plan
from bisect_tool.triage.report import read_report
from bisect_tool.triage.settle import OpenQuestionError, understood
from bisect_tool.triage.vocabulary import Settings

# A GitHub job's token lasts a day, and the answer must be posted before that.
A_JOBS_TIME = 23 * 3600
# This file holds the cases of the last search, for a recheck.
CASES = "cases.json"
# This file holds the flags of a request that the bot answered with a question. The user's reply adds to them.
PENDING = "pending.json"
# This file holds a digest of each inferred value that the bot has shown, and whether a reply has confirmed it.
SHOWN = "inferred.json"
LAST_ANSWER = "answer.md"


@dataclass
class Bot:
    """`request` and `settings` are the operator's flags, and are trusted."""

    github: GitHub
    request: Request
    settings: Settings

    def handle(self, event: Event) -> str:
        """Handles the event, and returns a line for the job's log that says what was done."""
        if not self._may_write(event):
            return f"ignored: {event.sender} has no write access"
        folder = self._folder(event)
        folder.mkdir(parents=True, exist_ok=True)
        with ExitStack() as stack:
            try:
                stack.enter_context(flock(folder / f"{event.id}.lock", wait=False))
            except BlockingIOError:
                return "ignored: another job has this request"
            stack.enter_context(flock(folder))  # an issue's requests share a comment, so they take turns
            return self._answer_once(event, folder)

    def report_stop(self, event: Event) -> str:
        """Says in the comment that the job stopped, for a job that was killed before it could say so itself."""
        comment = Comment(self.github, event, None)
        if not comment.is_in_state("working on"):
            return "ignored: nothing was left unfinished"
        comment.stopped(compose.STOPPED + _earlier_answer(self._folder(event)))
        return f"said in comment {comment.id} that the job stopped"

    def _folder(self, event: Event) -> Path:
        return (self.request.out or Cache().root / "bot") / event.repository / str(event.issue)

    def _may_write(self, event: Event) -> bool:
        try:
            rights = self.github.get(f"/repos/{event.repository}/collaborators/{event.sender}/permission")
        except GitHubError as error:
            if error.status == 404:
                return False
            raise
        return rights.get("permission") in ("admin", "write")

    def _answer_once(self, event: Event, folder: Path) -> str:
        """Answers the event at most once. The answer is saved first, so a retry after a failed post only posts it."""
        saved = folder / f"{event.id}.md"
        posted = folder / f"{event.id}.posted"
        identity = folder / "comment-id"
        known_id = int(identity.read_text()) if identity.exists() else None
        comment = Comment(self.github, event, known_id)
        if posted.exists() or (not saved.exists() and comment.is_in_state("answered")):
            return "ignored: this request has been answered"
        if not saved.exists():
            write_atomically(saved, self._work(event, folder, comment))
        try:
            comment.answer(saved.read_text("utf-8"))
        except GitHubError as error:
            raise CannotRunError(f"{error}. The answer is in {saved}; run the job again to post it") from error
        write_atomically(identity, str(comment.id))
        posted.touch()
        return f"answered in comment {comment.id}"

    def _work(self, event: Event, folder: Path, comment: Comment) -> str:
        earlier = _earlier_answer(folder)
        # Nobody reviews an answer before it is posted, so only exact evidence will do.
        request = replace(self.request, exact=True, published_only=True, max_time=self.request.max_time or A_JOBS_TIME)

        def show(step: str) -> None:
            comment.progress(compose.working(step) + earlier)

        try:
            order = _order(event, folder)
            plan = _confirmed(self._plan(event, order, folder), order, folder)
            show(f"starting: {understood(plan)}")
            with Progress(show) as progress:
                if order.recheck:
                    return _recheck(plan, order, replace(request, out=folder / "recheck"), progress) + earlier
                text = _bisect(plan, request, folder, progress)
        except UsageError as error:
            return compose.usage(error) + earlier
        except OpenQuestionError as error:
            write_atomically(folder / PENDING, json.dumps(asdict(order)))
            return compose.questions(error) + earlier
        except (InputError, CannotRunError) as error:
            return compose.refusal(error) + earlier
        except BaseException:  # such as the signal of a job that is cancelled
            comment.stopped(compose.STOPPED + earlier)
            raise
        write_atomically(folder / LAST_ANSWER, text)
        return text

    def _plan(self, event: Event, order: Order, folder: Path) -> Plan:
        plan = read_report(decode(event.report.encode(errors="replace"), "the issue"), event.title)
        if order.recheck and (folder / CASES).exists():
            plan.cases = json.loads((folder / CASES).read_text("utf-8"))
            plan.questions = [question for question in plan.questions if question.is_about_ends]
            plan.inferred = [inference for inference in plan.inferred if inference.is_about_ends]
        if order.settings.keys() & {"model", "test"}:
            plan.unread = []  # the other rows were not asked for
        ends = replace(self.request, good=self.request.good | order.good, bad=self.request.bad | order.bad)
        settle = to_recheck if order.recheck else settled
        return settle(plan, ends.checked(complete=False), order.settings | self.settings, order.without)


def _confirmed(plan: Plan, order: Order, folder: Path) -> Plan:
    """A reply's "yes" confirms only what the bot has shown, since anyone's edit may have changed the issue since."""
    path = folder / SHOWN
    shown: dict[str, bool] = json.loads(path.read_text("utf-8")) if path.exists() else {}
    if order.yes:
        shown = dict.fromkeys(shown, True)
    unconfirmed = [inference for inference in plan.inferred if not shown.setdefault(digest(inference.text), False)]
    write_atomically(path, json.dumps(shown))
    if unconfirmed:
        raise OpenQuestionError(replace(plan, inferred=unconfirmed), [])
    return replace(plan, inferred=[])


def _order(event: Event, folder: Path) -> Order:
    order = parse_order(event.arguments)
    if not (folder / PENDING).exists():
        return order
    return order.after(Order(**json.loads((folder / PENDING).read_text("utf-8"))))


def _earlier_answer(folder: Path) -> str:
    """Returns the last answer, to append below progress or an error, since the bot has only one comment per issue."""
    if not (folder / LAST_ANSWER).exists():
        return ""
    return f"\n\n---\n\n{(folder / LAST_ANSWER).read_text('utf-8')}"


def _bisect(plan: Plan, request: Request, folder: Path, progress: Progress) -> str:
    write_atomically(folder / CASES, json.dumps(redacted(plan.cases)))
    # The same request gets the same folder, and so resumes.
    out = folder / f"run-{digest(plan.good, plan.bad, plan.cases)[:8]}"
    results = api.bisect_all(request_for(plan, replace(request, out=out)), cases_of(plan), on_progress=progress)
    write_summary(plan, results)
    # A search that ran out of time is resumed by the same reply, which needs the earlier flags again.
    if not any(result.timed_out for result in results):
        (folder / PENDING).unlink(missing_ok=True)
    return compose.answer(results, plan.unread, [*plan.notes, *plan.sources])


def _recheck(plan: Plan, order: Order, request: Request, progress: Progress) -> str:
    request = request_for(plan, request)
    return compose.recheck(api.recheck(request, cases_of(plan), at=order.at, revert=order.revert, on_progress=progress))
