"""The bot's one comment on an issue."""

import time
from contextlib import suppress
from functools import cached_property
from typing import Any

from bisect_tool.bot.event import MARKER, Event
from bisect_tool.github import ATTEMPTS, GitHub, GitHubError, backoff

SECONDS_BETWEEN_UPDATES = 60


class Comment:
    def __init__(self, github: GitHub, event: Event, token: str, known_id: int | None) -> None:
        self.github, self.event, self.token, self.id = github, event, token, known_id
        self._issues, self._updated = f"/repos/{event.repository}/issues", -float("inf")

    @cached_property
    def _own_login(self) -> str | None:
        """A job's token has no user, and comments as a bot."""
        with suppress(GitHubError):
            return str(self.github.get("/user")["login"])
        return None

    def find(self, *, patient: bool = True) -> dict[str, Any] | None:
        """Anyone can type the marker, so the author must be the bot as well."""
        for comment in self.github.pages(f"{self._issues}/{self.event.issue}/comments", patient=patient):
            user = comment.get("user") or {}
            if (comment.get("body") or "").startswith(MARKER) and (
                comment["id"] == self.id
                or (user.get("login") == self._own_login if self._own_login else user.get("type") == "Bot")
            ):
                self.id = comment["id"]
                return dict(comment)
        return None

    def has_answered(self) -> bool:
        comment = self.find()
        return bool(comment and comment["body"].startswith(self._marker("answered")))

    def _marker(self, state: str) -> str:
        return f"{MARKER} {state} {self.event.id} -->"

    def _write(self, text: str, state: str, *, patient: bool) -> None:
        body = {"body": f"{self._marker(state)}\n{text}".replace(self.token, "[token]")}
        if self.id is not None:
            try:
                self.github.request("PATCH", f"{self._issues}/comments/{self.id}", body, patient=patient)
                return
            except GitHubError as error:
                if error.status != 404:
                    raise
                self.id = None  # someone deleted it
        if self.find(patient=patient):  # an earlier POST may have failed only in its reply
            return self._write(text, state, patient=patient)
        self.id = self.github.request(
            "POST", f"{self._issues}/{self.event.issue}/comments", body, patient=patient
        ).json()["id"]

    def progress(self, text: str) -> None:
        """Now and then, and never at the cost of the search."""
        if time.monotonic() - self._updated >= SECONDS_BETWEEN_UPDATES:
            self._updated = time.monotonic()
            with suppress(GitHubError):
                self._write(text, "working on", patient=False)

    def answer(self, text: str) -> None:
        for attempt in range(ATTEMPTS):
            had_comment = self.id is not None
            try:
                return self._write(text, "answered", patient=True)
            except GitHubError as error:
                if had_comment or not error.may_pass or attempt + 1 == ATTEMPTS:
                    raise
                time.sleep(backoff(attempt))
