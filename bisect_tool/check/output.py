"""For --compare-output: what a command prints at the good end, and whether it prints the same at another commit."""

import difflib
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from bisect_tool.check.figures import finite_only
from bisect_tool.errors import InputError
from bisect_tool.model import Outcome
from bisect_tool.model.environment import COMMIT_VARIABLE, Environment
from bisect_tool.redaction import redacted

SIGNATURE = "the output differs from the good end's"
# Lining up two outputs takes time by the square of their lines.
MOST_LINES = 5000
_MOST_BYTES = 1 << 20
_LONGEST_LINE_SHOWN = 120
# Two runs in a row may print the same date or time of day, though a later run will not.
_DATE_OR_TIME = re.compile(r"\b\d{4}-\d\d-\d\d(?!\d)|(?<![\d:])\d\d:\d\d:\d\d(?:[.,]\d+)?")
_NUMBER = re.compile(r"[-+]?\d+\.?\d*(?:[eE][-+]?\d+)?")


def comparable_lines(environment: Environment) -> list[str]:
    """Returns the lines that the check has just printed, with torch's version and commit and any times masked."""
    with (environment.scratch / "stdout").open("rb") as file:
        printed = file.read(_MOST_BYTES + 1)
    if len(printed) > _MOST_BYTES or printed.count(b"\n") > MOST_LINES:
        raise InputError(f"--compare-output reads at most {MOST_LINES:,} lines and 1 MB; print less, or a digest")
    text = redacted(printed.decode(errors="replace"))
    for name in _names_of_torch(environment):
        text = re.sub(rf"(?<![\d.]){re.escape(name)}(?!\.?\d)(?:\+[\w.]+)?", "<version>", text)
    return _DATE_OR_TIME.sub("...", text).splitlines()


def _names_of_torch(environment: Environment) -> list[str]:
    """Returns its version without the local part, and the commits of its binaries and of its Python files."""
    names = [(environment.version or "").partition("+")[0], environment.env.get(COMMIT_VARIABLE, "")]
    for version_file in environment.site.glob("torch/version.py") if environment.site else ():
        names += re.findall(r"\b[0-9a-f]{40}\b", version_file.read_text("utf-8", "replace"))
    return [name for name in names if name]


def keep(lines: Sequence[str], log: Path) -> None:
    log.with_suffix(".output").write_text("".join(f"{line}\n" for line in lines), "utf-8")


def kept_beside(log: Path) -> list[str]:
    return log.with_suffix(".output").read_text("utf-8").splitlines()


@dataclass(frozen=True)
class ExpectedOutput:
    """The lines that every run of the good end printed, in stretches. Anything may be printed between two stretches.

    The first stretch is empty if the runs began differently, and the last if they ended differently.
    """

    stretches: tuple[tuple[str, ...], ...]

    @classmethod
    def common_to(cls, runs: Sequence[Sequence[str]]) -> "ExpectedOutput":
        # None stands for a place at which the runs so far differ. It equals no line, so it stays a difference.
        common: list[str | None] = list(runs[0])
        for lines in runs[1:]:
            blocks = difflib.SequenceMatcher(None, common, lines).get_opcodes()
            common = [
                line for tag, start, end, *_ in blocks for line in (common[start:end] if tag == "equal" else [None])
            ]
        stretches: list[list[str]] = [[]]
        for line in common:
            if line is None:
                stretches.append([])
            else:
                stretches[-1].append(line)
        return cls(tuple(map(tuple, stretches)))

    @property
    def lines(self) -> list[str]:
        return [line for stretch in self.stretches for line in stretch]

    def failure_of(self, lines: Sequence[str]) -> Outcome | None:
        if self._matches(lines):
            return None
        expected, printed = self._first_difference(lines)
        message = f"it prints {_quoted(printed)} where the good end prints {_quoted(expected)}"
        return Outcome("fail", SIGNATURE, figures=_error(expected, printed), symptom="wrong_result", message=message)

    def _matches(self, lines: Sequence[str]) -> bool:
        first, *others = self.stretches
        if not others:
            return tuple(lines) == first
        *middle, last = others
        start, end = len(first), len(lines) - len(last)
        if start > end or tuple(lines[:start]) != first or tuple(lines[end:]) != last:
            return False
        # Taking each stretch at its earliest place leaves the most room for those that follow.
        rest = _joined(lines[start:end])
        for stretch in middle:
            _, found, rest = rest.partition(_joined(stretch))
            if not found:
                return False
            rest = f"\n{rest}"
        return True

    def _first_difference(self, lines: Sequence[str]) -> tuple[str | None, str | None]:
        """Returns an expected line that is missing and the line in its place, or else None and a line too many."""
        expected = self.lines
        blocks = difflib.SequenceMatcher(None, expected, lines).get_opcodes()
        for tag, start, _, new_start, new_end in blocks:
            if tag in ("replace", "delete"):
                # The lines in its place may include some that vary from run to run, so the likest one is taken.
                likest = difflib.get_close_matches(expected[start], lines[new_start:new_end], n=1, cutoff=0)
                return expected[start], next(iter(likest), None)
        extra = [lines[new_start] for tag, _, _, new_start, _ in blocks if tag == "insert"]
        return None, extra[-1] if extra else None


def _joined(lines: Sequence[str]) -> str:
    return "\n" + "".join(f"{line}\n" for line in lines)


def _quoted(line: str | None) -> str:
    return "nothing" if line is None else repr(line[:_LONGEST_LINE_SHOWN])


def _error(expected: str | None, printed: str | None) -> dict[str, float]:
    """Where two lines differ only in numbers, the largest difference is the failure's error, and so its fingerprint."""
    if expected is None or printed is None or _NUMBER.split(expected) != _NUMBER.split(printed):
        return {}
    pairs = zip(_NUMBER.findall(expected), _NUMBER.findall(printed), strict=True)
    return finite_only({"error": max((abs(float(old) - float(new)) for old, new in pairs), default=0.0)})
