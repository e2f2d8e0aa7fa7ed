"""The steps of a run before its first check, taken one at a time so that `doctor` finds what would stop the run."""

import re
from functools import cached_property

from bisect_tool.check.runner import finds_a_zoo_from
from bisect_tool.commands.packages import RunPackages
from bisect_tool.commands.run import Run
from bisect_tool.engine.prepared_case import PreparedCase
from bisect_tool.engine.prerequisites import require_imports
from bisect_tool.engine.range import Range
from bisect_tool.environments.factory import EnvironmentFactory
from bisect_tool.environments.venvs.layered import LayeredEnvironments
from bisect_tool.environments.venvs.zoo import Zoo
from bisect_tool.environments.wheels.wheel_index import Wheel
from bisect_tool.errors import InputError
from bisect_tool.history.repository import Repository, is_url
from bisect_tool.host import machine
from bisect_tool.host.interpreter import Interpreter
from bisect_tool.investigate.planner import Planner
from bisect_tool.model import Case
from bisect_tool.model.packages import name_of
from bisect_tool.model.remedies import library_remedy
from bisect_tool.report.words import count, short


class DoctorChecks:
    """Each step returns what it found, or raises the error that the run would. No step builds or downloads torch."""

    def __init__(self, run: Run, case: Case) -> None:
        self._run = run
        self._request = run.request
        self._case = case

    @cached_property
    def _planner(self) -> Planner:
        return self._run.planner([self._case])

    @cached_property
    def _plan(self) -> Range:
        return self._planner.plan()

    @cached_property
    def _prepared(self) -> PreparedCase:
        return self._run.prepare(self._planner, self._case)

    def repository(self) -> str:
        return f"{self._request.location}, at {short(self._planner.end_commits['bad'])}"

    @property
    def python(self) -> Interpreter:
        return self._planner.python

    def interpreter(self) -> str:
        return f"{self.python.version}, {self.python.path}"

    def wheels(self) -> str:
        if self._request.good:
            return " ".join([f"{count(len(self._plan.wheels), 'wheel')} can serve.", *self._plan.notes])
        planner = self._planner
        return " ".join([f"{count(len(planner.wheels), 'wheel')} fit this machine.", *planner.wheel_choice.notes()])

    def model(self) -> str:
        case = self._prepared.case
        suite = self._prepared.needs.suite
        if suite and suite.checkout:
            self._require_it_in_the_zoo(case.name)
        if case.suite:
            return f"{case.name} of {case.suite}"
        return case.name

    def _require_it_in_the_zoo(self, model: str) -> None:
        with self._run.environments(self._planner.setup).zoos.checkout(self._prepared.needs) as zoo:
            if zoo and not zoo.has(model):
                raise InputError(f"{zoo.path} has no model {model}; give another checkout with --torchbench")
            if not zoo and not finds_a_zoo_from(self._request.cwd):
                raise InputError(f"{model} needs a TorchBench checkout, and no pin names one; give --torchbench")
            if zoo and not self._request.own_packages:
                _require_system_libraries(zoo, model)

    def packages(self) -> str:
        setup = self._planner.setup
        environments = self._run.environments(setup)
        assert isinstance(environments, LayeredEnvironments)
        require_imports(self._prepared, environments)
        if setup.own_packages:
            return f"those of {setup.python.path}"
        return "they can be resolved"

    def package_ends(self) -> str:
        packages = RunPackages(self._run, [self._case])
        self._run.prepare(packages.planner, self._case)
        if not packages.do_move:
            return "they are held still, and torch moves"
        return f"these move: {', '.join(name for group in packages.groups for name in group)}"

    def companions(self) -> str:
        """Says where each native companion comes from, for the newest wheel, or for a build if there is no wheel."""
        setup = self._planner.setup_for(self._plan)
        if setup.own_packages:
            return "your own"
        environments = self._run.environments(setup)
        torch = max(self._plan.wheels.values(), key=lambda wheel: wheel.version, default=None)
        names = environments.native_companions.names(self._prepared.needs)
        return "; ".join(self._companion(environments, name, torch) for name in names) or "none is needed"

    def _companion(self, environments: EnvironmentFactory, name: str, torch: Wheel | None) -> str:
        if wheel := environments.native_companions.wheels.for_torch(name, torch):
            return f"{name} {wheel.version}"
        pin = environments.native_companions.pin(name, self._prepared.needs)
        if not pin:
            raise InputError(f"no wheel of {name} fits this torch, and no pin says what to build; see --wheels")
        location = environments.companions.location(name, self._planner.project.companions[name])
        if not is_url(location):  # a URL would have to be cloned first
            with Repository.open(location, self._run.cache) as repository:
                if not repository.find(pin):
                    raise InputError(f"{location} lacks {pin}, PyTorch's pin of {name}; fetch it there")
        return f"{name} is built from {location}"


def _require_system_libraries(zoo: Zoo, model: str) -> None:
    installed = {name_of(row) for row in zoo.requirements()}
    for needed in zoo.recipe.system_libraries:
        if needed.requirement not in installed or not re.fullmatch(needed.models, model):
            continue
        if missing := list(filter(machine.lacks_library, needed.sonames)):
            raise InputError(f"{model} imports {needed.requirement}, and {library_remedy(*missing)}")
