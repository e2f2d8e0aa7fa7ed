"""Puts the claims together into a plan's cases, and lists each value that the report does not state outright."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from bisect_tool.errors import InputError
from bisect_tool.triage.cases import Cases, UnusableCaseError, alternatives
from bisect_tool.triage.claims import Claim, Failure, Place, merged
from bisect_tool.triage.context import Completed, Context
from bisect_tool.triage.facts import Facts
from bisect_tool.triage.failures import failures_of
from bisect_tool.triage.plan import MOST_CASES, SUBJECTS, Plan, Question, flag_for, refuse_too_many
from bisect_tool.triage.scripts import checks_itself
from bisect_tool.triage.statements import MEASURE, Statement, Weight
from bisect_tool.triage.untrusted import as_data
from bisect_tool.triage.vocabulary import Settings, section

# These follow from a case's command or its status, and need no entry of their own.
_DERIVED = ("kind", "runner_args", "freezing")
_NO_ASSERT = (
    "The script asserts nothing, so it fails only if it raises. If it prints a wrong value, give --compare-output."
)


class Resolver:
    def __init__(self, plan: Plan, facts: Facts) -> None:
        self._plan = plan
        self._facts = facts
        self._context = Context(facts)
        self._cases = Cases(plan)
        self._stated = {(one.name, one.value) for one in self._context.statements if one.is_stated}
        # For each place and the settings that it gave, the numbers of the cases that took them.
        self._sources: dict[tuple[Place, str], list[int]] = {}

    def add_cases(self) -> None:
        plan, facts = self._plan, self._facts
        self._add_each([self._context.completed(failure) for failure in failures_of(facts)])
        for (place, settings), numbers in self._sources.items():
            whose = "every case" if len(numbers) == len(plan.cases) > 1 else f"case {', '.join(map(str, numbers))}"
            plan.sources.append(f"{settings} ({whose}): {place}")
        plan.notes += [_NO_ASSERT for case in plan.cases if "script" in case and not checks_itself(case["script"])]
        plan.inferred += self._rivals(plan.cases)
        if plan.cases and facts.left_out:
            plan.inferred.append(Question(f"no other case, though there is {facts.left_out[0]}", ["--model", "--test"]))
        self._add_shared(self._context.of_any_model())

    def _add_each(self, completed: list[Completed]) -> None:
        """Cases that cannot be run go under `unread`. If there are no others, they stay, with a question."""
        every = ((case, each) for each in completed for case in alternatives(merged(each.failure)))
        # Some are the same case twice, so the limit itself is for the plan to hold.
        wanted = list(islice(every, 2 * MOST_CASES + 2))
        refuse_too_many(len(wanted) // 2)
        has_runnable = not all(_unsupported(case) for case, _ in wanted)
        for settings, (failure, questions) in wanted:
            if name := _unsupported(settings):
                questions = [*questions, _take_out(settings, name)]
                if has_runnable:
                    self._facts.leave_out(failure[0].place, questions[-1].text)
                    continue
            try:
                case = self._cases.add(settings)
            except UnusableCaseError as error:
                self._facts.leave_out(failure[0].place, error)
                continue
            for question in [*questions, *self._of_quantization(settings, questions)]:
                self._cases.ask(question, settings)
            if case:
                self._add_sources(case, failure)
                for inference in self._inferences(case, failure):
                    self._cases.infer(inference, case)

    def _add_sources(self, case: Settings, failure: Failure) -> None:
        given: dict[Place, list[str]] = {}
        for name, claim in _winners(case, failure):
            given.setdefault(claim.place, []).append(_words(name, case[name]))
        for place, settings in given.items():
            self._sources.setdefault((place, ", ".join(settings)), []).append(len(self._plan.cases))

    def _inferences(self, case: Settings, failure: Failure) -> Iterator[Question]:
        """A value is stated if any claim states it, even one that another came before."""
        for name, claim in _winners(case, failure):
            value = claim.settings[name]
            is_stated = any(other.is_stated and other.settings.get(name) == value for other in failure)
            if not is_stated and (name, str(case[name]).lower()) not in self._stated:
                flag = "--run" if name == "script" else flag_for(name)
                yield Question(f"{_words(name, case[name])}, from {claim.place}", [flag])
        # A script shows for itself that it uses no accelerator.
        if case.keys().isdisjoint({"device", "script"}):
            yield Question("device cpu, since the report names no device", ["--device"])

    def _of_quantization(self, case: Settings, asked: list[Question]) -> list[Question]:
        """There are several sorts, and a model without a dtype would run none of them."""
        place = self._facts.signs.of("quantization")
        if not place or "model" not in case or "dtype" in case or any("--dtype" in one.flags for one in asked):
            return []
        return [Question(f"{place.name} speaks of quantization, and does not say of which sort", ["--dtype"])]

    def _rivals(self, cases: list[Settings]) -> list[Question]:
        """A value that the report's words give, and that no case has, puts even a stated one in doubt."""
        rivals: dict[str, Question] = {}
        for statement in dict.fromkeys(self._context.statements):
            # A test or a script has its own settings, and takes only the device.
            bound = [case for case in cases if "model" in case or (statement.name == "device" and "test" in case)]
            is_new = bound and statement.name not in rivals and statement.weight > Weight.IMPLIED
            if is_new and not any(_agrees(case, statement) for case in bound):
                flags = ["--scenario", "--measure"] if statement.name == MEASURE else [flag_for(statement.name)]
                text = f"no case with {statement.name} {statement.value}, though there is {statement.place}"
                rivals[statement.name] = Question(text, flags)
        return list(rivals.values())

    def _add_shared(self, completed: Completed) -> None:
        """Records what holds for a model that only a flag names."""
        shared = self._plan.shared
        settings = merged(completed.failure) | {"model": "any"}
        shared.questions += completed.questions
        if unsupported := _unsupported(settings):
            shared.questions.append(_take_out(settings, unsupported))
        for name, value in list(settings.items()):
            if isinstance(value, tuple):
                shared.questions.append(Question(f"the {name} could be {' or '.join(value)}", [flag_for(name)]))
                del settings[name]
        shared.questions += self._of_quantization(settings, shared.questions)
        # A command that makes no case has been listed as unread.
        with suppress(InputError):
            case = as_data(settings).case
            shared.settings = {name: value for name, value in case.items() if name not in ("model", "suite")}
            shared.inferred += self._inferences(shared.settings, completed.failure)


def _winners(case: Settings, failure: Failure) -> Iterator[tuple[str, Claim]]:
    """Yields each of the case's settings with the claim that gave it."""
    for name in case:
        claim = next((claim for claim in failure if name in claim.settings), None)
        if claim and name not in _DERIVED:
            yield name, claim


def _words(name: str, value: object) -> str:
    if name == "script":
        return name
    return str(value) if name in SUBJECTS else f"{name} {value}"


def _agrees(case: Settings, statement: Statement) -> bool:
    if statement.name == MEASURE:
        # A run of any sort can end in a crash.
        about = [case.get("scenario", "accuracy"), case.get("measure", "latency")]
        return case.get("kind") == "crash" or statement.value in about[: 2 if about[0] == "performance" else 1]
    if statement.name not in case:  # nothing says so in words, or the case would have taken it
        return statement.name in ("suite", "backend")
    value, forms = str(case[statement.name]).lower(), section("forms")
    return statement.value in (value, forms.get(value)) or forms.get(statement.value) == value


def _unsupported(case: Settings) -> str | None:
    """The setting, if any, whose value no case can have."""
    return next((name for name, values in section("unsupported").items() if case.get(name) in values), None)


def _take_out(case: Settings, name: str) -> Question:
    what = section("unsupported")[name][case.pop(name)]
    return Question(f"it is about {what}, which only a command of yours can run", ["--run", f"--{name}"])
