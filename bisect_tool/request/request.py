"""What the user asked for, apart from the cases."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated

from pydantic import Field, InstanceOf

from bisect_tool.environments.builds.store import store_location
from bisect_tool.environments.commit_wheels.found import CI
from bisect_tool.errors import InputError
from bisect_tool.history.repository import is_url
from bisect_tool.model import Case, digest
from bisect_tool.recipe import Project, Recipes
from bisect_tool.redaction import remember
from bisect_tool.validation import ONLY_KNOWN_FIELDS

# The key of the project itself, in mappings that are keyed by repository.
PROJECT = ""
# Stands for the tip of the default branch, which is known only once the repository has been fetched.
TIP = "HEAD"
# Matches NAME=VALUE or NAME==VALUE, but not torch==2.7, which is itself a ref.
_NAMED = re.compile(r"(?!torch==)([A-Za-z][\w.-]*)==?(?!=)(.+)")
# This leaves room for a number or a digest within any file system's limit on a name.
LONGEST_FOLDER_NAME = 60

Seconds = Annotated[float, Field(ge=0)]


def by_repository(flag: str, values: Sequence[str]) -> dict[str, str]:
    """Returns a flag's values by repository: `NAME=VALUE` under NAME, and a plain value under `PROJECT`."""
    named: dict[str, str] = {}
    for value in values:
        name, text = _split_name(flag, value)
        if not text.strip():
            raise InputError(f"{flag} is empty")
        if named.setdefault(name, text) != text:
            whose = f" for {name}" if name else ""
            raise InputError(f"{flag} is given twice{whose}")
    return named


def _split_name(flag: str, value: str) -> tuple[str, str]:
    is_a_path = flag == "--repo" and os.path.exists(value)  # a path may itself contain =
    found = _NAMED.fullmatch(value.strip())
    if found and not is_a_path:
        return found[1], found[2]
    return PROJECT, value


def folder_name(case: Case, *, ascii_only: bool) -> str:
    if case.run:
        return "run"
    unsafe = r"[^A-Za-z0-9_.-]+" if ascii_only else r"[^\w.-]+"
    return re.sub(unsafe, "_", case.name)[:LONGEST_FOLDER_NAME]


def case_folder(out: Path, index: int, case: Case) -> Path:
    """Returns the folder of one case of a batch."""
    return out / f"{index + 1:02}-{folder_name(case, ascii_only=True)}"


@dataclass(frozen=True)
class Request:
    """A field for each flag. `good`, `bad` and `repos` map a repository's name, such as "pytorch", to its value."""

    __pydantic_config__ = ONLY_KNOWN_FIELDS

    good: dict[str, str] = field(default_factory=dict)
    bad: dict[str, str] = field(default_factory=dict)
    repos: dict[str, str] = field(default_factory=dict)
    recipes: InstanceOf[Recipes] = field(default_factory=Recipes)
    build: str | None = None
    patches: tuple[Path, ...] = ()
    wheels: str | None = None
    wheels_only: bool = False
    no_wheels: bool = False
    python: str | None = None
    requirements: tuple[str, ...] = ()
    runner: Path | None = None
    torchbench: Path | None = None
    # The timeout enters the case key, where 60 and 60.0 differ, so an int must stay an int.
    timeout: Annotated[int | float, Field(ge=0)] | None = None
    confidence: Annotated[float, Field(gt=0, lt=1)] = 0.99
    exact: bool = False
    any_failure: bool = False
    lookback: Annotated[int, Field(ge=0)] = 90
    max_builds: Annotated[int, Field(ge=0)] | None = None
    max_time: Seconds | None = None
    jobs: Annotated[int, Field(ge=1)] = 1
    cluster: str | None = None
    explain: bool = False
    explain_time: Seconds = 3600
    fresh: bool = False
    # Refuse ends that are on no branch or tag. The bot sets it, since GitHub also serves the commits of forks.
    published_only: bool = False
    out: Path | None = None
    cwd: Path = field(default_factory=Path.cwd)
    own_packages: bool = False
    steady: bool = False
    serial: bool = False
    suspects: tuple[str, ...] = ()
    commit_wheels: str | None = None
    share: str | None = None
    # Each is a virtual environment, or a file that lists an environment's packages.
    good_env: str | None = None
    bad_env: str | None = None

    @property
    def project(self) -> Project:
        project = self.recipes.project
        if not self.build:
            return project
        if not project.package:
            return replace(project, build=self.build)
        # The default recipe is PyTorch's, and --build is for any other project.
        checkout = Path(self.repos.get(PROJECT, "project").rstrip("/"))
        return Project(checkout.name.removesuffix(".git"), build=self.build)

    @property
    def location(self) -> str | None:
        return self.repos.get(PROJECT) or self.project.repo

    @property
    def other_repos(self) -> dict[str, str]:
        return {name: location for name, location in self.repos.items() if name != PROJECT}

    @property
    def uses_share(self) -> bool:
        """Whether --share has an effect.

        A search of wheels builds nothing, and needs it only for a cluster. There, --share lets the nodes do without a
        shared file system.
        """
        if self.project.build:
            return False
        return not self.wheels_only or bool(self.cluster)

    @property
    def pinned_ends(self) -> list[str]:
        """The names of the other repositories, and of any packages, for which the bad end gives a ref."""
        return sorted(self.bad.keys() - {PROJECT})

    @property
    def end_refs(self) -> list[str]:
        """The project's own ends as they were given, the good one first."""
        return [ends[PROJECT] for ends in (self.good, self.bad) if PROJECT in ends]

    def checked(self, *, complete: bool = True) -> "Request":
        """Returns the validated request, with the project's name replaced by `PROJECT` and repository paths absolute.

        With `complete=False`, an end may be missing, since a report may still supply it.
        """
        remember(self)
        request = replace(
            self,
            good=self._folded(self.good),
            bad=self._folded(self.bad),
            repos={name: self._absolute(location) for name, location in self._folded(self.repos).items()},
        )
        if self.share is not None:
            request = replace(request, share=store_location(self.share, self.cwd))
        request._refuse_gaps(complete)
        request._refuse_conflicts()
        request._refuse_unusable_commit_wheels()
        return request

    def _folded(self, values: dict[str, str]) -> dict[str, str]:
        project = self.recipes.project
        own_names = {project.name, project.package}
        return {PROJECT if name in own_names else name: value for name, value in values.items()}

    def _absolute(self, location: str) -> str:
        if is_url(location):
            return location
        return str((self.cwd / os.path.expanduser(location)).resolve())

    def _refuse_gaps(self, complete: bool) -> None:
        if not self.location:
            raise InputError("give the project's repository with --repo")
        if not self.project.build and not self.project.wheel_build:
            raise InputError(f"the recipe of {self.project.name} has no build command; give one with --build")
        with_one_end = (self.good.keys() ^ self.bad.keys()) - {PROJECT}
        if complete and with_one_end:
            name = min(with_one_end)
            raise InputError(f"give both --good {name}=REF and --bad {name}=REF")

        if bool(self.good_env) != bool(self.bad_env) and complete:
            raise InputError("give both --good-env and --bad-env")

    def _refuse_conflicts(self) -> None:
        if self.wheels_only and (self.no_wheels or self.project.build or self.patches):
            raise InputError("--wheels-only cannot go with --no-wheels, --build or --patch")
        if self.project.build and (self.cluster or self.requirements):
            raise InputError("--build runs on this machine, in your own environment: drop --cluster and --with")
        if self.own_packages and self.requirements:
            raise InputError("--own-packages asks no index, so it cannot add --with's packages; install them yourself")
        if self.serial and (self.jobs > 1 or self.cluster):
            raise InputError("--serial runs one check at a time: drop it, or --jobs and --cluster")
        if self.wheels_only and self.project.pinned.keys() & set(self.pinned_ends):
            raise InputError("--wheels-only cannot move a pinned repository; drop it, or the NAME=REF ends")

    def _refuse_unusable_commit_wheels(self) -> None:
        given = self.commit_wheels
        if given == CI and not self.project.ci and not self.project.build:
            raise InputError(f"--commit-wheels ci: the recipe of {self.project.name} has no `ci`; give a template")
        if given is None or given == CI:
            return
        if "{sha}" not in given:
            raise InputError("--commit-wheels takes ci, or a folder or URL with {sha} where the commit's hash goes")
        if "://" in given and not given.startswith(("http://", "https://", "file://")):
            raise InputError("--commit-wheels reads only folders, and http, https and file URLs")

    def out_for(self, cases: Sequence[Case]) -> Path:
        """Returns the run's folder: --out, or else a default outside the user's checkout.

        The same command gets the same folder, so that it resumes.
        """
        if self.out:
            return (self.cwd / self.out).resolve()
        title = "batch"
        if len(cases) == 1:
            title = folder_name(cases[0], ascii_only=False)
        identity = digest([case.as_dict() for case in cases], self.good, self.bad, self.repos)

        if self.bad_env:
            identity = digest(identity, self.good_env, self.bad_env)
        parent = self.cwd
        checkouts = [Path(path) for path in self.repos.values() if self.cwd.resolve().is_relative_to(path)]
        if checkouts:
            parent = min(checkouts).parent
        return parent / "bisect-runs" / f"{title}-{identity[:8]}"
