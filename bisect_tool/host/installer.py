"""uv, set up for the indexes that the user's pip or uv is set up for."""

import configparser
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import platformdirs
import uv

from bisect_tool import process
from bisect_tool.cache import DOWNLOADS, Cache
from bisect_tool.errors import CannotRunError
from bisect_tool.host.interpreter import Interpreter
from bisect_tool.host.requirements import rows_of

LONGEST_MESSAGE = 500


class InstallError(CannotRunError):
    pass


def _shortened(message: str) -> str:
    """uv starts with what failed and ends with why."""
    half = LONGEST_MESSAGE // 2
    return message if len(message) <= LONGEST_MESSAGE else f"{message[:half]} ... {message[-half:]}"


def _pip_settings() -> dict[str, str]:
    folders = [*platformdirs.site_config_dir("pip", multipath=True).split(os.pathsep), "/etc", "~/.pip"]
    files = [Path(folder, "pip.conf").expanduser() for folder in (*folders, platformdirs.user_config_dir("pip"))]
    chosen = os.environ.get("PIP_CONFIG_FILE")
    parser = configparser.RawConfigParser(strict=False)
    parser.read([] if chosen == os.devnull else [*files, *([chosen] if chosen else [])], encoding="utf-8-sig")
    sections = [parser[name] for name in ("global", "install") if parser.has_section(name)]
    settings = {key.replace("_", "-"): value for section in sections for key, value in section.items()}
    return settings | {k[4:].lower().replace("_", "-"): v for k, v in os.environ.items() if k.startswith("PIP_") and v}


def _uv_environment() -> dict[str, str]:
    """pip's settings under uv's names. uv's own win."""
    pip, env = _pip_settings(), dict(os.environ)
    links = [link if "://" in link else os.path.abspath(link) for link in pip.get("find-links", "").split()]
    translated = {"SSL_CERT_FILE": pip.get("cert"), "UV_HTTP_TIMEOUT": "300"}
    if not any(name in env for name in ("UV_DEFAULT_INDEX", "UV_INDEX_URL", "UV_INDEX", "UV_FIND_LINKS")):
        translated |= {
            "UV_INDEX_URL": pip.get("index-url"),
            "UV_EXTRA_INDEX_URL": " ".join(pip.get("extra-index-url", "").split()),
            "UV_FIND_LINKS": ",".join(link for link in links if "://" in link or os.path.exists(link)),
            "UV_INSECURE_HOST": " ".join(pip.get("trusted-host", "").split()),
            "UV_INDEX_STRATEGY": "unsafe-best-match",
        }
    env = {name: value for name, value in translated.items() if value} | env
    for name in ("VIRTUAL_ENV", "CONDA_PREFIX", "UV_SYSTEM_PYTHON", "UV_PYTHON", "UV_COMPILE_BYTECODE"):
        env.pop(name, None)
    return env | {"UV_NO_PROGRESS": "1", "NO_COLOR": "1", "UV_PYTHON_DOWNLOADS": "never", "UV_LINK_MODE": "hardlink"}


@dataclass(frozen=True)
class Installer:
    cache: Cache
    python: Interpreter
    variables: Mapping[str, str] = field(default_factory=dict)

    @property
    def _offline(self) -> list[str]:
        return ["--no-index"] if _pip_settings().get("no-index", "").lower() in ("1", "true", "yes", "on") else []

    @contextmanager
    def _downloads(self) -> Iterator[Path]:
        facts = {"label": "downloaded packages", "rank": DOWNLOADS}
        with self.cache.using("downloads", "uv", lambda _: facts) as entry:
            yield entry.path / "uv"

    def _uv(self, *arguments: str | Path, env: Mapping[str, str] | None = None) -> str:
        with self._downloads() as downloads:
            command: list[str | Path] = [uv.find_uv_bin(), "--cache-dir", downloads, *arguments]
            done = process.run(command, cwd=self.cache.root, env={**_uv_environment(), **self.variables, **(env or {})})
        if done.code:
            lines = [
                line.strip(" ×╰─▶├│") for line in done.stderr.splitlines() if not line.startswith(("warn", "Using"))
            ]
            raise InstallError(_shortened(" ".join(filter(None, lines))))
        return done.stdout

    def sources(self) -> list[str]:
        """The indexes and wheel folders in force, the main one first."""
        flags = ("--emit-index-url", "--emit-find-links", "--no-header", "--python", self.python.path)
        rows = [row.split() for row in self._uv("pip", "compile", "-q", os.devnull, *flags).splitlines()]
        return [row[1] for row in rows if len(row) == 2 and not (self._offline and "index" in row[0])]

    def new_environment(self, folder: Path) -> Path:
        self._uv("venv", "--quiet", "--no-project", "--relocatable", "--python", self.python.path, folder)
        return folder

    def install(self, environment: Path, *arguments: str | Path) -> None:
        self._uv("pip", "install", "--python", environment / "bin" / "python", *self._offline, *arguments)
        for entry in self.cache.entries("downloads"):
            self.cache.remeasure(entry)

    def unpack(self, environment: Path, wheel: Path) -> None:
        """Install one wheel without keeping a second copy among the downloads."""
        with self.cache.scratch() as scratch:
            options = ("--no-config", "--no-cache", "--no-deps", "--no-index", "--python", environment / "bin/python")
            env = {"TMPDIR": str(scratch), "UV_SKIP_WHEEL_FILENAME_CHECK": "1"}
            self._uv("pip", "install", *options, wheel, env=env)

    def sync(self, environment: Path, pins: Sequence[str]) -> None:
        """Make it hold just these. Files are copied, so that a build system sees by their times which have changed."""
        with self.cache.scratch() as scratch:
            (scratch / "pins.txt").write_text("\n".join(pins), "utf-8")
            options = ("--link-mode=copy", "--allow-empty-requirements", "--python", environment / "bin" / "python")
            self._uv("pip", "sync", *options, *self._offline, scratch / "pins.txt")

    def resolve(
        self,
        rows: Sequence[str],
        attempts: Sequence[Sequence[str]],
        *,
        files: Sequence[Path] = (),
        preferred: Sequence[str] = (),
        never: Sequence[str] = (),
    ) -> list[str]:
        """Exact pins, by the first attempt's options that work. `preferred` pins are kept where they fit."""
        with self.cache.scratch() as scratch:
            wanted, excluded, lock = scratch / "wanted.in", scratch / "never.txt", scratch / "lock.txt"
            wanted.write_text("\n".join(rows), "utf-8")
            excluded.write_text("\n".join(never), "utf-8")
            flags = ("--quiet", "--no-header", "--no-annotate", "--python", self.python.path, *self._offline)
            paths: list[str | Path] = [wanted, *files, "--output-file", lock, "--excludes", excluded]
            for options in attempts:
                lock.write_text("\n".join(preferred), "utf-8")
                try:
                    self._uv("pip", "compile", *paths, *flags, *options)
                except InstallError as failure:
                    error = failure
                else:
                    return rows_of(lock.read_text("utf-8"))
        raise error
