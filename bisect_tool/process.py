"""Child processes that never outlive their purpose, nor the tool."""

import os
import signal
import subprocess
import tempfile
import time
import uuid
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from bisect_tool import cancellation
from bisect_tool.errors import CannotRunError
from bisect_tool.files import read_tail

MARK = "BISECT_ACC_PROCESS"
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


def run(
    command: Sequence[str | Path],
    *,
    cwd: Path | None = None,
    env: Mapping[str, str] | None = None,
    timeout: float | None = None,
    stdout: Path | None = None,
    stderr: Path | None = None,
) -> Finished:
    """Run to the end, then end whatever the command left running. Output is appended to the files given."""
    mark, began = uuid.uuid4().hex, time.monotonic()
    with ExitStack() as stack:
        paths = [path or Path(stack.enter_context(tempfile.NamedTemporaryFile()).name) for path in (stdout, stderr)]
        starts = [path.stat().st_size if path.exists() else 0 for path in paths]
        child = subprocess.Popen(
            ["/bin/sh", "-c", _WATCHDOG, "sh", *command],
            cwd=cwd,
            env={**(os.environ if env is None else env), MARK: mark},
            stdin=subprocess.PIPE,
            stdout=stack.enter_context(paths[0].open("ab")),
            stderr=stack.enter_context(paths[1].open("ab")),
            start_new_session=True,
        )
        try:
            code = _wait(child, began + timeout if timeout else None)
        finally:
            _end_tree(child, mark)
        texts = [read_tail(p, min(p.stat().st_size - start, 2**23)) for p, start in zip(paths, starts, strict=True)]
    finished = Finished(code, time.monotonic() - began, texts[0], "" if paths[0] == paths[1] else texts[1])
    if code and "No space left on device" in finished.output:
        raise CannotRunError("the disk is full; free some space or run `bisect-acc cache prune`, then run it again")
    return finished


def _wait(child: subprocess.Popen[bytes], deadline: float | None) -> int | None:
    while deadline is None or time.monotonic() < deadline:
        cancellation.raise_if_cancelled()
        with suppress(subprocess.TimeoutExpired):
            return child.wait(0.1)
    return None


def _end_tree(child: subprocess.Popen[bytes], mark: str) -> None:
    doomed = []
    if child.poll() is None:
        with suppress(psutil.Error):
            doomed = psutil.Process(child.pid).children(recursive=True)
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(child.pid, signal.SIGKILL)
    # Daemons leave the group and the tree, but keep their environment.
    for pid in psutil.pids():
        with suppress(psutil.Error, OSError):
            if psutil.Process(pid).environ().get(MARK) == mark:
                doomed.append(psutil.Process(pid))
    for process in doomed:
        with suppress(psutil.Error):
            process.kill()
    child.communicate()


def shell(script: str, *arguments: str | Path) -> list[str | Path]:
    """Bash where there is one, since users type and vendors ship its dialect."""
    return ["/bin/bash" if Path("/bin/bash").exists() else "/bin/sh", "-c", script, "bisect-acc", *arguments]


def after(setup: str | None, command: Sequence[str | Path]) -> list[str | Path]:
    """A command in the environment that a shell snippet, such as a vendor's setvars.sh, leaves."""
    return shell(f'setup() {{\n{setup}\n}}; setup || exit 125; exec "$@"', *command) if setup else list(command)


def answer(script: str | None) -> str:
    """What a quick query prints, or nothing if it fails."""
    finished = run(shell(script), timeout=60) if script else None
    return finished.stdout.strip() if finished and finished.code == 0 else ""


def last_line(text: str) -> str:
    return next((line.strip() for line in reversed(text.splitlines()) if line.strip()), "")
