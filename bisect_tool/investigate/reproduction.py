"""Builds the `bisect-acc check` command that reproduces a probe."""

import re
import shlex
from collections.abc import Iterable
from dataclasses import replace

from bisect_tool.check.pytest_check import TEST_FROM
from bisect_tool.engine.prepared_case import PreparedCase
from bisect_tool.engine.range import Range
from bisect_tool.environments.commit_wheels.found import CI
from bisect_tool.investigate.unused import flag_of
from bisect_tool.model import BisectResult, Case
from bisect_tool.model.packages import Package, Packages, package_name
from bisect_tool.redaction import without_password
from bisect_tool.request.request import PROJECT, Request
from bisect_tool.search.problem import Probe

_FLAGS_OF_MAPPINGS = {"env": "--env", "options": "--option"}
# A URL, alone or as NAME=URL.
_HTTP = re.compile(r"(\S+=)?https?://")


def reproduction(request: Request, search_range: Range, prepared: PreparedCase, probe: Probe) -> str:
    case = prepared.case
    if prepared.needs.source_of:
        case = replace(case, options=((TEST_FROM, prepared.needs.source_of),))
    if case.script:  # no flag takes a script, so pass it through --run
        case = replace(case, script=None, run=shlex.join(["python", "-c", case.script]))

    words = ["bisect-acc", "check", *_case_flags(case), *_probe_flags(search_range, probe), *_request_flags(request)]
    if case.compare_output:
        words += ["--good", search_range.line.revisions[0].commit]
    if probe.base.is_of_one_commit:
        words += ["--commit-wheels", request.commit_wheels or CI]
    # The command is posted in issues, so passwords are removed.
    return shlex.join(without_password(word) if _HTTP.match(word) else word for word in words)


def with_packages(result: BisectResult, request: Request, packages: Packages) -> BisectResult:
    """Adds package flags to the result's command: the bad environment, the named packages and the guilty one.

    Each package that `request` names gets its version in `packages`.
    """
    named = set(map(package_name, request.pinned_ends))
    return _with_package_flags(result, request, [one for one in packages.chosen if one.name in named])


def with_held_packages(result: BisectResult, request: Request, held: Packages | None) -> BisectResult:
    """Like `with_packages`, for a search of torch, whose `request` does not name the packages that are `held`."""
    chosen = held.chosen if held else ()
    # --packages covers an environment's packages. Only those that the user named have `brings_requirements` set.
    named = [one for one in chosen if one.brings_requirements or not request.bad_env]
    return _with_package_flags(result, request, named)


def _with_package_flags(result: BisectResult, request: Request, named: Iterable[Package]) -> BisectResult:
    if not result.reproduce:
        return result
    # `check` would take the output to expect with the guilty package too, and so pass.
    if result.package and result.case.compare_output:
        return replace(result, reproduce=None)
    refs = {package.name: package.ref for package in named}
    if result.package:
        refs[result.package.name] = result.guilty or result.package.first_bad
    words = _repeated("--packages", filter(None, [request.bad_env]))
    words += _repeated("--package", (f"{name}={ref}" for name, ref in refs.items() if ref))
    return replace(result, reproduce=f"{result.reproduce} {shlex.join(words)}".rstrip())


def for_another_machine(command: str, request: Request) -> str:
    """Returns the command without the flags that only say where this machine keeps things."""
    local_flags = {"--wheels", "--python", "--runner", "--torchbench", "--commit-wheels"}
    # With --build there is no default repository to fall back on.
    if not request.project.build:
        local_flags.add("--repo")
    kept = []
    words = iter(shlex.split(command))
    for word in words:
        if word not in local_flags:
            kept.append(word)
        elif (value := next(words, "")) == CI or _HTTP.match(value):
            kept += [word, value]
    return shlex.join(kept)


def _repeated(flag: str, values: Iterable[object]) -> list[str]:
    words = []
    for value in values:
        words += [flag, str(value)]
    return words


def _case_flags(case: Case) -> list[str]:
    words = []
    for name, value in replace(case, kind=None).as_dict().items():
        if name in _FLAGS_OF_MAPPINGS:
            words += _repeated(_FLAGS_OF_MAPPINGS[name], (f"{key}={text}" for key, text in value.items()))
        elif name == "runner_args":
            words += [f"--runner-arg={argument}" for argument in value]  # with =, since the values start with dashes
        elif value is True:
            words.append(flag_of(name))
        elif value is False:
            words.append(flag_of(f"no_{name}"))
        else:
            words += [flag_of(name), str(value)]
    return words


def _probe_flags(search_range: Range, probe: Probe) -> list[str]:
    revision = search_range.line.revisions[probe.position]
    words = ["--at", revision.commit]
    words += _repeated("--pin", (f"{path}={sha}" for path, sha in revision.pins))
    is_anothers_wheel = probe.base.is_of_one_commit and probe.base.commit != revision.commit
    if is_anothers_wheel or not probe.base.key.startswith(search_range.line.keys[probe.position]):
        words += ["--over", probe.base.commit or search_range.line.revisions[probe.base.position].commit]
    return words


def _request_flags(request: Request) -> list[str]:
    words = []
    for name, location in request.repos.items():
        words += ["--repo", location if name == PROJECT else f"{name}={location}"]
    for name in ("wheels", "python", "build", "runner", "torchbench"):
        if value := getattr(request, name):
            words += [flag_of(name), str(value)]
    words += _repeated("--with", request.requirements)
    words += _repeated("--patch", request.patches)
    words += _repeated("--recipe", request.recipes.files)
    for name in ("wheels_only", "no_wheels", "own_packages"):
        if getattr(request, name):
            words.append(flag_of(name))
    return words
