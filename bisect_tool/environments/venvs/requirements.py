"""Reads requirements files, and computes the cutoff date for resolving them."""

import re
from datetime import datetime, time, timedelta, timezone

# A # inside a word, as in URL#subdirectory=python, starts no comment.
_COMMENT = re.compile(r"(^|\s)#.*")


def rows_of(text: str) -> list[str]:
    """The requirements in a requirements file."""
    rows = (_COMMENT.sub("", line).strip() for line in text.splitlines())
    return [row for row in rows if row]


def cutoff_after(seconds: float) -> str:
    """Returns the upload cutoff for a commit time: the end of the next day, so that nearby commits share it."""
    day = datetime.fromtimestamp(seconds, timezone.utc).date() + timedelta(days=1)
    return f"{datetime.combine(day, time.max):%Y-%m-%dT%H:%M:%SZ}"
