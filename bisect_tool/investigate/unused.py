"""Warns about the flags that have no effect on a request, so that none is silently ignored."""

import difflib
from collections.abc import Iterator, Sequence

from packaging.utils import canonicalize_name

from bisect_tool.investigate.cases import native_companions_asked_for
from bisect_tool.model import Case
from bisect_tool.request.request import PROJECT, Request
from bisect_tool.search import goals

_OF_THE_COMPILER = ("mode", "shape", "wrapper", "backend", "freezing", "channels_last")
_OF_THE_ENVIRONMENT = ("wheels", "commit_wheels", "wheels_only", "no_wheels", "patches", "build", "share")
_IRREGULAR_FLAGS = {"runner_args": "--runner-arg", "patches": "--patch", "suspects": "--suspect"}
# The `difflib` cutoff that allows a typo or two in a name such as torchbench.
NEAR_MISS = 0.8


def unused(request: Request, *cases: Case) -> list[str]:
    of_the_cases = [sentence for case in cases for sentence in _of_the_case(request, case)]
    of_the_request = [*_of_the_request(request), *_of_the_packages(request), *_of_the_clones(request)]
    return list(dict.fromkeys([*of_the_cases, *_for_none_of(request, cases), *of_the_request]))


def unused_in_place(request: Request) -> list[str]:
    """Returns the warnings for a check without --at, for which no environment is made."""
    given = [name for name in _OF_THE_ENVIRONMENT if getattr(request, name)]
    return list(_no_effect(given, "without --at: the check runs in --python's own environment"))


def flag_of(field: str) -> str:
    return _IRREGULAR_FLAGS.get(field, f"--{field.replace('_', '-')}")


def _no_effect(fields: list[str], reason: str) -> Iterator[str]:
    if len(fields) == 1:
        yield f"{flag_of(fields[0])} has no effect {reason}."
    elif fields:
        yield f"{', '.join(map(flag_of, fields))} have no effect {reason}."


def _stated(case: Case, *fields: str) -> list[str]:
    stated = case.as_dict()
    return [name for name in fields if name in stated]


def _of_the_case(request: Request, case: Case) -> Iterator[str]:
    if case.is_command:
        stated = _stated(case, "suite", "dtype", *_OF_THE_COMPILER, "batch_size", "runner_args")
        yield from _no_effect(stated, f"with {_kind_of_command(case)}, whose command decides that")
    elif case.check:
        yield from _no_effect(_stated(case, "suite", *_OF_THE_COMPILER, "expected"), f"with --check {case.check}")
    else:
        yield from _of_a_model(case)
    if case.failure and request.any_failure:
        yield "--any-failure counts every failure, so --failure narrows nothing."


def _for_none_of(request: Request, cases: Sequence[Case]) -> Iterator[str]:
    """In a batch, a flag has its use if any case needs it."""
    if not any(case.uses_runner for case in cases):
        given = [name for name in ("runner", "torchbench") if getattr(request, name)]
        yield from _no_effect(given, "unless --model names a suite's model")
    if request.steady and all(goals.measure_of(case, at_bad_end=()).is_noisy for case in cases):
        yield from _no_effect(["steady"], "on a timing, which is never the same twice")


def _kind_of_command(case: Case) -> str:
    if case.run:
        return "--run"
    return "--test" if case.test else "a script"


def _of_a_model(case: Case) -> Iterator[str]:
    if not case.column:
        yield from _no_effect(_stated(case, "metric"), "on a model, whose figure --measure chooses")
    if not case.uses_runner:
        yield from _no_effect(_stated(case, "suite"), "on a model of the built-in check")
    if case.scenario == "performance":
        yield from _no_effect(_stated(case, "expected"), "on a timing")
    if "inductor" not in case.backend:
        yield from _no_effect(_stated(case, "wrapper", "freezing", "max_autotune"), f"with --backend {case.backend}")
    elif case.mode == "training" and case.freezing:
        yield from _no_effect(["freezing"], "in training")


def _of_the_request(request: Request) -> Iterator[str]:
    defaults = Request(recipes=request.recipes)

    def changed(*fields: str) -> list[str]:
        return [name for name in fields if getattr(request, name) != getattr(defaults, name)]

    if request.project.build:
        yield from _no_effect(
            changed("wheels", "commit_wheels", "no_wheels", "own_packages", "share"),
            "with --build, which uses your environment",
        )
    elif request.no_wheels:
        yield from _no_effect(changed("wheels", "commit_wheels"), "with --no-wheels")
    if request.wheels_only:
        of_commits = changed("exact", "max_builds", "explain", "commit_wheels", "suspects")
        yield from _no_effect(of_commits, "with --wheels-only, which names no commit")
    if request.wheels_only and not request.uses_share:
        yield from _no_effect(changed("share"), "with --wheels-only, which builds nothing")
    if PROJECT in request.good:
        yield from _no_effect(changed("lookback"), "with --good")
    if not request.explain:
        yield from _no_effect(changed("explain_time"), "without --explain")


def _of_the_packages(request: Request) -> Iterator[str]:
    for name, row in native_companions_asked_for(request).items():
        if canonicalize_name(row.strip()) != name:
            yield f"In --with {row}, only the name counts: each torch gets the {name} that fits it."


def _of_the_clones(request: Request) -> Iterator[str]:
    """Warns of a --repo name that looks like a typo of a known one. Any other name could be a submodule's."""
    if request.bad_env:
        return
    known = [*request.project.companions, *request.project.pinned, "triton", *request.bad]
    for name in sorted(request.other_repos.keys() - set(known)):
        for meant in difflib.get_close_matches(name, known, n=1, cutoff=NEAR_MISS):
            yield f"--repo {name}= has no effect unless a submodule has that name; did you mean {meant}?"
