"""A script that shows a regression with torch alone."""

from dataclasses import dataclass
from pathlib import Path

# Its files in a result's folder. The script looks for its tensors beside itself.
SCRIPT = "repro.py"
TENSORS = "repro.pt"
CODE_DIFF = "generated_code.diff"


@dataclass(frozen=True)
class Reproducer:
    """This very text was seen to fail where the case does, and to pass on the other side of the commit."""

    script: str
    # What it calls, in order, and the model's layers that those calls come from, where that is known.
    operators: tuple[str, ...]
    layers: tuple[str, ...]
    operators_in_model: int
    # False if time ran out before it could be shrunk no further.
    minimal: bool
    # The file of real tensors that it loads, among the run's logs. None if seeded random ones show the bug.
    tensors: Path | None = None
    # From the passing side's generated code to the failing side's. Empty if they are equal, and None if one is missing.
    code_diff: str | None = None
