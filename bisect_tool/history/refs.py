"""From what people paste to a commit."""

import difflib
import re
from datetime import date
from functools import cached_property

from bisect_tool.errors import InputError
from bisect_tool.history.repository import Repository

_NIGHTLY_SUBJECT = re.compile(r"(\d{4}-\d\d-\d\d) nightly release \(([0-9a-f]{40})\)")
_COMMIT_URL = re.compile(r"https?://\S+?/(?:commits?|tree|tag)/([^?#\s]+?)(?:\.patch|\.diff|/)?(?:[?#]\S*)?")
_SOURCE_VERSION = re.compile(r"\d+\.\d+\S*\+(?:\w+\.)?git([0-9a-f]{7,40})\S*")
_NIGHTLY_VERSION = re.compile(r"\d+\.\d+(?:\.\d+)?\.dev(\d{8})(?:\+\S+)?")
_DATE = re.compile(r"(\d{4})[-/._]?(\d\d)[-/._]?(\d\d)")
_RELEASE = re.compile(r"v?(\d+\.\d+)(\.\d+)?(?:-?(rc\d+))?(?:\+[\w.]+)?")
_HASH = re.compile(r"[0-9a-fA-F]{4,40}")


def tidy(ref: str) -> str:
    return re.sub(r"^torch(?:==|-)(?=\d)", "", ref.strip().strip("`'\"<>"))


def date_in(ref: str) -> date | None:
    """The day that a date or a nightly's version stands for."""
    nightly = _NIGHTLY_VERSION.fullmatch(ref)
    found = _DATE.fullmatch(nightly[1] if nightly else ref)
    try:
        return date(*map(int, found.groups())) if found else None
    except ValueError:
        return None


class Refs:
    def __init__(self, repository: Repository, nightly_branch: str | None) -> None:
        self.repository, self.nightly_branch = repository, nightly_branch

    @cached_property
    def nightlies(self) -> dict[date, str]:
        """The main commit of each day's nightly."""
        names = (f"origin/{self.nightly_branch}", f"upstream/{self.nightly_branch}", self.nightly_branch)
        tips = [tip for name in names if name and self.nightly_branch and (tip := self.repository.find(name))]
        subjects = self.repository.git("rev-list", "--first-parent", "--format=%s", *tips) if tips else ""
        return {date.fromisoformat(day): sha for day, sha in reversed(_NIGHTLY_SUBJECT.findall(subjects))}

    def on_main(self, sha: str) -> str | None:
        """A commit of the nightly branch stands for the main commit that it names."""
        named = _NIGHTLY_SUBJECT.match(self.repository.commit(sha).subject)
        return self.repository.find(named[2]) if named else sha

    def resolve(self, given: str) -> str:
        ref = tidy(given)
        if url := _COMMIT_URL.fullmatch(ref):
            ref = url[1]
        if source := _SOURCE_VERSION.fullmatch(ref):
            ref = source[1]
        sha = self._by_name(ref) or self._by_release(ref) or self._by_date(ref)
        main = self.on_main(sha) if sha else None
        if not main:
            raise InputError(self._unknown(given.strip(), ref))
        return main

    def _by_name(self, ref: str) -> str | None:
        if not ref or ref.startswith("-"):
            return None
        repository = self.repository
        names = (f"refs/tags/{ref}", f"refs/heads/{ref}")
        meanings = {sha for name in names if (sha := repository.find(name))}
        if _HASH.fullmatch(ref):
            objects = repository.refs("rev-parse", f"--disambiguate={ref.lower()}").split()
            meanings |= {sha for sha in objects if repository.find(sha) == sha}
        if len(meanings) > 1:
            options = ", ".join(sorted(sha[:12] for sha in meanings)[:6])
            raise InputError(f"{ref} is ambiguous: it could be {options}. Give a longer hash.")
        return next(iter(meanings), None) or repository.find(ref) or repository.find(f"origin/{ref}")

    def _by_release(self, ref: str) -> str | None:
        release = _RELEASE.fullmatch(ref)
        if not release:
            return None
        tag = f"{release[1]}{release[2] or '.0'}{f'-{release[3]}' if release[3] else ''}"
        return self.repository.find(f"refs/tags/v{tag}") or self.repository.find(f"refs/tags/{tag}")

    def _by_date(self, ref: str) -> str | None:
        day = date_in(ref)
        if day is None or day in self.nightlies or ".dev" in ref:
            return self.nightlies.get(day) if day else None
        if day > date.today():
            raise InputError(f"{ref} is in the future")
        before = f"--before={day.isoformat()}T23:59:59Z"
        return self.repository.git("rev-list", "-1", "--first-parent", before, self.repository.default_tip()) or None

    def _unknown(self, given: str, ref: str) -> str:
        location = self.repository.location
        if _NIGHTLY_VERSION.fullmatch(ref):
            return f"{location} has no nightly commit for {given}; run `git fetch origin nightly` in it, or give a hash"
        names = self.repository.refs("for-each-ref", "--format=%(refname:short)", "refs/tags", "refs/heads").split()
        close = difflib.get_close_matches(ref, names, n=1, cutoff=0.75)
        advice = f"did you mean {close[0]}?" if close else "check it, or run `git fetch --tags origin` there"
        return f"{given!r} is no commit, tag, branch, version or date in {location}; {advice}"
