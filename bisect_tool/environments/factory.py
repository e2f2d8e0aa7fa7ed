"""The layer's front: make a build, or lend the environment of a revision over some binaries."""

import json
import shutil
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import cached_property, lru_cache
from pathlib import Path

from bisect_tool import payload
from bisect_tool.binaries.build import Builder
from bisect_tool.binaries.setup import Setup, Source
from bisect_tool.binaries.store import BinaryStore, NotBuiltError, Unpacked
from bisect_tool.binaries.toolchain import build_settings
from bisect_tool.cache import Cache
from bisect_tool.environments import overlay
from bisect_tool.environments.companions import Companions
from bisect_tool.environments.dependencies import Dependencies, Wanted
from bisect_tool.environments.native_companions import NativeCompanions
from bisect_tool.environments.needs import Needs
from bisect_tool.environments.zoo import Zoo, Zoos
from bisect_tool.history.repository import Repository
from bisect_tool.history.trees import tree_of
from bisect_tool.host import layers
from bisect_tool.host.installer import Installer
from bisect_tool.host.layers import activated
from bisect_tool.host.steps import Steps
from bisect_tool.model import BuildRecord, Revision, digest
from bisect_tool.model.environment import Environment


class EnvironmentFactory:
    def __init__(
        self, setup: Setup, repository: Repository | None, settings: str | None = None, steps: Steps | None = None
    ) -> None:
        """`settings` names the toolchain where that is another machine's."""
        self.setup, self.repository = setup, repository
        self.cache, self.kinds = Cache(setup.cache), setup.path_kinds()
        self.installer = Installer(self.cache, setup.python, setup.git_redirects())
        self.steps = steps or Steps()
        self.settings = settings or build_settings(setup)
        self.store = BinaryStore(setup, self.installer, self.settings, self.steps)
        self.dependencies = Dependencies(setup, self.installer, self.steps)
        self.companions = Companions(setup, repository, self.cache, self.steps)
        self.native_companions = NativeCompanions(setup, self.installer, self.companions, self.steps)
        self.zoos = Zoos(setup, self.installer, self.companions, self.steps)
        self._python_files = lru_cache(8)(lambda tree: overlay.python_files(self._history, self.kinds, tree))

    @property
    def _history(self) -> Repository:
        assert self.repository is not None
        return self.repository

    @cached_property
    def builder(self) -> Builder:
        return Builder(self.setup, self.installer, self._history, self.settings, self.steps)

    def tree(self, revision: Revision) -> str:
        return tree_of(self._history, self.kinds, revision, self.setup.patches)

    def builds_at_hand(self) -> set[str]:
        if self.setup.project.build:
            return set(filter(None, [self.builder.memory().holds]))
        return {f"build-{key}" for key in self.store.built_keys()}

    def build(self, source: Source, log: Path) -> BuildRecord:
        tree = self.tree(source.revision)
        with self.builder.workplace() as place:
            if source.id in self.builds_at_hand():  # another run made it meanwhile
                return BuildRecord(source.id, source.revision.commit, True, 0, 0, "")
            record, wheel = self.builder.build(place, source, tree, log)
            if wheel and not self.setup.project.build:
                self.store.add_build(source, wheel, self._python_files(tree))
            return record

    def requirements(self, needs: Needs) -> list[str]:
        setup = self.setup
        if setup.own_packages:
            return setup.own_packages.pins
        return [
            *setup.project.requirements,
            *setup.requirements,
            *needs.requirements,
            *self.companions.requirements(needs),
        ]

    def wanted(self, needs: Needs, zoo: Zoo | None) -> Wanted:
        """With the zoo's own requirements, so that its installer finds them met, and in one set for all its models."""
        rows, constraints = self.requirements(needs), needs.suite.constraints if needs.suite else []
        if not zoo:
            return Wanted(rows, constraints)
        return Wanted([*rows, *zoo.requirements()], constraints, zoo.as_of)

    @contextmanager
    def environment(
        self, revision: Revision, source: Source, needs: Needs, inspect: Callable[[Environment], None] | None = None
    ) -> Iterator[Environment]:
        """`inspect` gets to see the binaries with their own Python files, before the revision's are laid over them."""
        tree = self.tree(revision) if self.repository else None
        with ExitStack() as stack:
            scratch = stack.enter_context(self.cache.scratch())
            if self.setup.project.build:
                yield stack.enter_context(self._in_worktree(source, scratch))
                return
            base = stack.enter_context(self.store.using(source))
            environment = self._assemble(stack, scratch, source, base, needs)
            if inspect:
                inspect(environment)
            site = layers.site_packages(scratch / "env")
            if tree:
                present = (
                    base.python_files if base.python_files is not None else self._python_files(source.revision.commit)
                )
                changed = overlay.lay_over(site, self._history, present, self._python_files(tree))
                environment = replace(environment, overlaid=len(changed))
            if needs.suite:
                environment = replace(environment, runner=self._runner(tree, scratch))
            yield environment
            overlay.keep_bytecode(site, layers.site_packages(base.layer), self.setup.project.modules)

    @contextmanager
    def _in_worktree(self, source: Source, scratch: Path) -> Iterator[Environment]:
        with self.builder.workplace(shared=True) as place:
            if self.builder.memory().holds != source.id:
                raise NotBuiltError("another run has used the worktree")
            env = self.setup.own_environment()
            yield Environment(self.setup.python.path, env, scratch, cwd=place.path / "src", is_own=True)

    def _pins(self, source: Source, base: Unpacked, needs: Needs, zoo: Zoo | None) -> list[str]:
        requiring, requires = needs.requirements_of or source, base.requires
        if needs.requirements_of:
            with self.store.using(requiring) as other:
                requires = other.requires
        return self.dependencies.resolve(self.wanted(needs, zoo), [*requires, *self.companions.triton(requiring)])

    @contextmanager
    def _layers_beside(
        self, source: Source, base: Unpacked, needs: Needs, zoo: Zoo | None, pins: list[str]
    ) -> Iterator[list[Path]]:
        with ExitStack() as stack:
            packages = stack.enter_context(self.dependencies.layer(pins))
            native = stack.enter_context(self.native_companions.layers(needs, source, [base.layer, packages]))
            beside = [*native, packages]
            model = None
            if zoo and needs.model:
                model = stack.enter_context(self.zoos.model_layer(zoo, needs.model, source, [base.layer, *beside]))
            yield [model] if model else beside

    def _assemble(self, stack: ExitStack, scratch: Path, source: Source, base: Unpacked, needs: Needs) -> Environment:
        zoo = stack.enter_context(self.zoos.checkout(needs))
        folder = self.installer.new_environment(scratch / "env")
        layers.merge(base.layer, folder, symbolic=False)
        env = activated(folder)
        if own := self.setup.own_packages:
            pins, env = own.pins, own.on_path(env)
            own.mount(folder, self.setup.project.modules)
        else:
            pins = self._pins(source, base, needs, zoo)
            for layer in stack.enter_context(self._layers_beside(source, base, needs, zoo, pins)):
                layers.merge(layer, folder, symbolic=True)
        site, device = layers.site_packages(folder), self.setup.device
        shutil.copy(payload.FOLDER / "guard.py", site / "_bisect_acc_guard.py")
        arguments = json.dumps([self.setup.project.modules, str(site), str(scratch / "imported")])
        (site / "_bisect_acc.pth").write_text(f"import _bisect_acc_guard; _bisect_acc_guard.install(*{arguments})\n")
        return Environment(
            python=str(folder / "bin" / "python"),
            env=env,
            scratch=scratch,
            setup=device.run_wheel_setup if source.wheel else device.run_build_setup,
            site=site,
            version=base.version,
            dependencies=digest(pins),
            packages=layers.versions(folder),
            checkout=zoo.path if zoo else None,
            is_own=own is not None,
        )

    def _runner(self, tree: str | None, scratch: Path) -> Path | None:
        if self.setup.runner:
            return self.setup.runner
        folder = self.setup.project.runner
        found = tree and folder and self._history.export(tree, folder, scratch / "tree" / folder)
        return scratch / "tree" / str(folder) if found else None
