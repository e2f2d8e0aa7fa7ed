"""Printing results, for a person or a program."""

import json
from collections.abc import Sequence
from typing import Any

import click

from bisect_tool.model import Result
from bisect_tool.model.result import FORMAT
from bisect_tool.report.serialise import result_json
from bisect_tool.report.terminal import show_batch, show_result

WORST_FIRST = (1, 4, 3, 0)


def print_json(document: Any) -> None:
    click.echo(json.dumps(document, indent=2))


def show(results: Sequence[Result], *, batch: bool, as_json: bool) -> int:
    """Returns the exit code. With --json, what a person would read goes to stderr."""
    if batch:
        show_batch(results, stderr=bool(as_json))
    else:
        show_result(results[0], stderr=bool(as_json))
    if as_json:
        documents = [result_json(result) for result in results]
        print_json({"format": FORMAT, "results": documents} if batch else documents[0])
    return min((result.exit_code for result in results), key=WORST_FIRST.index)
