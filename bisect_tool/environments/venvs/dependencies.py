"""The packages beside torch: resolved once for a search, and then kept at those versions."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bisect_tool.cache import REPLACEABLE, flock
from bisect_tool.environments.setup import Setup
from bisect_tool.environments.venvs.dated import Attempts, resolve_as_of
from bisect_tool.environments.venvs.installer import Installer, InstallError
from bisect_tool.files import write_atomically
from bisect_tool.host.steps import Steps
from bisect_tool.host.trouble import SetUpError
from bisect_tool.model import digest
from bisect_tool.model.packages import name_of
from bisect_tool.redaction import redacted, restored

# In the run's folder.
FOLDER = "dependencies"
# The file that has the first version that each package got.
HELD = "held.txt"


def read_pins(path: Path) -> list[str]:
    """A file that has not been written yet has none."""
    if not path.exists():
        return []
    return restored(path.read_text("utf-8")).splitlines()


def write_pins(path: Path, pins: Sequence[str]) -> None:
    write_atomically(path, "".join(f"{redacted(pin)}\n" for pin in pins))


@dataclass(frozen=True)
class Wanted:
    """What a case requires, apart from what torch does.

    `constraints` serve only some of a suite's models, or some tests, so they give way where they cannot be met.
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
    def torch_sources(self) -> list[str]:
        """The options that add torch's own indexes, where Triton's nightlies and vendors' runtimes lie."""
        options = ["--index-strategy", "unsafe-best-match"]
        variant = self.setup.variant if self.setup.device.proof else None
        for source in self.setup.wheel_sources:
            if source.startswith("http"):
                options += ["--extra-index-url", source]
                # ROCm's runtime is published only in its variant's own folder.
                if variant and not source.rstrip("/").endswith(f"/{variant}"):
                    options += ["--extra-index-url", f"{source.rstrip('/')}/{variant}"]
            else:
                options += ["--find-links", source]
        return options

    def resolve(self, wanted: Wanted, torch_requires: Sequence[str] = ()) -> list[str]:
        """Exact versions. Those of earlier calls change only where what torch requires leaves no choice."""
        self.folder.mkdir(parents=True, exist_ok=True)
        with flock(self.folder):
            own = self._lock(wanted, [], self._dated(wanted.as_of), [[]])
            if not torch_requires:
                return own
            # Torch's exact pins may be on no index that gives dates, so its other requirements get theirs first.
            loose = [row for row in torch_requires if not _is_exact(row)]
            undated = [[], self.torch_sources]
            try:
                self._lock(wanted, loose, self._dated(None), undated)
                return self._lock(wanted, torch_requires, [], [*self._dated(None), *undated])
            except InstallError as error:
                raise SetUpError(str(error)) from error

    def _dated(self, zoo_date: str | None) -> list[list[str]]:
        """The resolver's options, for each attempt in turn: the oldest date first."""
        torch_date = self.setup.as_of
        # Torch was compiled against these, so they stay at its date. An old one has no wheel for a new Python.
        names = [name_of(row) for row in self.setup.project.requirements]
        wheels_only = [f"--only-binary={name}" for name in names]
        dates = {date for date in (torch_date, zoo_date) if date}
        attempts = []
        for date in sorted(dates):
            options = ["--exclude-newer", date, *wheels_only]
            if torch_date and date > torch_date:
                options += [f"--exclude-newer-package={name}={torch_date}" for name in names]
            attempts.append(options)
        return attempts

    def _lock(self, wanted: Wanted, more: Sequence[str], dated: Attempts, undated: Attempts) -> list[str]:
        """The pins for these requirements. They are resolved once, and then read from the run's folder."""
        requirements = sorted({*wanted.rows, *more})
        constrained = [*requirements, *wanted.constraints]
        recorded = self.folder / f"resolved-{digest(constrained, self.setup.python.abi)}.txt"
        if not recorded.exists():
            with self.steps.doing(f"resolving {len(requirements)} requirements"):
                try:
                    pins = self._compile(constrained, dated, undated)
                except InstallError:
                    if not wanted.constraints:
                        raise
                    pins = self._compile(requirements, dated, undated)
            self._hold(pins)
            write_pins(recorded, pins)
        return read_pins(recorded)

    def _held(self) -> list[str]:
        return read_pins(self.folder / HELD)

    def _hold(self, pins: Sequence[str]) -> None:
        """The first version that a package gets is the one that it keeps."""
        held = {name_of(pin): pin for pin in pins if "==" in pin}
        earlier = {name_of(pin): pin for pin in self._held() if "==" in pin}
        held.update(earlier)
        write_pins(self.folder / HELD, [held[name] for name in sorted(held)])

    def _compile(self, requirements: list[str], dated: Attempts, undated: Attempts) -> list[str]:
        native = [name for name, companion in self.setup.project.companions.items() if companion.native]
        held = self._held()
        own_layers = [self.setup.package, *native]  # these are installed apart, for each set of binaries
        try:
            pins, newer = resolve_as_of(self.installer, requirements, dated, undated, preferred=held, never=own_layers)
        except InstallError as error:
            advice = "Where there is no index, --own-packages takes them from --python's environment"
            raise InstallError(f"cannot resolve the dependencies: {str(error).rstrip('.')}. {advice}") from error
        # The date has no say in a version that was asked for exactly, or that is held already.
        settled = {name_of(row) for row in [*filter(_is_exact, requirements), *held]}
        if unsettled := [name for name in newer if name not in settled]:
            self.steps.note(f"The dependencies are as of the bad end's date, except for {', '.join(unsettled)}.")
        return pins

    @contextmanager
    def layer(self, pins: Sequence[str]) -> Iterator[Path]:
        """The cached environment that holds just these pins."""

        def make(folder: Path) -> dict[str, Any]:
            environment = self.installer.new_environment(folder / "env")
            with self.steps.doing(f"installing {len(pins)} packages"), self.installer.cache.scratch() as scratch:
                # A pin's URL may hold a password, so the file does not stay in the cache.
                pins_file = scratch / "requirements.txt"
                pins_file.write_text("\n".join(pins), "utf-8")
                arguments = ("--no-deps", "--requirements", pins_file)
                try:
                    self.installer.install(environment, *arguments)
                except InstallError:  # some may be only on torch's indexes
                    self.installer.install(environment, *arguments, *self.torch_sources)
            return {"label": f"{len(pins)} packages for Python {self.setup.python.version}", "rank": REPLACEABLE}

        with self.installer.cache.using("packages", digest(pins, self.setup.python.abi), make) as entry:
            yield entry.path / "env"


def _is_exact(row: str) -> bool:
    requirement = row.partition(";")[0]  # a marker has comparisons of its own
    return "==" in requirement or "@" in requirement
