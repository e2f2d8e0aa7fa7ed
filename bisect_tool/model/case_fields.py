"""The types of a case's fields: which values each accepts, and how it normalises them."""

import re
from collections.abc import Mapping
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, ValidationInfo

from bisect_tool.model.measure import MEASURES
from bisect_tool.validation import shown

CHOICES = {
    "dtype": ("float32", "float16", "bfloat16", "amp", "amp_bf16", "amp_fp16", "int8"),
    "mode": ("inference", "training"),
    "shape": ("static", "dynamic"),
    "wrapper": ("default", "cpp"),
    "scenario": ("accuracy", "performance"),
    "measure": tuple(MEASURES),
}
SYNONYMS = {
    "dtype": {"fp32": "float32", "fp16": "float16", "half": "float16", "bf16": "bfloat16"},
    "mode": {"eval": "inference", "train": "training"},
    "wrapper": {"python": "default"},
    "threads": {"multi": "multiple"},
    "suite": {"timm": "timm_models", "hf": "huggingface"},
    "backend": {"aoti": "aot_inductor", "aotinductor": "aot_inductor"},
    "device": {"hip": "rocm"},
    "measure": {"compile-time": "compile_time", "graph-breaks": "graph_breaks"},
}
_TRUTH = {"true": True, "on": True, "yes": True, "false": False, "off": False, "no": False}


def _refuse_nesting(value: object) -> None:
    items = value
    if isinstance(value, Mapping):
        items = list(value.values())
    if isinstance(items, list | tuple) and any(isinstance(item, list | dict) for item in items):
        raise ValueError(f"cannot hold nested lists or mappings, as in {shown(value)}")


def _text(value: object) -> str:
    """Converts any single value to a string, since JSON gives numbers and API callers give paths."""
    if isinstance(value, list | dict):
        raise ValueError(f"takes one value, not the list or mapping {shown(value)}")
    _refuse_nesting(value)
    text = str(value).strip()
    if not text:
        raise ValueError("is empty")
    return text


def _script(value: object) -> str:
    """Like `_text`, but does not strip the value, since whitespace matters in Python source."""
    _text(value)
    return str(value)


def _keyword(text: str, info: ValidationInfo) -> str:
    word = text.lower()
    synonyms = SYNONYMS.get(str(info.field_name), {})
    return synonyms.get(word, word)


def _choice(word: str, info: ValidationInfo) -> str:
    choices = CHOICES[str(info.field_name)]
    if word not in choices:
        raise ValueError(f"is one of {', '.join(choices)}, not {shown(word)}")
    return word


def _backend(text: str, info: ValidationInfo) -> str:
    # Some of torch.compile's backends have capitals, such as relu_compile_error_TESTING_ONLY.
    if "_" in text:
        return text
    return _keyword(text, info)


def _threads(word: str) -> str:
    if not re.fullmatch(r"single|multiple|[1-9][0-9]*", word):
        raise ValueError(f"is single, multiple or a number, not {shown(word)}")
    return word


def _boolean(value: object) -> bool:
    text = _text(value)
    if text.lower() not in _TRUTH:
        raise ValueError(f"is true or false, not {shown(text)}")
    return _TRUTH[text.lower()]


def _batch_size(value: object) -> int | None:
    """Returns None for 0, which is how regression reports ask for the model's default batch size."""
    if value is None:
        return None
    text = _text(value)
    if not text.isdecimal():
        raise ValueError(f"is a whole number, not {shown(text)}")
    return int(text) or None


def _pairs(value: object) -> tuple[tuple[str, str], ...]:
    """Parses a mapping, a list of NAME=VALUE or a single one. Sorts the pairs, so their order never matters."""
    _refuse_nesting(value)
    items: list[object]
    if isinstance(value, Mapping):
        items = [f"{name}={item}" for name, item in value.items()]
    elif isinstance(value, list | tuple):
        items = list(value)
    else:
        items = [value]

    pairs = {}
    for item in items:
        name, equals, text = str(item).partition("=")
        if not equals or not re.fullmatch(r"[A-Za-z_][\w.-]*", name):
            raise ValueError(f"takes NAME=VALUE, not {shown(item)}")
        pairs[name] = text
    return tuple(sorted(pairs.items()))


def _arguments(value: object) -> tuple[str, ...]:
    """Parses a list of arguments, or a string of them separated by spaces."""
    _refuse_nesting(value)
    if isinstance(value, list | tuple):
        return tuple(str(item) for item in value)
    return tuple(str(value).split())


Text = Annotated[str, BeforeValidator(_text)]
Script = Annotated[str, BeforeValidator(_script)]
Keyword = Annotated[Text, AfterValidator(_keyword)]
Choice = Annotated[Keyword, AfterValidator(_choice)]
Threads = Annotated[Keyword, AfterValidator(_threads)]
Backend = Annotated[Text, AfterValidator(_backend)]
Boolean = Annotated[bool, BeforeValidator(_boolean)]
BatchSize = Annotated[int | None, BeforeValidator(_batch_size)]
Pairs = Annotated[tuple[tuple[str, str], ...], BeforeValidator(_pairs)]
Arguments = Annotated[tuple[str, ...], BeforeValidator(_arguments)]
