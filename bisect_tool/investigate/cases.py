"""Makes a case ready to run, by finding its files, its suite and the packages that it needs."""

import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from bisect_tool.check import CheckSpec, needs_of, preflight
from bisect_tool.check.catalog import Catalog
from bisect_tool.check.command import recipe_command
from bisect_tool.check.pytest_check import TEST_FROM
from bisect_tool.check.runner import column_of, require_column
from bisect_tool.engine.prepared_case import PreparedCase
from bisect_tool.environments.needs import Needs
from bisect_tool.errors import InputError
from bisect_tool.history.repository import Repository
from bisect_tool.host import machine
from bisect_tool.investigate.planner import Planner
from bisect_tool.investigate.tests.repository_test import RepositoryTest
from bisect_tool.model import Case
from bisect_tool.model.environment import SOURCE_VARIABLE
from bisect_tool.model.packages import name_of
from bisect_tool.request.request import Request


def catalog(request: Request, repository: Repository | None = None, commits: Iterable[str] = ()) -> Catalog:
    """Returns the models known to --runner, or else to the runner at these commits, plus those of --torchbench."""
    known = Catalog(request.recipes.suites)
    if request.runner:
        add_folder(known, request.runner)
    elif repository and request.project.runner:
        for commit in commits:
            _add_commit(known, repository, commit, request.project.runner)
    if request.torchbench:
        known.add_checkout(request.torchbench)
    return known


def add_folder(known: Catalog, runner: Path) -> None:
    names = [str(path.relative_to(runner)) for path in runner.rglob("*") if path.is_file()]
    known.add_runner(names, lambda name: (runner / name).read_text("utf-8-sig", "replace"))


def _add_commit(known: Catalog, repository: Repository, commit: str, folder: str) -> None:
    names = [path.removeprefix(f"{folder}/") for path in repository.files(commit, folder)]
    known.add_runner(names, lambda name: repository.read(commit, f"{folder}/{name}") or "")


def prepare_for_ends(planner: Planner, case: Case, known: Catalog) -> PreparedCase:
    """Like `prepare`, but also uses the benchmark runner and the tests that the range's ends have."""
    test = RepositoryTest.of(case, planner.repository, planner.end_commits)
    prepared = prepare(planner.request, case, known, test)
    if column_of(case) and case.uses_runner:
        require_column(case, prepared.spec.device, planner.runner_source)
    if not case.is_command and not case.check and "inductor" in case.backend and not planner.request.cluster:
        planner.python.require_headers("torch.compile")
    if not test or not planner.oldest:
        return prepared

    if chosen := dict(case.options).get(TEST_FROM):
        return prepared.with_source_of(planner.resolve(chosen))
    if test.changes(planner.oldest):
        return prepared.with_source_of(planner.bad)
    return prepared


def prepare(request: Request, case: Case, known: Catalog, test: RepositoryTest | None = None) -> PreparedCase:
    """Returns the case ready to run. Raises any error that can be found before the slow work starts."""
    recipes = request.recipes
    if case.test and not test:
        case = _with_the_callers_test(request, case)
    case = preflight.checked(case, request.cwd)
    if not request.project.build:  # a project that the tool builds runs its check in its own tree
        preflight.require_the_script(case, request.cwd)
    if request.project.build and not (case.is_command or case.check):
        raise InputError("with --build, say what to check with --run CMD, --test NODE or --check RECIPE")

    suite = None
    if case.uses_runner:
        suite = recipes.suite(_suite_of(case, request, known))
        case = replace(case, suite=suite.name)
    recipe = None
    if case.check:
        recipe = recipes.check(case.check)
        recipe_command(case, recipe)  # raises if the recipe cannot take one of the case's settings
    if case.is_builtin and case.device == "cpu" and "inductor" in case.backend:
        machine.require_compiler("torch.compile on the cpu")

    # The log is a placeholder, since each probe gets its own.
    spec = CheckSpec(case, recipes.device(case.device), request.cwd, Path(os.devnull), request.timeout, suite, recipe)
    spec = replace(spec, has_time_limit=bool(request.timeout))
    requirements, companions = needs_of(case, request.project, suite)
    companions = tuple(dict.fromkeys([*companions, *native_companions_asked_for(request)]))
    needs = Needs(requirements, companions, suite, model=case.model if suite else None)
    needs = replace(needs, has_source=bool(test) or preflight.mentions(case, request.cwd, SOURCE_VARIABLE))
    if case.test:
        helpful = test.requirements(request.project) if test else request.project.tests.helpers
        needs = replace(needs, helpful=tuple(helpful))
    return PreparedCase(spec, needs)


def _with_the_callers_test(request: Request, case: Case) -> Case:
    """Makes the path of the user's own test absolute, which distinguishes it from a test in the repository."""
    path = Path(os.path.abspath(request.cwd / os.path.expanduser(case.test_file or "")))
    if request.published_only:
        raise InputError(f"the bad end has no {case.test_file}")
    if not os.path.exists(path):
        raise InputError(f"--test {case.test}: neither the repository nor the current folder has {case.test_file}")
    return replace(case, test=str(path) + str(case.test).removeprefix(str(case.test_file)))


def native_companions_asked_for(request: Request) -> dict[str, str]:
    """Returns the --with requirements that link against torch, by name. The resolver leaves these packages out."""
    native = {name for name, companion in request.project.companions.items() if companion.native}
    return {name_of(row): row for row in request.requirements if name_of(row) in native}


def _suite_of(case: Case, request: Request, known: Catalog) -> str:
    if not known.scripts:
        raise InputError(
            f"{case.model} needs PyTorch's benchmark runner, and there is none here; "
            "give --runner DIR, or a model file, or timm:, hf: or torchvision:NAME"
        )
    if case.suite:
        request.recipes.suite(case.suite)  # raises if the suite is unknown
    return known.suite_of(case.model or "", case.suite)
