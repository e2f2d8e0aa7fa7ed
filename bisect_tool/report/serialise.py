"""A result as JSON."""

from dataclasses import asdict
from typing import Any

from bisect_tool.model import Observation, Outcome, Result
from bisect_tool.model.result import FORMAT
from bisect_tool.report.story import is_trigger


def outcome_json(outcome: Outcome) -> dict[str, Any]:
    return {**asdict(outcome), "margin": outcome.margin, "borderline": outcome.borderline}


def probe_json(seen: Observation) -> dict[str, Any]:
    fields = {name: value for name, value in vars(seen).items() if name not in ("outcome", "case", "course")}
    return {**fields, **outcome_json(seen.outcome)}


def result_json(result: Result) -> dict[str, Any]:
    commit, failure = result.commit, result.failure
    ends = {name: getattr(result, name) for name in ("good", "bad", "last_good", "first_bad")}
    document = {
        "format": FORMAT,
        "status": result.status,
        "guilty": result.guilty,
        "repo": result.repo,
        "via": result.via,
        "kind": result.kind,
        "subject": commit and commit.subject,
        "author": commit.author if commit and not is_trigger(result) else None,
        "pull_request": commit and commit.pull_request,
        **{name: end and asdict(end) for name, end in ends.items()},
        "evidence": result.evidence,
        "confidence": result.confidence,
        "signature": failure and failure.signature,
        "margin": failure and failure.margin,
        "borderline": result.borderline,
        "change": result.change,
        "timings": result.timings,
        "suspects": result.suspects,
        "notes": result.notes,
        "error": result.notes[0] if result.status == "error" else None,
        "builds": result.builds,
        "checks": result.checks,
        "case": result.case.as_dict(),
        "reproduce": result.reproduce,
        "out": str(result.out),
        "fingerprint": result.fingerprint,
        "probes": [probe_json(seen) for seen in result.probes],
    }
    return document if result.explanation is None else {**document, "explanation": result.explanation}
