"""The part of a check's log that shows its failure."""

import re
from pathlib import Path

from bisect_tool.files import read_tail

TAIL_BYTES = 100_000
# A longer traceback loses its outermost frames, which are the least telling.
MOST_TRACEBACK_LINES = 40
MOST_OTHER_LINES = 15
LONGEST_LINE = 200
_TRACEBACK = re.compile(r"Traceback \(most recent call last\)|Fatal Python error")
# The lines that `CheckSpec` writes around the check's own output.
_OF_THE_LOG = re.compile(r"--- (stdout|stderr|exit |C\+\+: |timed out)")


def log_excerpt(log: Path) -> str:
    """Returns the last traceback in the log, or else the last lines that the check printed."""
    if not log.is_file():
        return ""
    # The log begins with the command.
    output = read_tail(log, TAIL_BYTES).rpartition("\n--- stdout\n")[2]
    lines = [line[:LONGEST_LINE] for line in output.splitlines() if line.strip() and not _OF_THE_LOG.match(line)]
    starts = [index for index, line in enumerate(lines) if _TRACEBACK.search(line)]
    return "\n".join(lines[starts[-1] :][-MOST_TRACEBACK_LINES:] if starts else lines[-MOST_OTHER_LINES:])
