"""Runs uv, with the package indexes that the user has configured for pip or uv."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import uv

from bisect_tool import process
from bisect_tool.cache import DOWNLOADS, Cache
from bisect_tool.environments.venvs.requirements import rows_of
from bisect_tool.environments.venvs.uv_settings import pip_uses_no_index, uv_environment
from bisect_tool.errors import CannotRunError
from bisect_tool.host.interpreter import Interpreter

# In characters. uv's explanation of a conflict can fill pages.
LONGEST_MESSAGE = 500
# uv uses these characters to draw an error's causes as a tree.
_TREE_CHARACTERS = " ×╰─▶├│"


class InstallError(CannotRunError):
    pass


def _error_message(stderr: str) -> str:
    """Returns uv's error on one line. A long one loses its middle: uv starts with what failed and ends with why."""
    lines = [line for line in stderr.splitlines() if not line.startswith(("warn", "Using"))]
    texts = [line.strip(_TREE_CHARACTERS) for line in lines]
    message = " ".join(text for text in texts if text)
    if len(message) <= LONGEST_MESSAGE:
        return message
    half = LONGEST_MESSAGE // 2
    return f"{message[:half]} ... {message[-half:]}"


def _index_options() -> list[str]:
    if pip_uses_no_index():
        return ["--no-index"]
    return []


def _python_of(environment: Path) -> Path:
    return environment / "bin" / "python"


@dataclass(frozen=True)
class Installer:
    """Creates virtual environments for `python` and installs into them. `variables` are set for every uv call."""

    cache: Cache
    python: Interpreter
    variables: Mapping[str, str] = field(default_factory=dict)

    @contextmanager
    def _downloads(self) -> Iterator[Path]:
        facts = {"label": "downloaded packages", "rank": DOWNLOADS}
        with self.cache.using("downloads", "uv", lambda _: facts) as entry:
            yield entry.path / "uv"

    def _uv(self, *arguments: str | Path, env: Mapping[str, str] | None = None) -> str:
        with self._downloads() as downloads:
            command: list[str | Path] = [uv.find_uv_bin(), "--cache-dir", downloads, *arguments]
            full_env = {**uv_environment(), **self.variables, **(env or {})}
            done = process.run(command, cwd=self.cache.root, env=full_env)
        if done.code:
            raise InstallError(_error_message(done.stderr))
        return done.stdout

    def sources(self) -> list[str]:
        """Returns the configured indexes and wheel folders, with the main index first."""
        # With nothing to resolve, uv prints only its sources, in lines such as "--index-url URL".
        flags = ("--emit-index-url", "--emit-find-links", "--no-header", "--python", self.python.path)
        output = self._uv("pip", "compile", "-q", os.devnull, *flags)
        no_index = pip_uses_no_index()
        sources = []
        for line in output.splitlines():
            words = line.split()
            if len(words) != 2:
                continue
            option, source = words
            if no_index and "index" in option:
                continue
            sources.append(source)
        return sources

    def new_environment(self, folder: Path) -> Path:
        self._uv("venv", "--quiet", "--no-project", "--relocatable", "--python", self.python.path, folder)
        return folder

    def install(self, environment: Path, *arguments: str | Path) -> None:
        self._uv("pip", "install", "--python", _python_of(environment), *_index_options(), *arguments)
        for entry in self.cache.entries("downloads"):
            self.cache.remeasure(entry)

    def unpack(self, environment: Path, wheel: Path) -> None:
        """Installs one wheel without leaving a second copy in uv's download cache."""
        with self.cache.scratch() as scratch:
            options = ("--no-config", "--no-cache", "--no-deps", "--no-index", "--python", _python_of(environment))
            env = {"TMPDIR": str(scratch), "UV_SKIP_WHEEL_FILENAME_CHECK": "1"}
            self._uv("pip", "install", *options, wheel, env=env)

    def sync(self, environment: Path, pins: Sequence[str]) -> None:
        """Makes the environment hold exactly these pins.

        Files are copied, not linked, so that a build system can tell from their mtimes which ones changed.
        """
        with self.cache.scratch() as scratch:
            pins_file = scratch / "pins.txt"
            pins_file.write_text("\n".join(pins), "utf-8")
            options = ("--link-mode=copy", "--allow-empty-requirements", "--python", _python_of(environment))
            self._uv("pip", "sync", *options, *_index_options(), pins_file)

    def resolve(
        self,
        rows: Sequence[str],
        attempts: Sequence[Sequence[str]],
        *,
        files: Sequence[Path] = (),
        preferred: Sequence[str] = (),
        never: Sequence[str] = (),
    ) -> list[str]:
        """Returns exact pins for the requirements in `rows` and `files`.

        Each attempt is a list of uv options, and the first attempt that succeeds gives the result. `preferred` pins are
        kept where possible. The packages in `never` are left out, even if something requires them.
        """
        with self.cache.scratch() as scratch:
            wanted = scratch / "wanted.in"
            wanted.write_text("\n".join(rows), "utf-8")
            excluded = scratch / "never.txt"
            excluded.write_text("\n".join(never), "utf-8")
            lock = scratch / "lock.txt"
            flags = ("--quiet", "--no-header", "--no-annotate", "--python", self.python.path, *_index_options())
            paths: list[str | Path] = [wanted, *files, "--output-file", lock, "--excludes", excluded]
            for options in attempts:
                # uv prefers the versions that it finds in its output file.
                lock.write_text("\n".join(preferred), "utf-8")
                try:
                    self._uv("pip", "compile", *paths, *flags, *options)
                except InstallError as failure:
                    error = failure
                else:
                    return rows_of(lock.read_text("utf-8"))
        raise error
