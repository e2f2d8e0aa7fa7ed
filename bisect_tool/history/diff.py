"""Reading the diffs that git prints, and making smaller ones from their hunks."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

# `@@ -12,3 +14 @@ def lower():`, in which a count of 1 is left out
_HUNK_HEADER = re.compile(
    rb"^@@ -(?P<old_start>\d+)(?:,(?P<old_count>\d+))? \+(?P<new_start>\d+)(?:,(?P<new_count>\d+))? @@.*\n",
    re.MULTILINE,
)
_LINES_OF_CONTEXT = 3
_FILE_HEADER = re.compile(rb"^diff --git ", re.MULTILINE)
_INDEX_LINE = re.compile(rb"^index .*\n", re.MULTILINE)
_NEW_NAME = re.compile(rb"^(?:rename|copy) to (.*)$", re.MULTILINE)


class PrintedHunk(NamedTuple):
    """A hunk as git printed it. Line numbers start at 1, and an empty side has the number of the preceding line."""

    old_start: int
    old_count: int
    new_start: int
    new_count: int
    header: bytes
    body: bytes

    def lines(self, sign: bytes) -> tuple[bytes, ...]:
        """Returns the lines that start with `sign` (+ or -), with the sign removed."""
        return tuple(line[1:] for line in self.body.split(b"\n") if line.startswith(sign))


class FileDiff(NamedTuple):
    # The text before the first hunk. For a binary file, this is the whole diff.
    head: bytes
    hunks: list[PrintedHunk]


@dataclass(frozen=True, order=True)
class Hunk:
    """A change that can be applied on its own. An added, removed or binary file is a single hunk."""

    path: str
    start: int
    removed: int
    added: int
    head: bytes
    body: bytes


def parse_file(text: bytes) -> FileDiff:
    """Splits one file's diff into its header and hunks."""
    headers = list(_HUNK_HEADER.finditer(text))
    boundaries = [header.start() for header in headers] + [len(text)]
    hunks = []
    for header, end in zip(headers, boundaries[1:], strict=True):
        hunk = PrintedHunk(
            old_start=int(header["old_start"]),
            old_count=int(header["old_count"] or 1),
            new_start=int(header["new_start"]),
            new_count=int(header["new_count"] or 1),
            header=header[0],
            body=text[header.end() : end],
        )
        hunks.append(hunk)
    return FileDiff(text[: boundaries[0]], hunks)


def with_blank_context_restored(patch: bytes) -> bytes:
    """Puts back the blank lines of context at a patch's end, which an editor or a paste trims away."""
    hunks = parse_file(patch).hunks
    if not hunks:
        return patch
    last = hunks[-1]
    signs = [line[:1] for line in last.body.split(b"\n")[:-1]]
    context = signs.count(b" ") + signs.count(b"")
    missing = last.old_count - context - signs.count(b"-")
    if 0 < missing <= _LINES_OF_CONTEXT and missing == last.new_count - context - signs.count(b"+"):
        return patch + b" \n" * missing
    return patch


def split_hunks(path: str, text: bytes) -> list[Hunk]:
    """Returns the hunks of one file's diff. The diff should have no context, so that nearby changes stay separate."""
    head, printed = parse_file(text)
    if not printed or b"/dev/null" in head:
        return [Hunk(path, start=0, removed=0, added=0, head=text, body=b"")]
    # Drop the `index` line: it names the blob that results from all the hunks, which is wrong for a subset.
    head = _INDEX_LINE.sub(b"", head)
    return [Hunk(path, hunk.old_start, hunk.old_count, hunk.new_count, head, hunk.body) for hunk in printed]


def join_hunks(hunks: Sequence[Hunk]) -> bytes:
    """Returns a patch for `git apply --unidiff-zero`. Keep its bytes stable: stored revision ids depend on them."""
    by_path = groupby(sorted(hunks), key=lambda hunk: hunk.path)
    return b"".join(_join_file(list(of_one_file)) for _, of_one_file in by_path)


def _join_file(hunks: list[Hunk]) -> bytes:
    text = hunks[0].head
    # git places a hunk without context by its new line number, which depends on the hunks that are kept before it.
    shift = 0
    for hunk in hunks:
        if not hunk.body:
            continue
        new_start = hunk.start + shift
        # A side with no lines is numbered by the line before it.
        if hunk.removed == 0:
            new_start += 1
        if hunk.added == 0:
            new_start -= 1
        text += f"@@ -{hunk.start},{hunk.removed} +{new_start},{hunk.added} @@\n".encode()
        text += hunk.body
        shift += hunk.added - hunk.removed
    return text


def files_of(patch: bytes) -> dict[str, list[bytes]]:
    """Each path that a patch changes, with the text of its hunks, headers included. A binary file has none."""
    files: dict[str, list[bytes]] = {}
    for text in _FILE_HEADER.split(patch)[1:]:
        head, hunks = parse_file(text)
        # A path appears twice if a file becomes a symlink, or the reverse.
        texts = files.setdefault(_changed_path(head), [])
        texts += [hunk.header + hunk.body for hunk in hunks]
    return files


def _changed_path(head: bytes) -> str:
    """The path after the change. `head` begins with the `a/PATH b/PATH` that follows `diff --git`."""
    if renamed := _NEW_NAME.search(head):
        return _unquoted(renamed[1])
    # A path may contain spaces, even " b/". Both paths have the same length, so split the line in the middle.
    both = head.partition(b"\n")[0]
    second = both[len(both) // 2 + 1 :]
    return _unquoted(second).removeprefix("b/")


def _unquoted(name: bytes) -> str:
    """git puts a name with unusual characters in quotes, with C's escapes for its bytes."""
    if name.startswith(b'"'):
        name = name[1:-1].decode("unicode_escape").encode("latin-1")
    return os.fsdecode(name)
