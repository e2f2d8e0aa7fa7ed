"""Where no commit of torch is to blame because its packages are: on to the package, its release and its commit."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

from bisect_tool.analysis.companion_pins import moved_pins
from bisect_tool.analysis.convictions import Convictions
from bisect_tool.analysis.differences import as_two_wheels
from bisect_tool.analysis.inconclusive import with_nothing_convicted
from bisect_tool.analysis.packages.bumps import Bumps
from bisect_tool.analysis.packages.narrowing import Narrowing, TorchIsGuilty
from bisect_tool.analysis.packages.stages import Stages
from bisect_tool.analysis.reproduction import with_held_packages
from bisect_tool.analysis.results import Results
from bisect_tool.engine.case_search import CaseSearch
from bisect_tool.engine.engine import Engine
from bisect_tool.environments.layered import LayeredEnvironments
from bisect_tool.environments.needs import Needs
from bisect_tool.errors import CannotRunError, InputError
from bisect_tool.model import BisectResult
from bisect_tool.model.events import Listener, Note
from bisect_tool.model.packages import TRITON, Package, PackageCommit, Packages
from bisect_tool.plan.commit_axis import CommitPlanner
from bisect_tool.plan.packages.axes import Setting, Torch
from bisect_tool.plan.packages.catalog import PackageCatalog
from bisect_tool.plan.packages.lines import PinnedCommits
from bisect_tool.search.problem import Probe


class _Lead(NamedTuple):
    """Two sets of packages, of which the first came with a pass and the second with a failure."""

    passing: Packages
    failing: Packages
    # Where torch is held while they move, likeliest first.
    hosts: list[Probe]
    # The commits of torch that the two sets are of.
    commits: tuple[str, str]
    # Whether the second of those is the child of the first.
    is_one_commit: bool = False


@dataclass(frozen=True)
class PackageDescent:
    planner: CommitPlanner
    engine: Engine
    environments: LayeredEnvironments
    results: Results
    convictions: Convictions
    catalog: Callable[[], PackageCatalog]
    tell: Listener

    def refine(self, search: CaseSearch, result: BisectResult) -> BisectResult:
        if result.status != "outside_source" or self.environments.setup.own_packages:
            return result
        try:
            lead = self._lead(search)
            return self._follow(lead, search, result) if lead else result
        except (CannotRunError, InputError) as error:
            return self.results.recounted(result.with_notes(f"Its packages could not be searched: {error}"), search)

    # Which packages differ.

    def _lead(self, search: CaseSearch) -> _Lead | None:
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
        commits = [search.plan.line.revisions[probe.position].commit for probe in (passing, failing)]
        hosts = [passing] if is_one_commit else [failing, passing]
        return _Lead(old, new, hosts, (commits[0], commits[1]), is_one_commit)

    def _between_the_ends_pins(self, search: CaseSearch) -> _Lead:
        """The good end passes with its own pins, and fails with the bad end's."""
        good, bad = (search.plan.line.revisions[position].commit for position in (0, -1))
        host = next(probe for probe, seen in search.replay().placed if probe.position == 0 and seen.exact)
        old, new = (self._installed(search, host, replace(search.case.needs, pins_from=end)) for end in (good, bad))
        return _Lead(old, new, [host], (good, bad))

    def _installed(self, search: CaseSearch, probe: Probe, needs: Needs) -> Packages:
        revision = search.plan.revision(probe)
        source = search.plan.source(probe.base, revision)
        packages = Packages().with_(map(Package.pinned, self.environments.pins_of(revision, source, needs)))
        return packages.with_(self._built_from_pins(needs, Torch.of_probe(search.plan, probe)))

    def _built_from_pins(self, needs: Needs, torch: Torch) -> Iterator[Package]:
        native = self.environments.native_companions
        for name in native.names(needs):
            pin = native.pin(name, needs)
            if pin and not native.wheels.for_torch(name, torch.wheel):
                yield Package(name, commit=PackageCommit(self.catalog().location(name) or "", pin))

    # The search.

    def _follow(self, lead: _Lead, search: CaseSearch, result: BisectResult) -> BisectResult:
        names = lead.failing.differing_from(lead.passing)
        if not names:
            return result
        self.tell(Note(f"No commit of torch is to blame, so the search goes on among {', '.join(names)}."))
        everything = Packages().with_(Package(name) for name in lead.passing.names | lead.failing.names)
        assert search.conclusion is not None
        signature = search.conclusion.signature
        stages = Stages(self.engine, self.results, self.convictions, search.case, result.out, signature, search.keys)

        for host in lead.hosts:
            torch = Torch.of_probe(search.plan, host)
            good, bad = (Setting(torch, packages.over(everything)) for packages in (lead.passing, lead.failing))
            request = self.planner.request
            narrowing = Narrowing(request, stages, self.catalog(), self.environments, self.tell, self._tritons(lead))
            found = narrowing.between(good, bad, [[name] for name in names])
            assert not isinstance(found, TorchIsGuilty)
            if found.status == "found":
                found = replace(found, good=result.good, bad=result.bad, via=self._via(lead, search, found))
                return with_held_packages(self.results.recounted(found, search), request, search.case.needs.packages)
            if found.status not in ("good_fails", "not_reproduced"):
                result = with_nothing_convicted(result, found, "Among its packages, none is convicted.")
                return self.results.recounted(result, search)
        return self.results.recounted(result.with_notes("Moving only the packages does not flip the check."), search)

    def _tritons(self, lead: _Lead) -> PinnedCommits:
        """A release of Triton that torch requires is of the commit that torch pins, whatever its tag says."""
        recipe = self.catalog().recipe(TRITON)
        if not recipe:
            return {}
        pins = [self.environments.companions.pin(recipe, commit) for commit in lead.commits]
        refs = [packages[TRITON].ref for packages in (lead.passing, lead.failing)]
        if pins[0] == pins[1]:
            return {}
        return {(TRITON, ref): pin for ref, pin in zip(refs, pins, strict=True) if pin}

    def _via(self, lead: _Lead, search: CaseSearch, found: BisectResult) -> str | None:
        if lead.is_one_commit:
            return lead.commits[1]
        assert found.package is not None
        bumps = Bumps(self.planner.refs.repository, self.environments.companions, self.catalog(), *lead.commits)
        return bumps.bringing(found, lead.failing[found.package.name], moved_pins(search, self.environments))
