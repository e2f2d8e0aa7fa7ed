"""What to check, in the words that regression reports use."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from bisect_tool.errors import InputError

CHOICES = {
    "dtype": ("float32", "float16", "bfloat16", "amp", "amp_bf16", "amp_fp16", "int8"),
    "mode": ("inference", "training"),
    "shape": ("static", "dynamic"),
    "wrapper": ("default", "cpp"),
    "scenario": ("accuracy", "performance"),
}
SYNONYMS = {
    "dtype": {"fp32": "float32", "fp16": "float16", "half": "float16", "bf16": "bfloat16"},
    "mode": {"eval": "inference", "train": "training"},
    "wrapper": {"python": "default"},
    "threads": {"multi": "multiple"},
    "suite": {"timm": "timm_models", "hf": "huggingface"},
    "backend": {"aoti": "aot_inductor", "aotinductor": "aot_inductor"},
    "device": {"hip": "rocm"},
}
LIBRARIES = ("timm", "hf", "torchvision")
_PAIRS = ("env", "options")
_SWITCHES = ("freezing", "channels_last")
_TRUTH = {"true": True, "on": True, "yes": True, "false": False, "off": False, "no": False}


@dataclass(frozen=True)
class Case:
    model: str | None = None
    run: str | None = None
    check: str | None = None
    suite: str | None = None
    device: str = "cpu"
    dtype: str = "float32"
    mode: str = "inference"
    threads: str | None = None
    shape: str = "static"
    wrapper: str = "default"
    backend: str = "inductor"
    freezing: bool | None = None
    batch_size: int | None = None
    channels_last: bool = False
    scenario: str = "accuracy"
    metric: str | None = None
    failure: str | None = None
    kind: str | None = None
    inputs: str | None = None
    expected: str | None = None
    env: tuple[tuple[str, str], ...] = ()
    options: tuple[tuple[str, str], ...] = ()
    runner_args: tuple[str, ...] = ()

    @classmethod
    def parse(cls, given: Mapping[str, Any]) -> "Case":
        """A checked case from flags, a YAML file or a plan."""
        values = {str(key).strip().lower().replace("-", "_"): value for key, value in given.items()}
        known = [field.name for field in fields(cls)]
        if unknown := sorted(values.keys() - set(known)):
            raise InputError(f"a case has no field {unknown[0]!r}; the fields are {', '.join(known)}")
        case = cls(**{name: _clean(name, value) for name, value in values.items() if value is not None})
        case._validate()
        return case

    def _validate(self) -> None:
        if self.run and (self.model or self.check):
            raise InputError("give --run or --model, not both")
        if not self.run and not self.model:
            raise InputError("say what to check: --model NAME, --model FILE.py or --run CMD")
        if self.run and self.scenario == "performance" and not self.metric:
            raise InputError("--scenario performance with --run needs --metric REGEX, whose group is the figure")
        if self.metric and self.scenario != "performance":
            raise InputError("--metric needs --scenario performance")
        if self.metric and _compiled("metric", self.metric).groups != 1:
            raise InputError("--metric needs exactly one group, around the figure: 'latency: ([0-9.]+)'")
        if self.failure:
            _compiled("failure", self.failure)
        if self.expected and not self.inputs:
            raise InputError("--expected needs the --inputs that those outputs belong to")

    @property
    def is_file(self) -> bool:
        return not self.check and (self.model or "").endswith(".py")

    @property
    def library(self) -> str | None:
        prefix, colon, _ = (self.model or "").partition(":")
        return prefix if colon and prefix in LIBRARIES else None

    @property
    def uses_runner(self) -> bool:
        return not (self.run or self.check or self.is_file or self.library)

    @property
    def thread_count(self) -> int | None:
        if self.threads == "single":
            return 1
        return int(self.threads) if self.threads and self.threads.isdecimal() else None

    @property
    def name(self) -> str:
        if self.run:
            return self.run
        return Path(self.model or "").stem if self.is_file or self.check else self.model or ""

    def as_dict(self) -> dict[str, Any]:
        """The fields that differ from the defaults, in the form that `parse` reads."""
        values = {f.name: getattr(self, f.name) for f in fields(self) if getattr(self, f.name) != f.default}
        return {name: dict(value) if name in _PAIRS else value for name, value in values.items()}


def normalised(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Checked and spelt the one way, with just the fields that were stated."""
    case = Case.parse(settings)
    values = {name: getattr(case, name) for name in (str(key).strip().lower().replace("-", "_") for key in settings)}
    values = {name: list(value) if isinstance(value, tuple) else value for name, value in values.items()}
    return {name: dict(value) if name in _PAIRS else value for name, value in values.items() if value is not None}


def overridden(settings: dict[str, Any], flags: dict[str, Any]) -> dict[str, Any]:
    """A case's settings with others on top. Variables, options and runner flags add up."""
    merged = {**settings, **flags}
    for name in (name for name in (*_PAIRS, "runner_args") if merged.get(name) is not None):
        items = [item for side in (settings, flags) if side.get(name) for item in _clean(name, side[name])]
        merged[name] = dict(items) if name in _PAIRS else items
    return merged


def _compiled(flag: str, pattern: str) -> re.Pattern[str]:
    try:
        return re.compile(pattern)
    except re.error as error:
        raise InputError(f"--{flag} {pattern!r} is not a regular expression: {error}") from error


def _clean(name: str, value: Any) -> Any:
    items = value.values() if isinstance(value, Mapping) else value if isinstance(value, list | tuple) else ()
    if any(isinstance(item, list | dict) for item in items):
        raise InputError(f"{name} cannot hold nested lists or mappings")
    if name in _PAIRS:
        return _pairs(name, value)
    if name == "runner_args":
        return tuple(map(str, value)) if isinstance(value, list | tuple) else tuple(str(value).split())
    if isinstance(value, list | dict):
        raise InputError(f"{name} takes one value, not a list or mapping")
    text = str(value).strip()
    if not text:
        raise InputError(f"{name} is empty")
    if name in _SWITCHES:
        if text.lower() not in _TRUTH:
            raise InputError(f"{name} is true or false, not {text!r}")
        return _TRUTH[text.lower()]
    if name == "batch_size":
        if not text.isdecimal():
            raise InputError(f"the batch size is a whole number, not {text!r}")
        return int(text) or None
    if name in CHOICES or name in SYNONYMS:
        text = text if name == "backend" and "_" in text else text.lower()
        text = SYNONYMS.get(name, {}).get(text, text)
    if name in CHOICES and text not in CHOICES[name]:
        raise InputError(f"{name} is one of {', '.join(CHOICES[name])}, not {text!r}")
    if name == "threads" and not re.fullmatch(r"single|multiple|[1-9][0-9]*", text):
        raise InputError(f"threads is single, multiple or a number, not {text!r}")
    return text


def _pairs(name: str, value: Any) -> tuple[tuple[str, str], ...]:
    if isinstance(value, Mapping):
        value = [f"{key}={item}" for key, item in value.items()]
    pairs = {}
    for item in value if isinstance(value, list | tuple) else [value]:
        key, equals, text = str(item).partition("=")
        if not equals or not re.fullmatch(r"[A-Za-z_][\w.-]*", key):
            raise InputError(f"{name} takes NAME=VALUE, not {item!r}")
        pairs[key] = text
    return tuple(sorted(pairs.items()))
