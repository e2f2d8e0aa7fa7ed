"""Wheels made from installed packages, so that tests with real packages need no index."""

import zipfile
from importlib import metadata


def repack(name, folder):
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


def use_real_build_tools(index):
    """In place of their stand-ins, for tests in which pip really builds or installs."""
    for name in ("pip", "setuptools", "wheel", "packaging"):
        for stand_in in index.glob(f"{name}-1.0-*"):
            stand_in.unlink()
        repack(name, index)
