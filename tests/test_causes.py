"""Histories in which the obvious commit is not, or not the only, guilty one. Through the command line."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from standin import COMPILER, NATIVE_BUG, OPS, PYTHON_BUG, PYTHON_FIX, TIMING, both, change, commit_trees, git, write

from bisect_tool.cache import Cache
from bisect_tool.history.changes import PathKinds
from bisect_tool.history.repository import Repository
from bisect_tool.history.trees import MisfitError, tree_of
from bisect_tool.model import Revision
from bisect_tool.model.failure import kind_of
from bisect_tool.recipe import Paths

OTHER_PYTHON_BUG = change(COMPILER, "OFFSET = 0", "OFFSET = 5")
OTHER_NATIVE_BUG = change(OPS, "SLOPE 1", "SLOPE 3")


def causes(result):
    return [cause["commit"] for cause in result["causes"]]


@pytest.mark.slow
def test_two_causes_are_both_named_and_lead_the_text(project, tool):
    lab = project({4: PYTHON_BUG, 13: OTHER_NATIVE_BUG}).printing_its_error()
    result = tool(*lab.flags())
    first, second = lab.shas[4], lab.shas[13]
    assert (result["guilty"], causes(result)) == (first, [first, second])
    assert all(cause["confidence"] >= 0.99 for cause in result["causes"])
    out = lab.root / "out"
    assert (out / "report.md").read_text().startswith(f"### {first[:12]} and {second[:12]} are the guilty commits")
    assert (out / "guilty_commit.log").read_text().splitlines()[::3] == [first, f"Also guilty: {second}"]
    work = lab.ledger.read_text()
    assert (causes(tool(*lab.flags())), lab.ledger.read_text()) == ([first, second], work)


@pytest.mark.slow
def test_a_bug_that_was_fixed_on_other_lines_is_not_blamed(project, tool):
    lab = project({3: NATIVE_BUG, 21: change(OPS, " + SHIFT", ""), 23: OTHER_NATIVE_BUG})
    result = tool(*lab.flags())
    assert causes(result) == [lab.shas[23]]
    assert f"also failed at {lab.shas[3]}" in " ".join(result["notes"])


@pytest.mark.slow
def test_a_commit_that_moves_the_faulty_line_is_not_blamed(project, tool):
    move = both(
        change(COMPILER, "FACTOR = 2", "from torch.tuning import FACTOR"), write("torch/tuning.py", "FACTOR = 2")
    )
    lab = project({4: PYTHON_BUG, 12: both(move, change(COMPILER, "COST = 1", "from torch.tuning import *\nCOST = 1"))})
    assert causes(tool(*lab.flags())) == [lab.shas[4]]


@pytest.mark.slow
def test_a_python_file_that_the_build_reads_is_blamed_and_not_the_next_native_commit(project, tool):
    generate = write("generate.py", "flags += open('torch/table.py').read().split()[1:]\n")
    lab = project({0: both(generate, write("torch/table.py", "#")), 12: write("torch/table.py", "# -DVENDOR=1")})
    assert causes(tool(*lab.flags())) == [lab.shas[12]]


@pytest.mark.parametrize("guilty", [9, 11])  # with a wheel's native sources, and without
@pytest.mark.slow
def test_a_file_that_packaging_drops_is_blamed_and_not_a_later_edit_of_it(project, tool, guilty):
    drops = change("setup.py", 'ignore_patterns("csrc")', 'ignore_patterns("csrc", "passes")')
    adds = both(write("torch/passes/fuse.py", "A = 1"), change(COMPILER, "import torch", "import torch.passes.fuse"))
    lab = project({0: drops, guilty: adds, guilty + 1: write("torch/passes/fuse.py", "A = 2")})
    assert causes(tool(*lab.flags())) == [lab.shas[guilty]]


def test_deaths_by_any_signal_are_one_failure(project, tool):
    dies = "import os, random\nos.kill(os.getpid(), random.choice([6, 7, 11]))\n"
    lab = project({12: change(COMPILER, "import random\n", dies)})
    result = tool(*lab.flags())
    assert (result["guilty"], result["builds"]) == (lab.shas[12], 0)


@pytest.mark.parametrize("statement", ["raise ValueError('{}')", "raise SystemExit('{}')"])
@pytest.mark.slow
def test_a_message_that_is_reworded_inside_the_range_is_one_failure(project, tool, statement):
    breaks = change(COMPILER, "import random\n", f"import random\n{statement.format('bad shape')}\n")
    lab = project({6: breaks, 18: change(COMPILER, "bad shape", "the sizes do not agree")})
    assert causes(tool(*lab.flags())) == [lab.shas[6]]


def test_kinds_keep_apart_what_one_bug_would_not_vary():
    wrapped = "InductorError in graph.py:run: LoweringException: {}: no"
    same = ["KeyError in a.py:f: one", "KeyError in a.py:f: two: three", "KeyError in a.py:f"]
    others = ["KeyError in a.py:g: one", "OSError in a.py:f: one", "exit 1: one", "exit 1: two", "killed by SIGBUS"]
    others += [wrapped.format("TypeError"), wrapped.format("KeyError")]
    assert len(set(map(kind_of, same))) == 1
    assert len(set(map(kind_of, [same[0], *others]))) == 1 + len(others)


@pytest.mark.slow
def test_the_rates_on_both_sides_are_reported(project, tool):
    lab = project({12: PYTHON_BUG})
    # The second of every seven checks fails anywhere.
    run = f"python '{lab.script}' && test $(($(wc -l < '{lab.ledger}') % 7)) != 2 || (echo wrong result >&2; false)"
    result = tool(*lab.flags(run=run), "--exact")
    good, bad = result["rates"]["good"], result["rates"]["bad"]
    assert (result["guilty"], bad["rate"]) == (lab.shas[12], 1)
    assert 0 < good["rate"] == good["failures"] / good["runs"] < 0.35
    assert "Fails in" in result.stderr


@pytest.mark.slow
def test_a_slowdown_in_two_steps_names_both_with_their_shares(project, tool):
    lab = project({6: change(COMPILER, "COST = 1", "COST = 1.3"), 20: change(COMPILER, "COST = 1.3", "COST = 2.2")})
    result = tool(*lab.flags(), *TIMING)
    assert (result["guilty"], causes(result)) == (lab.shas[20], [lab.shas[6], lab.shas[20]])
    assert [cause["share"] for cause in result["causes"]] == pytest.approx([1 / 3, 2 / 3], abs=0.1)


# Projects with a build command of their own.


def commit(repo, **files):
    for name, text in files.items():
        (repo / name).write_text(text)
    git(repo, "add", "-A")
    git(repo, "commit", "-q", "-m", f"Change {', '.join(files)}")
    return git(repo, "rev-parse", "HEAD")


def merge(repo, *branches):
    git(repo, "merge", "-q", "--no-ff", "-m", "Merge", *branches)
    return git(repo, "rev-parse", "HEAD")


@pytest.fixture
def repo(tmp_path):
    git(tmp_path, "init", "-q", "-b", "main", "repo")
    commit(tmp_path / "repo", a="0", b="0")
    git(tmp_path / "repo", "tag", "good")
    return tmp_path / "repo"


def search(tool, repo, run, build="true"):
    return tool("--repo", repo, "--good", "good", "--bad", "main", "--build", build, "--run", run, "--out", "out")


def branch(repo, name, start, *changes):
    git(repo, "checkout", "-q", "-B", name, start)
    return [commit(repo, **files) for files in changes]


def test_the_search_goes_on_inside_merges_however_deep(tool, repo):
    inner = branch(repo, "inner", "good", {"i": "1"}, {"a": "1"}, {"i": "2"})
    branch(repo, "other", "good", {"x": "1"})
    branch(repo, "side", "good", {"s": "1"}, {"s": "2"})
    merge(repo, "other", "inner")
    branch(repo, "main", "good", {"m": "1"}, {"m": "2"})
    merge(repo, "side")
    commit(repo, m="3")
    result = search(tool, repo, "grep -q 0 a")
    assert (result["guilty"], result["last_good"]["commit"]) == (inner[1], inner[0])
    assert search(tool, repo, "grep -q 0 a")["checks"] == result["checks"]


def test_a_merge_is_named_only_if_both_its_parents_pass(tool, repo):
    branch(repo, "side", "good", {"a": "1"}, {"s": "1"})
    before = branch(repo, "main", "good", {"b": "1"}, {"m": "1"})[-1]
    merged = merge(repo, "side")
    commit(repo, m="2")
    result = search(tool, repo, "grep -q 0 a b")
    assert (result["guilty"], result["last_good"]["commit"]) == (merged, before)
    assert "each of its parents passes" in result["notes"][0]


def test_a_build_that_misses_a_change_blames_no_later_commit(tool, repo):
    shas = [
        commit(repo, **({"b": "1"} if n == 3 else {"a": str(n)} if n % 5 == 0 else {"m": str(n)})) for n in range(1, 15)
    ]
    # As make does with a header that it does not know of.
    build = "cmp -s a built-from || { cp a built-from; cp b program; }"
    assert search(tool, repo, "grep -q 0 program", build)["guilty"] == shas[2]


def test_a_setting_that_an_earlier_build_kept_does_not_fail_the_good_end(tool, repo):
    shas = [commit(repo, **({"b": "1"} if n == 3 else {"m": str(n)})) for n in range(1, 7)]
    assert search(tool, repo, "grep -q 0 cache", "test -e cache || cp b cache")["guilty"] == shas[2]


@pytest.mark.slow
def test_a_wheels_configuration_is_made_afresh_when_its_cmake_files_change(project, tool):
    cached = "cache = pathlib.Path('build/CMakeCache.txt')\n"
    cached += "cache.exists() or cache.write_text(open('options.cmake').read())\nflags += cache.read_text().split()\n"
    edits = {
        0: both(write("generate.py", cached), write("options.cmake", "")),
        5: write("options.cmake", "-DVENDOR=1"),
    }
    lab = project(edits, commits=8, nightlies=False)
    assert tool(*lab.flags())["guilty"] == lab.shas[5]


# Undoing a commit.


@pytest.fixture
def undone(tmp_path):
    def undo(*versions):
        """The last version's files, with the second undone."""
        folder = tmp_path / f"history-{len(list(tmp_path.iterdir()))}"
        shas = commit_trees(folder, [("A change", {"kept": "", **files}) for files in versions])
        with Repository.open(str(folder), Cache()) as repository:
            tree = tree_of(repository, PathKinds(Paths()), Revision(shas[-1], undo=shas[1])).id
            names = [name for name in repository.files(tree) if name != "kept"]
            return {name: repository.git.raw("cat-file", "blob", f"{tree}:{name}").decode() for name in names}

    return undo


def test_undoing_keeps_an_edit_on_the_next_line_and_drops_one_on_the_same(undone):
    assert undone({"f": "a\nb\n"}, {"f": "A\nb\n"}, {"f": "A\nB\n"}) == {"f": "a\nB\n"}
    assert undone({"f": "a\n-\nb"}, {"f": "A\n-\nb"}, {"f": "AA\n-\nB"}) == {"f": "a\n-\nB"}
    assert undone({"f": "a\nb\n"}, {"f": "b\n"}, {"f": "a\nb\n"}) == {"f": "a\nb\n"}


def test_undoing_restores_what_was_added_or_removed_but_not_a_file_that_is_gone(undone):
    assert undone({"old [1]": "a"}, {"new *": "a"}, {"new *": "b"}) == {"old [1]": "a"}
    with pytest.raises(MisfitError, match="f is gone"):
        undone({"f": "a"}, {"f": "b"}, {"g": "b"})


def test_undoing_leaves_every_edit_on_other_lines(undone):
    @settings(max_examples=20)
    @given(st.lists(st.tuples(st.sampled_from([1, 2]), st.integers(0, 3)), min_size=1, max_size=6))
    def check(edits):
        def text(*done):
            """Each numbered line is replaced by none to three others, in the first commit or the second."""
            lines = []
            for number, (by, size) in enumerate(edits):
                lines += [f"{number} {part}\r\n" for part in range(size)] if by in done else [f"{number}\n"]
                lines.append(f"after {number}\n")
            return {"f": "".join(lines)}

        assert undone(text(), text(1), text(1, 2)) == text(2)

    check()


def test_a_commit_that_was_reverted_is_not_named_though_another_bug_hid_that(project, tool):
    hides = {6: OTHER_PYTHON_BUG, 20: change(COMPILER, "OFFSET = 5", "OFFSET = 0")}
    lab = project({4: PYTHON_BUG, 10: PYTHON_FIX, 18: PYTHON_BUG, **hides})
    result = tool(*lab.flags())
    assert (result["status"], result["suspects"][0]) == ("range", lab.shas[18])
