"""Making a case ready to run: its suite, its needs, and the name under which its observations are kept."""

import hashlib
import os
import re
import sys
from dataclasses import dataclass, replace
from pathlib import Path

from bisect_tool import process
from bisect_tool.check import CheckSpec, needs_of, preflight
from bisect_tool.check.catalog import Catalog
from bisect_tool.check.command import recipe_command
from bisect_tool.check.signature import package_remedy
from bisect_tool.environments.factory import EnvironmentFactory
from bisect_tool.environments.needs import Needs
from bisect_tool.errors import InputError
from bisect_tool.history.repository import Repository
from bisect_tool.host import machine
from bisect_tool.model import Case, digest
from bisect_tool.plan.request import Request
from bisect_tool.recipe.stored_form import stored_form

_STEERING_VARIABLES = re.compile(
    r"(TORCH|PYTORCH|TRITON|OMP|MKL|KMP|ONEDNN|DNNL|ATEN|MIGRAPHX)\w*|LD_PRELOAD|PYTHONPATH"
)
_FIND_MISSING = "import sys, importlib.util as u; print(*(name for name in sys.argv[1:] if not u.find_spec(name)))"
# Torch's own requirements, which are there once a wheel is.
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


@dataclass(frozen=True)
class PreparedCase:
    spec: CheckSpec
    needs: Needs

    @property
    def case(self) -> Case:
        return self.spec.case


def catalog(request: Request, repository: Repository | None, commits: list[str]) -> Catalog:
    known, folder, runner = Catalog(request.recipes.suites), request.project.runner, request.runner
    if runner:
        names = [str(path.relative_to(runner)) for path in runner.rglob("*") if path.is_file()]
        known.add_runner(names, lambda name: (runner / name).read_text("utf-8-sig", "replace"))
    elif repository and folder:
        for commit in commits:
            _add_commit(known, repository, commit, folder)
    if request.torchbench:
        known.add_checkout(request.torchbench)
    return known


def _add_commit(known: Catalog, repository: Repository, commit: str, folder: str) -> None:
    names = [path.removeprefix(f"{folder}/") for path in repository.files(commit, folder)]
    known.add_runner(names, lambda name: repository.read(commit, f"{folder}/{name}") or "")


def subject(request: Request, case: Case, known: Catalog) -> PreparedCase:
    recipes, project, suite = request.recipes, request.project, None
    case = preflight.checked(case, request.cwd)
    if project.build and not (case.run or case.check):
        raise InputError("with --build, say what to check with --run CMD or --check RECIPE")
    if case.uses_runner:
        if not known.scripts:
            raise InputError(
                f"{case.model} needs PyTorch's benchmark runner, and there is none here; "
                "give --runner DIR, or a model file, or timm:, hf: or torchvision:NAME"
            )
        if case.suite:
            recipes.suite(case.suite)
        case = replace(case, suite=known.suite_of(case.model or "", case.suite))
        suite = recipes.suite(case.suite or "")
    recipe = recipes.check(case.check) if case.check else None
    if recipe:
        recipe_command(case, recipe)
    if (case.is_file or case.library) and case.device == "cpu" and "inductor" in case.backend:
        machine.require_compiler("torch.compile on the cpu")
    spec = CheckSpec(case, recipes.device(case.device), request.cwd, Path(os.devnull), request.timeout, suite, recipe)
    return PreparedCase(spec, Needs(*needs_of(case, project, suite), suite=suite, model=case.model if suite else None))


def require_imports(subject: PreparedCase, workshop: EnvironmentFactory) -> None:
    """Before a build, see that the packages which the user's file imports will be there."""
    names = set(preflight.imports_of(subject.case, subject.spec.cwd)) - sys.stdlib_module_names - COME_WITH_TORCH
    names -= {*workshop.setup.project.modules, *subject.needs.companions}
    if workshop.setup.own_packages:
        _require_modules(names, [workshop.setup.python.path, "-E"], own_environment=True)
        return
    with workshop.zoos.checkout(subject.needs) as zoo:
        pins = workshop.dependencies.resolve(workshop.wanted(subject.needs, zoo))
    if names:
        with workshop.dependencies.layer(pins) as layer:
            _require_modules(names, [str(layer / "bin" / "python"), "-I"], own_environment=False)


def _require_modules(names: set[str], python: list[str], *, own_environment: bool) -> None:
    missing = process.run([*python, "-c", _FIND_MISSING, *sorted(names)]).stdout.split() if names else []
    if missing:
        raise InputError(package_remedy(missing[0], own_environment=own_environment))


def identity(subject: PreparedCase, workshop: EnvironmentFactory, fingerprint: dict[str, str]) -> str:
    """Everything besides the commit that can change a verdict, so that unlike observations never mix."""
    setup, case, cwd = workshop.setup, subject.case, subject.spec.cwd
    files = [*preflight.files_of(case, cwd), *(sorted(setup.runner.glob("*.*")) if setup.runner else [])]
    contents = [hashlib.sha256(path.read_bytes()).hexdigest() for path in files if path.is_file()]
    ambient = {name: value for name, value in os.environ.items() if _STEERING_VARIABLES.fullmatch(name)}
    patches = [patch.text for patch in setup.patches]
    where = [cwd if case.run else None, setup.torchbench, setup.python.version, workshop.requirements(subject.needs)]
    settings = replace(case, kind=None).as_dict()
    return digest(
        settings,
        contents,
        ambient,
        patches,
        where,
        subject.spec.timeout,
        stored_form(subject.spec.recipe),
        workshop.settings,
        fingerprint,
    )


def require_cards(subject: PreparedCase) -> None:
    """Before a build or a download, whose torch would be the real proof."""
    device = subject.spec.device
    if device.proof and device.cards and not machine.cards(device):
        raise InputError(f"this machine has no {device.name} device; check the driver, or choose another --device")
