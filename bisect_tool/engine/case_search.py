"""Connects one case's search to the loop. What to probe, and when to stop, is decided in `search/`."""

from collections.abc import Callable, Collection, Sequence
from copy import copy
from dataclasses import dataclass, replace

from bisect_tool import cancellation
from bisect_tool.check.dispatch import matched_signature
from bisect_tool.engine.activity import Activity
from bisect_tool.engine.batch import Batch
from bisect_tool.engine.commit_wheel_finder import CommitWheelFinder
from bisect_tool.engine.eta import Eta
from bisect_tool.engine.marks import MarkReader, contradictions, placed
from bisect_tool.engine.prepared_case import PreparedCase
from bisect_tool.engine.probes import ProbeSpec
from bisect_tool.engine.range import Range
from bisect_tool.engine.records import Records
from bisect_tool.engine.replay import Replay
from bisect_tool.engine.set_aside import SetAside
from bisect_tool.engine.specs import ProbeSpecs
from bisect_tool.engine.tasks import Checked
from bisect_tool.engine.timeouts import OutOfPatienceError
from bisect_tool.environments.venvs.installer import InstallError
from bisect_tool.errors import CannotRunError, InputError
from bisect_tool.host.trouble import AbsentDeviceError, BadWheelError, SetUpError
from bisect_tool.model import Observation
from bisect_tool.model.events import Note, Probed, Working
from bisect_tool.model.marks import Mark
from bisect_tool.report.build_config import build_unlike_wheel
from bisect_tool.report.words import GO_ON
from bisect_tool.search import decide, goals, steadiness
from bisect_tool.search.evidence import Evidence
from bisect_tool.search.limits import OUT_OF_BUILDS
from bisect_tool.search.marks import steered
from bisect_tool.search.problem import Ask, Conclusion, Goal, Probe, State
from bisect_tool.search.viability import CannotLoad, CannotSetUp, Viability

TIME_IS_UP = f"The time limit was reached. {GO_ON}"
MAY_HANG = "The bad end is slow, and may hang. It is run again once the good end has shown how long a check takes."
INTERRUPTED = f"The run was interrupted. {GO_ON}"


@dataclass(frozen=True)
class SearchContext:
    """What a `CaseSearch` needs from its engine."""

    records: Records
    key_of: Callable[[PreparedCase], str]
    may_build: Callable[[], bool]
    # The part of the goal that the user's flags set.
    goal: Goal
    # The commits to try first.
    suspects: Collection[str]
    # Returns how many checks could run at once right now.
    room: Callable[[], int]
    activity: Activity
    marks: MarkReader


# Given the search's next step, returns whether to stop this search so that another range can be searched.
Leaves = Callable[[Ask | Conclusion], bool]


class CaseSearch:
    def __init__(
        self,
        search_range: Range,
        case: PreparedCase,
        context: SearchContext,
        batch: Batch,
        number: int,
        signature: str | None,
        leaves: Leaves,
    ) -> None:
        """`signature` identifies the failure to look for, if an earlier search has already determined it."""
        self.range = search_range
        self.case = case
        self.key = context.key_of(case)
        # The search ends with a conclusion, with an error, or by leaving for another range.
        self.conclusion: Conclusion | None = None
        self.error: Exception | None = None
        self.has_left = False
        self.timed_out = False
        # Skips that are kept out of the journal, so that a later invocation tries those probes again.
        self.unjournaled: list[Observation] = []

        self._context = context
        self._batch = batch
        self._number = number
        self._signature = signature
        self._leaves = leaves
        self._set_aside = SetAside()
        self._wheel_finder = CommitWheelFinder(self._set_aside, lambda note: batch.tell(Note(note)))
        self._eta = Eta()
        self._latest_ask = Ask([], "", 0)
        self._built_for: Probe | None = None
        self._is_retry_on_one_thread = False
        self._has_lost_patience = False
        # The `id()`s of earlier invocations' observations that are ignored, so that their probes run again.
        # None until `_retries_what_blocked` has started its one retry.
        self._retried: set[int] | None = None
        self._case_as_given = case.case
        # The marks and the suspects at the search's latest decision.
        self._marks: Sequence[Mark] = ()
        self._suspects: Sequence[int] = ()
        context.records.look_for_wheels(search_range.wheels)
        if not search_range.axis.is_the_projects_history:
            context.activity.add_line(list(search_range.positions_by_name))

    def continued_on(self, search_range: Range) -> "CaseSearch":
        """Returns a search of another range, which keeps what this search has learned about the binaries."""
        self._context.records.look_for_wheels(search_range.wheels)
        search = copy(self)
        search.range = search_range
        search.conclusion = None
        search.has_left = False
        return search

    def continued_on_one_thread(self) -> "CaseSearch":
        search = self.continued_on(self.range)
        search.case = self.case.with_settings(threads="single")
        search.key = self._context.key_of(search.case)
        search._is_retry_on_one_thread = True
        return search

    # What the search knows so far.

    def replay(self) -> Replay:
        records = self._context.records
        observations = [seen for seen in records.observations(self.key) if id(seen) not in (self._retried or ())]
        retries_builds = self._retried is not None
        return Replay(self.range, [*observations, *self.unjournaled], records, self._set_aside, retries_builds)

    @property
    def goal(self) -> Goal:
        replay = self.replay()
        case = self.case.case
        goal = replace(
            self._context.goal,
            signature=self._signature or matched_signature(case),
            measure=goals.measure_of(case, replay.at_bad_end),
            prior=self._leads(replay),
            proved_elsewhere=self._batch.proved_for_others(self.range.line, self.key),
            relevance=self._relevance(),
        )
        # When a finished run is only being replayed, marks must not send it searching again.
        if self._marks and not goal.is_answered:
            goal = steered(goal, placed(self._marks, self.range.positions_by_name), self.range.space.last)
        if self.conclusion:
            goal = replace(goal, other_kinds=self.conclusion.other_kinds)
        if self._is_retry_on_one_thread:
            return goals.on_one_thread(goal, [seen.outcome for seen in replay.observations])
        return goal

    def _leads(self, replay: Replay) -> dict[int, float]:
        """Returns the edges to try first: the user's suspects, or else those that the bad end's error points to."""
        suspects = dict.fromkeys(self.range.line.edges_of(self._context.suspects), 1.0)
        return suspects or self._context.records.mentions.weights(self.range, replay.at_bad_end)

    def _relevance(self) -> dict[int, float]:
        records = self._context.records
        by_trace = records.traces.relevance(self.range, self.key)
        relevance: dict[int, float] = {}
        for factors in (self.range.relevance, by_trace, records.build_prices(self.range).relevance):
            relevance |= {edge: relevance.get(edge, 1.0) * factor for edge, factor in factors.items()}
        return relevance

    def evidence(self) -> Evidence:
        return decide.evidence_of(self.range.space, self.goal, self._state_so_far())

    @property
    def is_taken_as_steady(self) -> bool:
        return steadiness.as_borne_out(self.goal, self._state(self.replay())).steady

    @property
    def notes(self) -> list[str]:
        of_binaries = [*self._set_aside.notes, *self._wheel_finder.notes, *self._build_comparison()]
        return [*of_binaries, *self._contradicted_marks()]

    def _contradicted_marks(self) -> list[str]:
        if not self._marks or not self.conclusion:
            return []
        return contradictions(self._marks, self.range.positions_by_name, self.conclusion)

    def _state(self, replay: Replay) -> State:
        return replace(replay.state(may_build=self._context.may_build()), built_for=self._built_for)

    def _state_so_far(self) -> State:
        return self._wheel_finder.state_with_wheels(self.range, self.goal, self._state(self.replay()))

    def _has_run(self) -> bool:
        return self._is_retry_on_one_thread or any(seen.ran for seen in self.replay().observations)

    def _build_comparison(self) -> list[str]:
        note = build_unlike_wheel([(probe.base, seen) for probe, seen in self.replay().placed])
        return [note] if note else []

    # Deciding what to probe next.

    @property
    def is_over(self) -> bool:
        return bool(self.conclusion or self.error or self.has_left)

    def next_probes(self) -> Sequence[ProbeSpec]:
        self._marks = self._context.marks.latest()
        replay = self.replay()
        goal = self.goal
        try:
            answer = self._ask(replay, goal)
        except (CannotRunError, InputError) as error:
            cancellation.raise_if_cancelled()
            self.stop(error)
            return []
        self._built_for = None
        if self._leaves(answer):
            self.has_left = True
            return []
        if isinstance(answer, Ask):
            good_end = self._good_end_to_time(replay)
            if good_end and self._has_lost_patience:
                answer = replace(answer, probes=[good_end], why="timing a check at the good end")
            if self._context.records.needs_build(answer.probes[0].base):
                self._built_for = answer.probes[0]
            self._latest_ask = answer
            state = self._wheel_finder.state_with_wheels(self.range, goal, self._state(replay))
            so_far = decide.give_up(self.range.space, goal, state, note="")
            self._suspects = so_far.suspects
            specs = ProbeSpecs(self.case, self.key, goal, replay, bool(good_end) and not self._has_lost_patience)
            if self.range.builds_each_revision:  # a build takes every core, so none is started on a guess
                return specs.for_ask(replace(answer, probes=answer.probes[:1]), state, room=1)
            return specs.for_ask(answer, state, self._context.room())
        if self._retries_what_blocked(answer):
            return self.next_probes()
        self._conclude(answer)
        return []

    def _good_end_to_time(self, replay: Replay) -> Probe | None:
        """Returns a probe that would show how long a check should take, if nothing has yet and it needs no build."""
        space = self.range.space
        if replay.observations or self.case.spec.timeout or space.walk_back or space.one_build_at_a_time:
            return None
        return next(iter(self.evidence().free_probes(0)), None)

    def _ask(self, replay: Replay, goal: Goal) -> Ask | Conclusion:
        space = self.range.space
        state = self._state(replay)
        viability = Viability(space, goal, state, replay.set_up_record(has_run=self._has_run()))
        answer = viability.review(self._wheel_finder.ask(self.range, goal, state))
        if isinstance(answer, Ask) and self._would_build_too_many(answer.probes[0], replay):
            return decide.give_up(space, goal, state, OUT_OF_BUILDS)
        if isinstance(answer, CannotSetUp):
            raise self._set_aside.first_error
        if isinstance(answer, CannotLoad):
            raise CannotRunError(f"the check cannot run ({answer.outcome.words}): {answer.outcome.remedy}")
        return answer

    def _would_build_too_many(self, probe: Probe, replay: Replay) -> bool:
        if not self.range.builds_each_revision or self._context.may_build():
            return False
        built = {(one.position, one.purpose.undone) for one, _ in replay.placed}
        return (probe.position, probe.purpose.undone) not in built

    def _retries_what_blocked(self, conclusion: Conclusion) -> bool:
        """Returns whether to retry earlier invocations' failed builds and untestable probes. This happens only once.

        A compiler killed for lack of memory, or a network outage, must not make a commit untestable for good.
        """
        if conclusion.status == "found" or self._retried is not None or self._context.goal.is_answered:
            return False
        evidence = self.evidence()
        earlier = self._context.records.earlier_observations(self.key)
        troubles = [seen for seen in earlier if seen.outcome.verdict != "pass"]
        self._retried = {id(seen) for seen in troubles if not evidence.is_the_failure(seen.outcome)}
        return True

    def _conclude(self, conclusion: Conclusion) -> None:
        cancellation.raise_if_cancelled()  # Ctrl-C also kills git, so the conclusion may rest on bad output
        for cause in conclusion.all_causes:
            self._batch.add_guilty(self.range.step(cause.edge or 0).commit, self.key)
        self.conclusion = conclusion
        # In a batch, results are written only after every search has ended, so `status` needs the answer from here.
        self._publish([cause.edge or 0 for cause in conclusion.all_causes] or conclusion.suspects)

    # Methods that the loop calls.

    def is_worth_building(self, probe: ProbeSpec, beside: ProbeSpec) -> bool:
        """Returns whether known binaries lie between the two probes. If not, a second build tells little more."""
        positions = self.range.line.positions
        low, high = sorted([positions[probe.revision_id], positions[beside.revision_id]])
        return any(low < base.position < high for base in self._state(self.replay()).bases)

    def announce(self, doing: str) -> Working:
        ask = self._latest_ask
        replay = self.replay()
        seconds: float | None = self._eta.seconds_left(ask, replay.costs, steady=self._context.goal.steady)
        if not replay.observations:
            seconds = None  # until a check has run, the costs are only guesses
        self._publish(self._suspects, ask.commits_left, seconds)
        label = self._batch.label(self._number)
        return Working(f"{label}{ask.why}: {doing}", ask.commits_left, self.range.axis.unit, seconds)

    def _publish(self, suspects: Sequence[int], left: int | None = None, seconds_left: float | None = None) -> None:
        commits = [self.range.step(edge).commit for edge in suspects]
        self._context.activity.searching(self._case_as_given, commits, left, seconds_left)

    def observed(self, observation: Observation) -> None:
        if "build_config" in observation.torch:
            for note in self._build_comparison():
                self._batch.tell_of_an_unlike_build(note)

    def could_not_check(self, probe: ProbeSpec, error: Exception) -> None:
        if isinstance(error, OutOfPatienceError):
            self._has_lost_patience = True
            self._batch.tell(Note(MAY_HANG))
        elif not probe.base.is_of_one_commit and not self._costs_only_these_binaries(error):
            self.stop(error)
        elif self.range.space.prebuilt:
            # On a prebuilt range the binaries are a position of the line, so they cannot be set aside.
            skipped = self._context.records.observation(probe, Checked.not_run(str(error)))
            self.unjournaled.append(skipped)
            self._batch.tell(Probed(skipped))
        else:
            self._batch.tell(Note(self._set_aside.add(probe.base, probe.revision.commit, error)))

    def _costs_only_these_binaries(self, error: Exception) -> bool:
        is_of_the_binaries = isinstance(error, BadWheelError | SetUpError | AbsentDeviceError)
        if is_of_the_binaries and not self.range.space.prebuilt:
            return True
        # Until some check has run, the error could just as well come from the case or the machine.
        return self._has_run() and (is_of_the_binaries or isinstance(error, InstallError))

    def stop(self, error: Exception) -> None:
        self.error = error
        self._publish([])

    def time_is_up(self) -> None:
        note = INTERRUPTED
        if not cancellation.is_cancelled():
            note = TIME_IS_UP
            self.next_probes()  # the last probe to finish may have concluded the search
        if not self.is_over:
            self.conclusion = decide.give_up(self.range.space, self.goal, self._state_so_far(), note)
            self.timed_out = True
