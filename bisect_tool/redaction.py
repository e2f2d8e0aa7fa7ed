"""Keeping tokens and passwords out of everything that the tool stores, prints or posts.

Requests and cases hold their secrets as given, since the checks need them. `remember` is called where users' input
comes in, and `redacted` wherever something goes out: the journal, logs, results, the terminal and the bot's comment.
"""

import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import fields, is_dataclass, replace
from typing import Any, TypeVar
from urllib.parse import unquote

MASK = "<redacted>"
# A shorter secret would match ordinary words and numbers, so it is masked only beside its name or inside its URL.
SHORTEST_BARE_SECRET = 8

# The last word of a name says what it holds: HF_TOKEN and PGPASSWORD are secrets, but not MAX_TOKENS or HF_TOKEN_PATH.
_SECRET_NAME = re.compile(
    r"(?i)(?:token|secret|passw(?:or)?d|passphrase|apikey|credentials?|(?:^|[_-])(?:key|key_id|pat|auth|sig|signature))$"
)
# Values that are not secret even under such a name: a boolean, a file's path, or a shell reference to the real value.
_NO_SECRET = re.compile(r"(?is)|\d|true|false|yes|no|on|off|[$`].*|~?/[\w./-]*")
# `HF_TOKEN=abc`, `--token=abc` or `--token abc`, inside a command line.
_ASSIGNMENT = re.compile(r"""(?<![\w-])(?:(?P<name>[A-Z][A-Z0-9_]*)=|(?P<flag>--[\w-]+)[= ])(?=["']?([^\s"';&|]+))""")
# Hugging Face and GitHub tokens are recognised by their prefixes, wherever they appear.
_KNOWN_TOKEN = re.compile(r"\b(?:hf_[A-Za-z0-9]{34}|gh[pousr]_[A-Za-z0-9]{36}|github_pat_\w{82})\b")
_URL = re.compile(r"""\b[a-z][a-z0-9+]{1,15}://(?:<redacted>|[^\s"<>])+""")
# The credentials of a URL. Over HTTP a user name alone can be a token, unlike the `git` of ssh://git@host. Both the
# user name and the password may contain an @.
_USER = re.compile(r"(?:(?<=http://)|(?<=https://)|(?<=://)(?=[^/@]*:))([^/?#]*)@")
_PARAMETER = re.compile(r"(?<=[?&])(?P<name>[\w-]+)=(?P<value>[^&#']+)")

Value = TypeVar("Value")

# Maps each secret to its replacement, longest secret first. Other threads read this dict, so it is never mutated.
_masks: dict[str, str] = {}
# Maps the redacted form of each remembered URL to the original.
_urls: dict[str, str] = {}


def remember(*inputs: object) -> None:
    """Learns the secrets in the process's environment and in `inputs`, which are strings or nested containers."""
    global _masks
    found = dict(_masks)
    for part in _parts([*inputs, dict(os.environ)]):
        if isinstance(part, tuple):
            found |= _masks_for(part[0], "=", part[1])
            continue
        for given in _ASSIGNMENT.finditer(part):
            found |= _masks_for(given["name"] or given["flag"], given[0][-1], given[3])
        for url in _URL.findall(part):
            found |= _remember_url(url)
    _masks = dict(sorted(found.items(), key=lambda item: -len(item[0])))


def _parts(value: object) -> Iterator[str | tuple[str, str]]:
    """Yields each string in a nested value, and each pair of strings, which may be a variable's name and value."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, Mapping):
        yield from _parts(list(value.items()))
    elif is_dataclass(value):
        yield from _parts([getattr(value, field.name) for field in fields(value)])
    elif isinstance(value, list | tuple):
        words = [item for item in value if isinstance(item, str)]
        if len(words) == len(value) == 2:
            yield words[0], words[1]
        yield " ".join(words)  # a flag and its value may be two words of a command
        for item in value:
            yield from _parts(item)


def _masks_for(name: str, separator: str, value: str) -> dict[str, str]:
    if not _SECRET_NAME.search(name) or _NO_SECRET.fullmatch(value) or MASK in value:
        return {}
    # Output is redacted line by line, so each line of a multi-line secret needs a mask of its own.
    return {f"{name}{separator}{value}": f"{name}{separator}{MASK}", **_bare_masks(value, *value.splitlines())}


def _bare_masks(*secrets: str) -> dict[str, str]:
    return {secret: MASK for secret in secrets if len(secret) >= SHORTEST_BARE_SECRET and MASK not in secret}


def _remember_url(url: str) -> dict[str, str]:
    secrets = [found["value"] for found in _PARAMETER.finditer(url) if _SECRET_NAME.search(found["name"])]
    if user := _USER.search(url):
        secrets.append(user[1].partition(":")[2] or user[1])
    if not secrets or MASK in url:
        return {}
    # Remember the URL without its ref, since a package resolver replaces the `main` of git+https://host/name@main with
    # a commit.
    stem = re.sub(r"(?<=[^/])(/[^/@]+)(?:@[^/@]*|#.*)$", r"\1", url)
    _urls[_redacted_url(stem)] = stem
    return _bare_masks(*secrets, *map(unquote, secrets))


def _redacted_url(url: str) -> str:
    def parameter(found: re.Match[str]) -> str:
        return f"{found['name']}={MASK}" if _SECRET_NAME.search(found["name"]) else found[0]

    return _PARAMETER.sub(parameter, _USER.sub(f"{MASK}@", url))


def _redacted_text(text: str) -> str:
    if "://" in text:
        text = _URL.sub(lambda found: _redacted_url(found[0]), text)
    for secret, mask in _masks.items():
        text = text.replace(secret, mask)
    if "hf_" in text or "gh" in text or "github_pat_" in text:  # far quicker than the pattern, on a long log
        text = _KNOWN_TOKEN.sub(MASK, text)
    return text


def redacted(value: Value) -> Value:
    """Returns a copy of a string, or of nested dataclasses, mappings, lists and tuples, with every secret masked."""
    masked: Any = value
    if type(masked) is str:  # not an enum's member
        masked = _redacted_text(masked)
    elif type(masked) is tuple and len(masked) == 2 and _is_secret_variable(*masked):
        masked = (masked[0], MASK)
    elif type(masked) in (list, tuple):
        masked = type(masked)(map(redacted, masked))
    elif isinstance(value, tuple):
        masked = masked._make(map(redacted, masked))
    elif isinstance(value, Mapping):
        masked = dict(map(redacted, value.items()))
    elif is_dataclass(value) and not isinstance(value, type):
        masked = replace(value, **{part.name: redacted(getattr(value, part.name)) for part in fields(value)})
    return masked  # type: ignore[no-any-return]


def _is_secret_variable(name: object, value: object) -> bool:
    return isinstance(name, str) and isinstance(value, str) and f"{name}={value}" in _masks


def restored(text: str) -> str:
    """Returns the text with the secrets put back into each redacted URL whose original this process has seen."""
    for shown in sorted(_urls, key=len, reverse=True):
        text = text.replace(shown, _urls[shown])
    return text


def without_password(text: str) -> str:
    """Returns the text with its URLs safe to store. They still work if `.netrc` or a helper has the password."""
    return _URL.sub(lambda found: _redacted_url(found[0]).replace(f"{MASK}@", ""), text)
