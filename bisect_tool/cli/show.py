"""Printing results, for a person or a program."""

import json
from collections.abc import Sequence
from typing import Any

import click

from bisect_tool.api import CancelledError, Case, Progress, Request, SearchCancelledError
from bisect_tool.commands.forecast import batch_forecast_text, forecast_text, forecasts
from bisect_tool.model import BisectResult
from bisect_tool.model.result import FORMAT
from bisect_tool.redaction import redacted
from bisect_tool.report import terminal
from bisect_tool.report.cases import case_rows
from bisect_tool.report.serialise import result_json
from bisect_tool.report.status import suspects_words
from bisect_tool.report.words import printable

# Exit codes: an error, no single commit, an end that misbehaves, found.
WORST_FIRST = (1, 4, 3, 0)


def print_json(document: Any) -> None:
    click.echo(json.dumps(redacted(document), indent=2))


def show_one(result: BisectResult, *, as_json: bool) -> int:
    """Returns the exit code. With --json, what a person would read goes to stderr."""
    terminal.show_result(result, stderr=bool(as_json))
    if as_json:
        print_json(result_json(result))
    return result.exit_code


def show_all(results: Sequence[BisectResult], *, as_json: bool) -> int:
    """Returns the worst exit code."""
    terminal.show_batch(results, stderr=bool(as_json))
    if as_json:
        print_json({"format": FORMAT, "results": [result_json(result) for result in results]})
    return min((result.exit_code for result in results), key=WORST_FIRST.index)


def show_forecasts(request: Request, cases: Sequence[Case], *, as_json: bool, is_batch: bool) -> None:
    with Progress() as progress:
        planned = forecasts(request, cases, progress)
    if as_json:
        print_json({"format": FORMAT, "forecasts": planned} if is_batch else planned[0])
    else:
        click.echo(batch_forecast_text(planned) if is_batch else forecast_text(planned[0]))


def show_so_far(error: CancelledError, *, as_json: bool) -> None:
    """Prints what an interrupted command had found, if it had begun to search."""
    if not isinstance(error, SearchCancelledError):
        return
    if not error.is_batch:
        show_one(error.results[0], as_json=as_json)
        return
    show_all(error.results, as_json=as_json)
    names = case_rows([result.case for result in error.results])
    for result in error.results:
        if result.suspects:
            suspects = suspects_words(result.suspects, len(result.suspects))
            click.echo(printable(f"Suspects for {names[result.case]}: {suspects}"), err=as_json)
