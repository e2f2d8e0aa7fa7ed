"""Reading users' files and writing results."""

import uuid
from pathlib import Path
from typing import Any

import yaml

from bisect_tool.errors import InputError

# In bytes. Reports, plans and recipes are read whole, and anything larger is taken for the wrong file.
LARGEST_INPUT = 5 * 1024 * 1024
# In bytes. A log can be of any size, and how its command fared is at the end.
LONGEST_TAIL = 8 * 1024 * 1024


def decode(data: bytes, what: str) -> str:
    if len(data) > LARGEST_INPUT:
        raise InputError(f"{what} is larger than the limit of 5 MB")
    try:
        return data.decode("utf-8-sig")  # drops a byte order mark
    except UnicodeDecodeError as error:
        raise InputError(f"{what} is not UTF-8 text; save it as UTF-8") from error


def read_text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return decode(file.read(LARGEST_INPUT + 1), str(path))
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error


class _Loader(yaml.BaseLoader):
    """Every scalar stays text, so that 2.10 is not 2.1 and the hash 1234e56 is no number."""

    def construct_scalar(self, node: Any) -> Any:
        is_unquoted = node.style is None
        if is_unquoted and node.value in ("", "~", "null"):
            return None
        return super().construct_scalar(node)

    def construct_mapping(self, node: Any, deep: bool = False) -> Any:
        # PyYAML would silently keep the last value of a repeated key.
        names = [key.value for key, _ in node.value]
        for key, _ in node.value:
            if names.count(key.value) > 1:
                raise yaml.MarkedYAMLError(problem=f"{key.value} is given twice", problem_mark=key.start_mark)
        return super().construct_mapping(node, deep)


def parse_yaml(text: str, what: str) -> Any:
    try:
        return yaml.load(text, _Loader)
    except yaml.YAMLError as error:
        on_one_line = " ".join(str(error).split())
        raise InputError(f"{what} is not valid YAML: {on_one_line}") from error


def write_atomically(path: Path, text: str) -> None:
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    partial.write_text(text, encoding="utf-8", errors="replace")
    partial.replace(path)


def read_tail(path: Path, size: int = LONGEST_TAIL) -> str:
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - size))
        return file.read().decode(errors="replace")
