"""Which of a compiler's command lines can be shared: those whose every argument is understood."""

import os
import re
from collections.abc import Sequence

SOURCES = (".cpp", ".cc", ".cxx", ".c", ".h", ".hpp")
_TAKE_A_VALUE = ("-D", "-U", "-I", "-L", "-l", "-x", "-o", "-include", "-isystem")
_PLAIN = re.compile(
    r"-[DUILlOgfm].*|-std=.*|-W[^,]*|-isystem.+|-shared|-pedantic|-pthread|-[cEPw]"
    r"|-Wl,(-rpath[,=][^,]*|--(no-)?as-needed)"
)
# These read or write files that neither the preprocessor nor the linker lists.
_HIDDEN_FILES = re.compile(
    r"-f(auto-profile|branch-prob|callgraph|compare-debug|diagnostics-format|dump|lto|module|opt-info|pch|plugin"
    r"|preprocessed|profile|save|stack-usage|syntax-only|test-coverage|use-ld).*|-gsplit-dwarf"
)


class UnshareableError(Exception):
    """What this compile depends on cannot be known in full."""


class Command:
    """One source to one output: a shared library, an object, a precompiled header or preprocessed text."""

    def __init__(self, arguments: Sequence[str]) -> None:
        self.arguments = list(arguments)
        # Each option that has its value in the next argument is joined to it.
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
        # To link a program, the linker also reads its libraries' own libraries, and does not list those.
        if self.links and "-shared" not in self.flags:
            raise UnshareableError("a program")

    def values(self, option: str) -> list[str]:
        return [flag.removeprefix(option) for flag in self.flags if flag.startswith(option)]
