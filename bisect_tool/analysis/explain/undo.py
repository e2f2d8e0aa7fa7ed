"""Does the bad end pass with the guilty commit undone?"""

from dataclasses import replace

from bisect_tool.analysis.explain.experiments import Experiments, Sources
from bisect_tool.environments.trees import Trees
from bisect_tool.history.trees import MisfitError
from bisect_tool.model import Binaries, Revision
from bisect_tool.model.explanation import Undoing


def undo(experiments: Experiments, trees: Trees) -> Undoing:
    if experiments.conclusion.undo_passes is not None:  # the search has tried it
        return Undoing(experiments.conclusion.undo_passes)
    last = experiments.plan.space.last
    if experiments.edge == last:  # undoing the bad end's own commit gives its parent, which was seen to pass
        return Undoing(passes=True)

    revision = replace(experiments.plan.line.revisions[last], undo=experiments.step.commit)
    try:
        trees.of(revision)
    except MisfitError:
        return Undoing(trouble="It does not undo cleanly on top of the bad end.")
    base = _base_for(experiments, revision)
    if not base:
        return Undoing(trouble="Undoing it on top of the bad end needs a build; give --max-builds to allow one.")
    fails = experiments.fails(Sources(last, revision, base, f"the bad end with {experiments.commit_name} undone"))
    if fails is None:
        return Undoing()
    return Undoing(passes=not fails)


def _base_for(experiments: Experiments, revision: Revision) -> Binaries | None:
    free = experiments.evidence.free_probes(experiments.plan.space.last)
    if free and not experiments.step.native:
        return free[0].base
    return experiments.build_of(revision)
