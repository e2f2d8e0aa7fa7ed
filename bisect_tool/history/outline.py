"""Which functions differ between two versions of a source file.

It goes by indentation and not by a parser, which would take ten times as long and refuse a newer Python's syntax.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from bisect_tool.model.trace import MODULE

# For each function or class by its dotted name, a hash of its own lines without comments and docstrings.
Outline = dict[str, int]
# After a name: the decorators, which run even if the function never does.
DECORATORS = "@"

_PYTHON_COMMENT_OR_STRING = re.compile(
    r"#[^\n]*"
    r'|"""[^"\\]*(?:(?:\\.|"(?!""))[^"\\]*)*"""'
    r"|'''[^'\\]*(?:(?:\\.|'(?!''))[^'\\]*)*'''"
    r'|"[^"\\\n]*(?:\\.[^"\\\n]*)*"'
    r"|'[^'\\\n]*(?:\\.[^'\\\n]*)*'",
    re.DOTALL,
)
# A string in triple quotes, as `_flattened` leaves it, that is all of a file's or a block's first statement.
_DOCSTRING = re.compile(r'(\A|:[ \t\r]*\n)\s*r?""".*$', re.MULTILINE)
_DEFINITION = re.compile(r"(?:async\s+def|def|class)\s+(\w+)")

_C_COMMENT_OR_STRING = re.compile(r'//[^\n]*|/\*.*?\*/|("[^"\\\n]*(?:\\.[^"\\\n]*)*")', re.DOTALL)
# A line that starts in the first column and opens a list of arguments, with the first of those: a macro's may be the
# function's name, as in `TORCH_IMPL_FUNC(gelu_out_cpu)`.
_C_DEFINITION = re.compile(r"(?=\w)[^(]*?(\w+\(\w*)")


class _Scope(NamedTuple):
    indent: int
    name: str


def _flattened(found: re.Match[str]) -> str:
    """A string's lines would pass for code, as those of Inductor's templates do."""
    text = found[0]
    if text.startswith("#"):
        return ""
    if text.startswith(('"""', "'''")):
        return f'"""{hash(text)}'
    return text


def _python_lines(source: str) -> Iterator[tuple[str, str]]:
    """Each line of code, after the name of what it belongs to."""
    code = _DOCSTRING.sub(r"\1", _PYTHON_COMMENT_OR_STRING.sub(_flattened, source))
    scopes = [_Scope(-1, MODULE)]
    decorators: list[str] = []
    for line in code.split("\n"):
        text = line.lstrip()
        if not text:
            continue
        indent = len(line) - len(text)
        # The bracket that closes a long signature stands as far out as its `def`.
        while indent <= scopes[-1].indent and text[0] not in ")]":
            scopes.pop()

        if definition := _DEFINITION.match(text):
            name = f"{scopes[-1].name}.{definition[1]}".removeprefix(f"{MODULE}.")
            scopes.append(_Scope(indent, name))
            yield from ((name + DECORATORS, decorator) for decorator in decorators)
            decorators = []
        # An `@` with a space after it is a product, continued from the line before.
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
    """Of a Python file, or else of one in a language like C."""
    text = source.decode(errors="replace")
    lines = defaultdict(list)
    for name, line in _python_lines(text) if is_python else _c_lines(text):
        lines[name].append(line)
    return {name: hash(tuple(own)) for name, own in lines.items()}


def differing(old: Outline, new: Outline) -> set[str]:
    """The names that were changed, added or removed."""
    return {name for name, _ in old.items() ^ new.items()}
