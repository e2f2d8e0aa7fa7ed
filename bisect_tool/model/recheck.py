"""The answer of `recheck`. docs/formats.md says what its fields mean."""

from dataclasses import dataclass
from pathlib import Path

from bisect_tool.model.case import Case
from bisect_tool.model.probe import Outcome, Verdict

# The exit codes that `git bisect run` expects, the worst first.
EXIT_CODES: dict[Verdict, int] = {"fail": 1, "skip": 125, "pass": 0}


@dataclass(frozen=True)
class RecheckedCase:
    case: Case
    outcome: Outcome
    # The outcome without the revert or the patch, or None if there is neither.
    before: Outcome | None = None
    # It fails, but not in the way that the run searched for.
    is_another_failure: bool = False
    log: Path | None = None

    @property
    def verdict(self) -> Verdict:
        return self.outcome.verdict


@dataclass(frozen=True)
class RecheckResult:
    # A wheel's version stands here if no commit is known.
    commit: str
    cases: tuple[RecheckedCase, ...]
    out: Path
    # False if the cases ran over another commit's binaries.
    exact: bool = True
    # What was tried: the commit that was reverted, and the names of the patches that were applied.
    reverted: str | None = None
    patched_with: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()

    @property
    def exit_code(self) -> int:
        verdicts = {case.verdict for case in self.cases}
        return next(code for verdict, code in EXIT_CODES.items() if verdict in verdicts or verdict == "pass")
