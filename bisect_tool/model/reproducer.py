"""A script that shows a regression with torch alone."""

from dataclasses import dataclass
from pathlib import Path

# The reproducer's files in a result's folder. The script loads its tensors from its own folder.
SCRIPT = "repro.py"
TENSORS = "repro.pt"
CODE_DIFF = "generated_code.diff"


@dataclass(frozen=True)
class Reproducer:
    """A script whose exact text was seen to fail where the case fails, and to pass on the commit's other side."""

    script: str
    # The operators that the script calls, in order, and the model's layers that the calls come from, if known.
    operators: tuple[str, ...]
    layers: tuple[str, ...]
    operators_in_model: int
    # False if time ran out before the shrinking was finished.
    minimal: bool
    # The file of real tensors that the script loads, among the run's logs. None if seeded random tensors show the bug.
    tensors: Path | None = None
    # The diff of the generated code, from the passing side to the failing side. Empty if the code is equal, and None if
    # either side's is missing.
    code_diff: str | None = None
    # The end of what the script printed where it failed.
    output: str = ""
