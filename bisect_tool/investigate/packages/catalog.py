"""Looks up a package's releases on the indexes, what each release requires, and the package's repository."""

import difflib
import re
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from functools import cached_property
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.version import InvalidVersion, Version

from bisect_tool.environments.setup import Setup
from bisect_tool.environments.venvs.installer import Installer
from bisect_tool.environments.venvs.requirements import cutoff_after
from bisect_tool.environments.wheels.releases import Release, list_releases
from bisect_tool.environments.wheels.wheel_facts import read_facts
from bisect_tool.errors import CannotRunError, InputError
from bisect_tool.history.refs import Refs, tidy
from bisect_tool.history.repository import Repository, is_url
from bisect_tool.host.remote import Client
from bisect_tool.model.packages import TRITON, Package, PackageCommit, name_of, package_name
from bisect_tool.recipe import Companion
from bisect_tool.request.request import Request

# The commit in a version such as 3.5.0+git5682460b, or in Triton's older 3.0.0+45fff310c8.
_COMMIT_IN_VERSION = re.compile(r"\+(?:.*\.)?(?:git|g)?(?P<sha>[0-9a-f]{7,40})\b")
_COMPILED_SOURCE = re.compile(r"\.(c|cc|cpp|cu|pyx|rs)$")


def version_of(ref: str) -> Version | None:
    """Parses `ref` as a version. Returns None if it is invalid, or has no dot and so could be a commit hash."""
    try:
        return Version(ref) if "." in ref else None
    except InvalidVersion:
        return None


class PackageCatalog:
    """Looks up releases and repositories on first use. Repositories stay open as long as `stack` does."""

    def __init__(self, request: Request, setup: Setup, installer: Installer, client: Client, stack: ExitStack) -> None:
        self._request, self._setup, self._installer = request, setup, installer
        self._client, self._stack = client, stack
        self._releases: dict[str, list[Release]] = {}
        self._repositories: dict[str, Repository] = {}

    # Releases.

    @cached_property
    def _sources(self) -> list[str]:
        return list(dict.fromkeys([*self._installer.sources(), *self._setup.wheel_sources]))

    def releases(self, distribution: str) -> list[Release]:
        """Returns the releases, oldest first, including those that cannot be used."""
        if distribution not in self._releases:
            self._releases[distribution] = list_releases(self._sources, distribution, self._setup.python, self._client)
        return self._releases[distribution]

    def release_of(self, package: Package) -> Release | None:
        version = version_of(Package.pinned(package.requirement or "").version or "")
        if not version or not package.requirement:
            return None
        return next((one for one in self.releases(name_of(package.requirement)) if one.version == version), None)

    def between(self, before: Package, after: Package) -> list[Release]:
        """Returns the releases strictly between the two, in order from `before` to `after`.

        Versions that name a commit have no order, so nothing lies between them.
        """
        start, end = version_of(before.version or ""), version_of(after.version or "")
        if not start or not end or any(_COMMIT_IN_VERSION.search(str(version)) for version in (start, end)):
            return []
        low, high = sorted(Version(version.public) for version in (start, end))
        inside = [one for one in self.releases(name_of(after.requirement or "")) if one.version.local == end.local]
        inside = [one for one in inside if low < Version(one.version.public) < high]
        if not start.is_prerelease and not end.is_prerelease:
            inside = [one for one in inside if not one.version.is_prerelease]
        return inside if start < end else inside[::-1]

    def requires(self, package: Package) -> list[Requirement]:
        """Returns the requirements of the package's wheel, or [] if no wheel can be read."""
        with suppress(InputError, CannotRunError, InvalidRequirement):
            release = self.release_of(package)
            if release and release.wheel:
                facts = read_facts(release.wheel, package.name, self._installer.cache, self._client)
                return applicable(facts.requires, self._setup.python.version)
        return []

    def date_of(self, package: Package) -> str | None:
        release = self.release_of(package)
        return cutoff_after(release.uploaded.timestamp()) if release and release.uploaded else None

    # The packages that the ends name.

    def named(self, name: str, given: str, distribution: str) -> Package:
        """Returns the package at the version or commit `given`. `distribution` is its name on the indexes."""
        ref = tidy(given)
        version = version_of(ref)
        releases = self.releases(distribution)
        listed = [one for one in releases if version in (one.version, Version(one.version.public))]
        if listed:
            return self._at_release(name, distribution, listed)

        # A version is looked up among the tags only if that needs no clone.
        location = self.location(name)
        may_be_a_commit = not version or _COMMIT_IN_VERSION.search(ref) or not is_url(location or "https://")
        if location and may_be_a_commit and not self._request.wheels_only:
            try:
                return self._at_commit(name, distribution, self._resolve(name, ref))
            except InputError:
                if not (version and releases):  # for a version, the error below says more
                    raise
        raise InputError(self._unknown(name, ref, releases))

    def _at_release(self, name: str, distribution: str, listed: Sequence[Release]) -> Package:
        """Returns the package at one of a version's variants, preferring the variant of torch."""
        usable = [one for one in listed if one.is_installable]
        if not usable:
            python = self._setup.python.version
            raise InputError(f"{name} {listed[0].version} has no wheel for Python {python} here; see --python")
        release = max(usable, key=lambda one: (one.version.local == self._setup.variant, not one.version.local))
        return Package(name, f"{distribution}=={release.version}", brings_requirements=True)

    def _unknown(self, name: str, ref: str, releases: Sequence[Release]) -> str:
        if not releases:
            known = {TRITON, *self._setup.project.companions, *self._setup.project.pinned}
            if name in known:
                return f"no index has a package {name}; see pip's settings, and --wheels"
            meant = "".join(f"; did you mean {one}?" for one in difflib.get_close_matches(name, known, n=1))
            advice = meant or f"; if it is a submodule, give {self._setup.project.name}'s clone with --repo"
            return f"no index has a package {name}{advice}"
        problem = f"{name} has no release {ref}; there are {releases[0].version} to {releases[-1].version}"
        if self._request.wheels_only or version_of(ref):
            return problem
        return f"{problem}. For a commit, give its repository with --repo {name}=PATH"

    def _resolve(self, name: str, ref: str) -> str:
        repository = self.repository(name)
        in_version = _COMMIT_IN_VERSION.search(ref)
        sha = Refs(repository, None).resolve(in_version["sha"] if in_version else ref)
        if self._request.published_only and not repository.is_published(sha):
            raise InputError(f"{sha[:12]} is on no branch or tag of {name}")
        return sha

    def _at_commit(self, name: str, distribution: str, sha: str) -> Package:
        """Returns the package at a commit.

        What it requires and installs is taken from the first release at or after the commit, or else from the newest.
        """
        repository = self.repository(name)
        releases = [one for one in self.releases(distribution) if one.is_usable and not one.version.is_prerelease]
        base = Package(name, brings_requirements=True)
        for release in releases:
            base = Package(name, f"{distribution}=={release.version}", brings_requirements=True)
            tagged = self.commit_of(base)
            if tagged and repository.time(tagged) >= repository.time(sha):
                break
        if not releases and not self.is_built(base, sha):
            location = repository.location if is_url(repository.location) else Path(repository.location).as_uri()
            base = Package(name, f"{distribution} @ git+{location}@{sha}", brings_requirements=True)
        return self.at(base, sha)

    # Commits.

    def recipe(self, name: str) -> Companion | None:
        if name != TRITON:
            return self._setup.project.companions.get(name)
        # The CPU recipe has no Triton, but a GPU wheel may be run on the CPU, so fall back to another device's.
        devices = [self._setup.device, *self._request.recipes.devices.values()]
        return next((device.triton for device in devices if device.triton), None)

    def location(self, name: str) -> str | None:
        given = {package_name(other): location for other, location in self._setup.other_repos.items()}
        recipe = self.recipe(name)
        return given.get(name) or (recipe.repo if recipe else None)

    def repository(self, name: str) -> Repository:
        """Returns the package's repository, cloning it on first use."""
        if name not in self._repositories:
            opening = Repository.open(self.location(name) or "", self._installer.cache, hint=f"--repo {name}=PATH")
            self._repositories[name] = self._stack.enter_context(opening)
        return self._repositories[name]

    def commit_of(self, package: Package) -> str | None:
        repository = self.repository(package.name)
        version = package.version or ""
        if package.git_ref:
            return repository.find(package.git_ref)
        if in_version := _COMMIT_IN_VERSION.search(version):
            return repository.find(in_version["sha"])
        public = version.partition("+")[0]
        tags = [f"{prefix}{public}" for prefix in ("v", "", f"{package.name}-", f"{package.name}-v", "release-")]
        return next(iter(repository.find_all(*(f"refs/tags/{tag}" for tag in tags))), None) if version else None

    def is_built(self, base: Package, sha: str) -> bool:
        """Returns whether the package has compiled parts, so that a commit needs a build and not an overlay."""
        recipe = self.recipe(base.name)
        if base.name == TRITON or (recipe and recipe.native):
            return True
        release = self.release_of(base)
        if release and release.wheel:
            return not release.is_pure
        files = self.repository(base.name).files(sha)
        return any(_COMPILED_SOURCE.search(path) for path in files if not path.startswith(("test", "doc", "example")))

    def at(self, base: Package, sha: str) -> Package:
        """Returns `base` at the commit `sha`, with the same requirements."""
        if base.commit:
            commit = PackageCommit(base.commit.location, sha, base.commit.over)
        else:
            over = None if self.is_built(base, sha) else self.commit_of(base) or sha
            commit = PackageCommit(self.location(base.name) or "", sha, over)
        return Package(base.name, base.requirement, base.brings_requirements, commit)


def applicable(rows: Sequence[str], python_version: str) -> list[Requirement]:
    """Returns the requirements whose markers hold for this Python version."""
    python = {"python_full_version": python_version, "python_version": python_version.rpartition(".")[0]}
    requirements = [Requirement(row) for row in rows]
    return [one for one in requirements if not one.marker or one.marker.evaluate(python)]
