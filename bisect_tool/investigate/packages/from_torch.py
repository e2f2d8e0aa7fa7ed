"""Finds the guilty package, release and commit, when the cause lies in torch's dependencies and not in its sources."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

from bisect_tool.cancellation import CancelledError
from bisect_tool.environments.needs import Needs
from bisect_tool.environments.venvs.layered import LayeredEnvironments
from bisect_tool.errors import CannotRunError, InputError
from bisect_tool.investigate.inconclusive import with_nothing_convicted
from bisect_tool.investigate.investigation import Investigation
from bisect_tool.investigate.packages.axes import PackageSetting, Torch
from bisect_tool.investigate.packages.bumps import Bumps
from bisect_tool.investigate.packages.companion_pins import moved_pins, with_the_good_ends_own_pins
from bisect_tool.investigate.packages.differences import as_two_wheels, with_what_differs
from bisect_tool.investigate.packages.lines import PinnedCommits
from bisect_tool.investigate.packages.narrowing import PackageNarrowing, TorchIsGuilty
from bisect_tool.investigate.packages.stages import PackageStages
from bisect_tool.investigate.reproduction import with_held_packages
from bisect_tool.investigate.search_result import Answer, SearchResult
from bisect_tool.model import BisectResult
from bisect_tool.model.packages import TRITON, Package, PackageCommit, Packages
from bisect_tool.search.problem import Probe


class _PackageDifference(NamedTuple):
    """The packages that were installed in a passing check and in a failing one."""

    passing: Packages
    failing: Packages
    # The probes whose torch can be held fixed while the packages change, likeliest first.
    hosts: list[Probe]
    # The torch commits that the two sets belong to.
    commits: tuple[str, str]
    # Whether the second commit is the child of the first.
    is_one_commit: bool = False


def into_packages(investigation: Investigation, answer: Answer) -> Answer:
    venvs = investigation.venvs
    if not investigation.commits:
        return answer
    is_outside_torch = answer.result.status == "outside_source"
    if is_outside_torch and venvs:
        answer = with_what_differs(venvs, answer)
    elif answer.result.status == "good_fails":
        answer, is_outside_torch = with_the_good_ends_own_pins(investigation, answer)
    if not is_outside_torch or not venvs or venvs.setup.own_packages:
        return answer
    try:
        return _PackageDescent(investigation, venvs).search(answer)
    except (CannotRunError, InputError) as error:
        return answer.with_notes(f"Its packages could not be searched: {error}")
    except CancelledError:
        return answer


@dataclass(frozen=True)
class _PackageDescent:
    investigation: Investigation
    environments: LayeredEnvironments

    # Which packages differ.

    def _difference(self, search: SearchResult) -> _PackageDifference | None:
        assert search.conclusion is not None
        if search.conclusion.status == "good_fails":
            return self._between_the_ends_pins(search)

        passing, failing = search.conclusion.pairs[0]
        is_one_commit = passing.base.toolchain == failing.base.toolchain
        if not is_one_commit:
            passing, failing = as_two_wheels(search, passing, failing)
        if passing.purpose.undone or failing.purpose.undone:
            return None
        old, new = (self._installed(search, probe, search.case.needs) for probe in (passing, failing))
        commits = [search.range.line.revisions[probe.position].commit for probe in (passing, failing)]
        hosts = [passing] if is_one_commit else [failing, passing]
        return _PackageDifference(old, new, hosts, (commits[0], commits[1]), is_one_commit)

    def _between_the_ends_pins(self, search: SearchResult) -> _PackageDifference:
        """Returns the difference for a good end that passes with its own pins and fails with the bad end's."""
        good, bad = (search.range.line.revisions[position].commit for position in (0, -1))
        host = next(probe for probe, seen in search.replay.placed if probe.position == 0 and seen.exact)
        old, new = (self._installed(search, host, replace(search.case.needs, pins_from=end)) for end in (good, bad))
        return _PackageDifference(old, new, [host], (good, bad))

    def _installed(self, search: SearchResult, probe: Probe, needs: Needs) -> Packages:
        revision = search.range.revision(probe)
        source = search.range.source(probe.base, revision)
        packages = Packages().with_(map(Package.pinned, self.environments.pins_of(revision, source, needs)))
        return packages.with_(self._built_from_pins(needs, Torch.of_probe(search.range, probe)))

    def _built_from_pins(self, needs: Needs, torch: Torch) -> Iterator[Package]:
        native = self.environments.native_companions
        for name in native.names(needs):
            pin = native.pin(name, needs)
            if pin and not native.wheels.for_torch(name, torch.wheel):
                yield Package(name, commit=PackageCommit(self.investigation.catalog().location(name) or "", pin))

    # The search.

    def search(self, answer: Answer) -> Answer:
        search, investigation = answer.search, self.investigation
        difference = self._difference(search)
        names = difference.failing.differing_from(difference.passing) if difference else []
        if not difference or not names:
            return answer
        investigation.tell(f"No commit of torch is to blame, so the search goes on among {', '.join(names)}.")
        everything = Packages().with_(Package(name) for name in difference.passing.names | difference.failing.names)
        assert search.conclusion is not None
        stages = PackageStages(investigation, search.case, search.conclusion.signature)

        for host in difference.hosts:
            torch = Torch.of_probe(search.range, host)
            good, bad = (
                PackageSetting(torch, packages.over(everything))
                for packages in (difference.passing, difference.failing)
            )
            narrowing = PackageNarrowing(stages, self.environments, self._tritons(difference))
            found = narrowing.between(good, bad, [[name] for name in names])
            assert not isinstance(found, TorchIsGuilty)
            if found.result.status == "found":
                via = self._via(difference, search, found.result)
                result = replace(found.result, good=answer.result.good, bad=answer.result.bad, via=via)
                return found.saying(with_held_packages(result, investigation.request, search.case.needs.packages))
            if not found.ends_misbehave:
                return with_nothing_convicted(answer, found, "Among its packages, none is convicted.")
        return answer.with_notes("Moving only the packages does not flip the check.")

    def _tritons(self, difference: _PackageDifference) -> PinnedCommits:
        """Maps each side's Triton release to the commit that torch pins, which may differ from the release's tag."""
        recipe = self.investigation.catalog().recipe(TRITON)
        if not recipe:
            return {}
        pins = [self.environments.companions.pin(recipe, commit) for commit in difference.commits]
        refs = [packages[TRITON].ref for packages in (difference.passing, difference.failing)]
        if pins[0] == pins[1]:
            return {}
        return {(TRITON, ref): pin for ref, pin in zip(refs, pins, strict=True) if pin}

    def _via(self, difference: _PackageDifference, search: SearchResult, found: BisectResult) -> str | None:
        if difference.is_one_commit:
            return difference.commits[1]
        assert found.package is not None
        bumps = Bumps(
            self.investigation.planner.refs.repository,
            self.environments.companions,
            self.investigation.catalog(),
            *difference.commits,
        )
        return bumps.bringing(found, difference.failing[found.package.name], moved_pins(search, self.environments))
