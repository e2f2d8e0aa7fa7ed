"""URLs as they may be shown and stored."""

import re


def without_password(url: str) -> str:
    return re.sub(r"//[^/@\n]*@", "//", url)
