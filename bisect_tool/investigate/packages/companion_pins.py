"""Tests whether a companion package explains a failing good end, since companions are held at the bad end's pins."""

from dataclasses import replace

from bisect_tool.engine.limits import OutOfTimeError
from bisect_tool.engine.probes import ProbeSpec
from bisect_tool.environments.factory import EnvironmentFactory
from bisect_tool.errors import CannotRunError
from bisect_tool.investigate.investigation import Investigation
from bisect_tool.investigate.search_result import Answer, SearchResult
from bisect_tool.model.purpose import Purpose, Question

# One pass could be luck with a flaky failure. No commit is blamed on these passes, so a few are enough.
PASSES_NEEDED = 3


def moved_pins(search: SearchResult, environments: EnvironmentFactory) -> list[str]:
    """Returns the names of the case's companions whose pins differ between the ends."""
    setup = environments.setup
    needs = search.case.needs
    names = list(needs.companions)
    if needs.suite:
        names += [name for name in needs.suite.pinned_over if name in setup.project.companions]
    if needs.suite and needs.suite.checkout and not setup.torchbench:
        names.append(needs.suite.checkout.companion)

    revisions = search.range.line.revisions
    held = needs.held_names
    moved = []
    for name in dict.fromkeys(name for name in names if name not in held):
        recipe = setup.project.companions[name]
        at_good_end = environments.companions.pin(recipe, revisions[0].commit)
        at_bad_end = environments.companions.pin(recipe, revisions[-1].commit)
        if at_good_end != at_bad_end:
            moved.append(name)
    return moved


def with_the_good_ends_own_pins(investigation: Investigation, answer: Answer) -> tuple[Answer, bool]:
    """Retries a failing good end with its own pins. Returns the answer, and whether the companions are the cause."""
    search = answer.search
    moved = moved_pins(search, investigation.environments)
    bases = [probe.base for probe, seen in search.replay.placed if probe.position == 0 and seen.exact]
    if not moved or not bases:
        return answer, False

    good = search.range.line.revisions[0]
    case = replace(search.case, needs=replace(search.case.needs, pins_from=good.commit))
    probe = ProbeSpec(case, investigation.engine.key_of(case), good, bases[0], search.range.source(bases[0], good))
    try:
        for repeat in range(PASSES_NEEDED):
            seen = investigation.probe(replace(probe, purpose=Purpose(Question.OWN_PINS, label=str(repeat))))
            if seen.outcome.verdict != "pass":
                return answer, False
    except OutOfTimeError:
        return answer, False
    except CannotRunError as error:
        note = f"The good end could not be tried with its own pin of {', '.join(moved)}: {error}"
        return answer.with_notes(note), False
    note = f"The cause is {' or '.join(moved)}: the good end passes with its own pin, and fails with the bad end's."
    return answer.saying(replace(answer.result, status="outside_source")).with_first_note(note), True
