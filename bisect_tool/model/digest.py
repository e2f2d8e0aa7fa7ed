import hashlib
import json


def digest(*parts: object) -> str:
    """A short, stable name for some values. Journals and caches store it, so it must never change."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()[:20]
