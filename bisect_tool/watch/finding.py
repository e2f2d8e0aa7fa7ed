"""What the judging of one case on one night can answer, and how that answer enters the case's history."""

from typing import NamedTuple

from bisect_tool.model.watch import CaseState
from bisect_tool.redaction import redacted
from bisect_tool.watch.state import Episode, Night, Track, day_of

# An error's message can be of any length, and the state has one for each case.
LONGEST_NOTE = 400


class Again(NamedTuple):
    """Asks for one more check, on this nightly."""

    nightly: str
    # Whether to record what the check runs, which steers the search that may follow.
    traced: bool = False


class Finding(NamedTuple):
    state: CaseState
    note: str = ""
    figure: float | None = None
    begun: Episode | None = None
    mended: tuple[Episode, ...] = ()
    # Every run passed, whatever a metric did. The nightly can then be the good end of a later failure.
    ran_well: bool = False
    # The metric has moved for good, so later nights are compared with this one and not with earlier ones.
    is_a_new_level: bool = False

    def enter(self, track: Track, nightly: str) -> None:
        others = [night for night in track.nights if day_of(night.nightly) != day_of(nightly)]
        track.nights = [*others, Night(nightly, self.state, self.figure)]
        track.note = redacted(self.note)[:LONGEST_NOTE]
        track.is_reported = False
        if self.ran_well:
            track.last_good = nightly
        if self.is_a_new_level:
            track.level_since = nightly

        for episode in self.mended:
            episode.mended = nightly
        if self.state in ("new", "failing"):
            for episode in track.active:
                episode.last_bad = nightly if (episode.kind is None) == self.ran_well else episode.last_bad
        if self.begun:
            self.begun.words = redacted(self.begun.words)[:LONGEST_NOTE]
            self.begun.kind = redacted(self.begun.kind)
            track.episodes.append(self.begun)
