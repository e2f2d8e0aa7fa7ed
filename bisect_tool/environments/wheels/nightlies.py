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

from bisect_tool.environments.wheels.wheel_index import Wheel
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
        """That day's nightly, if a server has it under any of the names that it could have had."""
        version = Version(f"{release}.dev{day:%Y%m%d}")
        if self.variant:
            version = Version(f"{version}+{self.variant}")
        for folder, tag in product(self.urls, self.tags):
            filename = f"{package}-{version}-{tag}.whl"
            url = f"{folder}/{quote(filename)}"
            if client.exists(url):
                return Wheel(filename, version, url)
        return None

    def with_tags_of(self, wheels: Iterable[Wheel]) -> "NightlyFolder":
        tags = [_tag_of(wheel) for wheel in wheels]
        return replace(self, tags=_unique([*self.tags, *tags]))


def _unique(texts: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(texts))


def _tag_of(wheel: Wheel) -> str:
    """The end of the wheel's name, such as cp312-cp312-linux_x86_64."""
    parts = wheel.filename.removesuffix(".whl").split("-")
    return "-".join(parts[-3:])


def _folder_of(wheel: Wheel) -> str:
    return wheel.location.rpartition("/")[0]


def _on_both_hosts(folder: str, index: str | None) -> tuple[str, ...]:
    """New files are linked on a second host, and old ones may answer only on the index's own."""
    if not index or not index.startswith("http"):
        return (folder,)
    home = urlsplit(index)
    at_home = urlsplit(folder)._replace(scheme=home.scheme, netloc=home.netloc).geturl()
    return _unique([at_home, folder])


def is_from_root(wheel: Wheel) -> bool:
    """Whether the wheel was listed by an index that has a folder for each variant."""
    parent, name = posixpath.split(urlsplit(_folder_of(wheel)).path)
    index_path = urlsplit(wheel.index or "").path.rstrip("/")
    return name == wheel.version.local and parent == index_path


def nightly_folder(variant: str | None, listed: Sequence[Wheel], python: Interpreter) -> NightlyFolder | None:
    """Where the variant's nightlies lie, going by a listed one, or else by another variant's folder beside its own."""
    nightlies = [wheel for wheel in listed if wheel.is_remote and wheel.day]
    nightlies.sort(key=lambda wheel: (wheel.index is None, wheel.version))  # one from the cache names no index

    own = [wheel for wheel in nightlies if wheel.version.local == variant]
    if own:
        urls = _on_both_hosts(_folder_of(own[0]), own[0].index)
        return NightlyFolder(variant, urls, _likely_tags(own, python))

    sibling = next((wheel for wheel in nightlies if is_from_root(wheel)), None)
    if not sibling or not variant:
        return None
    root = _folder_of(sibling).rpartition("/")[0]
    urls = _on_both_hosts(f"{root}/{variant}", sibling.index)
    return NightlyFolder(variant, urls, _likely_tags([sibling], python))


def _likely_tags(samples: Sequence[Wheel], python: Interpreter) -> tuple[str, ...]:
    """The samples' tags and then the usual ones, as far as this Python can install them."""
    python_and_abi = python.tags[0].rpartition("-")[0]  # such as cp312-cp312
    tags = [_tag_of(wheel) for wheel in samples]
    tags += [f"{python_and_abi}-{name}_{platform.machine()}" for name in PLATFORMS]
    return _unique(tag for tag in tags if python.accepts(parse_tag(tag)))
