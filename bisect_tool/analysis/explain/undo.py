"""Does the bad end pass with the guilty commit undone?"""

from dataclasses import replace

from bisect_tool.analysis.explain.editors import Editor
from bisect_tool.analysis.explain.experiments import Experiments, Sources
from bisect_tool.engine.case_search import CaseSearch
from bisect_tool.history.trees import MisfitError
from bisect_tool.model import Binaries, Revision
from bisect_tool.model.explanation import BAD_END, Undoing
from bisect_tool.plan.pin_axis import PinAxis


def as_the_search_saw(search: CaseSearch) -> Undoing:
    """It runs no probe."""
    conclusion = search.conclusion
    assert conclusion and conclusion.edge
    plan = search.plan
    step = plan.step(conclusion.edge)
    # The line inside a pin ends where the pin was moved, which is not the user's bad end.
    is_inside_a_pin = bool(step.repo) and isinstance(plan.axis, PinAxis)
    if is_inside_a_pin or not step.forward or conclusion.pairs[0].after.purpose.undone:
        return Undoing()

    last = plan.space.last
    passes = conclusion.undo_passes
    # Undoing the last commit that changes anything gives its parent, which was seen to pass.
    if passes is None and not any(map(plan.space.changes_anything, range(conclusion.edge + 1, last + 1))):
        passes = True
    return Undoing(passes, end=plan.label(last) or BAD_END)


def undo(experiments: Experiments, editor: Editor, known: Undoing) -> Undoing:
    if known.passes is not None:
        return known
    last = experiments.plan.space.last
    edited = replace(editor.revisions[last], undo=experiments.step.commit)
    try:
        editor.trees.of(edited)
    except MisfitError:
        return replace(known, trouble=f"It does not undo cleanly on top of {known.end}.")

    revision = editor.for_a_probe(edited)
    base = _base_for(experiments, editor, edited)
    if not revision or not base:
        trouble = f"Undoing it on top of {known.end} needs a build; give --max-builds to allow one."
        return replace(known, trouble=trouble)
    fails = experiments.fails(Sources(last, revision, base, f"{known.end} with {experiments.commit_name} undone"))
    if fails is None:
        return replace(known, trouble=f"With it undone, {known.end} has another failure, which hides this one.")
    return replace(known, passes=not fails)


def _base_for(experiments: Experiments, editor: Editor, edited: Revision) -> Binaries | None:
    free = experiments.evidence.free_probes(experiments.plan.space.last)
    if free and not experiments.step.native:
        return free[0].base
    return editor.build_of(edited)
