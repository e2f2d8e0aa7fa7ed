"""What someone else needs in order to see the failure: the settings, the versions and a command. This runs no probe."""

import shlex
from dataclasses import dataclass, replace

from bisect_tool.analysis.convictions import Convictions
from bisect_tool.analysis.explain.undo import as_the_search_saw
from bisect_tool.analysis.reproduction import for_another_machine
from bisect_tool.check import CheckSpec
from bisect_tool.check.dispatch import command_line
from bisect_tool.check.runner_flags import Abilities, UnhonouredError, freezes, invocation
from bisect_tool.engine.case_search import CaseSearch
from bisect_tool.model import BisectResult, Case
from bisect_tool.plan.planner import Planner
from bisect_tool.report.words import joined, setting_words, short
from bisect_tool.search.problem import Probe

_INDUCTOR_CONFIG = "torch/_inductor/config.py"


@dataclass(frozen=True)
class Conditions:
    planner: Planner
    convictions: Convictions

    def refine(self, search: CaseSearch, result: BisectResult) -> BisectResult:
        result = replace(result, settings=_settings(result.case))
        search = self.convictions.search_of(result) or search
        conclusion = search.conclusion
        if result.status != "found" or not conclusion or not conclusion.edge:
            return result
        failing = conclusion.pairs[0].after
        command = self._command(search.case.spec, search.plan.revision(failing).commit, result)
        result = replace(result, command=command, versions=self._versions(search, failing, result))
        if not result.commit:
            return result
        return replace(result, undoing=as_the_search_saw(search))

    def _versions(self, search: CaseSearch, failing: Probe, result: BisectResult) -> dict[str, str]:
        checks = [seen for probe, seen in search.replay().placed if probe.identity == failing.identity and seen.ran]
        if not checks:
            return {}
        seen = checks[-1]
        versions = {}
        if seen.version:
            overlay = f"with the Python files of {short(seen.commit)}" if seen.is_overlay else ""
            versions[self.planner.project.package or self.planner.project.name] = joined(" ", seen.version, overlay)
        versions |= seen.versions
        # What is installed does not tell which of its commits a package or a pinned repository is at.
        if result.pinned and result.first_bad:
            versions[result.repo] = short(result.first_bad.commit)
        return versions

    def _command(self, spec: CheckSpec, commit: str, result: BisectResult) -> str | None:
        """None for a case's own script, which is shown as it is."""
        case = spec.case
        if case.script:
            return None
        if case.is_command:
            variables = _assignments(_variables(case))
            return joined("\n", variables and f"export {variables}", command_line(spec))
        if line := self._runner_line(spec, commit):
            return line
        return result.reproduce and for_another_machine(result.reproduce, self.planner.request)

    def _runner_line(self, spec: CheckSpec, commit: str) -> str | None:
        if not spec.suite:
            return None
        try:
            call = invocation(spec.case, spec.device, self._abilities(commit))
        except UnhonouredError:
            return None
        folder = self.planner.project.runner or "."
        command = shlex.join(["python", f"{folder}/{spec.suite.script}", *call.flags])
        return joined(" ", _assignments(call.env | _variables(spec.case)), command)

    def _abilities(self, commit: str) -> Abilities:
        """As the check saw them: the runner's flags have changed over the years."""
        repository = self.planner.repository
        # A wheel's commit need not be in the clone.
        if not repository or not repository.find(commit):
            return Abilities(self.planner.runner_source)
        config = repository.read(commit, _INDUCTOR_CONFIG)
        folder = self.planner.project.runner
        if self.planner.request.runner or not folder:
            return Abilities(self.planner.runner_source, config)
        at_the_top = [path for path in repository.files(commit, folder) if path.rpartition("/")[0] == folder]
        sources = [repository.read(commit, path) or "" for path in at_the_top if path.endswith(".py")]
        return Abilities("\n".join(sources), config)


def _variables(case: Case) -> dict[str, str]:
    """Those of `CheckSpec.start` that can change a verdict."""
    variables = {}
    if case.max_autotune:
        variables["TORCHINDUCTOR_MAX_AUTOTUNE"] = "1"
    if case.thread_count:
        variables |= dict.fromkeys(["OMP_NUM_THREADS", "MKL_NUM_THREADS"], str(case.thread_count))
    return variables | dict(case.env)


def _assignments(variables: dict[str, str]) -> str:
    return " ".join(f"{name}={shlex.quote(value)}" for name, value in variables.items())


def _settings(case: Case) -> dict[str, str]:
    """With the defaults, which a reader cannot be expected to know. A command has most of its settings inside it."""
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
