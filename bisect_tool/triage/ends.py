"""The good and the bad end that a report names."""

import re

from bisect_tool.triage.blocks import Table
from bisect_tool.triage.vocabulary import BAD, GOOD, repository_named, side_of, words

_REF = re.compile(
    r"(?i)https?://\S+?/(?P<project>[\w.-]+)/commits?/(?P<linked>[0-9a-f]{7,40})"
    r"|https?://\S+"
    r"|(?<![\w./+-])(?P<hash>[0-9a-f]{7,40})(?![\w/-]|\.\w)"
    r"|(?<![\w./+-])(?P<version>v?[12]\.\d+(?:\.\d+)?(?:a0|\.dev\d{8}|-?rc\d+)?(?:\+[\w.]*\w)?)(?![\w%]|\.\d)"
)
_NEITHER = re.compile(r"\b(suspect\w*|guilty|culprit|caused|introduced|fix(ed)?|revert\w*|bisect\w*|cuda used|debug)\b")
_FILLER = re.compile(
    r"\b(the|is|was|known|commits?|versions?|sha|hash|id|nightly|main|release|build|wheel|info|sw|on|at)\b"
)


class Ends:
    """Of several refs for one end: one that is called good or bad beats one that is not, main beats nightly,
    and a commit beats a version."""

    def __init__(self) -> None:
        self._best: dict[tuple[str, str], tuple[tuple[bool, int], str]] = {}
        self.section: str | None = None
        self._pending_label = ""

    def named(self, side: str) -> dict[str, str]:
        return {repo: ref for (end, repo), (_, ref) in sorted(self._best.items()) if end == side}

    def _offer(self, side: str | None, repo: str, text: str, label: str, *, stated: bool = True) -> bool:
        found = next((match for match in _REF.finditer(text) if match.lastgroup), None)
        if not found or (found["project"] and repository_named(found["project"]) is None):
            return False
        plain = words(label).split()
        quality = 0 if found["version"] else 1 if "nightly" in plain else 3 if "main" in plain else 2
        key, rank = (side or BAD, repository_named(found["project"] or "") or repo), (stated, quality)
        if key not in self._best or rank > self._best[key][0]:
            self._best[key] = (rank, found[found.lastgroup or 0].lower())
        return True

    def read_table(self, table: Table, caption: str) -> bool:
        """Packages down the side and ends along the top, or the other way round."""
        read = False
        for row in table.rows:
            for heading, cell in list(zip(table.header, row, strict=False))[1:]:
                repo = repository_named(row[0]) if len(words(row[0]).split()) <= 3 else None
                repo, label = (repo, heading) if repo else (repository_named(heading), row[0])
                if repo and "branch" not in words(heading):
                    read |= self._offer(side_of(label) or side_of(caption), repo, cell, f"{heading} {label}")
        return read

    def read_line(self, line: str) -> None:
        line, pending, self._pending_label = line[:1000], self._pending_label, ""
        first = next((match for match in _REF.finditer(line) if match.lastgroup), None)
        label = line[: first.start()] if first else line
        if _NEITHER.search(words(label)) or (pending and _NEITHER.search(words(pending)) and not words(label)):
            self._pending_label = line if not first else ""
        elif not first:
            self._read_heading(line)
        elif self._is_label(label or pending) and len(words(_REF.sub("", line[first.end() :])).split()) <= 3:
            label = label if words(label) else pending
            side = side_of(label)
            self.section = side or self.section
            weak = not self.section and "version" in words(label)
            if side or repository_named(label) or first["project"] or (self.section and words(label)):
                self._offer(
                    self.section, repository_named(label) or "pytorch", line[first.start() :], label, stated=not weak
                )
        else:
            self._read_sentence(line)

    @staticmethod
    def _is_label(text: str) -> bool:
        """It speaks only of ends and of the repositories that are searched: `torchvision:` does not."""
        rest = re.sub(r"\b((py)?torch|xpu ops)\b", "", _FILLER.sub("", words(text)))
        return all(side_of(word) or word == "first" for word in rest.split())

    def _read_heading(self, line: str) -> None:
        plain = words(line)
        if (
            re.search(r"\b(baseline|commit|sw info|version)\b|^(good|bad|reference|target)$", plain)
            and len(plain.split()) <= 6
        ):
            if side_of(line) or "sw info" in plain:
                self.section, self._pending_label = side_of(line) or BAD, line
        elif line.startswith("#") and not line.startswith("#!"):
            self.section = None

    def _read_sentence(self, line: str) -> None:
        """Such as `works in 2.4.1 and is wrong in 2.5.0`, or `from 2.4.1 to 2.5.0`."""
        start, refs = 0, [match for match in _REF.finditer(line) if match.lastgroup]
        if len(refs) == 2 and re.search(r"(?i)(from|between)( \w+)?\W*$", line[: refs[0].start()]):
            for side, found in zip((GOOD, BAD), refs, strict=True):
                self._offer(side, "pytorch", found[0], "", stated=False)
        for found in refs:
            lead, start = words(re.split(r"[.;!]\s", line[start : found.start()])[-1]), found.end()
            follows = re.search(
                r"\b(in|with|on|at|since|commit|version|(py)?torch|good|bad)( (py)?torch| nightly| main| v)*$", lead
            )
            if follows and (end := side_of(lead, last=True)) and not _NEITHER.search(lead):
                self._offer(end, "pytorch", found[0], lead)
