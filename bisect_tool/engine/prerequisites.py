"""Checks that this machine has what a case needs, before a download or a build is spent on the case."""

import sys

from bisect_tool import process
from bisect_tool.check import preflight
from bisect_tool.check.signature import package_remedy
from bisect_tool.engine.prepared_case import PreparedCase
from bisect_tool.environments.factory import EnvironmentFactory
from bisect_tool.environments.venvs.layered import LayeredEnvironments
from bisect_tool.errors import InputError
from bisect_tool.host import machine

_FIND_MISSING = "import sys, importlib.util as u; print(*(name for name in sys.argv[1:] if not u.find_spec(name)))"
# Torch's own requirements, which are installed along with its wheel.
COME_WITH_TORCH = {
    "sympy",
    "mpmath",
    "networkx",
    "jinja2",
    "markupsafe",
    "filelock",
    "fsspec",
    "typing_extensions",
    "triton",
}


def require_before_building(prepared: PreparedCase, environments: EnvironmentFactory) -> None:
    # What a --build command installs cannot be known beforehand.
    if isinstance(environments, LayeredEnvironments):
        if not prepared.needs.packages:
            require_imports(prepared, environments)
        require_cards(prepared)


def require_imports(prepared: PreparedCase, environments: LayeredEnvironments) -> None:
    """Raises an error unless the packages can be resolved and include every module that the user's file imports."""
    setup = environments.setup
    needs = prepared.needs
    names = set(preflight.imports_of(prepared.case, prepared.spec.cwd))
    names -= {*sys.stdlib_module_names, *COME_WITH_TORCH, *setup.project.modules, *needs.companions}
    if setup.own_packages:
        _require_modules(names, [setup.python.path, "-E"], own_environment=True)
        return
    with environments.zoos.checkout(needs) as zoo:
        pins = environments.dependencies.resolve(environments.wanted(needs, zoo))
    if names:
        with environments.dependencies.layer(pins) as layer:
            _require_modules(names, [str(layer / "bin" / "python"), "-I"], own_environment=False)


def _require_modules(names: set[str], python: list[str], *, own_environment: bool) -> None:
    if not names:
        return
    missing = process.run([*python, "-c", _FIND_MISSING, *sorted(names)]).stdout.split()
    if missing:
        raise InputError(package_remedy(missing[0], own_environment=own_environment))


def require_cards(prepared: PreparedCase) -> None:
    """Raises `InputError` if the device's cards are absent. The real proof comes later, when torch runs a kernel."""
    device = prepared.spec.device
    if device.proof and device.cards and not machine.cards(device):
        raise InputError(f"this machine has no {device.name} device; check the driver, or choose another --device")
