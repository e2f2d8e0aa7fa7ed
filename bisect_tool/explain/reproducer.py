"""Shrinks a failing model to a short script, which is offered only after it has run on both sides of the commit."""

import difflib
import json
import re
import shutil
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from bisect_tool.check.repro import GENERATED_CODE, SHRUNK, folder_beside, is_a_part_that_fails
from bisect_tool.check.spec import Errand
from bisect_tool.engine.prepared_case import PreparedCase
from bisect_tool.engine.probes import ProbeSpec
from bisect_tool.explain.experiments import Experiments
from bisect_tool.explain.script_settings import settings_of, tolerance_of
from bisect_tool.model import Case, Observation, Outcome, digest
from bisect_tool.model.reproducer import SCRIPT, TENSORS, Reproducer
from bisect_tool.report.excerpt import log_excerpt
from bisect_tool.search.problem import Probe

# Shrinking gets this share of the time left. The rest is for verifying the script, and for the other steps.
SHARE_OF_THE_TIME = 0.5
# Calls that also fail on the passing side are left out and the rest is shrunk again, for at most this many rounds.
ROUNDS = 3
# The shrinker keeps to its own time limit. This extra timeout is for an eager call that hangs.
GRACE_SECONDS = 600
# Matches a signature such as `fail_to_run: KeyError in graph.py:lower: 'x'`, or `killed by SIGSEGV`.
_CRASH = re.compile(r"\b(SIG[A-Z]+)\b|(\w+) in \S+:")
# torch.testing.assert_close raises from this file.
_WRONG_RESULT = "AssertionError in _comparison.py"


class NoReproducerError(Exception):
    """Raised when no script can be made. The message is shown in the explanation."""


class Reproduced(NamedTuple):
    reproducer: Reproducer
    # Experiments that run the script in place of the model, which takes far longer.
    by_the_script: Experiments


class _ScriptDraft(NamedTuple):
    folder: Path
    calls: list[int]
    operators: list[str]
    layers: list[str]

    @property
    def script(self) -> str:
        return (self.folder / SCRIPT).read_text("utf-8")

    @property
    def tensors(self) -> Path | None:
        path = self.folder / TENSORS
        return path if path.exists() else None


def can_be_shrunk(case: Case, failure: Outcome) -> bool:
    """Returns whether the failure is a model's wrong result or crash.

    A command has no model that the tool knows of, and a metric or a hang has no rule by which a part could fail.
    """
    is_a_model = case.is_builtin or case.uses_runner
    is_wrong_or_crashes = failure.symptom in ("wrong_result", "exception", "signal")
    return is_a_model and case.scenario == "accuracy" and is_wrong_or_crashes and not failure.unloaded


class Reproducing:
    def __init__(
        self, experiments: Experiments, failure: Outcome, explain_time: float, beside: Sequence[ProbeSpec]
    ) -> None:
        """`beside` are checks of the model that later steps need. They run while it is shrunk, if there is room."""
        self._beside = beside
        self._experiments = experiments
        self._failure = failure
        # Part of the probes' identities, so that a rerun reuses the journal's results unless --explain-time differs.
        self._attempt = explain_time
        self._crash = _crash_of(failure)

    def run(self) -> Reproduced:
        """Returns a verified script, or raises `NoReproducerError`."""
        programs = self._record()
        try:
            reproduced = self._shrink_and_verify(programs)
        except NoReproducerError:
            shutil.rmtree(programs, ignore_errors=True)
            raise
        # The recordings hold the model's weights, so they are deleted. After an interrupt they stay, for the rerun.
        shutil.rmtree(programs, ignore_errors=True)
        return reproduced

    def _record(self) -> Path:
        """Records the model's calls on the passing side, where the graphs are right even if the bug is in Dynamo."""
        experiments = self._experiments
        prepared = _with_spec(experiments.prepared, errand=Errand.RECORD)
        identity = digest("record", self._attempt)
        spec = experiments.spec_of(experiments.passing, prepared, what="recording the model's calls", identity=identity)
        return self._folder_of(experiments.run(spec), "The model's calls could not be recorded")

    def _shrink_and_verify(self, programs: Path) -> Reproduced:
        innocent: list[int] = []
        for _ in range(ROUNDS):
            folder = self._shrink(programs, innocent)
            result = json.loads((folder / SHRUNK).read_text())
            drafts = [_ScriptDraft(**{**draft, "folder": folder / draft["folder"]}) for draft in result["drafts"]]
            for draft in drafts:
                if sides := self._verified(draft):
                    by_the_script = self._experiments.with_a_script(self._case_of(draft), sides[1].outcome)
                    return Reproduced(self._reproducer(draft, result, *sides), by_the_script)
            if not result["is_complete"]:
                raise NoReproducerError("No part of the model was seen to show it in the time; raise --explain-time.")
            if not drafts:
                break
            innocent += drafts[0].calls
        raise NoReproducerError(_nothing_shows_it(some_fail_on_both_sides=bool(innocent)))

    def _shrink(self, programs: Path, without: list[int]) -> Path:
        experiments = self._experiments
        seconds = SHARE_OF_THE_TIME * experiments.seconds_left
        order = {
            "settings": settings_of(experiments.case, experiments.prepared.spec.device),
            "tolerance": tolerance_of(experiments.case, self._failure),
            "crash": self._crash,
            "tries": experiments.tries,
            "without": without,
            "seconds": seconds,
        }
        prepared = self._bare(Errand.SHRINK, inputs=str(programs))
        prepared = _with_spec(prepared, probing=order, timeout=seconds + GRACE_SECONDS)
        identity = digest("shrink", self._attempt, without)
        spec = experiments.spec_of(experiments.failing, prepared, what="shrinking the model", identity=identity)
        experiments.run_ahead([spec, *self._beside], is_a_part_that_fails)
        return self._folder_of(experiments.run(spec), "The model could not be shrunk")

    def _verified(self, draft: _ScriptDraft) -> tuple[Observation, Observation] | None:
        """Returns a passing and a failing run of the draft, or None unless it behaves like the case on both sides."""
        experiments = self._experiments
        to_pass, to_fail = self._runs(draft, experiments.passing), self._runs(draft, experiments.failing)
        experiments.run_ahead([*to_pass, *to_fail], self._shows_it)
        passes = []
        for seen in map(experiments.run, to_pass):
            if seen.outcome.verdict != "pass":
                return None
            passes.append(seen)
        failures = (seen for seen in map(experiments.run, to_fail) if self._shows_it(seen.outcome))
        failed = next(failures, None)
        return (passes[0], failed) if failed else None

    def _runs(self, draft: _ScriptDraft, side: Probe) -> list[ProbeSpec]:
        """Returns runs of the draft on one side, as many as a flaky failure needs."""
        prepared = self._case_of(draft)
        name = str(draft.folder.relative_to(self._experiments.out))
        identities = [digest("verify", name, repeat) for repeat in range(self._experiments.tries)]
        return [self._experiments.spec_of(side, prepared, what=SCRIPT, identity=identity) for identity in identities]

    def _case_of(self, draft: _ScriptDraft) -> PreparedCase:
        return self._bare(Errand.VERIFY, script=draft.script, inputs=draft.tensors and str(draft.tensors))

    def _shows_it(self, outcome: Outcome) -> bool:
        if outcome.verdict != "fail":
            return False
        if self._crash is None:
            return outcome.signature.startswith(_WRONG_RESULT)
        return self._crash in outcome.signature

    def _bare(self, errand: Errand, **settings: Any) -> PreparedCase:
        """Returns a case in the same environment, but with no setting except the device. A script must set its own."""
        prepared = self._experiments.prepared
        case = Case(device=prepared.case.device, **settings)
        return _with_spec(prepared, case=case, errand=errand, timeout=None, has_time_limit=False)

    def _folder_of(self, seen: Observation, trouble: str) -> Path:
        if not seen.log or seen.outcome.verdict == "skip":
            raise NoReproducerError(f"{trouble}, so there is no script: {seen.outcome.words}.")
        return folder_beside(self._experiments.out / seen.log)

    def _reproducer(
        self, draft: _ScriptDraft, result: dict[str, Any], passed: Observation, failed: Observation
    ) -> Reproducer:
        return Reproducer(
            script=draft.script,
            operators=tuple(draft.operators),
            layers=tuple(dict.fromkeys(filter(None, draft.layers))),
            operators_in_model=result["calls_recorded"],
            minimal=result["is_complete"],
            tensors=draft.tensors,
            code_diff=code_diff(self._code_of(passed), self._code_of(failed)),
            output=log_excerpt(self._experiments.out / (failed.log or "")),
        )

    def _code_of(self, seen: Observation) -> str:
        return (self._folder_of(seen, "It could not be run") / GENERATED_CODE).read_text("utf-8")


def code_diff(passing: str, failing: str) -> str | None:
    if not passing or not failing:
        return None
    lines = (passing.splitlines(keepends=True), failing.splitlines(keepends=True))
    return "".join(difflib.unified_diff(*lines, "where it passes", "where it fails"))


def _with_spec(prepared: PreparedCase, **changes: Any) -> PreparedCase:
    return replace(prepared, spec=replace(prepared.spec, **changes))


def _crash_of(failure: Outcome) -> str | None:
    """Returns the exception's type or the signal's name, or None for a wrong result.

    Returns "" if the signature names neither, as can happen with --failure.
    """
    if failure.symptom == "wrong_result":
        return None
    named = _CRASH.search(failure.signature)
    return (named[1] or named[2]) if named else ""


def _nothing_shows_it(*, some_fail_on_both_sides: bool) -> str:
    if some_fail_on_both_sides:
        return "There is no script: the parts of the model that fail by themselves do not tell the two sides apart."
    return "There is no script: no graph of the model fails by itself, so the cause may lie in the Python around them."
