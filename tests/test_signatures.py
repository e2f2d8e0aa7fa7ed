import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from bisect_tool.check.figures import accuracy_figures
from bisect_tool.check.signature import crash_cause, failure
from bisect_tool.model import Outcome
from bisect_tool.model.failure import is_among, kind_of
from bisect_tool.process import Finished


def traceback(folder="/tmp/x", line=1, function="lower", error="KeyError: 'buf1'"):
    frames = f'  File "/a/main.py", line 3, in <module>\n    run()\n  File "{folder}/graph.py", line {line}, in {function}\n    x\n'
    return crash_cause(Finished(1, 0, "", f"Traceback (most recent call last):\n{frames}{error}\n")).signature


@given(
    st.from_regex(r"/tmp/tmp[a-z0-9_]{8}", fullmatch=True),
    st.integers(1, 9999),
    st.integers(0, 2**48),
    st.floats(allow_nan=False, allow_infinity=False),
)
@example("/tmp/tmpabcdefgh", 1000, 0, -1.0000000000000002e16)
def test_what_varies_between_runs_is_no_part_of_a_signature(folder, line, address, figure):
    message = f"RuntimeError: buf{line} at {address:#x} is off by {figure} in {folder}/k.cpp"
    assert traceback(folder, line, error=message) == "RuntimeError in graph.py:lower: bufN at N is off by N in PATH"


def test_another_exception_place_or_message_is_another_failure():
    others = [
        traceback(),
        traceback(function="fuse"),
        traceback(error="IndexError: 'buf1'"),
        traceback(error="KeyError: 'arg'"),
    ]
    assert len(set(others)) == 4


def test_dynamo_wrapping_does_not_hide_the_cause():
    wrapped = "torch._dynamo.exc.BackendCompilerFailed: backend='inductor' raised:\n{}\n\nSet TORCH_LOGS"
    assert traceback(error=wrapped.format("KeyError: 'a'")) != traceback(error=wrapped.format("CppCompileError: b"))


@pytest.mark.parametrize(
    ("code", "stderr", "signature"),
    [(None, "", "timeout"), (-11, "", "killed by SIGSEGV"), (134, "", "killed by SIGABRT"),
     (1, "off by 0.25\nUserWarning: later\n", "exit 1: off by N"), (3, "", "exit 3")],
)  # fmt: skip
def test_failures_without_a_traceback(code, stderr, signature):
    assert crash_cause(Finished(code, 0, "version 1", stderr)).signature == signature


@pytest.mark.parametrize(
    ("line", "margin"),
    [
        ("RMSE (res-fp64): 0.04454, (ref-fp64): 0.01602 and shape=torch.Size([1, 1000])", 1.39),
        ("RMSE (res-fp64): 0.04454 (ref-fp64): 0.01602 and shape=torch.Size([1 1000])", 1.39),
        ("RMSE (res-fp64): 0.0325, (ref-fp64): 0.01 and shape=torch.Size([8]). res.dtype: torch.float32, multiplier: 3.000000, tol: 0.010000", 1.05),
    ],
)  # fmt: skip
def test_the_margin_comes_from_lines_of_every_age(line, margin):
    outcome = Outcome("fail", figures=accuracy_figures(line, 1e-4))
    assert (round(outcome.margin, 2), outcome.borderline) == (margin, margin < 1.1)


def compile_error(error, folder="/tmp/a"):
    output = f"\nCommand:\ng++ {folder}/k.cpp\n\nOutput:\n{folder}/k.cpp:12:5: error: {error}\n{folder}/k.cpp:13:1: error: later"
    return traceback(error=f"torch._inductor.exc.InductorError: CppCompileError: C++ compile error\n{output}")


def test_two_compiler_errors_are_two_failures():
    kinds = {kind_of(compile_error("no match for 'operator+'"))}
    assert not is_among(compile_error("'Half' was not declared in this scope"), kinds)


def test_one_compiler_error_is_one_failure_in_any_file_and_locale():
    kinds = {kind_of(compile_error("'tmp12' was not declared"))}
    assert is_among(compile_error("‘tmp7’ was not declared", folder="/tmp/b"), kinds)


def test_a_compile_error_in_an_earlier_releases_journal_matches_todays():
    stored = "InductorError in graph.py:lower: CppCompileError: C++ compile error"
    assert is_among(compile_error("no match"), {kind_of(stored)})


def test_an_error_is_shown_as_it_was_printed():
    printed = 'Traceback (most recent call last):\n  File "/t/distributed_c10d.py", line 1, in init\nKeyError: bf16\n'
    assert failure(Finished(1, 0, "", printed)).words == "KeyError in distributed_c10d.py:init: bf16"
