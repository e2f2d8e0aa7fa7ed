"""The provider of source builds, which are built here or fetched from the --share store, and then cached."""

import json
from pathlib import Path
from typing import Any

from bisect_tool.cache import COSTLY
from bisect_tool.environments.builds.builder import NotBuiltError, NotFetchedError
from bisect_tool.environments.builds.shared import SharedBuilds
from bisect_tool.environments.provider import CACHE_KIND, PYTHON_FILES, BinaryProvider
from bisect_tool.environments.setup import Setup, Source
from bisect_tool.environments.venvs.installer import Installer
from bisect_tool.model.binaries import BUILD, build_id


class BuildProvider(BinaryProvider):
    """Provides source builds. Its `scope` is the toolchain's digest."""

    origin = BUILD

    def __init__(self, setup: Setup, installer: Installer, scope: str, shared: SharedBuilds) -> None:
        super().__init__(setup, installer, scope)
        self._shared = shared

    def in_the_cache(self) -> set[str]:
        entries = self.installer.cache.entries(CACHE_KIND)
        return {build_id(entry.facts["key"]) for entry in entries if entry.facts.get("settings") == self.scope}

    def in_the_store(self) -> set[str]:
        """Returns the ids of the builds in the --share store. Each is downloaded by the first check that needs it."""
        return self._shared.ids(self.setup.package)

    def obtain(self, source: Source) -> bool:
        """Fetches the build into the cache if it is not there yet. Returns whether it is available."""
        try:
            with self.using(source):
                return True
        except NotBuiltError:
            return False

    def add(self, source: Source, wheel: Path, python_files: dict[str, str]) -> None:
        """Caches and shares a newly built wheel.

        `python_files` lists the files that it was built with, so that other commits with the same native key can be
        overlaid on it.
        """
        title = f"build of {source.revision.commit[:12]}"

        def fill(folder: Path) -> dict[str, Any]:
            environment = self.installer.new_environment(folder / "env")
            self.installer.unpack(environment, wheel)
            (folder / PYTHON_FILES).write_text(json.dumps(python_files))
            return self._facts(source, title, folder)

        with self.installer.cache.using(CACHE_KIND, self._entry_name(source.id), fill) as entry:
            self._shared.put(self.setup.package, source.id, title, entry.path, beside=[PYTHON_FILES])

    def _fill(self, source: Source, folder: Path) -> dict[str, Any]:
        # The title uses the key: for a hint, `source.revision` is the tested revision, not the one that was built.
        title = f"build with native key {source.key[:12]}"
        if self._shared.fetch(self.setup.package, source.id, title, folder, beside=[PYTHON_FILES]):
            return self._facts(source, title, folder)
        # Never build inside a check: a build counts against --max-builds and needs its own record.
        if self.setup.share:
            raise NotFetchedError(f"the {title} is in neither the cache nor {self.setup.share}")
        raise NotBuiltError(f"the build of {source.revision.commit[:12]} has left the cache")

    def _facts(self, source: Source, title: str, folder: Path) -> dict[str, Any]:
        return {
            **self._facts_of(folder / "env"),
            "label": f"{title} for {self.setup.device.name}",
            "rank": COSTLY,
            "key": source.key,
            "settings": self.scope,
        }
