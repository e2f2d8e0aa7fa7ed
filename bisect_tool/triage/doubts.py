"""A second look at a finished plan: where it rests on weak evidence, or leaves out what may matter, it asks.

The readers choose the likeliest meaning. Each check here holds their choice against the rest of the report.
"""

import re
from collections.abc import Iterator

from bisect_tool.triage.commands import assignments
from bisect_tool.triage.facts import Facts
from bisect_tool.triage.figures import measure_in
from bisect_tool.triage.moves import side_by_figures
from bisect_tool.triage.places import Place
from bisect_tool.triage.plan import MAIN, NO_DEVICE, Plan, Question
from bisect_tool.triage.refs import OTHER, Ref, refs_in
from bisect_tool.triage.scripts import checks_itself
from bisect_tool.triage.sides import MOST_WORDS_IN_LABEL
from bisect_tool.triage.statements import MEASURE, Weight
from bisect_tool.triage.verdicts import marks_in
from bisect_tool.triage.versions import Form, is_same
from bisect_tool.triage.vocabulary import BAD, GOOD, Settings, find, meaning_of, section, word_count, words, written

# Where PyTorch's own tests are. Any other test is another project's.
_OWN_TESTS = ("test/", "third_party/")
_LINKED_REPOSITORY = re.compile(r"github\.com/[\w.-]{1,40}/([\w.-]{1,100})")


def add_doubts(plan: Plan, facts: Facts) -> None:
    """A flag that a question already asks for is not asked for again."""
    of_ends = (_foreign_ends, _foreign_versions, _unused_refs, _second_bad_ref, _suspect_as_end)
    of_packages = (_unused_packages, _blamed_package)
    of_settings = (_device, _rival_device, _quantization, _other_dtypes, _measure, _other_figure, _variables)
    for check in (*of_ends, *of_packages, *of_settings, _inverted_script, _silent_script, _lost_rows, _lost_models):
        for question in check(plan, facts):
            if not any(question.flags[0] in other.flags for other in plan.questions):
                plan.questions.append(question)
    if any("--device" in question.flags for question in plan.questions):
        plan.notes = [note for note in plan.notes if note != NO_DEVICE]


def _shown(ref: Ref) -> str:
    return f"{ref.text} ({ref.place.name})"


def _torch_refs(facts: Facts) -> list[Ref]:
    return [ref for ref in facts.sides.refs if ref.repo == MAIN and not ref.objection]


def _foreign_ends(plan: Plan, facts: Facts) -> Iterator[Question]:
    """A hash is PyTorch's by default, which is no ground where the report is about another project."""
    refs = _torch_refs(facts)
    tests = [case["test"] for case in plan.cases if "test" in case]
    is_of_another = any(not test.startswith(_OWN_TESTS) for test in tests)
    # The flag that settles one end would otherwise leave another project's hash as the other.
    is_one_in_doubt = any(question.is_about_ends for question in plan.questions)
    is_all_foreign = is_of_another and is_one_in_doubt and not facts.signs.pytorch
    names_another = any(project.meaning != MAIN for project in find("projects", facts.title))
    has_moving_package = any(repo != MAIN and ref != plan.good.get(repo) for repo, ref in plan.bad.items())
    for side, ends in ((GOOD, plan.good), (BAD, plan.bad)):
        own = [ref for ref in refs if is_same(ref.text, ends.get(MAIN, ""))]
        if not own or any(ref.owner or ref.form <= Form.VERSION for ref in own):
            continue
        is_unsided = not any(ref.side for ref in own)
        has_rival = any(ref.owner and ref.side == side for ref in refs)
        is_in_prose = all(word_count(ref.place.text) > MOST_WORDS_IN_LABEL for ref in own)
        is_weak = is_all_foreign or (is_unsided and (is_of_another or names_another))
        if is_weak or (is_of_another and has_rival) or (is_in_prose and has_moving_package):
            yield Question(f"nothing says that {_shown(own[0])} is a commit of PyTorch's", [f"--{side}"])


def _foreign_versions(plan: Plan, facts: Facts) -> Iterator[Question]:
    """Triton's versions look like PyTorch's, so a bare one is in doubt where only Triton's repository is linked."""
    prose = " ".join(line.text for line in facts.prose)
    linked = {meaning_of("projects", name) for name in set(_LINKED_REPOSITORY.findall(prose))}
    refs = _torch_refs(facts)
    if "triton" not in linked or "torch" in prose.lower() or any(ref.owner for ref in refs):
        return
    for side, ends in ((GOOD, plan.good), (BAD, plan.bad)):
        for ref in refs:
            if ref.text == ends.get(MAIN) and re.fullmatch(r"v?[\d.]+", ref.text):
                yield Question(f"nothing says that {_shown(ref)} is a version of PyTorch's", [f"--{side}"])


def _unused_refs(plan: Plan, facts: Facts) -> Iterator[Question]:
    """Where an end is missing, or is only a branch or a day, a ref that was passed over may be that end."""
    refs = _torch_refs(facts)
    ends = [ends[MAIN] for ends in (plan.good, plan.bad) if MAIN in ends]
    used = [ref for ref in refs if any(is_same(ref.text, end) for end in ends)]
    accounted_for = {ref.text for ref in facts.sides.refs if ref.objection} | {ref.text for ref in used}
    unused = [ref for ref in refs if not ref.side and ref.text not in accounted_for and _could_be_an_end(ref, used)]
    if not unused or not plan.bad:
        return
    for side, ends_of_side in ((BAD, plan.bad), (GOOD, plan.good)):
        if not any(ref.text == ends_of_side.get(MAIN) and ref.form >= Form.VERSION for ref in used):
            text = f"{_shown(unused[0])} may be the {side} end"
            yield Question(text, [f"--{side}", f"--without {unused[0].text}"])
            return


def _could_be_an_end(ref: Ref, ends: list[Ref]) -> bool:
    """A version may only describe the reporter's machine, unless a sentence sets it beside an end."""
    if ref.form is Form.VERSION:
        return any(end.place == ref.place and end.form is Form.VERSION for end in ends)
    # A nightly's own commit stands for the one on main that it was cut from.
    return ref.form >= Form.COMMIT


def _second_bad_ref(plan: Plan, facts: Facts) -> Iterator[Question]:
    """Where a table has results for two bad refs, a row may fail at only one, so the choice matters."""
    called_bad = {ref.text for ref in facts.sides.refs if ref.side == BAD}
    for table in facts.tables:
        for ref, heading in [(column.ref, column.heading) for column in table.columns if column.ref]:
            end = plan.bad.get(ref.repo, ref.text)
            heads_another = end not in heading and any(end in other for other in table.table.header)
            if heads_another and ref.side != GOOD and ref.text in called_bad and not is_same(ref.text, end):
                flag = "--bad" if ref.repo == MAIN else f"--bad {ref.repo}"
                yield Question(f"{_shown(ref)} is bad too, and may be the bad end", [flag, f"--without {ref.text}"])


def _suspect_as_end(plan: Plan, facts: Facts) -> Iterator[Question]:
    """Beside an exact good end, a suspected commit may be meant as the bad one, sooner than today's nightly."""
    suspects = [ref for ref in facts.sides.refs if ref.objection and ref.repo == MAIN and ref.form >= Form.COMMIT]
    if suspects and MAIN in plan.good and plan.bad.get(MAIN) in ("main", "nightly"):
        yield Question(f"{_shown(suspects[0])} may be the bad end", ["--bad", f"--without {suspects[0].text}"])


def _unused_packages(plan: Plan, facts: Facts) -> Iterator[Question]:
    """If PyTorch is not seen to move and a package is, the package may be what broke."""
    if MAIN not in plan.bad or plan.good:
        return
    first: dict[str, Ref] = {}
    for ref in facts.sides.refs:
        if ref.objection or ref.repo in (MAIN, OTHER, *section("followers")):
            continue
        other = first.setdefault(ref.repo, ref)
        is_alike = (other.form is Form.VERSION) == (ref.form is Form.VERSION)
        if is_alike and not is_same(other.text, ref.text) and (ref.side != other.side or ref.form > Form.VERSION):
            text = f"{ref.repo} may be what changed, from or to {_shown(other)} and {_shown(ref)}"
            yield Question(text, [f"--good {ref.repo}", "--good", f"--without {ref.repo}"])


def _blamed_package(plan: Plan, facts: Facts) -> Iterator[Question]:
    """Where the title blames another package's update, and PyTorch is not seen to move, PyTorch may be innocent."""
    if plan.good or not plan.bad or not find("signs.update", facts.title):
        return
    for ref in refs_in(facts.title, Place(0, facts.title)):
        name = ref.repo
        if name == OTHER:
            lead = [word for word in words(facts.title[: ref.word.start]).split() if not meaning_of("ref_words", word)]
            name = "".join(lead[-1:])
        if name and name != MAIN:
            text = f"the title blames {name} {ref.text}, and PyTorch has no good end"
            yield Question(text, [f"--good {name}", "--good", f"--without {name}"])


def _device(plan: Plan, facts: Facts) -> Iterator[Question]:
    """The cpu is taken only where nothing hints at another device."""
    lacking = [case for case in plan.cases if case.keys().isdisjoint({"device", "script"})]
    if lacking and (sign := facts.signs.accelerator):
        models = list(dict.fromkeys(case["model"] for case in lacking if "model" in case))
        yield Question(f"the report names no device, and {sign.name} suggests an accelerator", ["--device"], models)


def _rival_device(plan: Plan, facts: Facts) -> Iterator[Question]:
    """A passing word about one accelerator does not outweigh a link to another's repository, or its error."""
    stated = [each for each in facts.statements if each.name == "device"]
    if facts.transcript.devices or any(each.weight > Weight.PROSE for each in stated):
        return
    planned = {case["device"] for case in plan.cases if "device" in case and "script" not in case} - {"cpu"}
    is_from_prose = any(each.weight is Weight.PROSE and each.value in planned for each in stated)
    for other in stated:
        is_rival = other.value not in ("cpu", *planned, *map(section("forms").get, planned))
        if is_from_prose and is_rival and other.weight is Weight.IMPLIED:
            yield Question(f"{other.place.name} suggests that the device is {other.value}", ["--device"])


def _quantization(plan: Plan, facts: Facts) -> Iterator[Question]:
    """There are several sorts, and a case without a dtype would run none of them."""
    texts = [facts.title, *(" ".join(table.table.header) for table in facts.tables)]
    lacking = [case["model"] for case in plan.cases if "model" in case and "dtype" not in case]
    is_asked = any("--dtype" in question.flags for question in plan.questions)
    if lacking and not is_asked and any(find("signs.quantization", text) for text in texts):
        text = "the report is about quantized models, and does not say of which sort"
        yield Question(text, ["--dtype", "--run"], list(dict.fromkeys(lacking)))


def _other_dtypes(plan: Plan, facts: Facts) -> Iterator[Question]:
    """A line that sets another dtype beside a case's, and does not say that it works, may mean that it fails too."""
    planned = {case["dtype"] for case in plan.cases if "dtype" in case}
    # `amp_bf16` covers "amp" and "bfloat16" alike.
    if facts.tables or any(dtype.startswith("amp") for dtype in planned):
        return
    stated = [each for each in facts.statements if each.name == "dtype"]
    places = {each.place for each in stated if each.value in planned}
    for other in stated:
        if other.value not in planned and other.place in places:
            text = f"{other.place.name} names {other.value} too, and does not say whether it fails"
            yield Question(text, ["--dtype", f"--without {other.value}"])


def _measure(plan: Plan, facts: Facts) -> Iterator[Question]:
    """The title says what regressed, so at least one case must be about that."""
    titled = [each.value for each in facts.statements if each.name == MEASURE and each.weight is Weight.TITLE]
    cases = [case for case in plan.cases if "model" in case]
    if titled and cases and not any(_is_about(case, measure) for case in cases for measure in titled):
        text = f"the title is about {titled[0]}, and no case that was read is"
        yield Question(text, ["--scenario", "--measure"])


def _other_figure(plan: Plan, facts: Facts) -> Iterator[Question]:
    """A sentence that shows a figure getting worse may be the point, whatever the command's flag says."""
    cases = [case for case in plan.cases if "model" in case]
    if not cases or any("--measure" in question.flags for question in plan.questions):
        return
    for line in facts.prose:
        measure = measure_in(line.text)
        if measure and side_by_figures(line.text) == BAD and not any(_is_about(case, measure) for case in cases):
            text = f"{line.place.name} shows a loss in {measure}, and no case that was read is about that"
            yield Question(text, ["--measure", "--scenario", f"--without {measure}"])
            return


def _is_about(case: Settings, measure: str) -> bool:
    if case.get("kind") == "crash":  # a run of any sort can end in one
        return True
    is_timed = case.get("scenario") == "performance"
    if measure in ("accuracy", "performance"):
        return is_timed == (measure == "performance")
    return is_timed and case.get("measure", "latency") == measure


def _variables(plan: Plan, facts: Facts) -> Iterator[Question]:
    """A variable may be needed though it stands in no known command. One that makes the failure go away is not."""
    in_commands = {place.line for _, place in (*facts.transcript.commands, *facts.tests)}
    for place in facts.signs.assignments:
        if place.line in in_commands or _is_workaround(place):
            continue
        for name, value in assignments(place.text).items():
            if _may_matter(name, value, plan.cases):
                text = f"{place.name} sets {name}, which may matter and which a report cannot do"
                yield Question(text, [f"--env {name}", f"--without {name}"])


def _is_workaround(place: Place) -> bool:
    return {mark.side for mark in marks_in(place.text) if mark.is_verdict} == {GOOD}


def _may_matter(name: str, value: str, cases: list[Settings]) -> bool:
    if not cases or written("variables.idle").fullmatch(name) or not written("variables.weighty").fullmatch(name):
        return False
    if setting := section("variables.settings").get(name):
        return value == "1" and not any(case.keys() >= setting.keys() for case in cases)
    return True


def _lost_rows(plan: Plan, facts: Facts) -> Iterator[Question]:
    """A few odd rows are only listed. If they outnumber the cases, the table has not been understood."""
    if plan.cases and len(facts.lost_rows) > len(plan.cases):
        text = f"{len(facts.lost_rows)} rows could not be read, from {facts.lost_rows[0].name} on"
        yield Question(text, ["--without rows", "--model"])


def _lost_models(plan: Plan, facts: Facts) -> Iterator[Question]:
    """A sentence that names a failing model may say the same of the next, in words that were not understood."""
    planned = {case["model"] for case in plan.cases if "model" in case}
    if facts.tables or facts.transcript.models:
        return
    places = {mention.said[0].place for mention in facts.mentions if mention.model in planned}
    for mention in facts.mentions:
        place = mention.said[0].place
        if mention.model not in planned and mention.side != GOOD and place in places:
            text = f"{place.name} names {mention.model} too, and it is not clear whether that fails"
            yield Question(text, [f"--without {mention.model}", "--model"])


def _inverted_script(plan: Plan, facts: Facts) -> Iterator[Question]:
    """A script that shows a missing error exits 0 where the bug is."""
    if any("script" in case for case in plan.cases) and find("signs.missing_error", facts.title):
        text = "it is about a missing error; assert that error in a saved plan, and delete this question there"
        yield Question(text, ["--run"])


def _silent_script(plan: Plan, facts: Facts) -> Iterator[Question]:
    """A script that only prints a wrong result passes at every commit."""
    is_silent = any("script" in case and not checks_itself(case["script"]) for case in plan.cases)
    is_asked = any("--metric" in question.flags for question in plan.questions)
    if is_silent and not is_asked and not facts.signs.crash:
        text = "its script checks nothing, so say whether it prints a wrong value or a figure"
        yield Question(text, ["--compare-output", "--metric", "--run"])
