"""Results as JSON. The keys are public API, and docs/schemas/result.schema.json lists them."""

from dataclasses import asdict
from typing import Any

from bisect_tool.model import BisectResult, CheckResult, End, Observation, Outcome
from bisect_tool.model.explanation import Explanation, Location
from bisect_tool.model.marks import Mark
from bisect_tool.model.reproducer import TENSORS, Reproducer
from bisect_tool.model.result import FORMAT, Cause, Change, Counts, FailureRates, GuiltyPackage
from bisect_tool.redaction import redacted
from bisect_tool.report import story

Json = dict[str, Any]
# Left out of a probe's JSON: `outcome` is flattened into it, and the two digests mean nothing outside the journal.
_NOT_OF_A_PROBE = ("outcome", "case", "course")


def outcome_json(outcome: Outcome) -> Json:
    return {**asdict(outcome), "margin": outcome.margin, "borderline": outcome.borderline}


def probe_json(seen: Observation) -> Json:
    fields = {name: value for name, value in vars(seen).items() if name not in _NOT_OF_A_PROBE}
    return {**fields, **outcome_json(seen.outcome)}


def mark_json(mark: Mark) -> Json:
    return {"verdict": mark.verdict, "revisions": list(mark.revisions)}


def check_json(result: CheckResult) -> Json:
    return {
        "format": FORMAT,
        **outcome_json(result.outcome),
        "commit": result.commit,
        "version": result.version,
        "exact": result.exact,
        "patched_with": list(result.patched_with),
        "fingerprint": dict(result.fingerprint),
        "log": str(result.log) if result.log else None,
    }


def result_json(result: BisectResult) -> Json:
    """Returns the document that --json prints."""
    result = redacted(result)
    document = {
        "format": FORMAT,
        "status": result.status,
        "guilty": result.guilty,
        "repo": result.repo,
        "via": result.via,
        "package": _record(result.package),
        "kind": result.kind,
        "subject": _field(result.commit, "subject"),
        "author": story.author(result),
        "pull_request": _field(result.commit, "pull_request"),
        "good": _record(result.good),
        "bad": _record(result.bad),
        "last_good": _record(result.last_good),
        "first_bad": _record(result.first_bad),
        "evidence": result.evidence,
        "confidence": result.confidence,
        "steady": result.steady,
        "signature": _field(result.failure, "signature"),
        "message": _field(result.failure, "words"),
        "margin": _field(result.failure, "margin"),
        "borderline": result.borderline,
        "output": _field(result.failure, "output"),
        "undo_passes": result.undoing.passes,
        "undo_breaks": list(result.undoing.breaks),
        "change": _record(result.change),
        "counts": _record(result.counts),
        "timings": {side: dict(figures) for side, figures in result.timings.items()},
        "causes": [_cause_json(result, cause) for cause in result.causes],
        "rates": _rates_json(result.rates),
        "suspects": list(result.suspects),
        "favourites": [
            {"commit": one.commit.sha, "subject": one.commit.subject, "chance": one.chance} for one in result.favourites
        ],
        "marks": [mark_json(mark) for mark in result.marks],
        "notes": list(result.notes),
        "error": result.notes[0] if result.status == "error" else None,
        "builds": result.builds,
        "checks": result.checks,
        "case": result.case.as_dict(),
        "reproduce": result.reproduce,
        "versions": dict(result.versions),
        "out": str(result.out),
        "fingerprint": dict(result.fingerprint),
        "probes": [probe_json(seen) for seen in result.probes],
    }
    if result.explanation:
        document["explanation"] = explanation_json(result.explanation)
    return document


def _cause_json(result: BisectResult, cause: Cause) -> Json:
    return {
        "commit": cause.commit.sha,
        "subject": cause.commit.subject,
        "author": story.author_of(result, cause),
        "pull_request": cause.commit.pull_request,
        "evidence": cause.evidence,
        "confidence": cause.confidence,
        "change": _record(cause.change),
        "counts": _record(cause.counts),
        "share": cause.share,
        "undone": list(cause.undone),
    }


def _rates_json(rates: FailureRates | None) -> Json | None:
    if rates is None:
        return None
    return {name: {**asdict(side), "rate": side.rate} for name, side in (("good", rates.good), ("bad", rates.bad))}


def explanation_json(why: Explanation) -> Json:
    return {
        "undo_passes": why.undoing.passes,
        "undo_trouble": why.undoing.trouble,
        "files": list(_field(why.cause, "files") or ()),
        "patch": _field(why.cause, "patch"),
        "minimal": _field(why.cause, "minimal"),
        "hunks": _field(why.cause, "hunks"),
        "hunks_in_commit": _field(why.cause, "hunks_in_commit"),
        "stage": _field(why.location, "stage"),
        "location": _record(why.location),
        "stage_trouble": why.location_trouble,
        "reproducer": _reproducer_json(why.reproducer),
        "reproducer_trouble": why.reproducer_trouble,
        "judgement": why.judgement,
        "margins": dict(why.margins),
        "seeds": {side: list(margins) for side, margins in why.seeds.items()},
        "workarounds": [asdict(workaround) for workaround in why.workarounds],
        "unhelpful": [asdict(switch) for switch in why.unhelpful],
        "untried": [asdict(switch) for switch in why.untried],
        "tip": _field(why.tip, "commit"),
        "still_fails": _field(why.tip, "still_fails"),
        "tip_is_exact": _field(why.tip, "is_exact"),
        "fixed_by": _field(why.tip, "fixed_by"),
        "complete": why.complete,
        "summary": list(why.summary),
    }


def _reproducer_json(reproducer: Reproducer | None) -> Json | None:
    if reproducer is None:
        return None
    return {
        "script": reproducer.script,
        "operators": list(reproducer.operators),
        "layers": list(reproducer.layers),
        "operators_in_model": reproducer.operators_in_model,
        "minimal": reproducer.minimal,
        "tensors": TENSORS if reproducer.tensors else None,
        "code_diff": reproducer.code_diff,
        "output": reproducer.output,
    }


def _field(owner: object | None, name: str) -> Any:
    """Returns the attribute, or None if `owner` is None: the JSON is flat, so an absent part's keys are all null."""
    if owner is None:
        return None
    return getattr(owner, name)


def _record(value: End | Change | Counts | GuiltyPackage | Location | None) -> Json | None:
    if value is None:
        return None
    return asdict(value)
