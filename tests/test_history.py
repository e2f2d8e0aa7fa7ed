"""Refs, native keys and the lines that commits share."""

import os
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st
from standin import NATIVE_BUG, NATIVE_FIX, PYTHON_BUG, PYTHON_FIX, commit_trees, git, write

from bisect_tool.cache import Cache
from bisect_tool.history.changes import PathKinds, native_key
from bisect_tool.history.diff import files_of, join_hunks, split_hunks
from bisect_tool.history.git import Git
from bisect_tool.history.hunks import edges_on_same_lines
from bisect_tool.history.line import survey
from bisect_tool.history.refs import Refs, date_in
from bisect_tool.history.repository import Repository
from bisect_tool.recipe import Recipes

KINDS = PathKinds(Recipes().project.paths)


def test_refs_as_people_paste_them(project):
    lab = project({})
    git(lab.repo, "tag", "-a", "-m", "release", "v2.7.1", lab.shas[8])
    sha, nightly = lab.shas[8], lab.nightly_commits[1]
    spellings = [sha, sha[:7].upper(), f" `{sha[:10]}` ", "v2.7.1", "2.7.1", "2.7.1+cpu", "torch==2.7.1", "main~16", nightly,
                 f"https://github.com/pytorch/pytorch/commit/{sha}#diff-1", f"2.50.0a0+git{sha[:7]}",
                 f"2.50.0a0+git{nightly[:7]}", "2.50.0.dev20260302+cpu", "2026-03-02", "20260302"]  # fmt: skip
    with Repository.open(str(lab.repo), Cache()) as repository:
        assert {ref: Refs(repository, "nightly").resolve(ref) for ref in spellings} == dict.fromkeys(spellings, sha)
        assert Refs(repository, None).resolve("2026-03-02") == lab.shas[15]


@given(st.dates(), st.sampled_from(["{:04}-{:02}-{:02}", "{:04}{:02}{:02}", "2.6.0.dev{:04}{:02}{:02}+cu124"]))
def test_every_day_reads_back(day, layout):
    assert date_in(layout.format(day.year, day.month, day.day)) == day


@pytest.mark.parametrize(
    ("path", "kind"),
    [
        ("torch/_inductor/lowering.py", "overlay"),
        ("torch/_inductor/kernel/templates/mm.py.jinja", "overlay"),
        ("torch/csrc/lazy/test.py", "native"),
        ("torch/_native/ops.py", "native"),
        ("torchgen/gen.py", "native"),
        ("tools/autograd/derivatives.yaml", "native"),
        ("a/path/nobody/listed.py", "native"),
        (".ci/docker/ci_commit_pins/triton.txt", "pin"),
        ("test/test_torch.py", "ignored"),
    ],
)
def test_kinds_of_path(path, kind):
    assert KINDS(path) == kind


def test_keys_follow_the_native_sources_in_either_direction(project):
    lab = project({1: NATIVE_BUG, 2: write("docs/a.md", "x"), 3: NATIVE_FIX}, commits=6, nightlies=False)
    with Repository.open(str(lab.repo), Cache()) as repository:
        forward, backward = (survey(repository, KINDS, *ends).line for ends in (lab.shas[::6], lab.shas[::-6]))
        assert forward.keys == backward.keys[::-1] == [native_key(repository, KINDS, sha) for sha in lab.shas]
    assert forward.keys[0] == forward.keys[3] == forward.keys[4] != forward.keys[1]
    assert [step.commit for step in backward.steps] == lab.shas[:0:-1]
    assert (forward.steps[1].python, forward.steps[1].native) == (False, False)


def test_lines_are_followed_as_the_file_shifts(project):
    def prepend(files):
        files["torch/compiler.py"] = "# a\n# b\n" + files["torch/compiler.py"]

    lab = project({1: PYTHON_BUG, 2: prepend, 3: PYTHON_FIX, 4: prepend, 5: PYTHON_BUG}, commits=6, nightlies=False)
    with Repository.open(str(lab.repo), Cache()) as repository:
        surveyed = survey(repository, KINDS, lab.shas[0], lab.shas[6])
        assert [edges_on_same_lines(repository, surveyed, edge) for edge in (1, 2, 5)] == [[3, 5], [], [1, 3]]


def staged_diff(folder, before, after, *options):
    """The diff between two sets of files. The folder is left with the first of them."""
    run = Git(folder)
    run("init", "--quiet")
    trees = []
    for files in (before, after):
        run("rm", "-rfq", "--ignore-unmatch", ".")
        for path, content in files.items():
            (folder / path).parent.mkdir(exist_ok=True)
            (folder / path).write_bytes(content)
        run("add", "--all")
        trees.append(run("write-tree"))
    run("read-tree", "--reset", "-u", trees[0])
    return lambda *paths: run.raw("diff-tree", "-r", "-p", "--binary", "--full-index", *options, *trees, "--", *paths)


@pytest.mark.parametrize("seed", range(8))
def test_any_choice_of_hunks_applies_and_changes_just_its_lines(tmp_path, seed):
    rng = random.Random(seed)
    # Every line is unique, so each changed stretch between two kept lines is one hunk.
    stretches = {}
    for path in ("a.py", "b c.py"):
        stretches[path] = []
        for place in range(6):
            old = b"".join(b"-- old \xff %d.%d\n" % (place, n) for n in range(rng.randrange(3)))
            new = b"".join(b"@@ new %d.%d\r\n" % (place, n) for n in range(rng.randrange(3)))
            stretches[path].append((old, new))

    def content(path, applied):
        parts = [new if place in applied else old for place, (old, new) in enumerate(stretches[path])]
        return b"".join(part + b"kept %d\n" % place for place, part in enumerate(parts)).removesuffix(b"kept 5\n")

    before = {path: content(path, ()) for path in stretches} | {"gone": b"1\n2\n", "blob": b"\0old"}
    after = {path: content(path, range(6)) for path in stretches} | {"added": b"3\n", "blob": b"\0new"}
    diff = staged_diff(tmp_path, before, after, "-U0")

    chosen = []
    expected = {}
    for path in sorted(before.keys() | after.keys()):
        hunks = split_hunks(path, diff(path))
        if path in stretches:
            places = [place for place, (old, new) in enumerate(stretches[path]) if old != new]
            taken = {place: hunk for place, hunk in zip(places, hunks, strict=True) if rng.random() < 0.6}
            chosen += taken.values()
            expected[path] = content(path, taken)
        elif rng.random() < 0.5:
            assert len(hunks) == 1
            chosen += hunks
            expected[path] = after.get(path)
        else:
            expected[path] = before.get(path)
    rng.shuffle(chosen)
    Git(tmp_path)("apply", "--unidiff-zero", "--whitespace=nowarn", stdin=join_hunks(chosen))
    found = {path.name: path.read_bytes() for path in tmp_path.iterdir() if path.is_file()}
    assert found == {path: text for path, text in expected.items() if text is not None}


def test_the_files_of_a_patch_whatever_their_names(tmp_path):
    names = ["plain.py", "a b/c b", 'quote"\\', "tab\té", "new\nline", "é", os.fsdecode(b"\xff")]
    before = dict.fromkeys(names, b"1\n2\n3\n") | {"blob": b"\0old", "was": b"moved\n"}
    after = dict.fromkeys(names, b"diff --git a/x b/x\n2\n") | {"blob": b"\0new", "is\tnow": b"moved\n"}
    patch = staged_diff(tmp_path, before, after, "-U0", "--find-renames")()
    hunks = [b"@@ -1 +1 @@\n-1\n+diff --git a/x b/x\n", b"@@ -3 +2,0 @@\n-3\n"]
    assert files_of(patch) == dict.fromkeys(names, hunks) | {"blob": [], "is\tnow": []}
    assert files_of(b"") == {}


def test_a_good_end_on_a_merged_branch_joins_at_the_fork(tmp_path):
    main = commit_trees(tmp_path / "r", [(str(n), {"a": str(n)}) for n in range(3)])
    side = commit_trees(tmp_path / "r", [("side", {"b": "1"})], branch="side", parent=main[0])[0]
    merge = git(tmp_path / "r", "commit-tree", "main^{tree}", "-p", main[2], "-p", side, "-m", "merge")
    with Repository.open(str(tmp_path / "r"), Cache()) as repository:
        assert [r.commit for r in survey(repository, KINDS, side, merge).line.revisions] == [side, *main, merge]


def test_a_url_is_cloned_once_and_then_updated(tmp_path):
    first = commit_trees(tmp_path / "r", [("one", {"a": "1"})])[0]
    with Repository.open((tmp_path / "r").as_uri(), Cache()) as repository:
        assert repository.default_tip() == first
    second = commit_trees(tmp_path / "r", [("two", {"a": "2"})], parent=first)[0]
    with Repository.open((tmp_path / "r").as_uri(), Cache()) as repository:
        assert repository.default_tip() == second


def test_a_partial_clone_gains_no_objects(project, tool):
    lab = project({12: PYTHON_BUG})
    git(lab.repo, "config", "uploadpack.allowFilter", "true")
    git(lab.repo, "config", "uploadpack.allowAnySHA1InWant", "true")
    git(lab.root, "clone", "-q", "--filter=blob:none", lab.repo.as_uri(), "partial")
    lab.repo = lab.root / "partial"
    before = set(lab.repo.rglob("*"))
    assert tool(*lab.flags(), "--exact")["guilty"] == lab.shas[12]
    assert set(lab.repo.rglob("*")) == before
