"""What the words of a report mean."""

import re
from typing import Any, NamedTuple

# Some of a case's fields, by name.
Settings = dict[str, Any]
GOOD = "good"
BAD = "bad"
SUITES = ("torchbench", "huggingface", "timm_models")
# A title or a caption says what it has to say within this many characters. A log's line can be far longer.
LONGEST_TITLE = 500

# For each setting and each of its values, the ways to write it, as `words` spells them. The first that matches wins.
_SETTING_WORDS = {
    "suite": {"torchbench": "torchbench", "huggingface": "huggingface|hugging face", "timm_models": "timm"},
    "mode": {"inference": "inference|eval", "training": "training|train"},
    "dtype": {
        "amp_bf16": "amp (?:bf16|bfloat16)",
        "amp_fp16": "amp (?:fp16|float16)",
        "amp": "amp",
        "float32": "fp32|float32",
        "bfloat16": "bf16|bfloat16",
        "float16": "fp16|float16",
    },
    "device": {"cpu": "cpu", "cuda": "cuda|a100|h100", "xpu": "xpu|pvc", "rocm": "rocm"},
    "threads": {"single": "single threads?", "multiple": "multi(?:ple)? threads?"},
    "shape": {"static": "static", "dynamic": "dynamic"},
    "wrapper": {"cpp": "(?:cpp|c) wrapper", "default": "(?:default|python) wrapper"},
    "backend": {"aot_inductor": "aot ?inductor|aoti", "inductor": "inductor"},
}


class _SideWords(NamedTuple):
    side: str
    pattern: str


# The phrases come first, since "new baseline" holds a word of the good end.
_SIDE_WORDS = [
    _SideWords(BAD, r"new baseline|first bad"),
    _SideWords(GOOD, r"refer|reference|ref|base|baseline|good|old|previous|last|before|expected"),
    _SideWords(GOOD, r"works?|worked|working|pass(?:es|ed|ing)?|fine|ok|correct"),
    _SideWords(BAD, r"target|new|affected|bad|current|after|actual|wrong"),
    _SideWords(BAD, r"fail(?:s|ed|ing)?|broken?|breaks|crash(?:es|ed)?|regress(?:es|ed)|sha1|slower|incorrect"),
]
# It has a group for each entry of _SIDE_WORDS.
_SIDE = re.compile(r"\b(?:" + "|".join(f"({entry.pattern})" for entry in _SIDE_WORDS) + r")\b")
# "no longer works", "stopped passing". The lone `t` is what `words` leaves of "doesn't".
_NEGATED = re.compile(r"\b(?:no longer|not|t|stopped|stops) (?:works?|working|pass(?:es|ing)?)\b")

# A status or a reason that means wrong results: `fail_accuracy`, `RMSE (res-fp64): 0.1`.
_ACCURACY = re.compile(r"(?i)fail_accuracy|rmse|accuracy failed|similarity score|eager_two_runs_differ|not_bitwise")
# One that means no results: `fail_to_run`, `OOM`, `KeyError: 'buf3'`, `Segmentation fault`.
_CRASH = re.compile(
    r"(?i)fail_to_(run|load)|run_(fail|oom)|warmup_failed|\boom\b|timeout"
    r"|\w(error|exception)\b|segmentation|core dump|traceback"
)
# A status that is no regression: `pass`, a tick, or a failure that is known, such as `xfail` or `fail_but_flaky`.
_PASSING = re.compile(
    r"(?i)pass(ed)?|pass_due_to_skip|new_pass(ed)?|ok|[√✓✔✅]\ufe0f?"
    r"|xfail|improved|\w+_but_flaky|known_fail\w*|expected_fail\w*"
)
# A status that fails and does not say how: a cross, `failed`, `regression`.
_FAILING = re.compile(r"(?i)[x×✗✘✕❌]|(new_)?fail(ed)?|regress\w*")
# `torch` or `pytorch`, but not `torch vision`.
_PYTORCH = re.compile(r"\b(py)?torch\b(?! ?(vision|audio|bench|text|data|ao)\b)")
# What stands for a value in a command that is given as a template: `$MODEL`, `<suite>`, `{dtype}`, `THREADS`.
_PLACEHOLDER = re.compile(
    r"[$<{\[].*|SUITE|MODEL(_NAME)?|DT|DTYPE|PRECISION|THREADS?|MODE|SCENARIO|CHANNELS|SHAPE|WRAPPER|BS|BACKEND|FREEZE"
)


def words(text: str) -> str:
    """Just the letters and digits, in lower case, with one space between words."""
    return " ".join(re.findall(r"[a-z0-9]+", text.lower()))


def word_count(text: str) -> int:
    return len(words(text).split())


def settings_in(text: str) -> Settings:
    """The settings that a title, a caption or a file's name states. One that it gives two values is left out."""
    plain = words(text[:LONGEST_TITLE])
    settings = {}
    for name, spellings in _SETTING_WORDS.items():
        pattern = "|".join(f"(?P<{value}>{spelling})" for value, spelling in spellings.items())
        values = {match.lastgroup for match in re.finditer(rf"\b(?:{pattern})\b", plain)}
        if values == {"aot_inductor", "inductor"}:  # the one is a form of the other
            values = {"aot_inductor"}
        if len(values) == 1:
            settings[name] = values.pop()
    return settings


def side_of(text: str, *, last: bool = False) -> str | None:
    """Which end the text speaks of, going by its first word for one, or by its `last`."""
    plain = _NEGATED.sub("fails", words(text))
    groups = [match.lastindex for match in _SIDE.finditer(plain) if match.lastindex]
    if not groups:
        return None
    group = groups[-1] if last else groups[0]
    return _SIDE_WORDS[group - 1].side


def kind_of(reason: str) -> str | None:
    """The kind of failure that a status or a message tells of."""
    if _ACCURACY.search(reason):
        return "accuracy"
    if _CRASH.search(reason):
        return "crash"
    return None


def fails(status: str) -> bool | None:
    """Whether a status is a failure, or None where the text is no status at all."""
    if _PASSING.fullmatch(status.strip()):
        return False
    if _FAILING.fullmatch(status.strip()) or kind_of(status):
        return True
    return None


def repository_named(text: str) -> str | None:
    """The repository that the text names, among those whose ends a report can give."""
    plain = words(text)
    if re.search(r"\bxpu ops\b", plain):
        return "torch-xpu-ops"
    if _PYTORCH.search(plain):
        return "pytorch"
    return None


def is_placeholder(word: str) -> bool:
    return bool(_PLACEHOLDER.fullmatch(word))
