"""Weighs each commit by whether it changes code that the failing case runs.

The weights only steer the search. They never convict or clear a commit.
"""

import re
from dataclasses import dataclass
from functools import cached_property

from bisect_tool.history.changes import COMPILER_INPUTS, IGNORED, OVERLAY, FileChange, PathKinds
from bisect_tool.history.edits import Edits
from bisect_tool.history.outline import DECORATORS
from bisect_tool.model import Line
from bisect_tool.model.trace import Trace

# Each weight is relative to a commit that changes code which ran. They are estimates, not fitted to real regressions.
RAN = 1.0
# The trace cannot judge the change: core native code, a function that the bad end lacks, or a file that was not read.
UNKNOWN = 0.5
# A kernel of an operator that the trace did not see. Operators call each other, so the kernel may still have run.
OTHER_OPERATOR = 0.2
# Code that did not run. The value assumes that a third of all commits change code that ran, and that nine causes in ten
# are among those commits.
IDLE = 0.05
COMMENTS = 0.01

_KERNELS = re.compile(r"aten/src/ATen/native/")
# Python files whose functions are named for operators.
_OPERATOR_FILES = re.compile(
    r"torch/(nn/functional|functional|_refs/.*|_decomp/decompositions|_meta_registrations)\.py"
)
# Words that are too common in the names of operators and kernels to tell them apart.
_COMMON_WORDS = {
    *("aten", "src", "ten", "native", "cpu", "cuda", "cpp", "kernel", "impl", "func", "torch", "meta", "op", "ops"),
    *("tensor", "const", "check", "get", "is", "to", "with", "default", "forward", "backward", "module", "fn", "out"),
}


def _words(text: str) -> set[str]:
    """Splits a name into lowercase words: `cuda/MaxPool2d.cu` gives cuda, max, pool and cu."""
    return {word.lower() for word in re.findall(r"[A-Z]{2,}(?![a-z])|[A-Za-z][a-z]+", text)}


@dataclass(frozen=True)
class TraceWeights:
    trace: Trace
    edits: Edits
    kinds: PathKinds

    def of_edges(self, line: Line) -> dict[int, float]:
        """Returns a weight in (0, 1] for each edge that the trace can judge. `edits` must belong to `line`."""
        changes_by_edge = {
            edge: [change for change in changes if self.kinds(change.path) != IGNORED]
            for edge, changes in enumerate(self.edits.changes, start=1)
        }
        worth_reading = [change for changes in changes_by_edge.values() for change in changes if self._is_read(change)]
        # If not all files can be read, the Python files come first, since the trace says more about them.
        self.edits.read(sorted(worth_reading, key=lambda change: change.path not in self.trace.functions))
        return {
            edge: max(map(self._of_change, changes))
            for edge, changes in changes_by_edge.items()
            if changes and not line.steps[edge - 1].repo
        }

    def _is_read(self, change: FileChange) -> bool:
        path = change.path
        if self.kinds(path) == OVERLAY:
            return path in self.trace.functions
        return path.endswith(COMPILER_INPUTS)

    def _of_change(self, change: FileChange) -> float:
        path = change.path
        if self.kinds(path) != OVERLAY:
            return self._of_compiled(change)
        if path not in self.edits.last_blobs:  # the bad end lacks the file, and its code may have moved
            return UNKNOWN
        if not path.endswith(".py"):
            return self._of_data(path)
        if path not in self.trace.functions:
            return IDLE
        names = self.edits.names(change)
        if names is None:
            return UNKNOWN
        return max((self._of_function(path, name) for name in names), default=COMMENTS)

    def _of_function(self, path: str, name: str) -> float:
        if self.trace.has_run(path, name.removesuffix(DECORATORS)):
            return RAN
        # Removing a registration or an override keeps code from running, so code that did not run may be the cause.
        if name.endswith(DECORATORS) or name not in self.edits.last_names(path):
            return UNKNOWN
        return IDLE

    def _of_data(self, path: str) -> float:
        if self.trace.opened is None:
            return UNKNOWN
        return RAN if path in self.trace.opened else IDLE

    def _of_compiled(self, change: FileChange) -> float:
        path = change.path
        if path in self.trace.functions:
            return RAN
        names = self.edits.names(change) if self._is_read(change) else None
        if names is None:
            return UNKNOWN
        if not names:
            return COMMENTS
        if not _KERNELS.match(path) or not self._operator_words:
            return UNKNOWN
        if self._operator_words & _words(" ".join([path, *names])):
            return RAN
        return OTHER_OPERATOR

    @cached_property
    def _operator_words(self) -> set[str]:
        names = list(self.trace.operators)
        for path, functions in self.trace.functions.items():
            if _OPERATOR_FILES.fullmatch(path):
                names += functions
        return _words(" ".join(names)) - _COMMON_WORDS
