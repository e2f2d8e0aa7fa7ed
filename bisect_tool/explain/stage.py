"""Finds the stage of the compiler in which the failure arises."""

import re
from itertools import takewhile
from typing import NamedTuple

from bisect_tool.explain.experiments import Experiments, Variation
from bisect_tool.model import Outcome
from bisect_tool.model.explanation import Location

EAGER = "eager"
INDUCTOR = "Inductor"
COMPILERS = {"inductor": INDUCTOR, "aot_inductor": "AOTInductor"}
# Maps each backend to the stage that it adds. Each backend runs more of the compiler than the one before it.
STAGES = {"eager": "Dynamo", "aot_eager": "AOTAutograd", "aot_eager_decomp_partition": "AOTAutograd"}
# Matches an operator's repr, such as <OpOverload(op='aten.hardswish', overload='default')>.
_OPERATOR_REPR = re.compile(r"<OpOverload\(op='([\w.]+)', overload='(\w+)'\)>")
# The bisector's detail can be a whole graph node, so it is cut to fit in a sentence.
LONGEST_DETAIL = 300


class Hidden(NamedTuple):
    """A stage that was untestable, so it could be neither blamed nor cleared."""

    stage: str
    reason: str


def locate(experiments: Experiments, failure: Outcome | None) -> Location | Hidden | None:
    """Returns the stage that fails. None for a metric, or for a command whose compiler calls the tool cannot vary."""
    case = experiments.case
    if case.is_command or case.check or experiments.measure.is_figure or not failure:
        return None
    if failure.in_eager or failure.unloaded:
        return Location(EAGER)
    return _by_the_bisector(experiments) or _by_backends(experiments)


def _by_the_bisector(experiments: Experiments) -> Location | None:
    """Asks PyTorch's compiler bisector. It trusts every run, so it is not used for a flaky failure."""
    case = experiments.case
    if not case.is_builtin or case.backend != "inductor" or experiments.tries > 1:
        return None
    outcome = experiments.repeat(
        experiments.failing, Variation("under PyTorch's compiler bisector", probing={"locate": True})
    )
    # The probe catches whatever the compiled run raises, so a failure that remains comes from eager mode.
    # That does not hold for a signal or a hang, which cannot be caught.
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
    """Returns the stage of the first backend that fails, or `Hidden` if an earlier stage could not be cleared."""
    own = experiments.case.backend
    first = Location(STAGES.get(own) or COMPILERS.get(own) or f"the backend {own}", own)
    hidden = None
    # The case's own backend is known to fail, so neither it nor the later backends need a run.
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
    """Returns None if the case passes with this backend, a `Location` if it fails the same way, or else `Hidden`."""
    stage = STAGES[backend]
    variation = Variation(f"with backend {backend}", case={"backend": backend})
    trouble = experiments.first_trouble(experiments.sources(experiments.failing), variation)
    if trouble is None:
        return None
    if not experiments.evidence.is_the_failure(trouble):
        return Hidden(stage, f"with backend {backend}, something else goes wrong ({trouble.words})")
    # One wrong result looks like another, so confirm that the passing side passes with this backend.
    if experiments.first_trouble(experiments.sources(experiments.passing), variation):
        return Hidden(stage, f"with backend {backend}, neither side of the commit passes")
    return Location(stage, backend)
