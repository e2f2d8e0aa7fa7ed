"""What makes two failures the same one: kind, exception and where it was raised, but nothing that varies."""

import math
import re
import shlex
import signal
from pathlib import PurePosixPath

from bisect_tool.model import Outcome
from bisect_tool.process import Finished

TIMEOUT = "timeout"
# Modules that models often import, and that no package of their own name provides.
_PROVIDERS = {
    "pkg_resources": "setuptools<82",
    "distutils": "setuptools",
    "cv2": "opencv-python-headless",
    "PIL": "pillow",
    "yaml": "pyyaml",
    "sklearn": "scikit-learn",
    "skimage": "scikit-image",
    "bs4": "beautifulsoup4",
    "dateutil": "python-dateutil",
}
_COLOUR = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
_FRAME = re.compile(r'^\s*File "(?P<file>[^"]+)", line \d+(?:, in (?P<function>.+))?$')
_EXCEPTION = re.compile(r"^(?P<type>[A-Za-z_][\w.]*)(?::\s*(?P<message>.*))?$")
_LOG_PREFIX = re.compile(r"^(\[rank\d+\]:\s?)?([EWI]\d{4} [\d:.]+ \d+ \S+\] (\[[\d/_]+\] )?)?")
_TROUBLE = re.compile(r"(?i)fail|error|mismatch|assert|abort|fatal|wrong|exception")
_CHATTER = re.compile(r"(?i)warn|^W\d{4} |^I\d{4} |\binfo\b|\bdebug\b|it/s|^\s")
_NUMBER = r"[-+]?(?:\d+\.?\d*(?:[eE][-+]?\d+)?|nan|inf)"
_RMSE = re.compile(
    rf"RMSE \(res-fp64\): (?P<error>{_NUMBER}),? \(ref-fp64\): (?P<eager_error>{_NUMBER})"
    rf"(?: and shape=torch.Size\(\[(?P<shape>[\d, ]*)\]\))?"
    rf"(?:.*multiplier: (?P<multiplier>{_NUMBER}),? tol: (?P<tolerance>{_NUMBER}))?"
)
_VARYING = [
    (re.compile(r"(?:/[\w.+@=-]+){2,}/?"), "PATH"),
    (re.compile(r"[-+]?\d+\.\d+(?:[eE][-+]?\d+)?"), "N"),  # first, or its digits would pass for a hash
    (re.compile(r"\btmp[\w]{6,}|\b0x[0-9a-fA-F]+|\b(?=\w*\d)(?:[0-9a-f]{7,}|[0-9a-z]{20,})(?:-[0-9a-f]{4,})*\b"), "N"),
    (re.compile(rf"(?<![A-Za-z]){_NUMBER}(?![A-Za-z])|\d+"), "N"),
    (re.compile(r"N(?:[\s,.]*N)+"), "N"),
    (re.compile(r"\s+"), " "),
]


def normalise(text: str) -> str:
    for pattern, replacement in _VARYING:
        text = pattern.sub(replacement, text[:1000])
    return text.strip()[:120]


def _lines(text: str) -> list[str]:
    return [_LOG_PREFIX.sub("", line) for line in re.split(r"[\r\n]+", _COLOUR.sub("", text))]


def last_exception(text: str) -> tuple[str, str, str, int] | None:
    """The last traceback's type, message and innermost frame, and the number of its last line."""
    found, frame, inside = None, "", False
    lines = _lines(text)
    for number, line in enumerate(lines):
        if line.startswith("Traceback (most recent call last)"):
            frame, inside = "", True
        elif inside and (place := _FRAME.match(line)):
            frame = f"{normalise(PurePosixPath(place['file']).name)}:{normalise(place['function'] or '')}"
        elif inside and line and not line[0].isspace() and (raised := _EXCEPTION.match(line)):
            message = raised["message"] or ""
            if message.endswith("raised:") and number + 1 < len(lines):  # Dynamo wraps the backend's exception
                message = lines[number + 1]
            found, inside = (raised["type"].rpartition(".")[2], message, frame, number), False
    return found


def exception_signature(text: str) -> str | None:
    raised = last_exception(text)
    if not raised:
        return None
    kind, message, frame, _ = raised
    return f"{kind}{f' in {frame}' if frame else ''}: {normalise(message)}".rstrip(": ")


def crash_signature(done: Finished) -> str:
    """For a process that did not succeed."""
    if done.code is None:
        return TIMEOUT
    number = -done.code if done.code < 0 else done.code - 128
    if number in (signal.SIGSEGV, signal.SIGABRT, signal.SIGKILL, signal.SIGBUS, signal.SIGILL, signal.SIGFPE):
        return f"killed by {signal.Signals(number).name}"
    for text in (done.stderr, done.stdout):
        raised = last_exception(text)
        # A traceback that was only logged is followed by the real reason.
        if raised and not any("fail_accuracy" in line for line in _lines(text)[raised[3] + 1 :]):
            return exception_signature(text) or ""
    said = [
        [line for line in _lines(text) if line and not _CHATTER.search(line)] for text in (done.stdout, done.stderr)
    ]
    reasons = [line for lines in said for line in lines if _TROUBLE.search(line)] or said[1]
    return f"exit {done.code}" + (f": {normalise(reasons[-1])}" if reasons else "")


def missing_package(text: str) -> str | None:
    raised = last_exception(text)
    name = re.match(r"No module named '([\w]+)'", raised[1]) if raised else None
    return name[1] if name and name[1] not in ("torch", "torchgen", "functorch") else None


def package_remedy(module: str, *, own_environment: bool) -> str:
    """`own_environment` is the user's, to which the tool adds nothing."""
    requirement = shlex.quote(_PROVIDERS.get(module, module))
    how = f"`pip install {requirement}` there" if own_environment else f"--with {requirement}"
    return f"the environment lacks {module}; add the package that provides it with {how}"


def accuracy_figures(text: str, tolerance: float) -> dict[str, float]:
    """From the last RMSE line. Before 2024-03 it gave no multiplier or tolerance, so the usual ones are assumed."""
    lines = list(_RMSE.finditer(text))
    if not lines:
        return {}
    line = lines[-1]
    size = math.prod(map(int, re.findall(r"\d+", line["shape"] or "")))
    figures = {"multiplier": 3.0 if size < 1000 else 2.0, "tolerance": tolerance}
    figures |= {name: float(value) for name, value in line.groupdict().items() if value and name != "shape"}
    threshold = figures["multiplier"] * figures["eager_error"] + figures["tolerance"] / 10
    if line["multiplier"] or figures["error"] > threshold:
        figures["threshold"] = threshold
    return {name: value for name, value in figures.items() if math.isfinite(value)}


def failure(done: Finished, *, figures: dict[str, float] | None = None, own_environment: bool = False) -> Outcome:
    missing = missing_package(done.stderr) if done.code is not None else None
    remedy = package_remedy(missing, own_environment=own_environment) if missing else None
    return Outcome("fail", crash_signature(done), figures=figures or {}, remedy=remedy, unloaded=bool(missing))
