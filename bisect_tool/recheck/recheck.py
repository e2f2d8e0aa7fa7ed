"""Runs each case at one commit and, if a revert or a patch is given, with that too."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from bisect_tool.commands.checker import Checker, SingleCheck, Wanted, require_a_sound_case
from bisect_tool.commands.packages import RunPackages, planner_of_the_ends
from bisect_tool.commands.run import Run
from bisect_tool.engine.range import CheckPlan
from bisect_tool.errors import InputError, NeedsABuildError
from bisect_tool.investigate.planner import Planner
from bisect_tool.model import Case, Outcome, digest
from bisect_tool.model.events import Listener, Note
from bisect_tool.model.recheck import RecheckedCase, RecheckResult
from bisect_tool.recheck import verdicts
from bisect_tool.recheck.trees import Edit, with_one_toolchain
from bisect_tool.recheck.verdicts import Earlier
from bisect_tool.report.recheck import edit_words
from bisect_tool.report.words import joined, patched_words, short
from bisect_tool.request.request import PROJECT, TIP, Request

# The names of the trees that are checked.
_AS_IT_IS, _EDITED, _GOOD_END = "as-it-is", "edited", "good-end"


@dataclass(frozen=True)
class Question:
    """What is to be tried. Without `at`, that is the tip of the default branch."""

    at: str | None = None
    over: str | None = None
    revert: str | None = None
    patches: Sequence[Path] = ()


def recheck(
    request: Request, cases: Sequence[Case], earlier: Sequence[Earlier], question: Question, tell: Listener
) -> RecheckResult:
    if not cases:
        raise InputError("there is no case to recheck")
    request = request.checked(complete=False)
    # A commit's own pins are what is asked about, so the ends' other pins are dropped.
    packages = {name: ref for name, ref in request.bad.items() if name not in (PROJECT, *request.project.pinned)}
    holds_packages = bool(packages or request.bad_env)
    at = question.at or (request.bad.get(PROJECT) if holds_packages else TIP)
    torch_at = {PROJECT: at} if at else {}
    good = {name: ref for name, ref in request.good.items() if name == PROJECT}
    # With the bad end's packages, the good end's torch is no longer known to be good.
    has_good_end = bool(good) and not holds_packages
    if not has_good_end and any(case.compare_output for case in cases):
        raise InputError("--compare-output needs --good, whose output it expects, and ends that name no package")
    request = replace(request, good=packages | (good or torch_at), bad=packages | torch_at, good_env=request.bad_env)
    request = replace(
        request, patches=tuple(path for path in request.patches if path not in question.patches)
    ).checked()

    out = request.out_for(cases)
    with Run.open(request, out if request.out else out.with_name(f"recheck-{out.name}"), tell) as run:
        if at == TIP and not question.at:
            run.request = replace(run.request, good=good, bad={**run.request.bad, PROJECT: _tip(run, cases)})
        run.journal.begin(recheck=[case.as_dict() for case in cases])
        parts = []
        for device in dict.fromkeys(case.device for case in cases):
            on_it = {case: known for case, known in zip(cases, earlier, strict=True) if case.device == device}
            parts.append(_OnOneDevice(run, on_it, question, has_good_end=has_good_end).result())

    by_case = {one.case: one for part in parts for one in part.cases}
    notes = [note for part in parts for note in part.notes]
    if holds_packages:
        notes.append("The packages were the bad end's. Give another version with --package NAME=REF.")
    return replace(parts[0], cases=tuple(by_case[case] for case in cases), notes=tuple(dict.fromkeys(notes)))


def _tip(run: Run, cases: Sequence[Case]) -> str:
    if not run.request.wheels_only and run.repository:
        return run.repository.default_tip()
    good = run.request.good[PROJECT]
    wheels = run.planner_between(good, good, cases[:1]).wheels
    if not wheels:
        raise InputError("there is no wheel to recheck; see --wheels")
    return str(wheels[-1].version)


class _OnOneDevice:
    def __init__(self, run: Run, cases: dict[Case, Earlier], question: Question, *, has_good_end: bool) -> None:
        self._run = run
        self._cases = cases
        is_plain = not (question.over or question.revert or question.patches)
        self._planner: Planner = (
            planner_of_the_ends(run, list(cases)) if run.package_ends and is_plain else run.planner(list(cases))
        )
        self._question = question
        self._edit = Edit.of(self._planner, question.revert, question.patches)
        self._timed = {case for case, known in cases.items() if verdicts.is_judged_by_its_metric(case, known)}
        self._times_the_good_end = has_good_end and bool(self._timed)
        # Every check so far, by the name of its tree and by its case.
        self._checks: dict[str, dict[Case, list[SingleCheck]]] = {}

    def result(self) -> RecheckResult:
        trees = self._trees()
        for note in self._edit.notes:
            self._run.tell(Note(note))
        self._check_in_turn(trees)
        last_checks = [checks[-1] for checks in self._checks[_AS_IT_IS].values()]
        require_a_sound_case(last_checks)

        plain = trees[_AS_IT_IS]
        notes = list(self._edit.notes)
        if run_patches := sorted({name for check in last_checks if check.seen for name in check.seen.patched_with}):
            notes.append(f"As in the run, every tree was {patched_words(run_patches)}.")
        if any(isinstance(check.error, NeedsABuildError) for check in last_checks) and plain.exact:
            notes.append("For a hint without a build, give --over with a commit that has a wheel.")
        cases = tuple(map(self._rechecked, self._cases))
        patches = tuple(patch.name for patch in self._edit.patches)
        return RecheckResult(
            plain.revision.commit, cases, self._run.out, plain.exact, self._edit.reverted, patches, tuple(notes)
        )

    def _trees(self) -> dict[str, CheckPlan]:
        trees = {_AS_IT_IS: self._planner.plan_check(self._question.over, ())}
        if self._edit.changes_anything:
            trees[_EDITED] = self._edit.made_to(trees[_AS_IT_IS], self._planner)
        if self._times_the_good_end:
            trees[_GOOD_END] = self._planner.plan_ends()[0]
        return dict(zip(trees, with_one_toolchain(list(trees.values())), strict=True))

    def _check_in_turn(self, trees: dict[str, CheckPlan]) -> None:
        """The trees take turns, so that a change in the machine cannot pass for a difference between them."""
        run, planner = self._run, self._planner
        checker = Checker(run, planner)
        if run.package_ends:
            checker = Checker(run, planner, RunPackages(run, list(self._cases), planner).held.for_case)
        for name in trees:
            self._checks[name] = {case: [] for case in self._cases if name != _GOOD_END or case in self._timed}

        while any(map(self._wanted, trees)):
            for name, tree in trees.items():
                wanted = self._wanted(name)
                for one, check in zip(wanted, checker.check(tree, wanted, self._label(name, tree)), strict=True):
                    self._checks[name][one.case].append(check)

    def _wanted(self, tree: str) -> list[Wanted]:
        wanted = []
        for case, checks in self._checks[tree].items():
            needed = verdicts.runs_needed(case, self._cases[case], self._run.request.confidence)
            if len(checks) < needed and all(check.outcome.verdict == "pass" for check in checks):
                # The invocation's number is in the name, so that a later recheck runs the cases again.
                wanted.append(Wanted(case, digest(len(self._run.journal.runs), tree, len(checks))))
        return wanted

    def _label(self, name: str, tree: CheckPlan) -> str:
        edit = edit_words(self._edit.reverted, [patch.name for patch in self._edit.patches])
        return joined(" ", short(tree.revision.commit), {_EDITED: edit, _GOOD_END: "(the good end)"}.get(name))

    def _rechecked(self, case: Case) -> RecheckedCase:
        tried = _EDITED if self._edit.changes_anything else _AS_IT_IS
        outcome = self._outcome(tried, case)
        before = self._outcome(_AS_IT_IS, case) if tried == _EDITED else None
        log = self._checks[tried][case][-1].log
        return RecheckedCase(case, outcome, before, self._cases[case].is_another_failure(outcome), log)

    def _outcome(self, tree: str, case: Case) -> Outcome:
        runs = [check.outcome for check in self._checks[tree][case]]
        if case not in self._timed or runs[-1].figure is None:
            return runs[-1]
        good = [check.outcome for check in self._checks.get(_GOOD_END, {}).get(case, [])]
        return verdicts.against_the_good_end(case, self._cases[case], runs, good)
