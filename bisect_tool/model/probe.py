"""The records of builds and checks. The field names are the keys in journals and in results' JSON."""

from dataclasses import dataclass, field
from typing import Literal

from bisect_tool.model.binaries import ORIGINS, Cost
from bisect_tool.model.purpose import Purpose

Verdict = Literal["pass", "fail", "skip"]
# How a check went wrong. Code branches on the symptom; the signature is only text for telling failures apart.
Symptom = Literal["wrong_result", "exception", "missing_module", "signal", "timeout", "other"]
# An error at most 10% above its threshold was near it before, so any commit could have tipped it over.
BORDERLINE = 1.1
# The key in `Observation.torch` that holds `Observation.versions`, as space-separated `NAME==VERSION` pins.
BESIDE_TORCH = "beside"


@dataclass(frozen=True)
class Outcome:
    """One check's verdict."""

    verdict: Verdict
    signature: str = ""
    # The metric that a performance search compares.
    figure: float | None = None
    figures: dict[str, float] = field(default_factory=dict)
    # What the user can do, if the problem may lie with the set-up rather than with the commit.
    remedy: str | None = None
    # The model did not load. That is a regression only if it loads at the good end.
    unloaded: bool = False
    symptom: Symptom | None = None
    # The failure happened in eager mode, before the compiler was involved.
    in_eager: bool = False
    # From a probe that asks PyTorch's compiler bisector: the `backend`, `subsystem` and `detail` that it found.
    location: dict[str, str | None] | None = None
    # The C++ compile time that this check saved by reusing cached kernels.
    spared_seconds: float = 0.0
    # The name of the output that is wrong, such as `logits` or `gradients/conv.weight`.
    output: str | None = None
    # The error as it was printed. The signature is made from it, with numbers, paths and hashes masked.
    message: str = ""

    @property
    def words(self) -> str:
        """The failure's text for the user. Journals of earlier releases have no `message`, only the signature."""
        return self.message or self.signature

    @property
    def margin(self) -> float | None:
        """The error as a multiple of its threshold; above 1 fails."""
        error = self.figures.get("error")
        threshold = self.figures.get("threshold")
        if error is None or not threshold:
            return None
        return error / threshold

    @property
    def borderline(self) -> bool:
        if self.verdict != "fail" or self.margin is None:
            return False
        return 1 <= self.margin <= BORDERLINE


@dataclass(frozen=True)
class Observation:
    """A finished probe."""

    # The key of the case: see engine/case_key.py.
    case: str
    revision: str
    commit: str
    native_key: str
    # The id of the binaries, and the name of their origin.
    base: str
    base_kind: str
    # "overlay" if Python files were laid over the binaries, and otherwise the same as `base_kind`.
    rung: str
    exact: bool
    outcome: Outcome
    # The stored form of `purpose`.
    aside: str = ""
    # The id of the searched range. A purpose may name an edge, whose number means nothing in another range.
    course: str = ""
    ran: bool = True
    seconds: float = 0.0
    setup_seconds: float = 0.0
    version: str | None = None
    # A digest of the other packages' versions.
    dependencies: str = ""
    # What torch reported about its build and the device.
    torch: dict[str, str] = field(default_factory=dict)
    log: str | None = None
    # The part of `setup_seconds` that went to one-time installs.
    install_seconds: float = 0.0
    # What the probe tested, if not just a commit of the project: a choice of packages, or an experiment.
    label: str = ""
    # A digest of each of the user's files that the check read, by its path.
    read: dict[str, str] = field(default_factory=dict)
    # The names of the user's patches that changed the tested sources.
    patched_with: list[str] = field(default_factory=list)

    @property
    def purpose(self) -> Purpose:
        return Purpose.from_stored(self.aside)

    @property
    def is_on_a_build(self) -> bool:
        return ORIGINS[self.base_kind].cost is Cost.BUILD

    @property
    def is_overlay(self) -> bool:
        return self.rung == "overlay"

    @property
    def versions(self) -> dict[str, str]:
        """The versions of the packages other than torch that can affect a verdict."""
        pins = [pin.partition("==") for pin in self.torch.get(BESIDE_TORCH, "").split()]
        return {name: version for name, _, version in pins}

    @property
    def hardware(self) -> dict[str, str]:
        """The machine as torch saw it, for a fingerprint."""
        return {name: value for name, value in self.torch.items() if name.startswith("torch_")}


@dataclass(frozen=True)
class BuildRecord:
    base: str
    commit: str
    ok: bool
    # 2 if the build was retried from a clean tree, and 0 if another run had built it meanwhile.
    attempts: int
    seconds: float
    log: str
    error: str = ""
    # The key of the case that needed the build.
    case: str = ""
    # The digest of the toolchain.
    settings: str = ""
