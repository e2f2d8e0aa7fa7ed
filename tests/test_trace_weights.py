"""Weighing commits by what the bad end runs, and searching with those weights."""

import json
import shutil
import textwrap

import pytest
from hypothesis import given
from hypothesis import strategies as st
from standin import COMPILER, both, change, commit_trees, write

from bisect_tool.cache import Cache
from bisect_tool.engine.trace_weights import COMMENTS, IDLE, OTHER_OPERATOR, RAN, UNKNOWN, TraceWeights
from bisect_tool.history import edits as edits_module
from bisect_tool.history.changes import PathKinds
from bisect_tool.history.edits import Edits
from bisect_tool.history.line import survey
from bisect_tool.history.outline import differing, outline
from bisect_tool.history.repository import Repository
from bisect_tool.model.trace import Trace
from bisect_tool.recipe import Paths

LIB, KERNEL = "torch/lib.py", "aten/src/ATen/native/Activation.cpp"
SOURCE = '''"""About it."""
LIMIT = 1

def used(
    size=1,
):
    """What it does."""
    helper()  # needed
    return """
def idle():
    # in a template
"""

def idle():
    return "idle"

@register("relu")
def registered():
    pass

def obsolete():
    return "obsolete"

class Graph:
    depth = 1

    def used(self):
        return "method"

    def lower(self):
        def inner():
            return "inner"
        return "lower"
'''
C_SOURCE = "// About it.\nTensor gelu_cpu(const Tensor& x) {\n  return 1;\n}\n\nTORCH_IMPL_FUNC(mish_out)(int x) {\n  return 2;\n}\n"
FILES = {LIB: SOURCE, KERNEL: C_SOURCE, "torch/unused.py": "", "torch/read.jinja": "", "torch/unread.jinja": ""}
TRACE = Trace({LIB: ["<module>", "used", "Graph", "Graph.lower"]}, ["torch/read.jinja"], ["gelu_mul"])
KINDS = PathKinds(Paths(overlay=["torch/*"], ignored=["docs/*"]))
# In the order in which they land.
CHANGES = {
    "a comment": (change(LIB, "# needed", "# wanted\n\n    # more"), COMMENTS),
    "a docstring": (change(LIB, "What it does.", "What\n    it did."), COMMENTS),
    "the file's docstring": (change(LIB, "About it", "On it"), COMMENTS),
    "module-level code": (change(LIB, "LIMIT = 1", "LIMIT = 2"), RAN),
    "a default": (change(LIB, "size=1", "size=2"), RAN),
    "a call removed": (change(LIB, "    helper()", ""), RAN),
    "a template that looks like code": (change(LIB, "# in a template", "# in the template"), RAN),
    "an idle function": (change(LIB, '"idle"', "0"), IDLE),
    "an idle namesake": (change(LIB, '"method"', "0"), IDLE),
    "an idle function inside one that ran": (change(LIB, '"inner"', "0"), IDLE),
    "a method, after its inner function": (change(LIB, '"lower"', "0"), RAN),
    "a class's body": (change(LIB, "depth = 1", "depth = 2"), RAN),
    "a new idle function, which moves every line": (
        change(LIB, "def used(", "def new():\n    pass\n\ndef used("),
        IDLE,
    ),
    "a registration": (change(LIB, '"relu"', '"gelu"'), UNKNOWN),
    "a function that goes later": (change(LIB, '"obsolete"', "0"), UNKNOWN),
    "a function removed": (change(LIB, "def obsolete():\n    return 0\n", ""), UNKNOWN),
    "a module never imported": (write("torch/unused.py", "X = 1"), IDLE),
    "a file that goes later": (write("torch/gone.py", "X = 1"), UNKNOWN),
    "a file removed": (lambda files: files.pop("torch/gone.py"), UNKNOWN),
    "a template that was read": (write("torch/read.jinja", "1"), RAN),
    "one that was not": (write("torch/unread.jinja", "1"), IDLE),
    "two files": (both(write("torch/unused.py", "X = 2"), change(LIB, "LIMIT = 2", "LIMIT = 3")), RAN),
    "an operator that ran": (change(KERNEL, "return 1", "return 3"), RAN),
    "another operator": (change(KERNEL, "return 2", "return 4"), OTHER_OPERATOR),
    "a native comment": (change(KERNEL, "// About it.", "/* On\nit. */"), COMMENTS),
    "the core": (write("c10/core/Allocator.cpp", "int n;"), UNKNOWN),
    "a submodule": (write("third_party/ideep", ("1" * 40,)), UNKNOWN),
    "docs": (write("docs/index.rst", "Hello"), None),
}


@pytest.fixture
def weigh(tmp_path):
    def trees():
        files = dict(FILES)
        yield "start", files
        for name, (edit, _) in CHANGES.items():
            edit(files)
            yield name, files

    shas = commit_trees(tmp_path / "repo", trees())
    with Repository.open(str(tmp_path / "repo"), Cache(tmp_path / "cache")) as repository:

        def weights(trace=TRACE):
            line = survey(repository, KINDS, shas[0], shas[-1]).line
            by_edge = TraceWeights(trace, Edits(repository, shas), KINDS).of_edges(line)
            return {name: by_edge.get(edge) for edge, name in enumerate(CHANGES, start=1)}

        yield weights


def test_each_kind_of_change_has_its_weight(weigh):
    assert weigh() == {name: weight for name, (_, weight) in CHANGES.items()}


def test_what_a_trace_lacks_counts_against_no_commit(weigh):
    weights = weigh(Trace(TRACE.functions))
    assert weights["one that was not"] == weights["another operator"] == UNKNOWN


def test_a_long_line_is_weighed_by_file(weigh, monkeypatch):
    monkeypatch.setattr(edits_module, "MOST_VERSIONS", 3)
    weights = weigh()
    assert (weights["a comment"], weights["an idle function"]) == (COMMENTS, UNKNOWN)
    assert weights["a module never imported"] == IDLE


@given(st.text(alphabet="df class\"'#\\\n ():@/*", max_size=40), st.booleans())
def test_any_text_has_an_outline(text, is_python):
    before = outline(f"x = 1\n{text}".encode(), is_python=is_python)
    after = outline(f"x = 2\n{text}".encode(), is_python=is_python)
    assert differing(before, after) == {"<module>"}


@given(st.text(alphabet="def \"'#\\\n():@", max_size=40).map(repr))
def test_a_string_belongs_to_the_function_that_holds_it(literal):
    source = "class A:\n  def f():\n    return {}\n  def g():\n    pass\n"
    outlines = [outline(source.format(value).encode(), is_python=True) for value in ("None", literal)]
    assert differing(*outlines) == {"A.f"}


def with_functions(body):
    """`compiled` goes through `checked`. Nothing calls `spare`."""
    functions = f"def spare():\n    return 0\n\n\n{textwrap.dedent(body)}\n\ndef compiled(x):\n    x = checked(x)\n"
    return change(COMPILER, "def compiled(x):\n", functions)


def idle_edit(number):
    return change(COMPILER, "def spare():\n", f"def spare():\n    assert {number}\n")


def commits_of(result):
    return [probe["commit"] for probe in result["probes"]]


@pytest.mark.slow
def test_a_trace_saves_checks_and_outlasts_the_invocation(project, tool):
    edits = {number: idle_edit(number) for number in range(1, 65)}
    edits[0] = with_functions("def checked(x):\n    return x + 0\n")
    edits[43] = change(COMPILER, "x + 0", "x + 1")
    standin = project(edits, commits=64, per_day=64)
    traced = tool(*standin.flags())
    assert traced["guilty"] == standin.shas[43]

    (file,) = (standin.root / "out/traces").iterdir()
    assert json.loads(file.read_text())["functions"][COMPILER] == ["<module>", "checked", "compiled"]

    # Cut back to its first check, the run goes on as before with its trace, and takes longer with one that is blind.
    journal = standin.root / "out/journal.jsonl"
    start = "".join(journal.read_text().splitlines(keepends=True)[:2])
    journal.write_text(start)
    assert commits_of(tool(*standin.flags())) == commits_of(traced)

    journal.write_text(start)
    file.write_text('{"functions": {}}')
    blind = tool(*standin.flags())
    assert blind["guilty"] == standin.shas[43]
    assert len(set(commits_of(traced))) + 3 <= len(set(commits_of(blind)))
    assert traced["checks"] < blind["checks"]

    for damage in ('{"functions": 3}', '{"func'):
        file.write_text(damage)
        assert tool(*standin.flags())["guilty"] == standin.shas[43]
    shutil.rmtree(file.parent)
    assert tool(*standin.flags())["guilty"] == standin.shas[43]


@pytest.mark.slow
def test_a_cause_in_code_that_the_bad_end_does_not_run_is_still_named(project, tool):
    """It removes the call that corrects the result. Later, a copy takes the place of the function that it changed."""
    body = """
    def correct(x):
        return x - 1

    def old(x):
        x += 1
        x = correct(x)
        return x

    def checked(x):
        return old(x)
    """
    edits = {number: change(COMPILER, "FLAKE = 0\n", f"FLAKE = 0\nN = {number}\n") for number in range(1, 17)}
    edits[0] = with_functions(body)
    edits[5] = change(COMPILER, "    x = correct(x)\n", "")
    edits[12] = change(COMPILER, "return old(x)", "return x + 1")
    standin = project(edits, commits=16, per_day=16)
    result = tool(*standin.flags())

    (file,) = (standin.root / "out/traces").iterdir()
    assert json.loads(file.read_text())["functions"][COMPILER] == ["<module>", "checked", "compiled"]
    assert result["guilty"] == standin.shas[5]


def test_a_timed_check_is_never_traced(project, tool):
    standin = project(
        {2: change(COMPILER, "COST = 1", "COST = 3"), 1: write("torch/other.py", "")}, commits=2, per_day=2
    )
    result = tool(*standin.flags(), "--scenario", "performance", "--metric", r"took ([\d.]+)")
    assert result["guilty"] == standin.shas[2]
    assert not (standin.root / "out/traces").exists()
