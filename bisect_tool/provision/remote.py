"""Fetching over HTTP, with retries."""

import hashlib
import re
from pathlib import Path

import requests
from requests.adapters import HTTPAdapter, Retry

from bisect_tool import process
from bisect_tool.errors import CannotRunError

TIMEOUT = (15, 180)
ATTEMPTS = 4


class DownloadError(CannotRunError):
    pass


def without_password(url: str) -> str:
    return re.sub(r"//[^/@\s]*@", "//", url)


def session() -> requests.Session:
    client = requests.Session()
    retry = Retry(total=ATTEMPTS - 1, connect=1, backoff_factor=0.3, status_forcelist=(429, 500, 502, 503, 504))
    for scheme in ("http://", "https://"):
        client.mount(scheme, HTTPAdapter(max_retries=retry))
    return client


def exists(url: str) -> bool:
    try:
        return session().head(url, timeout=TIMEOUT, allow_redirects=True).ok
    except requests.RequestException:
        return False


def download(url: str, destination: Path, sha256: str | None) -> None:
    trouble = ""
    for attempt in range(ATTEMPTS):
        if process.cancelled.wait(0.3 * attempt):
            raise process.CancelledError
        checksum = hashlib.sha256()
        try:
            with session().get(url, stream=True, timeout=TIMEOUT) as response, destination.open("wb") as file:
                response.raise_for_status()
                for chunk in response.iter_content(1 << 20):
                    if process.cancelled.is_set():
                        raise process.CancelledError
                    checksum.update(chunk)
                    file.write(chunk)
        except requests.RequestException as error:
            trouble = without_password(str(error))
            continue
        if sha256 in (None, checksum.hexdigest()):
            return
        trouble = "its SHA-256 hash is not the one that the index gives"
    raise DownloadError(f"cannot download {destination.name}: {trouble}")
