"""A report is data: it may choose a model and its settings, but never a command, file or variable."""

import re

from bisect_tool.errors import InputError
from bisect_tool.model.case import normalised
from bisect_tool.triage.plan import LONGEST_QUOTE
from bisect_tool.triage.rows import MODEL_NAME
from bisect_tool.triage.vocabulary import Settings

# The fields that a report may set, in the order in which a plan lists them.
WORDS = ("suite", "model", "mode", "dtype", "device", "threads", "shape", "wrapper", "backend", "scenario", "kind",
         "freezing", "batch_size", "channels_last")  # fmt: skip
# Enough of a refused value to recognise it by.
LONGEST_VALUE_SHOWN = 80
# The runner's flags that name no file and run no code: `--cosine`, `-n50`, `--timeout=9000`.
_HARMLESS = re.compile(
    r"--(no-skip|dashboard|ci|cosine|timing|explain|disable-cudagraphs|cold[-_]start[-_]latency|dynamic-shapes"
    r"|use-eval-mode|skip-fp64-check|deterministic|no-translation-validation)|(-n|--(timeout|repeat|iterations)=)\d+"
)


def as_data(settings: Settings, notes: list[str]) -> Settings:
    """The case without its variables and unknown runner flags, of which `notes` is told.

    Raises InputError for a case that makes no sense without what it may not set.
    """
    if forbidden := sorted(settings.keys() - {*WORDS, "env", "runner_args"}):
        raise InputError(f"only a plan in a file of your own can set {forbidden[0]}")
    safe = {name: settings[name] for name in WORDS if name in settings}
    _refuse_all_but_names(safe)

    if settings.get("env"):
        variables = ", ".join(settings["env"])[:LONGEST_QUOTE]
        notes.append(f"A report cannot set {variables}; use --env if it is needed.")
    if arguments := _harmless_arguments(list(settings.get("runner_args", ())), notes):
        safe["runner_args"] = arguments
    return normalised(safe)


def _refuse_all_but_names(settings: Settings) -> None:
    """The model must be a name and no path, and every other value one word."""
    model = str(settings.get("model", ""))
    if not MODEL_NAME.fullmatch(model) or model.endswith(".py") or ".." in model:
        raise InputError(f"{model[:LONGEST_VALUE_SHOWN]!r} is no name of a suite's model")
    names = [name for name in settings if name not in ("model", "suite")]
    if "suite" in settings:
        names.append("suite")
    for name in names:
        value = str(settings[name])
        if not re.fullmatch(r"\w+", value, re.ASCII):
            raise InputError(f"{value[:LONGEST_VALUE_SHOWN]!r} is no {name}")


def _harmless_arguments(arguments: list[str], notes: list[str]) -> list[str]:
    # `-n 50` and `--timeout 9000` become one word each, so that a number is kept or dropped with its flag.
    line = " ".join(arguments)
    line = re.sub(r"(?<!\S)-n (\d+)", r"-n\1", line)
    line = re.sub(r"(--\w+) (\d+)\b", r"\1=\2", line)

    kept = [word for word in line.split() if _HARMLESS.fullmatch(word)]
    dropped = [word for word in line.split() if not _HARMLESS.fullmatch(word)]
    if dropped:
        flags = " ".join(dropped)[:LONGEST_QUOTE]
        notes.append(f"A report cannot pass {flags} to the runner; use --runner-arg if it is needed.")
    return kept
