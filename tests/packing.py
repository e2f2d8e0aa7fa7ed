"""Wheels made from installed packages, so that tests with real packages need no index."""

import zipfile
from importlib import metadata

from packaging.requirements import Requirement


def repack(name, folder, *, with_requirements=False):
    distribution = metadata.distribution(name)
    info = next(file.parts[0] for file in distribution.files if file.parts[0].endswith(".dist-info"))
    path = folder / f"{info.removesuffix('.dist-info')}-py3-none-any.whl"
    if not path.exists():
        with zipfile.ZipFile(path, "w") as wheel:
            for file in distribution.files:
                if (
                    file.parts[0] != ".."
                    and file.suffix != ".pyc"
                    and file.name not in ("INSTALLER", "direct_url.json")
                ):
                    wheel.write(file.locate(), str(file))
    if with_requirements:
        repack_requirements(name, folder)


def repack_requirements(name, folder):
    for requirement in map(Requirement, metadata.requires(name) or []):
        if not requirement.marker or requirement.marker.evaluate({"extra": ""}):
            repack(requirement.name, folder, with_requirements=True)
