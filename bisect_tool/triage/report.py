"""From a report's text to a plan."""

import json
from collections.abc import Iterable

from bisect_tool.errors import InputError
from bisect_tool.triage.blocks import Table, blocks
from bisect_tool.triage.ends import Ends
from bisect_tool.triage.plan import Plan
from bisect_tool.triage.rows import cases_in, is_case_table
from bisect_tool.triage.transcripts import Transcript
from bisect_tool.triage.untrusted import as_data
from bisect_tool.triage.vocabulary import BAD, GOOD, Settings, settings_in, words

LONGEST_CAPTION = 14


def _carried_over(commands: list[Settings], case: Settings) -> Settings:
    """What a repro line says for a row. Its model, and the batch size that goes with it, are its own."""
    own = [command for command in commands if command.get("model") == case["model"]]
    command = next(iter(own or commands), {})
    same_run = bool(own) and case.get("threads") in (None, command.get("threads"))
    dropped = ("model", "all_threads", *(() if same_run else ("batch_size",)), *(() if own else ("suite",)))
    return {name: value for name, value in command.items() if name not in dropped}


def add_cases(plan: Plan, cases: Iterable[Settings]) -> None:
    seen = set()
    for case in cases:
        both = (
            [{**case, "threads": threads} for threads in ("multiple", "single")]
            if case.pop("all_threads", 0)
            else [case]
        )
        for one in both:
            try:
                safe = as_data(one, plan.notes)
            except InputError as error:
                plan.unread.append(f"{str(one.get('model'))[:200]} ({error})")
                continue
            name = json.dumps({key: value for key, value in safe.items() if key not in ("kind", "runner_args")})
            if name not in seen:
                seen.add(name)
                plan.add(safe)
    plan.notes = list(dict.fromkeys(plan.notes))


def read_report(text: str, title: str = "") -> Plan:
    """For each setting, a row beats its table's caption, which beats a repro line, which beats the title."""
    plan, ends = Plan(), Ends()
    transcript, caption = Transcript(plan.unread), ""
    rows: list[Settings] = []
    captioned: Settings = {}
    has_tables = False
    for block in blocks(text):
        if isinstance(block, Table):
            if is_case_table(block):
                has_tables = True
                rows += [{**captioned, **case} for case in cases_in(block, plan.unread)]
            elif not ends.read_table(block, caption) and any(
                "fail" in cell.lower() for row in block.rows for cell in row
            ):
                plan.unread.append(f"a table headed {' | '.join(block.header)[:200]} (no column names the model)")
            caption, captioned = "", {}
        elif block.strip() and not transcript.read_line(block, ends.section):
            if not title:
                title = block
                ends.read_line(block.lstrip("# "))
                caption = block
                continue
            ends.read_line(block)
            if len(words(block[:500]).split()) <= LONGEST_CAPTION:
                caption, captioned = block, settings_in(block) or captioned
    plan.good, plan.bad = ends.named(GOOD), ends.named(BAD)
    for repo in sorted((plan.good.keys() ^ plan.bad.keys()) - {"pytorch"}):
        plan.notes.append(f"Only one end of {repo} is named, so PyTorch's pin of it is used.")
        plan.good.pop(repo, None)
        plan.bad.pop(repo, None)
    defaults = ({"device": "xpu"} if "torch-xpu-ops" in plan.bad else {}) | settings_in(title)
    cases = ({**_carried_over(transcript.commands, row), **row} for row in rows) if has_tables else transcript.cases()
    add_cases(plan, ({**defaults, **case} for case in cases))
    return plan
