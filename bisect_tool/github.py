"""A minimal client for GitHub's REST API, with retries."""

import os
import re
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple, TypeVar
from urllib.parse import urlencode, urlparse

import requests

from bisect_tool import cancellation
from bisect_tool.errors import CannotRunError, InputError
from bisect_tool.redaction import remember

T = TypeVar("T")

PUBLIC_API = "https://api.github.com"
# With the backoff doubling from half a second, the retries outlast an outage of about 15 seconds.
ATTEMPTS = 6
FIRST_BACKOFF_SECONDS = 0.5
# GitHub asks for at least a minute where a rate limit names no time.
FIRST_RATE_LIMIT_SECONDS = 60.0
# In seconds. Rate limits are reset every hour, so a little over that is the most worth waiting.
LONGEST_WAIT = 3700
# In seconds. `SHORT_TIMEOUT` is for requests made with `patient=False`.
TIMEOUT = 60
SHORT_TIMEOUT = 10
RATE_LIMITED = (403, 429)
# The most that GitHub allows.
PAGE_SIZE = 100

# Such as https://github.com/pytorch/pytorch/issues/93230#issuecomment-1, a pull request's URL, or either's in the API.
_ISSUE_URL = re.compile(
    r"(?P<host>https?://[^/]+)(?:/api/v3)?(?:/repos)?"
    r"/(?P<repository>[\w.-]+/[\w.-]+)/(?:issues|pull)/(?P<number>\d+)/?(?:[#?].*)?"
)

_bots_token: str | None = None


class Issue(NamedTuple):
    title: str
    body: str


class GitHubError(CannotRunError):
    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status

    @property
    def may_pass(self) -> bool:
        """Whether the fault is the network's or the server's, so that the same request may work later."""
        return self.status is None or self.status >= 500


def backoff(attempt: int) -> float:
    return float(FIRST_BACKOFF_SECONDS * 2**attempt)


def _rate_limit_wait(response: requests.Response, attempt: int) -> float | None:
    """Returns the seconds to wait under GitHub's documented rules, or None if the response is not a rate limit."""
    headers = response.headers
    if response.status_code not in RATE_LIMITED:
        return None
    if headers.get("retry-after", "").isdecimal():
        return float(headers["retry-after"])
    if headers.get("x-ratelimit-remaining") == "0" and headers.get("x-ratelimit-reset", "").isdecimal():
        until_reset = float(headers["x-ratelimit-reset"]) - time.time()
        return max(0.0, until_reset) + 1  # the reset is given in whole seconds
    if response.status_code == 429 or "rate limit" in response.text.lower():
        return float(FIRST_RATE_LIMIT_SECONDS * 2**attempt)
    return None


def _retry_wait(method: str, error: GitHubError, rate_limit_wait: float | None, attempt: int) -> float | None:
    """Returns the seconds to wait before retrying a failed request, or None if it should not be retried."""
    if rate_limit_wait is not None:
        if rate_limit_wait > LONGEST_WAIT:
            return None
        return rate_limit_wait
    if error.may_pass and method != "POST":
        return backoff(attempt)
    return None


class GitHub:
    def __init__(self, api: str, token: str | None) -> None:
        self.api = api.rstrip("/")
        self.session = requests.Session()
        self.session.headers.update({"Accept": "application/vnd.github+json", "User-Agent": "bisect-acc"})
        if token:
            self.session.headers["Authorization"] = f"Bearer {token}"

    def request(self, method: str, path: str, body: Any = None, *, patient: bool = True) -> requests.Response:
        """Returns a successful response, or raises `GitHubError`. With `patient=False`, makes one short attempt.

        A POST that fails on the server's side is not repeated here, since it may have taken effect.
        """
        attempts = ATTEMPTS
        timeout = TIMEOUT
        if not patient:
            attempts = 1
            timeout = SHORT_TIMEOUT
        for attempt in range(attempts):
            try:
                response = self.session.request(method, self.api + path, json=body, timeout=timeout)
            except requests.RequestException as failure:
                error = GitHubError(f"cannot reach GitHub's API at {self.api} ({type(failure).__name__})")
                rate_limit_wait = None
            else:
                if response.ok:
                    return response
                error = GitHubError(f"GitHub answers {response.status_code} to {method} {path}", response.status_code)
                rate_limit_wait = _rate_limit_wait(response, attempt)
            wait = _retry_wait(method, error, rate_limit_wait, attempt)
            if wait is None or attempt + 1 == attempts:
                break
            cancellation.sleep(wait)
        raise error

    def content(self, response: requests.Response, kind: type[T]) -> T:
        """Returns the response's JSON. Raises `GitHubError` for anything else, such as a proxy's or a login page."""
        with suppress(ValueError, RecursionError):
            if isinstance(content := response.json(), kind):
                return content
        raise GitHubError(f"{self.api} does not answer in JSON as GitHub does; is it GitHub's API?")

    def get(self, path: str) -> dict[str, Any]:
        return self.content(self.request("GET", path), dict)

    def pages(self, path: str, *, patient: bool = True, **query: str) -> Iterator[Any]:
        """Yields the items on every page of a list."""
        page: str | None = f"{path}?{urlencode({'per_page': PAGE_SIZE, **query})}"
        while page:
            response = self.request("GET", page, patient=patient)
            yield from (item for item in self.content(response, list) if isinstance(item, dict))
            page = self._next_page(response)

    def _next_page(self, response: requests.Response) -> str | None:
        """Returns the next page's path and query, or None. The host is dropped, so the token goes to no other host."""
        if "next" not in response.links:
            return None
        link = urlparse(response.links["next"]["url"])
        path = link.path.removeprefix(urlparse(self.api).path)
        return f"{path}?{link.query}"


def use_token(token: str) -> None:
    """Sets the token for the bot, which removes it from the environment so that no build or check can read it."""
    global _bots_token
    _bots_token = token
    remember({"GITHUB_TOKEN": token})


def _own_api() -> str:
    return (os.environ.get("GITHUB_API_URL") or PUBLIC_API).rstrip("/")


def own_client() -> GitHub:
    """Returns a client for the server that the token belongs to."""
    return GitHub(_own_api(), _bots_token or os.environ.get("GITHUB_TOKEN") or os.environ.get("GH_TOKEN"))


def client_at(api: str) -> GitHub:
    """Returns a client for `api`, which carries the token only if the token belongs to that server."""
    if api.rstrip("/") != _own_api():
        return GitHub(api, None)
    return own_client()


def api_of(host: str) -> str:
    """Returns a host's API URL. Any host but github.com and the token's own is assumed to be GitHub Enterprise."""
    if host in ("https://github.com", "https://www.github.com", PUBLIC_API):
        return PUBLIC_API
    if urlparse(host).netloc == urlparse(_own_api()).netloc:
        return _own_api()
    return f"{host}/api/v3"


def fetch_issue(url: str) -> Issue:
    found = _ISSUE_URL.fullmatch(url)
    if not found:
        raise InputError(f"{url} is no issue's URL, which ends in OWNER/REPO/issues/NUMBER")
    client = client_at(api_of(found["host"].lower()))
    try:
        issue = client.get(f"/repos/{found['repository']}/issues/{found['number']}")
    except GitHubError as error:
        raise InputError(f"cannot read {url}: {error}; for a private repository, set GITHUB_TOKEN") from error
    return Issue(str(issue.get("title") or ""), str(issue.get("body") or ""))
