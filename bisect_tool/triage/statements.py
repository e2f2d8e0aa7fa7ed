"""The settings and measures that a report states in words: in its title, in labels, and in its prose."""

import re
from enum import IntEnum
from typing import NamedTuple

from bisect_tool.triage.blocks import Line
from bisect_tool.triage.claims import Claim, Place
from bisect_tool.triage.verdicts import marks_for, without_urls
from bisect_tool.triage.vocabulary import (
    BAD,
    GOOD,
    Word,
    blanked,
    find,
    grouped,
    meanings,
    models_in,
    section,
    setting_words,
    without,
    word_count,
    words,
)

# The name under which `accuracy`, `performance` or a figure is stated.
MEASURE = "measure"
# `- **Device**: XPU`, `Failing dtypes: ...`
_LABEL = re.compile(r"[-*#\s]*(?P<label>[A-Za-z][\w /]{1,30})[*\s]*:")
# `CPU: EPYC 9654` describes the machine, which has one whatever the run's device.
_PROCESSOR = re.compile(r"(?i)[-*\s]*cpu[*\s]*:[*\s]*[a-z]")
# Code and paths are not the reporter's words: `torch.cuda.synchronize`, `aten/src/ATen/cpu/vec.h`, `@someone`.
_CODE = re.compile(r"(?<![\w./@-])(?:@[\w-]+|[\w-]*(?:\.[a-z_]\w+)+|(?:[\w.-]*/){3,}[\w.-]*)")
# In prose these words have other senses, so they count only in a title, a label or a caption.
_NOT_IN_PROSE = ("suite", "backend")
_OF_A_CONFIG = ("shape", "wrapper", "max_autotune")
_NEEDS_NOUN = {"shape": "shape"}
_DEVICE_ERROR = re.compile(r"Error: (CUDA|XPU|MPS) (?:error|out of memory|backend)")
_DEVICE_WORD = re.compile(r"(?:/whl/(?:\w+/)?| -d ?|--devices?[ =])(\w+)")
# In the runner's message for a wrong result. One in float32 says nothing, since amp gives that too.
_RESULT_DTYPE = re.compile(r"res\.dtype: torch\.(b?float16)")
# In a link to PyTorch's dashboard.
_DASHBOARD_SETTING = re.compile(r"[?&](mode|dtype|device)(?:Name)?=([a-z0-9_]+)")
# `Batch size used: 2`, `bs=2`
_BATCH_SIZE = re.compile(r"(?i)\b(?:batch[ _-]?size|bs)(?: used| of| is)?[*`:= ]{0,6}([1-9]\d{0,5})\b(?![.,]\d)")
_MOST_WORDS_AFTER_LABEL = 12


class Weight(IntEnum):
    """Where two statements give the same setting, the weightier counts."""

    # Such as by a wheel's version.
    IMPLIED = 0
    PROSE = 1
    # Prose that says that it fails so, or a command for another case.
    FAILING = 2
    TITLE = 3
    LABEL = 4


class Statement(NamedTuple):
    name: str
    value: str
    weight: Weight
    place: Place
    # It names what else fails: "also with bfloat16", "fails in float16 and bfloat16".
    adds: bool = False
    is_stated: bool = False


def statements_in(line: Line, *, is_title: bool = False) -> list[Statement]:
    """A value that is said to work, as in "float32 passes", is left out."""
    text = _CODE.sub(lambda code: " " * len(code[0]), without_urls(line.text))
    text = blanked(text, models_in(text))
    named = setting_words(text) + [(MEASURE, word) for word in find("measures", text)]
    named += [("batch_size", Word(size[1], *size.span())) for size in _BATCH_SIZE.finditer(text)]
    if "config" in text and find("all_configs", text):
        named = [(name, word) for name, word in named if name not in _OF_A_CONFIG]
    labelled = _labelled(text)
    if "backend" in labelled and (eager := re.search(r"(?i):\W*eager\W*$", text)):
        named.append(("backend", Word("eager", *eager.span())))
    if not named:
        return []
    # A measure's word is often a verdict too, so it is no subject.
    marks = marks_for(text, [word for name, word in named if name != MEASURE])
    verdicts = {word: mark.side for word, mark in marks.items() if mark.is_verdict}
    failing = [name for name, word in named if verdicts.get(word) == BAD]
    passing = [name for name, word in named if verdicts.get(word) == GOOD]

    stating = _stating(text, [word for _, word in named], is_labelled=bool(labelled))

    statements = []
    for name, word in named:
        if verdicts.get(word) == GOOD:
            continue
        is_failing = verdicts.get(word) == BAD
        weight = Weight.FAILING if is_failing else Weight.PROSE
        if name in labelled:
            weight = Weight.LABEL
        elif name == "device" and word not in verdicts and _PROCESSOR.match(text):
            weight = Weight.IMPLIED
        elif is_title:
            weight = Weight.TITLE
        adds = is_failing and not is_title and (failing.count(name) > 1 or bool(find("additions", text)))
        # In `Dtypes: float32, bfloat16 (float16 is fine)`, the exception shows that the rest fail.
        adds |= name in labelled and name in passing and not is_title
        statements.append(Statement(name, word.meaning, weight, line.place, adds, word in stating))
    return statements


def _stating(text: str, named: list[Word], *, is_labelled: bool) -> list[Word]:
    """Returns the words that a field states: `Device: XPU`, a caption of only settings, or a tag like `[cpu]`."""
    rest = blanked(text, named)
    if not words(without(rest.partition(":")[2] if is_labelled else rest, "columns")):
        return named
    return [word for word in named if text[: word.start].endswith("[") and text[word.end :].startswith("]")]


def implied_settings(line: Line) -> list[Statement]:
    """What any line gives away, even a log's. It counts only where the report says nothing plainer."""
    dtypes = [Statement("dtype", dtype, Weight.IMPLIED, line.place) for dtype in _RESULT_DTYPE.findall(line.text)]
    return _implied_devices(line) + dtypes + _linked_settings(line)


def _linked_settings(line: Line) -> list[Statement]:
    if "/benchmark/" not in line.text:
        return []
    chosen = _DASHBOARD_SETTING.findall(line.text)
    known = [(name, value) for name, text in chosen for value in meanings(f"settings.{name}", text)]
    return [Statement(name, value, Weight.IMPLIED, line.place) for name, value in known]


def _implied_devices(line: Line) -> list[Statement]:
    """From any program's `--device cuda`, an index such as `/whl/cu126`, a device's error or its repository."""
    text = line.text
    devices = [device for name, device in section("device_repositories").items() if name in text]
    if "/whl/" in text or " -d" in text or "--device" in text:
        devices += [device for word in _DEVICE_WORD.findall(text) for device in meanings("wheel_devices", word)]
    devices += [device.lower() for device in _DEVICE_ERROR.findall(text)]
    return [Statement("device", device, Weight.IMPLIED, line.place) for device in devices]


def _labelled(text: str) -> list[str]:
    """The settings that the line's label is about. `Config:` is about any."""
    label = _LABEL.match(text)
    if not label or word_count(text[label.end() :]) > _MOST_WORDS_AFTER_LABEL:
        return []
    # `CPU: Xeon` and `GPU: A100` describe the machine, and not the run.
    roles = meanings("columns", label["label"]) if words(label["label"]) not in ("gpu", "card", "hardware") else []
    if "category" in roles:
        return [*(name for name, _ in setting_words(text)), MEASURE]
    return roles


def holds_throughout(statement: Statement) -> bool:
    """Whether it can speak for the whole report, and not only as a caption."""
    if statement.weight >= Weight.TITLE:
        return True
    return statement.name not in _NOT_IN_PROSE and _NEEDS_NOUN.get(statement.name, "") in statement.place.text.lower()


def weightiest(statements: list[Statement]) -> list[Claim]:
    """For each setting, what its weightiest statements say."""
    said = []
    for name in dict.fromkeys(statement.name for statement in statements):
        own = [statement for statement in statements if statement.name == name]
        top = max(statement.weight for statement in own)
        own = [statement for statement in own if statement.weight == top]
        # Several values in one caption may be a list of what was run, and not of what fails.
        is_stated = len({statement.value for statement in own}) == 1 and any(statement.is_stated for statement in own)
        said.append(Claim(grouped([(name, statement.value) for statement in own]), own[0].place, is_stated))
    return said
