"""--own-packages: everything but torch comes from the user's own environment, by links, and no index is asked."""

import json
import os
import shlex
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

from packaging.utils import canonicalize_name

from bisect_tool import process
from bisect_tool.environments.venvs import layers
from bisect_tool.errors import InputError
from bisect_tool.host.interpreter import Interpreter

# In characters. A traceback ends with its reason.
ERROR_TAIL = 200

# This is run with -E, since PYTHONPATH reaches every check anyway. The user's own site folder counts.
_LOCATE = """
import json, site, sys, sysconfig
sites = [*site.getsitepackages(), site.getusersitepackages()]
print(json.dumps([sys.prefix, sysconfig.get_path("scripts"), [path for path in sys.path if path in sites]]))
"""


@dataclass(frozen=True)
class OwnPackages:
    """`sites` are in the order of imports. `versions` and `commands` leave the project's own package out."""

    prefix: Path
    scripts: Path
    sites: tuple[Path, ...]
    versions: dict[str, str]
    commands: tuple[str, ...]

    @classmethod
    def of(cls, python: Interpreter, package: str) -> "OwnPackages":
        done = process.run([python.path, "-E", "-B", "-c", _LOCATE], cwd=Path("/"), timeout=process.QUERY_SECONDS)
        if done.code != 0:
            reason = done.stderr[-ERROR_TAIL:]
            raise InputError(f"--own-packages cannot find the packages of {python.path}: {reason}")
        prefix, scripts, sites = json.loads(process.last_line(done.stdout))
        versions: dict[str, str] = {}
        commands: set[str] = set()
        for distribution in metadata.distributions(path=sites):
            commands.update(entry.name for entry in distribution.entry_points.select(group="console_scripts"))
            name = canonicalize_name(distribution.name or "")
            if name and name != package:
                versions.setdefault(name, distribution.version)  # the first is the one that is imported
        return cls(Path(prefix), Path(scripts), tuple(map(Path, sites)), versions, tuple(sorted(commands)))

    @property
    def pins(self) -> list[str]:
        return self.versions_of(self.versions)

    def versions_of(self, names: Collection[str]) -> list[str]:
        return [f"{name}=={version}" for name, version in sorted(self.versions.items()) if name in names]

    def mount(self, environment: Path, modules: Sequence[str]) -> None:
        """Link the user's packages into an environment, all but the project's own `modules`.

        They land beside the environment's torch, where its relative search paths expect the vendor's libraries.
        """
        site = layers.site_packages(environment)
        for folder in self.sites:
            hidden = []
            for module in modules:
                hidden += [path.name for path in _files_of(module, folder)]
            layers.mount(folder, site, skip=hidden)
        for name in ("lib", "include", "share"):
            if (self.prefix / name).is_dir():
                layers.mount(self.prefix / name, environment / name, skip=[site.parent.name])
        for command in self.commands:
            self._redirect(command, environment)

    def _redirect(self, command: str, environment: Path) -> None:
        """A script such as pytest names the user's interpreter, and through that would import the user's torch."""
        script = self.scripts / command
        launcher = environment / "bin" / command
        if not script.is_file() or os.path.lexists(launcher):
            return
        words = shlex.join([str(environment / "bin" / "python"), str(script)])
        launcher.write_text(f'#!/bin/sh\nexec {words} "$@"\n', "utf-8")
        launcher.chmod(0o755)

    def on_path(self, env: dict[str, str]) -> dict[str, str]:
        """The variables, with the user's programs, such as ninja, on PATH right after the environment's own."""
        own, _, rest = env["PATH"].partition(os.pathsep)
        return env | {"PATH": os.pathsep.join([own, str(self.scripts), rest])}


def _files_of(module: str, site: Path) -> list[Path]:
    """What an installation of the module, plain or editable, has put in a site folder."""
    patterns = (module, f"{module}-*-info", f"{module}.egg-link", f"__editable__.{module}-*")
    return [path for pattern in patterns for path in site.glob(pattern)]
