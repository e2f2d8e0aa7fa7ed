"""Runs the pytest node of --test. The verdict comes from pytest's report, since pytest exits 0 for a skipped test."""

from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

from bisect_tool.check.command import passed
from bisect_tool.check.signature import failure
from bisect_tool.check.spec import CheckRun, CheckSpec
from bisect_tool.model import Case, Outcome
from bisect_tool.model.environment import Environment
from bisect_tool.process import Finished, last_line

# The option that names the commit whose copy of the test is run, in place of each tested commit's own.
TEST_FROM = "test_from"
# PyTorch and Hugging Face skip their slow tests without these, even one that is named.
SLOW_TESTS_TOO = {"PYTORCH_TEST_WITH_SLOW": "1", "RUN_SLOW": "1"}
_ABSENT = Outcome("skip", "there is no such test", remedy="check the node id against `pytest --collect-only -q FILE`")
# pytest's exit codes for a node that it cannot find or a setting that it refuses, and for nothing to run.
_NOTHING_RAN = (4, 5)


def pytest_arguments(case: Case) -> list[str]:
    """Returns pytest's arguments.

    Signatures are read from native tracebacks. pytest's cache is off, or it would be written among the user's files.
    """
    shows_output = ["--capture=tee-sys"] if case.metric else []
    return ["-m", "pytest", "--tb=native", "-p", "no:cacheprovider", "--exitfirst", *shows_output]


def run_test(spec: CheckSpec, environment: Environment) -> CheckRun:
    case = spec.case
    root = (environment.source or environment.cwd or spec.cwd).absolute()
    if not (root / str(case.test_file)).exists():
        return CheckRun(_ABSENT, output="")

    report = environment.scratch / "junit.xml"
    node = str(root / str(case.test_file)) + str(case.test).removeprefix(str(case.test_file))
    command = [environment.python, *pytest_arguments(case), f"--junitxml={report}", node]
    done = spec.start(environment, command, env=SLOW_TESTS_TOO, cwd=environment.cwd or environment.source)
    return CheckRun(_outcome(case, done, report, own_environment=environment.is_own), done.output)


def _outcome(case: Case, done: Finished, report: Path, *, own_environment: bool) -> Outcome:
    # Without a report, pytest was killed or never started.
    if not report.exists() or done.code is None:
        return failure(_with_a_traceback(done), own_environment=own_environment)

    tests = list(ElementTree.parse(report).iter("testcase"))
    troubles = [part for test in tests for part in test if part.tag in ("failure", "error")]
    if troubles:
        return failure(replace(done, stdout="", stderr=troubles[0].text or ""), own_environment=own_environment)

    skips = [skip for test in tests for skip in test.iter("skipped")]
    if tests and len(skips) == len(tests):
        reason = skips[0].get("message", "")
        return Outcome("skip", f"the test is skipped: {reason}".rstrip(": "), remedy="see its conditions")
    if done.code in _NOTHING_RAN:
        return _ABSENT
    if done.code != 0:
        return failure(done, own_environment=own_environment)
    return passed(case, {}, done.output)


def _with_a_traceback(done: Finished) -> Finished:
    """Turns the one-line error of `python -m` for a missing pytest into a traceback that `missing_package` reads."""
    if not last_line(done.stderr).endswith("No module named pytest"):
        return done
    return replace(done, stderr="Traceback (most recent call last):\nModuleNotFoundError: No module named 'pytest'")
