"""An explanation in sentences."""

from typing import Any

from bisect_tool.report.words import count, figure, short

JUDGEMENTS = {
    "numerics_moved": "The numerics moved.",
    "rule_changed": "The rule changed, not the numerics: a tolerance or multiplier is tighter. Likely a false alarm.",
    "borderline": "It was always borderline, and this commit only tipped it over. Likely a false alarm.",
    "crash": "It is no matter of numerics: it crashes.",
}
MOST_FILES_NAMED = 8


def _undo(why: dict[str, Any]) -> str:
    if why["undo_passes"] is None:
        return why.get("undo_trouble") or ""
    return f"With it undone, the bad end {'passes' if why['undo_passes'] else 'still fails'}."


def _cause(why: dict[str, Any]) -> str:
    if not why["files"]:
        return ""
    files = ", ".join(why["files"][:MOST_FILES_NAMED]) + ", ..." * (len(why["files"]) > MOST_FILES_NAMED)
    limit = "" if why["minimal"] else " More time, or --max-builds for native files, may narrow that further."
    return f"The cause is within {count(why['hunks'], 'hunk')} of {why['hunks_in_commit']}, in {files}.{limit}"


def _stage(why: dict[str, Any]) -> str:
    location = why["location"] or {}
    inside = ": ".join(filter(None, [location.get("subsystem"), location.get("detail")]))
    return f"It fails in {why['stage']}{f' ({inside})' if inside else ''}." if why["stage"] else ""


def _margins(why: dict[str, Any]) -> str:
    sides = []
    for side in ("before", "after"):
        margin, seeds = why["margins"].get(side), why["seeds"].get(side)
        spread = (
            f" ({figure(min(seeds))} to {figure(max(seeds))} over {count(len(seeds), 'more seed')})" if seeds else ""
        )
        sides += [f"{figure(margin)}{spread} {side}"] if margin is not None else []
    return f"Error over threshold: {', '.join(sides)}." if sides else ""


def _tip(why: dict[str, Any]) -> str:
    if why["fixed_by"]:
        return f"It is fixed at the tip, by {why['fixed_by']}."
    if why["still_fails"] is None:
        return "The tip of the default branch could not be tested without a build." if why["tip"] else ""
    how = "" if why["tip_is_exact"] else ", going by an overlay on older binaries"
    more = "" if why["still_fails"] else " Give --max-builds to find the fix."
    return f"It {'still fails' if why['still_fails'] else 'passes'} at the tip, {short(why['tip'])}{how}.{more}"


def sentences(why: dict[str, Any]) -> list[str]:
    workarounds = [f"Workaround: {found['setting']} ({found['name']})." for found in why["workarounds"]]
    untried = [f'The switch "{one["name"]}" could not be tried: {one["reason"]}.' for one in why["untried"]]
    unfinished = "" if why["complete"] else "The explanation ran out of time; `bisect-acc explain` goes on with it."
    said = [_undo(why), _cause(why), _stage(why), JUDGEMENTS.get(why["judgement"], ""), _margins(why)]
    return [sentence for sentence in (*said, *workarounds, *untried, _tip(why), unfinished) if sentence]
