"""Binaries that are built here, as wheels, and kept in the cache."""

import json
from pathlib import Path
from typing import Any

from bisect_tool.binaries.builder import NotBuiltError
from bisect_tool.binaries.provider import CACHE_KIND, PYTHON_FILES, BinaryProvider
from bisect_tool.binaries.setup import Source
from bisect_tool.cache import COSTLY
from bisect_tool.model.binaries import BUILD, build_id


class BuildProvider(BinaryProvider):
    """Its scope is the digest of the toolchain."""

    origin = BUILD

    def at_hand(self) -> set[str]:
        entries = self.installer.cache.entries(CACHE_KIND)
        return {build_id(entry.facts["key"]) for entry in entries if entry.facts.get("settings") == self.scope}

    def add(self, source: Source, wheel: Path, python_files: dict[str, str]) -> None:
        """`python_files` are those that it was built with: it will serve other commits with the same native key."""

        def fill(folder: Path) -> dict[str, Any]:
            environment = self.installer.new_environment(folder / "env")
            self.installer.unpack(environment, wheel)
            (folder / PYTHON_FILES).write_text(json.dumps(python_files))
            return {
                **self._facts_of(environment),
                "label": f"build of {source.revision.commit[:12]} for {self.setup.device.name}",
                "rank": COSTLY,
                "key": source.key,
                "settings": self.scope,
            }

        with self.installer.cache.using(CACHE_KIND, self._entry_name(source.id), fill):
            pass

    def _fill(self, source: Source, folder: Path) -> dict[str, Any]:
        # A build counts against --max-builds and has a record of its own, so none starts inside a check.
        raise NotBuiltError(f"the build of {source.revision.commit[:12]} has left the cache")
