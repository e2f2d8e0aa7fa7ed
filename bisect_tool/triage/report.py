"""From a report's text to a plan."""

import json
from collections.abc import Iterable, Iterator

from bisect_tool.errors import InputError
from bisect_tool.triage.blocks import blocks
from bisect_tool.triage.ends import Ends
from bisect_tool.triage.plan import LONGEST_QUOTE, MAIN, Plan, unread_entry
from bisect_tool.triage.rows import cases_in, is_case_table
from bisect_tool.triage.table import Table
from bisect_tool.triage.transcripts import Transcript
from bisect_tool.triage.untrusted import as_data
from bisect_tool.triage.vocabulary import BAD, GOOD, LONGEST_TITLE, Settings, settings_in, word_count

# A longer line above a table is prose, whose words need not be about the table.
_MOST_WORDS_IN_CAPTION = 14


def read_report(text: str, title: str = "") -> Plan:
    """Without a title, the report's first line is taken for it."""
    reader = _Reader(title)
    for block in blocks(text):
        if isinstance(block, Table):
            reader.read_table(block)
        elif block.strip():
            reader.read_line(block)
    return reader.finish()


class _Reader:
    """What is known of a report so far.

    For each setting, a row beats its table's caption, which beats a repro line, which beats the title.
    """

    def __init__(self, title: str) -> None:
        self._title = title
        self._plan = Plan()
        self._ends = Ends()
        self._transcript = Transcript(self._plan.unread)
        self._has_case_table = False
        self._rows: list[Settings] = []
        # For the next table: the latest short line, and the settings of the latest one that stated any.
        self._caption = ""
        self._caption_settings: Settings = {}

    def read_table(self, table: Table) -> None:
        if is_case_table(table):
            self._has_case_table = True
            for case in cases_in(table, self._plan.unread):
                self._rows.append(self._caption_settings | case)
        else:
            has_ends = self._ends.read_table(table, self._caption)
            if not has_ends and _mentions_failure(table):
                headings = " | ".join(table.header)[:LONGEST_QUOTE]
                self._plan.unread.append(f"a table headed {headings} (no column names the model)")
        self._caption = ""
        self._caption_settings = {}

    def read_line(self, line: str) -> None:
        if self._transcript.read_line(line, self._ends.section):
            return
        if not self._title:
            self._title = line
            self._caption = line
            self._ends.read_line(line.lstrip("# "))
            return
        self._ends.read_line(line)
        if word_count(line[:LONGEST_TITLE]) <= _MOST_WORDS_IN_CAPTION:
            self._caption = line
            self._caption_settings = settings_in(line) or self._caption_settings

    def finish(self) -> Plan:
        plan = self._plan
        plan.good = self._ends.named(GOOD)
        plan.bad = self._ends.named(BAD)
        _drop_lone_ends(plan)

        defaults: Settings = {}
        if "torch-xpu-ops" in plan.bad:
            defaults["device"] = "xpu"
        defaults |= settings_in(self._title)
        add_cases(plan, (defaults | case for case in self._cases()))
        return plan

    def _cases(self) -> Iterator[Settings]:
        """Beside a table of cases, repro lines only fill in the settings that its rows lack."""
        if not self._has_case_table:
            yield from self._transcript.cases()
            return
        for row in self._rows:
            yield _settings_from_commands(self._transcript.commands, row) | row


def _mentions_failure(table: Table) -> bool:
    return any("fail" in " ".join(row).lower() for row in table.rows)


def _drop_lone_ends(plan: Plan) -> None:
    """A pinned repository can be searched only between two refs."""
    with_one_end = plan.good.keys() ^ plan.bad.keys()
    for repo in sorted(with_one_end - {MAIN}):
        plan.notes.append(f"Only one end of {repo} is named, so PyTorch's pin of it is used.")
        plan.good.pop(repo, None)
        plan.bad.pop(repo, None)


def _settings_from_commands(commands: list[Settings], row: Settings) -> Settings:
    """What the repro lines say for a row: the first line for its model, or else the first line of all."""
    if not commands:
        return {}
    dropped = {"model", "all_threads"}
    for_this_model = [command for command in commands if command.get("model") == row["model"]]
    if for_this_model:
        command = for_this_model[0]
        # A run on one thread has a batch size of its own.
        if row.get("threads") not in (None, command.get("threads")):
            dropped.add("batch_size")
    else:
        command = commands[0]
        dropped |= {"suite", "batch_size"}
    return {name: value for name, value in command.items() if name not in dropped}


def add_cases(plan: Plan, cases: Iterable[Settings]) -> None:
    """Adds each case once, without what a report may not set. One that makes no sense goes under `unread`."""
    seen = set()
    for case in _with_threads_expanded(cases):
        try:
            safe = as_data(case, plan.notes)
        except InputError as error:
            plan.unread.append(unread_entry(str(case.get("model")), error))
            continue
        identity = json.dumps({name: value for name, value in safe.items() if name not in ("kind", "runner_args")})
        if identity not in seen:
            seen.add(identity)
            plan.add(safe)
    # Cases that share a repro line have each left the same note.
    plan.notes = list(dict.fromkeys(plan.notes))


def _with_threads_expanded(cases: Iterable[Settings]) -> Iterator[Settings]:
    """The legacy script's `all` stands for two cases."""
    for case in cases:
        if case.pop("all_threads", False):
            yield {**case, "threads": "multiple"}
            yield {**case, "threads": "single"}
        else:
            yield case
