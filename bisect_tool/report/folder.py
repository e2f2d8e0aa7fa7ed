"""The files of a result's folder."""

import json
import re
from contextlib import suppress

from bisect_tool.files import write_atomically
from bisect_tool.model import Result
from bisect_tool.report import story
from bisect_tool.report.html import html
from bisect_tool.report.markdown import markdown
from bisect_tool.report.serialise import result_json
from bisect_tool.report.words import printable, probe_words

SHORT_LOG, PATCH = "guilty_commit.log", "cause.patch"


def long_log_name(result: Result) -> str:
    case = result.case
    parts = ["run", case.scenario, result.kind]
    if not case.run:
        suite = case.suite or case.check or case.library or "file"
        model = case.name.removeprefix(f"{case.library}:")[:100]
        threads = case.threads or "multiple"
        parts = [suite, model, case.mode, case.dtype, case.shape, case.wrapper, case.scenario, threads, result.kind]
    return re.sub(r"[^\w.+-]", "_", "-".join(parts), flags=re.ASCII) + f"_{SHORT_LOG}"


def long_log(result: Result) -> str:
    lines = [story.headline(result), ""]
    if result.guilty:
        lines += [f"{result.guilty} is the first bad commit"]
        lines += ["(In git bisect's words. This search was for a fix.)"] * story.is_fix(result) + [""]
    lines += [f"{name + ':':14}{value}" for name, value in story.facts(result)]
    lines += ["", *story.remarks(result)]
    lines += ["", "To reproduce:", f"  {result.reproduce}"] if result.reproduce else []
    lines += ["", f"Bad end:  {story.end_words(result.bad)}", f"Good end: {story.end_words(result.good)}"]
    lines += [f"Machine:  {story.fingerprint_words(result)}", "", "Probes, in order:"]
    lines += [f"  {seen.outcome.verdict}  {probe_words(seen)}" for seen in result.probes]
    return printable("\n".join(lines)) + "\n"


def _remove_earlier_answer(result: Result) -> None:
    """Only the files that an earlier result.json of ours lists."""
    with suppress(OSError, ValueError, KeyError, TypeError):
        for name in json.loads((result.out / "result.json").read_text("utf-8"))["files"]:
            if "/" not in name and name.endswith((SHORT_LOG, PATCH)):
                (result.out / name).unlink(missing_ok=True)


def write_result(result: Result) -> None:
    result.out.mkdir(parents=True, exist_ok=True)
    _remove_earlier_answer(result)
    files = {long_log_name(result): long_log(result), "report.md": markdown(result), "report.html": html(result)}
    if patch := (result.explanation or {}).get("patch"):
        files[PATCH] = patch
    if result.guilty and result.bad and result.good:
        files[SHORT_LOG] = f"{result.guilty}\nStart commit: {result.bad.commit}\nEnd commit: {result.good.commit}\n"
    document = {**result_json(result), "files": sorted(files)}
    write_atomically(result.out / "result.json", json.dumps(document, indent=2) + "\n")
    for name, text in files.items():
        write_atomically(result.out / name, text)
