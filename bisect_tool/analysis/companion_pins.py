"""Companions are held at the bad end's pins, so a good end that fails may be their doing."""

from dataclasses import dataclass, replace

from bisect_tool.analysis.results import Results
from bisect_tool.engine.case_search import CaseSearch
from bisect_tool.engine.engine import Engine
from bisect_tool.engine.limits import OutOfTimeError
from bisect_tool.engine.probes import ProbeSpec
from bisect_tool.environments.factory import EnvironmentFactory
from bisect_tool.errors import CannotRunError
from bisect_tool.model import BisectResult
from bisect_tool.model.purpose import Purpose, Question

# One pass could be a flaky failure's luck. No commit is blamed on this, so a few will do.
PASSES_NEEDED = 3


def moved_pins(search: CaseSearch, environments: EnvironmentFactory) -> list[str]:
    """The model's companions whose pins differ between the ends."""
    setup = environments.setup
    needs = search.case.needs
    names = list(needs.companions)
    if needs.suite:
        names += [name for name in needs.suite.pinned_over if name in setup.project.companions]
    if needs.suite and needs.suite.checkout and not setup.torchbench:
        names.append(needs.suite.checkout.companion)

    revisions = search.plan.line.revisions
    held = needs.held_names
    moved = []
    for name in dict.fromkeys(name for name in names if name not in held):
        recipe = setup.project.companions[name]
        at_good_end = environments.companions.pin(recipe, revisions[0].commit)
        at_bad_end = environments.companions.pin(recipe, revisions[-1].commit)
        if at_good_end != at_bad_end:
            moved.append(name)
    return moved


@dataclass(frozen=True)
class GoodEndsOwnPins:
    engine: Engine
    environments: EnvironmentFactory
    results: Results

    def refine(self, search: CaseSearch, result: BisectResult) -> BisectResult:
        if result.status != "good_fails":
            return result
        moved = moved_pins(search, self.environments)
        bases = [probe.base for probe, seen in search.replay().placed if probe.position == 0 and seen.exact]
        if not moved or not bases:
            return result

        good = search.plan.line.revisions[0]
        case = replace(search.case, needs=replace(search.case.needs, pins_from=good.commit))
        probe = ProbeSpec(case, self.engine.key_of(case), good, bases[0], search.plan.source(bases[0], good))
        search.keys.add(probe.key)
        return self.results.recounted(self._tried(result, probe, moved), search)

    def _tried(self, result: BisectResult, probe: ProbeSpec, moved: list[str]) -> BisectResult:
        try:
            for repeat in range(PASSES_NEEDED):
                seen = self.engine.probe(replace(probe, purpose=Purpose(Question.OWN_PINS, label=str(repeat))))
                if seen.outcome.verdict != "pass":
                    return result
        except OutOfTimeError:
            return result
        except CannotRunError as error:
            return result.with_notes(f"The good end could not be tried with its own pin of {', '.join(moved)}: {error}")
        note = f"The cause is {' or '.join(moved)}: the good end passes with its own pin, and fails with the bad end's."
        return replace(result, status="outside_source").with_first_note(note)
