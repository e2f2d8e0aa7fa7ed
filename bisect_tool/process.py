"""Runs commands, and kills their processes when the command ends or the tool is killed."""

import math
import os
import re
import selectors
import shutil
import signal
import subprocess
import tempfile
import time
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import psutil

from bisect_tool import cancellation
from bisect_tool.errors import CannotRunError
from bisect_tool.files import DISK_FULL, DISK_FULL_ERRORS, LONGEST_TAIL, cut_middle, free_middle, read_tail
from bisect_tool.redaction import redacted

# Each command gets a value of its own in this variable, by which its descendants are found.
MARK = "BISECT_ACC_PROCESS"
# A query such as `nvidia-smi` that has not answered by then is taken to hang.
QUERY_SECONDS = 60
# How often a wait for a child checks the cancellation and the timeout.
POLL_SECONDS = 0.1
# The most that Linux lets a pipe hold.
_CHUNK_BYTES = 1024 * 1024
# A disk with less free space than this counts as full.
_LEAST_FREE_BYTES = 64 * 1024
_NO_SPACE = re.compile("No space left on device|Disk quota exceeded")
# Standard input is a pipe that the tool holds open. If the tool is killed, the pipe closes and the group dies.
_WATCHDOG = 'exec 3<&0 </dev/null; ( (read _ <&3; kill -9 0) >/dev/null 2>&1 & ); exec "$@" 3<&-'


@dataclass(frozen=True)
class Finished:
    """`code` is None after a timeout, and negative after a signal."""

    code: int | None
    seconds: float
    stdout: str
    stderr: str

    @property
    def output(self) -> str:
        return f"{self.stdout}\n{self.stderr}"


class _Capture:
    """Copies one of a command's streams to the end of a file. A log's lines are redacted on the way."""

    def __init__(self, file: IO[bytes], *, is_log: bool) -> None:
        self.path = Path(file.name)
        self._file = file
        self._is_log = is_log
        self._start = self.path.stat().st_size
        # A secret may be split between two reads, so a line is written only once it has ended.
        self._unfinished_line = b""

    def add(self, data: bytes) -> None:
        data = self._unfinished_line + data
        end = max(data.rfind(b"\n"), data.rfind(b"\r")) + 1
        if len(data) - end > _CHUNK_BYTES:
            end = data.rfind(b" ", end) + 1 or len(data)
        self._unfinished_line = data[end:]
        self._write(data[:end])

    def _write(self, data: bytes) -> None:
        try:
            self._file.write(os.fsencode(redacted(os.fsdecode(data))) if self._is_log else data)
        except OSError as error:
            if error.errno in DISK_FULL_ERRORS:
                raise CannotRunError(DISK_FULL) from error
            raise
        free_middle(self.path, self._start)

    def finish(self) -> str:
        """Flushes and trims the file, and returns the tail of the command's output."""
        self._write(self._unfinished_line)
        text = read_tail(self.path, min(self.path.stat().st_size - self._start, LONGEST_TAIL))
        cut_middle(self.path, self._start)
        return text


@contextmanager
def _capturing(log: Path | None) -> Iterator[_Capture]:
    """With no log, the stream goes to a temporary file."""
    with log.open("ab", buffering=0) if log else tempfile.NamedTemporaryFile(buffering=0) as file:
        yield _Capture(file, is_log=log is not None)


def run(
    command: Sequence[str | Path],
    *,
    cwd: Path | None = None,
    env: Mapping[str, str] | None = None,
    timeout: float | None = None,
    stdout: Path | None = None,
    stderr: Path | None = None,
) -> Finished:
    """Runs the command to completion, then kills any processes that it left running.

    Output is appended to the logs `stdout` and `stderr`. Only the head and the tail of a long output are kept.
    """
    mark = uuid.uuid4().hex
    if env is None:
        env = os.environ
    began = time.monotonic()
    shares_a_log = stdout is not None and stdout == stderr
    with ExitStack() as stack:
        captures = [stack.enter_context(_capturing(log)) for log in ([stdout] if shares_a_log else [stdout, stderr])]
        child = subprocess.Popen(
            ["/bin/sh", "-c", _WATCHDOG, "sh", *command],
            cwd=cwd,
            env={**env, MARK: mark},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT if shares_a_log else subprocess.PIPE,
            start_new_session=True,
        )
        stack.enter_context(child)
        streams = stack.enter_context(selectors.DefaultSelector())
        for pipe, capture in zip(filter(None, [child.stdout, child.stderr]), captures, strict=True):
            streams.register(pipe, selectors.EVENT_READ, capture)
        try:
            code = _wait(child, began + (timeout or math.inf), streams)
            is_disk_full = any(shutil.disk_usage(capture.path).free < _LEAST_FREE_BYTES for capture in captures)
        finally:
            _end_tree(child, mark)
            _copy_output(streams, wait=0)  # one read takes all that a pipe can hold
            out_text, *err_text = [capture.finish() for capture in captures]
    finished = Finished(code, time.monotonic() - began, out_text, "".join(err_text))
    # A failure caused by a full disk says nothing about the commit, so it must never become a verdict. The disk is
    # checked as well as the output, since a command may be unable to print the error, and a check's files may be cut
    # short.
    if (is_disk_full and (stdout or stderr or code != 0)) or (code and _NO_SPACE.search(finished.output)):
        raise CannotRunError(DISK_FULL)
    return finished


def _wait(child: subprocess.Popen[bytes], deadline: float, streams: selectors.BaseSelector) -> int | None:
    """Returns the exit code, or None if the deadline comes first."""
    while time.monotonic() < deadline:
        cancellation.raise_if_cancelled()
        if streams.get_map():
            _copy_output(streams, wait=POLL_SECONDS)
        # A daemon that the command started may keep a stream open, so wait for the exit and not for end of file.
        with suppress(subprocess.TimeoutExpired):
            return child.wait(0 if streams.get_map() else POLL_SECONDS)
    return None


def _copy_output(streams: selectors.BaseSelector, *, wait: float) -> None:
    for stream, _ in streams.select(wait):
        if data := os.read(stream.fd, _CHUNK_BYTES):
            stream.data.add(data)
        else:
            streams.unregister(stream.fileobj)


def _end_tree(child: subprocess.Popen[bytes], mark: str) -> None:
    # List the descendants before killing, since a process whose parent has died is no longer in the tree.
    descendants = []
    if child.poll() is None:
        with suppress(psutil.Error):
            descendants = psutil.Process(child.pid).children(recursive=True)
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(child.pid, signal.SIGKILL)
    for process in [*descendants, *_marked_processes(mark)]:
        with suppress(psutil.Error):
            process.kill()
    child.wait()


def _marked_processes(mark: str) -> list[psutil.Process]:
    """Returns the processes whose environment holds `mark`. This finds daemons, which leave the process tree."""
    marked = []
    for pid in psutil.pids():
        with suppress(psutil.Error, OSError):
            process = psutil.Process(pid)
            if process.environ().get(MARK) == mark:
                marked.append(process)
    return marked


def shell(script: str, *arguments: str | Path) -> list[str | Path]:
    """Returns the command that runs a shell script. Bash is preferred, since users and vendors write its syntax."""
    program = "/bin/bash"
    if not Path(program).exists():
        program = "/bin/sh"
    return [program, "-c", script, "bisect-acc", *arguments]


def after(setup: str | None, command: Sequence[str | Path]) -> list[str | Path]:
    """Returns a command that runs the shell snippet `setup`, such as a vendor's setvars.sh, and then `command`."""
    if not setup:
        return list(command)
    # Inside a function, the snippet does not see the command as its own arguments. 125 is `git bisect run`'s skip.
    return shell(f'setup() {{\n{setup}\n}}; setup || exit 125; exec "$@"', *command)


def answer(script: str | None) -> str:
    """Runs a quick shell query and returns its output, or an empty string if it fails."""
    if not script:
        return ""
    finished = run(shell(script), timeout=QUERY_SECONDS)
    if finished.code != 0:
        return ""
    return finished.stdout.strip()


def last_line(text: str) -> str:
    """Returns the last line that is not blank."""
    for line in reversed(text.splitlines()):
        if line.strip():
            return line.strip()
    return ""
