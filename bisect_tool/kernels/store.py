"""Runs one compile through the cache: reuses a stored result, or compiles and stores a new one."""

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

# A file in the check's scratch folder. Each compile appends a line: `REUSED` or `COMPILED`, and the compile time.
TALLY = "compiles"
REUSED = "reused"
COMPILED = "compiled"


class SharedCompile:
    """One cached compile. The store has a folder per key, where each result is an output and a record of inputs."""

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
        """Produces the output, from the cache if possible, and returns the compiler's exit code."""
        os.makedirs(self._folder, exist_ok=True)
        # Wait if another check is compiling the same key. The lock is released when this process exits.
        fcntl.flock(os.open(self._folder, os.O_RDONLY), fcntl.LOCK_EX)
        for name in os.listdir(self._folder):
            # A damaged record counts as a cache miss.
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
            os.link(stored, output)  # not copied: it is over 100 MB, and GCC matches its headers by content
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

        # The compile succeeded, so a failure to cache it must not become an error.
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
        """Stores the output. The record is written last, so that a killed check leaves no partial result to find."""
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
