"""Shows what was inferred from a report, and has it confirmed before anything runs."""

import sys
from dataclasses import replace

import click

from bisect_tool.errors import InputError
from bisect_tool.redaction import redacted
from bisect_tool.report.words import count, printable
from bisect_tool.triage.plan import Plan
from bisect_tool.triage.settle import understood


def show_what_is_unsure(plan: Plan) -> None:
    lines = [f"Not read: {entry}" for entry in plan.unread]
    lines += [*plan.notes, *(f"Inferred: {inference.text}" for inference in plan.inferred)]
    for line in lines:
        click.echo(printable(redacted(line)), err=True)


def confirmed(plan: Plan, *, yes: bool) -> Plan:
    """Returns the plan with nothing left to confirm, or raises `InputError`."""
    show_what_is_unsure(plan)
    click.echo(printable(redacted(f"Understood: {understood(plan)}")), err=True)
    if plan.inferred and not yes:
        can_ask = sys.stdin is not None and sys.stdin.isatty()
        if not can_ask or not click.confirm("Is that right?", err=True):
            raise InputError(
                f"nothing was run, since the report only implies {count(len(plan.inferred), 'value')}; "
                "confirm with --yes, correct a value with its flag, or delete `inferred` from a saved plan"
            )
    return replace(plan, inferred=[])
