"""The searches by which a package is narrowed down, one after another and all for the same failure."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from bisect_tool.analysis.convictions import Convictions
from bisect_tool.analysis.results import Results
from bisect_tool.engine.case_search import CaseSearch
from bisect_tool.engine.engine import Engine
from bisect_tool.engine.limits import OutOfTimeError
from bisect_tool.engine.probes import ProbeSpec
from bisect_tool.errors import CannotRunError, InputError
from bisect_tool.model import BisectResult
from bisect_tool.plan.cases import PreparedCase
from bisect_tool.plan.packages.axes import Setting
from bisect_tool.plan.search_plan import SearchPlan
from bisect_tool.report.words import short

# A stage that only chooses where the next one looks. That one verifies its own ends, and convicts by itself.
STEERING_CONFIDENCE = 0.9


class Stage(NamedTuple):
    search: CaseSearch
    result: BisectResult
    # Those of its line, unless that is one of commits.
    settings: Sequence[Setting] = ()

    @property
    def edge(self) -> int | None:
        conclusion = self.search.conclusion
        return conclusion.edge if conclusion and conclusion.status == "found" else None

    @property
    def pair(self) -> tuple[Setting, Setting]:
        """Those on either side of the guilty edge."""
        assert self.edge is not None
        return self.settings[self.edge - 1], self.settings[self.edge]

    @property
    def ends_misbehave(self) -> bool:
        return self.result.status in ("good_fails", "not_reproduced")


@dataclass
class Stages:
    engine: Engine
    results: Results
    convictions: Convictions
    case: PreparedCase
    out: Path
    signature: str | None = None
    # The case keys of every stage so far.
    keys: set[str] = field(default_factory=set)

    def run(self, plan: SearchPlan, *, is_steering: bool = False) -> Stage:
        engine = self.engine.sure_to(STEERING_CONFIDENCE) if is_steering else self.engine
        search = engine.new_search(plan, self.case, self.signature)
        try:
            self._build_torch(search)
            engine.run([search])
        except OutOfTimeError:
            search.time_is_up()
        except (CannotRunError, InputError) as error:
            search.stop(error)

        self.case = search.case  # it may have found that the failure needs one thread
        self.keys |= search.keys
        search.keys |= self.keys
        if search.conclusion and search.conclusion.status == "found":
            self.signature = search.conclusion.signature
        result = self.results.of(search, self.out)
        self.convictions.add(search, result)
        return Stage(search, result)

    def along(
        self,
        settings: Sequence[Setting],
        plan_of: Callable[[Sequence[Setting]], SearchPlan],
        *,
        is_steering: bool = False,
    ) -> Stage:
        """A setting that cannot be tested is taken out, which makes one step of the two beside it."""
        while True:
            plan = plan_of(settings)
            stage = self.run(plan, is_steering=is_steering)
            blocked = []
            if stage.result.status == "range" and not stage.result.timed_out:
                tallies = stage.search.evidence().exact
                blocked = [one.position for one in tallies if one.blocked and 0 < one.position < plan.space.last]
            if not blocked:
                return stage._replace(settings=settings)
            settings = [setting for position, setting in enumerate(settings) if position not in blocked]

    def _build_torch(self, search: CaseSearch) -> None:
        """These searches build no torch by themselves, so one that has no wheel is built for their ends first."""
        plan = search.plan
        for position in (plan.space.last, 0):
            if any(base.key == plan.line.keys[position] for base in plan.wheels):
                continue
            base = plan.space.build_for(position)
            revision = plan.line.revisions[position]
            if not self.engine.can_have(base):
                raise CannotRunError(f"{short(revision.commit)} needs a build, and --max-builds allows no more")
            probe = ProbeSpec(self.case, search.key, revision, base, plan.source(base, revision))
            self.engine.probe(replace(probe, label=plan.label(position)))
