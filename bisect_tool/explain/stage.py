"""Where in the compiler it fails."""

import re
from itertools import takewhile
from typing import NamedTuple

from bisect_tool.explain.experiments import Experiments, Variation
from bisect_tool.model import Outcome
from bisect_tool.model.explanation import Location

EAGER = "eager"
INDUCTOR = "Inductor"
COMPILERS = {"inductor": INDUCTOR, "aot_inductor": "AOTInductor"}
# Each backend runs more of the compiler than the one before it, and the stage that it adds.
STAGES = {"eager": "Dynamo", "aot_eager": "AOTAutograd", "aot_eager_decomp_partition": "AOTAutograd"}
# <OpOverload(op='aten.hardswish', overload='default')>
_OPERATOR_REPR = re.compile(r"<OpOverload\(op='([\w.]+)', overload='(\w+)'\)>")
# The bisector's detail can be a whole graph node, and this goes into a sentence.
LONGEST_DETAIL = 300


class Hidden(NamedTuple):
    """The stage that a backend adds could be neither blamed nor cleared."""

    stage: str
    reason: str


def locate(experiments: Experiments, failure: Outcome | None) -> Location | Hidden | None:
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
    # That probe catches whatever is raised under the compiler, but it cannot catch a signal or a hang.
    if experiments.evidence.is_the_failure(outcome) and outcome.symptom not in ("signal", "timeout"):
        return Location(EAGER)
    if not outcome.location:
        return None

    backend = outcome.location["backend"] or ""
    detail = outcome.location["detail"]
    if detail:
        detail = _OPERATOR_REPR.sub(r"\1.\2", detail)[:LONGEST_DETAIL]
    stage = (STAGES | COMPILERS).get(backend.removesuffix("_crossref"))
    if not stage:
        return None
    return Location(stage, backend, outcome.location["subsystem"], detail)


def _by_backends(experiments: Experiments) -> Location | Hidden:
    """The first backend that has the failure, unless the stage before it could not be cleared."""
    own = experiments.case.backend
    first = Location(STAGES.get(own) or COMPILERS.get(own) or f"the backend {own}", own)
    hidden = None
    # The case's own backend is known to fail, so it and those after it need no run.
    for backend in takewhile(lambda name: name != own, STAGES):
        found = _with_backend(experiments, backend)
        if isinstance(found, Location):
            first = found
            break
        # A backend that passes clears the earlier ones too, since it runs their stages.
        hidden = found and (hidden or found)
    if hidden and hidden.stage != first.stage:
        return hidden
    return first


def _with_backend(experiments: Experiments, backend: str) -> Location | Hidden | None:
    """None if it passes."""
    stage = STAGES[backend]
    variation = Variation(f"with backend {backend}", case={"backend": backend})
    trouble = experiments.first_trouble(experiments.sources(experiments.failing), variation)
    if trouble is None:
        return None
    if not experiments.evidence.is_the_failure(trouble):
        return Hidden(stage, f"with backend {backend}, something else goes wrong ({trouble.words})")
    # One wrong result looks like another, so this one must come with the commit too.
    if experiments.first_trouble(experiments.sources(experiments.passing), variation):
        return Hidden(stage, f"with backend {backend}, neither side of the commit passes")
    return Location(stage, backend)
