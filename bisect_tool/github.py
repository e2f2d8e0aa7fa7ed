"""The little of GitHub's REST API that the tool needs, with patience."""

import os
import re
import time
from collections.abc import Iterator
from typing import Any
from urllib.parse import urlparse

import requests

from bisect_tool.errors import CannotRunError, InputError

PUBLIC_API = "https://api.github.com"
ATTEMPTS = 6
LONGEST_WAIT = 3700
_ISSUE_URL = re.compile(r"(https?://[^/]+)(?:/api/v3)?(?:/repos)?/([\w.-]+/[\w.-]+)/(?:issues|pull)/(\d+)/?(?:[#?].*)?")


class GitHubError(CannotRunError):
    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status

    @property
    def may_pass(self) -> bool:
        return self.status is None or self.status >= 500


def backoff(attempt: int) -> float:
    return float(0.5 * 2**attempt)


def _rate_limit_wait(response: requests.Response, attempt: int) -> float | None:
    headers = response.headers
    if response.status_code not in (403, 429):
        return None
    if headers.get("retry-after", "").isdecimal():
        return float(headers["retry-after"])
    if headers.get("x-ratelimit-remaining") == "0" and headers.get("x-ratelimit-reset", "").isdecimal():
        return max(0.0, float(headers["x-ratelimit-reset"]) - time.time()) + 1
    return 60.0 * 2**attempt if response.status_code == 429 or "rate limit" in response.text.lower() else None


class GitHub:
    def __init__(self, api: str, token: str | None) -> None:
        self.api, self.session = api.rstrip("/"), requests.Session()
        self.session.headers.update({"Accept": "application/vnd.github+json", "User-Agent": "bisect-acc"})
        if token:
            self.session.headers["Authorization"] = f"Bearer {token}"

    def request(self, method: str, path: str, body: Any = None, *, patient: bool = True) -> requests.Response:
        """A POST that fails on the server's side is not repeated here, since it may have taken effect."""
        attempts = ATTEMPTS if patient else 1
        for attempt in range(attempts):
            try:
                response = self.session.request(method, self.api + path, json=body, timeout=60 if patient else 10)
            except requests.RequestException as failure:
                error, limit = GitHubError(f"cannot reach GitHub's API at {self.api} ({type(failure).__name__})"), None
            else:
                if response.ok:
                    return response
                error = GitHubError(f"GitHub answers {response.status_code} to {method} {path}", response.status_code)
                limit = _rate_limit_wait(response, attempt)
            retry = limit <= LONGEST_WAIT if limit is not None else error.may_pass and method != "POST"
            if not retry or attempt + 1 == attempts:
                break
            time.sleep(backoff(attempt) if limit is None else limit)
        raise error

    def get(self, path: str) -> Any:
        try:
            return self.request("GET", path).json()
        except ValueError as error:
            raise GitHubError(f"{self.api} does not answer in JSON; is it GitHub's API?") from error

    def pages(self, path: str, *, patient: bool = True) -> Iterator[Any]:
        """Only a link's path and query are followed, so the token goes to no other host."""
        following: str | None = f"{path}?per_page=100"
        while following:
            response = self.request("GET", following, patient=patient)
            yield from response.json()
            link = urlparse(response.links["next"]["url"]) if "next" in response.links else None
            following = (link and f"{link.path.removeprefix(urlparse(self.api).path)}?{link.query}") or None


def fetch_issue(url: str) -> tuple[str, str]:
    """Its title and body. The token goes only to the API that it is meant for."""
    found = _ISSUE_URL.fullmatch(url)
    if not found:
        raise InputError(f"{url} is no issue's URL, which ends in OWNER/REPO/issues/NUMBER")
    host = found[1].lower()
    own = os.environ.get("GITHUB_API_URL") or PUBLIC_API
    is_own = host in ("https://github.com", "https://www.github.com") or urlparse(host).netloc == urlparse(own).netloc
    token = os.environ.get("GITHUB_TOKEN") or os.environ.get("GH_TOKEN")
    client = GitHub(own, token) if is_own else GitHub(f"{host}/api/v3", None)
    try:
        issue = client.get(f"/repos/{found[2]}/issues/{found[3]}")
    except GitHubError as error:
        raise InputError(f"cannot read {url}: {error}; for a private repository, set GITHUB_TOKEN") from error
    return issue.get("title") or "", issue.get("body") or ""
