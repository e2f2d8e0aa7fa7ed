"""Looking up a report's words in vocabulary.yaml. A `topic` is a section's path, such as `settings.dtype`."""

import re
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from bisect_tool.files import parse_yaml, read_text

# Some of a case's fields, by name. A tuple holds alternatives, each of which makes a case.
Settings = dict[str, Any]
GOOD = "good"
BAD = "bad"
SUITES = ("torchbench", "huggingface", "timm_models")
# A title, a caption or a cell says what it has to say within this many characters. A log's line can be far longer.
LONGEST_TITLE = 500

_PUNCTUATION = re.compile(r"[^A-Za-z0-9,√✓✔✅✗✘❌]")
_SHARE_PASSED = re.compile(r"(?P<passed>\d+) ?/ ?(?P<runs>\d+) pass(ed)?")
# timm adds the tag of the weights, as in `.fb_in1k`.
_NAME = re.compile(r"\w+(?:\.[a-z][a-z_]{0,30}\d\w+)?", re.ASCII)
# No model's name is longer, and the patterns are slow on a word that is.
_LONGEST_NAME = 80
# What stands for a value in a command that is given as a template: `$MODEL`, `<suite>`, `{dtype}`, `THREADS`.
_PLACEHOLDER = re.compile(
    r"[$<{\[].*|SUITE|MODEL(_NAME)?|DT|DTYPE|PRECISION|THREADS?|MODE|SCENARIO|CHANNELS|SHAPE|WRAPPER|BS|BACKEND|FREEZE"
)


class Word(NamedTuple):
    """What some of a text means, and where in the text that is."""

    meaning: str
    start: int
    end: int


@cache
def section(topic: str = "") -> Any:
    if not topic:
        path = Path(__file__).with_suffix(".yaml")
        return parse_yaml(read_text(path), str(path))
    parent, _, name = topic.rpartition(".")
    return section(parent)[name]


def _any_of(entry: str | list[str]) -> str:
    return entry if isinstance(entry, str) else "|".join(entry)


def _alternatives(entry: str | list[str]) -> str:
    """A space stands for any run of them, since `spaced` leaves one for each mark of punctuation."""
    return re.sub(r" (\??)", lambda space: " *" if space[1] else " +", _any_of(entry))


@cache
def _phrases(topic: str) -> tuple[re.Pattern[str], list[str]]:
    """The pattern, and the meaning of each of its named groups. A single entry has the topic for its meaning."""
    entries = section(topic)
    if not isinstance(entries, dict):
        entries = {topic: entries}
    groups = [f"(?P<_{number}>{_alternatives(spellings)})" for number, spellings in enumerate(entries.values())]
    return re.compile(rf"(?<![a-z0-9])(?=\S)(?:{'|'.join(groups)})(?![a-z0-9])"), list(entries)


@cache
def written(topic: str) -> re.Pattern[str]:
    """The pattern of a section whose entries are for text as it is written."""
    return re.compile(_any_of(section(topic)))


def spaced(text: str) -> str:
    """In lower case, with a space for each mark of punctuation, so that every word keeps its place.

    A comma becomes a tab, which no phrase spans: `fp16, amp` is not `fp16 amp`.
    """
    return _PUNCTUATION.sub(" ", text).replace(",", "\t").lower()


def words(text: str) -> str:
    return " ".join(spaced(text).split())


def word_count(text: str) -> int:
    return len(spaced(text).split())


def find(topic: str, text: str) -> list[Word]:
    pattern, meanings = _phrases(topic)
    found = [Word(meanings[int(str(match.lastgroup)[1:])], *match.span()) for match in pattern.finditer(spaced(text))]
    return [word for word in found if word.meaning != "none"]


def meanings(topic: str, text: str) -> list[str]:
    """Each once, in the text's order."""
    return list(dict.fromkeys(word.meaning for word in find(topic, text)))


def meaning_of(topic: str, text: str) -> str | None:
    """What the text means as a whole."""
    pattern, names = _phrases(topic)
    if match := pattern.fullmatch(words(text[:LONGEST_TITLE])):
        return names[int(str(match.lastgroup)[1:])]
    return None


def blanked(text: str, found: list[Word], filler: str = " ") -> str:
    """The text without these words, and with the rest in its place."""
    characters = list(text)
    for word in found:
        characters[word.start : word.end] = filler * (word.end - word.start)
    return "".join(characters)


def without(text: str, *topics: str) -> str:
    for topic in topics:
        text = blanked(text, find(topic, text))
    return text


@cache
def _model_names() -> frozenset[str]:
    return frozenset(section("models").split())


def models_in(text: str) -> list[Word]:
    found = []
    for name in _NAME.finditer(text):
        stem = name[0].partition(".")[0]
        is_known = stem in _model_names() or (stem in section("common_names") and "torchbench" in text.lower())
        if is_known or (len(stem) < _LONGEST_NAME and written("model_patterns").fullmatch(stem)):
            found.append(Word(name[0], *name.span()))
    return found


def most_specific(values: list[str]) -> list[str]:
    """Each value once, and without those of which another is a form."""
    general = {section("forms").get(value) for value in values}
    return [value for value in dict.fromkeys(values) if value not in general]


def setting_words(text: str) -> list[tuple[str, Word]]:
    """Each setting that the text states, with its value. `timm_vovnet` states no suite, nor `dynamic quant` a shape."""
    text = blanked(text, models_in(text))
    found = []
    for name in sorted(section("settings"), key=lambda name: name != "dtype"):
        values = find(f"settings.{name}", text)
        if values:
            found += [(name, value) for value in values]
            text = blanked(text, values)
    return found


def grouped(values: list[tuple[str, str]]) -> Settings:
    """Settings from their names and values. One that has several values gets them as alternatives."""
    settings: Settings = {}
    for name in dict(values):
        distinct = most_specific([value for other, value in values if other == name])
        settings[name] = distinct[0] if len(distinct) == 1 else tuple(distinct)
    return settings


def settings_in(text: str) -> Settings:
    """The settings that a cell, a heading or a file's name states."""
    return grouped([(name, word.meaning) for name, word in setting_words(text[:LONGEST_TITLE])])


def kind_of(reason: str) -> str | None:
    """The kind of failure that a status or a message tells of."""
    for kind in section("kinds"):
        if written(f"kinds.{kind}").search(reason.lower()):
            return str(kind)
    return None


def status_of(cell: str) -> str | None:
    """`passing`, `excused` or `failing`, or None where the text is no status. Of `pass -> fail`, the last counts."""
    status = re.split(r"->|→|=>", cell[:LONGEST_TITLE])[-1].strip().lower()
    if share := _SHARE_PASSED.fullmatch(status):
        return "passing" if share["passed"] == share["runs"] else "failing"
    for name in section("statuses"):
        if written(f"statuses.{name}").fullmatch(status):
            return str(name)
    if kind_of(status):
        return "failing"
    return None


def fails(status: str) -> bool | None:
    """Whether a status is a failure, or None where the text is no status at all."""
    if known := status_of(status):
        return known == "failing"
    return None


def is_placeholder(word: str) -> bool:
    return bool(_PLACEHOLDER.fullmatch(word))
