"""Fetching over HTTP, with retries. No wait for a server outlasts a cancellation or the time limit."""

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
from bisect_tool.urls import without_password

TIMEOUT = (15, 90)  # seconds to connect, and of silence after that
ATTEMPTS = 4
BUSY = (429, 500, 502, 503, 504)
REQUESTS_AT_ONCE = 8

Item = TypeVar("Item")
Answer = TypeVar("Answer")


class TimeLimitError(CannotRunError):
    pass


def session() -> requests.Session:
    client = requests.Session()
    retry = Retry(total=ATTEMPTS - 1, connect=1, read=1, backoff_factor=0.3, status_forcelist=BUSY)
    for scheme in ("http://", "https://"):
        client.mount(scheme, HTTPAdapter(max_retries=retry))
    return client


def side_by_side(function: Callable[[Item], Answer], items: Iterable[Item]) -> list[Answer]:
    """For planning, when no probe is running: an interrupt cancels every request."""
    # An interrupt while the pool starts a thread leaves one that it never waits for. So none begins until all are up.
    all_started: Future[None] = Future()
    requests_in_flight = cancellation.nested()

    def work(item: Item) -> Answer:
        all_started.result()
        with requests_in_flight.scope():
            return function(item)

    with ThreadPoolExecutor(REQUESTS_AT_ONCE) as pool:
        try:
            answers = pool.map(work, items)
            all_started.set_result(None)
            return list(answers)
        except BaseException:
            all_started.cancel()
            requests_in_flight.cancel()
            pool.shutdown(cancel_futures=True)
            raise


@dataclass(frozen=True)
class Client:
    """`deadline` is on the monotonic clock. Probes need none, since the time limit cancels them."""

    deadline: float = math.inf

    def awaiting(self, url: str, request: Callable[[], Answer]) -> Answer:
        """A read from a socket cannot be interrupted, so it gets a thread that can be left behind."""
        future: Future[Answer] = Future()

        def work() -> None:
            try:
                future.set_result(request())
            except Exception as error:
                future.set_exception(error)

        threading.Thread(target=work, daemon=True).start()
        while not wait([future], timeout=0.1).done:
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
            return self.awaiting(url, lambda: session().head(url, timeout=TIMEOUT, allow_redirects=True).ok)
        except requests.RequestException:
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
        if abandoned.wait(0.3 * attempt):
            return
        try:
            checksum = _save(url, destination, abandoned)
        except requests.HTTPError as error:  # the session has already retried a busy server
            trouble = without_password(str(error))
            break
        except requests.RequestException as error:
            trouble = without_password(str(error))
            continue
        if sha256 in (None, checksum):
            return
        trouble = "its SHA-256 hash is not the one that the index gives"
    raise BadWheelError(f"cannot download {destination.name}: {trouble}")


def _save(url: str, destination: Path, abandoned: threading.Event) -> str:
    """The SHA-256 hash of what was saved."""
    checksum = hashlib.sha256()
    with destination.open("wb") as file, session().get(url, stream=True, timeout=TIMEOUT) as response:
        response.raise_for_status()
        for chunk in response.iter_content(1 << 20):
            if abandoned.is_set():
                break
            checksum.update(chunk)
            file.write(chunk)
    return checksum.hexdigest()
