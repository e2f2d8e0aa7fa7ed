"""The variables that uv runs with. uv reads none of pip's settings, so they are translated for it."""

import configparser
import os
from pathlib import Path

import platformdirs

# Some of torch's requirements are hundreds of megabytes, and uv's own limit is only 30 seconds.
HTTP_TIMEOUT_SECONDS = 300

# If any of these is set, the user has configured uv's indexes, so pip's index settings are ignored.
_UV_INDEX_VARIABLES = ("UV_DEFAULT_INDEX", "UV_INDEX_URL", "UV_INDEX", "UV_FIND_LINKS")
# These are unset, so that the user's shell cannot change which environment uv installs into, or how.
_DROPPED_VARIABLES = ("VIRTUAL_ENV", "CONDA_PREFIX", "UV_SYSTEM_PYTHON", "UV_PYTHON", "UV_COMPILE_BYTECODE")
_FORCED_VARIABLES = {
    "UV_NO_PROGRESS": "1",
    "NO_COLOR": "1",
    "UV_PYTHON_DOWNLOADS": "never",
    "UV_LINK_MODE": "hardlink",
}


def _pip_config_files() -> list[Path]:
    """Returns pip's config files in reading order: a later file overrides an earlier one."""
    chosen = os.environ.get("PIP_CONFIG_FILE")
    if chosen == os.devnull:  # pip's way to turn all of its files off
        return []
    site_folders = platformdirs.site_config_dir("pip", multipath=True).split(os.pathsep)
    folders = [*site_folders, "/etc", "~/.pip", platformdirs.user_config_dir("pip")]
    files = [Path(folder, "pip.conf").expanduser() for folder in folders]
    if chosen:
        files.append(Path(chosen))
    return files


def _pip_settings() -> dict[str, str]:
    """Returns the settings that `pip install` would use, keyed by names such as index-url."""
    parser = configparser.RawConfigParser(strict=False)
    parser.read(_pip_config_files(), encoding="utf-8-sig")
    settings = {}
    for section in ("global", "install"):
        if parser.has_section(section):
            for key, value in parser[section].items():
                settings[key.replace("_", "-")] = value
    for variable, value in os.environ.items():
        if variable.startswith("PIP_") and value:
            key = variable.removeprefix("PIP_").lower()
            settings[key.replace("_", "-")] = value
    return settings


def pip_uses_no_index() -> bool:
    return _pip_settings().get("no-index", "").lower() in ("1", "true", "yes", "on")


def _find_links(setting: str) -> list[str]:
    """Returns pip's find-links, without missing paths. Paths are made absolute, since uv runs in another folder."""
    links = []
    for link in setting.split():
        if "://" in link:
            links.append(link)
            continue
        path = os.path.abspath(link)
        if os.path.exists(path):
            links.append(path)
    return links


def _index_variables(pip: dict[str, str]) -> dict[str, str]:
    return {
        "UV_INDEX_URL": pip.get("index-url", ""),
        "UV_EXTRA_INDEX_URL": " ".join(pip.get("extra-index-url", "").split()),
        "UV_FIND_LINKS": ",".join(_find_links(pip.get("find-links", ""))),
        "UV_INSECURE_HOST": " ".join(pip.get("trusted-host", "").split()),
        # As pip does: the best version on any index, rather than on the first that has the package.
        "UV_INDEX_STRATEGY": "unsafe-best-match",
    }


def uv_environment() -> dict[str, str]:
    """Returns this process's variables plus pip's settings under uv's names. Variables already set take priority."""
    pip = _pip_settings()
    defaults = {"SSL_CERT_FILE": pip.get("cert", ""), "UV_HTTP_TIMEOUT": str(HTTP_TIMEOUT_SECONDS)}
    if not any(name in os.environ for name in _UV_INDEX_VARIABLES):
        defaults.update(_index_variables(pip))

    env = {name: value for name, value in defaults.items() if value}
    env.update(os.environ)
    for name in _DROPPED_VARIABLES:
        env.pop(name, None)
    return env | _FORCED_VARIABLES
