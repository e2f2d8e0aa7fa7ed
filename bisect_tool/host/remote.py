"""HTTP requests with retries. Every wait for a server ends on a cancellation or at the time limit."""

import hashlib
import math
import threading
import time
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import requests
from requests.adapters import HTTPAdapter, Retry

from bisect_tool import cancellation
from bisect_tool.errors import CannotRunError
from bisect_tool.host.trouble import BadWheelError
from bisect_tool.redaction import without_password

TIMEOUT = (15, 90)  # seconds: the connect timeout and the read timeout
# Enough attempts to get past a transient error, but few enough to fail quickly if a server is down.
ATTEMPTS = 4
BACKOFF_SECONDS = 0.3
# The HTTP statuses that are worth a retry.
BUSY = (429, 500, 502, 503, 504)
# The HTTP statuses for a missing file. S3 returns 403 to clients that may not list the bucket.
ABSENT = (403, 404, 410)
# Planning makes hundreds of small requests, whose time is nearly all latency.
REQUESTS_AT_ONCE = 8
# How often a wait for a server checks for a cancellation and for the time limit.
POLL_SECONDS = 0.1
# A cancelled download stops after the current chunk.
CHUNK_BYTES = 1024 * 1024

Item = TypeVar("Item")
Answer = TypeVar("Answer")


class TimeLimitError(CannotRunError):
    pass


def session() -> requests.Session:
    client = requests.Session()
    retry = Retry(total=ATTEMPTS - 1, connect=1, read=1, backoff_factor=BACKOFF_SECONDS, status_forcelist=BUSY)
    for scheme in ("http://", "https://"):
        client.mount(scheme, HTTPAdapter(max_retries=retry))
    return client


def side_by_side(function: Callable[[Item], Answer], items: Iterable[Item]) -> list[Answer]:
    """Returns `function(item)` for each item, computed in parallel threads. An interrupt cancels every request.

    It is meant for planning, when no probe is running.
    """
    requests_in_flight = cancellation.nested()

    def work(item: Item) -> Answer:
        with requests_in_flight.scope():
            return function(item)

    with cancellation.shielded(), ThreadPoolExecutor(REQUESTS_AT_ONCE) as pool:
        try:
            futures = [pool.submit(work, item) for item in items]
            return [_result_of(future) for future in futures]
        except BaseException:
            requests_in_flight.cancel()
            pool.shutdown(cancel_futures=True)
            raise


def _result_of(future: Future[Answer]) -> Answer:
    """Waits for the result by polling, since a wait with no timeout misses a signal that arrives just before it."""
    while not wait([future], timeout=POLL_SECONDS).done:
        cancellation.raise_if_cancelled()
    return future.result()


@dataclass(frozen=True)
class Client:
    """An HTTP client. `deadline` is a `time.monotonic` value. Probes need none, as the time limit cancels them."""

    deadline: float = math.inf

    def awaiting(self, url: str, request: Callable[[], Answer]) -> Answer:
        """Returns the result of `request()`, or raises if a cancellation or the deadline comes first.

        A socket read cannot be interrupted, so the request runs in a daemon thread that can be abandoned.
        """
        future: Future[Answer] = Future()

        def work() -> None:
            try:
                future.set_result(request())
            except Exception as error:
                future.set_exception(error)

        with cancellation.shielded():
            threading.Thread(target=work, daemon=True).start()
            while not wait([future], timeout=POLL_SECONDS).done:
                cancellation.raise_if_cancelled()
                if time.monotonic() > self.deadline:
                    raise TimeLimitError(f"the time limit was reached while waiting for {without_password(url)}")
            return future.result()

    def get(self, url: str) -> requests.Response:
        response = self.awaiting(url, lambda: session().get(url, timeout=TIMEOUT))
        response.raise_for_status()
        return response

    def exists(self, url: str) -> bool:
        try:
            response = self.awaiting(url, lambda: session().head(url, timeout=TIMEOUT, allow_redirects=True))
        except requests.RequestException:
            return False
        return response.ok

    def lacks(self, url: str) -> bool:
        """Returns whether the server reports that the file does not exist. Any other error is raised."""
        response = self.awaiting(url, lambda: session().head(url, timeout=TIMEOUT, allow_redirects=True))
        if response.status_code in ABSENT:
            return True
        response.raise_for_status()
        return False

    def download(self, url: str, destination: Path, sha256: str | None) -> None:
        abandoned = threading.Event()
        try:
            self.awaiting(url, lambda: _download(url, destination, sha256, abandoned))
        finally:
            abandoned.set()


def _download(url: str, destination: Path, sha256: str | None, abandoned: threading.Event) -> None:
    trouble = ""
    for attempt in range(ATTEMPTS):
        if abandoned.wait(BACKOFF_SECONDS * attempt):
            return
        try:
            checksum = _save(url, destination, abandoned)
        except requests.HTTPError as error:  # the session has already retried a busy server
            trouble = without_password(str(error))
            break
        except requests.RequestException as error:
            trouble = without_password(str(error))
            continue
        if sha256 is None or sha256 == checksum:
            return
        trouble = "its SHA-256 hash is not the one that the index gives"
    raise BadWheelError(f"cannot download {destination.name}: {trouble}")


def _save(url: str, destination: Path, abandoned: threading.Event) -> str:
    """Write the URL's content to a file, and return its SHA-256 hash."""
    checksum = hashlib.sha256()
    with destination.open("wb") as file, session().get(url, stream=True, timeout=TIMEOUT) as response:
        response.raise_for_status()
        for chunk in response.iter_content(CHUNK_BYTES):
            if abandoned.is_set():
                break
            checksum.update(chunk)
            file.write(chunk)
    return checksum.hexdigest()
