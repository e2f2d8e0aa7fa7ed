"""The trees that a recheck compares: a commit as it is, and with a commit reverted or patches applied."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from bisect_tool.engine.range import CheckPlan
from bisect_tool.errors import InputError
from bisect_tool.history.changes import native_key
from bisect_tool.history.trees import MisfitError, Patch, is_reverted, read_patch, tree_of
from bisect_tool.investigate.planner import Planner
from bisect_tool.model import Binaries, Revision
from bisect_tool.report.words import short


@dataclass(frozen=True)
class Edit:
    """What is tried on the commit. A revert or a patch that has landed already is left out, and has a note."""

    reverted: str | None = None
    patches: tuple[Patch, ...] = ()
    notes: tuple[str, ...] = ()

    @classmethod
    def of(cls, planner: Planner, revert: str | None, patch_files: Sequence[Path]) -> "Edit":
        if not revert and not patch_files:
            return cls()
        if not planner.end_commits:
            raise InputError("--revert and --patch need the sources, so they cannot go with --wheels-only")
        repository, kinds, at = planner.refs.repository, planner.setup.path_kinds(), planner.bad
        notes = []
        reverted = planner.resolve(revert) if revert else None
        if reverted and not repository.is_ancestor(reverted, at):
            raise InputError(f"--revert {short(reverted)}: {short(at)} does not have that commit; give a later --at")
        if reverted and is_reverted(repository, kinds, reverted, Revision(at)):
            notes.append(f"Nothing of {short(reverted)} that a check could notice is left in {short(at)}.")
            reverted = None

        patches = [read_patch(repository, path) for path in patch_files]
        try:
            applied = tree_of(repository, kinds, Revision(at, undo=reverted), patches).patched_with
        except MisfitError as error:
            raise InputError(f"at {short(at)}, {error}; give another --at") from error
        landed = [patch.name for patch in patches if patch.name not in applied]
        notes += [f"{name} has already landed in {short(at)}, so it was not applied." for name in landed]
        return cls(reverted, tuple(patch for patch in patches if patch.name in applied), tuple(notes))

    @property
    def changes_anything(self) -> bool:
        return bool(self.reverted or self.patches)

    def made_to(self, plain: CheckPlan, planner: Planner) -> CheckPlan:
        """Returns the edited tree, over the same binaries unless the edit changes native files."""
        revision = replace(plain.revision, undo=self.reverted, diff=b"".join(one.text for one in self.patches) or None)
        repository, kinds = planner.refs.repository, planner.setup.path_kinds()
        key = native_key(repository, kinds, tree_of(repository, kinds, revision).id)
        if key == native_key(repository, kinds, plain.revision.commit):
            source = plain.source if not plain.exact else plain.range.source(plain.base, revision)
            return replace(plain, revision=revision, source=source)
        if not plain.exact:
            raise InputError("the revert or patch changes native files, so it needs a build; drop --over")
        return _on_a_build(replace(plain, revision=revision), key)


def with_one_toolchain(trees: Sequence[CheckPlan]) -> list[CheckPlan]:
    """If one tree needs a build, all are built, so that no difference of toolchains can pass for the edit's."""
    if not any(tree.base.is_built for tree in trees):
        return list(trees)
    return [_on_a_build(tree, tree.base.key) if tree.exact and not tree.base.is_built else tree for tree in trees]


def _on_a_build(tree: CheckPlan, key: str) -> CheckPlan:
    base = Binaries.build(key, position=0)
    return replace(tree, base=base, source=tree.range.source(base, tree.revision))
