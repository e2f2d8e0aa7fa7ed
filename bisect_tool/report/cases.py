"""Describes cases for display, so that two different cases never read the same."""

from collections import Counter
from collections.abc import Sequence

from bisect_tool.model import Case
from bisect_tool.report.local_paths import without_folders
from bisect_tool.report.words import joined, setting_words

# These fields are not listed: the case's name shows them, and `kind` only repeats what a regression report said.
_IN_THE_NAME = ("model", "run", "test", "script", "kind")
# These fields are shown for every model, even when they have their default values.
_BARE = ("device", "mode", "dtype")
_PHRASES = {
    "shape": "{} shapes",
    "wrapper": "{} wrapper",
    "scenario": "{}",
    "measure": "{}",
    "env": "{}",
    "runner_args": "{}",
}


def case_words(case: Case) -> str:
    settings = case.as_dict()
    parts = [case.test or case.name, settings.pop("suite", None)]
    for name in _BARE:
        is_stated = settings.pop(name, None) is not None
        if is_stated or not case.is_command:
            parts.append(getattr(case, name))
    parts += [_setting(name, value) for name, value in settings.items() if name not in _IN_THE_NAME]
    return joined(", ", *parts)


def _setting(name: str, value: object) -> str:
    if value is True:
        return name.replace("_", "-")
    phrase = _PHRASES.get(name, name.replace("_", " ") + " {}")
    return phrase.format(setting_words(value))


def case_rows(cases: Sequence[Case]) -> dict[Case, str]:
    """Returns each case's description. Cases that read the same, such as two scripts, get their folders' numbers."""
    words = {case: case_words(case) for case in cases}
    uses = Counter(map(without_folders, words.values()))
    rows: dict[Case, str] = {}
    for number, case in enumerate(cases, start=1):
        is_ambiguous = uses[without_folders(words[case])] > 1
        rows.setdefault(case, f"{words[case]} (case {number})" if is_ambiguous else words[case])
    return rows
