"""Reading users' files and writing results."""

import errno
import json
import mmap
import os
import sys
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import yaml

from bisect_tool.errors import InputError

# In bytes. Reports, plans and recipes are read whole, and a larger file is assumed to be given by mistake.
LARGEST_INPUT = 5 * 1024 * 1024
# In bytes. A log can be of any size, so only its end is read, which shows how the command ended.
LONGEST_TAIL = 8 * 1024 * 1024
# In bytes. A log on disk keeps this much of a long output's start, and as much of its end.
KEPT_OF_LOG = 1024 * 1024
# Limits for YAML and JSON input. The largest plan has fewer values, and the deepest recipe a fifth as many levels.
MOST_VALUES = 120_000
MOST_LEVELS = 50

DISK_FULL_ERRORS = (errno.ENOSPC, errno.EDQUOT)
DISK_FULL = "the disk is full; free some space or run `bisect-acc cache prune`, then run it again"


def decode(data: bytes, what: str) -> str:
    if len(data) > LARGEST_INPUT:
        raise InputError(f"{what} is larger than the limit of 5 MB")
    try:
        return data.decode("utf-8-sig")  # drops a byte order mark
    except UnicodeDecodeError as error:
        raise InputError(f"{what} is not UTF-8 text; save it as UTF-8") from error


def read_text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return decode(file.read(LARGEST_INPUT + 1), str(path))
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error


class _Loader(yaml.CBaseLoader):
    """Every scalar stays text, so that 2.10 is not 2.1 and the hash 1234e56 is no number."""

    def construct_scalar(self, node: Any) -> Any:
        is_unquoted = not node.style
        if is_unquoted and node.value in ("", "~", "null"):
            return None
        return super().construct_scalar(node)

    def construct_mapping(self, node: Any, deep: bool = False) -> Any:
        mapping = super().construct_mapping(node, deep)
        # PyYAML would silently keep the last value of a repeated key.
        names = set()
        for key, _ in node.value:
            if key.value in names:
                raise yaml.MarkedYAMLError(problem=f"{key.value} is given twice", problem_mark=key.start_mark)
            names.add(key.value)
        return mapping


def _refuse_excess(values: int, levels: int, what: str) -> None:
    if levels > MOST_LEVELS:
        raise InputError(f"{what} is nested more than {MOST_LEVELS} deep, which is the limit")
    if values > MOST_VALUES:
        raise InputError(f"{what} holds more than {MOST_VALUES:,} values, which is the limit")


def _refuse_excess_yaml(text: str, what: str) -> None:
    """Raises `InputError` for an oversized document, before loading it. An alias counts as its full expansion."""
    values = 0
    characters = 0
    # `opened` holds each open collection's anchor and the two counts at its start. `anchored` holds the number of
    # values and characters that each anchor expands to.
    opened: list[tuple[str | None, int, int]] = []
    anchored: dict[str | None, tuple[int, int]] = {}
    for event in yaml.parse(text, _Loader):
        if isinstance(event, yaml.ScalarEvent):
            anchored[event.anchor] = (1, len(event.value))
            values += 1
            characters += len(event.value)
        elif isinstance(event, yaml.AliasEvent):
            more_values, more_characters = anchored.get(event.anchor, (1, 0))
            values += more_values
            characters += more_characters
        elif isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, values, characters))
            values += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, values_before, characters_before = opened.pop()
            anchored[anchor] = (values - values_before, characters - characters_before)
        _refuse_excess(values, len(opened), what)
        if characters > LARGEST_INPUT:
            raise InputError(f"{what} is larger than the limit of 5 MB once its aliases are filled in")


def _within_limits(document: Any, what: str) -> Any:
    level = [document]
    values = 0
    levels = 0
    while level:
        values += len(level)
        _refuse_excess(values, levels, what)
        lists = [item.values() if isinstance(item, dict) else item for item in level if isinstance(item, dict | list)]
        level = [item for items in lists for item in items]
        levels += 1
    return document


def parse_yaml(text: str, what: str) -> Any:
    try:
        _refuse_excess_yaml(text, what)
        # Aliases can nest the document deeper than it is written, so check again after loading.
        return _within_limits(yaml.load(text, _Loader), what)
    except (yaml.YAMLError, UnicodeError) as error:
        # The parser reads ahead, so it can hit its own, higher limit on nesting before ours is checked.
        if "exceeded max" in str(error):
            _refuse_excess(0, MOST_LEVELS + 1, what)
        on_one_line = " ".join(str(error).replace('in "<unicode string>",', "at").split())
        raise InputError(f"{what} is not valid YAML: {on_one_line}") from error


def parse_json(text: str | bytes, what: str) -> Any:
    """Raises `ValueError` for invalid JSON, so that each caller can word its own message."""
    try:
        return _within_limits(json.loads(text), what)
    except RecursionError:
        _refuse_excess(0, MOST_LEVELS + 1, what)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a temporary path to write, which then replaces `path` atomically. Readers never see a partial file."""
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_atomically(path: Path, text: str) -> None:
    with replacing(path) as partial:
        partial.write_text(text, encoding="utf-8", errors="replace")


def read_tail(path: Path, size: int = LONGEST_TAIL) -> str:
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - size))
        return file.read().decode(errors="replace")


def free_middle(path: Path, start: int) -> None:
    """Punches a hole in the middle of a long log, which is never read. Offsets stay valid, so writing can go on."""
    first = -(-(start + KEPT_OF_LOG) // mmap.PAGESIZE) * mmap.PAGESIZE
    length = (path.stat().st_size - LONGEST_TAIL - first) // mmap.PAGESIZE * mmap.PAGESIZE
    if length <= 0 or sys.platform != "linux":
        return
    # Not every file system can have holes.
    with suppress(OSError), path.open("r+b") as file:
        offset = max(first, os.lseek(file.fileno(), first, os.SEEK_DATA))
        if offset < first + length:
            with mmap.mmap(file.fileno(), first + length - offset, offset=offset) as middle:
                middle.madvise(mmap.MADV_REMOVE)


def cut_middle(path: Path, start: int = 0) -> None:
    """Cuts the log after offset `start` down to its head and tail. This works in place, so even on a full disk."""
    if not path.exists():  # the command could not be started
        return
    excess = path.stat().st_size - start - 2 * KEPT_OF_LOG
    notice = f"\n--- {excess:,} bytes are left out here\n".encode()
    if excess <= 0:
        return
    with path.open("r+b") as file:
        file.seek(start + KEPT_OF_LOG + excess)
        tail = file.read(KEPT_OF_LOG)
        file.truncate(start + KEPT_OF_LOG)
        file.seek(start + KEPT_OF_LOG)
        file.write(notice + tail)
