"""Finds the fewest of a commit's files, and then hunks, that still flip the check."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from itertools import chain
from typing import TypeVar

from bisect_tool.engine.probes import ProbeSpec
from bisect_tool.explain.editors import Editor
from bisect_tool.explain.experiments import AS_IT_IS, Experiments, ProbeSources
from bisect_tool.history.diff import Hunk, join_hunks, split_hunks
from bisect_tool.history.trees import diff, shipped_paths
from bisect_tool.model import Binaries, Revision
from bisect_tool.model.explanation import GuiltyHunks
from bisect_tool.report.words import listed

T = TypeVar("T")
# The most files that a progress line lists.
MOST_FILES_IN_A_LABEL = 3


def fewest(
    items: Sequence[T], first_that_suffices: Callable[[list[list[T]]], int | None], kept: Sequence[T] = ()
) -> list[T]:
    """Returns a small subset of `items` that suffices together with `kept`, by delta debugging.

    `kept` plus all the items must be known to suffice. `first_that_suffices` is given both halves, so that it can
    try them at once, and returns the index of one.
    """
    if len(items) <= 1:
        return list(items)
    first, second = halves = items[: len(items) // 2], items[len(items) // 2 :]
    index = first_that_suffices([[*kept, *half] for half in halves])
    if index is not None:
        return fewest(halves[index], first_that_suffices, kept)
    # Some of each half is needed.
    of_first = fewest(first, first_that_suffices, [*kept, *second])
    return of_first + fewest(second, first_that_suffices, [*kept, *of_first])


class HunkNarrowing:
    def __init__(self, experiments: Experiments, editor: Editor) -> None:
        self._experiments = experiments
        self._editor = editor
        self._trees = trees = editor.trees
        step = experiments.step
        # In a search for a fix, the parent is the side that fails.
        parent, commit = experiments.passing, experiments.failing
        if not step.forward:
            parent, commit = commit, parent
        self._parent = experiments.sources(parent)
        self._unedited = editor.revisions[parent.position]
        self._new_base = commit.base

        self._hunks_by_path = {}
        for path in shipped_paths(trees.repository, trees.kinds, step.commit):
            # Diff without context lines, so that neighbouring changes become separate hunks.
            text = diff(trees.repository, self._unedited.commit, step.commit, [path], context=0)
            self._hunks_by_path[path] = split_hunks(path, text)
        self._native = {path for path in self._hunks_by_path if trees.kinds.is_native(path)}
        # The smallest set of hunks known to flip the check, so it can be reported whenever time runs out.
        self._best = self._hunks_of(self._hunks_by_path)
        self._finished = False
        self._lacked_a_build = False

    def run(self, script: Experiments | None, checks_to_come: Callable[[], Sequence[ProbeSpec]]) -> None:
        """If the model does not bear out what the script leads to, the model itself is narrowed.

        The model's check takes long, so `checks_to_come` run beside it.
        """
        if script:
            hunks = self._narrowed(script)
            self._finished = len(hunks) == len(self._best)
            if not self._finished:
                self._run_ahead(self._experiments, [hunks], checks_to_come())
                self._finished = self._flips(self._experiments, hunks)
        if not self._finished:
            self._best = self._narrowed(self._experiments)
            self._finished = True

    def _narrowed(self, experiments: Experiments) -> list[Hunk]:
        def fewest_of(items: Sequence[T], hunks_in: Callable[[list[T]], list[Hunk]], kept: Sequence[T] = ()) -> list[T]:
            return fewest(items, lambda halves: self._first_to_flip(experiments, list(map(hunks_in, halves))), kept)

        # Python files need no build, so they are narrowed first, with all the native files treated as one unit.
        groups = [[path] for path in self._hunks_by_path if path not in self._native]
        if self._native:
            groups.append(sorted(self._native))
        groups = fewest_of(groups, lambda chosen: self._hunks_of(chain(*chosen)))

        python = [path for path in chain(*groups) if path not in self._native]
        native = [path for path in chain(*groups) if path in self._native]
        native = fewest_of(native, self._hunks_of, kept=python)
        return fewest_of(self._hunks_of([*python, *native]), list)

    def _first_to_flip(self, experiments: Experiments, choices: Sequence[list[Hunk]]) -> int | None:
        self._run_ahead(experiments, choices)
        return next((index for index, hunks in enumerate(choices) if self._flips(experiments, hunks)), None)

    def _run_ahead(
        self, experiments: Experiments, choices: Sequence[list[Hunk]], beside: Sequence[ProbeSpec] = ()
    ) -> None:
        specs = [experiments.varied(edited, AS_IT_IS) for edited in map(self._edited, choices) if edited]
        if len(specs) == len(choices):
            experiments.run_ahead([*specs, *beside])

    def cause(self) -> GuiltyHunks:
        files = sorted({hunk.path for hunk in self._best})
        before = self._trees.of(self._unedited)
        after = self._trees.of(self._parent_with(self._best))
        return GuiltyHunks(
            files=tuple(files),
            patch=diff(self._trees.repository, before, after, files).decode(errors="replace"),
            hunks=len(self._best),
            hunks_in_commit=len(self._hunks_of(self._hunks_by_path)),
            minimal=self._finished and not self._lacked_a_build,
        )

    def _hunks_of(self, paths: Iterable[str]) -> list[Hunk]:
        return [hunk for path in paths for hunk in self._hunks_by_path[path]]

    def _parent_with(self, hunks: Sequence[Hunk]) -> Revision:
        return replace(self._unedited, diff=join_hunks(hunks))

    def _name_with(self, hunks: Sequence[Hunk]) -> str:
        places = []
        for path in sorted({hunk.path for hunk in hunks}):
            of_file = self._hunks_by_path[path]
            numbers = [str(number) for number, hunk in enumerate(of_file, start=1) if hunk in hunks]
            if len(numbers) == len(of_file):
                places.append(path)
            else:
                places.append(f"{path} (hunk {'+'.join(numbers)} of {len(of_file)})")
        return f"{self._parent.name} plus the commit's change to {listed(places, MOST_FILES_IN_A_LABEL)}"

    def _edited(self, hunks: list[Hunk]) -> ProbeSources | None:
        """Returns the parent with these hunks, or None if it needs a build that cannot be had."""
        base = self._base_for(hunks)
        revision = self._editor.for_a_probe(self._parent_with(hunks))
        if not base or not revision:
            return None
        return ProbeSources(self._parent.position, revision, base, self._name_with(hunks))

    def _flips(self, experiments: Experiments, hunks: list[Hunk]) -> bool:
        edited = self._edited(hunks)
        if not edited:
            self._lacked_a_build = True
            return False
        if experiments.step.forward:
            acts_as_the_commit = experiments.fails_as_the_commit_does(edited)
        else:
            acts_as_the_commit = experiments.fails(edited) is False
        if acts_as_the_commit and experiments is self._experiments:
            self._best = min(hunks, self._best, key=len)
        return acts_as_the_commit

    def _base_for(self, hunks: Sequence[Hunk]) -> Binaries | None:
        native = {hunk for hunk in hunks if hunk.path in self._native}
        if not native:
            return self._parent.base
        if len(native) == len(self._hunks_of(self._native)):
            return self._new_base
        return self._editor.build_of(self._parent_with(hunks))
