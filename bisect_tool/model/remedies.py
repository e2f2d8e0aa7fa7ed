"""What to install when the machine, and not the commit, is why a check fails."""

HEADERS_REMEDY = "install Python's headers (python3-dev on Debian and Ubuntu), or choose another with --python"
# The Debian package for each shared library that models' dependencies need and that servers and containers often lack.
_DEBIAN_PACKAGES = {
    "libGL.so.1": "libgl1",
    "libglib-2.0.so.0": "libglib2.0-0",
    "libgthread-2.0.so.0": "libglib2.0-0",
    "libxcb.so.1": "libgl1",
    "libgomp.so.1": "libgomp1",
    "libsndfile.so": "libsndfile1",
    "libpango-1.0.so.0": "libpango-1.0-0",
}


def library_remedy(*sonames: str) -> str:
    remedy = f"this machine lacks {' and '.join(sonames)}; install the system's package of it"
    if packages := dict.fromkeys(_DEBIAN_PACKAGES[soname] for soname in sonames if soname in _DEBIAN_PACKAGES):
        remedy += f" (`apt-get install {' '.join(packages)}`)"
    return remedy
