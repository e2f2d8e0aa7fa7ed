"""What regressed in a failure: its accuracy, or which of its figures."""

from bisect_tool.triage.claims import Claim, Failure, merged
from bisect_tool.triage.figures import worsening
from bisect_tool.triage.plan import Question
from bisect_tool.triage.statements import MEASURE, Statement, Weight


def measure_levels(statements: list[Statement]) -> list[Claim]:
    """What the labels, the title and the prose each say of what regressed, in that order."""
    levels = []
    for weight in sorted(Weight, reverse=True):
        own = [statement for statement in statements if statement.name == MEASURE and statement.weight == weight]
        if own:
            levels.append(Claim({MEASURE: tuple(dict.fromkeys(statement.value for statement in own))}, own[0].place))
    return levels


def with_measure(failure: Failure, of_report: list[Claim], questions: list[Question]) -> Failure:
    """A status or a figure settles it. Otherwise the command's flag and the words around the failure do."""
    # A line or a caption has only words for a measure. Where it is settled, it comes with a scenario.
    worded = [said for said in failure if MEASURE in said.settings and "scenario" not in said.settings]
    levels = [Claim({MEASURE: _values(said)}, said.place) for said in worded] + of_report
    failure = [said.without(MEASURE) if said in worded else said for said in failure]
    own = merged(failure)
    place = failure[0].place
    if MEASURE in own or own.get("kind") in ("accuracy", "crash"):
        return [*failure, failure[0].implies({"scenario": "accuracy"})]
    if place.row and "kind" in own:  # its column has said which figure it is
        return failure

    scenario = own.get("scenario") or _scenario(levels, questions)
    # "Performance regression" in the title, and "compile time" below it, is about compile time.
    level = next((level for level in levels if _figures(level)), None)
    if level and (scenario == "performance" or (not place.row and _outweighs_flag(level, levels))):
        return [_chosen_figure(level, questions), *failure]
    if not scenario:  # a row that only says that it fails
        return [*failure, failure[0].implies({"scenario": "accuracy"})] if place.row and not questions else failure
    return [*failure, Claim({"scenario": scenario}, levels[0].place if levels else place)]


def _values(said: Claim) -> tuple[str, ...]:
    value = said.settings[MEASURE]
    return value if isinstance(value, tuple) else (value,)


def _figures(level: Claim) -> list[str]:
    figures = [value for value in _values(level) if value not in ("accuracy", "performance")]
    # "Slower" beside "compile time" or "recompiles" is said of those.
    if len(figures) > 1 and "latency" in figures and "memory" not in figures:
        figures.remove("latency")
    return figures


def _outweighs_flag(level: Claim, levels: list[Claim]) -> bool:
    """CI counts graph breaks in its runs with --accuracy, so a title about them is believed before that flag."""
    is_title = level is levels[0] and level.place.line <= 1
    return is_title and "accuracy" not in _values(level) and "latency" not in _figures(level)


def _chosen_figure(level: Claim, questions: list[Question]) -> Claim:
    figures = _figures(level)
    if len(figures) > 1:
        questions.append(
            Question(f"what regressed could be {' or '.join(figures)} ({level.place.name})", ["--measure"])
        )
        return Claim({"scenario": "performance"}, level.place)
    return Claim(worsening(figures[0]), level.place).without("kind")


def _scenario(levels: list[Claim], questions: list[Question]) -> str | None:
    if not levels:
        return None
    values = _values(levels[0])
    # A line that speaks of both yields to a title that speaks of one.
    titled = next((_values(level) for level in levels if level.place.line <= 1), values)
    if "accuracy" in values and len(titled) == 1:
        values = titled
    if "accuracy" not in values:
        return "performance"
    if len(values) == 1:
        return "accuracy"
    text = f"what regressed could be accuracy or performance ({levels[0].place.name})"
    questions.append(Question(text, ["--scenario", "--measure"]))
    return None


def questions_of_program(levels: list[Claim]) -> list[Question]:
    """A test or a script is judged by its exit code, which says nothing of a figure."""
    if not levels or levels[0].place.line > 1 or "accuracy" in _values(levels[0]):
        return []
    text = f"it is about {_values(levels[0])[0]}, and nothing says where the program prints that figure"
    return [Question(text, ["--metric", "--scenario"])]
