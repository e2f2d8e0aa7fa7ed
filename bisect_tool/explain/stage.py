"""Where in the compiler it fails, and which switches make it pass."""

import json
import re
from typing import Any

from bisect_tool.explain.bench import Bench
from bisect_tool.recipe.schema import Switch

_OPERATOR_REPR = re.compile(r"<OpOverload\(op='([\w.]+)', overload='(\w+)'\)>")
STAGES = {"eager": "Dynamo", "aot_eager": "AOTAutograd", "aot_eager_decomp_partition": "AOTAutograd"}


def _is_builtin(bench: Bench) -> bool:
    case = bench.hunt.subject.case
    return case.is_file or bool(case.library)


def locate(bench: Bench) -> dict[str, Any] | None:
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
        if outcome.verdict == "pass" and (found := json.loads(outcome.signature)):
            stage = STAGES.get(found["backend"].removesuffix("_crossref"), "Inductor")
            detail = found["detail"] and _OPERATOR_REPR.sub(r"\1.\2", found["detail"])[:300]
            return {"stage": stage, **found, "detail": detail}
    for backend, stage in STAGES.items():
        if bench.outcome(revision, base, case={"backend": backend}).verdict == "fail":
            return {"stage": stage, "backend": backend}
    return {"stage": "Inductor", "backend": case.backend}


def _application(bench: Bench, switch: Switch, operator: str | None) -> tuple[str, dict[str, Any]] | None:
    """How a user would set it, and how the probe does; None where this case has no way or no need."""
    case = bench.hunt.subject.case
    if switch.devices and case.device not in switch.devices:
        return None
    if switch.freezing_off and not case.run:
        frozen = case.freezing or (case.uses_runner and case.freezing is None and case.device == "cpu")
        return ("--no-freezing", {"case": {"freezing": False}}) if frozen else None
    if switch.env and (operator or "{operator}" not in str(switch.env)):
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


def workarounds(bench: Bench, location: dict[str, Any] | None, found: list[dict[str, str]]) -> None:
    """Adds to `found` as it goes, in case time runs out."""
    failure = bench.result.failure
    named = re.search(
        r"aten(?:\.|::)(\w+(?:\.\w+)?)", f"{(location or {}).get('detail')} {failure and failure.signature}"
    )
    operator = named and named[1].removesuffix(".default")
    past_inductor = (location or {}).get("stage", "Inductor") == "Inductor"
    for switch in bench.session.request.project.switches:
        application = _application(bench, switch, operator) if past_inductor or not switch.inductor else None
        if (
            application
            and bench.fails(bench.revision(bench.failing.position), bench.failing.base, **application[1]) is False
        ):
            found.append({"name": switch.name, "setting": application[0]})
