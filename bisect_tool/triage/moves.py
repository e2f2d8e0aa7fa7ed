"""Whether a figure in a line of text got worse, as in `vgg16: 12 ms -> 19 ms`."""

import re

from bisect_tool.triage.figures import HIGHER, better_way, is_a_loss, measure_in
from bisect_tool.triage.vocabulary import BAD, GOOD

_FIGURE = r"(?<![\w.,])(?P<{}>\d{{1,9}}(?:,\d{{3}})*(?:\.\d+)?)(?![.,]?\d) ?[A-Za-z/]{{0,12}}"
_OLD, _NEW = _FIGURE.format("old"), _FIGURE.format("new")
_MOVES = (
    # 12 ms -> 19 ms
    re.compile(rf"{_OLD} ?(?:--?>|→|=>) ?{_NEW}"),
    # from 12 ms to 19 ms
    re.compile(rf"(?<=from ){_OLD} to {_NEW}"),
    # 19 ms (was 12 ms), or 4 graph breaks instead of 2
    re.compile(
        rf"{_NEW}(?: \w+)?[, (]{{1,3}}(?:(?:up|down) from|was|previously|instead of|rather than|expected) {_OLD}"
    ),
)


def side_by_figures(text: str, *around: str) -> str | None:
    """`around` has the texts that may say what the figure is, the nearest first."""
    moved = next(filter(None, (move.search(text) for move in _MOVES)), None)
    # Without an arrow, versions look the same: "from 2.6 to 2.7".
    if not moved or not (re.search(r"[>→]", moved[0]) or better_way(moved[0]) or "." not in moved[0]):
        return None
    old, new = (float(moved[name].replace(",", "")) for name in ("old", "new"))
    texts = (text[moved.start() :], *around)
    measure = next(filter(None, map(measure_in, texts)), None)
    if not is_a_loss(min(old, new), max(old, new), measure):
        return GOOD
    better = next(filter(None, map(better_way, texts)), None)
    if not better:
        return None
    return GOOD if (new > old) == (better == HIGHER) else BAD
