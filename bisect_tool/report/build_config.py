"""Parses the output of `torch.__config__.show()` into settings that can be compared."""

import re
from collections.abc import Mapping, Sequence
from itertools import product

from bisect_tool.model import Binaries, Observation
from bisect_tool.report.words import short

# More differences than this would not fit in a note.
MOST_LISTED = 12
# These differ between any two builds, or are too long to read.
_INCIDENTAL = re.compile(r"COMMIT_SHA|TORCH_VERSION|CXX_COMPILER|\w+_FLAGS|NVCC arch.*|CPU capability.*")
_TRUTH = {"1": "ON", "TRUE": "ON", "0": "OFF", "FALSE": "OFF"}
# "C++ Version: 201703", "NNPACK is enabled" or "GCC 13.3"
_NAMED_ROW = re.compile(r"(.*?)(?::| is| Version:?| (?=v?\d))\s*(.*)")
# What follows a version: MKL's build number, or oneDNN's "(Git Hash ...)".
_AFTER_THE_VERSION = re.compile(r"-Product Build.*| \(.*")


def settings_of(config: str) -> dict[str, str]:
    """Parses the config, given on one line: a row for each library and compiler, and then CMake's settings."""
    rows, _, cmake = config.partition(" - Build settings: ")
    settings = {}
    for row in rows.split(" - ")[1:]:
        if named := _NAMED_ROW.fullmatch(row):
            settings[named[1]] = _AFTER_THE_VERSION.sub("", named[2])
        else:
            settings[row] = "present"
    for name, value in re.findall(r"(?:^|, )(\w+)=([^,]*)", cmake or rows):
        settings[name] = _TRUTH.get(value.upper(), value)
    return settings


def comparable_settings(config: str) -> dict[str, str]:
    return {name: value for name, value in settings_of(config).items() if not _INCIDENTAL.fullmatch(name)}


def changes(before: Mapping[str, str], after: Mapping[str, str]) -> str:
    """Describes the settings that differ, or returns an empty string if none do."""
    names = sorted(name for name in before.keys() | after.keys() if before.get(name) != after.get(name))
    pairs = [f"{name} {before.get(name, 'absent')} -> {after.get(name, 'absent')}" for name in names[:MOST_LISTED]]
    if len(names) > MOST_LISTED:
        pairs.append(f"and {len(names) - MOST_LISTED} more")
    return "; ".join(pairs)


def build_unlike_wheel(probes: Sequence[tuple[Binaries, Observation]]) -> str | None:
    """Describes how the closest build and wheel differ in configuration, or returns None if they do not."""
    described = [(base, seen) for base, seen in probes if seen.torch.get("build_config")]
    wheels = [(base, seen) for base, seen in described if base.is_fetched]
    builds = [(base, seen) for base, seen in described if base.is_built]
    pairs = [
        (abs(one.position - other.position), wheel, build) for (one, wheel), (other, build) in product(wheels, builds)
    ]
    if not pairs:
        return None
    _, wheel, build = min(pairs, key=lambda pair: pair[0])
    listed = changes(comparable_settings(wheel.torch["build_config"]), comparable_settings(build.torch["build_config"]))
    if not listed:
        return None
    return f"From the wheel {wheel.version} to the build of {short(build.commit)}, torch.__config__ differs: {listed}."
