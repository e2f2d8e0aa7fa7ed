"""The good and the bad end that a report names."""

import re
from enum import IntEnum
from typing import NamedTuple

from bisect_tool.triage.plan import MAIN
from bisect_tool.triage.table import Table
from bisect_tool.triage.vocabulary import BAD, GOOD, repository_named, side_of, word_count, words

# Ends are named near the start of a line. The limit keeps the patterns quick on a log's very long lines.
_LONGEST_LINE = 1000
# A cell with more words than this mentions a repository, and is not its name. `torch-xpu-ops` has three.
_MOST_WORDS_IN_NAME = 3
# With more words than this after its ref, a line is a sentence, and not `label: ref (a remark)`.
_MOST_WORDS_AFTER_REF = 3
# With more words than this, a line is a sentence, and not a heading such as `Last baseline SW info`.
_MOST_WORDS_IN_HEADING = 6

_REF = re.compile(
    # https://github.com/pytorch/pytorch/commit/1a2b3c4
    r"(?i)https?://\S+?/(?P<project>[\w.-]+)/commits?/(?P<linked>[0-9a-f]{7,40})"
    # Any other URL is matched without a group, so that nothing inside it is taken for a ref.
    r"|https?://\S+"
    # 1a2b3c4, unless it is part of a path, a file's name or a version
    r"|(?<![\w./+-])(?P<hash>[0-9a-f]{7,40})(?![\w/-]|\.\w)"
    # v2.7, 2.8.0-rc1, 2.9.0a0+git1a2b3c4 or 2.9.0.dev20250701+cpu, but not the figures 1.5x and 2.1%
    r"|(?<![\w./+-])(?P<version>v?[12]\.\d+(?:\.\d+)?(?:a0|\.dev\d{8}|-?rc\d+)?(?:\+[\w.]*\w)?)(?![\w%]|\.\d)"
)
# The following patterns are for text as `words` spells it.
# A ref after one of these is neither end: "suspected guilty commit", or collect_env's "CUDA used to build PyTorch".
_NEITHER = re.compile(r"\b(suspect\w*|guilty|culprit|caused|introduced|fix(ed)?|revert\w*|bisect\w*|cuda used|debug)\b")
# Words that a label can hold besides an end and a repository, as in "the last known good commit is".
_FILLER = re.compile(
    r"\b(the|is|was|known|commits?|versions?|sha|hash|id|nightly|main|release|build|wheel|info|sw|on|at)\b"
)
_REPOSITORY = re.compile(r"\b((py)?torch|xpu ops)\b")
# A heading over the refs of one end: "last baseline", "good commit", "sw info", or just "bad".
_HEADING = re.compile(r"\b(baseline|commit|sw info|version)\b|^(good|bad|reference|target)$")
# The last words before a ref that a sentence calls good or bad: "works in", "fails with torch nightly".
_LEADS_TO_REF = re.compile(
    r"\b(in|with|on|at|since|commit|version|(py)?torch|good|bad)( (py)?torch| nightly| main| v)*$"
)

# The text before the first ref of a range: "from", "between versions".
_LEADS_TO_RANGE = re.compile(r"(?i)(from|between)( \w+)?\W*$")
_SENTENCE_END = re.compile(r"[.;!]\s")


class _Quality(IntEnum):
    """Main beats nightly, and a commit beats a version."""

    VERSION = 0
    NIGHTLY_COMMIT = 1
    COMMIT = 2
    MAIN_COMMIT = 3


class _Rank(NamedTuple):
    """A ref that is called good or bad beats one whose end is inferred, whatever their quality."""

    stated: bool
    quality: _Quality


class _Candidate(NamedTuple):
    ref: str
    rank: _Rank


def _refs_in(text: str) -> list[re.Match[str]]:
    return [match for match in _REF.finditer(text) if match.lastgroup]


def _quality(ref: re.Match[str], label: str) -> _Quality:
    label_words = words(label).split()
    if ref["version"]:
        return _Quality.VERSION
    if "nightly" in label_words:
        return _Quality.NIGHTLY_COMMIT
    if "main" in label_words:
        return _Quality.MAIN_COMMIT
    return _Quality.COMMIT


def _is_label(text: str) -> bool:
    """Whether the text speaks only of ends and of the repositories that are searched. `torchvision:` does not."""
    rest = _FILLER.sub("", words(text))
    rest = _REPOSITORY.sub("", rest)
    return all(side_of(word) or word == "first" for word in rest.split())


def _is_about_neither_end(label: str, label_above: str) -> bool:
    return bool(_NEITHER.search(words(label) or words(label_above)))


class Ends:
    """Reads a report's lines and tables in order, and keeps the best ref for each end of each repository."""

    def __init__(self) -> None:
        # The end that the latest heading or label spoke of. The lines after it are taken to be about that end.
        self.section: str | None = None
        self._best: dict[str, dict[str, _Candidate]] = {GOOD: {}, BAD: {}}
        # The line before, if it was a label whose ref may be on this one.
        self._label_above = ""

    def named(self, side: str) -> dict[str, str]:
        """The ref of each repository at one end."""
        return {repo: candidate.ref for repo, candidate in sorted(self._best[side].items())}

    def _consider(self, side: str | None, repo: str, text: str, label: str, *, stated: bool = True) -> bool:
        """Keeps the text's first ref if it is the best so far. Returns whether there was one to consider."""
        refs = _refs_in(text)
        if not refs:
            return False
        found = refs[0]
        if found["project"]:  # a link says for itself which repository it is about
            linked_repo = repository_named(found["project"])
            if linked_repo is None:
                return False
            repo = linked_repo

        # A report that does not say which end it means is describing the failure.
        best = self._best[side or BAD]
        rank = _Rank(stated, _quality(found, label))
        if repo not in best or rank > best[repo].rank:
            ref = found[found.lastgroup or 0]
            best[repo] = _Candidate(ref.lower(), rank)
        return True

    def read_table(self, table: Table, caption: str) -> bool:
        """Returns whether the table held any end."""
        has_ends = False
        for row in table.rows:
            for heading, cell in zip(table.header[1:], row[1:], strict=False):
                if self._read_cell(cell, heading, row[0], caption):
                    has_ends = True
        return has_ends

    def _read_cell(self, cell: str, heading: str, row_name: str, caption: str) -> bool:
        """A table has packages down the side and ends along the top, or the other way round."""
        repo = repository_named(row_name)
        if repo and word_count(row_name) <= _MOST_WORDS_IN_NAME:
            label = heading
        else:
            repo = repository_named(heading)
            label = row_name
        if not repo or "branch" in words(heading):
            return False
        side = side_of(label) or side_of(caption)
        return self._consider(side, repo, cell, f"{heading} {label}")

    def read_line(self, line: str) -> None:
        line = line[:_LONGEST_LINE]
        label_above = self._label_above
        self._label_above = ""

        refs = _refs_in(line)
        if not refs:
            if _is_about_neither_end(line, label_above):
                self._label_above = line
            else:
                self._read_heading(line)
            return

        first = refs[0]
        label = line[: first.start()]
        if _is_about_neither_end(label, label_above):
            return
        remark = _REF.sub("", line[first.end() :])
        if not _is_label(label or label_above) or word_count(remark) > _MOST_WORDS_AFTER_REF:
            self._read_sentence(line)
        elif words(label):
            self._read_labelled_ref(label, first)
        else:
            self._read_labelled_ref(label_above, first)

    def _read_labelled_ref(self, label: str, ref: re.Match[str]) -> None:
        """Reads a line such as `good commit: 1a2b3c4`, or `pytorch: 1a2b3c4` under a heading."""
        side = side_of(label)
        repo = repository_named(label)
        self.section = side or self.section
        labelled_in_section = self.section and words(label)
        if not (side or repo or ref["project"] or labelled_in_section):
            return
        # Such as collect_env's `PyTorch version: 2.5.0`, which says only what the reporter has installed.
        is_inferred = not self.section and "version" in words(label)
        self._consider(self.section, repo or MAIN, ref.string[ref.start() :], label, stated=not is_inferred)

    def _read_heading(self, line: str) -> None:
        plain = words(line)
        if _HEADING.search(plain) and word_count(line) <= _MOST_WORDS_IN_HEADING:
            side = side_of(line)
            if side or "sw info" in plain:
                self.section = side or BAD
                self._label_above = line
        elif line.startswith("#") and not line.startswith("#!"):  # any other Markdown heading ends the section
            self.section = None

    def _read_sentence(self, line: str) -> None:
        """Reads a line such as `works in 2.4.1 and is wrong in 2.5.0`, or `from 2.4.1 to 2.5.0`."""
        refs = _refs_in(line)
        if len(refs) == 2 and _LEADS_TO_RANGE.search(line[: refs[0].start()]):
            self._consider(GOOD, MAIN, refs[0][0], "", stated=False)
            self._consider(BAD, MAIN, refs[1][0], "", stated=False)

        start = 0
        for ref in refs:
            sentences = _SENTENCE_END.split(line[start : ref.start()])
            lead = words(sentences[-1])
            start = ref.end()
            side = side_of(lead, last=True)
            if side and _LEADS_TO_REF.search(lead) and not _NEITHER.search(lead):
                self._consider(side, MAIN, ref[0], lead)
