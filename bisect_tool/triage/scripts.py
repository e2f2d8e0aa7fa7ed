"""Python scripts in a report. They are parsed, and never run."""

import ast
import re
import warnings
from functools import lru_cache
from typing import NamedTuple

from bisect_tool.triage.claims import Claim, Place
from bisect_tool.triage.vocabulary import Settings, grouped

# The parser needs memory by the script's size, and no issue can hold a longer one.
_LONGEST_SCRIPT = 65_536
_IMPORT = re.compile(r"(?m)^(?:import|from) \w")
# "cuda", 'xpu:0', `.cuda()`
_ACCELERATOR = re.compile(r"""["'.](cuda|xpu|mps)["':(]""")
_CAN_FAIL = re.compile(r"assert|\braise\b|\bexit\(")


class Script(NamedTuple):
    source: str
    place: Place
    # The end that the text above it speaks of.
    side: str | None = None

    @property
    def said(self) -> Claim:
        code = re.sub(r"#.*", "", self.source)
        devices = grouped([("device", device) for device in _ACCELERATOR.findall(code)])
        settings: Settings = {"script": self.source, **devices}
        return Claim(settings, self.place)


def checks_itself(source: str) -> bool:
    return bool(_CAN_FAIL.search(source))


def is_script(source: str) -> bool:
    """Whether it is meant as a whole program: it imports something and goes on, and is no log or shell session."""
    if len(source) > _LONGEST_SCRIPT or not _IMPORT.search(source):
        return False
    if all(_IMPORT.match(line) for line in source.splitlines() if line.strip()):
        return False
    starts_as_one = _IMPORT.match(source.lstrip()) and "Traceback (" not in source
    return bool(starts_as_one) or parses(source)


@lru_cache(maxsize=16)
def parses(source: str) -> bool:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # such as of an invalid escape in a string
            ast.parse(source)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return False
    return True
