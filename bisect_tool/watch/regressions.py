"""Enters the searches' results in the state: cases are grouped by their cause, and a fix closes the group."""

from collections.abc import Collection
from dataclasses import replace
from datetime import datetime, time, timezone
from typing import NamedTuple

from bisect_tool.model import BisectResult, End, digest
from bisect_tool.redaction import redacted
from bisect_tool.report import story
from bisect_tool.report.words import short
from bisect_tool.watch.state import Episode, Search, State, StoredRegression, Track, day_of

# With these, a search says that the two nightlies do not differ as the night's checks had it.
_NO_DIFFERENCE = ("not_reproduced", "good_fails")


class Origin(NamedTuple):
    search: Search
    index_in_it: int
    report: str


def enter_cause(state: State, id: str, episode: Episode, origin: Origin, result: BisectResult) -> None:
    track = state.tracks[id]
    episode.search = None
    if result.status in _NO_DIFFERENCE:
        _dismiss(track, episode, result)
        return
    regression = _regression_for(state, episode, origin, redacted(result))
    regression.cases.setdefault(id, episode.words)
    episode.regression = regression.number
    if result.rates and episode.kind is not None:
        episode.rate = result.rates.bad.rate or 1.0
    if result.commit and episode.kind is not None:
        _leave_regressions_that_are_over(state, track, episode, result)


def _dismiss(track: Track, episode: Episode, result: BisectResult) -> None:
    track.episodes.remove(episode)
    said = f"The search did not bear the change out. {redacted(result.notes[0])}"
    if episode.kind is not None:
        track.correct(episode.first_bad, "flaky", said)
        return
    track.correct(episode.first_bad, "failing" if track.active else "passing", said)


def _regression_for(state: State, episode: Episode, origin: Origin, result: BisectResult) -> StoredRegression:
    package = result.package and (result.package.name, result.package.first_bad)
    cause = result.guilty or digest(result.status, episode.first_bad, sorted(result.suspects), package)
    for regression in state.regressions:
        if regression.cause == cause and not regression.closed:
            return regression

    commit = result.commit
    night = datetime.combine(day_of(episode.first_bad), time(), timezone.utc)
    state.last_number += 1
    regression = StoredRegression(
        number=state.last_number,
        cause=cause,
        guilty=result.guilty,
        subject=commit.subject if commit else None,
        headline=f"The search could not run: {result.notes[0]}" if result.status == "error" else story.headline(result),
        time=commit.time if commit else night.timestamp(),
        first_bad=episode.first_bad,
        good=End(result.good.commit if result.good else None, episode.good),
        bad=End(result.bad.commit if result.bad else None, episode.first_bad),
        cases={},
        search=replace(origin.search),
        index=origin.index_in_it,
        report=origin.report,
    )
    state.regressions.append(regression)
    return regression


def _leave_regressions_that_are_over(state: State, track: Track, episode: Episode, result: BisectResult) -> None:
    """A case that fails in a new way may have lost its old bug meanwhile. That commit must not be blamed any longer."""
    # Without an error to go by, a second cause is only mentioned, so the first is gone only if a revert says so.
    if not result.undoing.passes:
        return
    for older in [other for other in track.active if other.kind is not None and other.regression != episode.regression]:
        regression = next((one for one in state.regressions if one.number == older.regression), None)
        if not regression:
            continue
        track.episodes.remove(older)
        if not state.episodes_of(regression):
            regression.closed = episode.first_bad
            regression.ending = f"This is no longer why its cases fail. They now fail through {short(result.guilty)}."


def to_seek_a_fix_for(state: State, watched: Collection[str]) -> list[tuple[str, Episode]]:
    """Returns one case for each regression whose cases all pass again: the one that was the last to."""
    wanted = []
    for regression in state.regressions:
        episodes = [(id, episode) for id, episode in state.episodes_of(regression) if id in watched]
        if episodes and all(episode.mended and not episode.search for _, episode in episodes):
            wanted.append(max(episodes, key=lambda pair: day_of(pair[1].mended or "")))
    return wanted


def enter_fix(state: State, id: str, episode: Episode, search: Search, result: BisectResult) -> None:
    episode.search = None
    regression = next(one for one in state.regressions if one.number == episode.regression)
    # Either the newer nightly fails after all, or it is the machine that has made the metric better.
    if result.status == "good_fails" or (result.status == "not_reproduced" and episode.kind is None):
        _take_back(state.tracks[id], episode, search, result)
        return

    regression.closed = search.good
    # Where the case had several regressions, or the metric recovered in steps, a commit may have fixed only another.
    is_its_fix = not episode.may_have_ended_unseen and len(result.causes) <= 1
    regression.fixed_by = result.guilty if is_its_fix else None
    regression.fix_search = search.folder
    regression.ending = f"It passes again with the nightly of {day_of(search.good)}"
    if regression.fixed_by:
        regression.ending += f", fixed by {regression.fixed_by}."
    elif result.guilty:
        regression.ending += f", since {result.guilty}. An earlier commit may have been this regression's fix."
    else:
        regression.ending += ". No commit was found that fixed it."
    for member, one in state.episodes_of(regression):
        state.tracks[member].episodes.remove(one)


def _take_back(track: Track, episode: Episode, search: Search, result: BisectResult) -> None:
    episode.mended = None
    said = f"The search did not bear the fix out. {redacted(result.notes[0])}"
    if episode.kind is not None:
        track.correct(search.good, "flaky", said)
        return
    track.correct(search.good, "failing", said)
    now = next((night.figure for night in track.nights if night.nightly == search.good), None)
    if now and episode.before and episode.after:
        episode.before, episode.after = episode.before * now / episode.after, now
