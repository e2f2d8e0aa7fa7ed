"""Putting cases in a plan: each once, and without what a report may not set."""

import json
from collections.abc import Iterator
from dataclasses import replace
from itertools import product

from bisect_tool.errors import InputError
from bisect_tool.triage.plan import Plan, Question
from bisect_tool.triage.untrusted import LONGEST_VALUE_SHOWN, as_data
from bisect_tool.triage.vocabulary import Settings


class UnusableCaseError(Exception):
    """Its text says what is wrong with the case."""


def alternatives(settings: Settings) -> Iterator[Settings]:
    """A case for each combination of the settings that have several values."""
    choices = [value if isinstance(value, tuple) else (value,) for value in settings.values()]
    for values in product(*choices):
        yield dict(zip(settings, values, strict=True))


class Cases:
    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._seen: set[str] = set()
        # By their text.
        self._questions: dict[str, Question] = {}

    def add(self, settings: Settings) -> Settings | None:
        """Returns the case as the plan has it, or None if it had it already."""
        try:
            case, variables, runner_flags = as_data(settings)
        except InputError as error:
            raise UnusableCaseError(error) from error
        for name in variables:
            self._ask_for(case, f"sets {name}", f"--env {name}", name)
        for argument in runner_flags:
            flag = argument.partition("=")[0]
            self._ask_for(case, f"passes {argument} to the runner", f"--runner-arg {flag}", flag.lstrip("-"))

        identity = json.dumps({name: value for name, value in case.items() if name not in ("kind", "runner_args")})
        if identity in self._seen:
            return None
        self._seen.add(identity)
        self._plan.add(case)
        return case

    def _ask_for(self, case: Settings, what: str, flag: str, name: str) -> None:
        text = f"its command {what[:LONGEST_VALUE_SHOWN]}, which may matter and which a report cannot do"
        self.ask(Question(text, [flag, f"--without {name}"]), case)

    def ask(self, question: Question, case: Settings) -> None:
        self._enter(question, case, self._plan.questions)

    def infer(self, inference: Question, case: Settings) -> None:
        self._enter(inference, case, self._plan.inferred)

    def _enter(self, question: Question, case: Settings, listed: list[Question]) -> None:
        """The plan gets each text once, with all the models that it is about."""
        if question.text not in self._questions:
            self._questions[question.text] = replace(question, models=[])
            listed.append(self._questions[question.text])
        models = self._questions[question.text].models
        if "model" in case and case["model"] not in models:
            models.append(case["model"])
