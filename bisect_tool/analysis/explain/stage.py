"""Where in the compiler it fails, and which switches make it pass."""

import json
import re
from typing import Any

from bisect_tool.analysis.explain.experiments import Experiments
from bisect_tool.check.runner_flags import freezes
from bisect_tool.recipe.schema import Switch

_OPERATOR_REPR = re.compile(r"<OpOverload\(op='([\w.]+)', overload='(\w+)'\)>")
STAGES = {"eager": "Dynamo", "aot_eager": "AOTAutograd", "aot_eager_decomp_partition": "AOTAutograd"}


def _is_builtin(bench: Experiments) -> bool:
    case = bench.hunt.subject.case
    return case.is_file or bool(case.library)


def locate(bench: Experiments) -> dict[str, Any] | None:
    """None for a command of the user's, whose compiler calls the tool does not control."""
    case, failure = bench.hunt.subject.case, bench.result.failure
    if case.run or case.check or bench.hunt.goal.timing or not failure:
        return None
    revision, base = bench.revision(bench.failing.position), bench.failing.base
    if failure.signature.startswith("eager_") or failure.unloaded:
        return {"stage": "eager"}
    if _is_builtin(bench) and bench.tries == 1 and case.backend == "inductor":
        outcome = bench.outcome(revision, base, probing={"locate": True})
        if bench.evidence.is_the_failure(outcome) and "killed" not in outcome.signature:
            return {"stage": "eager"}  # that probe catches whatever is raised under the compiler
        if outcome.verdict == "pass" and (found := dict[str, Any](outcome.location or {})):
            stage = STAGES.get(found["backend"].removesuffix("_crossref"), "Inductor")
            detail = found["detail"] and _OPERATOR_REPR.sub(r"\1.\2", found["detail"])[:300]
            return {"stage": stage, **found, "detail": detail}
    for backend, stage in STAGES.items():
        if bench.outcome(revision, base, case={"backend": backend}).verdict == "fail":
            return {"stage": stage, "backend": backend}
    return {"stage": "Inductor", "backend": case.backend}


def _is_relevant(bench: Experiments, switch: Switch, operator: str | None) -> bool:
    case = bench.hunt.subject.case
    if switch.devices and case.device not in switch.devices:
        return False
    if switch.freezing_off and not case.run:
        return bool(freezes(case) if case.uses_runner else case.freezing)
    return bool(operator) or "{operator}" not in str(switch.env)


def _application(bench: Experiments, switch: Switch, operator: str | None) -> tuple[str, dict[str, Any]] | None:
    """How a user would set it, and how the probe does; None where this case has no way."""
    case = bench.hunt.subject.case
    if switch.freezing_off and not case.run:
        return "--no-freezing", {"case": {"freezing": False}}
    if switch.env:
        env = {name: value.replace("{operator}", operator or "") for name, value in switch.env.items()}
        shown = " ".join(f"{name}={value}" for name, value in env.items())
        return shown, {"case": {"env": tuple(sorted({**dict(case.env), **env}.items()))}}
    shown = "; ".join(f"torch._inductor.config.{name} = {value}" for name, value in switch.config.items())
    if switch.config and case.uses_runner:
        flags = tuple(f"--inductor-config={name}={value}" for name, value in switch.config.items())
        return shown, {"case": {"runner_args": case.runner_args + flags}}
    if switch.config and _is_builtin(bench):
        return shown, {
            "probing": {"switches": {name: json.loads(value.lower()) for name, value in switch.config.items()}}
        }
    return None


def _operator(bench: Experiments, location: dict[str, Any] | None) -> str | None:
    failure = bench.result.failure
    text = f"{(location or {}).get('detail')} {failure and failure.signature}"
    named = re.search(r"aten(?:\.|::)(\w+(?:\.\w+)?)", text)
    return named[1].removesuffix(".default") if named else None


def workarounds(
    bench: Experiments, location: dict[str, Any] | None, found: list[dict[str, str]], untried: list[dict[str, str]]
) -> None:
    """Adds to both lists as it goes, in case time runs out."""
    operator = _operator(bench, location)
    past_inductor = (location or {}).get("stage", "Inductor") == "Inductor"
    revision, base = bench.revision(bench.failing.position), bench.failing.base
    for switch in bench.session.request.project.switches:
        if (switch.inductor and not past_inductor) or not _is_relevant(bench, switch, operator):
            continue
        application = _application(bench, switch, operator)
        if not application:
            untried.append({"name": switch.name, "reason": "only the command itself can set that"})
            continue
        setting, changes = application
        trouble = bench.first_trouble(revision, base, **changes)
        if trouble is None:
            found.append({"name": switch.name, "setting": setting})
        elif not bench.evidence.is_the_failure(trouble):
            untried.append({"name": switch.name, "reason": trouble.signature})
