"""Decides which failure signatures may come from the same bug."""

import re
from collections.abc import Collection
from functools import cache

_SIGNAL = "killed by "
# In a signature, this stands between Inductor's exception and the C++ compiler's own error.
COMPILER_SAYS = "; the compiler says: "
# `KeyError in graph.py:lower: `, and any exception that it wraps: `LoweringException: AssertionError: `
_EXCEPTION_AND_PLACE = re.compile(r".*? in \S+:\S+: (?:\w+(?:Error|Exception): )*")


@cache
def kind_of(signature: str) -> str:
    """Returns the signature without the parts that can vary for one bug: the signal, and the exception's message."""
    if signature.startswith(_SIGNAL):
        return _SIGNAL
    if found := _EXCEPTION_AND_PLACE.match(f"{signature}: "):
        return found[0] + "".join(signature.partition(COMPILER_SAYS)[1:])
    return signature


def is_among(signature: str, kinds: Collection[str]) -> bool:
    """Returns whether the signature's kind is in `kinds`.

    A C++ compile error in `kinds` that lacks the compiler's message, as in the journals of earlier releases, matches
    whatever the compiler says.
    """
    return kind_of(signature) in kinds or kind_of(signature.partition(COMPILER_SAYS)[0]) in kinds
