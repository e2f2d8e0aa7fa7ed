"""Finds the stage of the compiler in which the failure arises."""

import re
from collections.abc import Mapping
from itertools import takewhile
from typing import NamedTuple

from bisect_tool.check.dispatch import BACKEND_VARIABLE, NEVER_COMPILES
from bisect_tool.engine.probes import ProbeSpec
from bisect_tool.explain.experiments import Experiments, Variation
from bisect_tool.investigate.expected_output import NoExpectedOutputError, output_of
from bisect_tool.model import Observation, Outcome
from bisect_tool.model.explanation import Location

EAGER = "eager"
NO_COMPILER = "none"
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


def locate(experiments: Experiments, script: Experiments | None, failure: Outcome | None) -> Location | Hidden | None:
    """Returns the stage that fails. None for a metric, or for a check whose calls to the compiler cannot be varied."""
    case = experiments.case
    if case.check or experiments.measure.is_figure or not failure:
        return None
    if case.is_command:
        return _of_a_command(experiments)
    if failure.in_eager or failure.unloaded:
        return Location(EAGER)
    if (location := _by_the_script(experiments, script, failure)) and _is_borne_out(experiments, location):
        return location
    if case.backend == "inductor" and case.is_builtin and (location := _by_the_bisector(experiments)):
        return location
    return _by_backends(experiments, STAGES, case.backend)


def first_checks(experiments: Experiments, script: Experiments | None, failure: Outcome | None) -> list[ProbeSpec]:
    """Returns the check of the model that `locate` will begin with, if the script tells which that is."""
    location = _by_the_script(experiments, script, failure)
    backend = location and _backend_to_confirm(location)
    if not backend:
        return []
    return [experiments.varied(experiments.sources(experiments.failing), _variation(experiments, backend))]


def _by_the_script(experiments: Experiments, script: Experiments | None, failure: Outcome | None) -> Location | None:
    if not script or not failure or failure.in_eager or experiments.case.backend != "inductor":
        return None
    return _by_the_bisector(script)


def _backend_to_confirm(location: Location) -> str | None:
    """Returns the location's own backend, or for Inductor the one before it."""
    backend = (location.backend or "").removesuffix("_crossref")
    if backend == "inductor":
        return list(STAGES)[-1]
    return backend if backend in STAGES else None


def _is_borne_out(experiments: Experiments, location: Location) -> bool:
    """Whether the model fails with the same backend as its script, or for Inductor, passes with the one before."""
    backend = _backend_to_confirm(location)
    if not backend:
        return False
    found = _with_backend(experiments, backend, STAGES[backend])
    return found is None if location.stage == INDUCTOR else isinstance(found, Location)


def _of_a_command(experiments: Experiments) -> Location | Hidden | None:
    """A command has no eager run of its own to go by, so the first thing to try is no compiler at all."""
    # A --build command makes its own environment, in which torch.compile cannot be replaced.
    if not experiments.range.space.overlays and not experiments.range.space.prebuilt:
        return None
    return _by_backends(experiments, {NO_COMPILER: EAGER, **STAGES}, "inductor")


def _by_the_bisector(experiments: Experiments) -> Location | None:
    """Asks PyTorch's compiler bisector. It trusts every run, so it is not used for a flaky failure."""
    if experiments.tries > 1:
        return None
    outcome = experiments.repeat(
        experiments.failing, Variation("under PyTorch's compiler bisector", probing={"locate": True})
    )
    # The probe catches whatever the compiled run raises, so a failure that remains comes from eager mode.
    # That does not hold for a signal or a hang, which cannot be caught.
    if experiments.is_the_failure(outcome) and outcome.symptom not in ("signal", "timeout"):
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


def _by_backends(experiments: Experiments, stages: Mapping[str, str], own: str) -> Location | Hidden:
    """Returns the stage of the first backend that fails, or `Hidden` if an earlier stage could not be cleared."""
    first = Location(stages.get(own) or COMPILERS.get(own) or f"the backend {own}", own)
    hidden = None
    # The case's own backend is known to fail, so neither it nor the later backends need a run.
    for backend in takewhile(lambda name: name != own, stages):
        found = _with_backend(experiments, backend, stages[backend])
        if isinstance(found, Location):
            first = found
            break
        if found and found.reason == NEVER_COMPILES:
            return found
        # A backend that passes clears the earlier ones too, since it runs their stages.
        hidden = found and (hidden or found)
    if hidden and hidden.stage != first.stage:
        return hidden
    return first


def _with_backend(experiments: Experiments, backend: str, stage: str) -> Location | Hidden | None:
    """Returns None if the case passes with this backend, a `Location` if it fails the same way, or else `Hidden`."""
    what = _described(backend)
    try:
        variation = _variation(experiments, backend)
    except NoExpectedOutputError as error:
        return Hidden(stage, NEVER_COMPILES if NEVER_COMPILES in str(error) else f"{what}, {error}")
    trouble = experiments.first_trouble(experiments.sources(experiments.failing), variation)
    if trouble is None:
        return None
    if trouble.signature == NEVER_COMPILES:
        return Hidden(stage, NEVER_COMPILES)
    if not experiments.is_the_failure(trouble):
        return Hidden(stage, f"{what}, something else goes wrong ({trouble.words})")
    # One wrong result looks like another. Unless the fingerprint tells, the passing side must pass with this backend.
    passing = experiments.sources(experiments.passing)
    if not experiments.is_surely_the_commits(trouble) and experiments.first_trouble(passing, variation):
        return Hidden(stage, f"{what}, neither side of the commit passes")
    return Location(stage, None if backend == NO_COMPILER else backend)


def _described(backend: str) -> str:
    return "with no compiler" if backend == NO_COMPILER else f"with backend {backend}"


def _variation(experiments: Experiments, backend: str) -> Variation:
    case, what = experiments.case, _described(backend)
    if not case.is_command:
        return Variation(what, case={"backend": backend})
    settings = {"env": (*case.env, (BACKEND_VARIABLE, backend))}
    if not case.compare_output:
        return Variation(what, settings)

    # Each backend rounds in its own way, so the output to expect is the passing side's with that very backend.
    prepared = experiments.prepared.with_settings(**settings).expecting(None)

    def run_the_passing_side(name: str) -> Observation:
        spec = experiments.spec_of(experiments.passing, prepared, what=what, identity=f"{backend} {name}")
        return experiments.run(spec)

    return Variation(
        what, settings, expected_output=output_of(run_the_passing_side, experiments.out, "the passing side")
    )
