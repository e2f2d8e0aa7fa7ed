"""Nightlies that an index no longer lists. It lists about 60 days, but older files stay under the names they had."""

import platform
import posixpath
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import date
from itertools import product
from urllib.parse import quote, urlsplit

from packaging.tags import parse_tag
from packaging.version import Version

from bisect_tool.binaries.wheel_index import Wheel
from bisect_tool.host.interpreter import Interpreter
from bisect_tool.host.remote import Client

# Nightlies were renamed from the second to the first in 2024, each package and variant on a day of its own.
PLATFORMS = ("manylinux_2_28", "linux")


@dataclass(frozen=True)
class NightlyFolder:
    """Where one variant's nightlies lie: the same folder on each host, and the tags that their names may end in."""

    variant: str | None
    urls: tuple[str, ...]
    tags: tuple[str, ...]

    def find(self, client: Client, package: str, release: str, day: date) -> Wheel | None:
        local = f"+{self.variant}" if self.variant else ""
        version = Version(f"{release}.dev{day:%Y%m%d}{local}")
        for folder, tag in product(self.urls, self.tags):
            filename = f"{package}-{version}-{tag}.whl"
            url = f"{folder}/{quote(filename)}"
            if client.exists(url):
                return Wheel(filename, version, url)
        return None

    def with_tags_of(self, wheels: Iterable[Wheel]) -> "NightlyFolder":
        return replace(self, tags=tuple(dict.fromkeys([*self.tags, *map(_tag_of, wheels)])))


def _tag_of(wheel: Wheel) -> str:
    return "-".join(wheel.filename.removesuffix(".whl").split("-")[-3:])


def _folder_of(wheel: Wheel) -> str:
    return wheel.location.rpartition("/")[0]


def _on_both_hosts(folder: str, index: str | None) -> tuple[str, ...]:
    """New files are linked on a second host, and old ones may answer only on the index's own."""
    if not index or not index.startswith("http"):
        return (folder,)
    home = urlsplit(index)
    at_home = urlsplit(folder)._replace(scheme=home.scheme, netloc=home.netloc).geturl()
    return tuple(dict.fromkeys([at_home, folder]))


def is_from_root(wheel: Wheel) -> bool:
    """Whether it was listed by an index that has a folder for each variant."""
    parent, name = posixpath.split(urlsplit(_folder_of(wheel)).path)
    return name == wheel.version.local and parent == urlsplit(wheel.index or "").path.rstrip("/")


def nightly_folder(variant: str | None, listed: Sequence[Wheel], python: Interpreter) -> NightlyFolder | None:
    """Going by a listed nightly of the variant, or else by another variant's folder beside its own."""
    nightlies = [wheel for wheel in listed if wheel.is_remote and wheel.day]
    nightlies.sort(key=lambda wheel: (wheel.index is None, wheel.version))  # one from the cache names no index
    own = [wheel for wheel in nightlies if wheel.version.local == variant]
    sample = next(iter(own), None) or next(filter(is_from_root, nightlies), None)
    if sample is None or not (own or variant):
        return None
    folder = _folder_of(sample) if own else f"{_folder_of(sample).rpartition('/')[0]}/{variant}"
    interpreter = python.tags[0].rpartition("-")[0]
    usual = [f"{interpreter}-{name}_{platform.machine()}" for name in PLATFORMS]
    tags = dict.fromkeys([*map(_tag_of, own or [sample]), *usual])
    fitting = [tag for tag in tags if any(str(one) in python.tags for one in parse_tag(tag))]
    return NightlyFolder(variant, _on_both_hosts(folder, sample.index), tuple(fitting))
