"""Which signatures can be those of one and the same bug."""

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
    """A signature without what one bug may vary: which signal ends it, and the wording of an exception's message."""
    if signature.startswith(_SIGNAL):
        return _SIGNAL
    if found := _EXCEPTION_AND_PLACE.match(f"{signature}: "):
        return found[0] + "".join(signature.partition(COMPILER_SAYS)[1:])
    return signature


def is_among(signature: str, kinds: Collection[str]) -> bool:
    """A compile error whose cause is not known, as in the journals of earlier releases, stands for any."""
    return kind_of(signature) in kinds or kind_of(signature.partition(COMPILER_SAYS)[0]) in kinds
