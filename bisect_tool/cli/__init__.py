"""The command line. Commands import the rest only when they run, which keeps --help quick."""

import difflib
import io
import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import NoReturn

import click

from bisect_tool.cancellation import CancelledError
from bisect_tool.cli import (
    bisect,
    bot,
    cache,
    check,
    demo,
    doctor,
    explain,
    interrupts,
    mark,
    recheck,
    status,
    triage,
    watch,
)
from bisect_tool.errors import CannotRunError, InputError
from bisect_tool.redaction import redacted, remember

_MODULES = (demo, check, triage, watch, recheck, explain, status, mark, bot, doctor, cache)
COMMANDS = {module.command.name: module.command for module in _MODULES}
# Set inside git hooks, where they would point every git command at the user's checkout.
_GIT_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY")

_EXIT_CANNOT_RUN = 1
_EXIT_BAD_INPUT = 2


def _exit_with(message: str, code: int) -> NoReturn:
    one_line = " ".join(redacted(message).split())
    with suppress(OSError):  # stderr may be a file on a disk that is full
        click.echo(f"bisect-acc: {one_line}", err=True)
    sys.exit(code)


def _prepare_process() -> None:
    # A commit's subject or a log may hold characters that the terminal's encoding lacks.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    for variable in _GIT_VARIABLES:
        os.environ.pop(variable, None)


def _run(words: list[str]) -> int:
    """Runs the command that the first word names, or else a bisection. Returns the exit code."""
    command = bisect.command
    program = "bisect-acc"
    if words[0] in COMMANDS:
        name, *words = words
        command = COMMANDS[name]
        program = f"bisect-acc {name}"
    elif not words[0].startswith("-"):
        close = difflib.get_close_matches(words[0].lower(), COMMANDS, n=2)
        advice = f"did you mean {' or '.join(close)}?" if close else "a search takes only flags"
        raise click.UsageError(f"there is no command {words[0]!r}; {advice}")
    return command.main(words, program, standalone_mode=False) or 0


def _run_until_interrupted(words: list[str]) -> int:
    listener = interrupts.Interrupts()
    listener.listen()
    try:
        with listener.cancellation.scope():
            return _run(words)
    except CancelledError as error:
        from bisect_tool.cli.show import show_so_far

        with suppress(OSError, SystemExit):  # the terminal or the pipe may be gone, on which rich exits
            show_so_far(error, as_json="--json" in words)
        raise
    except Exception as error:
        # Ctrl-C ends git too, and a hang-up takes the terminal away. Neither is the error to report.
        if listener.cancellation.is_cancelled:
            raise CancelledError from error
        raise


def main(arguments: Sequence[str] | None = None) -> NoReturn:
    if arguments is None:
        arguments = sys.argv[1:]
    _prepare_process()
    remember(list(arguments))
    try:
        sys.exit(_run_until_interrupted(list(arguments) or ["--help"]))
    except click.ClickException as error:
        _exit_with(f"{error.format_message()} (see --help)", _EXIT_BAD_INPUT)
    except InputError as error:
        _exit_with(str(error), _EXIT_BAD_INPUT)
    except CannotRunError as error:
        _exit_with(str(error), _EXIT_CANNOT_RUN)
    except (click.Abort, KeyboardInterrupt, CancelledError):
        _exit_with(interrupts.MESSAGE, interrupts.EXIT_CODE)
    except OSError as error:
        from bisect_tool.files import DISK_FULL, DISK_FULL_ERRORS

        if error.errno in DISK_FULL_ERRORS:
            _exit_with(DISK_FULL, _EXIT_CANNOT_RUN)
        if error.filename:
            _exit_with(f"cannot use {error.filename}: {error.strerror}", _EXIT_CANNOT_RUN)
        _exit_with(str(error), _EXIT_CANNOT_RUN)
