"""The command lines that reports carry, read into a case's settings. They are never run."""

import argparse
import re
import shlex
from typing import Any, NoReturn

from bisect_tool.errors import InputError
from bisect_tool.model.case import CHOICES, SYNONYMS

SUITES = ("torchbench", "huggingface", "timm_models")
LEGACY_SCRIPT = re.compile(r"inductor_single_(?:run|test)\.sh", re.IGNORECASE)
RUNNER_SCRIPT = re.compile(rf"({'|'.join(SUITES)})\.py", re.IGNORECASE)
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=.*", re.DOTALL)
_PLACEHOLDER = re.compile(
    r"[$<{\[].*|SUITE|MODEL(_NAME)?|DT|DTYPE|PRECISION|THREADS?|MODE|SCENARIO|CHANNELS|SHAPE|WRAPPER|BS|BACKEND|FREEZE"
)
# The positional forms of the legacy script, whose words differ enough to be told apart by value.
_LEGACY_WORDS: dict[str, dict[str, Any]] = {
    **{word: {field: word} for field, words in CHOICES.items() for word in words},
    **{word: {field: meaning} for field in ("dtype", "mode") for word, meaning in SYNONYMS[field].items()},
    "first": {},
    "last": {"channels_last": True},
    "on": {"freezing": True},
    "off": {"freezing": False},
}
# Settings that the tool makes itself, or that only say where a CI job writes and which models it takes.
_DROPPED = {"--output": 1, "--output-directory": 1, "--total-partitions": 1, "--partition-id": 1, "--filter": 1,
            "-k": 1, "--exclude": 1, "-x": 1, "--exclude-exact": 1, "--disable-output": 0}  # fmt: skip


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"cannot read the runner's line: {message}")


def _words(line: str) -> list[str]:
    line = re.sub(r"\\\r?\n", " ", line).replace("\u00a0", " ").strip().strip("`")
    lexer = shlex.shlex(re.sub(r"\[[^\]]*\]\([^)]*\)|\s\d>&?\S*", " ", line), posix=True, punctuation_chars=";&|")
    lexer.whitespace_split, lexer.commenters = True, ""
    try:
        return list(lexer)
    except ValueError as error:
        raise InputError(f"cannot read the repro line: {error}") from error


def is_placeholder(word: str) -> bool:
    return bool(_PLACEHOLDER.fullmatch(word))


def read_repro(line: str) -> dict[str, Any]:
    """The settings that the line states. Placeholders state nothing."""
    words = _words(line)
    names = [word.rpartition("/")[2] for word in words]
    scripts = [i for i, name in enumerate(names) if LEGACY_SCRIPT.fullmatch(name) or RUNNER_SCRIPT.fullmatch(name)]
    if not scripts:
        raise InputError("a repro line runs inductor_single_run.sh, or torchbench.py, huggingface.py or timm_models.py")
    start = scripts[-1]
    end = next((i for i in range(start, len(words)) if words[i][:1] in ";&|>#" and words[i]), len(words))
    runner = RUNNER_SCRIPT.fullmatch(names[start])
    settings = _runner(runner[1].lower(), words[start + 1 : end]) if runner else _legacy(words[start + 1 : end])
    env = dict(word.split("=", 1) for word in words[:start] if _ASSIGNMENT.fullmatch(word))
    if env.pop("TORCHINDUCTOR_CPP_WRAPPER", "0") == "1":
        settings["wrapper"] = "cpp"
    # The runner's flag overrides this variable.
    env.pop("TORCHINDUCTOR_FREEZING", None)
    if env.get("OMP_NUM_THREADS") == "1":
        settings.setdefault("threads", "1")
    return {**settings, "env": env} if env else settings


def parse_repro(line: str) -> dict[str, Any]:
    settings = read_repro(line)
    if settings.pop("all_threads", False):
        raise InputError("the line's `all` runs two cases; write `single` or `multiple` in its place")
    return settings


def _legacy(words: list[str]) -> dict[str, Any]:
    settings: dict[str, Any] = {"device": "cpu", "backend": "inductor"}
    lowered = [word.lower() for word in words]
    at = next((i for i, word in enumerate(lowered) if word in SUITES), 3 if len(words) >= 9 else 0)
    if len(words) < at + 2:
        raise InputError("the legacy line needs at least SUITE MODEL")
    if lowered[at] not in SUITES and not is_placeholder(words[at].upper()):
        raise InputError(f"the legacy line names no suite; {words[at]!r} is not one of {', '.join(SUITES)}")
    settings |= {"suite": lowered[at]} if lowered[at] in SUITES else {}
    settings |= {} if is_placeholder(words[at + 1].upper()) else {"model": words[at + 1]}
    for index, word in enumerate(lowered):
        if index in (at, at + 1) or is_placeholder(words[index].upper() if word not in _LEGACY_WORDS else word):
            continue
        if word in ("single", "multiple", "all") and index < at:
            settings |= {"all_threads": True} if word == "all" else {"threads": word}
        elif word in _LEGACY_WORDS:
            settings |= _LEGACY_WORDS[word]
        elif word.isdecimal():
            settings |= {"batch_size": int(word)} if int(word) else {}
        elif index >= 10 and re.fullmatch(r"\w+", word):
            settings["backend"] = word
        else:
            raise InputError(
                f"the legacy line has {words[index]!r} where a setting such as float32 or static should be"
            )
    if settings.get("threads") == "single":
        settings["batch_size"] = 1
    inference = settings.get("mode", "inference") == "inference"
    if not inference:
        settings.pop("freezing", None)
    return {**settings, "runner_args": ["--no-skip", "--dashboard", "--timeout=9000", *["-n50"] * inference]}


def _runner(suite: str, words: list[str]) -> dict[str, Any]:
    parser = _Parser(allow_abbrev=False, add_help=False)
    for field in ("scenario", "mode", "dtype"):
        for word in CHOICES[field][:4]:
            parser.add_argument(f"--{word}", dest=field, action="store_const", const=word)
    for flag, field, value in (
        ("--inductor", "backend", "inductor"),
        ("--export-aot-inductor", "backend", "aot_inductor"),
        ("--dynamic-shapes", "shape", "dynamic"),
        ("--dynamic-batch-only", "shape", "dynamic"),
        ("--cpp-wrapper", "wrapper", "cpp"),
        ("--channels-last", "channels_last", True),
        ("--freezing", "freezing", True),
    ):
        parser.add_argument(flag, dest=field, action="store_const", const=value)
    parser.add_argument("--only", dest="model")
    parser.add_argument("--devices", "--device", "-d", dest="device")
    parser.add_argument("--threads", "-t")
    parser.add_argument("--batch-size", "--batch_size", dest="batch_size")
    for flag in ("--backend", "--amp-dtype"):
        parser.add_argument(flag)
    for flag, arity in _DROPPED.items():
        parser.add_argument(flag, dest="dropped", action="store" if arity else "store_true")
    lowered = [re.sub(r"^--[\w-]+|^-[A-Z]", lambda flag: flag[0].lower(), word) for word in words]
    parsed, rest = parser.parse_known_args(lowered)
    stated = {name: value for name, value in vars(parsed).items() if value is not None and name != "dropped"}
    settings = {name: value for name, value in stated.items() if not is_placeholder(str(value))}
    settings |= {name: settings[name].lower() for name in ("device", "backend", "amp_dtype") if name in settings}
    if (precision := settings.pop("amp_dtype", None)) and settings.get("dtype") == "amp":
        settings["dtype"] = "amp_bf16" if precision == "bfloat16" else "amp_fp16"
    if "--dynamic-shapes" in lowered and "--dynamic-batch-only" not in lowered:
        rest.append("--dynamic-shapes")
    return {"suite": suite, "freezing": False, **settings, **({"runner_args": rest} if rest else {})}
