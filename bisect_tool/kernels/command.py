"""Parses a compiler's command line. A compile is cached only if every argument is understood."""

import os
import re
from collections.abc import Sequence

SOURCES = (".cpp", ".cc", ".cxx", ".c", ".h", ".hpp")
_TAKE_A_VALUE = ("-D", "-U", "-I", "-L", "-l", "-x", "-o", "-include", "-isystem")
_PLAIN = re.compile(
    r"-[DUILlOgfm].*|-std=.*|-W[^,]*|-isystem.+|-shared|-pedantic|-pthread|-[cEPw]"
    r"|-Wl,(-rpath[,=][^,]*|--(no-)?as-needed)"
)
# These flags read or write files that neither the preprocessor nor the linker reports.
_HIDDEN_FILES = re.compile(
    r"-f(auto-profile|branch-prob|callgraph|compare-debug|diagnostics-format|dump|lto|module|opt-info|pch|plugin"
    r"|preprocessed|profile|save|stack-usage|syntax-only|test-coverage|use-ld).*|-gsplit-dwarf"
)


class UnshareableError(Exception):
    """The compile cannot be cached, because its inputs cannot all be determined."""


class Command:
    """A compile of one source to one output: a shared library, an object, a precompiled header or preprocessed text."""

    def __init__(self, arguments: Sequence[str]) -> None:
        self.arguments = list(arguments)
        # An option and its separate value are joined into one flag: `-I dir` becomes `-Idir`.
        self.flags: list[str] = []
        sources = []
        words = iter(arguments)
        for word in words:
            if word in _TAKE_A_VALUE:
                self.flags.append(word + next(words, ""))
            elif _PLAIN.fullmatch(word) and not _HIDDEN_FILES.fullmatch(word):
                self.flags.append(word)
            elif word.endswith(SOURCES) and not word.startswith(("-", "@")):
                sources.append(word)
            else:
                raise UnshareableError(word)

        outputs = self.values("-o")
        if len(sources) != 1 or len(outputs) != 1 or self.values("-x") not in ([], ["c++"], ["c++-header"]):
            raise UnshareableError("not one C++ source and one output")
        self.source = sources[0]
        self.output = outputs[0]
        if self.output in ("", "-") or os.path.lexists(self.output):
            raise UnshareableError("the output is no new file")

        stops_early = "-c" in self.flags or "-E" in self.flags
        self.precompiles = self.output.endswith(".gch")
        self.links = not stops_early and not self.precompiles
        # When linking an executable, the linker also reads indirect library dependencies, and does not report them.
        if self.links and "-shared" not in self.flags:
            raise UnshareableError("a program")

    def values(self, option: str) -> list[str]:
        return [flag.removeprefix(option) for flag in self.flags if flag.startswith(option)]
