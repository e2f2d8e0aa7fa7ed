"""A plan with the user's flags on top, and the refusal of one that still leaves something open."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

from bisect_tool.errors import InputError
from bisect_tool.model.case import normalised, overridden
from bisect_tool.triage.plan import MAIN, SUBJECTS, Plan, Question, end_flag, flag_for
from bisect_tool.triage.versions import is_same
from bisect_tool.triage.vocabulary import Settings

# Enough to show what kind they are, in an error of one line.
_MOST_QUOTED = 3
_LONGEST_MESSAGE = 2000


class OpenQuestionError(InputError):
    """The report was read, and a flag would settle what it leaves open."""

    def __init__(self, plan: Plan, questions: list[Question]) -> None:
        self.plan = plan
        self.questions = questions
        asked = [f"{question.text} (give {' or '.join(question.flags)})" for question in questions[:_MOST_QUOTED]]
        message = f"cannot go on: {'; '.join(asked)}. Understood: {understood(plan)}"
        if plan.unread and not (plan.cases and plan.bad):
            message += f". Not read: {'; '.join(plan.unread[:_MOST_QUOTED])}"
        super().__init__(message[:_LONGEST_MESSAGE])


def understood(plan: Plan) -> str:
    parts = [f"{side} {_end_words(ends)}" for side, ends in (("good", plan.good), ("bad", plan.bad)) if ends]
    parts += [case_words(case) for case in plan.cases[:_MOST_QUOTED]]
    if len(plan.cases) > _MOST_QUOTED:
        parts.append(f"{len(plan.cases) - _MOST_QUOTED} more cases")
    if not plan.cases and plan.shared.settings:
        parts.append(case_words(plan.shared.settings))
    return "; ".join(filter(None, parts)) or "nothing"


def _end_words(ends: Mapping[str, str]) -> str:
    return ", ".join(ref if repo == MAIN else f"{repo}={ref}" for repo, ref in ends.items())


def case_words(case: Settings) -> str:
    shown = {**case, "script": "a script"} if "script" in case else case
    named = [name if value is True else value for name, value in shown.items() if name != "kind"]
    return " ".join(value for value in named if isinstance(value, str))


def with_flags(
    plan: Plan, good: Mapping[str, str], bad: Mapping[str, str], flags: Settings, without: Sequence[str] = ()
) -> Plan:
    """The flags override the plan. Each settles the questions, and the inferred values, that name it."""
    plan = _with_the_chosen_cases(plan, flags)
    ends = [(side, repo, ref) for side, refs in (("good", good), ("bad", bad)) for repo, ref in refs.items()]
    given = {*map(flag_for, flags), *(end_flag(side, repo) for side, repo, _ in ends)}
    given |= {f"--env {name}" for name in flags.get("env", ())}
    given |= {f"--runner-arg {argument.partition('=')[0]}" for argument in flags.get("runner_args", ())}
    given |= {f"--without {name.lstrip('-')}" for name in without}

    sources = [f"{side} {repo} {ref}: --{side}" for side, repo, ref in ends]
    sources += [f"{name} {value}: a flag" for name, value in flags.items() if name not in ("env", "script")]
    overridden_ends = tuple(f"{side} {repo} " for side, repo, _ in ends)
    return replace(
        plan,
        good=plan.good | dict(good),
        bad=plan.bad | dict(bad),
        cases=[normalised(overridden(case, flags)) for case in plan.cases],
        questions=[question for question in plan.questions if given.isdisjoint(question.flags)],
        inferred=[inference for inference in plan.inferred if given.isdisjoint(inference.flags)],
        sources=sources + [source for source in plan.sources if not source.startswith(overridden_ends)],
    )


def _with_the_chosen_cases(plan: Plan, flags: Settings) -> Plan:
    """A flag may pick a subject, with what is open about it. A subject that the plan lacks makes a new case."""
    subject = next((name for name in SUBJECTS if name in flags), None)
    if subject is None:
        return plan
    if own := [case for case in plan.cases if subject != "run" and case.get(subject) == flags[subject]]:
        questions, inferred = (
            [one for one in points if not one.models or flags.get("model") in one.models]
            for points in (plan.questions, plan.inferred)
        )
        return replace(plan, cases=own, questions=questions, inferred=inferred)

    # A program has its own settings, and takes only the device.
    model, shared = flags.get("model", ":"), plan.shared
    takes_all = ":" not in model and "." not in model[-3:] and "check" not in flags
    case = {name: value for name, value in shared.settings.items() if takes_all or name == "device"}
    questions, inferred = (
        [one for one in of_the_plan if one.is_about_ends]
        + [one for one in more if takes_all or "--device" in one.flags]
        for of_the_plan, more in ((plan.questions, shared.questions), (plan.inferred, shared.inferred))
    )
    return replace(plan, cases=[case], questions=questions, inferred=inferred)


def gaps(plan: Plan) -> list[Question]:
    """What a plan must have, and lacks."""
    found = []
    if not plan.cases:
        found.append(Question("the report names no failing case", ["--model", "--test", "--run"]))
    if plan.bad_env:  # two environments take the place of the ends
        return found
    moving = [repo for repo in plan.bad if repo not in plan.good or not _is_one_ref(plan.good[repo], plan.bad[repo])]
    has_package_ends = any(repo in plan.good for repo in moving if repo != MAIN)
    is_asked = any("--bad" in question.flags for question in plan.questions)
    if MAIN not in plan.bad and not has_package_ends and not is_asked:
        found.append(Question("the report names no bad commit", ["--bad"]))
    elif plan.bad and not moving:
        found.append(Question("the good and the bad end are the same", ["--good", "--bad"]))
    return found


def _is_one_ref(good: str, bad: str) -> bool:
    """The rest is for git to judge: a release branch has more than its tag, and `main~1` is not `main`."""
    is_hash = all(re.fullmatch(r"[0-9a-f]{7,40}", ref) for ref in (good, bad))
    return good == bad or (is_hash and is_same(good, bad))
