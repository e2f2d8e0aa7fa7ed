"""One check to run, and how its process is started."""

import os
import shlex
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from enum import Enum, auto
from pathlib import Path
from typing import Any, NamedTuple

from bisect_tool import process
from bisect_tool.check.compilers import tally, with_shim
from bisect_tool.check.output import ExpectedOutput
from bisect_tool.model import Case, Outcome
from bisect_tool.model.environment import Environment
from bisect_tool.recipe import CheckRecipe, Device, Suite
from bisect_tool.redaction import redacted

# The keys of these caches cannot tell two commits apart, so each check starts with the caches empty.
COMPILE_CACHES = ("TORCHINDUCTOR_CACHE_DIR", "TRITON_CACHE_DIR", "TORCH_EXTENSIONS_DIR", "PYTORCH_KERNEL_CACHE_PATH")
SHARED_CACHES = ("FX_GRAPH", "AUTOGRAD", "AUTOTUNE", "BUNDLED_AUTOTUNE")


class Errand(Enum):
    """A step of making a reproducer, which runs instead of the normal check."""

    RECORD = auto()
    SHRINK = auto()
    VERIFY = auto()


class CheckRun(NamedTuple):
    """A check's outcome, and the output that --failure is matched against."""

    outcome: Outcome
    output: str


def shown_command(variables: Mapping[str, str], command: Sequence[str | Path]) -> str:
    """Returns the command with its environment variables, as a person would type it."""
    assignments = [f"{name}={value}" for name, value in variables.items()]
    return shlex.join([*assignments, *map(str, command)])


def live_streams(log: Path) -> dict[str, Path]:
    """Returns the paths at which a running check's output can be read, until its log is written."""
    return {name: log.with_suffix(f".{name}") for name in ("stdout", "stderr")}


@contextmanager
def _streams_linked(log: Path, scratch: Path) -> Iterator[None]:
    log.parent.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        for name, link in live_streams(log).items():
            with suppress(OSError):  # not every file system has links
                link.symlink_to(scratch.absolute() / name)
                stack.callback(link.unlink, missing_ok=True)
        yield


def _empty_caches(scratch: Path) -> dict[str, str]:
    """Returns variables that give the check empty local compile caches, and turn off the remote caches."""
    local = {name: str(scratch / name.lower()) for name in COMPILE_CACHES}
    remote = {f"TORCHINDUCTOR_{name}_REMOTE_CACHE": "0" for name in SHARED_CACHES}
    return local | remote


@dataclass(frozen=True)
class CheckSpec:
    case: Case
    device: Device
    cwd: Path
    log: Path
    timeout: float | None = None
    suite: Suite | None = None
    recipe: CheckRecipe | None = None
    # The CPU cores or the GPU that this check has to itself.
    slot: tuple[str, ...] = ()
    # Extra settings for the built-in check, or for the shrinker.
    probing: dict[str, Any] = field(default_factory=dict)
    # True if the user set `timeout`, so that being slow counts as a failure.
    has_time_limit: bool = False
    errand: Errand | None = None
    # True if the check runs over another commit's binaries, which the Python files may not fit.
    is_hint: bool = False
    # What the command must print, for --compare-output. None while the good end's output is being taken.
    expected_output: ExpectedOutput | None = None

    @property
    def may_time_the_compiler(self) -> bool:
        """Whether compile time can affect the result, so that cached kernels would favour the commit tested second.

        A model's latency excludes compile time.
        """
        return self.has_time_limit or bool(self.case.metric) or self.case.measure == "compile_time"

    def start(
        self,
        environment: Environment,
        command: Sequence[str | Path],
        *,
        env: Mapping[str, str] | None = None,
        cwd: Path | None = None,
    ) -> process.Finished:
        """Run the command to its end in the environment, and write the check's log."""
        env = dict(env or {})
        if self.case.max_autotune:
            env["TORCHINDUCTOR_MAX_AUTOTUNE"] = "1"
        scratch = environment.scratch
        variables = {**environment.env, **env}

        # Inductor leaves over 100 MB of precompiled headers in the temporary folder for each path that torch has.
        (scratch / "tmp").mkdir(exist_ok=True)
        variables["TMPDIR"] = str(scratch / "tmp")
        if self.case.thread_count:
            variables["OMP_NUM_THREADS"] = str(self.case.thread_count)
            variables["MKL_NUM_THREADS"] = str(self.case.thread_count)
        variables.update(self.case.env)
        if environment.kernels and not self.may_time_the_compiler:
            variables = with_shim(variables, environment.kernels, scratch)

        full_command = process.after(environment.setup, command)
        if self.slot and self.device.visible_env:
            variables[self.device.visible_env] = ",".join(self.slot)
        elif self.slot:
            full_command = ["taskset", "--cpu-list", ",".join(self.slot), *full_command]

        with _streams_linked(self.log, scratch):
            done = process.run(
                full_command,
                cwd=cwd or environment.cwd or self.cwd,
                env=variables | _empty_caches(scratch),
                timeout=self.timeout,
                stdout=scratch / "stdout",
                stderr=scratch / "stderr",
            )
            self._write_log(scratch, shown_command(env, command), done)
        return done

    def _write_log(self, scratch: Path, command: str, done: process.Finished) -> None:
        self.log.parent.mkdir(parents=True, exist_ok=True)
        with self.log.open("wb") as log:
            log.write(os.fsencode(f"$ {redacted(command)}\n"))
            # Copy from the files, since `done` holds only the end of a long output.
            for name in ("stdout", "stderr"):
                log.write(f"--- {name}\n".encode())
                with (scratch / name).open("rb") as stream:
                    shutil.copyfileobj(stream, log)
            compiles = tally(scratch)
            if compiles.compiled or compiles.reused:
                log.write(f"--- C++: {compiles.compiled} compiled, {compiles.reused} reused\n".encode())
            if done.code is None:
                log.write(b"--- timed out\n")
            else:
                log.write(f"--- exit {done.code}\n".encode())
