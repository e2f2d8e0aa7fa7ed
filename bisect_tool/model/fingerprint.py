"""A failure's fingerprint: its signature together with the numbers that the signature drops.

All wrong results share one signature, but each bug has an error of its own size. So the numbers tell a bug that has
lasted from a new one that looks like it.
"""

import math
import re
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from bisect_tool.model.probe import Outcome

# An error may drift by this share of itself, as when a later commit changes a fusion, and still be the same bug's.
DRIFT = 0.005
# Two runs of one probe repeat each other if their numbers are within this share.
REPEATED = 1e-4

# These give the chance that two different bugs have one fingerprint.
# Each significant digit of the error multiplies the chance by this. Errors are not spread evenly, so it is above 0.1.
CHANCE_PER_DIGIT = 0.3
# More digits prove no more, since two bugs can give the very same output: all zeros, say.
LEAST_CHANCE = 0.01
# The chance is at least the drift between the two errors, times this.
CHANCE_PER_DRIFT = 15
# The relative errors of all bugs that halve the output, zero or double it, or flip its sign. So many bugs share them
# that an error within this share of one is taken for it, however many digits it has.
COMMON_ERRORS = (0.5, 1.0, 2.0)
NEAR_A_COMMON_ERROR = 0.05
# The chance for two crashes with the same exception, place and message.
CHANCE_FOR_A_CRASH = 0.02

# Python and torch.compile raise these where code is broken. A check's own comparison raises others, such as
# AssertionError or RuntimeError, and those read the same whatever the bug.
_CRASH = re.compile(
    r"(?:\w+: )?(?:(?:Import|ModuleNotFound|Attribute|Key|Index|Name|UnboundLocal|Type|NotImplemented|Recursion"
    r"|Inductor|CppCompile|Compilation|InternalTorchDynamo|TorchRuntime)Error|BackendCompilerFailed|Unsupported"
    r"|LoweringException) in \S+: "
)
# `0.41873` or `1.5e-05`, but no part of `python3.11` or `2.13.0`
_DECIMAL = re.compile(r"(?<![\w./])\d+\.\d+(?:[eE][-+]?\d+)?(?!\.?\w)")
_MOST_DIGITS = 5
_TELLING_DIGITS = 4


class Fingerprint(NamedTuple):
    signature: str
    numbers: tuple[float, ...] = ()
    # Whether the only number is the measured error. A number in a message may just as well be a constant.
    is_error: bool = False
    # The check's limit on the error. The check itself takes a smaller difference for rounding.
    limit: float = 0.0

    @classmethod
    def of(cls, outcome: Outcome) -> "Fingerprint":
        if error := outcome.figures.get("error"):
            return cls(outcome.signature, (error,), is_error=True, limit=outcome.figures.get("threshold", 0.0))
        return cls(outcome.signature, tuple(map(float, _DECIMAL.findall(outcome.message))))

    def repeats(self, other: "Fingerprint") -> bool:
        return self.signature == other.signature and self._is_within(other, REPEATED)

    def differs_from(self, other: "Fingerprint") -> bool:
        """Whether the numbers show that the two failures are not one. A message may be reworded, so words do not."""
        if self.signature != other.signature and not (self.is_error and other.is_error):
            return False
        return not self._is_within(other, DRIFT, self.limit)

    def chance_of_coincidence(self, other: "Fingerprint") -> float:
        """Returns the chance that a different bug would look as much like this failure as `other` does."""
        if self.differs_from(other):
            return 1.0
        if not self.is_error or not other.is_error:
            return CHANCE_FOR_A_CRASH if self.signature == other.signature and _CRASH.match(self.signature) else 1.0
        [mine], [theirs] = self.numbers, other.numbers
        by_digits = CHANCE_PER_DIGIT ** min(_telling_digits(mine), _telling_digits(theirs))
        return min(1.0, max(LEAST_CHANCE, by_digits, CHANCE_PER_DRIFT * abs(theirs / mine - 1)))

    def _is_within(self, other: "Fingerprint", share: float, limit: float = 0.0) -> bool:
        if len(self.numbers) != len(other.numbers):
            return False
        pairs = zip(self.numbers, other.numbers, strict=True)
        return all(math.isclose(mine, theirs, rel_tol=share, abs_tol=limit) for mine, theirs in pairs)


def have_one_error(failures: Iterable[Outcome]) -> bool:
    """Whether the failures' errors differ by drift at most, and one with several digits has repeated exactly."""
    errors = Counter(outcome.figures.get("error", 0.0) for outcome in failures)
    if not errors or not math.isclose(min(errors), max(errors), rel_tol=DRIFT):
        return False
    return any(count > 1 and _significant_digits(error) >= _TELLING_DIGITS for error, count in errors.items())


def _telling_digits(error: float) -> int:
    """Digits that a round error has gained by drift tell nothing, since an earlier drift gives them to both bugs."""
    is_round = math.isclose(float(f"{error:.1g}"), error, rel_tol=DRIFT)
    is_common = any(math.isclose(common, error, rel_tol=NEAR_A_COMMON_ERROR) for common in COMMON_ERRORS)
    return 1 if is_round or is_common else _significant_digits(error)


def _significant_digits(number: float) -> int:
    """Counts 0.50000 as one digit, and float32's 0.10000000149 too."""
    for digits in range(1, _MOST_DIGITS):
        if math.isclose(float(f"{number:.{digits}g}"), number, rel_tol=10**-_MOST_DIGITS):
            return digits
    return _MOST_DIGITS
