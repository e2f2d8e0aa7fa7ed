"""A new environment for each check, from cached layers: the binaries, the other packages, and an overlay."""

import json
import shutil
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from packaging.specifiers import SpecifierSet

from bisect_tool import payload
from bisect_tool.cache import Entry
from bisect_tool.environments.builds.cached import BuildProvider
from bisect_tool.environments.builds.wheel_builder import WheelBuilder
from bisect_tool.environments.commit_wheels.importing import require_import
from bisect_tool.environments.commit_wheels.lookup import CommitWheelProvider
from bisect_tool.environments.factory import EnvironmentFactory, Inspection
from bisect_tool.environments.needs import Needs
from bisect_tool.environments.provider import BinaryProvider, Unpacked
from bisect_tool.environments.setup import Setup, Source
from bisect_tool.environments.venvs import bytecode, layers, overlay
from bisect_tool.environments.venvs.chosen_packages import ChosenPackages, not_chosen
from bisect_tool.environments.venvs.dependencies import Dependencies, Wanted
from bisect_tool.environments.venvs.package_commits import PackageCommits
from bisect_tool.environments.venvs.runner_files import runner_files
from bisect_tool.environments.venvs.zoo import Zoo
from bisect_tool.environments.wheels.published import WheelProvider
from bisect_tool.history.repository import Repository
from bisect_tool.host.steps import Steps
from bisect_tool.model import Binaries, BuildRecord, Revision, digest
from bisect_tool.model.binaries import COMMIT_WHEEL
from bisect_tool.model.environment import Environment
from bisect_tool.model.packages import TRITON, PackageCommit, Packages, name_of


class LayeredEnvironments(EnvironmentFactory):
    def __init__(self, setup: Setup, repository: Repository | None, settings: str | None, steps: Steps) -> None:
        super().__init__(setup, repository, settings, steps)
        self.dependencies = Dependencies(setup, self.installer, steps)
        self.chosen = ChosenPackages(self.dependencies)
        self._package_commits = PackageCommits(setup, self.installer, self.native_companions, steps)
        self._builds = BuildProvider(setup, self.installer, self.settings, self.shared)
        providers: list[BinaryProvider] = [WheelProvider(setup, self.installer, steps), self._builds]
        providers.append(CommitWheelProvider(setup, self.installer, steps))
        self._providers = {provider.origin: provider for provider in providers}

    @cached_property
    def builder(self) -> WheelBuilder:
        return WheelBuilder(self.setup, self.installer, self.trees.repository, self.settings, self.steps)

    def builds_at_hand(self) -> set[str]:
        return self._builds.in_the_cache() | self._builds.in_the_store()

    def _obtain(self, source: Source) -> bool:
        return self._builds.obtain(source)

    def has(self, binaries: Binaries) -> bool:
        return self._providers[binaries.origin].has(binaries.id)

    def unpacked(self, source: Source) -> AbstractContextManager[Unpacked]:
        return self._providers[source.origin].using(source)

    def _keep_build(self, place: Entry, source: Source, tree: str) -> None:
        self._builds.add(source, self.builder.wheel_in(place), self.trees.python_files(tree))

    def wanted(self, needs: Needs, zoo: Zoo | None) -> Wanted:
        """Returns the case's requirements, plus the zoo's, so that all models share one set of installed versions."""
        rows = self.requirements(needs)
        constraints = list(needs.helpful)
        if needs.suite:
            constraints += needs.suite.constraints
        if not zoo:
            return Wanted(rows, constraints)
        overridden = self.companions.over_the_zoo(needs)
        zoos_own = [row for row in zoo.requirements() if name_of(row) not in overridden]
        return Wanted([*rows, *zoos_own], constraints, zoo.as_of)

    @contextmanager
    def environment(
        self, revision: Revision, source: Source, needs: Needs, inspect: Inspection | None = None
    ) -> Iterator[Environment]:
        # Do this first, so that nothing is downloaded if an edit does not apply. A wheel-only search has no trees.
        tree = None
        if self._trees:
            tree = self._trees.of(revision)

        with ExitStack() as stack:
            scratch = stack.enter_context(self.cache.scratch())
            base = stack.enter_context(self.unpacked(source))
            environment = self._assemble(stack, scratch, source, base, _with_packages(needs, revision))
            # Do this last: it can prune the cache, and the layers above must be locked by then.
            shared = stack.enter_context(self._shared_between_checks(source))
            environment = replace(environment, kernels=shared / "kernels")
            if inspect and source.origin == COMMIT_WHEEL:
                require_import(environment, self.setup.package)
            if inspect:
                inspect(environment)
            site = layers.site_packages(scratch / "env")
            overlaid: dict[str, str] = {}
            if tree:
                changed = self._lay_over(site, source, base, tree)
                environment = replace(environment, overlaid=len(changed) + base.is_repackaged)
                wanted = self.trees.python_files(tree)
                overlaid = {name: wanted[name] for name in changed if name in wanted}
            if needs.suite:
                environment = replace(environment, runner=self._runner(tree, scratch))
            overlaid_bytecode = bytecode.OverlaidBytecode(site, shared / "bytecode", overlaid)
            overlaid_bytecode.restore()
            yield self._with_sources(environment, revision, needs)
            overlaid_bytecode.keep()
            bytecode.keep_in_base(site, layers.site_packages(base.layer), self.setup.project.modules)

    def _assemble(self, stack: ExitStack, scratch: Path, source: Source, base: Unpacked, needs: Needs) -> Environment:
        zoo = stack.enter_context(self.zoos.checkout(needs))
        folder = self.installer.new_environment(scratch / "env")
        site = layers.site_packages(folder)
        overlay.mount_headers(layers.site_packages(base.layer), site, self.setup.project.modules)
        # Hard links, since an overlay replaces some of these files.
        layers.merge(base.layer, folder, symbolic=False)
        env = layers.activated(folder)
        own = self.setup.own_packages
        builds: list[BuildRecord] = []
        if own:
            pins = own.pins
            env = own.on_path(env)
            own.mount(folder, self.setup.project.modules)
        else:
            pins = self._pins(source, base, needs, zoo)
            for layer in self._layers_beside(stack, source, base, needs, zoo, pins, builds):
                layers.merge(layer, folder, symbolic=True)
            for name, commit in _commits_of(needs).items():
                if commit.over:
                    self._package_commits.lay_over(site, name, commit)

        self._install_guard(site, scratch)
        device = self.setup.device
        return Environment(
            python=str(folder / "bin" / "python"),
            env=env,
            scratch=scratch,
            setup=device.run_wheel_setup if source.brings_its_runtime else device.run_build_setup,
            site=site,
            version=base.version,
            dependencies=digest(pins),
            packages=layers.versions(folder),
            checkout=zoo.path if zoo else None,
            is_own=own is not None,
            builds=tuple(builds),
        )

    def pins_of(self, revision: Revision, source: Source, needs: Needs) -> list[str]:
        """Returns the pins that a check would install, except for torch and other packages with their own layers."""
        with self.unpacked(source) as base, self.zoos.checkout(needs) as zoo:
            return self._pins(source, base, _with_packages(needs, revision), zoo)

    def _pins(self, source: Source, base: Unpacked, needs: Needs, zoo: Zoo | None) -> list[str]:
        requires = base.requires
        if needs.requirements_of:
            source = needs.requirements_of
            with self.unpacked(source) as other:
                requires = other.requires
        for versions, undeclared in self.setup.project.undeclared.items():
            if SpecifierSet(versions).contains(base.version, prereleases=True):
                requires = [*requires, *undeclared]
        wanted = self.wanted(needs, zoo)
        packages = needs.packages or Packages()
        if TRITON not in packages.names:
            requires = [*requires, *self.companions.triton(source, requires)]
        wanted = Wanted(not_chosen(wanted.rows, packages), not_chosen(wanted.constraints, packages), wanted.as_of)
        usual = self.dependencies.resolve(wanted, not_chosen(requires, packages))
        return self.chosen.on_top_of(usual, packages) if needs.packages else usual

    def _layers_beside(
        self,
        stack: ExitStack,
        source: Source,
        base: Unpacked,
        needs: Needs,
        zoo: Zoo | None,
        pins: list[str],
        builds: list[BuildRecord],
    ) -> list[Path]:
        packages = stack.enter_context(self.dependencies.layer(pins))
        below = [base.layer, packages]
        beside = [*stack.enter_context(self.native_companions.layers(needs, source, below)), packages]
        for name, commit in _commits_of(needs).items():
            if not commit.over:
                beside.insert(0, stack.enter_context(self._package_commits.built(name, commit, source, below, builds)))
        if zoo and needs.model:
            # A model's installer may replace some of these packages, so its layer is used instead of all of them.
            model = stack.enter_context(self.zoos.model_layer(zoo, needs, source, [base.layer, *beside]))
            if model:
                return [model]
        return beside

    def _install_guard(self, site: Path, scratch: Path) -> None:
        """Installs a hook that makes the check's Python processes import only this torch, and record the import."""
        shutil.copy(payload.FOLDER / "guard.py", site / "_bisect_acc_guard.py")
        modules = self.setup.project.modules
        ours = [f"{site}/"]
        if self.setup.own_packages:
            ours = [f"{site}/{module}/" for module in modules]
        arguments = json.dumps([modules, str(site), str(scratch / "imported"), ours])
        (site / "_bisect_acc.pth").write_text(f"import _bisect_acc_guard; _bisect_acc_guard.install(*{arguments})\n")

    def _lay_over(self, site: Path, source: Source, base: Unpacked, tree: str) -> list[str]:
        """Overlays the Python files of `tree` on `site`, and returns the paths that changed."""
        present = base.python_files
        if present is None:
            present = self.trees.python_files(source.revision.commit)
        return overlay.lay_over(site, self.trees.repository, present, self.trees.python_files(tree))

    def _runner(self, tree: str | None, scratch: Path) -> Path | None:
        if self.setup.runner:
            return self.setup.runner
        folder = self.setup.project.runner
        if not tree or not folder:
            return None
        destination = scratch / "tree" / folder
        if not self.trees.repository.export(tree, folder, destination):
            return None
        with runner_files(self.setup, self.trees.repository, self.cache, tree) as replacements:
            if replacements:
                shutil.copytree(replacements, destination, dirs_exist_ok=True)
        return destination


def _with_packages(needs: Needs, revision: Revision) -> Needs:
    """Returns `needs` with the revision's packages added. They override the packages that the user holds."""
    if not revision.packages:
        return needs
    return replace(needs, packages=revision.packages.over(needs.packages or Packages()))


def _commits_of(needs: Needs) -> dict[str, PackageCommit]:
    chosen = needs.packages.chosen if needs.packages else ()
    return {package.name: package.commit for package in chosen if package.commit}
