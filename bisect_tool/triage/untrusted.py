"""A report is data: it may choose a model and its settings, but never a command, file or variable."""

import re

from bisect_tool.errors import InputError
from bisect_tool.model.case import normalised
from bisect_tool.triage.rows import MODEL_NAME
from bisect_tool.triage.vocabulary import Settings

WORDS = ("suite", "model", "mode", "dtype", "device", "threads", "shape", "wrapper", "backend", "scenario", "kind",
         "freezing", "batch_size", "channels_last")  # fmt: skip
_HARMLESS = re.compile(
    r"--(no-skip|dashboard|ci|cosine|timing|explain|disable-cudagraphs|cold[-_]start[-_]latency|dynamic-shapes"
    r"|use-eval-mode|skip-fp64-check|deterministic|no-translation-validation)|(-n|--(timeout|repeat|iterations)=)\d+"
)


def _runner_args(arguments: list[str], notes: list[str]) -> list[str]:
    joined = re.sub(r"(--\w+) (\d+)\b", r"\1=\2", re.sub(r"(?<!\S)-n (\d+)", r"-n\1", " ".join(arguments))).split()
    if dropped := [word for word in joined if not _HARMLESS.fullmatch(word)]:
        notes.append(f"A report cannot pass {' '.join(dropped)[:200]} to the runner; use --runner-arg if it is needed.")
    return [word for word in joined if _HARMLESS.fullmatch(word)]


def as_data(settings: Settings, notes: list[str]) -> Settings:
    """Raises InputError for a case that makes no sense without what it may not set."""
    if forbidden := sorted(settings.keys() - {*WORDS, "env", "runner_args"}):
        raise InputError(f"only a plan in a file of your own can set {forbidden[0]}")
    model = str(settings.get("model", ""))
    if not MODEL_NAME.fullmatch(model) or model.endswith(".py") or ".." in model:
        raise InputError(f"{model[:80]!r} is no name of a suite's model")
    safe = {name: settings[name] for name in WORDS if name in settings}
    if odd := [name for name in WORDS[2:] + WORDS[:1] if not re.fullmatch(r"\w+", str(safe.get(name, "x")), re.ASCII)]:
        raise InputError(f"{str(safe[odd[0]])[:80]!r} is no {odd[0]}")
    if settings.get("env"):
        notes.append(f"A report cannot set {', '.join(settings['env'])[:200]}; use --env if it is needed.")
    if arguments := _runner_args(list(settings.get("runner_args", ())), notes):
        safe["runner_args"] = arguments
    return normalised(safe)
