"""Resolves what a user pastes, such as a hash, tag, version, date or URL, to a commit."""

import difflib
import re
from datetime import date
from functools import cached_property

from bisect_tool.errors import InputError
from bisect_tool.history.repository import Repository

# `2024-11-12 nightly release (MAIN_COMMIT)`
_NIGHTLY_SUBJECT = re.compile(r"(?P<day>\d{4}-\d\d-\d\d) nightly release \((?P<main>[0-9a-f]{40})\)")
# `https://github.com/pytorch/pytorch/commit/e6efc29.patch#diff-1`, or `.../releases/tag/v2.7.1`
_COMMIT_URL = re.compile(r"https?://\S+?/(?:commits?|tree|tag)/(?P<ref>[^?#\s]+?)(?:\.patch|\.diff|/)?(?:[?#]\S*)?")
# `2.2.0a0+gite6efc29`, or `2.6.0+cpu.gite6efc29`
_SOURCE_VERSION = re.compile(r"\d+\.\d+\S*\+(?:\w+\.)?git(?P<sha>[0-9a-f]{7,40})\S*")
# `2.6.0.dev20241112+cpu`
_NIGHTLY_VERSION = re.compile(r"\d+\.\d+(?:\.\d+)?\.dev(?P<day>\d{8})(?:\+\S+)?")
# `2024-11-12`, `2024/11/12` or `20241112`
_DATE = re.compile(r"(?P<year>\d{4})[-/._]?(?P<month>\d\d)[-/._]?(?P<day>\d\d)")
# `2.7`, `v2.7.1-rc2` or `2.7.1+cpu`
_RELEASE = re.compile(r"v?(?P<series>\d+\.\d+)(?P<patch>\.\d+)?(?:-?(?P<candidate>rc\d+))?(?:\+[\w.]+)?")
_HASH = re.compile(r"[0-9a-fA-F]{4,40}")

# A short hash can match many commits, and the error message must fit on one line.
_MOST_MEANINGS_SHOWN = 6
# Stricter than difflib's 0.6, so that only a near miss is suggested.
_LEAST_SIMILARITY = 0.75


def tidy(ref: str) -> str:
    """The ref without the quotes around it, and without the `torch==` or `torch-` before a version."""
    bare = ref.strip().strip("`'\"<>")
    return re.sub(r"^torch(?:==|-)(?=\d)", "", bare)


def date_in(ref: str) -> date | None:
    """The day that a date or a nightly's version stands for."""
    if nightly := _NIGHTLY_VERSION.fullmatch(ref):
        ref = nightly["day"]
    found = _DATE.fullmatch(ref)
    if not found:
        return None
    try:
        return date(int(found["year"]), int(found["month"]), int(found["day"]))
    except ValueError:
        return None


class Refs:
    def __init__(self, repository: Repository, nightly_branch: str | None) -> None:
        self.repository = repository
        self.nightly_branch = nightly_branch

    @cached_property
    def nightlies(self) -> dict[date, str]:
        """Maps each day to the commit on main that its nightly was cut from."""
        branch = self.nightly_branch
        if not branch:
            return {}
        tips = self.repository.find_all(f"origin/{branch}", f"upstream/{branch}", branch)
        if not tips:
            return {}
        subjects = self.repository.git("rev-list", "--first-parent", "--format=%s", *tips)
        # Oldest first, so that the last nightly of a day overwrites the earlier ones.
        found = reversed(_NIGHTLY_SUBJECT.findall(subjects))
        return {date.fromisoformat(day): sha for day, sha in found}

    def on_main(self, sha: str) -> str | None:
        """Returns the main commit that a nightly-branch commit was cut from. Any other commit is returned unchanged."""
        nightly = _NIGHTLY_SUBJECT.match(self.repository.commit(sha).subject)
        if not nightly:
            return sha
        return self.repository.find(nightly["main"])

    def resolve(self, given: str) -> str:
        ref = tidy(given)
        if url := _COMMIT_URL.fullmatch(ref):
            ref = url["ref"]
        if version := _SOURCE_VERSION.fullmatch(ref):
            ref = version["sha"]
        sha = self._by_name(ref) or self._by_release(ref) or self._by_date(ref)
        if sha and (main := self.on_main(sha)):
            return main
        raise InputError(self._unknown(given.strip(), ref))

    def _by_name(self, ref: str) -> str | None:
        if not ref or ref.startswith("-"):
            return None
        repository = self.repository
        # Check for ambiguity here: given a tag, a branch and a hash of the same name, git might pick the wrong one.
        meanings = set(repository.find_all(f"refs/tags/{ref}", f"refs/heads/{ref}"))
        if _HASH.fullmatch(ref):
            objects = repository.refs("rev-parse", f"--disambiguate={ref.lower()}").split()
            meanings |= {sha for sha in objects if repository.find(sha) == sha}  # commits only
        if len(meanings) > 1:
            short_hashes = sorted(sha[:12] for sha in meanings)
            options = ", ".join(short_hashes[:_MOST_MEANINGS_SHOWN])
            raise InputError(f"{ref} is ambiguous: it could be {options}. Give a longer hash.")
        if meanings:
            return meanings.pop()
        return repository.find(ref) or repository.find(f"origin/{ref}")

    def _by_release(self, ref: str) -> str | None:
        release = _RELEASE.fullmatch(ref)
        if not release:
            return None
        tag = release["series"] + (release["patch"] or ".0")
        if release["candidate"]:
            tag += f"-{release['candidate']}"
        return self.repository.find(f"refs/tags/v{tag}") or self.repository.find(f"refs/tags/{tag}")

    def _by_date(self, ref: str) -> str | None:
        day = date_in(ref)
        if day is None:
            return None
        if day in self.nightlies:
            return self.nightlies[day]
        # A nightly's version means that exact nightly, so do not fall back to the day's last commit.
        if ".dev" in ref:
            return None
        if day > date.today():
            raise InputError(f"{ref} is in the future")
        before = f"--before={day.isoformat()}T23:59:59Z"
        return self.repository.git("rev-list", "-1", "--first-parent", before, self.repository.default_tip()) or None

    def _unknown(self, given: str, ref: str) -> str:
        """The message for a ref that leads to no commit."""
        location = self.repository.location
        if _NIGHTLY_VERSION.fullmatch(ref):
            return f"{location} has no nightly commit for {given}; run `git fetch origin nightly` in it, or give a hash"
        problem = f"{given!r} is no commit, tag, branch, version or date in {location}"
        names = self.repository.refs("for-each-ref", "--format=%(refname:short)", "refs/tags", "refs/heads").split()
        similar = difflib.get_close_matches(ref, names, n=1, cutoff=_LEAST_SIMILARITY)
        if similar:
            return f"{problem}; did you mean {similar[0]}?"
        return f"{problem}; check it, or run `git fetch --tags origin` there"
