"""The steps of an explanation, most useful first, within its time limit."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, replace

from bisect_tool.analysis.convictions import Convictions
from bisect_tool.analysis.explain import judge, stage, switches
from bisect_tool.analysis.explain.editors import editor_for
from bisect_tool.analysis.explain.experiments import Experiments
from bisect_tool.analysis.explain.follow_up import follow_up
from bisect_tool.analysis.explain.narrow import Narrowing
from bisect_tool.analysis.explain.reproducer import NoReproducerError, Reproducing, can_be_shrunk
from bisect_tool.analysis.explain.summary import sentences
from bisect_tool.analysis.explain.undo import undo
from bisect_tool.analysis.results import Results
from bisect_tool.engine.case_search import CaseSearch
from bisect_tool.engine.engine import Engine
from bisect_tool.engine.limits import Limits, OutOfTimeError
from bisect_tool.environments.factory import EnvironmentFactory
from bisect_tool.errors import CannotRunError
from bisect_tool.model import BisectResult
from bisect_tool.model.events import Listener, Note
from bisect_tool.model.explanation import Explanation, Undoing, Workaround
from bisect_tool.plan.commit_axis import CommitPlanner
from bisect_tool.plan.planner import Planner


@dataclass(frozen=True)
class Explainer:
    engine: Engine
    planner: Planner
    environments: EnvironmentFactory
    results: Results
    convictions: Convictions
    tell: Listener

    def refine(self, search: CaseSearch, result: BisectResult) -> BisectResult:
        if not result.commit:
            return result
        why = Explanation(result.undoing, margins=judge.margins_of(result))
        try:
            for so_far in self._steps(self.convictions.search_of(result) or search, result, why):
                why = so_far
        except OutOfTimeError:
            why = replace(why, complete=False)
        except CannotRunError as error:
            result = result.with_notes(f"The explanation stopped early: {error}")

        if search.goal.measure.is_figure:
            why = replace(why, judgement="slower")
        else:
            why = replace(why, judgement=judge.judgement(result.passing, result.failure, why.patch, why.seeds))
        why = replace(why, summary=sentences(why))
        return self.results.recounted(replace(result, explanation=why, undoing=why.undoing), search)

    def _limits(self) -> Limits:
        """It builds only within an explicit --max-builds."""
        limits = self.engine.limits
        deadline = time.monotonic() + self.planner.request.explain_time
        return Limits(min(limits.deadline, deadline), limits.max_builds or 0)

    def _steps(self, search: CaseSearch, result: BisectResult, why: Explanation) -> Iterator[Explanation]:
        """The explanation after each finding, so that whatever stops it leaves what was found."""
        engine = self.engine.within(self._limits())
        experiments = Experiments(engine, search)
        why = self._with_reproducer(experiments, result, why)
        yield why
        for so_far in self._edits(experiments, engine, why):
            why = so_far
            yield why

        self.tell(Note("Looking for the stage that fails."))
        location = stage.locate(experiments, result.failure)
        if isinstance(location, stage.Hidden):
            why = replace(why, location_trouble=location.reason)
        else:
            why = replace(why, location=location)
        yield why

        is_the_projects_own = not result.pinned and not experiments.failing.purpose.undone
        if is_the_projects_own and experiments.step.forward and isinstance(self.planner, CommitPlanner):
            self.tell(Note("Looking at the tip of the default branch, and for a fix if it passes there."))
            why = replace(why, tip=follow_up(engine, self.planner, search))
            yield why

        self.tell(Note("Trying other seeds and workarounds."))
        yield from self._variations(experiments, result, why)

    def _with_reproducer(self, experiments: Experiments, result: BisectResult, why: Explanation) -> Explanation:
        if not result.failure or not can_be_shrunk(experiments.case, result.failure):
            return why
        self.tell(Note("Shrinking the model to a short script."))
        reproducing = Reproducing(experiments, result.failure, self.planner.request.explain_time)
        try:
            return replace(why, reproducer=reproducing.run())
        except NoReproducerError as error:
            return replace(why, reproducer_trouble=str(error))

    def _edits(self, experiments: Experiments, engine: Engine, why: Explanation) -> Iterator[Explanation]:
        """The steps that edit the commit's sources. All others run on the convicting pair as it is."""
        if experiments.failing.purpose.undone:
            trouble = "An earlier bug hides this commit's effect, so it was studied with that bug undone, and whole."
            yield replace(why, undoing=Undoing(trouble=trouble))
            return
        editor = editor_for(experiments.plan, experiments.edge, engine, self.environments)
        if not editor:
            trouble = (
                f"It is neither undone nor narrowed, since a build takes whole commits of {experiments.step.repo}."
            )
            yield replace(why, undoing=Undoing(trouble=trouble))
            return
        if experiments.step.forward:
            why = replace(why, undoing=undo(experiments, editor, why.undoing))
            yield why

        self.tell(Note("Narrowing the commit to the fewest files and hunks."))
        narrowing = Narrowing(experiments, editor)
        try:
            narrowing.run()
        except (OutOfTimeError, CannotRunError):
            yield replace(why, cause=narrowing.cause())
            raise
        yield replace(why, cause=narrowing.cause())

    def _variations(self, experiments: Experiments, result: BisectResult, why: Explanation) -> Iterator[Explanation]:
        for side, margin in judge.margins_over_seeds(experiments, result.failure):
            why = replace(why, seeds={**why.seeds, side: (*why.seeds.get(side, ()), margin)})
            yield why

        project = self.planner.project
        if not project.package or experiments.measure.is_figure:
            return
        for tried in switches.try_each(experiments, project.switches, why.location, result.failure):
            if isinstance(tried, Workaround):
                why = replace(why, workarounds=(*why.workarounds, tried))
            else:
                why = replace(why, untried=(*why.untried, tried))
            yield why
