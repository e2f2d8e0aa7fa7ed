"""The first-parent path from the good end to the bad end, through their fork point if need be."""

from collections import defaultdict
from dataclasses import dataclass

from bisect_tool.errors import InputError
from bisect_tool.history.changes import IGNORED, PathKinds, changes_along, key_change, native_key
from bisect_tool.history.repository import Repository
from bisect_tool.model import Line, Revision, Step


@dataclass(frozen=True)
class Survey:
    """A line, the edges that touch each path, and those that move a pin."""

    line: Line
    edges_by_path: dict[str, list[int]]
    pin_edges: list[int]


def _chain(repository: Repository, *selection: str) -> dict[str, int]:
    rows = repository.git("rev-list", "--first-parent", "--timestamp", *selection, "--").splitlines()
    return {sha: int(time) for time, sha in map(str.split, rows)}


def path_between(repository: Repository, good: str, bad: str) -> tuple[dict[str, int], int]:
    """The commits with their times, and how many of the steps go back in history."""
    down, up = _chain(repository, good, f"^{bad}"), _chain(repository, bad, f"^{good}")
    forks = {
        repository.git.maybe("rev-parse", f"{list(leg)[-1]}^") if leg else end for leg, end in ((down, good), (up, bad))
    }
    fork = forks.pop()
    if forks or not fork:  # an end lies on a merged side branch, or they share nothing
        down, up = _chain(repository, good), _chain(repository, bad)
        fork = next((sha for sha in down if sha in up), None)
        if not fork:
            raise InputError(f"{good[:12]} and {bad[:12]} are unrelated: give two ends that share history")
        down, up = _chain(repository, good, f"^{fork}"), _chain(repository, bad, f"^{fork}")
    return {**down, fork: repository.time(fork), **dict(reversed(up.items()))}, len(down)


def oldest_within(repository: Repository, tip: str, days: int) -> str:
    recent = list(_chain(repository, tip, f"--max-age={max(0, repository.time(tip) - days * 86400)}"))
    return recent[-1] if len(recent) > 1 else repository.git.maybe("rev-parse", f"{tip}^") or tip


def survey(repository: Repository, kinds: PathKinds, good: str, bad: str) -> Survey:
    times, steps_back = path_between(repository, good, bad)
    commits = list(times)
    line = Line([Revision(sha) for sha in commits], [native_key(repository, kinds, good)], list(times.values()))
    key, edges_by_path, pin_edges = int(line.keys[0], 16), defaultdict(list), []
    for edge, changes in enumerate(changes_along(repository, commits), start=1):
        python = native = False
        for change in changes:
            if kinds(change.path) == IGNORED:
                continue
            edges_by_path[change.path].append(edge)
            if kinds.is_native(change.path):
                key, native = key ^ key_change(change), True
            else:
                python = True
        if native and any(map(kinds.moves_pin, changes)):
            pin_edges.append(edge)
        forward = edge > steps_back
        line.steps.append(Step(commits[edge if forward else edge - 1], python, native, forward))
        line.keys.append(f"{key:032x}" if native else line.keys[-1])
    return Survey(line, dict(edges_by_path), pin_edges)
