"""The search's values as the first release had them, and its two functions over those."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from bisect_tool.legacy.old_model import Base
from bisect_tool.model import Outcome
from bisect_tool.model.measure import LATENCY, METRIC, VERDICT, Worse
from bisect_tool.model.purpose import Purpose
from bisect_tool.search import decide, problem
from bisect_tool.search.problem import Ask, Conclusion, Costs

__all__ = ["Ask", "Conclusion", "Costs", "Goal", "Probe", "Sighting", "State", "Terrain", "ask", "give_up"]


@dataclass
class Terrain:
    keys: Sequence[str]
    python: Sequence[bool]
    native: Sequence[bool]
    overlays: bool = True
    wheels_only: bool = False
    one_build_at_a_time: bool = False
    seeks_fix: bool = False
    walk_back: Sequence[int] = ()
    same_lines: Callable[[int], Sequence[int]] = lambda edge: ()
    can_undo: Callable[[int], bool] = lambda edge: False
    brackets: Callable[[Base, Base], bool] = lambda older, newer: False

    def new(self) -> problem.SearchSpace:
        values = dict(vars(self))
        values["prebuilt"] = values.pop("wheels_only")
        values["brackets"] = lambda older, newer: self.brackets(Base.of(older), Base.of(newer))
        return problem.SearchSpace(**values)

    def build_for(self, position: int) -> Base:
        return Base.of(self.new().build_for(position))

    def __getattr__(self, name: str) -> Any:
        if name not in ("last", "python_edges", "native_edges", "positions_by_key"):
            raise AttributeError(name)
        return getattr(self.new(), name)


@dataclass(frozen=True)
class Goal:
    confidence: float = 0.99
    exact_only: bool = False
    any_failure: bool = False
    signature: str | None = None
    timing: bool = False
    higher_is_worse: bool | None = None
    tries_at_bad_end: int = 17
    leads: tuple[int, ...] = ()

    def new(self) -> problem.Goal:
        measure = VERDICT
        if self.timing:
            measure = _TIMINGS[self.higher_is_worse]
        prior = dict.fromkeys(self.leads, 1.0)
        return problem.Goal(
            self.confidence, self.exact_only, self.any_failure, self.signature, measure, self.tries_at_bad_end, prior
        )


_TIMINGS = {None: METRIC, True: LATENCY, False: replace(METRIC, worse=Worse.LOWER)}


@dataclass(frozen=True)
class Probe:
    position: int
    base: Base
    aside: str = ""

    @classmethod
    def of(cls, probe: problem.Probe) -> "Probe":
        return cls(probe.position, Base.of(probe.base), probe.purpose.stored)

    def new(self) -> problem.Probe:
        return problem.Probe(self.position, self.base.new(), Purpose.from_stored(self.aside))


@dataclass(frozen=True)
class Sighting:
    probe: Probe
    outcome: Outcome
    dependencies: str = ""
    log_odds: float | None = None

    def new(self) -> problem.ProbeResult:
        return problem.ProbeResult(self.probe.new(), self.outcome, self.dependencies, self.log_odds)


@dataclass(frozen=True)
class State:
    bases: Sequence[Base]
    ready: frozenset[str]
    sightings: Sequence[Sighting]
    unbuildable: frozenset[str] = frozenset()
    pending: frozenset[Probe] = frozenset()
    costs: Costs = field(default_factory=Costs)
    may_build: bool = True

    def new(self) -> problem.State:
        bases = [base.new() for base in self.bases]
        results = [sighting.new() for sighting in self.sightings]
        return problem.State(bases, self.ready, results, self.unbuildable, self.costs, self.may_build)


def ask(terrain: Terrain, goal: Goal, state: State) -> Ask | Conclusion:
    answer = decide.ask(terrain.new(), goal.new(), state.new())
    if isinstance(answer, Conclusion):
        return _old_conclusion(answer)
    probes: Any = [probe for probe in map(Probe.of, answer.probes) if probe not in state.pending]
    return replace(answer, probes=probes, pairs=_old_pairs(answer))


def give_up(terrain: Terrain, goal: Goal, state: State, note: str) -> Conclusion:
    return _old_conclusion(decide.give_up(terrain.new(), goal.new(), state.new(), note))


def _old_pairs(answer: Ask | Conclusion) -> Any:
    return tuple((Probe.of(before), Probe.of(after)) for before, after in answer.pairs)


def _old_conclusion(conclusion: Conclusion) -> Conclusion:
    change: Any = asdict(conclusion.change) if conclusion.change else None
    return replace(conclusion, pairs=_old_pairs(conclusion), change=change)
