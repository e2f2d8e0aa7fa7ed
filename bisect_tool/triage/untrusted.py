"""A report is data: it may choose a model and its settings, but never a command, file or variable."""

import re
from typing import NamedTuple

from bisect_tool.errors import InputError
from bisect_tool.model.case import normalised
from bisect_tool.triage.vocabulary import Settings, written

# The fields that a report may set, in the order in which a plan lists them. A script is only ever shown.
WORDS = ("suite", "model", "test", "mode", "dtype", "device", "threads", "shape", "wrapper", "backend", "scenario",
         "measure", "kind", "freezing", "batch_size", "channels_last", "max_autotune")  # fmt: skip
# Enough of a refused value to recognise it by.
LONGEST_VALUE_SHOWN = 80
# `hf_T5`, or with its owner, `openai/whisper-tiny`.
MODEL_NAME = re.compile(r"\w[\w.+-]{0,100}(/\w[\w.+-]{0,100})?", re.ASCII)
# `test/test_ops.py::TestCommon::test_out[float32]`. No part of its path starts with a dot or a dash.
_TEST_NODE = re.compile(r"(\w[\w.-]*/)*\w[\w.-]*\.py(::\w+)*(\[[\w.,:=+/ -]*\])?", re.ASCII)


class Data(NamedTuple):
    """A case without what a report may not set, and those variables and runner flags, if they may matter."""

    case: Settings
    variables: list[str]
    runner_flags: list[str]


def as_data(settings: Settings) -> Data:
    """Raises InputError for a case that makes no sense without what it may not set."""
    if forbidden := sorted(settings.keys() - {*WORDS, "script", "env", "runner_args"}):
        raise InputError(f"only a plan in a file of your own can set {forbidden[0]}")
    safe = {name: settings[name] for name in (*WORDS, "script") if name in settings}
    _refuse_all_but_names(safe)

    arguments = _joined_arguments(list(settings.get("runner_args", ())))
    harmless = [word for word in arguments if written("runner_flags.harmless").fullmatch(word)]
    if harmless:
        safe["runner_args"] = harmless
    flags = [word for word in arguments if word not in harmless and not written("runner_flags.idle").fullmatch(word)]
    variables = [name for name in settings.get("env", ()) if not written("variables.idle").fullmatch(name)]
    return Data(normalised(safe), variables, flags)


def _refuse_all_but_names(settings: Settings) -> None:
    """A model must be a name and no path, a test must lie below the folder it is run in, and the rest are words."""
    for name, value in settings.items():
        text = str(value)
        if name == "model":
            is_allowed = bool(MODEL_NAME.fullmatch(text)) and not text.endswith(".py") and ".." not in text
            what = "name of a suite's model"
        elif name == "test":
            is_allowed = bool(_TEST_NODE.fullmatch(text)) and ".." not in text
            what = "test in a repository, such as test/test_ops.py::TestCommon::test_out"
        else:
            is_allowed = name == "script" or bool(re.fullmatch(r"\w[\w-]*", text, re.ASCII))
            what = name
        if not is_allowed:
            raise InputError(f"{text[:LONGEST_VALUE_SHOWN]!r} is no {what}")


def _joined_arguments(arguments: list[str]) -> list[str]:
    """`-n 50` and `--timeout 9000` become one word each, so that a value is kept or dropped with its flag."""
    joined: list[str] = []
    for word in arguments:
        if word.startswith("-") or not joined:
            joined.append(word)
        elif joined[-1] == "-n":
            joined[-1] += word
        else:
            joined[-1] += f"={word}"
    return joined
