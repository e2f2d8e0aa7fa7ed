"""Keeps one issue for each regression in the user's own GitHub repository."""

import re
from dataclasses import dataclass
from datetime import datetime, timedelta, timezone
from http import HTTPStatus
from typing import Any

from bisect_tool.errors import InputError
from bisect_tool.github import GitHub, GitHubError, own_client
from bisect_tool.model import digest
from bisect_tool.watch import issue_text
from bisect_tool.watch.folder import WatchFolder
from bisect_tool.watch.state import Issue, StoredRegression

# A flood of issues helps nobody. The rest are opened by later passes.
MOST_OPENED = 5
# This machine's clock may be ahead of GitHub's.
_CLOCK_ALLOWANCE = timedelta(days=1)
_REPOSITORY = re.compile(r"\w[\w.-]*/(?!\.+$)[\w.-]+", re.ASCII)


@dataclass
class Tracker:
    repository: str
    github: GitHub
    # How many issues this pass has tried to open.
    _opened: int = 0

    @classmethod
    def of(cls, repository: str) -> "Tracker":
        if not _REPOSITORY.fullmatch(repository):
            raise InputError(f"--github takes OWNER/REPO, not {repository!r}")
        github = own_client()
        if "Authorization" not in github.session.headers:
            raise InputError("set GITHUB_TOKEN to a token that can write to issues")
        return cls(repository, github)

    def update(self, folder: WatchFolder) -> list[str]:
        """Opens, edits and closes what needs it, and returns notes on whatever has to wait for the next pass."""
        regressions = folder.state.oldest_cause_first
        troubles = []
        for regression in regressions:
            try:
                self._update(folder, regression)
            except GitHubError as error:
                troubles.append(error)
                # The others may still work, unless GitHub itself cannot be reached.
                if error.may_pass:
                    break
        if troubles:
            return [f"The issues are not up to date, and the next pass tries again: {troubles[0]}."]
        if waiting := [one for one in regressions if not one.closed and not one.issue]:
            return [f"A pass opens at most {MOST_OPENED} issues, so {len(waiting)} must wait for a later one."]
        return []

    def _update(self, folder: WatchFolder, regression: StoredRegression) -> None:
        if regression.issue and regression.issue.is_over:
            return
        text = issue_text.body(folder.state, regression, folder.path)
        if not regression.issue or regression.issue.number is None:
            self._open(folder, regression, text)
        issue = regression.issue
        if not issue or issue.number is None or issue.sent == digest(text):
            return

        # It never sends "open", so an issue that a person has closed stays closed. Nor does it undo their title.
        change = {"body": text}
        if regression.closed:
            change |= {"state": "closed", "state_reason": "completed"}
        try:
            self.github.request("PATCH", f"/repos/{issue.repository}/issues/{issue.number}", change)
            issue.is_over = bool(regression.closed)
        except GitHubError as error:
            if error.status != HTTPStatus.GONE:
                raise
            issue.is_over = True
        issue.sent = digest(text)
        folder.save()

    def _open(self, folder: WatchFolder, regression: StoredRegression, text: str) -> None:
        """The attempt is stored before it is made. If its answer is lost, the next pass looks for the issue first."""
        issue = regression.issue
        posted = self._find(issue, issue_text.marker(folder.state, regression)) if issue else None
        if not issue or not posted:
            regression.issue = None
            # A regression that is fixed before it could be filed needs no issue.
            if regression.closed or self._opened == MOST_OPENED:
                return
            self._opened += 1
            since = f"{datetime.now(timezone.utc) - _CLOCK_ALLOWANCE:%Y-%m-%dT%H:%M:%SZ}"
            issue = regression.issue = Issue(self.repository, since, sent=digest(text))
            folder.save()
            content = {"title": issue_text.title(folder.state, regression), "body": text}
            posted = self.github.content(self.github.request("POST", f"/repos/{self.repository}/issues", content), dict)
        issue.number, issue.url = posted.get("number"), posted.get("html_url")
        folder.save()

    def _find(self, issue: Issue, marker: str) -> dict[str, Any] | None:
        """Returns the oldest issue with the marker. Nobody else could know the marker before that one was posted."""
        listed = self.github.pages(f"/repos/{issue.repository}/issues", state="all", since=issue.since)
        marked = [one for one in listed if (one.get("body") or "").startswith(marker)]
        return min(marked, key=lambda one: one.get("number", 0), default=None)
