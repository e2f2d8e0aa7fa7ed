"""Puts an explanation into sentences for the report."""

from bisect_tool.model.explanation import Explanation, GuiltyHunks, Judgement, Location, Tip
from bisect_tool.model.reproducer import SCRIPT, TENSORS, Reproducer
from bisect_tool.report.words import count, figure, joined, listed, short

# A slowdown has no entry, since the result already gives its size.
JUDGEMENTS: dict[Judgement | None, str] = {
    "numerics_moved": "The numerical error has grown past what the check allows.",
    "rule_changed": "The rule changed, not the numerics: a tolerance or multiplier is tighter. Likely a false alarm.",
    "borderline": "It was always borderline, and this commit only tipped it over. Likely a false alarm.",
    "crash": "It is no matter of numerics: it crashes.",
}
# In multiples of the limit. Another order of summation, or a lost bit of precision, does not go this far.
BEYOND_ROUNDING = 100
# The most files, operators or layers that a sentence lists.
MOST_NAMED = 8
_SIDES = {"after": "failing", "before": "passing"}


def sentences(why: Explanation) -> tuple[str, ...]:
    said = [
        # Every report has its own row on whether the revert passes, so only an obstacle is mentioned here.
        why.undoing.trouble,
        _cause(why.cause),
        _stage(why.location),
        why.location_trouble and f"The stage that fails is not known: {why.location_trouble}.",
        *_reproducer(why.reproducer),
        why.reproducer_trouble,
        _judgement(why),
        _margins(why),
    ]
    said += [f"Workaround: {found.setting} ({found.name})." for found in why.workarounds]
    if why.unhelpful:
        said.append(f"It still fails with each of these: {', '.join(switch.setting for switch in why.unhelpful)}.")
    said += [f'The switch "{switch.name}" could not be tried: {switch.reason}.' for switch in why.untried]
    said.append(_tip(why.tip))
    if not why.complete:
        said.append("The explanation ran out of time; `bisect-acc explain` goes on with it.")
    return tuple(sentence for sentence in said if sentence)


def _judgement(why: Explanation) -> str | None:
    margin = why.margins.get("after")
    if why.judgement == "numerics_moved" and margin is None:
        return "It runs, and its result is wrong."
    if why.judgement == "numerics_moved" and margin and margin > BEYOND_ROUNDING:
        return "Its result is wrong, by far more than rounding could explain."
    return JUDGEMENTS.get(why.judgement)


def _cause(cause: GuiltyHunks | None) -> str | None:
    if not cause or not cause.files:
        return None
    files = listed(cause.files, MOST_NAMED)
    sentence = f"The cause is within {count(cause.hunks, 'hunk')} of {cause.hunks_in_commit}, in {files}."
    if not cause.minimal:
        sentence += " More time, or --max-builds for files that must be built, may narrow that further."
    return sentence


def _stage(location: Location | None) -> str | None:
    if not location:
        return None
    if inside := ": ".join(filter(None, [location.subsystem, location.detail])):
        return f"It fails in {location.stage} ({inside})."
    return f"It fails in {location.stage}."


def _reproducer(reproducer: Reproducer | None) -> list[str]:
    if not reproducer:
        return []
    size = f"{len(reproducer.operators):,} of the model's {count(reproducer.operators_in_model, 'operator')}"
    names = listed(list(dict.fromkeys(reproducer.operators)), MOST_NAMED)
    layers = listed(reproducer.layers, MOST_NAMED)
    source = ", from the layer " if len(reproducer.layers) == 1 else ", from the layers "
    said = [
        joined(source, joined(": ", f"{SCRIPT} shows it with {size}", names), layers) + ".",
        "That very script was run on both sides of the commit: it fails where the case does, and passes on the other.",
    ]
    if not reproducer.minimal:
        said.append("Time ran out while it was being shrunk, so a smaller script may show it too.")
    if reproducer.tensors:
        said.append(f"It needs {TENSORS} beside it, since random inputs do not show the bug.")
    if reproducer.code_diff == "":
        said.append("The code that is generated for it is the same on both sides.")
    return said


def _margins(why: Explanation) -> str | None:
    said: list[str] = []
    for side, name in _SIDES.items():
        margin = why.margins.get(side)
        if margin is None:
            continue
        spread = ""
        if seeds := why.seeds.get(side):
            spread = f" ({figure(min(seeds))} to {figure(max(seeds))} times with {count(len(seeds), 'other seed')})"
        if said:
            said.append(f"On the {name} side it is {figure(margin)} times{spread}.")
        else:
            allowed = "the most that the check allows"
            said.append(f"On the {name} side of the commit, the error is {figure(margin)} times {allowed}{spread}.")
    return " ".join(said) or None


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
