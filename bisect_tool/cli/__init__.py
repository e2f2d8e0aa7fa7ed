"""The command line. Commands import the rest only when they run, which keeps --help quick."""

import errno
import io
import os
import signal
import sys
from collections.abc import Sequence
from typing import NoReturn

import click

from bisect_tool.cli import bisect, bot, cache, check, demo, doctor, explain, triage
from bisect_tool.errors import CannotRunError, InputError

COMMANDS = {module.command.name: module.command for module in (demo, check, triage, explain, bot, doctor, cache)}


def _exit_with(message: str, code: int) -> NoReturn:
    click.echo(f"bisect-acc: {' '.join(message.split())}", err=True)
    sys.exit(code)


def _interrupt(*_: object) -> NoReturn:
    raise KeyboardInterrupt


def main(arguments: Sequence[str] | None = None) -> NoReturn:
    words = list(sys.argv[1:] if arguments is None else arguments) or ["--help"]
    name = words.pop(0) if words[0] in COMMANDS else None
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    for number in (signal.SIGINT, signal.SIGTERM, *([] if signal.getsignal(signal.SIGHUP) else [signal.SIGHUP])):
        signal.signal(number, _interrupt)
    # Set inside git hooks, where they would point every git command at the user's checkout.
    for variable in ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY"):
        os.environ.pop(variable, None)
    try:
        command = COMMANDS[name] if name else bisect.command
        sys.exit(command.main(words, f"bisect-acc {name or ''}".strip(), standalone_mode=False) or 0)
    except click.ClickException as error:
        _exit_with(f"{error.format_message()} (see --help)", 2)
    except InputError as error:
        _exit_with(str(error), 2)
    except CannotRunError as error:
        _exit_with(str(error), 1)
    except (click.Abort, KeyboardInterrupt):
        _exit_with("interrupted; run the same command again to go on", 130)
    except OSError as error:
        full = error.errno in (errno.ENOSPC, errno.EDQUOT)
        _exit_with("the disk is full; free some space or run `bisect-acc cache prune`" if full else str(error), 1)
