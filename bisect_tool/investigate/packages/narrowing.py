"""Narrows two sets of packages down to the guilty package, then to its release, and then to its commit."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from bisect_tool.environments.venvs.layered import LayeredEnvironments
from bisect_tool.errors import CannotRunError, InputError
from bisect_tool.investigate.inconclusive import MOST_NAMED, with_nothing_convicted
from bisect_tool.investigate.packages.axes import PackageSetting, ReleaseAxis, SetAxis
from bisect_tool.investigate.packages.catalog import PackageCatalog
from bisect_tool.investigate.packages.lines import PinnedCommits, commit_line, commits_of, on_the_way, release_line
from bisect_tool.investigate.packages.stages import PackageStage, PackageStages
from bisect_tool.investigate.search_result import Answer
from bisect_tool.model import End
from bisect_tool.model.packages import Package, Packages
from bisect_tool.model.result import GuiltyPackage
from bisect_tool.report.words import count


class TorchIsGuilty(NamedTuple):
    """Says that the cause comes with torch. The main search takes over, with `packages` held fixed."""

    packages: Packages
    notes: tuple[str, ...]


@dataclass
class PackageNarrowing:
    stages: PackageStages
    environments: LayeredEnvironments
    pinned_commits: PinnedCommits = field(default_factory=dict)

    @property
    def catalog(self) -> PackageCatalog:
        return self.stages.investigation.catalog()

    @property
    def _torch(self) -> str:
        return self.environments.setup.package

    def between(
        self, good: PackageSetting, bad: PackageSetting, groups: Sequence[Sequence[str]]
    ) -> Answer | TorchIsGuilty:
        """Finds the cause. `groups` are the names of the packages that differ, in the order in which they move."""
        if len(groups) == 1:
            return self._of_group(good, bad, groups[0])

        order = [name for group in groups for name in group]
        self.stages.investigation.tell(
            f"{count(len(order), 'package')} differ, and move in {count(len(groups), 'step')}."
        )
        for is_steering in (True, False):
            stage = self._along_sets(on_the_way(good, bad, groups, self._torch), is_steering=is_steering)
            if not stage.edge:
                return stage.answer
            answer = self._of_group(*stage.pair, sorted(self._moved(stage, stage.edge), key=order.index))
            # If the step's ends misbehave, flakiness led to the wrong step, so search again at full confidence.
            if isinstance(answer, TorchIsGuilty) or not answer.ends_misbehave:
                break

        conclusion = stage.answer.search.conclusion
        assert conclusion is not None
        others = [cause.edge for cause in conclusion.all_causes if cause.edge not in (None, stage.edge)]
        notes = [f"Moving {' and '.join(self._moved(stage, edge or 0))} is a cause too, on its own." for edge in others]
        if isinstance(answer, TorchIsGuilty):
            return answer._replace(notes=(*answer.notes, *notes))
        return answer.with_notes(*notes)

    def _along_sets(self, settings: Sequence[PackageSetting], *, is_steering: bool = False) -> PackageStage:
        return self.stages.along(settings, lambda kept: SetAxis(kept, self._torch).plan(), is_steering=is_steering)

    def _moved(self, stage: PackageStage, edge: int) -> list[str]:
        return SetAxis(stage.settings, self._torch).moved(edge)

    def _of_group(self, before: PackageSetting, after: PackageSetting, group: Sequence[str]) -> Answer | TorchIsGuilty:
        """Narrows down a guilty group, starting with its last package, which is the one that requires the others."""
        if self._torch not in group:
            return self._of_package(group[-1], before, after)
        others = [name for name in group if name != self._torch]
        notes = [f"{', '.join(others)} must move with {self._torch}, and stayed at the bad end's."] if others else []
        return TorchIsGuilty(after.packages, tuple(notes))

    # Releases.

    def _of_package(
        self, name: str, before: PackageSetting, after: PackageSetting, led_here: Sequence[str] = ()
    ) -> Answer:
        """Searches one package's releases or commits. `led_here` are the packages whose requirements made it move."""
        # If an end is a commit, skip the releases. The search of commits verifies its own ends.
        if any(setting.packages[name].commit for setting in (before, after)):
            return self._as_commits_tell(self._along_commits(name, before, after), name, before, after)

        settings = release_line(self.catalog, name, before, after)
        if len(settings) > 2:
            self.stages.investigation.tell(f"The search goes through {count(len(settings) - 1, 'release')} of {name}.")
        stage = self.stages.along(settings, lambda kept: ReleaseAxis(kept, name).plan())
        if not stage.edge:
            return _of_repository(stage.answer, name)
        return self._unless_a_requirement(self._guilty_release(stage, name), name, *stage.pair, led_here)

    def _guilty_release(self, stage: PackageStage, name: str) -> Answer:
        before, after = (setting.packages[name] for setting in stage.pair)
        package = GuiltyPackage(name, before.ref, after.ref)
        answer = stage.answer.saying(replace(stage.answer.result, repo=name, package=package))
        untested = self.catalog.between(before, after)
        if not untested:
            return answer
        reasons = [f"{one.version} ({'yanked' if one.is_yanked else 'cannot be tested here'})" for one in untested]
        return answer.with_notes(f"These releases lie in between, and were skipped: {', '.join(reasons[:MOST_NAMED])}.")

    # What a release requires.

    def _installed(self, setting: PackageSetting) -> Packages:
        pins = self.environments.pins_of(setting.revision, setting.torch.source, self.stages.case.needs)
        return Packages().with_(map(Package.pinned, pins))

    def _unless_a_requirement(
        self, answer: Answer, name: str, before: PackageSetting, after: PackageSetting, led_here: Sequence[str]
    ) -> Answer:
        old, new = self._installed(before), self._installed(after)
        others = [other for other in new.differing_from(old) if other != name]
        if not others:
            return self._on_to_the_commit(answer, name, before, after)

        self.stages.investigation.tell(f"{', '.join(others)} moved with {name}, so each is tried apart.")
        stage = self._apart(name, others, (before, after), (old, new))
        answer = answer.saying(replace(answer.result, timed_out=stage.answer.result.timed_out))
        guilty = self._moved(stage, stage.edge) if stage.edge else []
        if guilty == [name]:
            answer = answer.with_notes(f"What it requires moved too ({', '.join(others)}), but is not the cause.")
            return self._on_to_the_commit(answer, name, *stage.pair)
        if len(guilty) == 1 and guilty[0] not in led_here:
            note = f"The cause is {guilty[0]} and not {name}, but it had to move for {name} {after.packages[name].ref}."
            return self._of_package(guilty[0], *stage.pair, [*led_here, name]).with_first_note(note)

        answer = answer.with_notes(f"{', '.join(others)} moved with it and was not told apart, so may be the cause.")
        return self._on_to_the_commit(answer, name, before, after)

    def _apart(
        self,
        name: str,
        others: list[str],
        ends: tuple[PackageSetting, PackageSetting],
        installed: tuple[Packages, Packages],
    ) -> PackageStage:
        """Moves each package by itself: the requirements before `name` or, if that singles out none, after it."""
        old, new = installed
        everything = Packages().with_(Package(one) for one in old.names | new.names)
        start = ends[0]._replace(packages=old.over(everything).with_(_at_commits(ends[0])))
        finish = ends[1]._replace(packages=new.over(everything).with_(_at_commits(ends[1])))
        for order in ([*others, name], [name, *others]):
            inside = on_the_way(start, finish, [[one] for one in order], self._torch)
            stage = self._along_sets(inside)
            if stage.edge and len(self._moved(stage, stage.edge)) == 1:
                break
        return stage

    # Commits.

    def _on_to_the_commit(self, answer: Answer, name: str, before: PackageSetting, after: PackageSetting) -> Answer:
        if (
            self.stages.investigation.request.wheels_only
            or not before.packages[name].ref
            or not after.packages[name].ref
        ):
            return answer
        advice = f"To go on to the commit, give a clone of {name} with --repo {name}=PATH"
        if not self.catalog.location(name):
            return answer.with_notes(f"{advice}.")
        try:
            stage = self._along_commits(name, before, after)
        except (InputError, CannotRunError) as error:
            return answer.with_notes(f"{advice} ({error}).")
        if stage.edge:
            found = self._as_commits_tell(stage, name, before, after)
            notes = dict.fromkeys([*answer.result.notes, *found.result.notes])
            return found.saying(replace(found.result, notes=tuple(notes)))

        headline = f"No commit of {name} is convicted."
        if stage.answer.ends_misbehave:
            headline = "The commits of those releases do not behave as the releases do, so none is named."
        return with_nothing_convicted(answer, stage.answer, headline)

    def _along_commits(self, name: str, before: PackageSetting, after: PackageSetting) -> PackageStage:
        """Searches the package's commits. Raises `InputError` if there is no history to search."""
        ends = commits_of(self.catalog, name, before, after, self.pinned_commits)
        search_range = commit_line(self.catalog, name, after, ends)
        self.stages.investigation.tell(
            f"The search goes on through {count(search_range.space.last, 'commit')} of {name}."
        )
        stage = self.stages.run(search_range)
        # Older commits may refuse to run with what the newer release requires.
        if not stage.edge and not stage.answer.result.timed_out and self._installed_differs(name, before, after):
            again = self.stages.run(commit_line(self.catalog, name, before, ends))
            return again if again.edge else stage
        return stage

    def _installed_differs(self, name: str, before: PackageSetting, after: PackageSetting) -> bool:
        try:
            return bool(set(self._installed(after).differing_from(self._installed(before))) - {name})
        except CannotRunError:
            return False

    def _as_commits_tell(self, stage: PackageStage, name: str, before: PackageSetting, after: PackageSetting) -> Answer:
        old, new = before.packages[name], after.packages[name]
        answer = _of_repository(stage.answer, name)
        search = answer.search
        if not stage.edge or not search.conclusion:
            return answer
        good, bad = (search.range.end(position).commit for position in (0, search.range.space.last))
        package = GuiltyPackage(name, old.ref, new.ref)
        result = replace(answer.result, package=package, good=End(good, old.version), bad=End(bad, new.version))
        return answer.saying(result)


def _of_repository(answer: Answer, name: str) -> Answer:
    return answer.saying(replace(answer.result, repo=name))


def _at_commits(setting: PackageSetting) -> list[Package]:
    """Returns the packages that are at a commit, which a list of installed versions does not show."""
    return [replace(one, brings_requirements=False) for one in setting.packages.chosen if one.commit]
