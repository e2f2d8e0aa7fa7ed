"""The comment's text, within GitHub's size limit."""

from collections.abc import Sequence
from dataclasses import replace

from bisect_tool.api import BisectResult, RecheckResult
from bisect_tool.bot.order import FLAGS
from bisect_tool.model.explanation import Explanation
from bisect_tool.model.reproducer import SCRIPT
from bisect_tool.redaction import redacted
from bisect_tool.report import markdown
from bisect_tool.report.folder import long_log, long_log_name
from bisect_tool.report.local_paths import without_folders
from bisect_tool.report.recheck import recheck_parts
from bisect_tool.report.story import best_explained, grouped
from bisect_tool.triage.settle import OpenQuestionError, understood

# GitHub allows 65,536 characters. These limits are in bytes, which is safe, and leave room to add a recheck.
LIMIT = 56_000
RECHECK_LIMIT = 8_000
# Quoted text can be of any length. With these caps, one result fits in a comment several times over.
LONGEST_PATCH = 6000
LONGEST_SCRIPT = 12_000
LONGEST_NOTE = 1000
LONGEST_ERROR = 1500
LONGEST_LINE = 300
LONGEST_AUTHOR = 100
LONGEST_ACCOUNT = 2500
# A shorter excerpt would be useless, so some logs are left out instead.
SHORTEST_LOG = 1500
# Bytes reserved for the comment's closing note, and for each log's <details> tags and title.
ROOM_AT_THE_END = 1000
ROOM_AROUND_A_LOG = 400

RESUME = "The time limit was reached. Comment again with the same request, and it goes on from here."
STOPPED = (
    "### Stopped\n\nThe job was cancelled or failed. Comment again with the same request, and it goes on from here."
)
CONFIRM = "Reply `@bisect-acc yes` if they are right, or give the flag that corrects one."
CUT = "The rest does not fit in a comment. It is in the run's folder on the runner."
LONG_SCRIPT = f"{SCRIPT} is too long for a comment. It is in the run's folder on the runner."
_BETWEEN_PARTS = "\n\n"


def answer(results: Sequence[BisectResult], unread: Sequence[str], account: Sequence[str] = ()) -> str:
    """Returns the comment that reports the results. `account` holds notes on how the issue's report was read."""
    results = [_brief(redacted(result)) for result in results]
    parts = []
    if any(result.timed_out for result in results):
        parts.append(RESUME)
    if len(results) > 1 or unread:
        parts += markdown.batch_parts(results, unread)
    for members in grouped(results).values():
        parts += markdown.result_parts(best_explained(members))
    parts += _folded_lines("How the report was read", account)

    room = LIMIT - sum(map(_size, parts)) - ROOM_AT_THE_END
    for_each_log = max(SHORTEST_LOG, room // len(results) - ROOM_AROUND_A_LOG)
    for result in results:
        # Leave out the log's reproduce command, which works only on the machine that ran the search.
        log = long_log(replace(result, reproduce=None))
        parts.append(markdown.folded(long_log_name(result), _shortened(without_folders(log), for_each_log)))
    return _fitted(parts, LIMIT)


def recheck(result: RecheckResult) -> str:
    return _fitted(recheck_parts(result), RECHECK_LIMIT)


def usage(error: Exception) -> str:
    parts = [
        f"### This request could not run\n\n{markdown.block(str(error)[:LONGEST_ERROR])}",
        "Usage:",
        "- `@bisect-acc` bisects this issue's report.\n"
        "- `@bisect-acc --model M --good X --bad Y` overrides it with flags.\n"
        "- `@bisect-acc recheck` runs its cases at the tip, or `--at` a ref, and perhaps with a `--revert`.",
        f"The flags are {', '.join(map(markdown.code, FLAGS))}.",
    ]
    return _BETWEEN_PARTS.join(parts)


def questions(error: OpenQuestionError) -> str:
    plan = error.plan
    parts = ["### This request could not run yet", f"Understood: {markdown.code(understood(plan)[:LONGEST_ERROR])}"]
    for question in error.questions:
        # Offer only the flags that a comment can give. The others set a command or a variable, which an issue must not.
        flags = [flag for flag in question.flags if flag.split()[0] in FLAGS]
        remedy = f"Reply to `@bisect-acc` with {' or '.join(map(markdown.code, flags))}."
        if not flags:
            remedy = f"That takes {markdown.code(question.flags[0])}, so run `bisect-acc triage` yourself."
        parts.append(f"- {markdown.code(question.text[:LONGEST_NOTE])}. {remedy}")
    if not error.questions:
        parts.append(f"The report does not say these outright. {CONFIRM}")
        parts += [f"- {markdown.code(inference.text[:LONGEST_NOTE])}" for inference in plan.inferred]
    parts += _folded_lines("What was not read", plan.unread)
    parts += _folded_lines("How the report was read", [*plan.notes, *plan.sources])
    return _fitted(parts, RECHECK_LIMIT)


def _folded_lines(title: str, lines: Sequence[str]) -> list[str]:
    if not lines:
        return []
    return [markdown.folded(title, _shortened("\n".join(lines), LONGEST_ACCOUNT))]


def refusal(error: Exception) -> str:
    return f"### This request could not run\n\n{markdown.block(str(error)[:LONGEST_ERROR])}"


def working(step: str) -> str:
    return f"### Working on it\n\n{markdown.code(step[:LONGEST_LINE])}"


def _brief(result: BisectResult) -> BisectResult:
    result = replace(result, notes=tuple(note[:LONGEST_NOTE] for note in result.notes))
    if commit := result.commit:
        commit = replace(commit, subject=commit.subject[:LONGEST_LINE], author=commit.author[:LONGEST_AUTHOR])
        result = replace(result, commit=commit)
    if result.explanation:
        result = replace(result, explanation=_brief_explanation(result.explanation))
    return result


def _brief_explanation(why: Explanation) -> Explanation:
    if why.cause:
        why = replace(why, cause=replace(why.cause, patch=_shortened(why.cause.patch, LONGEST_PATCH)))
    reproducer = why.reproducer
    if not reproducer:
        return why
    if reproducer.code_diff:
        reproducer = replace(reproducer, code_diff=_shortened(without_folders(reproducer.code_diff), LONGEST_PATCH))
    # Part of a script is of no use.
    if _size(reproducer.script) > LONGEST_SCRIPT:
        return replace(why, reproducer=replace(reproducer, script=""), summary=(*why.summary, LONG_SCRIPT))
    return replace(why, reproducer=reproducer)


def _size(text: str) -> int:
    return len(text.encode(errors="replace"))


def _shortened(text: str, size: int) -> str:
    """Cuts out the middle of the text, keeping two thirds of `size` bytes from the start and one third from the end."""
    data = text.encode(errors="replace")
    if len(data) <= size:
        return text
    return (data[: size * 2 // 3] + b"\n[...]\n" + data[-(size // 3) :]).decode(errors="ignore")


def _fitted(parts: Sequence[str], limit: int) -> str:
    """Joins the parts that fit in `limit`. No part is cut, since a cut code block would expose its text as Markdown."""
    kept = []
    room = limit - _size(CUT)
    for part in parts:
        needed = _size(part) + len(_BETWEEN_PARTS)
        if needed <= room:
            kept.append(part)
            room -= needed
    if len(kept) < len(parts):
        kept.append(CUT)
    return _BETWEEN_PARTS.join(kept)
