"""The arguments of the legacy script, inductor_single_run.sh.

They are positional, and have had several forms:

    SUITE MODEL [CHANNELS BS]
    SUITE MODEL DT CHANNELS SHAPE BS [MODE]
    THREAD MODE SCENARIO SUITE MODEL DT CHANNELS SHAPE WRAPPER BS [FREEZE] [BACKEND]

The settings' values differ enough to be told apart without knowing the form.
"""

import re

from bisect_tool.errors import InputError
from bisect_tool.model.case_fields import CHOICES, SYNONYMS
from bisect_tool.triage.vocabulary import SUITES, Settings, is_placeholder, section

# The last of the forms above. It has ten words or more, but a line with nine can be no other form.
_FEWEST_WORDS_IN_LONG_FORM = 9
_SUITE_POSITION_IN_LONG_FORM = 3
_FIRST_BACKEND_POSITION = 10

_THREAD_WORDS: dict[str, Settings] = {
    "single": {"threads": "single"},
    "multiple": {"threads": "multiple"},
    "all": {"threads": ("multiple", "single")},
}
# The script passes these to the runner, whatever its arguments.
_RUNNER_ARGS = ("--no-skip", "--dashboard", "--timeout=9000")


def _known_words() -> dict[str, Settings]:
    known: dict[str, Settings] = {
        "first": {},
        "last": {"channels_last": True},
        "on": {"freezing": True},
        "off": {"freezing": False},
    }
    for field, choices in CHOICES.items():
        for choice in choices:
            known[choice] = {field: choice}
    for field in ("dtype", "mode"):
        for synonym, choice in SYNONYMS[field].items():
            known[synonym] = {field: choice}
    return known


_KNOWN_WORDS = _known_words()


def is_legacy_word(argument: str) -> bool:
    """Whether it can be an argument other than the model."""
    word = argument.lower()
    is_named = word in _KNOWN_WORDS or word in _THREAD_WORDS or word in SUITES or word in section("backends")
    return is_named or word.isdecimal() or is_placeholder(argument.upper())


def legacy_settings(arguments: list[str]) -> Settings:
    suite_position = _suite_position(arguments)
    model_position = suite_position + 1
    if model_position >= len(arguments):
        raise InputError("the legacy line needs at least SUITE MODEL")

    settings: Settings = {"device": "cpu", "backend": "inductor"}
    settings |= _suite_and_model(arguments[suite_position], arguments[model_position])
    for position, argument in enumerate(arguments):
        if position not in (suite_position, model_position):
            settings |= _meaning(argument, position, suite_position)

    if settings["backend"] == "inductor_max_autotune":
        settings |= {"backend": "inductor", "max_autotune": True}
    # On one thread, the script ignores its BS.
    if settings.get("threads") == "single":
        settings["batch_size"] = 1
    settings["runner_args"] = list(_RUNNER_ARGS)
    if settings.get("mode", "inference") == "inference":
        settings["runner_args"].append("-n50")
    else:
        settings.pop("freezing", None)
    return settings


def _suite_position(arguments: list[str]) -> int:
    for position, argument in enumerate(arguments):
        if argument.lower() in SUITES:
            return position
    # The suite is a placeholder, or is misspelt.
    if len(arguments) >= _FEWEST_WORDS_IN_LONG_FORM:
        return _SUITE_POSITION_IN_LONG_FORM
    return 0


def _suite_and_model(suite: str, model: str) -> Settings:
    settings = {}
    if suite.lower() in SUITES:
        settings["suite"] = suite.lower()
    elif not is_placeholder(suite.upper()):
        raise InputError(f"the legacy line names no suite; {suite!r} is not one of {', '.join(SUITES)}")
    if not is_placeholder(model.upper()):
        settings["model"] = model
    return settings


def _meaning(argument: str, position: int, suite_position: int) -> Settings:
    word = argument.lower()
    if is_placeholder(argument.upper()):
        return {}
    if word in _THREAD_WORDS and position < suite_position:
        return _THREAD_WORDS[word]
    if word in _KNOWN_WORDS:
        return _KNOWN_WORDS[word]
    if re.fullmatch(r"[0-9]{1,9}", word):
        if int(word) == 0:  # the model's own batch size
            return {}
        return {"batch_size": int(word)}
    if position >= _FIRST_BACKEND_POSITION and re.fullmatch(r"\w+", word):
        return {"backend": word}
    raise InputError(f"the legacy line has {argument!r} where a setting such as float32 or static should be")
