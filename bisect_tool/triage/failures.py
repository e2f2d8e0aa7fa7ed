"""Which of a report's facts are its failures.

Tables come first. Without any, the commands, their output and lists of models count; and else tests, a script, or the
models that a sentence calls broken. Whatever is passed over goes under `unread`.
"""

import re

from bisect_tool.triage.claims import Claim, Failure, Place, merged
from bisect_tool.triage.comparisons import Hints
from bisect_tool.triage.facts import Captioned, Facts, Mention
from bisect_tool.triage.figures import HIGHER, LOWER, better_way, measure_in
from bisect_tool.triage.node_ids import DISABLED, relative
from bisect_tool.triage.plan import refuse_too_many
from bisect_tool.triage.rows import failures_in, models_of
from bisect_tool.triage.scripts import Script, checks_itself, parses
from bisect_tool.triage.verdicts import marks_in
from bisect_tool.triage.vocabulary import BAD, GOOD, Settings, fails, find, meanings, setting_words

# What a command says of its own model and run, and not of another that it is only an example for.
_OF_ITS_MODEL = ("model", "suite", "batch_size")
# More than any report gives as examples.
_MOST_COMMANDS_COMPARED = 64
# Enough to show what kind of line they are.
_MOST_STRAYS_LISTED = 50
_ROWS_SAMPLED = 20
_STARS_NOTE = re.compile(r"(?:above|before) (?:the )?first \*")


def failures_of(facts: Facts) -> list[Failure]:
    known = facts.transcript.models - facts.transcript.undecided
    listed = _listed_by_model(facts)
    if facts.tables:
        known = {model for table in facts.tables for model in models_of(table.table, table.columns)}
        failures = [failure for table in facts.tables for failure in _of_table(table, listed, facts)]
        _pass_over_runs(facts, known)
    else:
        failures = [each for failure in facts.transcript.failures() for each in _with_own_lines(failure, listed)]
        failures = [each for failure in failures for each in _with_example(failure, facts)]

    mentions = [mention for mention in facts.mentions if mention.side != GOOD and not _is_among(mention.model, known)]
    chosen = [mention for mention in mentions if not facts.tables and _is_a_case(mention, facts)]
    for mention in _plainest(chosen, facts):
        failures += _with_commands(mention.said, facts)
    failures += _tests(facts)
    if not failures:
        facts.unread += [place.unread("it gives no whole id of a test; give --test") for place in facts.test_names]
    _pass_over_mentions(facts, mentions, {mention.model for mention in chosen})

    scripts = facts.scripts
    if scripts and not failures:
        script = max(scripts, key=_merit)
        failures = [[script.said]]
        scripts = [other for other in scripts if other is not script]
    for script in scripts:
        facts.leave_out(script.place, "another case was taken")
    for place in facts.strays[:_MOST_STRAYS_LISTED]:
        facts.leave_out(place, "no model or test is made out in it")
    if len(facts.strays) > _MOST_STRAYS_LISTED:
        facts.unread.append(f"{len(facts.strays) - _MOST_STRAYS_LISTED} more such lines")
    return failures


def _merit(script: Script) -> tuple[bool, ...]:
    """Of several scripts, the reproducer is one that is not said to work, and that checks its own result."""
    return parses(script.source), script.side != GOOD, checks_itself(script.source)


def _listed_by_model(facts: Facts) -> dict[str, list[Mention]]:
    listed: dict[str, list[Mention]] = {}
    for mention in facts.mentions:
        if mention.is_listed and mention.side != GOOD:
            listed.setdefault(mention.model, []).append(mention)
    return listed


def _with_own_lines(failure: Failure, listed: dict[str, list[Mention]]) -> list[Failure]:
    """A row or the runner's output may lack a setting, such as the dtype, that a line about its model gives."""
    own = merged(failure)
    completed = []
    for mention in listed.get(own["model"], [])[:_MOST_COMMANDS_COMPARED]:
        stated = merged(mention.said[1:])
        if stated.keys() - own.keys() and all(own.get(name, value) == value for name, value in stated.items()):
            completed.append([*failure, *mention.said[1:]])
    return completed or [failure]


def _with_example(failure: Failure, facts: Facts) -> list[Failure]:
    """A summary of a whole suite shows no command, so one that the report gives elsewhere stands for it."""
    is_of_a_summary = any(said.place in facts.transcript.summaries for said in failure)
    return _with_commands(failure, facts) if is_of_a_summary else [failure]


def _of_table(captioned: Captioned, listed: dict[str, list[Mention]], facts: Facts) -> list[Failure]:
    table, columns, caption = captioned
    failures = []
    rows = list(failures_in(table, columns, _hints(captioned, facts), facts.unread, facts.left_out))
    refuse_too_many(len(rows) // 2)  # some may be the same case twice
    if not rows and any(fails(cell) for row in table.rows[:_ROWS_SAMPLED] for cell in row):
        place = Place(table.line, " | ".join(table.header))
        facts.leave_out(place, "its table has failures, and none is taken for a new one")
    for row in rows:
        for failure in _with_own_lines([row, *caption], listed):
            failures += _with_commands(failure, facts)
    return failures


def _hints(captioned: Captioned, facts: Facts) -> Hints:
    """From the lines just above the table, or else the title."""
    above = [line.text for line in facts.prose if line.number <= captioned.table.line][-2:]
    texts = [*reversed(above), facts.title]
    measure = next(filter(None, map(measure_in, texts)), None)
    # Under a title about compile time, "slower" is said of that.
    if measure == "latency" and measure_in(facts.title) == "compile_time" and not any(map(_names_a_speed, above)):
        measure = "compile_time"
    if texts[0] != facts.title and meanings("measures", texts[0]) == ["accuracy"]:
        measure = "accuracy"
    better = next(filter(None, map(better_way, texts)), None)
    definitions = [_ratio_better(line.text) for line in facts.prose if find("ratio_definitions", line.text)]
    has_stars = any(_STARS_NOTE.search(line.text) for line in facts.prose)
    return Hints(measure, better, next(filter(None, definitions), None), has_stars=has_stars)


def _names_a_speed(text: str) -> bool:
    return "latency" in meanings("measures", re.sub(r"(?i)slow\w*", "", text))


def _ratio_better(text: str) -> str | None:
    """From "the ratio is the old latency over the new one", or "a ratio above 1 is slower"."""
    if bound := re.search(
        r"(?i)(?P<above>>|above|over|greater than|higher)(?: ?1(?:\.0)?\b| is)|(<|below|under) ?1\b", text
    ):
        verdicts = [mark.side for mark in marks_in(text[bound.end() :]) if mark.is_verdict]
        if verdicts:
            return LOWER if bool(bound["above"]) == (verdicts[0] == BAD) else HIGHER
    roles = [mark.side for mark in marks_in(text) if not mark.is_verdict]
    better = better_way(text)
    if better and len(set(roles)) == 2 and re.search(r"/|\bover\b|divided", text):
        return HIGHER if (roles[0] == BAD) == (better == HIGHER) else LOWER
    return None


def _with_commands(failure: Failure, facts: Facts) -> list[Failure]:
    """The failure with what the command that fits it best says: one for each of that command's choices that fit."""
    commands = facts.transcript.commands
    if not commands:
        return [failure]
    stated = merged(failure)
    commands = [command for command in commands if command.settings.get("model") == stated["model"]] or commands
    commands = commands[:_MOST_COMMANDS_COMPARED]
    fits = [_fit(command.settings, stated) for command in commands]
    best_fit = max(fits)
    best = [command for command, fit in zip(commands, fits, strict=True) if fit == best_fit]
    return [[*failure, _for_case(command, stated)] for command in best if command.place is best[0].place]


def _fit(command: Settings, stated: Settings) -> int:
    return sum(command[name] == value for name, value in stated.items() if name in command)


def _for_case(command: Claim, stated: Settings) -> Claim:
    settings = dict(command.settings)
    if settings.get("model", stated["model"]) != stated["model"]:
        settings = {name: value for name, value in settings.items() if name not in _OF_ITS_MODEL}
    # A run on one thread has a batch size of its own.
    if stated.get("threads") not in (None, settings.get("threads")):
        settings.pop("batch_size", None)
    if stated.get("mode") == "training":
        settings.pop("freezing", None)
    return command.implies(settings)


def _is_among(model: str, models: set[str]) -> bool:
    """Prose may shorten a name, as by leaving out the tag of its weights."""
    name = model.lower()
    return name in models or any(other.startswith(name) or name.startswith(f"{other}.") for other in models)


def _plainest(mentions: list[Mention], facts: Facts) -> list[Mention]:
    """A model's own line says more of it than a sentence does, and a sentence more than the title."""
    ranks = [(mention.is_listed, not _is_in_title(mention, facts)) for mention in mentions]
    best = dict(sorted((mention.model.lower(), rank) for mention, rank in zip(mentions, ranks, strict=True)))
    return [mention for mention, rank in zip(mentions, ranks, strict=True) if rank == best[mention.model.lower()]]


def _is_in_title(mention: Mention, facts: Facts) -> bool:
    return mention.said[0].place.text == facts.title


def _is_a_case(mention: Mention, facts: Facts) -> bool:
    """A user's own script may have a `resnet50` too, so there must be some sign of the benchmark suites."""
    has_commands = bool(facts.transcript.commands)
    if not has_commands and (facts.scripts or facts.tests):
        return False
    if mention.is_listed:
        return True
    if has_commands and facts.transcript.models:
        return mention.side == BAD
    return (mention.side == BAD or _is_in_title(mention, facts)) and (has_commands or _speaks_of_suites(facts))


def _speaks_of_suites(facts: Facts) -> bool:
    has_suite = any(name == "suite" for line in facts.prose[:20] for name, _ in setting_words(line.text))
    has_suite |= any(find("signs.suites", line.text) for line in facts.prose[:20])
    return has_suite or "inductor" in facts.title.lower() or bool(find("settings.device", facts.title))


def _pass_over_runs(facts: Facts, in_tables: set[str]) -> None:
    for failure in facts.transcript.failures():
        model = merged(failure)["model"]
        if not _is_among(model, in_tables):
            facts.leave_out(failure[0].place, f"{model} is in none of the tables")


def _pass_over_mentions(facts: Facts, mentions: list[Mention], chosen: set[str]) -> None:
    passed_over = {mention.model: mention for mention in reversed(mentions) if mention.model not in chosen}
    for mention in reversed(passed_over.values()):
        facts.leave_out(mention.said[0].place, f"{mention.model} is taken for no case; --model makes it one")


def _tests(facts: Facts) -> list[Failure]:
    """A test that is named twice, once with more of its path, is one."""
    if disabled := DISABLED.search(facts.title):
        return _disabled_test(facts, f"{disabled['group']}::{disabled['name']}")
    by_name: dict[str, Claim] = {}
    for said in sorted(facts.tests, key=lambda said: -said.settings["test"].count("/")):
        path, _, names = said.settings["test"].partition("::")
        by_name.setdefault(f"{path.rpartition('/')[2]}::{names}", said)
    return [[said] for said in sorted(by_name.values(), key=lambda said: (said.place.line, said.place.row))]


def _disabled_test(facts: Facts, name: str) -> list[Failure]:
    """The title names the test. The text gives its file, and may link to the failures of another."""
    own = [said for said in facts.tests if said.settings["test"].endswith(f"::{name}")]
    for other in facts.tests:
        if other not in own:
            facts.unread.append(other.place.unread(f"{other.settings['test']} is not the title's test"))
    files = own or facts.tests or facts.test_files[::-1]
    if not files:
        return []
    path = relative(files[0].settings["test"].partition("::")[0])
    # PyTorch's own tests are run from the folder `test`, and its dashboards leave that out.
    if not re.search(r"(^|/)test/", path):
        path = f"test/{path}"
    return [[Claim(files[0].settings | {"test": f"{path}::{name}"}, files[0].place, is_stated=True)]]
