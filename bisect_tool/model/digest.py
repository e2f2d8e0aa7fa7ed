import hashlib
import json
from pathlib import PurePath

# In hexadecimal digits. 80 bits are plenty for one user's cache, and keep names short.
LENGTH = 20


def digest(*parts: object) -> str:
    """Returns a short, stable hash of the values. Journals and caches store it, so it must never change."""
    text = json.dumps(parts, sort_keys=True, default=_as_text)
    return hashlib.sha256(text.encode()).hexdigest()[:LENGTH]


def _as_text(value: object) -> str:
    # `str()` of any other object would contain its class and field names, so a rename would change the digest.
    if not isinstance(value, PurePath | bytes):
        raise TypeError(f"a {type(value).__name__} has no stored form")
    return str(value)
