"""Screens a metric against recent nights, for a step and for a slow drift, and confirms either by timing in turn."""

import statistics
from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import pairwise

from bisect_tool.model import Case, Outcome
from bisect_tool.search.worsening import Yardstick
from bisect_tool.watch.finding import Again, Finding
from bisect_tool.watch.state import Episode, Night, Track, day_of

# A step is judged against the median of a week, or of the last three nights if that is better.
WEEK = 7
FEW = 3
# A drift is judged between the last few nights and the first few of so many.
NIGHTS_OF_A_DRIFT = 60
# A value is screened if it is so many standard deviations worse than usual. A false alarm costs at most five checks.
DEVIATIONS = 3
# For normal noise, the standard deviation is this times the median difference of two values.
_DEVIATION_PER_DIFFERENCE = 1.05
# The pairs of checks, in turn on the two nightlies, that confirm a change before a search begins.
PAIRS = 3


class Screening:
    def __init__(self, case: Case, track: Track, nightly: str, outcomes: Mapping[str, Sequence[Outcome]]) -> None:
        self._track = track
        self._nightly = nightly
        self._outcomes = outcomes
        self._yardstick = Yardstick.of(case, outcomes[nightly])
        self._values = self._values_on(nightly)
        self._value = statistics.median(self._values)
        self._worse_since = [episode for episode in track.active if episode.kind is None]

    def decide(self) -> Again | Finding:
        if self._yardstick.is_count and len(set(self._values)) > 1:
            return Finding(
                "flaky", f"It counted {' and '.join(f'{value:g}' for value in self._values)} on one nightly."
            )
        if self._worse_since and self._has_recovered(self._values[0]):
            return self._if_it_is_mended()
        if better := self._step() or self._drift():
            return self._if_it_is_confirmed(better)
        return self._unchanged()

    def _values_on(self, nightly: str) -> list[float]:
        return [outcome.figure for outcome in self._outcomes.get(nightly, ()) if outcome.figure is not None]

    def _unchanged(self) -> Finding:
        if self._worse_since:
            return Finding("failing", self._worse_since[-1].words, self._value)
        return Finding("passing", figure=self._value)

    # A return to the earlier level.

    def _is_back(self, value: float) -> bool:
        """Whether every slowdown is gone: less than half of the smallest is left, and of a count nothing."""
        smallest = min(self._yardstick.worsening(*_levels(episode)) for episode in self._worse_since)
        at_first, _ = _levels(self._worse_since[0])
        return self._yardstick.worsening(at_first, value) <= (0 if self._yardstick.is_count else smallest / 2)

    def _has_recovered(self, value: float) -> bool:
        """Whether the metric is back or, after several slowdowns, clearly better than the last one left it."""
        _, now = _levels(self._worse_since[-1])
        is_better = self._yardstick.worsening(value, now) > self._limit
        return self._is_back(value) or (len(self._worse_since) > 1 and is_better)

    def _if_it_is_mended(self) -> Again | Finding:
        if len(self._values) < PAIRS:
            return Again(self._nightly)
        if self._is_back(self._value):
            return Finding("fixed", figure=self._value, mended=tuple(self._worse_since), is_a_new_level=True)
        if not self._has_recovered(self._value):
            return self._unchanged()
        fitting = tuple(filter(self._is_the_size_of_the_recovery, self._worse_since))
        mended = fitting if len(fitting) == 1 else ()
        note = "It has recovered in part." if mended else "It has recovered in part, by the size of no one regression."
        return Finding("failing", note, self._value, mended=mended, is_a_new_level=True, is_partly_mended=True)

    def _is_the_size_of_the_recovery(self, episode: Episode) -> bool:
        """A slowdown may have added a fixed time or multiplied the time, so either size will do."""
        (before, after), (_, now) = _levels(episode), _levels(self._worse_since[-1])
        without_it = [now - (after - before)]
        if not self._yardstick.is_count:
            without_it = [value for value in (*without_it, now * before / after) if value > 0]
        return any(abs(self._yardstick.worsening(value, self._value)) <= self._limit for value in without_it)

    # A change for the worse.

    @cached_property
    def _level(self) -> list[Night]:
        """The earlier nights since the metric last moved."""
        since = self._track.level_since
        nights = [night for night in self._track.nights if night.figure is not None and night.nightly != self._nightly]
        return [night for night in nights if not since or day_of(night.nightly) >= day_of(since)][-NIGHTS_OF_A_DRIFT:]

    @cached_property
    def _limit(self) -> float:
        """Differences between neighbouring nights show the noise, and a drift hardly enters them."""
        values = _figures(self._level)
        if self._yardstick.is_count or len(values) <= FEW:
            return self._yardstick.least
        differences = [abs(self._yardstick.worsening(old, new)) for old, new in pairwise(values)]
        return max(self._yardstick.least, DEVIATIONS * _DEVIATION_PER_DIFFERENCE * statistics.median(differences))

    def _step(self) -> Night | None:
        """Returns the last night that was as usual, if tonight is clearly worse."""
        if not self._level:
            return None
        windows = [1] if self._yardstick.is_count else [WEEK, FEW]
        medians = [statistics.median(_figures(self._level[-nights:])) for nights in windows]
        usual = min(medians, key=lambda value: value * self._yardstick.direction)
        if self._yardstick.worsening(usual, self._values[0]) <= self._limit:
            return None
        # The step may have come a night or two ago, and have been just too small to notice.
        recent = self._level[-WEEK:]
        as_usual = [one for one in recent if self._yardstick.worsening(usual, _figures([one])[0]) <= self._limit / 2]
        return as_usual[-1]

    def _drift(self) -> Night | None:
        """Returns an early night, if the last few are clearly worse than the first few."""
        if self._yardstick.is_count or len(self._level) < 2 * FEW:
            return None
        first, last = self._level[:FEW], _figures(self._level[1 - FEW :])
        worsening = self._yardstick.worsening(
            statistics.median(_figures(first)), statistics.median([*last, self._values[0]])
        )
        return first[-1] if worsening > self._limit else None

    def _if_it_is_confirmed(self, better: Night) -> Again | Finding:
        """Each pair must show half of the least change that counts, and their medians the whole of it."""
        good, yardstick = better.nightly, self._yardstick
        olds = self._values_on(good)
        pairs = zip(olds, self._values, strict=False)
        pairs_show_it = all(yardstick.worsening(old, new) > yardstick.least / 2 for old, new in pairs)
        # An earlier nightly that gives no value, as when its wheel is gone, is left to the search.
        can_be_timed = len(olds) == len(self._outcomes.get(good, ()))
        if pairs_show_it and can_be_timed and len(olds) < PAIRS:
            return Again(good if len(olds) < len(self._values) else self._nightly)

        [as_it_was] = _figures([better])
        before = statistics.median(olds or [as_it_was])
        if not pairs_show_it or yardstick.worsening(before, self._value) <= yardstick.least:
            # If the earlier nightly is slower than it was on its own night, the machine has changed.
            return self._unchanged()._replace(is_a_new_level=yardstick.worsening(as_it_was, before) > self._limit)
        words = f"It has gone {self._yardstick.words(before, self._value)} since {day_of(good)}."
        episode = Episode(good, self._nightly, self._nightly, before=before, after=self._value, words=words)
        return Finding("new", words, self._value, begun=episode, is_a_new_level=True)


def _figures(nights: Sequence[Night]) -> list[float]:
    return [night.figure for night in nights if night.figure is not None]


def _levels(slowdown: Episode) -> tuple[float, float]:
    assert slowdown.before is not None and slowdown.after is not None
    return slowdown.before, slowdown.after
