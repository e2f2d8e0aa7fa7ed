"""The first-parent path from the good end to the bad end, through their fork point if need be."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from bisect_tool.errors import InputError
from bisect_tool.history.changes import IGNORED, PathKinds, changes_along, format_key, key_change, native_key
from bisect_tool.history.repository import Repository
from bisect_tool.model import Line, Revision, Step

_SECONDS_PER_DAY = 24 * 60 * 60


@dataclass(frozen=True)
class Survey:
    """A line, the edges that touch each path, and those that move a pin. Edge n leads to revision n."""

    line: Line
    edges_by_path: dict[str, list[int]]
    pin_edges: list[int]


class _Path(NamedTuple):
    # Each commit's time, in order from the good end to the bad end.
    times: dict[str, int]
    # How many of the first steps go back in history, to the fork point.
    steps_back: int


def _chain(repository: Repository, *selection: str) -> dict[str, int]:
    """The selected commits along first parents, newest first, with their times."""
    times = {}
    for row in repository.git("rev-list", "--first-parent", "--timestamp", *selection, "--").splitlines():
        time, sha = row.split()
        times[sha] = int(time)
    return times


def _commit_before(repository: Repository, chain: dict[str, int], end: str) -> str | None:
    """The commit from which a chain leads to `end`. None if the chain starts at a root."""
    if not chain:
        return end
    oldest = list(chain)[-1]
    return repository.git.maybe("rev-parse", f"{oldest}^")


def _first_parent_fork(repository: Repository, good: str, bad: str) -> str:
    """The newest commit that both ends reach by first parents. It reads both whole histories."""
    behind_good = _chain(repository, good)
    behind_bad = _chain(repository, bad)
    for sha in behind_good:
        if sha in behind_bad:
            return sha
    raise InputError(f"{good[:12]} and {bad[:12]} are unrelated: give two ends that share history")


def _path_between(repository: Repository, good: str, bad: str) -> _Path:
    good_side = _chain(repository, good, f"^{bad}")
    bad_side = _chain(repository, bad, f"^{good}")
    fork = _commit_before(repository, good_side, good)
    if not fork or fork != _commit_before(repository, bad_side, bad):
        # An end lies on a merged side branch, or they share nothing.
        fork = _first_parent_fork(repository, good, bad)
        good_side = _chain(repository, good, f"^{fork}")
        bad_side = _chain(repository, bad, f"^{fork}")

    times = dict(good_side)
    times[fork] = repository.time(fork)
    times.update(reversed(bad_side.items()))
    return _Path(times, steps_back=len(good_side))


def oldest_within(repository: Repository, tip: str, days: int) -> str:
    """The oldest commit of the days before the tip. If those have no other, it is the tip's parent."""
    since = max(0, repository.time(tip) - days * _SECONDS_PER_DAY)
    recent = list(_chain(repository, tip, f"--max-age={since}"))
    if len(recent) > 1:
        return recent[-1]
    return repository.git.maybe("rev-parse", f"{tip}^") or tip


def survey(
    repository: Repository, kinds: PathKinds, good: str, bad: str, then: Mapping[str, int] | None = None
) -> Survey:
    """`then` are commits by which the line goes on from `bad`, each a child of the one before, with their times."""
    times, steps_back = _path_between(repository, good, bad)
    times.update(then or {})
    commits = list(times)
    first_key = native_key(repository, kinds, good)
    line = Line([Revision(sha) for sha in commits], [first_key], list(times.values()))
    edges_by_path = defaultdict(list)
    pin_edges = []

    key = int(first_key, 16)
    for edge, changes in enumerate(changes_along(repository, commits), start=1):
        python = False
        native = False
        for change in changes:
            if kinds(change.path) == IGNORED:
                continue
            edges_by_path[change.path].append(edge)
            if kinds.is_native(change.path):
                native = True
                key ^= key_change(change)
            else:
                python = True
        if native and any(kinds.moves_pin(change) for change in changes):
            pin_edges.append(edge)

        # A step back in history undoes the commit that it leaves.
        forward = edge > steps_back
        commit = commits[edge] if forward else commits[edge - 1]
        line.steps.append(Step(commit, python, native, forward))
        line.keys.append(format_key(key))
    return Survey(line, dict(edges_by_path), pin_edges)
