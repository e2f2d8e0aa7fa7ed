"""What a ref's own text tells: its form, and its place in time."""

import re
from enum import IntEnum
from functools import lru_cache

_NUMBERS = re.compile(r"(?:release/|v)?(\d+)\.(\d+)(?:\.(\d+))?")
_DAY = re.compile(r"(?:^|\.dev)(20\d\d)[-/]?(\d\d)[-/]?(\d\d)(?![0-9a-f])")
_BEFORE_RELEASE = re.compile(r"a0|\.dev|rc")
_SERIAL = re.compile(r"(?:rc|\.post)(\d{1,3})")
_HASH = re.compile(r"(?:^|\+(?:\w+\.)?(?:git)?)([0-9a-f]{7,40})$")
# Beyond these, a number is a figure or another project's version.
_LAST_MINOR_OF_TORCH = {1: 14, 2: 30}


class Form(IntEnum):
    """From the least exact to the most."""

    # `main`, `nightly`, `2.12 nightly`
    MOVING = 0
    DATE = 1
    VERSION = 2
    NIGHTLY_COMMIT = 3
    COMMIT = 4
    MAIN_COMMIT = 5


@lru_cache(maxsize=1000)
def series(ref: str) -> tuple[int, int] | None:
    if numbers := _NUMBERS.match(ref):
        return int(numbers[1]), int(numbers[2])
    return None


def could_be_torch(version: str) -> bool:
    major, minor = series(version) or (0, 0)
    is_in_reach = minor <= _LAST_MINOR_OF_TORCH.get(major, -1) or (major == 2 and is_nightly(version))
    return is_in_reach and not re.match(r"v?\d\.0\d", version)


def is_series(ref: str) -> bool:
    """Whether it is as loose as `2.12`."""
    numbers = _NUMBERS.fullmatch(ref)
    return numbers is not None and numbers[3] is None


def is_prerelease(ref: str) -> bool:
    return bool(series(ref) and _BEFORE_RELEASE.search(ref))


@lru_cache(maxsize=1000)
def _day(ref: str) -> tuple[int, ...]:
    day = _DAY.search(ref)
    return tuple(map(int, day.groups())) if day else ()


def is_nightly(ref: str) -> bool:
    return bool(series(ref) and _day(ref))


@lru_cache(maxsize=1000)
def age(ref: str) -> tuple[int, ...]:
    """A key that sorts versions from old to new, or dates. It is empty for a hash."""
    numbers = _NUMBERS.match(ref)
    if not numbers:
        return _day(ref)
    release = (int(numbers[1]), int(numbers[2]), int(numbers[3] or 0))
    return *release, not is_prerelease(ref), *_day(ref), *map(int, _SERIAL.findall(ref))


def is_older(one: str, other: str) -> bool:
    """False, too, where their text does not tell."""
    if _day(one) and _day(other):
        return _day(one) < _day(other)
    if not (series(one) and series(other)):
        return False
    # Only nightlies have a day, so a source build has no order with those of its own version.
    return age(one)[:4] < age(other)[:4]


def is_same(one: str, other: str) -> bool:
    """Whether two refs of one project are spellings of the same thing, as `2.10` and `2.10.0+cpu` are."""
    hashes = [found[1] for ref in (one, other) if (found := _HASH.search(ref))]
    if len(hashes) == 2:
        return hashes[0].startswith(hashes[1]) or hashes[1].startswith(hashes[0])
    if _day(one) and _day(other):
        return _day(one) == _day(other)
    return one == other or (not hashes and bool(age(one)) and age(one) == age(other))


def has_a_hash(ref: str) -> bool:
    return bool(_HASH.search(ref)) and not _day(ref)


def is_loose_name_of(ref: str, end: str) -> bool:
    """As `nightly` and `2.12` are for `2.12.0.dev20260301`."""
    return ref in ("main", "nightly") or (is_series(ref) and series(ref) == series(end))
