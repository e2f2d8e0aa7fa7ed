"""--build: a check runs in the worktree that was just built, in the user's own environment."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

from bisect_tool import payload
from bisect_tool.cache import Entry
from bisect_tool.environments.builds.builder import CommandBuilder, NotBuiltError, sources_in
from bisect_tool.environments.factory import EnvironmentFactory, Inspection
from bisect_tool.environments.needs import Needs
from bisect_tool.environments.setup import Source
from bisect_tool.model import Binaries, Revision
from bisect_tool.model.environment import Environment


class InPlaceEnvironments(EnvironmentFactory):
    @cached_property
    def builder(self) -> CommandBuilder:
        return CommandBuilder(self.setup, self.cache, self.trees.repository, self.settings)

    def builds_at_hand(self) -> set[str]:
        latest = self.builder.memory().holds
        if latest is None:
            return set()
        return {latest}

    def has(self, binaries: Binaries) -> bool:
        return binaries.id in self.builds_at_hand()

    def _keep_build(self, place: Entry, source: Source, tree: str) -> None:
        """Stores nothing: the outputs of a --build command are unknown, so they last only until the next build."""

    @contextmanager
    def environment(
        self, revision: Revision, source: Source, needs: Needs, inspect: Inspection | None = None
    ) -> Iterator[Environment]:
        self.trees.of(revision)  # raises `MisfitError` if an edit does not apply, which skips the probe
        with (
            self.cache.scratch() as scratch,
            self.builder.workplace(shared=True) as place,
            self._shared_between_checks(source) as shared,
        ):
            if self.builder.memory().holds != source.id:
                raise NotBuiltError("another run has used the worktree")
            env = _recording_opened_files(self.setup.own_environment(), scratch)
            python = self.setup.python.path
            kernels = shared / "kernels"
            environment = Environment(python, env, scratch, cwd=sources_in(place), is_own=True, kernels=kernels)
            yield self._with_sources(environment, revision, needs)


def _recording_opened_files(env: dict[str, str], scratch: Path) -> dict[str, str]:
    folder = scratch / "start-up"
    folder.mkdir()
    shutil.copy(payload.FOLDER / "guard.py", folder / "_bisect_acc_guard.py")
    shutil.copy(payload.FOLDER / "sitecustomize.py", folder)
    return {**env, "PYTHONPATH": os.pathsep.join(filter(None, [str(folder), env.get("PYTHONPATH")]))}
