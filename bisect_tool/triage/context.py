"""What the rest of a report adds to a failure's own row, line or command."""

from typing import NamedTuple

from bisect_tool.triage.claims import Claim, Failure, Place, merged
from bisect_tool.triage.facts import Facts
from bisect_tool.triage.figures import better_way, measure_in
from bisect_tool.triage.measures import measure_levels, questions_of_program, with_measure
from bisect_tool.triage.plan import MAIN, Question, flag_for
from bisect_tool.triage.scripts import checks_itself, parses
from bisect_tool.triage.statements import MEASURE, Statement, Weight, weightiest
from bisect_tool.triage.vocabulary import find, grouped, meanings, section

# A failure that is said to have several values of one of these is a case for each.
_MULTIPLYING = ("dtype", "mode", "shape", "wrapper", "threads", "batch_size")


class Completed(NamedTuple):
    """A failure with all its settings, and what is still open about it."""

    failure: Failure
    questions: list[Question]


class Context:
    def __init__(self, facts: Facts) -> None:
        self.statements = statements = facts.statements + _implied_devices(facts)
        self._facts = facts
        self._throughout = weightiest([statement for statement in statements if statement.name != MEASURE])
        self._eager = _eager_only(facts)
        self._crash = _crash_only(facts)
        self._shows_failure = bool(facts.signs.crash) or "breakage" in meanings("outcomes", facts.title)
        # A title's several values all fail. Elsewhere they may be only mentioned, unless the text says otherwise.
        self._vouched = {each.name for each in statements if each.adds or each.weight is Weight.TITLE}
        self._measures = measure_levels(statements)
        self._devices = [statement for statement in statements if statement.name == "device"]
        self._commands = facts.transcript.commands
        shown = {(name, command.settings.get(name)) for command in self._commands for name in _MULTIPLYING}
        self._additions = [statement for statement in statements if statement.adds and statement[:2] not in shown]

    def completed(self, failure: Failure) -> Completed:
        if "model" not in merged(failure):
            return self._completed_program(failure)
        questions: list[Question] = []
        failure = with_measure([*failure, *self._throughout, *self._eager], self._measures, questions)
        if merged(failure).get("scenario") == "performance":
            failure += self._crash
        failure = [*self._added(failure), *map(_without_rivals, self._without_guesses(failure, questions))]
        return Completed(self._with_one_device(failure, questions), questions)

    def of_any_model(self) -> Completed:
        """What holds for a model that the report does not name."""
        examples = [command.without("model", "suite", "batch_size", "env") for command in self._commands[:1]]
        return self.completed([Claim({"model": ""}, Place(0, "")), *examples])

    def _without_guesses(self, failure: Failure, questions: list[Question]) -> Failure:
        own = merged(failure)
        for said in self._throughout:
            [(name, values)] = said.settings.items()
            if name in _MULTIPLYING and name not in self._vouched and isinstance(values, tuple) and own[name] is values:
                questions.append(
                    Question(f"the {name} could be {' or '.join(values)} ({said.place.name})", [flag_for(name)])
                )
                failure = [each.without(name) for each in failure]
        return failure

    def _added(self, failure: Failure) -> Failure:
        """For "it fails in float16 and bfloat16", beside a command that shows one. A table's row stands as it is."""
        if failure[0].place.row:
            return []
        own = merged(failure)
        added = []
        for name in _MULTIPLYING:
            if not isinstance(own.get(name), str):
                continue
            # `amp` beside a command with amp_bf16 says nothing new.
            known = (own[name], section("forms").get(own[name]))
            others = [other for other in self._additions if other.name == name and other.value not in known]
            if others:
                values = dict.fromkeys([own[name], *(other.value for other in others)])
                added.append(Claim({name: tuple(values)}, others[0].place))
        return added

    def _with_one_device(self, failure: Failure, questions: list[Question]) -> Failure:
        """A row can list devices that fail. Anywhere else, the second may be only a comparison."""
        first = next((said for said in failure if "device" in said.settings), None)
        if first is None:
            return failure
        device = first.settings["device"]
        if isinstance(device, tuple) and not first.place.row:
            questions.append(Question(f"the device could be {' or '.join(device)} ({first.place.name})", ["--device"]))
            return [said.without("device") for said in failure]
        # ROCm's builds call their device cuda.
        for other in self._throughout:
            if section("forms").get(other.settings.get("device")) == device:
                return [*(said.without("device") for said in failure), other]
        return failure

    def _completed_program(self, failure: Failure) -> Completed:
        """A test or a script has its own settings, and takes only the device."""
        own = merged(failure)
        devices = self._devices
        if "script" in own:  # it would name an accelerator if it used one
            devices = [statement for statement in devices if statement.weight >= Weight.TITLE]
        else:
            # PyTorch appends the device, so in `test_compare_cpu_xpu` it is the last.
            in_name = [word.meaning for word in find("settings.device", own["test"].partition("::")[2])][-1:]
            failure = [*failure, failure[0].implies(grouped([("device", device) for device in in_name]))]
        # A test that is seen to fail has judged its figure for itself.
        may_only_print = "script" in own or not self._shows_failure
        questions = questions_of_program(self._measures) if may_only_print else []
        if "script" in own:
            questions += _questions_of_a_script(own["script"], self._facts, is_about_a_figure=bool(questions))
        return Completed(self._with_one_device([*failure, *weightiest(devices)], questions), questions)


def _questions_of_a_script(script: str, facts: Facts, *, is_about_a_figure: bool) -> list[Question]:
    """A script is judged by its exit code, which must be able to show the failure."""
    if not parses(script):
        return [Question("its script is not valid Python; mend it in a saved plan, and delete this there", ["--run"])]
    if find("signs.missing_error", facts.title):
        return [Question("it is about a missing error; assert it in a saved plan, and delete this there", ["--run"])]
    if facts.signs.of("wrong_result") and not (checks_itself(script) or facts.signs.crash or is_about_a_figure):
        text = "its script checks nothing, so say whether it prints a wrong value or a figure"
        return [Question(text, ["--compare-output", "--metric", "--run"])]
    return []


def _without_rivals(said: Claim) -> Claim:
    """A title that names two suites or backends says nothing of one case. A suite is then found from the model."""
    return said.without(*(name for name in ("suite", "backend") if isinstance(said.settings.get(name), tuple)))


def _eager_only(facts: Facts) -> Failure:
    """A model is compiled by default, but not in a report that speaks only of eager mode."""
    if (place := facts.signs.of("eager")) and not facts.signs.of("compiled") and not facts.transcript.commands:
        return [Claim({"backend": "eager", "freezing": False}, place)]
    return []


def _crash_only(facts: Facts) -> Failure:
    """A title such as "Failures in the performance job", above an exception or no figure, is about a crash."""
    is_broken = meanings("outcomes", facts.title) == ["breakage"]
    if not is_broken or set(meanings("measures", facts.title)) - {"performance"}:
        return []
    if facts.signs.crash or not any(_speaks_of_a_figure(line.text) for line in facts.prose):
        return [Claim({"kind": "crash"}, facts.signs.crash or facts.prose[0].place)]
    return []


def _speaks_of_a_figure(text: str) -> bool:
    return bool(measure_in(text) or better_way(text) or "%" in text or "worsening" in meanings("outcomes", text))


def _implied_devices(facts: Facts) -> list[Statement]:
    """By the commands and their output, or else by the versions and repositories that the report names."""
    statements = []
    for said in facts.transcript.devices:
        statements.append(Statement("device", said.settings["device"], Weight.FAILING, said.place, is_stated=True))
    for ref in facts.sides.refs:
        devices = meanings("wheel_devices", ref.text.partition("+")[2]) if ref.repo == MAIN else []
        statements += [Statement("device", device, Weight.IMPLIED, ref.place) for device in devices]
        if device := section("pinned").get(ref.repo):
            statements.append(Statement("device", device, Weight.IMPLIED, ref.place, is_stated=ref.is_stated))
    # A GPU that nothing names is most often NVIDIA's.
    if (place := facts.signs.of("accelerator")) and all(one.name != "device" for one in statements + facts.statements):
        statements.append(Statement("device", "cuda", Weight.IMPLIED, place))
    return statements
