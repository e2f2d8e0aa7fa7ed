"""Where in the compiler it fails."""

import re

from bisect_tool.analysis.explain.experiments import Experiments, Variation
from bisect_tool.model import Outcome
from bisect_tool.model.explanation import Location

EAGER = "eager"
INDUCTOR = "Inductor"
# Each backend runs more of the compiler than the one before it, and the stage that it adds.
STAGES = {"eager": "Dynamo", "aot_eager": "AOTAutograd", "aot_eager_decomp_partition": "AOTAutograd"}
# <OpOverload(op='aten.hardswish', overload='default')>
_OPERATOR_REPR = re.compile(r"<OpOverload\(op='([\w.]+)', overload='(\w+)'\)>")
# The bisector's detail can be a whole graph node, and this goes into a sentence.
LONGEST_DETAIL = 300


def locate(experiments: Experiments, failure: Outcome | None) -> Location | None:
    """None for a command of the user's, whose compiler calls the tool does not control."""
    case = experiments.case
    if case.is_command or case.check or experiments.measure.is_figure or not failure:
        return None
    if failure.in_eager or failure.unloaded:
        return Location(EAGER)
    return _by_the_bisector(experiments) or _by_backends(experiments)


def _by_the_bisector(experiments: Experiments) -> Location | None:
    """PyTorch's own. It believes each run, so it cannot serve for a flaky failure."""
    case = experiments.case
    if not case.is_builtin or case.backend != "inductor" or experiments.tries > 1:
        return None
    outcome = experiments.repeat(
        experiments.failing, Variation("under PyTorch's compiler bisector", probing={"locate": True})
    )
    # That probe catches whatever is raised under the compiler, but it cannot catch a signal.
    if experiments.evidence.is_the_failure(outcome) and outcome.symptom != "signal":
        return Location(EAGER)
    if not outcome.location:
        return None

    backend = outcome.location["backend"] or ""
    detail = outcome.location["detail"]
    if detail:
        detail = _OPERATOR_REPR.sub(r"\1.\2", detail)[:LONGEST_DETAIL]
    stage = STAGES.get(backend.removesuffix("_crossref"), INDUCTOR)
    return Location(stage, backend, outcome.location["subsystem"], detail)


def _by_backends(experiments: Experiments) -> Location:
    for backend, stage in STAGES.items():
        if (
            experiments.repeat(
                experiments.failing, Variation(f"with backend {backend}", case={"backend": backend})
            ).verdict
            == "fail"
        ):
            return Location(stage, backend)
    return Location(INDUCTOR, experiments.case.backend)
