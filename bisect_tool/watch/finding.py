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
    # The metric has recovered in part, from some of several slowdowns.
    is_partly_mended: bool = False
    # The kind of tonight's failure.
    kind: str | None = None

    def enter(self, track: Track, nightly: str) -> None:
        others = [night for night in track.nights if day_of(night.nightly) != day_of(nightly)]
        track.nights = [*others, Night(nightly, self.state, self.figure)]
        track.note = redacted(self.note)[:LONGEST_NOTE]
        track.is_reported = False
        if self.ran_well:
            track.last_good = nightly
        if self.is_a_new_level:
            track.level_since = nightly

        if self.is_partly_mended:
            self._share_out_the_rest([episode for episode in track.active if episode.kind is None])
        for episode in self.mended:
            episode.mended = nightly
        for episode in track.active:
            if self.state in ("new", "failing") and (episode.kind is None) == self.ran_well:
                episode.last_bad = nightly
            if self.kind and episode.kind:
                episode.may_have_ended_unseen = episode.kind != redacted(self.kind)
        if self.begun:
            self.begun.words = redacted(self.begun.words)[:LONGEST_NOTE]
            self.begun.kind = redacted(self.begun.kind)
            track.episodes.append(self.begun)

    def _share_out_the_rest(self, slowdowns: list[Episode]) -> None:
        """What is left of the loss now belongs to the remaining slowdowns together."""
        at_first = slowdowns[0].before
        for episode in slowdowns:
            if episode not in self.mended:
                episode.before, episode.after = at_first, self.figure
                episode.may_have_ended_unseen |= not self.mended
