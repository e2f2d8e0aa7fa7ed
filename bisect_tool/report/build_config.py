"""torch.__config__.show(), as settings that can be compared."""

import re
from collections.abc import Mapping

MOST_LISTED = 12
# These differ between any two builds, or are too long to read.
_INCIDENTAL = re.compile(r"COMMIT_SHA|TORCH_VERSION|CXX_COMPILER|\w+_FLAGS|NVCC arch.*|CPU capability.*")
_TRUTH = {"1": "ON", "TRUE": "ON", "0": "OFF", "FALSE": "OFF"}
_NAMED_ROW = re.compile(r"(.*?)(?::| is| Version:?| (?=v?\d))\s*(.*)")


def settings_of(config: str) -> dict[str, str]:
    """From its text on one line: a row for each library and compiler, and then CMake's settings."""
    rows, _, cmake = config.partition(" - Build settings: ")
    settings = {}
    for row in rows.split(" - ")[1:]:
        named = _NAMED_ROW.fullmatch(row)
        name, value = named.groups() if named else (row, "present")
        settings[name] = re.sub(r"-Product Build.*| \(.*", "", value)
    for name, value in re.findall(r"(?:^|, )(\w+)=([^,]*)", cmake or rows):
        settings[name] = _TRUTH.get(value.upper(), value)
    return settings


def comparable_settings(config: str) -> dict[str, str]:
    return {name: value for name, value in settings_of(config).items() if not _INCIDENTAL.fullmatch(name)}


def changes(before: Mapping[str, str], after: Mapping[str, str]) -> str:
    """Nothing if they are the same."""
    names = sorted(name for name in before.keys() | after.keys() if before.get(name) != after.get(name))
    pairs = [f"{name} {before.get(name, 'absent')} -> {after.get(name, 'absent')}" for name in names[:MOST_LISTED]]
    if len(names) > MOST_LISTED:
        pairs.append(f"and {len(names) - MOST_LISTED} more")
    return "; ".join(pairs)
