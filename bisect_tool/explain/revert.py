"""Tests whether the bad end passes with the guilty commit reverted."""

from dataclasses import replace

from bisect_tool.explain.editors import Editor
from bisect_tool.explain.experiments import Experiments, ProbeSources
from bisect_tool.history.trees import MisfitError
from bisect_tool.model import Binaries, Revision
from bisect_tool.model.explanation import Undoing


def undo(experiments: Experiments, editor: Editor, known: Undoing) -> Undoing:
    if known.passes is not None:
        return known
    last = experiments.range.space.last
    edited = replace(editor.revisions[last], undo=experiments.step.commit)
    try:
        editor.trees.of(edited)
    except MisfitError:
        return replace(known, trouble=f"It does not revert cleanly on top of {known.end}.")

    revision = editor.for_a_probe(edited)
    base = _base_for(experiments, editor, edited)
    if not revision or not base:
        trouble = f"Reverting it on top of {known.end} needs a build; give --max-builds to allow one."
        return replace(known, trouble=trouble)
    fails = experiments.fails(
        ProbeSources(last, revision, base, f"{known.end} with {experiments.commit_name} reverted")
    )
    if fails is None:
        return replace(known, trouble=f"With it reverted, {known.end} has another failure, which hides this one.")
    return replace(known, passes=not fails)


def _base_for(experiments: Experiments, editor: Editor, edited: Revision) -> Binaries | None:
    free = experiments.evidence.free_probes(experiments.range.space.last)
    if free and not experiments.step.native:
        return free[0].base
    return editor.build_of(edited)
