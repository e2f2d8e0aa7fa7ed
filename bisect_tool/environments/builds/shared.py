"""Exchanges builds through --share between machines with the same toolchain. Store errors are only warnings."""

import shutil
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from bisect_tool.environments.builds import archive
from bisect_tool.environments.builds.archive import DamagedError
from bisect_tool.environments.builds.store import Store, StoreError
from bisect_tool.environments.builds.toolchain import shared_settings
from bisect_tool.environments.setup import Setup
from bisect_tool.environments.venvs import layers
from bisect_tool.environments.venvs.installer import Installer
from bisect_tool.host.steps import Steps


class SharedBuilds:
    """Uploads and downloads builds. Without --share it does nothing.

    A shared build consists of a cache entry's `env` folder and the files named in `beside`.
    """

    def __init__(self, setup: Setup, installer: Installer, settings: str, steps: Steps) -> None:
        self._setup, self._installer, self._settings, self._steps = setup, installer, settings, steps
        self._store = Store(setup.share) if setup.share else None
        # The names of the builds that could not be downloaded, which are not tried again.
        self._given_up: set[str] = set()
        self._noted: set[str] = set()

    @cached_property
    def _scope(self) -> str:
        return shared_settings(self._setup, self._settings)

    def ids(self, package: str) -> set[str]:
        if not self._store:
            return set()
        try:
            listed = self._store.names_in(f"{package}/{self._scope}")
        except StoreError as error:
            self._note(f"{self._store.location} cannot be read, so builds are made here: {error}")
            return set()
        return {id for id in listed if self._name(package, id) not in self._given_up}

    def fetch(self, package: str, id: str, title: str, folder: Path, beside: Sequence[str] = ()) -> bool:
        """Downloads a build into a new cache entry's `folder`. On failure, returns False and leaves `folder` empty."""
        if not self._store or id not in self.ids(package):
            return False
        name = self._name(package, id)
        try:
            with self._steps.doing(f"fetching the shared {title}"), self._installer.cache.scratch() as scratch:
                if self._store.get(name, scratch / "build.zip"):
                    archive.unpack(scratch / "build.zip", scratch / "build")
                    self._install(package, scratch / "build", folder, beside)
                    return True
        except DamagedError as error:
            self._note(f"The shared {title} is damaged, so it is not used, and a new build will replace it: {error}")
        except StoreError as error:
            self._note(f"The shared {title} cannot be fetched from {self._store.location}: {error}")
        self._given_up.add(name)
        return False

    def put(self, package: str, id: str, title: str, folder: Path, beside: Sequence[str] = ()) -> None:
        """Uploads a cache entry that has just been built."""
        if not self._store:
            return
        name = self._name(package, id)
        files = [*_installed_files(folder / "env"), *(folder / file for file in beside)]
        try:
            with self._steps.doing(f"sharing the {title}"), self._installer.cache.scratch() as scratch:
                archive.pack({str(path.relative_to(folder)): path for path in files}, scratch / "build.zip")
                self._store.put(name, scratch / "build.zip")
        except StoreError as error:
            self._note(f"The {title} is not shared, since {self._store.location} cannot be written: {error}")
        else:
            self._given_up.discard(name)

    def _name(self, package: str, id: str) -> str:
        return f"{package}/{self._scope}/{id}"

    def _install(self, package: str, unpacked: Path, folder: Path, beside: Sequence[str]) -> None:
        layer = unpacked / "env"
        has_a_package = any(layer.glob("lib/python*/site-packages/*.dist-info"))
        if not has_a_package or not all((unpacked / file).is_file() for file in beside):
            raise DamagedError(f"it holds no whole {package}")
        # The virtual environment is created here, since it must link to this machine's interpreter.
        environment = self._installer.new_environment(folder / "env")
        layers.link_tree(layer, environment)
        for file in beside:
            shutil.copy(unpacked / file, folder / file)

    def _note(self, sentence: str) -> None:
        if sentence not in self._noted:
            self._noted.add(sentence)
            self._steps.note(sentence)


def _installed_files(environment: Path) -> list[Path]:
    """Returns the files to share. Symbolic links are skipped: wheels install none, so they belong to the venv."""
    paths = [path for path in environment.rglob("*") if path.is_file() and not path.is_symlink()]
    return sorted(path for path in paths if path != environment / "pyvenv.cfg" and path.parent.name != "__pycache__")
