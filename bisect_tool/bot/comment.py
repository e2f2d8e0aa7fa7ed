"""The bot's one comment on an issue. Progress edits it, and an answer replaces it, since an edit notifies nobody."""

import math
import time
from contextlib import suppress
from functools import cached_property
from http import HTTPStatus
from typing import Any

from bisect_tool import cancellation
from bisect_tool.bot.event import MARKER, Event
from bisect_tool.github import ATTEMPTS, GitHub, GitHubError, backoff
from bisect_tool.redaction import redacted

# Each progress update counts against the token's rate limit, and enough must be left to post the answer.
SECONDS_BETWEEN_UPDATES = 60


class Comment:
    """`id` is None until the comment has been found or posted. A `patient` request waits and tries again."""

    def __init__(self, github: GitHub, event: Event, known_id: int | None) -> None:
        self.github = github
        self.event = event
        self.id = known_id
        self._issues_path = f"/repos/{event.repository}/issues"
        self._comments_path = f"{self._issues_path}/{event.issue}/comments"
        self._updated_at = -math.inf

    @cached_property
    def _own_login(self) -> str | None:
        """The token's user name. None for a CI job's token, which has no user and comments as a bot."""
        with suppress(GitHubError):
            return self.github.get("/user").get("login")
        return None

    def _own(self, *, patient: bool = True) -> list[dict[str, Any]]:
        return list(filter(self._is_ours, self.github.pages(self._comments_path, patient=patient)))

    def find(self, *, patient: bool = True) -> dict[str, Any] | None:
        """Looks for the comment on the issue, and remembers its id."""
        if not (own := self._own(patient=patient)):
            return None
        self.id = own[-1]["id"]
        return own[-1]

    def _is_ours(self, comment: dict[str, Any]) -> bool:
        body = comment.get("body") or ""
        if not body.startswith(MARKER):
            return False
        if comment.get("id") == self.id:
            return True
        # Anyone can type the marker, so the author must be the bot as well.
        author = comment.get("user") or {}
        if self._own_login:
            return author.get("login") == self._own_login
        return author.get("type") == "Bot"

    def is_in_state(self, state: str) -> bool:
        """Returns whether the comment's marker shows `state`, such as `working on` or `answered`, for this event."""
        comment = self.find()
        if comment is None:
            return False
        return bool(comment["body"].startswith(self._marker(state)))

    def _marker(self, state: str) -> str:
        return f"{MARKER} {state} {self.event.id} -->"

    def _write(self, text: str, state: str) -> None:
        """Edits the comment, or else posts it, in one quick attempt."""
        body = {"body": redacted(f"{self._marker(state)}\n{text}")}
        # An earlier POST may have created the comment even though its response was an error or was lost.
        if not self._edit(body) and not (self.find(patient=False) and self._edit(body)):
            self._post(body, patient=False)

    def _post(self, body: dict[str, str], *, patient: bool) -> None:
        response = self.github.request("POST", self._comments_path, body, patient=patient)
        self.id = self.github.content(response, dict).get("id")

    def _edit(self, body: dict[str, str]) -> bool:
        """Returns whether there was a comment to edit."""
        if self.id is None:
            return False
        try:
            self.github.request("PATCH", f"{self._issues_path}/comments/{self.id}", body, patient=False)
        except GitHubError as error:
            if error.status != HTTPStatus.NOT_FOUND:
                raise
            self.id = None  # someone deleted it
            return False
        return True

    def progress(self, text: str) -> None:
        """Shows the text if an update is due. Trouble with GitHub neither stops the search nor holds it up."""
        if time.monotonic() - self._updated_at < SECONDS_BETWEEN_UPDATES:
            return
        self._updated_at = time.monotonic()
        with suppress(GitHubError):
            self._write(text, "working on")

    def stopped(self, text: str) -> None:
        """Says that the job stopped, in one quick attempt, since a cancelled job has only seconds left.

        This does not count as an answer, so the event can be delivered again.
        """
        with suppress(GitHubError):
            self._write(text, "stopped on")

    def answer(self, text: str) -> None:
        """Posts the answer as a new comment that mentions the sender, and then deletes the earlier comment.

        `GitHub.request` does not retry a POST, which could leave two comments. It is retried here, after a look.
        """
        body = {"body": redacted(f"{self._marker('answered')}\n@{self.event.sender}\n\n{text}")}
        for attempt in range(ATTEMPTS):
            try:
                if not self.is_in_state("answered"):
                    self._post(body, patient=True)
                break
            except GitHubError as error:
                if not error.may_pass or attempt + 1 == ATTEMPTS:
                    raise
                cancellation.sleep(backoff(attempt))
        # The answer stands whatever becomes of these, and the next answer tries again.
        with suppress(GitHubError):
            for earlier in self._own()[:-1]:
                self.github.request("DELETE", f"{self._issues_path}/comments/{earlier['id']}")
