"""Reading users' files and writing results."""

import uuid
from pathlib import Path
from typing import Any

import yaml

from bisect_tool.errors import InputError

LARGEST_INPUT = 5 * 1024 * 1024


def decode(data: bytes, what: str) -> str:
    if len(data) > LARGEST_INPUT:
        raise InputError(f"{what} is larger than the limit of 5 MB")
    try:
        return data.decode("utf-8-sig")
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
        return None if node.style is None and node.value in ("", "~", "null") else super().construct_scalar(node)

    def construct_mapping(self, node: Any, deep: bool = False) -> Any:
        keys = [key.value for key, _ in node.value]
        if repeated := next((key for key, _ in node.value if keys.count(key.value) > 1), None):
            raise yaml.MarkedYAMLError(problem=f"{repeated.value} is given twice", problem_mark=repeated.start_mark)
        return super().construct_mapping(node, deep)


def parse_yaml(text: str, what: str) -> Any:
    try:
        return yaml.load(text, _Loader)
    except yaml.YAMLError as error:
        raise InputError(f"{what} is not valid YAML: {' '.join(str(error).split())}") from error


def write_atomically(path: Path, text: str) -> None:
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    partial.write_text(text, encoding="utf-8", errors="replace")
    partial.replace(path)


def read_tail(path: Path, size: int = 8 * 1024 * 1024) -> str:
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - size))
        return file.read().decode(errors="replace")
