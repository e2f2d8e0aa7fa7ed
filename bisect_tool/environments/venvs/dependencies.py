"""Resolves the packages other than torch once per search, and holds them at those versions."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bisect_tool.cache import REPLACEABLE, flock
from bisect_tool.environments.setup import Setup
from bisect_tool.environments.venvs import layers
from bisect_tool.environments.venvs.dated import Attempts, resolve_as_of
from bisect_tool.environments.venvs.installer import Installer, InstallError
from bisect_tool.files import write_atomically
from bisect_tool.host.steps import Steps
from bisect_tool.host.trouble import SetUpError
from bisect_tool.model import digest
from bisect_tool.model.packages import name_of
from bisect_tool.redaction import redacted, restored

# A subfolder of the run's folder.
FOLDER = "dependencies"
# The file that records the first version that each package resolved to.
HELD = "held.txt"


def read_pins(path: Path) -> list[str]:
    """Returns the pins in a file, or an empty list if the file does not exist yet."""
    if not path.exists():
        return []
    return restored(path.read_text("utf-8")).splitlines()


def write_pins(path: Path, pins: Sequence[str]) -> None:
    write_atomically(path, "".join(f"{redacted(pin)}\n" for pin in pins))


@dataclass(frozen=True)
class Wanted:
    """A case's requirements, not including torch's own.

    `constraints` matter only to some models or tests, so they are dropped if they cannot be met. `as_of` is the date of
    the model zoo, if one contributes to `rows`.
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
        """The uv options that add torch's own indexes, which host Triton's nightlies and the vendors' runtimes."""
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
        """Returns exact pins. Versions from earlier calls are kept, unless `torch_requires` forces a change."""
        self.folder.mkdir(parents=True, exist_ok=True)
        with flock(self.folder):
            own = self._lock(wanted, [], self._dated(wanted.as_of), [[]])
            if not torch_requires:
                return own
            # Torch's exact pins may be on an index without upload dates, so first resolve the others by date.
            loose = [row for row in torch_requires if not _is_exact(row)]
            undated = [[], self.torch_sources]
            try:
                self._lock(wanted, loose, self._dated(None), undated)
                return self._lock(wanted, torch_requires, [], [*self._dated(None), *undated])
            except InstallError as error:
                raise SetUpError(str(error)) from error

    def _dated(self, zoo_date: str | None) -> list[list[str]]:
        """Returns the uv options for each attempt at resolving by date, oldest date first."""
        torch_date = self.setup.as_of
        # Torch was compiled against these packages, so they stay at torch's date. They must be wheels, since an old
        # release may have none for a new Python and would otherwise be compiled.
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
        """Returns the pins for `wanted` and `more`. They are resolved once, and then read from the run's folder."""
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
        """Records the versions of packages that are seen for the first time. Versions already held stay."""
        held = {name_of(pin): pin for pin in pins if "==" in pin}
        earlier = {name_of(pin): pin for pin in self._held() if "==" in pin}
        held.update(earlier)
        write_pins(self.folder / HELD, [held[name] for name in sorted(held)])

    def _compile(self, requirements: list[str], dated: Attempts, undated: Attempts) -> list[str]:
        native = [name for name, companion in self.setup.project.companions.items() if companion.native]
        held = self._held()
        own_layers = [self.setup.package, *native]  # these are installed separately for each set of binaries
        try:
            pins, newer = resolve_as_of(self.installer, requirements, dated, undated, preferred=held, never=own_layers)
        except InstallError as error:
            advice = "Where there is no index, --own-packages takes them from --python's environment"
            raise InstallError(f"cannot resolve the dependencies: {str(error).rstrip('.')}. {advice}") from error
        # The note leaves out packages that are pinned exactly or already held, since the date does not affect them.
        settled = {name_of(row) for row in [*filter(_is_exact, requirements), *held]}
        if unsettled := [name for name in newer if name not in settled]:
            self.steps.note(f"The dependencies are as of the bad end's date, except for {', '.join(unsettled)}.")
        return pins

    @contextmanager
    def layer(self, pins: Sequence[str]) -> Iterator[Path]:
        """Yields a cached environment that has exactly these pins installed."""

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

        with layers.cached(self.installer.cache, "packages", digest(pins, self.setup.python.abi), make) as layer:
            yield layer


def _is_exact(row: str) -> bool:
    requirement = row.partition(";")[0]  # a marker has comparisons of its own
    return "==" in requirement or "@" in requirement
