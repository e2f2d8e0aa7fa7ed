"""An explanation in sentences."""

from bisect_tool.model.explanation import Cause, Explanation, Judgement, Location, Tip, Undoing
from bisect_tool.report.words import count, figure, short

# A slowdown needs none: the result gives its size.
JUDGEMENTS: dict[Judgement | None, str] = {
    "numerics_moved": "The numerics moved.",
    "rule_changed": "The rule changed, not the numerics: a tolerance or multiplier is tighter. Likely a false alarm.",
    "borderline": "It was always borderline, and this commit only tipped it over. Likely a false alarm.",
    "crash": "It is no matter of numerics: it crashes.",
}
# As many as fit in a sentence.
MOST_FILES_NAMED = 8


def sentences(why: Explanation) -> tuple[str, ...]:
    said = [
        _undoing(why.undoing),
        _cause(why.cause),
        _stage(why.location),
        JUDGEMENTS.get(why.judgement),
        _margins(why),
    ]
    said += [f"Workaround: {found.setting} ({found.name})." for found in why.workarounds]
    said += [f'The switch "{switch.name}" could not be tried: {switch.reason}.' for switch in why.untried]
    said.append(_tip(why.tip))
    if not why.complete:
        said.append("The explanation ran out of time; `bisect-acc explain` goes on with it.")
    return tuple(sentence for sentence in said if sentence)


def _undoing(undoing: Undoing) -> str | None:
    if undoing.passes is None:
        return undoing.trouble
    if undoing.passes:
        return "With it undone, the bad end passes."
    return "With it undone, the bad end still fails."


def _cause(cause: Cause | None) -> str | None:
    if not cause or not cause.files:
        return None
    files = ", ".join(cause.files[:MOST_FILES_NAMED])
    if len(cause.files) > MOST_FILES_NAMED:
        files += ", ..."
    sentence = f"The cause is within {count(cause.hunks, 'hunk')} of {cause.hunks_in_commit}, in {files}."
    if not cause.minimal:
        sentence += " More time, or --max-builds for native files, may narrow that further."
    return sentence


def _stage(location: Location | None) -> str | None:
    if not location:
        return None
    if inside := ": ".join(filter(None, [location.subsystem, location.detail])):
        return f"It fails in {location.stage} ({inside})."
    return f"It fails in {location.stage}."


def _margins(why: Explanation) -> str | None:
    sides = []
    for side, margin in why.margins.items():
        if margin is None:
            continue
        spread = ""
        if seeds := why.seeds.get(side):
            spread = f" ({figure(min(seeds))} to {figure(max(seeds))} over {count(len(seeds), 'more seed')})"
        sides.append(f"{figure(margin)}{spread} {side}")
    if not sides:
        return None
    return f"Error over threshold: {', '.join(sides)}."


def _tip(tip: Tip | None) -> str | None:
    if not tip:
        return None
    if tip.fixed_by:
        return f"It is fixed at the tip, by {tip.fixed_by}."
    if tip.still_fails is None:
        return "The tip of the default branch could not be tested without a build."
    where = f"at the tip, {short(tip.commit)}"
    if not tip.is_exact:
        where += ", going by an overlay on older binaries"
    if tip.still_fails:
        return f"It still fails {where}."
    return f"It passes {where}. Give --max-builds to find the fix."
