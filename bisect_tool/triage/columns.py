"""What the columns of a table of results mean, by their headings and their cells."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cmp_to_key

from bisect_tool.triage.claims import Place
from bisect_tool.triage.figures import better_way, measure_in
from bisect_tool.triage.headings import role_of
from bisect_tool.triage.refs import OTHER, Ref, Strength, refs_in
from bisect_tool.triage.table import Table
from bisect_tool.triage.verdicts import marks_in, side_of
from bisect_tool.triage.versions import Form, is_older, is_same
from bisect_tool.triage.vocabulary import BAD, GOOD, Settings, fails, find, meaning_of, meanings, models_in, settings_in

# Enough rows to tell what a column holds.
_ROWS_SAMPLED = 20
# As in `2.9/2.10`, which would otherwise be taken for a path.
_BETWEEN_VERSIONS = re.compile(r"(?<=\d)/(?=\d)")
# As in `EagerRatio`.
_WITHIN_CAMEL_CASE = re.compile(r"(?<=[a-z])(?=[A-Z][a-z])")


@dataclass
class Column:
    heading: str
    # `model`, `reason`, `category`, `status` or a setting's name. None for statuses or figures of any other heading.
    role: str | None
    # The end whose results it holds.
    side: str | None = None
    ref: Ref | None = None
    # For a ratio of the two ends, the one above the line.
    numerator: str | None = None
    # The two refs, if its heading sets one against the other.
    compared: list[Ref] = field(default_factory=list)
    # What vocabulary.yaml's `headings` finds in it.
    traits: list[str] = field(default_factory=list)
    # What its heading adds to a row's settings, as `bf16` or `ptq_new` does.
    settings: Settings = field(default_factory=dict)
    measure: str | None = None
    better: str | None = None

    @property
    def holds_results(self) -> bool:
        return self.role in (None, "status")

    @property
    def is_comparison(self) -> bool:
        return bool(self.numerator or {"ratio", "loss", "change"}.intersection(self.traits))

    @property
    def is_of_a_backend(self) -> bool:
        return bool({"eager", "compiled"}.intersection(self.traits))

    @property
    def is_eager(self) -> bool:
        return "eager" in self.traits and "compiled" not in self.traits


def with_true_header(table: Table) -> Table:
    """Markdown must have a header, so a table that has none gets its first row there."""
    if any(" " not in cell and models_in(cell) for cell in table.header):
        return Table([""] * len(table.header), [table.header, *table.rows], table.line)
    # A second row of headings, such as `training` under each dtype. A merged first heading leaves it a cell short.
    second = table.rows[0] if table.rows else []
    if 1 < len(second) <= len(table.header) and all(meaning_of("settings.mode", cell) for cell in second if cell):
        below = [""] * (len(table.header) - len(second)) + second
        return Table(
            [" ".join(pair).strip() for pair in zip(table.header, below, strict=True)], table.rows[1:], table.line
        )
    return table


def with_model(table: Table, model: str) -> Table:
    return Table(["model", *table.header], [[model, *row] for row in table.rows], table.line)


def columns_of(table: Table, known: Sequence[Ref] = ()) -> list[Column]:
    """`known` has the refs that the text above the table names."""
    place = Place(table.line, " | ".join(table.header))
    columns = [_column(heading, place, known) for heading in table.header]
    if not any(column.role == "model" for column in columns):
        _find_models(table, columns)
    _order_refs(table, columns)
    return columns


def _column(heading: str, place: Place, known: Sequence[Ref]) -> Column:
    column = Column(heading, role_of(heading))
    if not column.holds_results:
        return column
    spelt_out = _WITHIN_CAMEL_CASE.sub(" ", heading)
    column.traits = meanings("headings", spelt_out)
    column.measure = measure_in(spelt_out)
    column.better = better_way(spelt_out)
    # A heading says just `cpp` for the wrapper.
    stated = settings_in(re.sub(r"(?i)cpp(?![\W_]*wrapper)", "cpp wrapper", heading))
    column.settings = {name: value for name, value in stated.items() if value != "inductor"}
    if {"eager", "compiled"} <= set(column.traits):  # one over the other
        column.better = "higher"

    refs = _refs_in_heading(heading, place, known)
    roles = [mark.side for mark in marks_in(heading) if not mark.is_verdict]
    if len(set(roles)) == 1 and not refs and re.search(r"(?i)\b(vs|versus)\b", heading):  # `XPU vs. baseline`
        column.numerator = BAD
    elif len(set(roles)) == 2:
        column.numerator = roles[0]
    elif len(refs) == 2 and refs[0].form is refs[1].form:
        column.numerator = GOOD if is_older(refs[0].text, refs[1].text) else BAD
        column.compared = refs
        refs[0].put(column.numerator, Strength.ORDER)
        refs[1].put(GOOD if column.numerator == BAD else BAD, Strength.ORDER)
    elif "expected" in column.traits:
        column.side = GOOD
    elif "ratio" not in column.traits or roles or column.measure == "memory":  # whose figure is a compression ratio
        column.ref = refs[0] if refs else None
        is_named = roles or re.search(r"(?i)\b(good|bad)\b", heading) or find("label_roles", heading)
        column.side = side_of(heading) if is_named else None
    return column


def _refs_in_heading(heading: str, place: Place, known: Sequence[Ref]) -> list[Ref]:
    """In `inductor norm 2.8.0`, the unknown word is no project's name if the text has spoken of that version."""
    refs: dict[str, Ref] = {}
    for ref in refs_in(f": {_BETWEEN_VERSIONS.sub(' / ', heading)}", place):
        if ref.owner == OTHER:
            ref.owner = next((other.owner for other in known if is_same(ref.text, other.text)), OTHER)
        if ref.owner != OTHER:
            refs.setdefault(ref.text, ref)
    return list(refs.values())


def _cells(table: Table, index: int) -> list[str]:
    return [row[index] for row in table.rows[:_ROWS_SAMPLED] if index < len(row)]


def _find_models(table: Table, columns: list[Column]) -> None:
    """Under a heading that does not say so, or none."""
    for index, column in enumerate(columns):
        cells = _cells(table, index)
        names = [cell for cell in cells if " " not in cell and models_in(cell)]
        if column.role in (None, "category") and 2 * len(names) > len(cells):
            columns[index] = Column(column.heading, "model")
            return


def _repeats_newest(ref: Ref, oldest_first: list[Ref]) -> bool:
    """As `2.11 with the old driver` does beside `2.10` and `2.11`. Such a column is neither end."""
    same = [other for other in oldest_first if is_same(other.text, ref.text)]
    return len(same) > 1 and is_older(oldest_first[0].text, ref.text)


def _order_refs(table: Table, columns: list[Column]) -> None:
    """Of columns headed by refs, the oldest is the good end and the newest the bad. Hashes go by their failures."""
    headed = [(column.ref, index) for index, column in enumerate(columns) if column.ref]
    failures = {ref.text: sum(bool(fails(cell)) for cell in _cells(table, index)) for ref, index in headed}

    def compare(one: Ref, other: Ref) -> int:
        by_time = is_older(other.text, one.text) - is_older(one.text, other.text)
        by_form = (one.form is Form.MOVING) - (other.form is Form.MOVING)
        return by_time or by_form or failures[one.text] - failures[other.text]

    refs = sorted((ref for ref, _ in headed), key=cmp_to_key(compare))
    is_ordered = refs and compare(refs[0], refs[-1])
    for ref, index in headed:
        column = columns[index]
        if column.side == GOOD and _repeats_newest(ref, refs):
            column.side = None
        elif not column.side and is_ordered and is_same(ref.text, refs[0].text):
            column.side = GOOD
        elif not column.side and is_ordered and is_same(ref.text, refs[-1].text):
            column.side = BAD
        ref.put(column.side, Strength.ROLE)
