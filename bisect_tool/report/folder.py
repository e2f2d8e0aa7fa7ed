"""The files of a result's folder."""

import json
import re
import shutil
from pathlib import Path

from bisect_tool.files import replacing, write_atomically
from bisect_tool.model import BisectResult
from bisect_tool.model.reproducer import CODE_DIFF, SCRIPT, TENSORS
from bisect_tool.redaction import redacted
from bisect_tool.report import story
from bisect_tool.report.earlier_files import RESULT, make_room
from bisect_tool.report.html import html
from bisect_tool.report.markdown import markdown
from bisect_tool.report.serialise import result_json
from bisect_tool.report.words import pair_words, printable, probe_words

SHORT_LOG = "guilty_commit.log"
PATCH = "cause.patch"
# This keeps the long log's whole file name under the limit of 255 bytes.
LONGEST_MODEL_NAME = 100


def long_log_name(result: BisectResult) -> str:
    """Returns the long log's file name, in the format that the nightly reports use."""
    case = result.case
    # Where no failure was seen, there is no crash or drop to name the log after.
    kind = result.status if result.status in ("not_reproduced", "error") else result.kind
    parts = ["run", case.scenario, kind]
    if not case.is_command:
        suite = case.suite or case.check or case.library or "file"
        model = case.name.removeprefix(f"{case.library}:")[:LONGEST_MODEL_NAME]
        threads = case.threads or "multiple"
        parts = [suite, model, case.mode, case.dtype, case.shape, case.wrapper, case.scenario, threads, kind]
    stem = re.sub(r"[^\w.+-]", "_", "-".join(parts), flags=re.ASCII)
    return f"{stem}_{SHORT_LOG}"


def long_log(result: BisectResult) -> str:
    lines = [story.headline(result), ""]
    if result.guilty:
        # Scripts that were written for git bisect look for this line.
        lines.append(f"{result.guilty} is the first bad commit")
        if story.is_fix(result):
            lines.append("(In git bisect's words. This search was for a fix.)")
        lines.append("")
    lines += [f"{name + ':':14}{value}" for name, value in story.facts(result)]
    lines += ["", *story.remarks(result)]
    if result.reproduce:
        lines += ["", "To reproduce:", f"  {result.reproduce}"]
    lines += [
        "",
        f"Bad end:  {story.end_words(result.bad)}",
        f"Good end: {story.end_words(result.good)}",
        f"Settings: {pair_words(result.settings)}",
        f"Versions: {pair_words(result.versions)}",
        f"Machine:  {story.fingerprint_words(result)}",
        "",
        "Probes, in order:",
    ]
    lines += [f"  {seen.outcome.verdict}  {probe_words(seen)}" for seen in result.probes]
    return printable("\n".join(lines)) + "\n"


def script_path(result: BisectResult) -> Path:
    """Returns where to write the reproducer script.

    A user's file of the same name is normally moved aside. If that file is the case's model, a rerun needs it, so the
    script takes another name.
    """
    path = result.out / SCRIPT
    if Path(result.case.model or "").resolve() == path.resolve():
        return path.with_name(f"shrunk_{SCRIPT}")
    return path


def _reproducer_files(result: BisectResult) -> dict[str, str | Path]:
    """Maps the name of each of the reproducer's files to its text, or to the file to copy."""
    reproducer = story.reproducer(result)
    if not reproducer:
        return {}
    files: dict[str, str | Path] = {script_path(result).name: reproducer.script}
    if reproducer.tensors:
        files[TENSORS] = (result.logs or result.out) / reproducer.tensors
    if reproducer.code_diff:
        files[CODE_DIFF] = reproducer.code_diff
    return files


def _write(path: Path, content: str | Path) -> None:
    if isinstance(content, str):
        write_atomically(path, content)
        return
    with replacing(path) as partial:
        shutil.copyfile(content, partial)


def write_result(result: BisectResult) -> None:
    # Take the patch before redaction: it is the project's own source, and must still apply.
    patch = story.patch(result)
    # Redact before rendering, since a secret is no longer recognised once it is escaped or shortened.
    result = redacted(result)
    result.out.mkdir(parents=True, exist_ok=True)
    files = {long_log_name(result): long_log(result), "report.md": markdown(result), "report.html": html(result)}
    if patch:
        files[PATCH] = patch
    if result.guilty and result.bad and result.good:
        files[SHORT_LOG] = f"{result.guilty}\nStart commit: {result.bad.commit}\nEnd commit: {result.good.commit}\n"
        others = [cause.commit.sha for cause in result.causes if cause.commit != result.commit]
        files[SHORT_LOG] += "".join(f"Also guilty: {sha}\n" for sha in others)

    # Write result.json first, so that even after a crash it lists every file that the tool has written.
    contents = files | _reproducer_files(result)
    document = {**result_json(result), "files": sorted(contents)}
    make_room(result.out, document)
    write_atomically(result.out / RESULT, json.dumps(document, indent=2) + "\n")
    for name, content in contents.items():
        _write(result.out / name, content)
