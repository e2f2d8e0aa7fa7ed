"""Installs a package at a commit of its own repository, by overlaying an installed release or by building it."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path, PurePosixPath
from typing import Any

from bisect_tool.cache import COSTLY
from bisect_tool.environments.setup import Setup, Source
from bisect_tool.environments.venvs import layers, overlay
from bisect_tool.environments.venvs.companions import folder_of_setup_py
from bisect_tool.environments.venvs.installer import Installer
from bisect_tool.environments.venvs.native_companions import NativeCompanions
from bisect_tool.history.changes import PathKinds, tree_files
from bisect_tool.history.pinned import blob_id
from bisect_tool.history.repository import Repository
from bisect_tool.history.trees import tree_of
from bisect_tool.history.worktree import Worktree
from bisect_tool.host.steps import Steps
from bisect_tool.host.trouble import SetUpError, SetUpFailures
from bisect_tool.model import BuildRecord, Revision, digest
from bisect_tool.model.packages import PackageCommit, package_name
from bisect_tool.recipe import Paths

# A package's layout is unknown, but these paths can be assumed not to be installed.
_NEVER_INSTALLED = ["docs/*", "doc/*", "hfdocs/*", "examples/*", "test/*", "tests/*", ".github/*", "README*", "CHANGE*"]
PACKAGE_PATHS = PathKinds(Paths(ignored=_NEVER_INSTALLED, overlay=["*"]))
# Where a repository keeps its setup.py. Triton's was in python/ until 2025.
SOURCE_FOLDERS = [".", "python"]
_PLAIN_FILE = "100644"


@dataclass(frozen=True)
class EditedCommit(PackageCommit):
    """A package's commit with some hunks applied.

    It is a subclass because a new field in `PackageCommit` would change the ids that journals store.
    """

    diff: bytes | None = None


class PackageCommits:
    def __init__(self, setup: Setup, installer: Installer, native: NativeCompanions, steps: Steps) -> None:
        self._setup, self._installer, self._native, self._steps = setup, installer, native, steps
        self._failures = SetUpFailures()

    @contextmanager
    def _opened(self, at: PackageCommit) -> Iterator[tuple[Repository, str]]:
        """Yields the package's repository, and the tree of `at` with its reverts and hunks applied."""
        with Repository.open(at.location, self._installer.cache, update=False) as repository:
            diff = at.diff if isinstance(at, EditedCommit) else None
            revision = Revision(at.commit, diff=diff).undoing(at.undone)
            yield repository, tree_of(repository, PACKAGE_PATHS, revision).id

    def lay_over(self, site: Path, name: str, at: PackageCommit) -> None:
        installed = _files_of(name, site)
        with self._opened(at) as (repository, tree):
            reference = [file.path for file in tree_files(repository, at.over or tree)]
            wanted: dict[str, str] = {}
            present: dict[str, str] = {}
            for top in {path.partition("/")[0] for path in installed}:
                own = [path for path in installed if path.partition("/")[0] == top]
                prefix = _prefix_of(own, reference)
                if prefix is None:  # not in the repository, so the package's build generated it
                    continue
                layers.make_changeable(site / top)
                tracked = set(own) & {path.removeprefix(prefix) for path in reference}
                present |= {path: f"{_PLAIN_FILE} {blob_id((site / path).read_bytes())}" for path in tracked}
                wanted |= _files_under(repository, tree, prefix, top)
            if not present:
                raise SetUpError(f"{at.location} has none of the files that {name} installs")
            overlay.lay_over(site, repository, present, wanted)

    @contextmanager
    def built(
        self, name: str, at: PackageCommit, source: Source, below: list[Path], made: list[BuildRecord]
    ) -> Iterator[Path]:
        """Yields a layer with the package built. `below[0]` is torch's layer. An actual build is recorded in `made`."""
        began = time.monotonic()
        with self._opened(at) as (repository, tree):

            def record() -> None:
                seconds = time.monotonic() - began
                made.append(BuildRecord(f"{name}-{tree}", at.commit, ok=True, attempts=1, seconds=seconds, log=""))

            companion = self._setup.project.companions.get(name)
            if companion and companion.native:
                with self._native.built(name, at.commit, source, below, tree=tree, on_build=record) as layer:
                    yield layer
                return

            def make(folder: Path) -> dict[str, Any]:
                with self._failures.remembering(tree), self._steps.doing(f"building {name} {at.commit[:12]}"):
                    self._build(repository, at.commit, tree, folder / "env")
                record()
                return {"label": f"build of {name} {at.commit[:12]}", "rank": COSTLY}

            entry_name = digest(name, tree, self._setup.python.abi)
            with layers.cached(self._installer.cache, "companions", entry_name, make) as layer:
                yield layer

    def _build(self, repository: Repository, commit: str, tree: str, environment: Path) -> None:
        with self._installer.cache.scratch() as scratch:
            Worktree(repository, scratch / "src").switch(Revision(commit), tree, self._setup.other_repos)
            folder = scratch / "src" / folder_of_setup_py(repository, tree, SOURCE_FOLDERS)
            self._installer.install(self._installer.new_environment(environment), "--no-deps", folder)


def _files_of(name: str, site: Path) -> list[str]:
    """Returns the files that the package installed in `site`, without metadata and bytecode."""
    for distribution in metadata.distributions(path=[str(site)]):
        if package_name(distribution.name) == name:
            files = [file for file in distribution.files or () if file.parts[0] != ".." and file.suffix != ".pyc"]
            return [str(file) for file in files if not file.parts[0].endswith(".dist-info")]
    return []


def _prefix_of(installed: Sequence[str], tracked: Sequence[str]) -> str | None:
    """Returns the repository folder, such as `src/`, that holds most of the `installed` files, or None."""
    top = installed[0].partition("/")[0]
    folders = {
        "".join(f"{part}/" for part in parts[: parts.index(top)])
        for parts in (PurePosixPath(path).parts for path in tracked)
        if top in parts
    }
    paths = set(tracked)
    matches = {folder: sum(folder + path in paths for path in installed) for folder in sorted(folders, key=len)}
    best = max(matches, key=lambda folder: matches[folder], default=None)
    return best if best is not None and matches[best] else None


def _files_under(repository: Repository, tree: str, prefix: str, top: str) -> dict[str, str]:
    files = {}
    for path, mode, blob in tree_files(repository, tree):
        is_a_submodule = not mode.startswith(("10", "12"))
        if f"{path}/".startswith(f"{prefix}{top}/") and not is_a_submodule:
            files[path.removeprefix(prefix)] = f"{mode} {blob}"
    return files
