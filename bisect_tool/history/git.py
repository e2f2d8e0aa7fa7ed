"""Running git."""

import os
import shutil
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urljoin

from bisect_tool import process
from bisect_tool.errors import CannotRunError, InputError
from bisect_tool.redaction import without_password

# Disable the user's hooks, and print non-ASCII paths without escaping them.
_COMMAND = ("git", "-c", "core.hooksPath=/dev/null", "-c", "core.quotePath=false")
_VARIABLES = {
    # Fail where git would wait for a password.
    "GIT_TERMINAL_PROMPT": "0",
    # Reading the user's checkout must not rewrite its index.
    "GIT_OPTIONAL_LOCKS": "0",
    # A file's name may hold `*` or `[`.
    "GIT_LITERAL_PATHSPECS": "1",
}
# Maps each URL without its password to the full URL.
_passwords: dict[str, str] = {}


def keeping_the_password(url: str) -> str:
    """Returns the URL without its password, for git's config. The password is kept in memory for git commands."""
    shown = without_password(url)
    if shown != url:
        _passwords[shown] = url
        # A submodule with a relative URL lies on the same server, and needs the same password.
        _passwords.setdefault(urljoin(shown, "/"), urljoin(url, "/"))
    return shown


def redirects(urls: Mapping[str, str]) -> dict[str, str]:
    """Returns environment variables that make git fetch from each value of `urls` instead of its key."""
    # Continue the numbering after any GIT_CONFIG_KEY_n that the user has set.
    first = int(os.environ.get("GIT_CONFIG_COUNT", 0))
    env = {}
    for number, (asked_for, used) in enumerate(urls.items(), start=first):
        env[f"GIT_CONFIG_KEY_{number}"] = f"url.{used}.insteadOf"
        env[f"GIT_CONFIG_VALUE_{number}"] = asked_for
        env["GIT_CONFIG_COUNT"] = str(number + 1)
    return env


def _variables() -> dict[str, str]:
    return _VARIABLES | redirects(dict(_passwords))


def _require_git() -> None:
    if not shutil.which("git"):
        raise InputError("git is not installed; install it and run this again")


class GitError(CannotRunError):
    pass


@dataclass(frozen=True)
class Git:
    """Runs git in one folder. Calling it returns the command's output as stripped text, or raises `GitError`."""

    folder: Path

    def raw(self, *arguments: str | Path, stdin: bytes = b"", env: Mapping[str, str] | None = None) -> bytes:
        """The command's output, byte for byte."""
        _require_git()
        import git  # imported late, since GitPython fails to import if git is missing

        execute: Any = git.Git(self.folder).execute
        # GitPython takes standard input only as a real file.
        with tempfile.TemporaryFile() as feed:
            feed.write(stdin)
            feed.seek(0)
            code, output, error = execute(
                [*_COMMAND, *map(str, arguments)],
                istream=feed,
                env={**_variables(), **(env or {})},
                with_extended_output=True,
                with_exceptions=False,
                stdout_as_string=False,
                strip_newline_in_stdout=False,
            )
        if code:
            raise GitError(" ".join(error.split()) or f"git {arguments[0]} failed")
        return bytes(output)

    def __call__(self, *arguments: str | Path, stdin: bytes = b"", env: Mapping[str, str] | None = None) -> str:
        return self.raw(*arguments, stdin=stdin, env=env).decode(errors="replace").strip()

    def download(self, url: str, *arguments: str | Path) -> None:
        """Runs a git command that connects to `url`. Over HTTP, cancelling the run also stops a stalled command."""
        if not url.startswith(("http://", "https://")):
            self(*arguments)  # ssh may have to ask for a passphrase, for which it needs the terminal
            return
        _require_git()
        done = process.run([*_COMMAND, *arguments], cwd=self.folder, env={**os.environ, **_variables()})
        if done.code:
            raise GitError(" ".join(done.stderr.split()) or "git failed")

    def maybe(self, *arguments: str | Path) -> str | None:
        """The command's output, or None if it fails."""
        try:
            return self(*arguments)
        except GitError:
            return None
