"""--own-packages: links every package except torch from the user's own environment, and uses no index."""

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

# In characters, from the end of the output, where a traceback gives its reason.
ERROR_TAIL = 200

# This script runs with -E, since every check inherits PYTHONPATH anyway. It includes the user site folder.
_LOCATE = """
import json, site, sys, sysconfig
sites = [*site.getsitepackages(), site.getusersitepackages()]
print(json.dumps([sys.prefix, sysconfig.get_path("scripts"), [path for path in sys.path if path in sites]]))
"""


@dataclass(frozen=True)
class OwnPackages:
    """The packages in the user's environment. `sites` are in import order, and `versions` leaves out torch itself."""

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
        """Links the user's packages into an environment, except for the project's own `modules`.

        They end up next to the environment's torch, where its relative search paths expect the vendor's libraries.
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
        """Wraps a script such as pytest, whose shebang would run the user's interpreter and so the user's torch."""
        script = self.scripts / command
        launcher = environment / "bin" / command
        if not script.is_file() or os.path.lexists(launcher):
            return
        words = shlex.join([str(environment / "bin" / "python"), str(script)])
        launcher.write_text(f'#!/bin/sh\nexec {words} "$@"\n', "utf-8")
        launcher.chmod(0o755)

    def on_path(self, env: dict[str, str]) -> dict[str, str]:
        """Returns `env` with the user's programs, such as ninja, on PATH right after the environment's own `bin`."""
        own, _, rest = env["PATH"].partition(os.pathsep)
        return env | {"PATH": os.pathsep.join([own, str(self.scripts), rest])}


def _files_of(module: str, site: Path) -> list[Path]:
    """Returns the paths that a regular or editable install of the module has put in a site folder."""
    patterns = (module, f"{module}-*-info", f"{module}.egg-link", f"__editable__.{module}-*")
    return [path for pattern in patterns for path in site.glob(pattern)]
