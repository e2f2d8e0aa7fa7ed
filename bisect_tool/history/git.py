"""Running git."""

import os
import shutil
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bisect_tool import process
from bisect_tool.errors import CannotRunError, InputError

_COMMAND = ("git", "-c", "core.hooksPath=/dev/null", "-c", "core.quotePath=false")
_VARIABLES = {"GIT_TERMINAL_PROMPT": "0", "GIT_OPTIONAL_LOCKS": "0", "GIT_LITERAL_PATHSPECS": "1"}


def _require_git() -> None:
    if not shutil.which("git"):
        raise InputError("git is not installed; install it and run this again")


class GitError(CannotRunError):
    pass


@dataclass(frozen=True)
class Git:
    folder: Path

    def raw(self, *arguments: str | Path, stdin: bytes = b"", env: Mapping[str, str] | None = None) -> bytes:
        _require_git()
        import git  # it refuses to be imported where git is missing

        execute: Any = git.Git(self.folder).execute
        with tempfile.TemporaryFile() as feed:
            feed.write(stdin)
            feed.seek(0)
            code, output, error = execute(
                [*_COMMAND, *map(str, arguments)],
                istream=feed,
                env={**_VARIABLES, **(env or {})},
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
        """A command that talks to `url`. Over HTTP, a stalled one ends with the run."""
        if not url.startswith(("http://", "https://")):
            self(*arguments)  # ssh may have to ask for a passphrase, for which it needs the terminal
            return
        _require_git()
        done = process.run([*_COMMAND, *arguments], cwd=self.folder, env={**os.environ, **_VARIABLES})
        if done.code:
            raise GitError(" ".join(done.stderr.split()) or "git failed")

    def maybe(self, *arguments: str | Path) -> str | None:
        try:
            return self(*arguments)
        except GitError:
            return None
