"""Finds the functions that differ between two versions of a source file.

It uses indentation, since a parser would take ten times as long and would reject a newer Python's syntax.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from bisect_tool.model.trace import MODULE

# Maps the dotted name of each function or class to a hash of its own lines, without comments and docstrings.
Outline = dict[str, int]
# The suffix for the entry of a function's decorators. They are separate, since they run even if it is never called.
DECORATORS = "@"

_PYTHON_COMMENT_OR_STRING = re.compile(
    r"#[^\n]*"
    r'|"""[^"\\]*(?:(?:\\.|"(?!""))[^"\\]*)*"""'
    r"|'''[^'\\]*(?:(?:\\.|'(?!''))[^'\\]*)*'''"
    r'|"[^"\\\n]*(?:\\.[^"\\\n]*)*"'
    r"|'[^'\\\n]*(?:\\.[^'\\\n]*)*'",
    re.DOTALL,
)
# Matches a docstring after `_flattened`: a triple-quoted string that is the first statement of a file or block.
_DOCSTRING = re.compile(r'(\A|:[ \t\r]*\n)\s*r?""".*$', re.MULTILINE)
_DEFINITION = re.compile(r"(?:async\s+def|def|class)\s+(\w+)")

_C_COMMENT_OR_STRING = re.compile(r'//[^\n]*|/\*.*?\*/|("[^"\\\n]*(?:\\.[^"\\\n]*)*")', re.DOTALL)
# Matches an unindented line that opens an argument list. It also captures the first argument, which for a macro may be
# the function's name, as in `TORCH_IMPL_FUNC(gelu_out_cpu)`.
_C_DEFINITION = re.compile(r"(?=\w)[^(]*?(\w+\(\w*)")


class _Scope(NamedTuple):
    indent: int
    name: str


def _flattened(found: re.Match[str]) -> str:
    """Drops a comment, and hashes a triple-quoted string, whose lines (as in Inductor's templates) look like code."""
    text = found[0]
    if text.startswith("#"):
        return ""
    if text.startswith(('"""', "'''")):
        return f'"""{hash(text)}'
    return text


def _python_lines(source: str) -> Iterator[tuple[str, str]]:
    """Yields (name, line) for each line of code, with the name of the enclosing function or class."""
    code = _DOCSTRING.sub(r"\1", _PYTHON_COMMENT_OR_STRING.sub(_flattened, source))
    scopes = [_Scope(-1, MODULE)]
    decorators: list[str] = []
    for line in code.split("\n"):
        text = line.lstrip()
        if not text:
            continue
        indent = len(line) - len(text)
        # The bracket that closes a multi-line signature is indented like its `def`, but does not end the scope.
        while indent <= scopes[-1].indent and text[0] not in ")]":
            scopes.pop()

        if definition := _DEFINITION.match(text):
            name = f"{scopes[-1].name}.{definition[1]}".removeprefix(f"{MODULE}.")
            scopes.append(_Scope(indent, name))
            yield from ((name + DECORATORS, decorator) for decorator in decorators)
            decorators = []
        # An `@` followed by a space is a matrix multiplication that continues the previous line.
        if decorators or (text[0] == "@" and text[1:2] != " "):
            decorators.append(text.rstrip())
        else:
            yield scopes[-1].name, line.rstrip()
    yield from ((MODULE, line) for line in decorators)


def _c_lines(source: str) -> Iterator[tuple[str, str]]:
    name = MODULE
    for line in _C_COMMENT_OR_STRING.sub(r"\1", source).split("\n"):
        if definition := _C_DEFINITION.match(line):
            name = definition[1]
        if text := line.strip():
            yield name, text


def outline(source: bytes, *, is_python: bool) -> Outline:
    """Returns the outline of a Python file, or of a file in a C-like language if `is_python` is false."""
    text = source.decode(errors="replace")
    lines = defaultdict(list)
    for name, line in _python_lines(text) if is_python else _c_lines(text):
        lines[name].append(line)
    return {name: hash(tuple(own)) for name, own in lines.items()}


def differing(old: Outline, new: Outline) -> set[str]:
    """The names that were changed, added or removed."""
    return {name for name, _ in old.items() ^ new.items()}
