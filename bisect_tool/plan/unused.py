"""Settings that can have no effect on a request. None is ignored in silence."""

import difflib
from collections.abc import Iterator

from bisect_tool.model import Case
from bisect_tool.plan.request import Request

_OF_THE_COMPILER = ("mode", "shape", "wrapper", "backend", "freezing", "channels_last")
_OF_THE_ENVIRONMENT = {
    "wheels": "--wheels",
    "wheels_only": "--wheels-only",
    "no_wheels": "--no-wheels",
    "patches": "--patch",
    "build": "--build",
}


def _flag(name: str) -> str:
    return "--runner-arg" if name == "runner_args" else f"--{name.replace('_', '-')}"


def _sentence(flags: list[str], reason: str) -> Iterator[str]:
    if flags:
        yield f"{', '.join(flags)} {'has' if len(flags) == 1 else 'have'} no effect {reason}."


def _of_the_case(request: Request, case: Case) -> Iterator[str]:
    stated = case.as_dict()

    def among(*names: str) -> list[str]:
        return [_flag(name) for name in names if name in stated]

    if case.run:
        flags = among("suite", "dtype", *_OF_THE_COMPILER, "batch_size", "runner_args")
        yield from _sentence(flags, "with --run, whose command decides that")
    elif case.check:
        yield from _sentence(among("suite", *_OF_THE_COMPILER, "expected"), f"with --check {case.check}")
    else:
        yield from _sentence(among("metric"), "on a model, whose figure is its latency")
        if not case.uses_runner:
            yield from _sentence(among("suite"), "on a model of the built-in check")
        if case.scenario == "performance":
            yield from _sentence(among("expected"), "on a timing")
        if "inductor" not in case.backend:
            yield from _sentence(among("wrapper", "freezing"), f"with --backend {case.backend}")
        elif case.mode == "training" and case.freezing:
            yield from _sentence(among("freezing"), "in training")
    if not case.uses_runner:
        flags = [_flag(name) for name in ("runner", "torchbench") if getattr(request, name)]
        yield from _sentence(flags, "unless --model names a suite's model")
    if case.failure and request.any_failure:
        yield "--any-failure counts every failure, so --failure narrows nothing."


def _of_the_request(request: Request) -> Iterator[str]:
    defaults = Request(recipes=request.recipes)

    def changed(*names: str) -> list[str]:
        return [_flag(name) for name in names if getattr(request, name) != getattr(defaults, name)]

    if request.project.build:
        yield from _sentence(
            changed("wheels", "no_wheels", "own_packages"), "with --build, which uses your environment"
        )
    elif request.no_wheels:
        yield from _sentence(changed("wheels"), "with --no-wheels")
    if request.wheels_only:
        yield from _sentence(changed("exact", "max_builds", "explain"), "with --wheels-only, which names no commit")
    if "" in request.good:
        yield from _sentence(changed("lookback"), "with --good")
    if not request.explain:
        yield from _sentence(changed("explain_time"), "without --explain")


def _of_the_clones(request: Request) -> Iterator[str]:
    """Any name may be a submodule's, so only a near miss of a known one can be told from those."""
    known = [*request.project.companions, *request.project.pinned, "triton"]
    for name in sorted(request.repos.keys() - {"", *known}):
        for meant in difflib.get_close_matches(name, known, n=1, cutoff=0.8):
            yield f"--repo {name}= has no effect unless a submodule has that name; did you mean {meant}?"


def unused(request: Request, case: Case) -> list[str]:
    return [*_of_the_case(request, case), *_of_the_request(request), *_of_the_clones(request)]


def unused_in_place(request: Request) -> list[str]:
    """For a check without --at, for which no environment is made."""
    flags = [flag for name, flag in _OF_THE_ENVIRONMENT.items() if getattr(request, name)]
    return list(_sentence(flags, "without --at: the check runs in --python's own environment"))
