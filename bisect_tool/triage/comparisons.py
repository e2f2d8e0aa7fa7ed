"""Whether the figures in a table's row have become worse."""

from collections.abc import Iterator
from typing import NamedTuple

from bisect_tool.triage.columns import Column
from bisect_tool.triage.figures import COUNTS, HIGHER, KEPT_SHARE, LOWER, is_a_loss, worsening
from bisect_tool.triage.vocabulary import BAD, GOOD, Settings

# Figures under a bare `Inductor` or `Eager` are ratios if they are below this.
_LARGEST_BARE_RATIO = 1.5
_FEWEST_FOR_A_TREND = 3


class UnreadableRowError(Exception):
    """Its text says what is wrong with the row."""


class HarmlessRowError(UnreadableRowError):
    """The row was understood, and its change is taken for no loss."""


class Figure(NamedTuple):
    column: Column
    value: float
    is_percent: bool


class Hints(NamedTuple):
    """What the text around a table says of its figures, where its headings do not."""

    measure: str | None = None
    better: str | None = None
    # Which way a ratio is better, where a sentence defines it.
    ratio_better: str | None = None
    # Which way is better by the table's own figures, where no word tells.
    by_trend: str | None = None
    # Whether a note explains rows of stars, which the table may then lack.
    has_stars: bool = False


class _Change(NamedTuple):
    column: Column
    # The share of its merit that the figure has kept: 0.5 for half the speed, or for twice the time.
    kept: float
    # Whether its direction is only the custom that a ratio below 1 is a loss.
    is_by_custom: bool = False

    @property
    def is_worse(self) -> bool:
        return is_a_loss(self.kept, 1, self.column.measure)


def compares(figures: list[Figure]) -> bool:
    """Whether the figures set the two ends against each other."""
    return any(_is_ratio(figure) or _is_change(figure) for figure in figures) or any(_pairs(figures))


def better_by_trend(rows: list[list[Figure]]) -> str | None:
    """A report lists what got worse. So where the figures of all its rows move one way, the other way is better."""
    moves = [new.value > old.value for figures in rows for new, old in _pairs(figures)]
    if len(moves) < _FEWEST_FOR_A_TREND or len(set(moves)) > 1:
        return None
    return LOWER if moves[0] else HIGHER


def ratio_better_by_trend(rows: list[list[Figure]], hints: Hints) -> str | None:
    """For the same reason, ratios of a cost that are all above 1 are the new over the old."""
    ratios = [figure.value for figures in rows for figure in figures if _is_ratio(figure) and _is_unexplained(figure)]
    all_rise = len(ratios) >= _FEWEST_FOR_A_TREND and min(ratios) > 1
    return LOWER if all_rise and hints.better == LOWER else None


def _is_unexplained(ratio: Figure) -> bool:
    column = ratio.column
    return not ((column.numerator and "/" in column.heading) or column.better or ratio.is_percent)


def worsenings(figures: list[Figure], hints: Hints) -> list[Settings]:
    """One for each set of columns, such as `ptq`'s and `qat`'s, whose figure got worse."""
    found = []
    changes = []
    for settings in _distinct_settings(figures):
        own = _changes([figure for figure in figures if figure.column.settings == settings], hints)
        changes += own
        if worse := [change for change in own if change.is_worse]:
            found.append(settings | _failure(min(worse, key=lambda change: _preference(change, hints)), hints))
    if not found:
        _refuse_doubts(changes)
    return found


def _distinct_settings(figures: list[Figure]) -> list[Settings]:
    return list({str(figure.column.settings): figure.column.settings for figure in figures}.values())


def _refuse_doubts(changes: list[_Change]) -> None:
    speeds = [change for change in changes if change.column.measure in (None, "latency")]
    if any(change.is_by_custom and change.kept > 1 / KEPT_SHARE for change in speeds):
        raise HarmlessRowError("its ratio is above 1, which is taken for a gain")
    if speeds and all(change.kept < 1 for change in speeds):
        raise HarmlessRowError(f"it loses under {1 - KEPT_SHARE:.0%}, which is taken for noise")


def _preference(change: _Change, hints: Hints) -> tuple[bool, bool]:
    """The figure that the report is about comes first, and the compiled run's before the eager one's."""
    wanted = hints.measure or "latency"
    return (change.column.measure or wanted) != wanted, change.column.is_eager


def _failure(change: _Change, hints: Hints) -> Settings:
    if change.kept == 0 and change.column.measure not in COUNTS:  # the runner writes 0 for a model that did not run
        return {"scenario": "performance", "kind": "crash"}
    if not change.column.measure and hints.measure == "accuracy":
        raise UnreadableRowError("its figure is a task's accuracy, which only a command of yours can measure")
    settings = worsening(change.column.measure or hints.measure)
    if change.column.is_eager:
        settings |= {"backend": "eager", "freezing": False}
    return settings


def _changes(figures: list[Figure], hints: Hints) -> list[_Change]:
    """The reporter's own ratios and percentages are believed before the figures that they come from."""
    changes = [_of_ratio(figure, hints) for figure in figures if _is_ratio(figure)]
    covered = {(change.column.measure or "latency", change.column.is_eager) for change in changes}
    pairs = [
        pair
        for pair in _pairs(figures)
        if (pair[0].column.measure or "latency", pair[0].column.is_eager) not in covered
    ]
    for new, old in pairs:
        if better := _better(new.column, hints):
            changes.append(_Change(new.column, _kept(new.value, old.value, better)))
    if not changes:
        changes = [_of_change(figure, hints) for figure in figures if _is_change(figure)]
    if pairs and not changes:
        raise UnreadableRowError("nothing says whether its figure should be high or low")
    return changes


def _is_ratio(figure: Figure) -> bool:
    column = figure.column
    if _is_change(figure):
        return False
    is_of_an_end = column.side or column.ref
    names_only_a_backend = column.is_of_a_backend and not (is_of_an_end or column.measure or column.better)
    is_bare = names_only_a_backend and figure.value < _LARGEST_BARE_RATIO
    # A larger speed-up may be the one over eager mode, which says nothing of a change.
    is_small_speedup = "speedup" in column.traits and figure.value < 1 / KEPT_SHARE
    return bool(column.numerator or is_bare or (not is_of_an_end and ("ratio" in column.traits or is_small_speedup)))


def _is_change(figure: Figure) -> bool:
    column = figure.column
    is_named = {"loss", "change"}.intersection(column.traits)
    return bool(not column.side and (is_named or figure.is_percent) and "ratio" not in column.traits)


def _pairs(figures: list[Figure]) -> Iterator[tuple[Figure, Figure]]:
    """Each new figure, with the old one of the same thing."""
    for new in figures:
        if new.column.side != BAD or "batch" in new.column.heading.lower():
            continue
        for old in figures:
            if old.column.side == GOOD and "batch" not in old.column.heading.lower() and _sort(old) == _sort(new):
                yield new, old
                break


def _sort(figure: Figure) -> tuple[object, ...]:
    column = figure.column
    return column.measure, column.better, column.is_eager, column.settings


def _better(column: Column, hints: Hints) -> str | None:
    # A column that is named only after a backend, such as `inductor_new`, has its latency.
    return column.better or hints.better or (LOWER if column.is_of_a_backend else hints.by_trend)


def _kept(new: float, old: float, better: str) -> float:
    above, below = (new, old) if better == HIGHER else (old, new)
    return above / below if below else 1


def _of_ratio(figure: Figure, hints: Hints) -> _Change:
    column = figure.column
    value = figure.value / 100 if figure.is_percent else figure.value
    better = hints.ratio_better
    # Only a slash says which end is divided by which. "Target vs. Baseline" is turned so that below 1 is a loss.
    figure_better = column.better or (hints.better if "/" in column.heading else None)
    if column.numerator and figure_better:
        is_upright = (column.numerator == BAD) == (figure_better == HIGHER)
        better = HIGHER if is_upright else LOWER
    if better == LOWER and value:
        return _Change(column, 1 / value)
    return _Change(column, value, is_by_custom=not better and not column.better)


def _of_change(figure: Figure, hints: Hints) -> _Change:
    column = figure.column
    is_percent = figure.is_percent or "%" in column.heading
    if "loss" in column.traits:
        kept = 1 - abs(figure.value) / 100 if is_percent else min(abs(figure.value), 1 / (abs(figure.value) or 1))
        return _Change(column, max(kept, 0.01) if figure.value else 1)
    better = _better(column, hints)
    if not better or not is_percent:
        raise UnreadableRowError("nothing says whether its change is for the worse")
    return _Change(column, _kept(100 + figure.value, 100, better))
