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
    """A line, the edges that touch each path, and the edges that move a pin. Edge n leads to revision n."""

    line: Line
    edges_by_path: dict[str, list[int]]
    pin_edges: list[int]


class _Path(NamedTuple):
    # Each commit's time, in order from the good end to the bad end.
    times: dict[str, int]
    # The number of initial steps that go backwards in history, from the good end to the fork point.
    steps_back: int


def _chain(repository: Repository, *selection: str) -> dict[str, int]:
    """The selected commits along first parents, newest first, with their times."""
    times = {}
    for row in repository.git("rev-list", "--first-parent", "--timestamp", *selection, "--").splitlines():
        time, sha = row.split()
        times[sha] = int(time)
    return times


def _commit_before(repository: Repository, chain: dict[str, int], end: str) -> str | None:
    """Returns the parent of the chain's oldest commit: `end` if the chain is empty, or None at a root commit."""
    if not chain:
        return end
    oldest = list(chain)[-1]
    return repository.git.maybe("rev-parse", f"{oldest}^")


def _first_parent_fork(repository: Repository, good: str, bad: str) -> str:
    """Returns the newest commit that both ends reach by first parents. It is slow, as it reads both histories."""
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
    """Returns the oldest commit within `days` before `tip`, or the parent of `tip` if there is no other."""
    since = max(0, repository.time(tip) - days * _SECONDS_PER_DAY)
    recent = list(_chain(repository, tip, f"--max-age={since}"))
    if len(recent) > 1:
        return recent[-1]
    return repository.git.maybe("rev-parse", f"{tip}^") or tip


def survey(
    repository: Repository, kinds: PathKinds, good: str, bad: str, then: Mapping[str, int] | None = None
) -> Survey:
    """Surveys the line from `good` to `bad`. `then` extends it with a chain of descendants, mapped to their times."""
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

        # A step backwards in history reverts the commit that it starts from.
        forward = edge > steps_back
        commit = commits[edge] if forward else commits[edge - 1]
        line.steps.append(Step(commit, python, native, forward))
        line.keys.append(format_key(key))
    return Survey(line, dict(edges_by_path), pin_edges)
