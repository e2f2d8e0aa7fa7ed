"""The entry point to this package: builds a revision, or provides an environment to test one over given binaries."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from pathlib import Path

from bisect_tool.cache import REPLACEABLE, Cache, Entry
from bisect_tool.environments.builds.builder import Builder
from bisect_tool.environments.builds.shared import SharedBuilds
from bisect_tool.environments.builds.toolchain import build_settings
from bisect_tool.environments.needs import Needs
from bisect_tool.environments.setup import Setup, Source
from bisect_tool.environments.trees import Trees
from bisect_tool.environments.venvs.companions import Companions
from bisect_tool.environments.venvs.installer import Installer
from bisect_tool.environments.venvs.native_companions import NativeCompanions
from bisect_tool.environments.venvs.zoo import Zoos
from bisect_tool.history.repository import Repository
from bisect_tool.history.worktree import Worktree
from bisect_tool.host.steps import Steps
from bisect_tool.model import Binaries, BuildRecord, Revision, digest
from bisect_tool.model.environment import COMMIT_VARIABLE, SOURCE_VARIABLE, Environment

Inspection = Callable[[Environment], None]


class EnvironmentFactory(ABC):
    def __init__(self, setup: Setup, repository: Repository | None, settings: str | None, steps: Steps) -> None:
        """`settings` is the toolchain's digest. Pass it when the builds are made on another machine."""
        self.setup = setup
        self.steps = steps
        self.opened_at = time.time()
        self.settings = settings or build_settings(setup)
        self.cache = Cache(setup.cache)
        self.installer = Installer(self.cache, setup.python, setup.git_redirects())
        self.companions = Companions(setup, repository, self.cache, steps)
        self.shared = SharedBuilds(setup, self.installer, self.settings, steps)
        self.native_companions = NativeCompanions(setup, self.installer, self.companions, steps, self.shared)
        self.zoos = Zoos(setup, self.installer, self.companions, steps)
        self._trees = None
        if repository:
            self._trees = Trees(repository, setup.path_kinds(), setup.patches)

    @property
    def trees(self) -> Trees:
        """The source trees of revisions. A search with no repository has none, and must not use this property."""
        assert self._trees is not None
        return self._trees

    @property
    @abstractmethod
    def builder(self) -> Builder: ...

    @abstractmethod
    def builds_at_hand(self) -> set[str]:
        """Returns the ids of the builds that are available without compiling."""

    @abstractmethod
    def has(self, binaries: Binaries) -> bool:
        """Returns whether the binaries can be used without a download or a build."""

    @abstractmethod
    def environment(
        self, revision: Revision, source: Source, needs: Needs, inspect: Inspection | None = None
    ) -> AbstractContextManager[Environment]:
        """Yields an environment that runs `revision` over the binaries of `source`.

        `inspect` is called before the overlay is applied, while the binaries still have their own Python files.
        """

    @abstractmethod
    def _keep_build(self, place: Entry, source: Source, tree: str) -> None:
        """Stores a successful build. It is called while the worktree is still locked."""

    def _obtain(self, source: Source) -> bool:
        """Returns whether this build is available without compiling it."""
        return source.id in self.builds_at_hand()

    @contextmanager
    def _shared_between_checks(self, source: Source) -> Iterator[Path]:
        """Yields a cache folder for the kernels and bytecode that checks compile.

        Little of that fits other binaries, so each set of binaries has its own folder, which is evicted separately.
        """
        facts = {"label": f"kernels and bytecode over {source.revision.commit[:12]}", "rank": REPLACEABLE}
        with self.cache.using("compiled", digest(source.id), lambda _: facts) as entry:
            yield entry.path
            has_grown = self.cache.remeasure(entry) > entry.size
        if has_grown:
            self.cache.prune(self.cache.cap)

    def _with_sources(self, environment: Environment, revision: Revision, needs: Needs) -> Environment:
        """Returns the environment with the tested commit in its variables, and a checkout if the case needs one."""
        if not self._trees:
            return environment
        env = {**environment.env, COMMIT_VARIABLE: revision.commit}
        source = environment.cwd
        if needs.source_of or (needs.has_source and not source):
            wanted = Revision(needs.source_of) if needs.source_of else revision
            source = environment.scratch / "source"
            Worktree(self._trees.repository, source).switch_without_submodules(wanted, self._trees.of(wanted))
        if source:
            env[SOURCE_VARIABLE] = str(source)
        return replace(environment, env=env, source=source)

    def build(self, source: Source, log: Path) -> BuildRecord:
        tree = self.trees.of(source.revision)
        with self.builder.workplace() as place:
            if self._obtain(source):  # another run built it while we waited for the lock
                return BuildRecord(source.id, source.revision.commit, ok=True, attempts=0, seconds=0, log="")
            record = self.builder.build(place, source, tree, log)
            if record.ok:
                self._keep_build(place, source, tree)
            return record

    def requirements(self, needs: Needs) -> list[str]:
        """Returns the requirements to install in addition to torch and torch's own dependencies."""
        setup = self.setup
        if setup.own_packages:
            return setup.own_packages.pins
        return [
            *setup.project.requirements,
            *setup.requirements,
            *needs.requirements,
            *self.companions.requirements(needs),
        ]
