"""A package's releases and commits, two environments, and the way down from torch into either."""

import shlex
import sys
import venv
from http.server import BaseHTTPRequestHandler
from itertools import product
from pathlib import Path

import pytest
from packing import use_real_build_tools
from standin import PYTHON_BUG, both, commit_trees, git, make_wheel, write

TORCH = "2.50.0.dev20260301+cpu"
TRITON_PIN = ".ci/docker/ci_commit_pins/triton.txt"
CHECK = "python -c 'import torch, lib; assert lib.OK'"


def module(name, ok=True, more=""):
    return {f"{name}/__init__.py": f"{more}\nOK = {ok}\n"}


def history(folder, name, bug, count=12, prefix="src/", more=None, every=4):
    """Every fourth commit is a release, 1.0 first."""
    trees = []
    for n in range(count + 1):
        files = {prefix + path: text for path, text in module(name, n < bug).items()}
        trees.append((f"{name} {n}", {**files, f"{prefix}{name}/other.py": f"N = {n}\n", **(more or {})}))
    shas = commit_trees(folder, trees)
    for n in range(0, count + 1, every):
        git(folder, "tag", f"v1.{n // every}", shas[n])
    return shas


def publish(index, name, bug, count=12, every=4):
    for n in range(0, count + 1, every):
        files = module(name, n < bug, "from . import _version") | {f"{name}/_version.py": "", f"{name}/other.py": ""}
        make_wheel(index, name, f"1.{n // every}", files)


def found(result):
    assert result["status"] == "found", result.stdout
    return tuple(result["package"][key] for key in ("name", "last_good", "first_bad"))


def notes(result):
    return " ".join(result["notes"])


@pytest.fixture
def still(project):
    """Flags that hold torch at its one wheel. They name no repository, and no remote one can be cloned."""
    return ["--wheels", project({}, commits=0).wheels, "--steady"]


@pytest.mark.slow
def test_releases_lead_to_the_commit_without_a_build(tool, index, still, tmp_path):
    shas = history(tmp_path / "lib", "lib", bug=6)
    publish(index, "lib", bug=6)
    ends = [*still, "--good", "lib=v1.0", "--bad", "lib==1.3", "--run", CHECK]

    releases = tool(*ends, "--repo", "lib=lib", "--wheels-only")
    assert (found(releases), releases["guilty"]) == (("lib", "1.1", "1.2"), None)
    assert "lib is the cause" in releases.stderr

    result = tool(*ends, "--repo", "lib=lib")
    assert (found(result), result["guilty"], result["repo"]) == (("lib", "1.1", "1.2"), shas[6], "lib")
    assert (result["builds"], result["via"]) == (0, None)
    assert Path(result["out"], "guilty_commit.log").read_text().split()[0] == shas[6]
    assert tool(*shlex.split(result["reproduce"])[1:])["verdict"] == "fail"
    assert tool(*ends, "--repo", "lib=lib")["checks"] == result["checks"]
    why = tool("explain", result["out"])["explanation"]
    assert (why["files"], why["minimal"], why["undo_passes"]) == (["src/lib/__init__.py"], True, True)
    assert f"lib {shas[6][:12]}" in Path(result["out"], "report.md").read_text()

    forecast = tool(*ends, "--dry-run")
    assert (forecast["good"], forecast["commits"], forecast["unit"], forecast["builds"]) == (
        "lib 1.0",
        3,
        "release",
        [0, 0],
    )


def test_commits_serve_as_ends_and_a_merge_is_entered(tool, index, still, tmp_path):
    repo = tmp_path / "lib"
    shas = history(repo, "lib", bug=99, count=4, prefix="")
    publish(index, "lib", bug=99, count=4)
    side = [(f"Side {n}", {**module("lib", n < 2), "lib/side.py": f"N = {n}"}) for n in range(4)]
    branch = commit_trees(repo, side, branch="side", parent=shas[1])
    git(repo, "reset", "-q", "--hard")
    git(repo, "merge", "-q", "--no-edit", "side")
    flags = [*still, "--repo", "lib=lib", "--bad", "lib=main", "--run", CHECK]
    assert tool(*flags, "--good", "lib=1.0", "--dry-run")["commits"] == 5
    result = tool(*flags, "--good", f"lib={shas[0][:9]}")
    assert (result["guilty"], result["builds"]) == (branch[2], 0)


@pytest.mark.slow
def test_yanked_releases_and_those_that_cannot_be_installed_are_skipped(tool, index, still, serve, tmp_path):
    for minor in range(7):
        tag = "cp27-cp27m-win32" if minor == 4 else "py3-none-any"
        requires = ["nowhere"] * (minor == 3)
        make_wheel(tmp_path / "files", "lib", f"1.{minor}", module("lib", minor < 2), requires, tag)

    asked = []

    class Index(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            file = tmp_path / "files" / self.path.rpartition("/")[2]
            names = [path.name for path in (tmp_path / "files").iterdir()]
            links = [f'<a href="/{name}" {"data-yanked" * ("1.2" in name)}>{name}</a>' for name in names]
            body = file.read_bytes() if file.is_file() else "".join(links).encode()
            self.send_response(200 if file.is_file() or self.path == "/simple/lib/" else 404)
            self.send_header("Content-Type", "text/html")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        do_HEAD = do_GET

        def log_message(self, *_):
            pass

    env = {"PIP_NO_INDEX": "0", "PIP_INDEX_URL": serve(Index) + "/simple"}
    result = tool(*still, "--good", "lib=1.0", "--bad", "lib=1.6", "--run", CHECK, env=env)
    assert found(result) == ("lib", "1.1", "1.5")
    assert "1.2 (yanked), 1.3 (cannot be tested here), 1.4 (cannot" in notes(result)
    assert not [probe for probe in result["probes"] if probe["label"] in ("lib 1.2", "lib 1.4")]
    tool(*still, "--good", "lbi=1.0", "--bad", "lbi=1.6", "--run", CHECK, env=env).refused("no index has a package")
    assert not {"/simple", "/simple/"} & set(asked), "the front page of a real index takes minutes"


@pytest.mark.parametrize("culprit", ["lib", "dep"])
@pytest.mark.slow
def test_requirements_move_only_as_far_as_they_must_and_may_be_the_cause(tool, index, still, culprit):
    for minor in range(6):
        # The last is broken in either case, and nothing requires it.
        make_wheel(index, "dep", f"2.{minor}", module("dep", minor < (2 if culprit == "dep" else 5)))
    for minor in range(5):
        ok = "dep.OK" if culprit == "dep" or minor < 3 else False
        make_wheel(
            index, "lib", f"1.{minor}", module("lib", ok, "import dep"), ["dep>=2.3" if minor >= 3 else "dep<2.1"]
        )
    result = tool(*still, "--good", "lib=1.0", "--bad", "lib=1.4", "--run", CHECK)
    assert found(result) == {"lib": ("lib", "1.2", "1.3"), "dep": ("dep", "2.1", "2.2")}[culprit]
    assert {"lib": "is not the cause", "dep": "dep and not lib, but it had to move for lib 1.3"}[culprit] in notes(
        result
    )


def freezes(folder, good, bad, torches=(TORCH, TORCH)):
    for name, pins, torch in (("good.txt", good, torches[0]), ("bad.txt", bad, torches[1])):
        (folder / name).write_text("\n".join([f"torch=={torch}", *pins]) + "\n")
    return ["--good-env", "good.txt", "--bad-env", "bad.txt"]


@pytest.mark.slow
def test_two_environments_are_halved_with_what_must_move_together(tool, index, still, tmp_path):
    others = [f"other{n}" for n in range(14)]
    for name in others:
        make_wheel(index, name, "1.0"), make_wheel(index, name, "2.0")
    for minor in range(4):
        make_wheel(index, "abi", f"1.{minor}")
        suits = f"import abi\nassert abi.VERSION == '1.{minor}'"
        make_wheel(index, "lib", f"1.{minor}", module("lib", minor < 2, suits), [f"abi==1.{minor}"])
    good = ["lib==1.0", "abi==1.0", *(f"{name}==1.0" for name in others)]
    bad = ["lib==1.3", "abi==1.3", *(f"{name}==2.0" for name in others)]
    result = tool(*still, *freezes(tmp_path, good, bad), "--run", CHECK)
    assert found(result) == ("lib", "1.1", "1.2")
    among_sets = [probe for probe in result["probes"] if probe["label"].endswith(" of 15 moved")]
    assert len({probe["label"] for probe in among_sets}) <= 5
    assert all(
        "<module>" in probe["signature"] and "<string>" in probe["signature"]
        for probe in among_sets
        if probe["signature"]
    )
    assert tool(*shlex.split(result["reproduce"])[1:])["verdict"] == "fail"


@pytest.mark.parametrize("culprit", ["aaa", "mid", "zzz"])
@pytest.mark.slow
def test_packages_that_must_move_together_are_not_blamed_for_a_thirds_bug(tool, index, still, tmp_path, culprit):
    """Neither declares that it needs the other, and a mismatch fails just as the third's bug does."""
    for name, minor in product(("left", "right", culprit), range(2)):
        make_wheel(index, name, f"1.{minor}", {f"{name}/__init__.py": f"N = {minor}\n"})
    ends = freezes(tmp_path, *([f"{name}==1.{minor}" for name in ("left", "right", culprit)] for minor in range(2)))
    run = f"python -c 'import torch, left, right, {culprit}; assert left.N == right.N and not {culprit}.N'"
    result = tool(*still, *ends, "--run", run)
    assert found(result) == (culprit, "1.0", "1.1")
    assert "is a cause too" not in notes(result)


@pytest.mark.parametrize("culprit", ["torch", "lib"])
@pytest.mark.slow
def test_torch_moves_too(project, tool, index, tmp_path, culprit):
    lab = project({6: PYTHON_BUG} if culprit == "torch" else {}, commits=8)
    publish(index, "lib", bug=8 if culprit == "lib" else 99)
    ends = freezes(tmp_path, ["lib==1.0"], ["lib==1.3"], (TORCH, "2.50.0.dev20260302+cpu"))
    run = f"python '{lab.script}' && {CHECK}"
    result = tool(*lab.places, *ends, "--run", run, "--steady")
    assert result["checks"] == lab.count("check")
    if culprit == "torch":
        assert (result["guilty"], result["package"]) == (lab.shas[6], None)
    else:
        assert (found(result), result["builds"]) == (("lib", "1.1", "1.2"), 0)
    assert tool(*shlex.split(result["reproduce"])[1:])["verdict"] == "fail"


def test_a_package_that_is_gone_from_a_virtual_environment(tool, index, still, tmp_path):
    make_wheel(index, "lib", "1.0", module("lib"))
    for name, installed in (("good", ["lib", "tqdm"]), ("bad", ["tqdm"])):
        venv.create(tmp_path / name, symlinks=True)
        for package in installed:
            info = next((tmp_path / name).glob("lib/*/site-packages")) / f"{package}-1.0.dist-info"
            info.mkdir()
            (info / "METADATA").write_text(f"Name: {package}\nVersion: 1.0\n")
    result = tool(*still, "--good-env", "good", "--bad-env", "bad", "--run", CHECK)
    assert found(result) == ("lib", "1.0", None)


def test_what_else_differs_is_told_where_the_packages_explain_nothing(tool, index, still, tmp_path):
    publish(index, "lib", bug=99)
    for name, driver, lib in (("a", "550.54", "1.0"), ("b", "570.86", "1.3"), ("c", "570.86", "1.0")):
        text = f"PyTorch version: {TORCH}\nNvidia driver version: {driver}\nModel name:  Xeon\n[pip3] lib=={lib}\n"
        (tmp_path / name).write_text(text)
    result = tool(*still, "--good-env", "a", "--bad-env", "b", "--run", CHECK, "--threads", "1")
    assert (result["status"], result["package"]) == ("not_reproduced", None)
    assert "the driver (550.54, then 570.86)" in result["notes"][0] and "Xeon" not in notes(result)
    tool(*still, "--good-env", "a", "--bad-env", "c", "--run", CHECK).refused("same packages", "570.86")


def test_bad_ends_are_refused_before_any_check(tool, index, still, tmp_path):
    publish(index, "lib", bug=6)

    def run(*ends):
        return tool(*still, *ends, "--run", "touch ran")

    run("--good", "lbi=1.0", "--bad", "lbi=1.3").refused("no index has a package lbi")
    run("--good", "timm=v1.0.19", "--bad", "timm=v1.0.20", "--dry-run").refused("no index has a package timm")
    run("--good", "lib=1.0", "--bad", "lib=7.7").refused("lib has no release 7.7", "1.0 to 1.3")
    run("--good", "lib=1.0", "--bad", "lib=main").refused("--repo lib=PATH")
    run("--good", "lib=1.0", "--bad", "lib=1.0").refused("ends are the same")
    run("--good", "lib=1.0", "--bad", "lib=1.3", "--own-packages").refused("--own-packages")
    run("--bad-env", "nothing").refused("both --good-env and --bad-env")
    run("--good-env", "nothing", "--bad-env", "nothing").refused("no such file")
    run(*freezes(tmp_path, ["lib==1.0"], ["lib==1.0"])).refused("same packages")
    run(*freezes(tmp_path, ["lib==1.0"], ["lib==7.7"])).refused("--bad-env", "7.7")
    run(*freezes(tmp_path, ["lib==1.0"], ["-e /home/me/lib"])).refused("editable or a local path")
    assert not (tmp_path / "ran").exists() and not (tmp_path / "bisect-runs").exists()


# From torch down.

TRITON_SETUP = """
import pathlib, setuptools
pathlib.Path("triton/built.py").write_text("OK = " + pathlib.Path("lib/Pass.cpp").read_text())
setuptools.setup(name="triton", version="3.0", packages=["triton"])
"""


@pytest.mark.slow
def test_a_triton_pin_bump_is_followed_to_the_commit_that_is_built(project, tool, index, tmp_path):
    use_real_build_tools(index)
    trees = [
        (f"Triton {n}", {"setup.py": TRITON_SETUP, "triton/__init__.py": f"N = {n}", "lib/Pass.cpp": str(n < 3)})
        for n in range(5)
    ]
    triton = commit_trees(tmp_path / "triton", trees)
    lab = project({0: write(TRITON_PIN, triton[0]), 2: write(TRITON_PIN, triton[4])}, commits=2, nightlies=False)
    (tmp_path / "gpu.yaml").write_text("kind: device\nextends: cuda\nproof: 'True'\ncards: echo one card\n")
    flags = [*lab.flags(run="python -c 'import torch, triton.built as b; assert b.OK'"), "--steady"]
    flags += ["--device", "cuda", "--recipe", "gpu.yaml", "--repo", "triton=triton"]
    result = tool(*flags)
    assert (result["repo"], result["guilty"], result["via"]) == ("triton", triton[3], lab.shas[2])
    assert found(result) == ("triton", triton[0], triton[4])
    assert result["builds"] > lab.count("build")
    assert tool(*shlex.split(result["reproduce"])[1:])["verdict"] == "fail"


@pytest.mark.slow
def test_a_vendors_library_that_only_the_wheels_require(project, tool, index):
    for minor in range(4):
        make_wheel(index, "vendor", f"9.{minor}", module("vendor", minor < 2))
    lab = project({5: write(".github/scripts/matrix.py", 'REQUIRES = "vendor==9.3"')}, commits=8, nightlies=False)
    for day, commit, requires in ((1, 0, "vendor==9.0"), (2, 8, "vendor==9.3")):
        files = {"torch/__init__.py": "", "torch/version.py": f"git_version = {lab.shas[commit]!r}\n"}
        make_wheel(lab.wheels, "torch", f"2.50.0.dev2026030{day}+cpu", files, [requires])
    code = "import importlib.util as u, sys; sys.exit(u.find_spec('vendor') and not __import__('vendor').OK)"
    make_wheel(index, "held", "1.0")
    result = tool(*lab.flags(run=f'python -c "{code}"'), "--steady", "--good", "held=1.0", "--bad", "held=1.0")
    assert result["reproduce"].endswith("--package held=1.0 --package vendor=9.2")
    assert (found(result), result["guilty"], result["via"]) == (("vendor", "9.1", "9.2"), None, lab.shas[5])


@pytest.mark.slow
def test_a_companions_pin_is_followed_and_its_bump_is_named(project, tool, index, tmp_path):
    pin = ".ci/docker/ci_commit_pins/huggingface-requirements.txt"
    shas = history(tmp_path / "transformers", "transformers", bug=7)
    publish(index, "transformers", bug=7)
    edits = {n: write(pin, f"transformers==1.{minor}\n") for n, minor in ((0, 0), (2, 1), (4, 3))}
    runner = "import transformers\nprint('cpu  eval  m')\nprint('pass' if transformers.OK else 'fail_accuracy')\n"
    edits[0] = both(edits[0], write("benchmarks/dynamo/huggingface.py", runner))
    lab = project(edits, commits=8)
    ends = ["--good", lab.shas[0], "--bad", "main", "--repo", "transformers=transformers"]
    result = tool(
        *lab.places,
        *ends,
        "--model",
        "LayoutLMForSequenceClassification",
        "--steady",
        "--python",
        sys.executable,
        "--explain",
    )
    assert (result["explanation"]["files"], result["explanation"]["stage"]) == (
        ["src/transformers/__init__.py"],
        "Dynamo",
    )
    assert (found(result), result["guilty"], result["via"]) == (("transformers", "1.1", "1.2"), shas[7], lab.shas[4])
    assert (result["good"]["commit"], result["builds"]) == (lab.shas[0], 0)
