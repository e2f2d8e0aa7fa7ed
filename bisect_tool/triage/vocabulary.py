"""What the words of a report mean."""

import re
from typing import Any

Settings = dict[str, Any]
GOOD, BAD = "good", "bad"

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
_SIDE_WORDS = [
    (BAD, r"new baseline|first bad"),
    (GOOD, r"refer|reference|ref|base|baseline|good|old|previous|last|before|expected"
           r"|works?|worked|working|pass(?:es|ed|ing)?|fine|ok|correct"),
    (BAD, r"target|new|affected|bad|current|after|actual|wrong"
          r"|fail(?:s|ed|ing)?|broken?|breaks|crash(?:es|ed)?|regress(?:es|ed)|sha1|slower|incorrect"),
]  # fmt: skip
_NEGATED = re.compile(r"\b(?:no longer|not|t|stopped|stops) (?:works?|working|pass(?:es|ing)?)\b")
_ACCURACY = re.compile(r"(?i)fail_accuracy|rmse|accuracy failed|similarity score|eager_two_runs_differ|not_bitwise")
_CRASH = re.compile(
    r"(?i)fail_to_(run|load)|run_(fail|oom)|warmup_failed|\boom\b|timeout"
    r"|\w(error|exception)\b|segmentation|core dump|traceback"
)
_PASSING = re.compile(
    r"(?i)pass(ed)?|pass_due_to_skip|new_pass(ed)?|ok|[√✓✔✅]\ufe0f?|xfail|improved|\w+_but_flaky|known_fail\w*|expected_fail\w*"
)
_CROSS = re.compile(r"(?i)[x×✗✘✕❌]|(new_)?fail(ed)?|regress\w*")


def words(text: str) -> str:
    return " ".join(re.findall(r"[a-z0-9]+", text.lower()))


def settings_in(text: str) -> Settings:
    """From a title, a caption or a file's name. A key that it gives two values is left out."""
    plain, found = words(text[:500]), {}
    for key, options in _SETTING_WORDS.items():
        pattern = "|".join(f"(?P<{value}>{spelling})" for value, spelling in options.items())
        values = {match.lastgroup for match in re.finditer(rf"\b(?:{pattern})\b", plain)}
        if len(values) == 1 or values == {"aot_inductor", "inductor"}:
            found[key] = min(map(str, values))
    return found


def side_of(text: str, *, last: bool = False) -> str | None:
    """Which end a label speaks of; in a sentence, going by its `last` telling word."""
    plain = _NEGATED.sub("fails", words(text))
    pattern = "|".join(f"({spelling})" for _, spelling in _SIDE_WORDS)
    sides = [_SIDE_WORDS[(match.lastindex or 1) - 1][0] for match in re.finditer(rf"\b(?:{pattern})\b", plain)]
    return sides[-1 if last else 0] if sides else None


def kind_of(reason: str) -> str | None:
    return "accuracy" if _ACCURACY.search(reason) else "crash" if _CRASH.search(reason) else None


def fails(status: str) -> bool | None:
    """None where the cell is no status at all."""
    if _PASSING.fullmatch(status.strip()):
        return False
    return True if _CROSS.fullmatch(status.strip()) or kind_of(status) else None


def repository_named(text: str) -> str | None:
    plain = words(text)
    if re.search(r"\bxpu ops\b", plain):
        return "torch-xpu-ops"
    return "pytorch" if re.search(r"\b(py)?torch\b(?! ?(vision|audio|bench|text|data|ao)\b)", plain) else None
