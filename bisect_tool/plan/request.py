"""What the user asked for, apart from the cases."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from bisect_tool.errors import InputError
from bisect_tool.history.repository import is_url
from bisect_tool.model import Case, digest
from bisect_tool.recipe import Project, Recipes

_NAMED = re.compile(r"([A-Za-z][\w.-]*)=(?!=)(.+)")


def by_repository(flag: str, values: Sequence[str]) -> dict[str, str]:
    """`NAME=VALUE` under NAME, and a plain value under the empty name."""
    named: dict[str, str] = {}
    for value in values:
        found = None if flag == "--repo" and os.path.exists(value) else _NAMED.fullmatch(value.strip())
        name, text = (found[1], found[2]) if found else ("", value)
        if not text.strip():
            raise InputError(f"{flag} is empty")
        if named.setdefault(name, text) != text:
            raise InputError(f"{flag} is given twice{f' for {name}' if name else ''}")
    return named


@dataclass(frozen=True)
class Request:
    """`good`, `bad` and `repos` map a repository's name to its value; the project's own name is the empty one."""

    good: dict[str, str] = field(default_factory=dict)
    bad: dict[str, str] = field(default_factory=dict)
    repos: dict[str, str] = field(default_factory=dict)
    recipes: Recipes = field(default_factory=Recipes)
    build: str | None = None
    patches: tuple[Path, ...] = ()
    wheels: str | None = None
    wheels_only: bool = False
    no_wheels: bool = False
    python: str | None = None
    requirements: tuple[str, ...] = ()
    runner: Path | None = None
    torchbench: Path | None = None
    timeout: float | None = None
    confidence: float = 0.99
    exact: bool = False
    any_failure: bool = False
    lookback: int = 90
    max_builds: int | None = None
    max_time: float | None = None
    jobs: int = 1
    cluster: str | None = None
    explain: bool = False
    explain_time: float = 3600
    fresh: bool = False
    published_only: bool = False
    out: Path | None = None
    cwd: Path = field(default_factory=Path.cwd)
    own_packages: bool = False

    @property
    def project(self) -> Project:
        project = self.recipes.project
        if not self.build:
            return project
        if project.package:
            return Project(Path(self.repos.get("", "project").rstrip("/")).name.removesuffix(".git"), build=self.build)
        return replace(project, build=self.build)

    @property
    def location(self) -> str | None:
        return self.repos.get("") or self.project.repo

    @property
    def end_refs(self) -> list[str]:
        """The project's own ends as they were given, the good one first."""
        return [ends[""] for ends in (self.good, self.bad) if "" in ends]

    def checked(self, *, complete: bool = True) -> "Request":
        """With the project's name folded into the empty one, and paths made absolute. A report may `complete` it."""
        own = {self.recipes.project.name, self.recipes.project.package}

        def folded(values: dict[str, str]) -> dict[str, str]:
            return {"" if name in own else name: value for name, value in values.items()}

        repos = {
            name: value if is_url(value) else str((self.cwd / os.path.expanduser(value)).resolve())
            for name, value in folded(self.repos).items()
        }
        request = replace(self, good=folded(self.good), bad=folded(self.bad), repos=repos)
        if self.wheels_only and (self.no_wheels or request.project.build or self.patches):
            raise InputError("--wheels-only cannot go with --no-wheels, --build or --patch")
        if not request.location:
            raise InputError("give the project's repository with --repo")
        if not request.project.build and not request.project.wheel_build:
            raise InputError(f"the recipe of {request.project.name} has no build command; give one with --build")
        for name in (request.good.keys() ^ request.bad.keys()) - {""} if complete else ():
            raise InputError(f"give both --good {name}=REF and --bad {name}=REF")
        if request.project.build and (self.cluster or self.requirements):
            raise InputError("--build runs on this machine, in your own environment: drop --cluster and --with")
        if self.own_packages and self.requirements:
            raise InputError("--own-packages asks no index, so it cannot add --with's packages; install them yourself")
        if self.wheels_only and request.bad.keys() - {""}:
            raise InputError("--wheels-only cannot move a pinned repository; drop it, or the NAME=REF ends")
        return request

    def out_for(self, cases: Sequence[Case]) -> Path:
        """The same for the same command, so that it resumes, and never inside the user's checkout."""
        if self.out:
            return (self.cwd / self.out).resolve()
        title = "batch" if len(cases) != 1 else "run" if cases[0].run else re.sub(r"[^\w.-]+", "_", cases[0].name)[:60]
        name = f"{title}-{digest([case.as_dict() for case in cases], self.good, self.bad, self.repos)[:8]}"
        checkouts = [Path(path) for path in self.repos.values() if self.cwd.resolve().is_relative_to(path)]
        return (min(checkouts).parent if checkouts else self.cwd) / "bisect-runs" / name
