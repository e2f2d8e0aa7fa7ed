"""Which signatures can be those of one and the same bug."""

import re
from functools import cache

_SIGNAL = "killed by "
# `KeyError in graph.py:lower: `, and any exception that it wraps: `LoweringException: AssertionError: `
_EXCEPTION_AND_PLACE = re.compile(r".*? in \S+:\S+: (?:\w+(?:Error|Exception): )*")


@cache
def kind_of(signature: str) -> str:
    """A signature without what one bug may vary: which signal ends it, and the wording of an exception's message."""
    if signature.startswith(_SIGNAL):
        return _SIGNAL
    if found := _EXCEPTION_AND_PLACE.match(f"{signature}: "):
        return found[0]
    return signature
