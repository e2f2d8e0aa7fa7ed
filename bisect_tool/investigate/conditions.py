"""Adds what someone else needs to reproduce the failure: the settings, the versions and a command. No probe is run."""

import shlex
from dataclasses import replace

from bisect_tool.check import CheckSpec
from bisect_tool.check.dispatch import command_line
from bisect_tool.check.runner_flags import Abilities, UnhonouredError, freezes, invocation
from bisect_tool.investigate.investigation import Investigation
from bisect_tool.investigate.planner import Planner
from bisect_tool.investigate.reproduction import for_another_machine
from bisect_tool.investigate.search_result import Answer, SearchResult
from bisect_tool.model import BisectResult, Case
from bisect_tool.model.explanation import BAD_END, Undoing
from bisect_tool.report.words import joined, patched_words, setting_words, short
from bisect_tool.search.problem import Probe

_INDUCTOR_CONFIG = "torch/_inductor/config.py"


def with_conditions(investigation: Investigation, answer: Answer) -> Answer:
    search, planner = answer.search, investigation.planner
    result = replace(answer.result, settings=_settings(answer.result.case))
    if result.status == "found" and search.conclusion and search.conclusion.edge:
        failing = search.conclusion.pairs[0].after
        command = _command(planner, search.case.spec, search.range.revision(failing).commit, result)
        result = replace(result, command=command, versions=_versions(planner, search, failing, result))
        if result.commit:
            result = replace(result, undoing=_revert_as_the_search_saw_it(search))
    return answer.saying(result)


def _revert_as_the_search_saw_it(search: SearchResult) -> Undoing:
    conclusion = search.conclusion
    assert conclusion and conclusion.edge
    search_range = search.range
    step = search_range.step(conclusion.edge)
    # A range inside a pin ends at the commit that moved the pin, which is not the user's bad end.
    is_inside_a_pin = bool(step.repo) and bool(search_range.axis.project_repository)
    if is_inside_a_pin or not step.forward or conclusion.pairs[0].after.purpose.undone:
        return Undoing()

    last = search_range.space.last
    passes = conclusion.undo_passes
    # Reverting the last commit that changes anything gives its parent, which was seen to pass.
    if passes is None and not any(map(search_range.space.changes_anything, range(conclusion.edge + 1, last + 1))):
        passes = True
    return Undoing(passes, end=search_range.label(last) or BAD_END)


def _versions(planner: Planner, search: SearchResult, failing: Probe, result: BisectResult) -> dict[str, str]:
    checks = [seen for probe, seen in search.replay.placed if probe.identity == failing.identity and seen.ran]
    if not checks:
        return {}
    seen = checks[-1]
    versions = {}
    if seen.version:
        overlay = f"with the Python files of {short(seen.commit)}" if seen.is_overlay else ""
        version = joined(", ", joined(" ", seen.version, overlay), patched_words(seen.patched_with))
        versions[planner.project.package or planner.project.name] = version
    versions |= seen.versions
    # The installed versions do not show which commit a package or a pinned repository is at.
    if result.pinned and result.first_bad:
        versions[result.repo] = short(result.first_bad.commit)
    return versions


def _command(planner: Planner, spec: CheckSpec, commit: str, result: BisectResult) -> str | None:
    """Returns a command that shows the failure. None for a case with its own script, which is shown instead."""
    case = spec.case
    if case.script:
        return None
    if case.is_command:
        variables = _assignments(_variables(case))
        return joined("\n", variables and f"export {variables}", command_line(spec))
    if line := _runner_line(planner, spec, commit):
        return line
    return result.reproduce and for_another_machine(result.reproduce, planner.request)


def _runner_line(planner: Planner, spec: CheckSpec, commit: str) -> str | None:
    if not spec.suite:
        return None
    try:
        call = invocation(spec.case, spec.device, _abilities(planner, commit))
    except UnhonouredError:
        return None
    folder = planner.project.runner or "."
    command = shlex.join(["python", f"{folder}/{spec.suite.script}", *call.flags])
    return joined(" ", _assignments(call.env | _variables(spec.case)), command)


def _abilities(planner: Planner, commit: str) -> Abilities:
    """Returns what the runner supports at this commit, since its flags have changed over the years."""
    repository = planner.repository
    # A wheel's commit may be missing from the clone.
    if not repository or not repository.find(commit):
        return Abilities(planner.runner_source)
    return Abilities(planner.runner_source_at(commit), repository.read(commit, _INDUCTOR_CONFIG))


def _variables(case: Case) -> dict[str, str]:
    """Returns the environment variables that `CheckSpec.start` sets and that can change a verdict."""
    variables = {}
    if case.max_autotune:
        variables["TORCHINDUCTOR_MAX_AUTOTUNE"] = "1"
    if case.thread_count:
        variables |= dict.fromkeys(["OMP_NUM_THREADS", "MKL_NUM_THREADS"], str(case.thread_count))
    return variables | dict(case.env)


def _assignments(variables: dict[str, str]) -> str:
    return " ".join(f"{name}={shlex.quote(value)}" for name, value in variables.items())


def _settings(case: Case) -> dict[str, str]:
    """Returns the case's settings, including defaults, which a reader cannot be expected to know.

    Few are listed for a command, which holds most of its settings itself.
    """
    names = ["device", "scenario", "threads"]
    if not case.is_command:
        names += ["mode", "dtype"]
    if case.uses_runner or case.is_builtin:
        names += ["backend", "shape", "wrapper", "freezing", "batch_size", "channels_last", "max_autotune"]
    values = {name: getattr(case, name) for name in names} | case.as_dict()
    if case.uses_runner:
        values["freezing"] = freezes(case)
    for subject in ("model", "run", "test", "script", "kind"):
        values.pop(subject, None)
    return {name: setting_words(value) for name, value in values.items()}
