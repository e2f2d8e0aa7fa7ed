"""The inputs of a compile: the files that it read, and the places where a new file would change its result."""

import os
import re

from bisect_tool.kernels.command import UnshareableError
from bisect_tool.kernels.contents import Listings, digest_of, file_digest, names_in, read, starts_with
from bisect_tool.kernels.gcc import Gcc
from bisect_tool.kernels.names import Names

# The kinds of input.
FILE = "file"
HEADER_FOLDER = "header folder"
LIBRARY_FOLDER = "library folder"

# Source text that depends on unreported inputs: the clock, or files that the assembler reads.
_UNLISTED = re.compile(rb"__(?:DATE|TIME|TIMESTAMP)__|\.incbin\b|\.include\s+\\\"")
_INCLUDE_LINE = re.compile(r"(?m)^[ \t]*#[ \t]*include.*")
_QUOTED_INCLUDE = re.compile(rb'include(?:_next)?[ \t(]*"([^"\n]+)"')
_COMPUTED_INCLUDE = re.compile(rb"(?m)^[ \t]*#[ \t]*include[ \t]+\w")

# An input's kind, its path as `Names.portable` gives it, and its digest.
Input = tuple[str, str, str]


class Inputs:
    def __init__(self, gcc: Gcc, names: Names, memory: str) -> None:
        self._gcc = gcc
        self._names = names
        self._memory = memory
        self._listings = Listings()
        self._known: dict[tuple[str, str], str] = {}

    def key(self) -> str:
        """Returns a digest of what is known before compiling. Results with one key differ in headers or libraries."""
        gcc = self._gcc
        # Replace per-check paths only in #include lines. Elsewhere a path may be compiled into a constant, which could
        # not be found and rewritten in the output.
        text = os.fsdecode(read(gcc.command.source))
        source = _INCLUDE_LINE.sub(lambda line: self._names.portable(line[0]), text)
        macros = gcc.command.values("-D")
        settings = [self._names.portable(word) for word in gcc.settings()]
        programs = [self._digest(FILE, program) for program in gcc.programs()]
        return digest_of([source, macros, settings, programs, self._names.shape()])

    def match(self, inputs: list[Input]) -> bool:
        return all(self._digest(kind, self._names.here(path)) == digest for kind, path, digest in inputs)

    def after_compile(self, headers: list[str], libraries: list[str], began_ns: int) -> list[Input]:
        command = self._gcc.command
        self._known.clear()
        for path in [*headers, *libraries]:
            if os.stat(path).st_mtime_ns > began_ns:
                raise UnshareableError(f"{path} changed during the compile")
        if any(starts_with(library, b"!<thin>") for library in libraries):
            raise UnshareableError("a thin archive holds only its members' names")

        folders = self._gcc.header_folders()
        # A new file in a searched folder could shadow a header or a library, or change the result of __has_include.
        searched = [(HEADER_FOLDER, folder) for folder in folders]
        searched += [(LIBRARY_FOLDER, folder) for folder in self._gcc.library_folders()]
        found = self._with_digests(searched)

        tried = [*command.values("-include"), *self._neighbours(headers, folders)]
        precompiled = [*(f"{path}.gch" for path in tried), *self._listings.precompiled]
        if any(os.path.isdir(path) for path in precompiled):
            raise UnshareableError("a folder of precompiled headers")
        # The source is left out, since `key` already covers it.
        files = [path for path in [*libraries, *precompiled, *tried, *headers] if path != command.source]
        return self._with_digests([(FILE, path) for path in files]) + found

    def _neighbours(self, headers: list[str], folders: list[str]) -> list[str]:
        """Returns the paths that `#include "name"` tries next to the including file, if no listing covers them."""
        listed = tuple(f"{os.path.abspath(folder)}/" for folder in folders)
        places = []
        for header in headers:
            text = read(header)
            if _UNLISTED.search(text):
                raise UnshareableError(f"{header} reads the clock or an unlisted file")
            is_listed = os.path.abspath(header).startswith(listed)
            if not is_listed and _COMPUTED_INCLUDE.search(text):
                raise UnshareableError(f"{header} includes a name that a macro gives")
            for name in map(os.fsdecode, _QUOTED_INCLUDE.findall(text)):
                if not is_listed or name.startswith(("/", "..")):
                    places.append(os.path.join(os.path.dirname(header), name))
        return places

    def _with_digests(self, places: list[tuple[str, str]]) -> list[Input]:
        return [(kind, self._names.portable(path), self._digest(kind, path)) for kind, path in dict.fromkeys(places)]

    def _digest(self, kind: str, path: str) -> str:
        if (kind, path) not in self._known:
            if kind == HEADER_FOLDER:
                digest = self._listings.digest(path)
            elif kind == LIBRARY_FOLDER:
                digest = digest_of(names_in(path))
            else:
                digest = file_digest(path, self._memory)
            self._known[kind, path] = digest
        return self._known[kind, path]
