"""The packages beside torch: resolved once for a search, and held still."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bisect_tool.binaries.setup import Setup
from bisect_tool.cache import REPLACEABLE, flock
from bisect_tool.files import write_atomically
from bisect_tool.host.installer import Installer, InstallError
from bisect_tool.host.requirements import name_of
from bisect_tool.host.steps import Steps
from bisect_tool.host.trouble import SetUpError
from bisect_tool.model import digest

FOLDER = "dependencies"
HELD = "held.txt"


@dataclass(frozen=True)
class Wanted:
    """What a case requires, apart from what torch does.

    `constraints` serve only some of a suite's models, so they give way where they cannot be met.
    `as_of` is the date of a model zoo that adds to the rows.
    """

    rows: Sequence[str]
    constraints: Sequence[str] = ()
    as_of: str | None = None


class Dependencies:
    def __init__(self, setup: Setup, installer: Installer, steps: Steps) -> None:
        self.setup, self.installer, self.steps = setup, installer, steps
        self.folder = setup.out / FOLDER

    @property
    def _torch_sources(self) -> list[str]:
        """Triton's nightlies, and vendors' runtimes, lie beside torch."""
        options = ["--index-strategy", "unsafe-best-match"]
        for source in self.setup.wheel_sources:
            options += ["--extra-index-url" if source.startswith("http") else "--find-links", source]
        return options

    def resolve(self, wanted: Wanted, torch_requires: Sequence[str] = ()) -> list[str]:
        """Exact versions. Those of earlier calls change only where what torch requires leaves no choice."""
        self.folder.mkdir(parents=True, exist_ok=True)
        with flock(self.folder):
            own = self._lock(wanted, [], self._dated(wanted.as_of))
            if not torch_requires:
                return own
            # Torch's exact pins may be on no index that gives dates, so its other requirements get theirs first.
            loose = [row for row in torch_requires if not _is_exact(row)]
            attempts = [*self._dated(None), self._torch_sources]
            try:
                self._lock(wanted, loose, attempts)
                return self._lock(wanted, torch_requires, attempts)
            except InstallError as error:
                raise SetUpError(str(error)) from error

    def _dated(self, zoo_date: str | None) -> list[list[str]]:
        """The resolver's options, for each attempt in turn: the oldest date first, and at last none."""
        ours, project = self.setup.as_of, self.setup.project
        # Torch was compiled against these, so they stay at its date. An old one has no wheel for a new Python.
        names = [name_of(row) for row in project.requirements]
        options = [f"--only-binary={name}" for name in names]
        attempts = []
        for date in sorted(filter(None, {ours, zoo_date})):
            held_back = [f"--exclude-newer-package={name}={ours}" for name in names if ours and date > ours]
            attempts.append(["--exclude-newer", date, *options, *held_back])
        return [*attempts, []]  # not every index gives dates

    def _lock(self, wanted: Wanted, more: Sequence[str], attempts: list[list[str]]) -> list[str]:
        requirements = sorted({*wanted.rows, *more})
        constrained = [*requirements, *wanted.constraints]
        recorded = self.folder / f"resolved-{digest(constrained, self.setup.python.abi)}.txt"
        if not recorded.exists():
            with self.steps.doing(f"resolving {len(requirements)} requirements"):
                try:
                    pins = self._compile(constrained, attempts)
                except InstallError:
                    if not wanted.constraints:
                        raise
                    pins = self._compile(requirements, attempts)
            self._hold(pins)
            write_atomically(recorded, "".join(f"{pin}\n" for pin in pins))
        return recorded.read_text("utf-8").splitlines()

    def _held(self) -> list[str]:
        return (self.folder / HELD).read_text("utf-8").splitlines() if (self.folder / HELD).exists() else []

    def _hold(self, pins: Sequence[str]) -> None:
        """The first version that a package gets is the one that it keeps."""
        held = {name_of(pin): pin for pin in [*pins, *self._held()] if "==" in pin}
        write_atomically(self.folder / HELD, "".join(f"{held[name]}\n" for name in sorted(held)))

    def _compile(self, requirements: list[str], attempts: list[list[str]]) -> list[str]:
        native = [name for name, companion in self.setup.project.companions.items() if companion.native]
        try:
            return self.installer.resolve(
                requirements, attempts, preferred=self._held(), never=[self.setup.package, *native]
            )
        except InstallError as error:
            advice = "Where there is no index, --own-packages takes them from --python's environment"
            raise InstallError(f"cannot resolve the dependencies: {str(error).rstrip('.')}. {advice}") from error

    @contextmanager
    def layer(self, pins: Sequence[str]) -> Iterator[Path]:
        def make(folder: Path) -> dict[str, Any]:
            environment = self.installer.new_environment(folder / "env")
            (folder / "requirements.txt").write_text("\n".join(pins), "utf-8")
            arguments = ("--no-deps", "--requirements", folder / "requirements.txt")
            with self.steps.doing(f"installing {len(pins)} packages"):
                try:
                    self.installer.install(environment, *arguments)
                except InstallError:
                    self.installer.install(environment, *arguments, *self._torch_sources)
            return {"label": f"{len(pins)} packages for Python {self.setup.python.version}", "rank": REPLACEABLE}

        with self.installer.cache.using("packages", digest(pins, self.setup.python.abi), make) as entry:
            yield entry.path / "env"


def _is_exact(row: str) -> bool:
    requirement = row.partition(";")[0]  # a marker has comparisons of its own
    return "==" in requirement or "@" in requirement
