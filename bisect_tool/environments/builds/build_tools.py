"""The virtual environment for a source build, with the commit's build requirements as of the commit's date."""

import re
import shutil
from collections.abc import Callable
from pathlib import Path

from bisect_tool.environments.setup import Setup
from bisect_tool.environments.venvs.dated import resolve_as_of
from bisect_tool.environments.venvs.installer import Installer
from bisect_tool.environments.venvs.requirements import cutoff_after
from bisect_tool.host.steps import Steps
from bisect_tool.model import digest
from bisect_tool.model.packages import name_of
from bisect_tool.recipe import Device
from bisect_tool.recipe.schema import BuildStep, WheelBuild

# Gives the text of a file in a commit's sources, or None if there is no such file.
Reader = Callable[[str], str | None]


def reader(folder: Path) -> Reader:
    def read(name: str) -> str | None:
        path = folder / name
        if not path.is_file():
            return None
        return path.read_text("utf-8", "replace")

    return read


def _applies(step: BuildStep, read: Reader) -> bool:
    """Whether the sources meet the step's conditions. A step with none always applies."""
    text: str | None = ""
    if step.if_file:
        text = read(step.if_file)
    if text is None:
        return False
    return re.search(step.containing or "", text) is not None


def build_steps(recipe: WheelBuild, device: Device, read: Reader) -> list[BuildStep]:
    """Returns the steps that build a wheel: one frontend, then the device's `after_build` step if it applies.

    The frontend is the first one that applies to these sources, or the last one if none does.
    """
    frontend = next((step for step in recipe.frontends if _applies(step, read)), recipe.frontends[-1])
    if device.after_build and _applies(device.after_build, read):
        return [frontend, device.after_build]
    return [frontend]


def _requirements_of(step: BuildStep, read: Reader) -> list[str]:
    if not step.version:
        return step.requirements
    version = step.version.default
    if found := re.search(step.version.pattern, read(step.version.file) or ""):
        version = found[1]
    return [row.replace("{version}", version) for row in step.requirements]


def tool_requirements(recipe: WheelBuild, device: Device, read: Reader) -> list[str]:
    """Returns the build requirements that the recipe adds to the commit's own requirement files."""
    steps = [step for step in recipe.tools if _applies(step, read)]
    steps += build_steps(recipe, device, read)
    rows = []
    for step in steps:
        rows += _requirements_of(step, read)
    return rows


class BuildTools:
    """A worktree's build environment. Its folder never changes, since CMake caches paths into it."""

    def __init__(self, setup: Setup, installer: Installer, steps: Steps, folder: Path) -> None:
        self.setup, self.installer, self.steps, self.folder = setup, installer, steps, folder
        # Holds a digest of what is installed. It is missing if the environment is new or an install was interrupted.
        self._stamp = folder / "installed"

    def prepare(self, recipe: WheelBuild, sources: Path, committed: int) -> None:
        """Installs the build requirements of `sources`. `committed` is their commit time, in Unix seconds."""
        own = self.setup.own_packages
        rows = tool_requirements(recipe, self.setup.device, reader(sources))
        files = [sources / name for name in recipe.requirement_files if (sources / name).exists()]
        as_of = cutoff_after(committed)
        if own:
            wanted = digest(own.pins)
        else:
            contents = [file.read_bytes() for file in files]
            wanted = digest(rows, contents, as_of)
        if self._stamp.exists() and self._stamp.read_text() == wanted:
            return

        if own or not self._stamp.exists():
            shutil.rmtree(self.folder, ignore_errors=True)
            self.installer.new_environment(self.folder)
        self._stamp.unlink(missing_ok=True)
        if own:
            own.mount(self.folder, self.setup.project.modules)
        elif rows or files:
            with self.steps.doing("installing the build's requirements"):
                self._install(rows, files, as_of)
        self._stamp.write_text(wanted)

    def _install(self, rows: list[str], files: list[Path], as_of: str) -> None:
        # Wheels only: an old numpy with no wheel for this Python is then replaced by a newer one, not compiled.
        wheels_only = [f"--only-binary={name_of(row)}" for row in self.setup.project.requirements]
        dated = ["--exclude-newer", as_of, *wheels_only]
        pins, newer = resolve_as_of(self.installer, rows, [dated], [[]], files=files, never=[self.setup.package])
        if newer:
            self.steps.note(f"The build's requirements are as of {as_of[:10]}, except for {', '.join(newer)}.")
        self.installer.sync(self.folder, pins)
