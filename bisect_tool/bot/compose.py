"""The comment's text, within GitHub's size limit."""

from collections.abc import Sequence
from dataclasses import replace

from bisect_tool.commands.check import Verdict
from bisect_tool.model import Case, Result
from bisect_tool.report import markdown
from bisect_tool.report.folder import long_log, long_log_name
from bisect_tool.report.story import grouped
from bisect_tool.report.words import short

# GitHub takes 65,536 characters. Counting bytes is safe, and the rest is room for a recheck.
LIMIT, RECHECK_LIMIT = 56_000, 8_000
RESUME = "The time limit was reached. Comment again with the same request, and it goes on from here."
CUT = "The rest does not fit in a comment. It is in the run's folder on the runner."
SHORTEST_LOG = 1500


def _size(text: str) -> int:
    return len(text.encode(errors="replace"))


def _shortened(text: str, size: int) -> str:
    data = text.encode(errors="replace")
    if len(data) <= size:
        return text
    return (data[: size * 2 // 3] + b"\n[...]\n" + data[-(size // 3) :]).decode(errors="ignore")


def _fitted(parts: Sequence[str], limit: int) -> str:
    """Whole parts only, since half a code block would let its text out."""
    kept, room = [], limit - _size(CUT)
    for part in parts:
        if _size(part) + 2 <= room:
            kept.append(part)
            room -= _size(part) + 2
    return "\n\n".join(kept + [CUT] * (len(kept) < len(parts)))


def _brief(result: Result) -> Result:
    why = result.explanation and {**result.explanation, "patch": _shortened(result.explanation["patch"] or "", 6000)}
    commit = result.commit and replace(
        result.commit, subject=result.commit.subject[:300], author=result.commit.author[:100]
    )
    return replace(result, explanation=why, commit=commit, notes=[note[:1000] for note in result.notes])


def answer(results: Sequence[Result], unread: Sequence[str]) -> str:
    results = [_brief(result) for result in results]
    timed_out = any("time limit" in note for result in results for note in result.notes)
    parts = [RESUME] * timed_out + (markdown.batch_parts(results, unread) if len(results) > 1 or unread else [])
    shown = [members[0] for members in grouped(results).values()]
    parts += [markdown.markdown(result) for result in shown]
    room = max(SHORTEST_LOG, (LIMIT - sum(map(_size, parts)) - 1000) // len(results) - 400)
    logs = [markdown.folded(long_log_name(result), _shortened(long_log(result), room)) for result in results]
    return _fitted(parts + logs, LIMIT)


def recheck(tip: str, verdicts: Sequence[tuple[Case, Verdict]]) -> str:
    said = {"pass": "passes", "fail": "still fails", "skip": "could not be tested"}
    rows = [
        f"- {markdown.code(f'{case.name} {case.mode} {case.dtype}')} {said[verdict.outcome.verdict]} "
        + (markdown.code(verdict.outcome.signature[:200]) if verdict.outcome.signature else "")
        for case, verdict in verdicts
    ]
    return _fitted([f"### On trunk, at {short(tip)}", *rows], RECHECK_LIMIT)


def refusal(error: Exception) -> str:
    return f"### This request could not run\n\n{markdown.block(str(error)[:1500])}"


def working(step: str) -> str:
    return f"### Working on it\n\n{markdown.code(step[:300])}"
