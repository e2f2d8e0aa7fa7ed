"""Asks GCC for the steps, programs and search paths of a compile, and for the files that it read."""

import os
import re
import shlex
import shutil
import subprocess

from bisect_tool.kernels.command import Command, UnshareableError
from bisect_tool.kernels.contents import starts_with

# Environment variables that change what GCC reads or writes, but do not show up in the output of `-###`.
VARIABLES = ("CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH", "LD_RUN_PATH", "LD_PRELOAD", "LDEMULATION", "GNUTARGET")
_NAMES_OF_FILES = ("-o", "-dumpdir", "-dumpbase")
_TEMPORARY = re.compile(r"/cc\w{6}\.(s|o|res)$")


def _ask(program: str, arguments: list[str]) -> str:
    env = {**os.environ, "LC_ALL": "C"}
    done = subprocess.run([program, *arguments], stdin=subprocess.DEVNULL, capture_output=True, env=env)
    if done.returncode != 0:
        raise UnshareableError(f"{program} does not answer as GCC does")
    return os.fsdecode(done.stdout + done.stderr)


class Gcc:
    def __init__(self, program: str, command: Command) -> None:
        self.program = program
        self.command = command
        if not starts_with(program, b"\x7fELF"):
            raise UnshareableError("a script may do anything")
        # `-###` prints each step's command, with -march=native, the specs and most variables already expanded.
        plan = _ask(program, ["-###", *command.arguments])
        version = re.search(r"(?m)^gcc version .*", plan)
        if not version:
            raise UnshareableError("not GCC")
        self.version = version[0]
        self.steps = [shlex.split(line) for line in plan.splitlines() if line.startswith(" ")]

    def settings(self) -> list[str]:
        """Returns GCC's version, the `VARIABLES`, and every step's arguments except for output and temporary files."""
        words = [self.version, *(f"{name}={os.environ.get(name)}" for name in VARIABLES)]
        for step in self.steps:
            for before, word in zip(["", *step], step, strict=False):
                is_output = before in _NAMES_OF_FILES or word.removeprefix("--output-pch=") == self.command.output
                if not is_output and not _TEMPORARY.search(word):
                    words.append(word)
        return words

    def programs(self) -> list[str]:
        names = [self.program, *(step[0] for step in self.steps)]
        if self.command.links:
            names.append(_ask(self.program, ["-print-prog-name=ld", *self.command.flags]).strip())
        return [shutil.which(name) or name for name in names]

    def library_folders(self) -> list[str]:
        if not self.command.links:
            return []
        return [word.removeprefix("-L") for word in self.steps[-1] if word.startswith("-L")]

    def header_folders(self) -> list[str]:
        """Returns the header search path, including folders that are missing here but may exist in another check."""
        flags = [flag for flag in self.command.flags if not flag.startswith(("-o", "-include", "-x", "-c"))]
        answer = _ask(self.program, [*flags, "-E", "-Wp,-v", "-x", "c++", os.devnull, "-o", os.devnull])
        return re.findall(r"(?m)^ (\S.*)$", answer) + re.findall(r'nonexistent directory "(.*)"', answer)

    def compile(self, rule_file: str) -> "subprocess.CompletedProcess[bytes]":
        """Runs the compile. The headers that it read are listed in `rule_file`, and the linker's inputs on stdout."""
        listing = ["-MD", "-MF", rule_file, "-MT", "output"]
        # Without this flag, GCC resolves symlinks in system header paths, and they may point elsewhere next time.
        listing.append("-fno-canonical-system-headers")
        if self.command.links:
            listing.append("-Wl,--trace")
        return subprocess.run([self.program, *self.command.arguments, *listing], capture_output=True)


def headers_in(rule: str) -> list[str]:
    """The prerequisites of a rule in make's syntax."""
    words = re.findall(r"(?:\\[ #]|\S)+", rule.replace("\\\n", " ").removeprefix("output:"))
    return [re.sub(r"\\([ #])", r"\1", word).replace("$$", "$") for word in words]


def libraries_in(trace: str) -> list[str]:
    """Returns the files in a linker's trace. A line is a path, `-lm (PATH)`, `(ARCHIVE)x.o` or `ARCHIVE(x.o)`."""
    libraries = []
    for line in trace.splitlines():
        if _TEMPORARY.search(line) or ": mode " in line:
            continue
        readings = [line, line.rpartition("(")[0], *re.findall(r"\((.*)\)", line)]
        path = next(filter(os.path.isfile, readings), None)
        if path is None:
            raise UnshareableError(f"the linker printed {line}")
        libraries.append(path)
    return libraries
