"""The command lines that reports carry, read into a case's settings. They are never run."""

import re
import shlex

from bisect_tool.errors import InputError
from bisect_tool.triage.legacy_line import legacy_settings
from bisect_tool.triage.runner_line import runner_settings
from bisect_tool.triage.vocabulary import SUITES, Settings, section

LEGACY_SCRIPT = re.compile(r"inductor_single_(?:run|test)\.sh", re.IGNORECASE)
RUNNER_SCRIPT = re.compile(rf"({'|'.join(SUITES)})\.py", re.IGNORECASE)
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=.*", re.DOTALL)
# A Markdown link, `[text](url)`, or a redirection such as ` 2>&1`.
_NO_ARGUMENT = re.compile(r"\[[^\[\]]*\]\([^()]*\)|\s\d>&?\S*")
# `benchmarks\dynamo\torchbench.py`, whose backslashes are no escapes.
_WINDOWS_PATH = re.compile(r"(?<!\S)\S*\\\w+\.py\b")
# A word that starts with one of these ends a command's arguments.
_ARGUMENTS_END = (";", "&", "|", ">", "#")


def parse_repro(line: str) -> Settings:
    """The settings of a line that must stand for one case, as that of --repro does."""
    settings = read_repro(line)
    if isinstance(settings.get("threads"), tuple):
        raise InputError("the line's `all` runs two cases; write `single` or `multiple` in its place")
    return settings


def read_repro(line: str) -> Settings:
    """The settings that the line states. Placeholders state nothing."""
    words = _shell_words(line)
    position = _script_position(words)
    arguments = _first_commands_arguments(words[position:])
    if runner := RUNNER_SCRIPT.fullmatch(_file_name(words[position])):
        settings = runner_settings(runner[1].lower(), arguments)
    else:
        settings = legacy_settings(arguments)

    env = dict(word.split("=", 1) for word in words[:position] if _ASSIGNMENT.fullmatch(word))
    return with_variables(settings, env)


def with_variables(settings: Settings, variables: dict[str, str]) -> Settings:
    """A variable that stands for a setting becomes that, and the others become the case's `env`."""
    settings = dict(settings)
    env = dict(variables)
    for name, meaning in section("variables.settings").items():
        if env.get(name) in ("0", "1") and env.pop(name) == "1":
            settings |= meaning
    # The runner's flag overrides this variable.
    env.pop("TORCHINDUCTOR_FREEZING", None)
    if env.get("OMP_NUM_THREADS") == "1":
        settings.setdefault("threads", "1")
    if env:
        settings["env"] = env
    return settings


def _shell_words(line: str) -> list[str]:
    line = re.sub(r"\\\r?\n", " ", line)
    line = _WINDOWS_PATH.sub(lambda path: path[0].replace("\\", "/"), line)
    line = line.replace("\N{NO-BREAK SPACE}", " ").strip().strip("`")
    line = _NO_ARGUMENT.sub(" ", line)
    lexer = shlex.shlex(line, posix=True, punctuation_chars=";&|")
    lexer.whitespace_split = True
    lexer.commenters = ""  # a line may start with root's prompt, `#`
    try:
        return list(lexer)
    except ValueError as error:
        raise InputError(f"cannot read the repro line: {error}") from error


def _file_name(word: str) -> str:
    return word.rpartition("/")[2]


def _script_position(words: list[str]) -> int:
    """The index of the last word that names a known script."""
    for index in reversed(range(len(words))):
        name = _file_name(words[index])
        if LEGACY_SCRIPT.fullmatch(name) or RUNNER_SCRIPT.fullmatch(name):
            return index
    raise InputError("a repro line runs inductor_single_run.sh, or torchbench.py, huggingface.py or timm_models.py")


def _first_commands_arguments(words: list[str]) -> list[str]:
    for index, word in enumerate(words):
        if word.startswith(_ARGUMENTS_END):
            return words[1:index]
    return words[1:]
