"""For --compare-output: what a command prints at the good end, and whether it prints the same at another commit."""

import difflib
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from bisect_tool.check.figures import finite_only
from bisect_tool.errors import InputError
from bisect_tool.model import Outcome
from bisect_tool.model.environment import COMMIT_VARIABLE, Environment
from bisect_tool.redaction import redacted

# These are two failures, so that a line which is printed only now and then is not taken for the wrong value.
_CHANGED = "the output differs from the good end's"
_MISSING_OR_EXTRA = "the output has other lines than the good end's"
# By difflib's ratio, from which a line counts as a changed form of another.
_LIKENESS = 0.5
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
        counts = [Counter(lines) for lines in runs]
        common = [line if all(count[line] == counts[0][line] for count in counts) else None for line in runs[0]]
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
        differences = list(self._differences(lines))
        changed = [pair for pair in differences if _is_changed_line(*pair)]
        expected, printed = (changed or differences or [(None, None)])[0]
        message = f"it prints {_quoted(printed)} where the good end prints {_quoted(expected)}"
        signature = _CHANGED if changed else _MISSING_OR_EXTRA
        return Outcome("fail", signature, figures=_error(expected, printed), symptom="wrong_result", message=message)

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

    def _differences(self, lines: Sequence[str]) -> Iterator[tuple[str | None, str | None]]:
        """Yields the ends of each run of missing lines, each with the line in its place, and then the extra lines."""
        expected = self.lines
        blocks = difflib.SequenceMatcher(None, expected, lines).get_opcodes()
        for tag, start, end, new_start, new_end in blocks:
            if tag in ("replace", "delete"):
                for line in dict.fromkeys((expected[start], expected[end - 1])):
                    # The lines in its place may include some that vary from run to run, so the likest one is taken.
                    likest = difflib.get_close_matches(line, lines[new_start:new_end], n=1, cutoff=0)
                    yield line, next(iter(likest), None)
        yield from ((None, lines[new_start]) for tag, _, _, new_start, _ in reversed(blocks) if tag == "insert")


def _is_changed_line(expected: str | None, printed: str | None) -> bool:
    if expected is None or printed is None:
        return False
    return difflib.SequenceMatcher(None, _NUMBER.sub("0", expected), _NUMBER.sub("0", printed)).ratio() >= _LIKENESS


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
