"""The `mark` command, which adds a person's verdict to a run, whether or not the run is in progress."""

import re
from collections.abc import Sequence

from bisect_tool.cache import Cache
from bisect_tool.engine.activity import Snapshot
from bisect_tool.engine.marks import add_mark
from bisect_tool.errors import InputError
from bisect_tool.history.refs import Refs, date_in, tidy
from bisect_tool.history.repository import Repository
from bisect_tool.model.marks import Mark, MarkVerdict
from bisect_tool.report.words import short
from bisect_tool.request.request import PROJECT, Request
from bisect_tool.request.stored import StoredSearch

_FULL_HASH = re.compile("[0-9a-f]{40,}")
# The shortest abbreviated hash that git accepts.
_SHORTEST_HASH = 4


def mark(stored: StoredSearch, verdict: MarkVerdict, given: str) -> Mark:
    """Adds a mark and returns it. `given` is REF or REF..REF, and as in git, a range excludes its first ref."""
    request = stored.request
    assert request.out is not None
    refs = [ref.strip() for ref in given.split("..")]
    if len(refs) > 2 or not all(refs) or "..." in given:
        raise InputError(f"{given!r} is neither REF nor REF..REF")

    snapshot = Snapshot.read(request.out)
    lines = snapshot.lines if snapshot else []
    revisions = _on_a_line(refs, lines)
    if revisions is None and _FULL_HASH.fullmatch(request.bad.get(PROJECT, "")):
        revisions = _in_the_history(refs, request)
    if revisions is None:
        raise InputError(f"{given} is none of the wheels, releases or commits that this run has begun to search")
    if not revisions:
        raise InputError(f"{given} holds nothing; give the older ref first")

    made = Mark(verdict, tuple(revisions))
    add_mark(request.out, made)
    return made


def _on_a_line(refs: Sequence[str], lines: Sequence[Sequence[str]]) -> Sequence[str] | None:
    """Returns the names that `refs` select, or None if no line has all the refs.

    The lines hold wheels, releases, or the commits of a package or a pinned repository. The latest is tried first.
    """
    for names in reversed(lines):
        places = [place for ref in refs if (place := _place_of(ref, names)) is not None]
        if len(places) < len(refs):
            continue
        if len(places) == 1:
            return [names[places[0]]]
        # In a search for a fix, the line goes back in time.
        step = 1 if places[0] <= places[1] else -1
        return [names[place + step] for place in range(places[0], places[1], step)]
    return None


def _place_of(ref: str, names: Sequence[str]) -> int | None:
    places = [place for place, name in enumerate(names) if _means(tidy(ref), name)]
    if len(places) > 1:
        raise InputError(f"{ref} is ambiguous: it could be {' or '.join(short(names[place]) for place in places[:2])}")
    return next(iter(places), None)


def _means(ref: str, name: str) -> bool:
    if _FULL_HASH.fullmatch(name):
        return len(ref) >= _SHORTEST_HASH and name.startswith(ref.lower())
    if date_in(ref):
        return date_in(ref) == date_in(name)
    # A release is called `numpy 2.1.0`, and a wheel `2.7.1+cpu`.
    version = name.rpartition(" ")[2]
    return re.sub("==?", " ", ref) in (name, version, version.partition("+")[0])


def _in_the_history(refs: Sequence[str], request: Request) -> list[str]:
    with Repository.open(request.location or "", Cache(), update=False) as repository:
        resolver = Refs(repository, request.project.nightly_branch)
        commits = [resolver.resolve(ref) for ref in refs]
        ends = [end[PROJECT] for end in (request.good, request.bad) if PROJECT in end]
        for ref, commit in zip(refs, commits, strict=True):
            if not _is_between(commit, ends, repository):
                raise InputError(f"{ref} is outside this run's range, which is {_range_words(ends)}")
        if len(commits) == 1:
            return commits
        return repository.git("rev-list", "--reverse", "--topo-order", "..".join(commits), "--").split()


def _is_between(commit: str, ends: Sequence[str], repository: Repository) -> bool:
    """Returns whether the commit is in the run's range.

    With two ends, the range goes back from one to their merge base, and on to the other. With one end, it is all of
    that end's ancestors.
    """
    leads_to = [repository.is_ancestor(commit, end) for end in ends]
    if len(ends) == 2 and all(leads_to):
        return commit == repository.git("merge-base", *ends)
    return any(leads_to)


def _range_words(ends: Sequence[str]) -> str:
    if len(ends) == 1:
        return f"up to {short(ends[0])}"
    return f"from {short(ends[0])} to {short(ends[1])}"
