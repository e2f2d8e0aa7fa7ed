"""Child processes that never outlive their purpose, nor the tool."""

import math
import os
import re
import shutil
import signal
import subprocess
import tempfile
import time
import uuid
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from bisect_tool import cancellation
from bisect_tool.errors import CannotRunError
from bisect_tool.files import DISK_FULL, LONGEST_TAIL, cut_middle, free_middle, read_tail

# Each command gets a value of its own in this variable, by which its descendants are found.
MARK = "BISECT_ACC_PROCESS"
# A query such as `nvidia-smi` that has not answered by then is taken to hang.
QUERY_SECONDS = 60
# How often a wait for a child looks at the cancellation and the timeout.
POLL_SECONDS = 0.1
# With less than this left, a disk is full.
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


@dataclass(frozen=True)
class _Capture:
    """The file that one of a command's streams is appended to, and the size that it had before."""

    path: Path
    start: int

    def text(self) -> str:
        written = self.path.stat().st_size - self.start
        return read_tail(self.path, min(written, LONGEST_TAIL))


@contextmanager
def _capturing(path: Path | None) -> Iterator[_Capture]:
    """With no path, the stream goes to a temporary file."""
    if path is None:
        with tempfile.NamedTemporaryFile() as temporary:
            yield _Capture(Path(temporary.name), 0)
    elif path.exists():
        yield _Capture(path, path.stat().st_size)
    else:
        yield _Capture(path, 0)


def run(
    command: Sequence[str | Path],
    *,
    cwd: Path | None = None,
    env: Mapping[str, str] | None = None,
    timeout: float | None = None,
    stdout: Path | None = None,
    stderr: Path | None = None,
) -> Finished:
    """Run to the end, then end whatever the command left running.

    Output is appended to the files given, which keep only the head and the tail of a long one.
    """
    mark = uuid.uuid4().hex
    if env is None:
        env = os.environ
    began = time.monotonic()
    deadline = began + (timeout or math.inf)
    with ExitStack() as stack:
        out = stack.enter_context(_capturing(stdout))
        err = stack.enter_context(_capturing(stderr))
        logs = {capture for capture in (out, err) if capture.path in (stdout, stderr)}
        for log in logs:
            stack.callback(cut_middle, log.path, log.start)
        child = subprocess.Popen(
            ["/bin/sh", "-c", _WATCHDOG, "sh", *command],
            cwd=cwd,
            env={**env, MARK: mark},
            stdin=subprocess.PIPE,
            stdout=stack.enter_context(out.path.open("ab")),
            stderr=stack.enter_context(err.path.open("ab")),
            start_new_session=True,
        )
        try:
            code = _wait(child, deadline, logs)
            is_disk_full = any(shutil.disk_usage(capture.path).free < _LEAST_FREE_BYTES for capture in (out, err))
        finally:
            _end_tree(child, mark)
        out_text = out.text()
        err_text = ""
        if err.path != out.path:
            err_text = err.text()
    finished = Finished(code, time.monotonic() - began, out_text, err_text)
    # A failure for want of space says nothing about the commit, so it must never become a verdict.
    # On a full disk, a command may not even be able to say so, and what a check records is cut short.
    if (is_disk_full and (logs or code != 0)) or (code and _NO_SPACE.search(finished.output)):
        raise CannotRunError(DISK_FULL)
    return finished


def _wait(child: subprocess.Popen[bytes], deadline: float, logs: Iterable[_Capture]) -> int | None:
    """The exit code, or None if the deadline comes first."""
    while time.monotonic() < deadline:
        cancellation.raise_if_cancelled()
        for log in logs:
            free_middle(log.path, log.start)
        with suppress(subprocess.TimeoutExpired):
            return child.wait(POLL_SECONDS)
    return None


def _end_tree(child: subprocess.Popen[bytes], mark: str) -> None:
    # They are listed first, since a process whose parent has died is no longer in the tree.
    descendants = []
    if child.poll() is None:
        with suppress(psutil.Error):
            descendants = psutil.Process(child.pid).children(recursive=True)
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(child.pid, signal.SIGKILL)
    for process in [*descendants, *_marked_processes(mark)]:
        with suppress(psutil.Error):
            process.kill()
    child.communicate()


def _marked_processes(mark: str) -> list[psutil.Process]:
    """Daemons leave the group and the tree, but keep their environment."""
    marked = []
    for pid in psutil.pids():
        with suppress(psutil.Error, OSError):
            process = psutil.Process(pid)
            if process.environ().get(MARK) == mark:
                marked.append(process)
    return marked


def shell(script: str, *arguments: str | Path) -> list[str | Path]:
    """The command that runs a script: in bash where there is one, since users type and vendors ship its dialect."""
    program = "/bin/bash"
    if not Path(program).exists():
        program = "/bin/sh"
    return [program, "-c", script, "bisect-acc", *arguments]


def after(setup: str | None, command: Sequence[str | Path]) -> list[str | Path]:
    """A command in the environment that a shell snippet, such as a vendor's setvars.sh, leaves."""
    if not setup:
        return list(command)
    # Inside a function, the snippet does not see the command as its own arguments. 125 is `git bisect run`'s skip.
    return shell(f'setup() {{\n{setup}\n}}; setup || exit 125; exec "$@"', *command)


def answer(script: str | None) -> str:
    """What a quick query prints, or nothing if it fails."""
    if not script:
        return ""
    finished = run(shell(script), timeout=QUERY_SECONDS)
    if finished.code != 0:
        return ""
    return finished.stdout.strip()


def last_line(text: str) -> str:
    """The last line that is not blank."""
    for line in reversed(text.splitlines()):
        if line.strip():
            return line.strip()
    return ""
