"""Reads outcomes from the first release's journals, which lack `symptom`, `in_eager` and `location`."""

import json
import re
from dataclasses import replace
from typing import Any

from bisect_tool.model import Outcome
from bisect_tool.model.probe import Symptom

# An exception with its frame, perhaps after the runner's status: `fail_to_run: Unsupported in exc.py:unimplemented`
_RAISED = re.compile(r"(?!exit )([\w ]+: )?\w+ in [^:]+:")
_OTHER_WRONG_RESULTS = ("not_bitwise_equivalent", "eager_two_runs_differ")


def read_outcome(stored: dict[str, Any]) -> Outcome:
    """Returns the outcome stored in a `check` record, whichever release wrote it."""
    outcome = Outcome(**stored)
    if "symptom" in stored:
        return outcome
    # The first release stored the compiler bisector's answer in the signature, as JSON.
    if outcome.verdict == "pass" and outcome.signature.startswith("{"):
        return replace(outcome, signature="", location=json.loads(outcome.signature) or None)
    if outcome.verdict != "fail" and not outcome.unloaded:
        return outcome
    return replace(outcome, symptom=_symptom(outcome), in_eager=outcome.signature.startswith("eager_"))


def _symptom(outcome: Outcome) -> Symptom:
    signature = outcome.signature
    if "ModuleNotFoundError" in signature:
        return "missing_module"
    if signature in _OTHER_WRONG_RESULTS or ("accuracy" in signature and not outcome.unloaded):
        return "wrong_result"
    if _RAISED.match(signature) or re.search(r"Error\b", signature):
        return "exception"
    if "timeout" in signature:
        return "timeout"
    if "killed" in signature:
        return "signal"
    return "other"
