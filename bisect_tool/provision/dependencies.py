"""The packages beside torch: resolved once for a search, and held still."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from packaging.utils import canonicalize_name

from bisect_tool.cache import REPLACEABLE, flock
from bisect_tool.files import write_atomically
from bisect_tool.model import digest
from bisect_tool.provision.installer import Installer, InstallError
from bisect_tool.provision.setup import Setup

FOLDER = "dependencies"
HELD = "held.txt"


def name_of(requirement: str) -> str:
    return canonicalize_name(re.split(r"[^\w.-]", requirement.strip(), maxsplit=1)[0])


class Dependencies:
    def __init__(self, setup: Setup, installer: Installer) -> None:
        self.setup, self.installer = setup, installer
        self.folder = setup.out / FOLDER

    @property
    def _torch_sources(self) -> list[str]:
        """Triton's nightlies, and vendors' runtimes, lie beside torch."""
        options = ["--index-strategy", "unsafe-best-match"]
        for source in self.setup.wheel_sources:
            options += ["--extra-index-url" if source.startswith("http") else "--find-links", source]
        return options

    def resolve(self, wanted: Sequence[str], torch_requires: Sequence[str] = ()) -> list[str]:
        """Exact versions. Those of earlier calls change only where what torch requires leaves no choice."""
        self.folder.mkdir(parents=True, exist_ok=True)
        with flock(self.folder):
            own = self._lock(sorted(set(wanted)), [])
            return self._lock(sorted({*wanted, *torch_requires}), self._torch_sources) if torch_requires else own

    def _lock(self, requirements: list[str], more_sources: list[str]) -> list[str]:
        recorded = self.folder / f"resolved-{digest(requirements, self.setup.python.abi)}.txt"
        if not recorded.exists():
            pins = self._compile(requirements, more_sources)
            self.hold(pins)
            write_atomically(recorded, "".join(f"{pin}\n" for pin in pins))
        return recorded.read_text("utf-8").splitlines()

    def held(self) -> list[str]:
        return (self.folder / HELD).read_text("utf-8").splitlines() if (self.folder / HELD).exists() else []

    def hold(self, pins: Sequence[str]) -> None:
        """The first version that a package gets is the one that it keeps."""
        held = {name_of(pin): pin for pin in [*pins, *self.held()] if "==" in pin}
        write_atomically(self.folder / HELD, "".join(f"{held[name]}\n" for name in sorted(held)))

    def _compile(self, requirements: list[str], more_sources: list[str]) -> list[str]:
        project = self.setup.project
        native = [name for name, companion in project.companions.items() if companion.native]
        binary = [f"--only-binary={name_of(name)}" for name in project.requirements]
        dated = [["--exclude-newer", self.setup.as_of, *binary]] if self.setup.as_of else []
        with self.installer.cache.scratch() as scratch:
            (scratch / "wanted.in").write_text("\n".join(requirements), "utf-8")
            (scratch / "never.txt").write_text("\n".join([self.setup.package, *native]))
            error = None
            # Not every index gives dates, and most packages need no index but the user's own.
            for options in (*dated, [], *([more_sources] if more_sources else [])):
                (scratch / "lock.txt").write_text("\n".join(self.held()), "utf-8")
                try:
                    self.installer.resolve(
                        scratch / "wanted.in", scratch / "lock.txt", "--excludes", scratch / "never.txt", *options
                    )
                except InstallError as failure:
                    error = failure
                    continue
                rows = (scratch / "lock.txt").read_text("utf-8").splitlines()
                return [row for row in rows if row.strip() and not row.startswith("#")]
        raise InstallError(f"cannot resolve the dependencies: {error}")

    @contextmanager
    def layer(self, pins: Sequence[str]) -> Iterator[Path]:
        def make(folder: Path) -> dict[str, Any]:
            environment = self.installer.new_environment(folder / "env")
            (folder / "requirements.txt").write_text("\n".join(pins), "utf-8")
            arguments = ("--no-deps", "--requirements", folder / "requirements.txt")
            try:
                self.installer.install(environment, *arguments)
            except InstallError:
                self.installer.install(environment, *arguments, *self._torch_sources)
            return {"label": f"{len(pins)} packages for Python {self.setup.python.version}", "rank": REPLACEABLE}

        with self.installer.cache.using("packages", digest(pins, self.setup.python.abi), make) as entry:
            yield entry.path / "env"
