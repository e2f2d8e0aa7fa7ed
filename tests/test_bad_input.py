"""Each gets one line that names the cause, before any long work."""

import socket
import subprocess
import sys

import pytest
from standin import commit_trees, git, write


@pytest.fixture
def lab(project):
    lab = project({}, commits=2, per_day=2)
    yield lab
    assert lab.ledger.read_text() == ""


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--good nonsense --bad main --run true", "'nonsense' is no commit"),
        ("--good mian --bad main --run true", "did you mean main?"),
        ("--good main --bad HEAD --run true", "the same commit"),
        ("--good main~1 --run true", "--bad"),
        ("--good main~1 --bad main", "say what to check"),
        ("--good main~1 --bad main --model absent.py", "no such file"),
        ("--good main~1 --bad main --run true --device tpu", "there is no device 'tpu'"),
        ("--good main~1 --bad main --run true --dtype float8", "dtype is one of"),
        ("--good main~1 --bad main --run true --scenario performance", "--metric"),
        ("--good main~1 --bad main --run true --scenario performance --metric (", "not a regular expression"),
        ("--good main~1 --bad main --run true --failure a{99999999999}", "not a regular expression"),
        ("--good main~1 --bad main --run true --timeout soon", "no length of time"),
        ("--good main~1 --bad main --run true --env NOVALUE", "NAME=VALUE"),
        ("--good main~1 --bad main --run true --wheels absent", "no such folder"),
        ("--good main~1 --bad main --run true --wheels-only --no-wheels", "cannot go with"),
        ("--good main~1 --bad main --model resnet18,alexnet", "--model takes one model"),
        ("--good main~1 --bad main --model timm:a,b", "--model takes one model"),
        ("--good main~1 --bad main --model resnet18 --scenario performance --metric (.*)x", "--metric reads"),
        (
            "--good main~1 --bad main --run true --repo torchbench=/no/such/path",
            "torchbench=/no/such/path: there is no",
        ),
        ("--good 2.50.0.dev20190101 --bad main --run true", "git fetch origin nightly"),
        ("--good main~1 --bad main --model resnet81", "did you mean resnet18"),
        (
            "--good main~1 --bad main --model LayoutLMForSequenceClassification --suite timm_models",
            "--suite huggingface",
        ),
    ],
)
@pytest.mark.slow
def test_wrong_flags(lab, tool, flags, words):
    assert tool(*lab.places, *flags.split()).refused(words)
    assert not (lab.root.parent / "bisect-runs").exists()


@pytest.mark.parametrize(
    ("flag", "name", "text", "words"),
    [
        ("--model", "m.py", "def build(:\n", "not valid Python"),
        ("--model", "m.py", "import torch\n", "must define build()"),
        ("--recipe", "r.yaml", "name: x\nbiuld: make\n", "did you mean 'build'?"),
        ("--recipe", "r.yaml", "name: [x\n", "not valid YAML"),
        ("--recipe", "r.yaml", "extends: pytorch\npaths: {overlay: '*.py'}\n", "paths.overlay must be a list"),
        ("--case", "c.yaml", "model: a\nmodel: b\n", "model is given twice"),
        ("--patch", "p.diff", "hello\n", "not a patch"),
    ],
)
def test_broken_files(lab, tool, flag, name, text, words):
    (lab.root / name).write_text(text)
    case = [] if flag == "--model" else ["--run", "true"]
    assert tool(*lab.places, "--good", "main~1", "--bad", "main", *case, flag, lab.root / name).refused(words)


def test_unrelated_and_ambiguous_ends(lab, tool):
    commit_trees(lab.repo, [("Another root", {"a": "b"})], branch="orphan")
    assert tool(*lab.places, "--good", "orphan", "--bad", "main", "--run", "true").refused("unrelated")
    git(lab.repo, "tag", "orphan", "main")
    assert tool(*lab.places, "--good", "orphan", "--bad", "main", "--run", "true").refused("ambiguous")


def test_a_shallow_clone(lab, tool):
    git(lab.root, "clone", "-q", "--depth=2", lab.repo.as_uri(), "shallow")
    flags = ["--repo", lab.root / "shallow", "--wheels", lab.wheels, "--good", "main~1", "--bad", "main"]
    assert tool(*flags, "--run", "true").refused("git fetch --unshallow")


def test_an_unreachable_index(lab, tool):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        url = f"http://user:secret@127.0.0.1:{deaf.getsockname()[1]}/simple"
        result = tool(*lab.flags(), "--wheels", url)
    assert result.refused("cannot reach", "--no-wheels") and "secret" not in result.stderr


def test_no_compiler(lab, tool):
    assert tool(*lab.flags(), "--no-wheels", env={"CXX": "absent-c++"}).refused("needs a compiler")


def test_an_absent_device_is_never_replaced_by_the_cpu(lab, tool):
    lab.publish(lab.shas[2], "2.50.0.dev20260302+cu128")
    assert tool(*lab.flags(), "--device", "cuda").refused("no cuda device")


def test_help_imports_nothing_heavy():
    heavy = {"numpy", "rich", "git", "yaml", "requests", "pydantic"}
    code = f"import sys, bisect_tool.cli; print(*{heavy} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == ""


def test_a_report_of_the_users_is_not_overwritten(lab, tool):
    (lab.root / "report.md").write_text("mine")
    assert tool(*lab.flags(), "--out", lab.root).refused("would overwrite", "report.md")
    assert (lab.root / "report.md").read_text() == "mine"


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        ("--run true --dtype amp --shape dynamic", "--dtype, --shape have no effect with --run"),
        ("--run true --torchbench .", "--torchbench has no effect unless --model"),
        ("--model resnet18 --backend eager --wrapper cpp", "--wrapper has no effect with --backend eager"),
        ("--run true --no-wheels", "--wheels has no effect with --no-wheels"),
        ("--run true --lookback 5", "--lookback has no effect with --good"),
        ("--run true --explain-time 5", "--explain-time has no effect without --explain"),
        ("--model alexnet --model resnet18", "--model is given more than once"),
        ("--run true --repo torchvison=PYTORCH", "did you mean torchvision?"),
    ],
)
def test_no_flag_is_ignored_in_silence(lab, tool, flags, said):
    words = [word.replace("PYTORCH", str(lab.repo)) for word in flags.split()]
    result = tool(*lab.places, "--good", "main~1", "--bad", "main", *words, "--dry-run", json=False)
    assert result.code == 0 and said in result.stdout + result.stderr


def test_a_check_in_place_neither_advises_nor_ignores_with(lab, tool):
    flags = ["check", "--run", "python -c 'import absent_package'"]
    result = tool(*flags, "--wheels", lab.wheels)
    assert "`pip install absent_package`" in result["remedy"] and "--wheels has no effect without --at" in result.stderr
    assert tool(*flags, "--with", "absent_package").refused("install --with's packages there")


@pytest.mark.parametrize(
    ("pythons", "words"),
    [
        ('{"2.50": ">=3.77"}', ["need Python >=3.77", "python install 3.77`"]),
        ('{"2.50": ">=3.8,<3.11", "2.51": ">=3.11"}', ["no Python can run", "--python"]),
    ],
)
def test_no_interpreter_that_both_ends_support(project, tool, pythons, words):
    lab = project({2: write("version.txt", "2.51.0a0")}, commits=2, nightlies=False)
    (lab.root / "pytorch.yaml").write_text(f"extends: pytorch\npythons: {pythons}\n")
    assert tool(*lab.flags(), "--recipe", lab.root / "pytorch.yaml").refused(*words)
