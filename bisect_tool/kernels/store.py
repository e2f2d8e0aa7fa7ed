"""One compile, taken from the store or added to it."""

import fcntl
import json
import os
import sys
import time
from contextlib import suppress
from typing import Any

from bisect_tool.kernels.command import Command, UnshareableError
from bisect_tool.kernels.contents import file_digest, read, write_whole
from bisect_tool.kernels.gcc import Gcc, headers_in, libraries_in
from bisect_tool.kernels.inputs import Inputs
from bisect_tool.kernels.names import Names

# In the check's scratch folder. Each compile adds a line: what became of it, and how long the compiler took.
TALLY = "compiles"
REUSED = "reused"
COMPILED = "compiled"


class SharedCompile:
    """The store has a folder for each key. There, each result is an output and a record of its inputs."""

    def __init__(self, program: str, command: Command, store: str, scratch: str) -> None:
        self._command = command
        self._scratch = scratch
        self._memory = f"{store}/digests"
        os.makedirs(self._memory, exist_ok=True)
        self._gcc = Gcc(program, command)
        self._names = Names(command, scratch)
        self._inputs = Inputs(self._gcc, self._names, self._memory)
        self._folder = f"{store}/{self._inputs.key()}"

    def run(self) -> int:
        """The compiler's exit code."""
        os.makedirs(self._folder, exist_ok=True)
        # A check that wants what another is compiling waits for it. The lock goes when this process does.
        fcntl.flock(os.open(self._folder, os.O_RDONLY), fcntl.LOCK_EX)
        for name in os.listdir(self._folder):
            # A damaged record is as good as none.
            with suppress(ValueError, FileNotFoundError):
                if name.endswith(".json") and self._reuse(f"{self._folder}/{name.removesuffix('.json')}"):
                    return 0
        return self._compile()

    def _reuse(self, stored: str) -> bool:
        record = json.loads(read(f"{stored}.json"))
        if not self._inputs.match(record["inputs"]) or file_digest(stored, self._memory) != record["digest"]:
            return False
        output = self._command.output
        if self._command.precompiles:
            os.link(stored, output)  # over 100 MB, and GCC knows its headers by their content
        else:
            write_whole(output, self._names.moved(read(stored), record["names"]))
            os.chmod(output, os.stat(stored).st_mode)
        sys.stderr.buffer.write(os.fsencode(self._names.here(record["warnings"])))
        self._tally(REUSED, record["seconds"])
        return True

    def _compile(self) -> int:
        rule_file = f"{self._scratch}/{os.urandom(8).hex()}.d"
        began_ns = time.time_ns()
        done = self._gcc.compile(rule_file)
        seconds = (time.time_ns() - began_ns) / 1e9
        sys.stderr.buffer.write(done.stderr)
        self._tally(COMPILED, seconds)
        if done.returncode != 0:
            return done.returncode

        # The output is there, so nothing that goes wrong from here on may fail the compile.
        with suppress(UnshareableError, OSError):
            headers = headers_in(os.fsdecode(read(rule_file)))
            libraries = libraries_in(os.fsdecode(done.stdout))
            record = {
                "inputs": self._inputs.after_compile(headers, libraries, began_ns),
                "names": self._names.local,
                "warnings": self._names.portable(os.fsdecode(done.stderr)),
                "seconds": seconds,
            }
            self._keep(record)
        return 0

    def _keep(self, record: dict[str, Any]) -> None:
        """The record comes last, so a check that is killed leaves no result that another could find."""
        output = self._command.output
        stored = f"{self._folder}/{os.urandom(8).hex()}"
        if self._command.precompiles:
            os.link(output, stored)
        else:
            write_whole(stored, read(output))
            os.chmod(stored, os.stat(output).st_mode)
        record["digest"] = file_digest(stored, self._memory)
        write_whole(f"{stored}.json", json.dumps(record).encode())

    def _tally(self, what: str, seconds: float) -> None:
        with open(f"{self._scratch}/{TALLY}", "a") as tally:
            tally.write(f"{what} {seconds}\n")
