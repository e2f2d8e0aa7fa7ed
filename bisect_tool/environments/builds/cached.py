"""Binaries that are built as wheels, here or by the team, and kept in the cache."""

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
    """Its scope is the digest of the toolchain."""

    origin = BUILD

    def __init__(self, setup: Setup, installer: Installer, scope: str, shared: SharedBuilds) -> None:
        super().__init__(setup, installer, scope)
        self._shared = shared

    def in_the_cache(self) -> set[str]:
        entries = self.installer.cache.entries(CACHE_KIND)
        return {build_id(entry.facts["key"]) for entry in entries if entry.facts.get("settings") == self.scope}

    def in_the_store(self) -> set[str]:
        """Each is fetched by the first check that needs it, as a wheel is."""
        return self._shared.ids(self.setup.package)

    def obtain(self, source: Source) -> bool:
        """Whether it is in the cache, or could be fetched into it."""
        try:
            with self.using(source):
                return True
        except NotBuiltError:
            return False

    def add(self, source: Source, wheel: Path, python_files: dict[str, str]) -> None:
        """`python_files` are those that it was built with: it will serve other commits with the same native key."""
        title = f"build of {source.revision.commit[:12]}"

        def fill(folder: Path) -> dict[str, Any]:
            environment = self.installer.new_environment(folder / "env")
            self.installer.unpack(environment, wheel)
            (folder / PYTHON_FILES).write_text(json.dumps(python_files))
            return self._facts(source, title, folder)

        with self.installer.cache.using(CACHE_KIND, self._entry_name(source.id), fill) as entry:
            self._shared.put(self.setup.package, source.id, title, entry.path, beside=[PYTHON_FILES])

    def _fill(self, source: Source, folder: Path) -> dict[str, Any]:
        # For a hint, the source's revision is the one under test, and not one that the build was made from.
        title = f"build with native key {source.key[:12]}"
        if self._shared.fetch(self.setup.package, source.id, title, folder, beside=[PYTHON_FILES]):
            return self._facts(source, title, folder)
        # A build counts against --max-builds and has a record of its own, so none starts inside a check.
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
