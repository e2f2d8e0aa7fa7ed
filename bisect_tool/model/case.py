"""What to check, in the words that regression reports use."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

from bisect_tool.errors import InputError
from bisect_tool.model.case_fields import (
    Arguments,
    Backend,
    BatchSize,
    Boolean,
    Choice,
    Keyword,
    Pairs,
    Script,
    Text,
    Threads,
)
from bisect_tool.validation import ONLY_KNOWN_FIELDS, validated

LIBRARIES = ("timm", "hf", "torchvision")
# A case holds these fields as tuples of pairs, so that it can be hashed. Files hold them as mappings.
_PAIRS = ("env", "options")


@dataclass(frozen=True)
class Case:
    """One thing to check, with its settings. `parse` validates the settings; the constructor does not."""

    __pydantic_config__ = ONLY_KNOWN_FIELDS

    model: Text | None = None
    run: Text | None = None
    check: Text | None = None
    suite: Keyword | None = None
    device: Keyword = "cpu"
    dtype: Choice = "float32"
    mode: Choice = "inference"
    threads: Threads | None = None
    shape: Choice = "static"
    wrapper: Choice = "default"
    backend: Backend = "inductor"
    freezing: Boolean | None = None
    batch_size: BatchSize = None
    channels_last: Boolean = False
    scenario: Choice = "accuracy"
    metric: Text | None = None
    failure: Text | None = None
    kind: Text | None = None
    inputs: Text | None = None
    expected: Text | None = None
    env: Pairs = ()
    options: Pairs = ()
    runner_args: Arguments = ()
    # A pytest node id.
    test: Text | None = None
    # Python source, which only a plan or a case file can hold.
    script: Script | None = None
    measure: Choice | None = None
    max_autotune: Boolean = False
    compare_output: Boolean = False

    @classmethod
    def parse(cls, given: Mapping[str, Any]) -> "Case":
        """Returns a validated case from flags, a YAML file or a plan. A field that is None takes its default."""
        values = with_field_names(given)
        for field in fields(cls):
            if values.get(field.name) is None:
                values.pop(field.name, None)
        case = validated(cls, values, "")
        if "scenario" not in values and (case.measure or case.column):
            case = replace(case, scenario="performance")
        case._check_subject()
        case._check_figure()
        case._check_comparison()
        if case.failure:
            _compiled("failure", case.failure)
        if case.expected and not case.inputs:
            raise InputError("--expected needs the --inputs that those outputs belong to")
        return case

    def _check_subject(self) -> None:
        subjects = {"--run": self.run, "--model": self.model or self.check, "--test": self.test, "script": self.script}
        given = [flag for flag, value in subjects.items() if value]
        if len(given) > 1:
            raise InputError(f"give {given[0]} or {given[1]}, not both")
        if not (self.run or self.model or self.test or self.script):
            raise InputError("say what to check: --model NAME, --model FILE.py, --test NODE or --run CMD")

    def _check_comparison(self) -> None:
        if self.compare_output and not (self.run or self.script):
            raise InputError("--compare-output reads what --run or a script prints; other checks judge for themselves")
        if self.compare_output and self.scenario == "performance":
            raise InputError("--compare-output is for a wrong result, and cannot go with a measure of performance")

    def _check_figure(self) -> None:
        if self.scenario != "performance":
            if self.measure:
                raise InputError(f"--measure {self.measure} is of a performance run; drop --scenario {self.scenario}")
            if self.metric:
                raise InputError("--metric needs --scenario performance")
            return

        if self.backend == "aot_inductor" and self.measure in ("graph_breaks", "recompiles") and not self.metric:
            raise InputError(f"AOTInductor compiles one whole graph, once, so it gives no --measure {self.measure}")
        if (self.is_command or (self.check and self.measure)) and not self.metric:
            asked = f"--measure {self.measure}" if self.measure else "--scenario performance"
            subject = "--run" if self.run else "this kind of check"
            raise InputError(f"{asked} with {subject} needs --metric REGEX, whose group is the figure")
        if self.metric and not self.column and _compiled("metric", self.metric).groups != 1:
            raise InputError("--metric needs exactly one group, around the figure: 'latency: ([0-9.]+)'")

    @property
    def is_command(self) -> bool:
        """Whether the case is the user's own program, which has its own settings and is judged by its exit code."""
        return bool(self.run or self.test or self.script)

    @property
    def test_file(self) -> str | None:
        return self.test.partition("::")[0] if self.test else None

    @property
    def column(self) -> str | None:
        """The column of the runner's CSV that --metric names."""
        if self.uses_runner and self.metric and re.fullmatch(r"\w+", self.metric):
            return self.metric
        return None

    @property
    def is_file(self) -> bool:
        """Whether the model is a Python file with a build()."""
        return not self.check and (self.model or "").endswith(".py")

    @property
    def library(self) -> str | None:
        """The library of a model such as `timm:resnet18`."""
        prefix, colon, _ = (self.model or "").partition(":")
        if colon and prefix in LIBRARIES:
            return prefix
        return None

    @property
    def is_builtin(self) -> bool:
        """Whether the built-in check runs the model, which is so for a model file or a library's model."""
        return self.is_file or self.library is not None

    @property
    def uses_runner(self) -> bool:
        """Whether the model belongs to a suite, and so is run by PyTorch's benchmark runner."""
        return not (self.is_command or self.check or self.is_builtin)

    @property
    def thread_count(self) -> int | None:
        if self.threads == "single":
            return 1
        if self.threads and self.threads.isdecimal():
            return int(self.threads)
        return None

    @property
    def name(self) -> str:
        if self.run:
            return self.run
        if self.test:
            return self.test.rpartition("/")[2]
        if self.script:
            return "script"
        model = self.model or ""
        if self.is_file or self.check:
            return Path(model).stem
        return model

    def as_dict(self) -> dict[str, Any]:
        """Returns the fields that differ from the defaults, in the form that `parse` reads."""
        values = {}
        for field in fields(self):
            value = getattr(self, field.name)
            if value == field.default:
                continue
            if field.name in _PAIRS:
                value = dict(value)
            values[field.name] = value
        return values


def with_field_names(settings: Mapping[Any, Any]) -> dict[str, Any]:
    """Returns the settings with each key spelt as a field name, such as `batch_size` for `Batch-Size`."""
    return {str(key).strip().lower().replace("-", "_"): value for key, value in settings.items()}


def normalised(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Returns the settings validated and in their canonical spelling, with only the fields that were given."""
    case = Case.parse(settings)
    values = {}
    for name in with_field_names(settings):
        value = getattr(case, name)
        if value is not None:
            values[name] = _as_in_files(name, value)
    return values


def overridden(settings: dict[str, Any], flags: dict[str, Any]) -> dict[str, Any]:
    """Returns `settings` overridden by `flags`. `env`, `options` and `runner_args` are merged, not replaced."""
    merged = {**settings, **flags}
    if flags.get("measure"):
        merged["scenario"] = flags.get("scenario", "performance")
    for name in (*_PAIRS, "runner_args"):
        if merged.get(name) is not None:
            items = _items(settings, name) + _items(flags, name)
            merged[name] = _as_in_files(name, items)
    return merged


def _items(settings: dict[str, Any], name: str) -> tuple[Any, ...]:
    """Returns the validated items of one multi-valued field. `settings` need not be a complete case."""
    if not settings.get(name):
        return ()
    partial = validated(Case, {name: settings[name]}, "")
    return tuple(getattr(partial, name))


def _as_in_files(name: str, value: Any) -> Any:
    if name in _PAIRS:
        return dict(value)
    if isinstance(value, tuple):
        return list(value)
    return value


def _compiled(flag: str, pattern: str) -> re.Pattern[str]:
    try:
        return re.compile(pattern)
    except (re.error, OverflowError, RecursionError) as error:
        raise InputError(f"--{flag} {pattern!r} is not a regular expression: {error}") from error
