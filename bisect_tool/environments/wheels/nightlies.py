"""Finds old nightlies by guessing their URLs. The index lists about 60 days, but still hosts older files."""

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

# The platform tag changed from linux to manylinux_2_28 in 2024, on a different day for each package and variant.
PLATFORMS = ("manylinux_2_28", "linux")


@dataclass(frozen=True)
class NightlyFolder:
    """The location of one variant's nightlies: the folder's URL on each host, and the wheel tags to try."""

    variant: str | None
    urls: tuple[str, ...]
    tags: tuple[str, ...]

    def find(self, client: Client, package: str, release: str, day: date) -> Wheel | None:
        """Returns the nightly for `day`, trying every host and tag, or None if no server has it."""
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
    """Returns the folder's URL on both hosts. New files are on a second host, old ones maybe only on the index's."""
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
    """Returns the folder of the variant's nightlies, inferred from a listed nightly of this or another variant."""
    nightlies = [wheel for wheel in listed if wheel.is_remote and wheel.day]
    nightlies.sort(key=lambda wheel: (wheel.index is None, wheel.version))  # cached wheels have no index and go last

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
    """Returns the samples' tags and then the usual ones, keeping only those that this Python accepts."""
    python_and_abi = python.tags[0].rpartition("-")[0]  # such as cp312-cp312
    tags = [_tag_of(wheel) for wheel in samples]
    tags += [f"{python_and_abi}-{name}_{platform.machine()}" for name in PLATFORMS]
    return _unique(tag for tag in tags if python.accepts(parse_tag(tag)))
