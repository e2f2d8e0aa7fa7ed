"""Resolves requirements as of a date, even if some of them have no release that old."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

from bisect_tool.environments.venvs.installer import Installer, InstallError
from bisect_tool.model.packages import name_of

# One list of uv options for each attempt, in the order to try them.
Attempts = Sequence[Sequence[str]]


class Resolution(NamedTuple):
    pins: list[str]
    # The requirements that could not be met as of the date.
    newer: list[str]


def resolve_as_of(
    installer: Installer,
    rows: Sequence[str],
    dated: Attempts,
    undated: Attempts,
    *,
    files: Sequence[Path] = (),
    preferred: Sequence[str] = (),
    never: Sequence[str] = (),
) -> Resolution:
    """Like `Installer.resolve`, but only requirements that `dated` cannot meet fall back to today's versions."""
    resolve = partial(installer.resolve, rows, files=files, preferred=preferred, never=never)
    if not dated:
        return Resolution(resolve(undated), [])
    with suppress(InstallError):
        return Resolution(resolve(dated), [])

    direct = [name_of(pin) for pin in resolve([[*options, "--no-deps"] for options in undated])]

    def too_new(names: list[str]) -> list[str]:
        """Returns the `names` that do not resolve as of the date. They are few, so it finds them by bisection."""
        with suppress(InstallError):
            resolve(dated, never=[*never, *(name for name in direct if name not in names)])
            return []
        middle = len(names) // 2
        return too_new(names[:middle]) + too_new(names[middle:]) if middle else names

    newer = too_new(direct)
    try:
        of_the_date = resolve(dated, never=[*never, *newer])
    except InstallError:  # each resolves as of the date, but they conflict with each other
        return Resolution(resolve(undated), direct)
    return Resolution(resolve(undated, preferred=of_the_date), newer)
