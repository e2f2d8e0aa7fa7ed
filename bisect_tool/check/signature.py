"""Failure signatures: the kind, exception and location of a failure, without what varies from run to run."""

import re
import shlex
import signal
from itertools import pairwise
from pathlib import PurePosixPath
from typing import Any, NamedTuple

from bisect_tool.model import Outcome
from bisect_tool.model.failure import COMPILER_SAYS
from bisect_tool.model.probe import Symptom, Verdict
from bisect_tool.model.remedies import HEADERS_REMEDY, library_remedy
from bisect_tool.process import Finished

TIMEOUT = "timeout"
# A signature is shown on one line. Stored signatures are compared with new ones, so neither length may change.
_LONGEST_MESSAGE = 120
_LONGEST_SHOWN_MESSAGE = 300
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
# `/tmp/a/kernel.cpp:12:5: error: no match for operator+`, or `g++: fatal error: Killed signal terminated program`
_COMPILER_ERROR = re.compile(r"^\S+: (?:fatal |internal compiler )?error: (.+)")
_NO_PYTHON_HEADERS = re.compile(r"error: '?Python\.h\b")
_MISSING_LIBRARY = re.compile(r"(lib[\w.+-]+): cannot open shared object file")
# What `assert_close` of torch and `assert_allclose` of NumPy say, and the largest difference that they found.
_NOT_CLOSE = re.compile(r"(?m)(?:Tensor-likes|Scalars) are not (?:close|equal)!|^Not equal to tolerance rtol=")
_DIFFERENCE = re.compile(r"(?im)^(?:Greatest |Max )?absolute difference[a-z ]*: (\d+\.?\d*(?:e[-+]?\d+)?)")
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


class ErrorCause(NamedTuple):
    """Why a process failed. `signature` tells failures apart, and `message` is the error as it was printed."""

    signature: str
    symptom: Symptom
    message: str = ""

    def outcome(self, verdict: Verdict, **fields: Any) -> Outcome:
        message = " ".join(self.message.split())[:_LONGEST_SHOWN_MESSAGE]
        return Outcome(verdict, self.signature, symptom=self.symptom, message=message, **fields)


class Raised(NamedTuple):
    """An exception, as its traceback shows it."""

    type: str
    message: str
    # (file path, function name) pairs, outermost first.
    frames: list[tuple[str, str]]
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
    frames: list[tuple[str, str]] = []
    in_traceback = False
    for number, line in enumerate(lines):
        if line.startswith("Traceback (most recent call last)"):
            frames = []
            in_traceback = True
        elif not in_traceback:
            continue
        elif place := _FRAME.match(line):
            frames.append((place["file"], place["function"] or ""))
        elif exception := _EXCEPTION.match(line):
            message = exception["message"] or ""
            # Dynamo wraps the backend's exception, and gives it on the next line.
            if message.endswith("raised:") and number + 1 < len(lines):
                message = lines[number + 1]
            type_name = exception["type"].rpartition(".")[2]
            found = Raised(type_name, message, frames, number)
            in_traceback = False
    return found


def _cause_of(raised: Raised, text: str) -> ErrorCause:
    place = masked_place = ""
    if raised.frames:
        path, function = raised.frames[-1]
        file = PurePosixPath(path).name
        place = f" in {file}:{function}"
        masked_place = f" in {normalise(file)}:{normalise(function)}"
    signature = f"{raised.type}{masked_place}: {normalise(raised.message)}".rstrip(": ")
    message = f"{raised.type}{place}: {raised.message}".rstrip(": ")
    # Inductor raises the same exception whatever the compiler objects to.
    if "C++ compile error" in raised.message and (error := _compiler_error(text, raised)):
        signature += f"{COMPILER_SAYS}{normalise(error)}"
        message += f"{COMPILER_SAYS}{error}"
    # Search the message as well as the type, since the message may name a wrapped exception.
    return ErrorCause(signature, "missing_module" if "ModuleNotFoundError" in signature else "exception", message)


def _compiler_error(text: str, raised: Raised) -> str | None:
    """Returns the C++ compiler's first error, since later ones follow from it.

    The quotation marks are normalised, because GCC's depend on the locale.
    """
    for line in _lines(text)[raised.last_line :]:
        if found := _COMPILER_ERROR.match(line):
            return re.sub("[‘’]", "'", found[1])
    return None


def exception_cause(text: str) -> ErrorCause | None:
    """Returns the cause shown by the last traceback in the text, or None if there is no traceback."""
    raised = last_exception(text)
    if not raised:
        return None
    return _cause_of(raised, text)


def _signal_cause(code: int) -> ErrorCause | None:
    number = -code if code < 0 else code - _SHELL_SIGNAL_OFFSET
    if number not in _CRASH_SIGNALS:
        return None
    return ErrorCause(f"killed by {signal.Signals(number).name}", "signal")


def _fatal_exception_cause(text: str) -> ErrorCause | None:
    raised = last_exception(text)
    if not raised:
        return None
    # A traceback that was only logged is followed by the real reason.
    later_lines = _lines(text)[raised.last_line + 1 :]
    if any("fail_accuracy" in line for line in later_lines):
        return None
    return _cause_of(raised, text)


def _without_noise(text: str) -> list[str]:
    return [line for line in _lines(text) if line and not _NOISE.search(line)]


def _printed_cause(done: Finished) -> ErrorCause:
    """Returns a cause made of the exit code and the last line that looks like an error, or else stderr's last."""
    stdout = _without_noise(done.stdout)
    stderr = _without_noise(done.stderr)
    complaints = [line for line in stdout + stderr if _TROUBLE.search(line)]
    reasons = complaints or stderr
    if not reasons:
        return ErrorCause(f"exit {done.code}", "other")

    reason = normalise(reasons[-1])
    signature = f"exit {done.code}: {reason}"
    symptom: Symptom = "other"
    # pytest, and scripts that catch an exception, name it without Python's own traceback.
    if "ModuleNotFoundError" in reason:
        symptom = "missing_module"
    elif re.search(r"Error\b", reason):
        symptom = "exception"
    return ErrorCause(signature, symptom, f"exit {done.code}: {reasons[-1]}")


def crash_cause(done: Finished) -> ErrorCause:
    """Returns why a process did not succeed."""
    if done.code is None:
        return ErrorCause(TIMEOUT, "timeout")
    if cause := _signal_cause(done.code):
        return cause
    for text in (done.stderr, done.stdout):
        if cause := _fatal_exception_cause(text):
            return cause
    return _printed_cause(done)


def missing_package(text: str) -> str | None:
    """Returns the top-level module that the last traceback could not import, unless it is part of torch."""
    raised = last_exception(text)
    if not raised:
        return None
    missing = re.match(r"No module named '(\w+)'", raised.message)
    if not missing or missing[1] in _TORCH_MODULES:
        return None
    return missing[1]


def machine_remedy(text: str) -> str | None:
    """Returns what to install, if a failed check's output shows that the machine lacks headers or a library."""
    if _NO_PYTHON_HEADERS.search(text):
        return f"the compiler finds no Python.h; {HEADERS_REMEDY}"
    raised = last_exception(text)
    missing = _MISSING_LIBRARY.search(raised.message) if raised else None
    return library_remedy(missing[1]) if missing else None


def failed_importing_torch(text: str) -> bool:
    """Whether the last exception was raised while one of torch's modules was being imported."""
    raised = last_exception(text)
    files = [PurePosixPath(path) for path, function in raised.frames if function == "<module>"] if raised else []
    return any(("site-packages", module) in pairwise(file.parts) for file in files for module in _TORCH_MODULES)


def package_remedy(module: str, *, own_environment: bool) -> str:
    """Returns advice on installing `module`. `own_environment` means the user's, where the tool installs nothing."""
    requirement = shlex.quote(_PROVIDERS.get(module, module))
    advice = f"the environment lacks {module}; add the package that provides it with"
    if own_environment:
        return f"{advice} `pip install {requirement}` there"
    return f"{advice} --with {requirement}"


def failure(done: Finished, *, own_environment: bool = False) -> Outcome:
    """Returns the outcome of a process that did not succeed, with a remedy if it lacked a package."""
    cause = crash_cause(done)
    if cause.signature.startswith("AssertionError") and (mismatches := list(_NOT_CLOSE.finditer(done.output))):
        difference = _DIFFERENCE.search(done.output, mismatches[-1].end())
        figures = {"error": float(difference[1])} if difference else {}
        return cause._replace(symptom="wrong_result").outcome("fail", figures=figures)
    missing = missing_package(done.stderr)
    if done.code is None or not missing:
        return cause.outcome("fail")
    remedy = package_remedy(missing, own_environment=own_environment)
    return cause.outcome("fail", remedy=remedy, unloaded=True)
