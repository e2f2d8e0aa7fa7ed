"""index.html: the open regressions, the cases by nights, and the metrics over time. It needs no network or script."""

from collections import Counter
from collections.abc import Mapping, Sequence
from datetime import date, timedelta
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from bisect_tool.files import write_atomically
from bisect_tool.model import Case
from bisect_tool.redaction import redacted
from bisect_tool.report.cases import case_rows
from bisect_tool.report.html import rendered
from bisect_tool.report.watch import STATE_WORDS
from bisect_tool.report.words import figure, short
from bisect_tool.watch.folder import PAGE, WatchFolder
from bisect_tool.watch.state import Track, day_of

MOST_DAYS = 90
# The first nights of a watch fill only part of the width, so that their cells are not drawn out.
FEWEST_DAYS = 21
# A line's height stands for at least this share of the metric, so that noise does not look like a change.
LEAST_SPAN = 0.2


class _Stretch(NamedTuple):
    """Neighbouring days with one state. One shape for each keeps a page of 300 cases small."""

    start: int
    length: int
    state: str
    label: str


class _Row(NamedTuple):
    name: str
    track: Track
    stretches: list[_Stretch]


class _Chart(NamedTuple):
    name: str
    state: str
    # In days from the left, and in percent of the height from the top.
    points: str
    latest: str
    change: str
    span: str


def write_page(folder: WatchFolder, cases: Mapping[str, Case]) -> None:
    state = folder.state
    known = {id: Case.parse(state.tracks[id].case) for one in state.regressions for id in one.cases if id not in cases}
    known |= {id: redacted(case) for id, case in cases.items()}
    words = case_rows(list(known.values()))
    names = {id: words[case] for id, case in known.items()}
    tracks = {id: state.tracks[id] for id in cases}
    days = _days(list(tracks.values()))

    rows = [_Row(names[id], track, _stretches(track, days)) for id, track in tracks.items()]
    # What needs attention comes first, and then whatever has had trouble on any of these nights.
    order = list(STATE_WORDS)
    rows.sort(key=lambda row: (order.index(row.track.state), all(one.state == "passing" for one in row.stretches)))
    page = rendered(
        Path(__file__).with_name("index.html.jinja"),
        state=state,
        names=names,
        days=days,
        rows=rows,
        counts=Counter(track.state for track in tracks.values()),
        state_words=STATE_WORDS,
        charts=[chart for row in rows if (chart := _chart(row, days))],
        day_of=day_of,
        short=short,
    )
    write_atomically(folder.path / PAGE, page)


def _days(tracks: Sequence[Track]) -> list[date]:
    """Returns every day up to the latest night, so that a night that was missed shows as a gap."""
    ends = [day_of(track.nights[end].nightly) for track in tracks if track.nights for end in (0, -1)]
    last = max(ends)
    count = min(max((last - min(ends)).days + 1, FEWEST_DAYS), MOST_DAYS)
    return [last - timedelta(days=before) for before in reversed(range(count))]


def _stretches(track: Track, days: Sequence[date]) -> list[_Stretch]:
    states = {day_of(night.nightly): night.state for night in track.nights[-len(days) :]}
    stretches = []
    for state, group in groupby(range(len(days)), key=lambda index: states.get(days[index])):
        start, *rest = group
        if state:
            dates = f"{days[start]} to {days[rest[-1]]}" if rest else str(days[start])
            stretches.append(_Stretch(start, 1 + len(rest), state, f"{dates}: {STATE_WORDS[state]}"))
    return stretches


def _chart(row: _Row, days: Sequence[date]) -> _Chart | None:
    nights = [(day_of(night.nightly), night.figure) for night in row.track.nights[-len(days) :]]
    values = {(day - days[0]).days: value for day, value in nights if value is not None and day >= days[0]}
    if not values:
        return None
    low, high = min(values.values()), max(values.values())
    span = max(high - low, LEAST_SPAN * high) or 1
    top = (low + high + span) / 2
    points = [f"{index + 0.5},{5 + 90 * (top - value) / span:.0f}" for index, value in values.items()]
    first, *_, last = [*values.values()] * 2
    change = f"{round(100 * (last / first - 1)):+}%" if first else f"{last - first:+g}"
    # A line of one point is drawn only if the point is repeated.
    return _Chart(
        row.name,
        row.track.state,
        " ".join([points[0], *points]),
        figure(last),
        change,
        f"{figure(low)} to {figure(high)}",
    )
