"""Parses what an @-mention of the bot asks for."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from markdown_it import MarkdownIt

from bisect_tool.errors import InputError
from bisect_tool.request.request import PROJECT, by_repository
from bisect_tool.triage.untrusted import LONGEST_VALUE_SHOWN, WORDS, as_data
from bisect_tool.triage.vocabulary import Settings, find, meaning_of, models_in, setting_words, without, words

_MENTION = re.compile(r"(?i)(?<![\w/@`])@bisect-acc(?![\w/-])")
_CODE_SPAN = re.compile(r"`[^`]*`")
# A word, of which a part may be in quotes. An apostrophe inside a word opens none.
_WORD = re.compile(r"""(?:"[^"]*"|(?<![^\s=])'[^']*'|\S)+""")
_TYPOGRAPHY = str.maketrans({"—": "--", "–": "--", "“": '"', "”": '"', "‘": "'", "’": "'", "`": None})
# `v2.7.1`, `release/2.8`, `triton=3.5.0+git1a2b3c4`, or a URL on github.com.
_REF = re.compile(r"(\w[\w.-]*=)?(torch==|https://github\.com/)?\w[\w./+-]*", re.ASCII)
# Enough of a refused flag to recognise it by.
_LONGEST_FLAG_SHOWN = 60

# The flags that take no value.
_SWITCHES: dict[str, Settings] = {
    "freezing": {"freezing": True},
    "no_freezing": {"freezing": False},
    "channels_last": {"channels_last": True},
    "max_autotune": {"max_autotune": True},
}
# The flags that a comment can give. A case's `kind` is what a report said of it, and has no flag.
FLAGS = tuple(
    f"--{name.replace('_', '-')}"
    for name in dict.fromkeys(("good", "bad", *WORDS, *_SWITCHES, "without", "yes", "at", "revert"))
    if name != "kind"
)


class UsageError(InputError):
    """The mention cannot be parsed, so the bot replies with its usage text."""


@dataclass(frozen=True)
class Order:
    recheck: bool = False
    good: dict[str, str] = field(default_factory=dict)
    bad: dict[str, str] = field(default_factory=dict)
    settings: Settings = field(default_factory=dict)
    without: list[str] = field(default_factory=list)
    # For a recheck: the commit to check, and one to revert there.
    at: str | None = None
    revert: str | None = None
    # It confirms what was inferred from the report.
    yes: bool = False

    def after(self, earlier: "Order") -> "Order":
        """Returns this order merged over `earlier`, the order that the bot answered with a question."""
        settings = earlier.settings
        if self.settings.keys() & {"model", "test"}:
            settings = {name: value for name, value in settings.items() if name not in ("model", "test")}
        # A "yes" repeats the request that it confirms.
        asked = earlier if self.yes and not self.recheck else self
        return Order(
            asked.recheck,
            earlier.good | self.good,
            earlier.bad | self.bad,
            settings | self.settings,
            earlier.without + self.without,
            asked.at,
            asked.revert,
            self.yes,
        )


def addressed_words(body: str) -> str | None:
    """Returns the words addressed to the bot, or None if the post only refers to the bot, as in a quote or code."""
    for token in MarkdownIt().parse(body):
        # The text of a quotation or a list lies deeper than level 1, and a block of code is not inline.
        if token.type != "inline" or token.level != 1:
            continue
        # Flags may go on in the lines below.
        for line in re.sub(r"\\?\n\s*(?=`?--)", " ", token.content).splitlines():
            mention = _MENTION.search(_CODE_SPAN.sub(lambda span: "`" * len(span[0]), line))
            if not mention:
                continue
            before = re.split(r"[.!?]\s", line[: mention.start()])[-1]
            after = line[mention.end() :]
            if not words(before) or _is_a_call(before, after):
                return f"{before} {after}"
    return None


def _is_a_call(before: str, after: str) -> bool:
    """Returns whether the mention addresses the bot: a greeting or a request precedes it, or flags follow it."""
    is_polite = not words(without(before, "mentions.requests", "mentions.courtesies"))
    return (is_polite and not find("mentions.thanks", before)) or after.translate(_TYPOGRAPHY).lstrip(" ,:").startswith(
        "--"
    )


def parse_order(arguments: str) -> Order:
    """Parses refs and case settings only: nothing that names a command, file, repository, index or variable."""
    prose = []
    values: dict[str, list[str]] = {"good": [], "bad": [], "without": [], "at": [], "revert": []}
    settings: Settings = {}
    every = _WORD.findall(arguments.translate(_TYPOGRAPHY))
    confirming = [word for word in every if meaning_of("mentions.confirmations", word)]
    remaining = (word for word in every if word not in confirming)
    for word in remaining:
        if not re.match(r"--?[A-Za-z]", word):
            prose.append(word)
            continue
        name, value = _flag(word, remaining)
        if name in values:
            values[name].append(value)
        else:
            settings |= _SWITCHES.get(name, {name: value})

    for ref in values["good"] + values["bad"] + values["at"] + values["revert"]:
        if not _REF.fullmatch(ref):
            raise InputError(f"{ref[:LONGEST_VALUE_SHOWN]!r} is no hash, tag, branch, version or date")
    recheck = _asks_for_recheck(" ".join(prose), has_flags=bool(settings or confirming or any(values.values())))
    good = by_repository("--good", values["good"])
    bad = by_repository("--bad", values["bad"])
    at, revert = (by_repository(f"--{name}", values[name]).get(PROJECT) for name in ("at", "revert"))
    if (values["at"] or values["revert"]) and not recheck:
        raise UsageError("--at and --revert go with recheck")
    return Order(recheck, good, bad, _checked(settings), values["without"], at, revert, yes=bool(confirming))


def _flag(word: str, remaining: Iterator[str]) -> tuple[str, str]:
    """Returns the flag's name (`batch_size` for `--batch-size`) and its value, without quotes or end punctuation."""
    flag, equals, value = word.rstrip(".,;!?").partition("=")
    flag = flag.lower().replace("_", "-")
    if flag not in FLAGS:
        raise UsageError(f"a comment cannot give {flag[:_LONGEST_FLAG_SHOWN]}")
    name = flag.removeprefix("--").replace("-", "_")
    if name in _SWITCHES and equals:
        raise UsageError(f"{flag} takes no value")
    if name not in _SWITCHES and not equals:
        value = next(remaining, "").rstrip(".,;!?")
        if not value or (value.startswith("--") and name != "without"):
            raise UsageError(f"{flag} needs a value")
    return name, re.sub("[\"']", "", value)


def _asks_for_recheck(prose: str, *, has_flags: bool) -> bool:
    """Returns whether the prose asks for a recheck.

    Raises `UsageError` if the prose is no clear request, or says something that a search would ignore. A search can
    take a day, so the bot does not guess.
    """
    rest = words(without(prose, "mentions.recheck", "mentions.requests", "mentions.courtesies", "mentions.thanks"))
    is_request = bool(find("mentions.requests", prose) or find("mentions.recheck", prose))
    says_more = re.search(r"\d", rest) or setting_words(rest) or models_in(prose) or find("mentions.refusals", prose)
    only_thanks = find("mentions.thanks", prose) and not (is_request or has_flags or "please" in words(prose))
    if says_more or meaning_of("mentions.help", prose) or (rest and not is_request) or only_thanks:
        raise UsageError(f"cannot make out a request in {prose.strip(' ,:*')[:LONGEST_VALUE_SHOWN]!r}")
    return bool(find("mentions.recheck", prose))


def _checked(settings: Settings) -> Settings:
    """Validates a comment's settings like a report's. That needs a whole case, so a placeholder model is added."""
    subject = {} if "test" in settings else {"model": "any"}
    case = as_data(subject | settings).case
    return {name: case[name] for name in settings if name in case}
