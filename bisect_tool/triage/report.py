"""From a report's text to a plan: its facts are gathered, and then put together."""

from contextlib import suppress
from itertools import islice

from bisect_tool.errors import InputError
from bisect_tool.triage.cases import Cases, UnusableCaseError, alternatives
from bisect_tool.triage.context import Completed, Context
from bisect_tool.triage.doubts import add_doubts
from bisect_tool.triage.ends import add_ends
from bisect_tool.triage.facts import gather
from bisect_tool.triage.failures import failures_of
from bisect_tool.triage.node_ids import DISABLED
from bisect_tool.triage.places import merged
from bisect_tool.triage.plan import MAIN, MOST_CASES, NO_DEVICE, Plan, Question, flag_for, refuse_too_many
from bisect_tool.triage.scripts import checks_itself
from bisect_tool.triage.sources import Sources
from bisect_tool.triage.untrusted import as_data
from bisect_tool.triage.vocabulary import Settings, section

END_OF_THE_REPORT = "<!-- bisect-acc: the report ends here, and the answer follows -->"
_NO_ASSERT = (
    "The script asserts nothing, so it fails only if it raises. If it prints a wrong value, give --compare-output."
)


def read_report(text: str, title: str = "") -> Plan:
    """Without a title, the report's first line is taken for it."""
    # What follows the tables of a watch's issue is the answer, and its title only sums those tables up.
    if END_OF_THE_REPORT in text:
        text, title = text.partition(END_OF_THE_REPORT)[0], "A watch's issue"
    facts = gather(text, title)
    plan = Plan(is_unreviewed=True)
    add_ends(plan, facts.sides.refs)
    if MAIN not in plan.bad and DISABLED.search(facts.title):
        plan.bad[MAIN] = "main"
        plan.sources.append(f"bad {MAIN} main: the title, since that is where a test is disabled")

    context = Context(facts)
    _add_cases(plan, [context.completed(failure) for failure in failures_of(facts)], facts.unread)
    _add_shared(plan, context.of_any_model())
    add_doubts(plan, facts)
    plan.unread = list(dict.fromkeys(facts.unread + plan.unread))
    return plan


def _add_cases(plan: Plan, completed: list[Completed], unread: list[str]) -> None:
    """Cases that cannot be run go under `unread`. If there are no others, they stay, with a question."""
    every = ((case, each) for each in completed for case in alternatives(merged(each.failure)))
    # Some are the same case twice, so the limit itself is for the plan to hold.
    wanted = list(islice(every, 2 * MOST_CASES + 2))
    refuse_too_many(len(wanted) // 2)
    has_runnable = not all(_unsupported(case) for case, _ in wanted)
    cases = Cases(plan)
    sources = Sources()
    for settings, (failure, questions) in wanted:
        if name := _unsupported(settings):
            questions = [*questions, _take_out(settings, name)]
            if has_runnable:
                unread.append(failure[0].place.unread(questions[-1].text))
                continue
        try:
            case = cases.add(settings)
        except UnusableCaseError as error:
            unread.append(failure[0].place.unread(error))
            continue
        for question in questions:
            cases.ask(question, settings)
        if case:
            sources.add(case, failure)
    plan.sources += sources.lines()
    # A script shows for itself that it uses no accelerator.
    if any(case.keys().isdisjoint({"device", "script"}) for case in plan.cases):
        plan.notes.append(NO_DEVICE)
    plan.notes += [_NO_ASSERT for case in plan.cases if "script" in case and not checks_itself(case["script"])]


def _unsupported(case: Settings) -> str | None:
    """The setting, if any, whose value no case can have."""
    return next((name for name, values in section("unsupported").items() if case.get(name) in values), None)


def _take_out(case: Settings, name: str) -> Question:
    what = section("unsupported")[name][case.pop(name)]
    return Question(f"it is about {what}, which only a command of yours can run", ["--run", f"--{name}"])


def _add_shared(plan: Plan, completed: Completed) -> None:
    settings = merged(completed.failure) | {"model": "any"}
    plan.shared_questions = completed.questions
    if unsupported := _unsupported(settings):
        plan.shared_questions.append(_take_out(settings, unsupported))
    for name, value in list(settings.items()):
        if isinstance(value, tuple):
            plan.shared_questions.append(Question(f"the {name} could be {' or '.join(value)}", [flag_for(name)]))
            del settings[name]
    # A command that makes no case has been listed as unread.
    with suppress(InputError):
        plan.shared = {name: value for name, value in as_data(settings).case.items() if name not in ("model", "suite")}
