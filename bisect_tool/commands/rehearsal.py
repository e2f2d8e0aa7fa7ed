"""A run's own steps up to its first check, one at a time, so that `doctor` finds whatever would stop it."""

from functools import cached_property

from bisect_tool.binaries.wheel_index import Wheel
from bisect_tool.check.runner import finds_a_zoo_from
from bisect_tool.commands.run import Run
from bisect_tool.environments.factory import EnvironmentFactory
from bisect_tool.errors import InputError
from bisect_tool.history.repository import Repository, is_url
from bisect_tool.model import Case
from bisect_tool.plan import cases as subjects
from bisect_tool.plan.cases import PreparedCase
from bisect_tool.plan.planner import Planner
from bisect_tool.plan.search_plan import SearchPlan
from bisect_tool.report.words import count, short


class Rehearsal:
    """Each step says what it found, or raises what the run would. None builds, or downloads torch."""

    def __init__(self, run: Run, case: Case) -> None:
        self.run, self.case = run, case

    @cached_property
    def _chart(self) -> Planner:
        return self.run.chart([self.case])

    @cached_property
    def _course(self) -> SearchPlan:
        return self._chart.course()

    @cached_property
    def _subject(self) -> PreparedCase:
        return subjects.subject(self.run.request, self.case, self.run.catalog(self._chart))

    def repository(self) -> str:
        return f"{self.run.request.location}, at {short(self._chart.ends[1])}"

    def interpreter(self) -> str:
        return f"{self._chart.python.version}, {self._chart.python.path}"

    def wheels(self) -> str:
        if not self.run.request.good:
            return " ".join(
                [f"{count(len(self._chart.wheels), 'wheel')} fit this machine.", *self._chart.offer.notes()]
            )
        return " ".join([f"{count(len(self._course.wheels), 'wheel')} can serve.", *self._course.notes])

    def model(self) -> str:
        case, needs = self._subject.case, self._subject.needs
        if not needs.suite or not needs.suite.checkout:
            return f"{case.name} of {case.suite}" if case.suite else case.name
        with self.run.workshop(self._chart.setup).zoos.checkout(needs) as zoo:
            if zoo and not zoo.has(case.name):
                raise InputError(f"{zoo.path} has no model {case.name}; give another checkout with --torchbench")
            if not zoo and not finds_a_zoo_from(self.run.request.cwd):
                raise InputError(f"{case.name} needs a TorchBench checkout, and no pin names one; give --torchbench")
        return f"{case.name} of {case.suite}"

    def packages(self) -> str:
        workshop = self.run.workshop(self._chart.setup)
        subjects.require_imports(self._subject, workshop)
        if workshop.setup.own_packages:
            return f"those of {workshop.setup.python.path}"
        return "they can be resolved"

    def companions(self) -> str:
        """For the newest wheel, or for a build where there is none."""
        workshop = self.run.workshop(self._chart.setup_for(self._course))
        if workshop.setup.own_packages:
            return "your own"
        torch = max(self._course.wheels.values(), key=lambda wheel: wheel.version, default=None)
        names = workshop.native_companions.names(self._subject.needs)
        return "; ".join(self._companion(workshop, name, torch) for name in names) or "none is needed"

    def _companion(self, workshop: EnvironmentFactory, name: str, torch: Wheel | None) -> str:
        if wheel := workshop.native_companions.wheels.for_torch(name, torch):
            return f"{name} {wheel.version}"
        pin = workshop.native_companions.pin(name, self._subject.needs)
        if not pin:
            raise InputError(f"no wheel of {name} fits this torch, and no pin says what to build; see --wheels")
        location = workshop.companions.location(name, workshop.setup.project.companions[name])
        if not is_url(location):
            with Repository.open(location, self.run.cache) as repository:
                if not repository.find(pin):
                    raise InputError(f"{location} lacks {pin}, PyTorch's pin of {name}; fetch it there")
        return f"{name} is built from {location}"
