"""One event, from the permission check to the posted answer."""

import json
import time
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

from bisect_tool.bot import compose
from bisect_tool.bot.comment import Comment
from bisect_tool.bot.event import Event, Order, parse_order
from bisect_tool.cache import Cache, flock
from bisect_tool.commands.check import check
from bisect_tool.commands.triage import run_plan, settled
from bisect_tool.errors import CannotRunError, InputError
from bisect_tool.files import decode, write_atomically
from bisect_tool.github import GitHub, GitHubError
from bisect_tool.history.repository import Repository
from bisect_tool.model import Case, digest
from bisect_tool.plan.request import Request
from bisect_tool.report.progress import Progress
from bisect_tool.triage.plan import MAIN, Plan
from bisect_tool.triage.report import read_report
from bisect_tool.triage.untrusted import as_data
from bisect_tool.triage.vocabulary import Settings

A_JOBS_TIME = 23 * 3600


@dataclass
class Bot:
    """`request` and `settings` are the operator's flags, and are trusted."""

    github: GitHub
    token: str
    request: Request
    settings: Settings

    def handle(self, event: Event) -> str:
        """What it did, for the job's log."""
        if not self._may_write(event):
            return f"ignored: {event.sender} has no write access"
        folder = (self.request.out or Cache().root / "bot") / event.repository / str(event.issue)
        folder.mkdir(parents=True, exist_ok=True)
        with ExitStack() as stack:
            try:
                stack.enter_context(flock(folder / f"{event.id}.lock", wait=False))
            except BlockingIOError:
                return "ignored: another job has this request"
            stack.enter_context(flock(folder))
            return self._answer_once(event, folder)

    def _may_write(self, event: Event) -> bool:
        try:
            rights = self.github.get(f"/repos/{event.repository}/collaborators/{event.sender}/permission")
        except GitHubError as error:
            if error.status == 404:
                return False
            raise
        return rights.get("permission") in ("admin", "write")

    def _answer_once(self, event: Event, folder: Path) -> str:
        """The answer is saved before it is posted, so a delivery after a failed post only posts it."""
        saved, posted, identity = folder / f"{event.id}.md", folder / f"{event.id}.posted", folder / "comment-id"
        comment = Comment(self.github, event, self.token, int(identity.read_text()) if identity.exists() else None)
        if posted.exists() or (not saved.exists() and comment.has_answered()):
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
        last = folder / "answer.md"
        earlier = f"\n\n---\n\n{last.read_text('utf-8')}" if last.exists() else ""
        request = replace(self.request, exact=True, published_only=True, max_time=self.request.max_time or A_JOBS_TIME)
        try:
            order = parse_order(event.arguments)
            plan = self._plan(event, order, folder)
            comment.progress(compose.working("starting") + earlier)
            with Progress(lambda step: comment.progress(compose.working(step) + earlier)) as progress:
                if order.recheck:
                    return self._recheck(plan, replace(request, out=folder / "recheck"), progress) + earlier
                write_atomically(folder / "cases.json", json.dumps(plan.cases))
                out = folder / f"run-{digest(plan.good, plan.bad, plan.cases)[:8]}"
                text = compose.answer(run_plan(plan, replace(request, out=out), progress), plan.unread)
        except (InputError, CannotRunError) as error:
            return compose.refusal(error) + earlier
        write_atomically(last, text)
        return text

    def _plan(self, event: Event, order: Order, folder: Path) -> Plan:
        plan = read_report(decode(event.report.encode(errors="replace"), "the issue"), event.title)
        if order.recheck:
            plan.bad = {MAIN: "trunk"}
            if (folder / "cases.json").exists():
                plan.cases = json.loads((folder / "cases.json").read_text("utf-8"))
        asked = as_data({"model": "any", **order.settings}, [])
        if "model" in order.settings:
            plan.unread = []
        ends = replace(self.request, good=self.request.good | order.good, bad=self.request.bad | order.bad)
        return settled(
            plan, ends.checked(complete=False), {name: asked[name] for name in order.settings} | self.settings
        )

    def _recheck(self, plan: Plan, request: Request, progress: Progress) -> str:
        with Repository.open(request.location or "", Cache()) as repository:
            tip = repository.default_tip()
        deadline, verdicts = time.monotonic() + (request.max_time or 0), []
        for case in map(Case.parse, plan.cases):
            timed = replace(request, max_time=max(0.001, deadline - time.monotonic()))
            verdicts.append((case, check(timed, case, progress, at=tip)))
        return compose.recheck(tip, verdicts)
