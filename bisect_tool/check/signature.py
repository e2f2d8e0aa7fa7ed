"""What makes two failures the same one: kind, exception and where it was raised, but nothing that varies."""

import re
import shlex
import signal
from pathlib import PurePosixPath
from typing import NamedTuple

from bisect_tool.model import Outcome
from bisect_tool.model.probe import Symptom
from bisect_tool.process import Finished

TIMEOUT = "timeout"
# A signature is shown on one line. Stored signatures are compared with new ones, so neither length may change.
_LONGEST_MESSAGE = 120
# A message can hold a whole tensor or graph, so the patterns only read its start.
_LONGEST_RAW_MESSAGE = 1000
# A shell exits with this plus the number of the signal that ended its command.
_SHELL_SIGNAL_OFFSET = 128
_CRASH_SIGNALS = (signal.SIGSEGV, signal.SIGABRT, signal.SIGKILL, signal.SIGBUS, signal.SIGILL, signal.SIGFPE)
# These come with the commit under test, so installing a package is no remedy.
_TORCH_MODULES = ("torch", "torchgen", "functorch")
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
# `  File "/a/graph.py", line 12, in lower`
_FRAME = re.compile(r'^\s*File "(?P<file>[^"]+)", line \d+(?:, in (?P<function>.+))?$')
# `torch._dynamo.exc.Unsupported: call_function`, or a bare `AssertionError`
_EXCEPTION = re.compile(r"^(?P<type>[A-Za-z_][\w.]*)(?::\s*(?P<message>.*))?$")
# `[rank0]: E1112 08:15:30.123 4242 torch/_dynamo/utils.py:1] [0/0] `, which torch's logging puts before each line
_LOG_PREFIX = re.compile(r"^(\[rank\d+\]:\s?)?([EWI]\d{4} [\d:.]+ \d+ \S+\] (\[[\d/_]+\] )?)?")
_TROUBLE = re.compile(r"(?i)fail|error|mismatch|assert|abort|fatal|wrong|exception")
# Warnings, log lines below the error level, progress bars and indented lines
_NOISE = re.compile(r"(?i)warn|^W\d{4} |^I\d{4} |\binfo\b|\bdebug\b|it/s|^\s")

NUMBER = r"[-+]?(?:\d+\.?\d*(?:[eE][-+]?\d+)?|nan|inf)"
# What differs from one run to the next, each with its replacement, in the order of application.
_VARYING = [
    # `/tmp/torchinductor/ab/kernel.cpp`
    (re.compile(r"(?:/[\w.+@=-]+){2,}/?"), "PATH"),
    # `-1.25e-07`. It comes before hashes, or its digits would pass for one.
    (re.compile(r"[-+]?\d+\.\d+(?:[eE][-+]?\d+)?"), "N"),
    # `tmpk3j2h1g0`, `0x7f3a`, a hash or a UUID
    (re.compile(r"\btmp[\w]{6,}|\b0x[0-9a-fA-F]+|\b(?=\w*\d)(?:[0-9a-f]{7,}|[0-9a-z]{20,})(?:-[0-9a-f]{4,})*\b"), "N"),
    # Any other number: `nan`, or the 12 of `buf12`
    (re.compile(rf"(?<![A-Za-z]){NUMBER}(?![A-Za-z])|\d+"), "N"),
    # `N, N, N`, since shapes differ in length
    (re.compile(r"N(?:[\s,.]*N)+"), "N"),
    (re.compile(r"\s+"), " "),
]


class Cause(NamedTuple):
    """Why a process failed: as text that tells failures apart, and as a value to decide on."""

    signature: str
    symptom: Symptom


class Raised(NamedTuple):
    """An exception, as its traceback shows it."""

    type: str
    message: str
    innermost_frame: str
    # Where the traceback ends among the lines of the output.
    last_line: int


def normalise(text: str) -> str:
    for pattern, replacement in _VARYING:
        text = pattern.sub(replacement, text[:_LONGEST_RAW_MESSAGE])
    return text.strip()[:_LONGEST_MESSAGE]


def _lines(text: str) -> list[str]:
    plain = _COLOUR.sub("", text)
    return [_LOG_PREFIX.sub("", line) for line in re.split(r"[\r\n]+", plain)]


def last_exception(text: str) -> Raised | None:
    lines = _lines(text)
    found = None
    frame = ""
    in_traceback = False
    for number, line in enumerate(lines):
        if line.startswith("Traceback (most recent call last)"):
            frame = ""
            in_traceback = True
        elif not in_traceback:
            continue
        elif place := _FRAME.match(line):
            file = normalise(PurePosixPath(place["file"]).name)
            function = normalise(place["function"] or "")
            frame = f"{file}:{function}"
        elif exception := _EXCEPTION.match(line):
            message = exception["message"] or ""
            # Dynamo wraps the backend's exception, and gives it on the next line.
            if message.endswith("raised:") and number + 1 < len(lines):
                message = lines[number + 1]
            type_name = exception["type"].rpartition(".")[2]
            found = Raised(type_name, message, frame, number)
            in_traceback = False
    return found


def _cause_of(raised: Raised) -> Cause:
    what = raised.type
    if raised.innermost_frame:
        what += f" in {raised.innermost_frame}"
    signature = f"{what}: {normalise(raised.message)}".rstrip(": ")
    # The message counts as well as the type, since it may name the exception that this one wraps.
    if "ModuleNotFoundError" in signature:
        return Cause(signature, "missing_module")
    return Cause(signature, "exception")


def exception_cause(text: str) -> Cause | None:
    """The last traceback in the text, if there is one."""
    raised = last_exception(text)
    if not raised:
        return None
    return _cause_of(raised)


def _signal_cause(code: int) -> Cause | None:
    number = -code if code < 0 else code - _SHELL_SIGNAL_OFFSET
    if number not in _CRASH_SIGNALS:
        return None
    return Cause(f"killed by {signal.Signals(number).name}", "signal")


def _fatal_exception_cause(text: str) -> Cause | None:
    raised = last_exception(text)
    if not raised:
        return None
    # A traceback that was only logged is followed by the real reason.
    later_lines = _lines(text)[raised.last_line + 1 :]
    if any("fail_accuracy" in line for line in later_lines):
        return None
    return _cause_of(raised)


def _without_noise(text: str) -> list[str]:
    return [line for line in _lines(text) if line and not _NOISE.search(line)]


def _printed_cause(done: Finished) -> Cause:
    """The exit code, with the last line that speaks of trouble or else the last line of stderr."""
    stdout = _without_noise(done.stdout)
    stderr = _without_noise(done.stderr)
    complaints = [line for line in stdout + stderr if _TROUBLE.search(line)]
    reasons = complaints or stderr
    if not reasons:
        return Cause(f"exit {done.code}", "other")

    reason = normalise(reasons[-1])
    signature = f"exit {done.code}: {reason}"
    # pytest, and scripts that catch an exception, name it without Python's own traceback.
    if "ModuleNotFoundError" in reason:
        return Cause(signature, "missing_module")
    if re.search(r"Error\b", reason):
        return Cause(signature, "exception")
    return Cause(signature, "other")


def crash_cause(done: Finished) -> Cause:
    """Why a process did not succeed."""
    if done.code is None:
        return Cause(TIMEOUT, "timeout")
    if cause := _signal_cause(done.code):
        return cause
    for text in (done.stderr, done.stdout):
        if cause := _fatal_exception_cause(text):
            return cause
    return _printed_cause(done)


def missing_package(text: str) -> str | None:
    """The top-level module, other than torch's own, that the last traceback could not import."""
    raised = last_exception(text)
    if not raised:
        return None
    missing = re.match(r"No module named '(\w+)'", raised.message)
    if not missing or missing[1] in _TORCH_MODULES:
        return None
    return missing[1]


def package_remedy(module: str, *, own_environment: bool) -> str:
    """`own_environment` is the user's, to which the tool adds nothing."""
    requirement = shlex.quote(_PROVIDERS.get(module, module))
    advice = f"the environment lacks {module}; add the package that provides it with"
    if own_environment:
        return f"{advice} `pip install {requirement}` there"
    return f"{advice} --with {requirement}"


def failure(done: Finished, *, own_environment: bool = False) -> Outcome:
    """The outcome of a process that did not succeed, with a remedy if it lacked a package."""
    cause = crash_cause(done)
    missing = missing_package(done.stderr)
    if done.code is None or not missing:
        return Outcome("fail", cause.signature, symptom=cause.symptom)
    remedy = package_remedy(missing, own_environment=own_environment)
    return Outcome("fail", cause.signature, symptom=cause.symptom, remedy=remedy, unloaded=True)
