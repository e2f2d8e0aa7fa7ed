"""The repro commands in a report's line, which may stand in a sentence and offer choices such as `static/dynamic`."""

import re
from itertools import islice, pairwise, product
from typing import NamedTuple

from bisect_tool.triage.legacy_line import is_legacy_word
from bisect_tool.triage.repro import LEGACY_SCRIPT, RUNNER_SCRIPT
from bisect_tool.triage.runner_line import is_switch
from bisect_tool.triage.vocabulary import SUITES, meaning_of, models_in

# These two limits are beyond any real command.
_LONGEST_ASSIGNMENTS = 500
_MOST_CHOICES = 64
_SCRIPT = re.compile(rf"(?i){LEGACY_SCRIPT.pattern}|(?<!\w){RUNNER_SCRIPT.pattern}(?=[\"']?\s+-)")
_ASSIGNMENT = re.compile(r"""(?<![\w=.,-])(?P<name>[A-Z][A-Z0-9_]+)=(?P<value>"[^"]*"|'[^']*'|[^\s;`]*)""")
# `export A=1 B=2`, or Windows' `set A=1`
_EXPORT = re.compile(r"(?:^|[$#>;&] *|^[-*] +`?)(?:export|set) +[A-Z]")
_POWERSHELL = re.compile(r"\$env:(\w+) ?= ?")
# A suite or its placeholder, which tells a call of the legacy script from a mention of it.
_SUITE = re.compile(rf"(?i)(?:{'|'.join(SUITES)}|\W*suite\W*)(?:/\w+)*")
_SENTENCE_MARKS = ".,;:)!"


class Command(NamedTuple):
    # One for each combination of its choices.
    lines: list[str]
    variables: dict[str, str]
    # Its sentence ends by saying that it does.
    passes: bool


def assignments(text: str) -> dict[str, str]:
    return {found["name"]: found["value"].strip("\"'") for found in _ASSIGNMENT.finditer(text)}


def exported(line: str) -> dict[str, str]:
    """The variables that the line sets for those below it."""
    if "$env:" in line:
        line = _POWERSHELL.sub(r"; set \1=", line)
    return assignments(line) if "=" in line and _EXPORT.search(line) else {}


def commands_in(line: str) -> list[Command]:
    scripts = list(_SCRIPT.finditer(line))
    commands = []
    start = 0
    for script, following in pairwise([*scripts, None]):
        assert script is not None
        # The script's name may be in quotes, or end a link.
        tail = line[script.end() : following.start() if following else None].lstrip("\"')")
        # A command in a sentence ends where its code span does.
        rest = tail.partition("`")[0]
        lead = line[max(start, script.start() - _LONGEST_ASSIGNMENTS) : script.start()].rpartition("`")[2]
        start = script.end()
        is_legacy = LEGACY_SCRIPT.fullmatch(script[0])
        arguments = _legacy_arguments(rest.split()) if is_legacy else _runner_arguments(rest.split())
        if arguments:
            combinations = islice(product(*map(_choices, arguments)), _MOST_CHOICES)
            lines = [" ".join([script[0], *words]) for words in combinations]
            commands.append(Command(lines, assignments(lead), _is_said_to_pass(tail.split()[len(arguments) :])))
    return commands


def _is_said_to_pass(words_after: list[str]) -> bool:
    """Only by a bare verdict: "passes on 2.6" and "used to pass" are said of a command that fails."""
    return meaning_of("passing_command", " ".join(_until_sentence_ends(words_after))) is not None


def _choices(word: str) -> list[str]:
    """`static/dynamic`, `{amp,float32}` and `--float16/--bfloat16` are choices. A path is not."""
    flag, equals, value = word.rpartition("=")
    parts = _parts(value)
    if len(parts) == 1:
        return [word]
    flags = [f"--{part.lstrip('-')}" for part in parts]
    if value.lstrip("[{<(").startswith("--") and all(map(is_switch, flags)):
        return flags
    if all(is_legacy_word(part) or _is_model(part) for part in parts):
        return [flag + equals + part for part in parts]
    return [word]


def _parts(word: str) -> list[str]:
    return [part.strip("[]{}<>()") for part in re.split(r"[/|,]", word)]


def _is_model(word: str) -> bool:
    return [model.meaning for model in models_in(word)] == [word]


def _until_sentence_ends(words: list[str]) -> list[str]:
    for index, word in enumerate(words):
        is_abridged = word.endswith("...")
        if word.endswith(tuple(_SENTENCE_MARKS)) and "(" not in word and not is_abridged:
            return [*words[:index], *filter(None, [word.rstrip(_SENTENCE_MARKS)])]
    return words


def _legacy_arguments(all_words: list[str]) -> list[str]:
    """The words up to where the prose goes on. A template writes its placeholders in bold."""
    words = [word.strip("*") for word in _until_sentence_ends(all_words)]
    suite = next((index for index, word in enumerate(words) if _SUITE.fullmatch(word)), None)
    if suite is None:
        return []
    for index in range(suite + 2, len(words)):
        if all(map(is_legacy_word, _parts(words[index]))):
            continue
        # An unknown word that comes last, or among the settings, is a mistake to be reported.
        has_batch_size = any(word.isdecimal() for word in words[suite + 2 : index])
        if index + 1 == len(words):
            ends_a_sentence = all_words[index].endswith(tuple(_SENTENCE_MARKS))
            is_prose = (ends_a_sentence and has_batch_size) or bool(meaning_of("marks", words[index]))
        else:
            is_prose = has_batch_size or not is_legacy_word(words[index + 1])
        if is_prose:
            return words[: index - 1] if words[index - 1] == "on" else words[:index]
    return words


def _runner_arguments(all_words: list[str]) -> list[str]:
    """The flags and their values, up to where the prose goes on."""
    words = _until_sentence_ends(all_words)
    for index, (previous, word) in enumerate(pairwise(words), start=1):
        takes_value = previous.startswith("-") and "=" not in previous and not is_switch(previous)
        is_quoted = " ".join(words[:index]).count('"') % 2
        if not (word.startswith(("-", "$", "<", "{")) or takes_value or is_quoted):
            return words[:index]
    return words
