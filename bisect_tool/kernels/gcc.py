"""Asking GCC what a compile is made of."""

import os
import re
import shlex
import shutil
import subprocess

from bisect_tool.kernels.command import Command, UnshareableError
from bisect_tool.kernels.contents import starts_with

# They change what is read or written, and `-###` does not show them.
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
        # The driver's plan spells out what -march=native, its specs and most variables come to.
        plan = _ask(program, ["-###", *command.arguments])
        version = re.search(r"(?m)^gcc version .*", plan)
        if not version:
            raise UnshareableError("not GCC")
        self.version = version[0]
        self.steps = [shlex.split(line) for line in plan.splitlines() if line.startswith(" ")]

    def settings(self) -> list[str]:
        """Every argument of every step, but for the names of the files that they write."""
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
        """With those that do not exist, since another check's may."""
        flags = [flag for flag in self.command.flags if not flag.startswith(("-o", "-include", "-x", "-c"))]
        answer = _ask(self.program, [*flags, "-E", "-Wp,-v", "-x", "c++", os.devnull, "-o", os.devnull])
        return re.findall(r"(?m)^ (\S.*)$", answer) + re.findall(r'nonexistent directory "(.*)"', answer)

    def compile(self, rule_file: str) -> "subprocess.CompletedProcess[bytes]":
        """The headers read go to `rule_file`, and the linker's inputs to standard output."""
        listing = ["-MD", "-MF", rule_file, "-MT", "output"]
        # Or GCC lists a system header by where its link leads, and in the next check that may be elsewhere.
        listing.append("-fno-canonical-system-headers")
        if self.command.links:
            listing.append("-Wl,--trace")
        return subprocess.run([self.program, *self.command.arguments, *listing], capture_output=True)


def headers_in(rule: str) -> list[str]:
    """The prerequisites of a rule in make's syntax."""
    words = re.findall(r"(?:\\[ #]|\S)+", rule.replace("\\\n", " ").removeprefix("output:"))
    return [re.sub(r"\\([ #])", r"\1", word).replace("$$", "$") for word in words]


def libraries_in(trace: str) -> list[str]:
    """Linkers print a path, `-lm (PATH)`, `(ARCHIVE)member.o` or `ARCHIVE(member.o)`."""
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
