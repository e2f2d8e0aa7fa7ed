"""Trying first the commits whose diffs mention a name from the error."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from standin import COMPILER, OPS, both, change, write

from bisect_tool.engine.mentions import MOST_NAMES, names_in
from bisect_tool.model import Outcome


@pytest.mark.parametrize(
    ("message", "names"),
    [
        ("AttributeError in fake_tensor.py:__getattr__: module 'torch' has no attribute 'vec_isa'", ["vec_isa"]),
        ("InductorError in graph.py:run_node: LoweringException: KeyError: aten.uniform_.default", ["uniform_"]),
        ("ImportError: /opt/site_packages/torch_lib.so: undefined symbol: at::conv2d_symint", ["conv2d_symint"]),
        ("NameError: name 'MAX_RANK' is not defined for FakeTensor", ["FakeTensor", "MAX_RANK"]),
        ("RuntimeError in my_model.py:forward_once: Expected all tensors to be on the same CUDA device", []),
        ("killed by SIGSEGV", []),
    ],
)
def test_only_names_of_code_are_taken_from_an_error(message, names):
    assert names_in(Outcome("fail", message=message)) == names


def test_a_wrong_result_names_nothing():
    assert names_in(Outcome("fail", symptom="wrong_result", message="fail_accuracy: last_hidden_state")) == []


@given(st.text(alphabet="aB_1 :.*[\\é"))
def test_a_name_is_safe_in_a_pattern_for_git(text):
    names = names_in(Outcome("fail", message=f"Error: some_name {text}"))
    assert 1 <= len(names) <= MOST_NAMES
    assert all(name.isascii() and name.isidentifier() for name in names)


USES_THE_KERNEL = both(
    change(OPS, "int op", "int fused_kernel(void) { return 0; }\n\nint op"),
    change(COMPILER, "def compiled(x):\n", "def compiled(x):\n    torch.ops.fused_kernel()\n"),
)


def search(project, tool, edits):
    """Every commit is native and is compiled, so that each one which is tried takes a build."""
    fillers = {number: change(OPS, "#endif\n", f"#endif\nint n{number};\n") for number in range(1, 33)}
    standin = project(fillers | {0: USES_THE_KERNEL} | edits, commits=32, per_day=32)
    result = tool(*standin.flags())
    tried = {standin.shas.index(probe["commit"]) for probe in result["probes"]}
    return standin.shas.index(result["guilty"]), tried - {0, 32}


@pytest.mark.slow
def test_the_commit_that_renames_what_is_missing_is_tried_first(project, tool):
    edits = {
        5: write("test/test_ops.py", "fused_kernel\n"),
        11: change(OPS, "int fused_kernel", "int fused_kernel2"),
        25: write("torch/other.py", "unfused_kernel = fused_kernels = 1\n"),
    }
    assert search(project, tool, edits) == (11, {10, 11})


@pytest.mark.slow
def test_an_innocent_commit_that_mentions_the_name_is_not_blamed(project, tool):
    edits = {
        11: change(OPS, "#ifndef", "#pragma GCC visibility push(hidden)\n#ifndef"),
        20: change(OPS, "fused_kernel(void) { return 0; }", "fused_kernel(void) { return 1; }"),
    }
    guilty, tried = search(project, tool, edits)
    assert guilty == 11 and tried & {19, 20}
