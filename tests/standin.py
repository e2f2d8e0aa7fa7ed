"""A tiny project shaped like PyTorch: real git history, a compiled library, nightly wheels and a runner."""

import os
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

START = 1772323200  # 2026-03-01
COMPILER, OPS = "torch/compiler.py", "torch/csrc/ops.c"

SETUP = """
import os, pathlib, shutil, subprocess, zipfile
head = os.environ.get("HEAD") or subprocess.check_output(["git", "rev-parse", "HEAD"], text=True).strip()
version = os.environ.get("PYTORCH_BUILD_VERSION", "2.50.0a0+git" + head[:7])
if "HEAD" not in os.environ:
    print("build", file=open(LEDGER, "a"))
stage = pathlib.Path("build/lib")
shutil.copytree("torch", stage / "torch", dirs_exist_ok=True, ignore=shutil.ignore_patterns("csrc"))
flags = os.environ.get("VENDOR_FLAGS", "").split()
if os.path.exists("generate.py"):
    exec(open("generate.py").read())
if subprocess.call(["cc", "-shared", "-fPIC", *flags, "torch/csrc/ops.c", "-o", stage / "torch/libops.so"]):
    raise SystemExit(1)
(stage / "torch/version.py").write_text(f"__version__ = {version!r}\\ngit_version = {head!r}\\n")
needs = open("needs.txt").read().split() if os.path.exists("needs.txt") else []
os.makedirs("dist", exist_ok=True)
with zipfile.ZipFile(f"dist/torch-{version}-py3-none-any.whl", "w") as wheel:
    for path in stage.rglob("*.*"):
        wheel.write(path, path.relative_to(stage))
    info = f"torch-{version}.dist-info"
    rows = ["Metadata-Version: 2.1", "Name: torch", f"Version: {version}", *(f"Requires-Dist: {n}" for n in needs)]
    wheel.writestr(f"{info}/METADATA", "\\n".join(rows) + "\\n")
    wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\nTag: py3-none-any\\n")
    wheel.writestr(f"{info}/RECORD", "")
"""

RUNNER = """
import argparse, os, sys

parser = argparse.ArgumentParser(allow_abbrev=False)
for flag in ("--accuracy", "--performance", "--inference", "--training", "--float32", "--amp", "--inductor",
             "--freezing", "--channels-last", "--no-skip", "--dashboard", "--dynamic-shapes", "--dynamic-batch-only"):
    parser.add_argument(flag, action="store_true")
for flag in ("-d", "--only", "--output", "--threads", "--batch-size", "--timeout", "-n", "--backend"):
    parser.add_argument(flag)
args = parser.parse_args()
print("check", file=open(LEDGER, "a"))
TOLERANCE = 0.0001
try:
    exec(open(f"torchbenchmark/torchbenchmark/models/{args.only}/__init__.py").read())
except Exception:
    import traceback
    print(traceback.format_exc())
    status = "eager_fail_to_run"
else:
    print(f"cpu  eval  {args.only}")
    from torch.compiler import compiled
    error = abs(compiled(1) - 1)
    status = "fail_accuracy" if error > 0.03 + TOLERANCE / 10 else "pass"
    if status != "pass":
        print(f"RMSE (res-fp64): {error:.5f}, (ref-fp64): 0.01000 and shape=torch.Size([4, 8]). "
              f"res.dtype: torch.float32, multiplier: 3.000000, tol: {TOLERANCE:f}", file=sys.stderr)
print(status)
open(args.output, "a").write(f"dev,name,batch_size,accuracy\\ncpu,{args.only},4,{status}\\n")
"""

FILES = {
    ".gitignore": "build/\ndist/\n",
    "version.txt": "2.50.0a0\n",
    "setup.py": SETUP,
    OPS: "#ifndef VENDOR\n#define VENDOR 0\n#endif\n\n#define SHIFT 0\n\n#define SLOPE 1\n\n"
    "int op(int x) { return SLOPE * x + SHIFT + VENDOR; }\n",
    "torch/__init__.py": "import ctypes, os\nops = ctypes.CDLL(os.path.join(os.path.dirname(__file__), 'libops.so'))\n",
    COMPILER: "import random\nimport torch\n\nFACTOR = 1\n\n\n\nOFFSET = 0\n\n\n\nFLAKE = 0\n\n\n\nCOST = 1\n\n\n\n"
    "def compiled(x):\n    return torch.ops.op(x) * FACTOR + OFFSET + (random.random() < FLAKE)\n",
    "benchmarks/dynamo/torchbench.py": RUNNER,
    "benchmarks/dynamo/huggingface.py": RUNNER,
    "benchmarks/dynamo/timm_models.py": RUNNER,
    "benchmarks/dynamo/torchbench_models_list.txt": "alexnet,128\nresnet18,8\n",
    "benchmarks/dynamo/huggingface_models_list.txt": "LayoutLMForSequenceClassification,32\n",
    "benchmarks/dynamo/timm_models_list.txt": "dla102 128\n",
}

CHECK = """
import random, sys
print("check", file=open(LEDGER, "a"), flush=True)
from torch.compiler import COST, compiled
print("took", COST * random.gauss(100, 2), "ms")
sys.exit(None if compiled(1) == 1 else "wrong result")
"""
# The flags that search for a change in the time that the check prints.
TIMING = ("--scenario", "performance", "--metric", r"took (\S+) ms")


def git(folder, *arguments, stdin=None, env=None):
    who = {f"GIT_{role}_{part}": "a@example.com" for role in ("AUTHOR", "COMMITTER") for part in ("NAME", "EMAIL")}
    command = ["git", "-c", "protocol.file.allow=always", "-C", folder, *arguments]
    options = {"input": stdin, "env": os.environ | who | (env or {}), "text": True, "capture_output": True}
    return subprocess.run(command, check=True, **options).stdout.strip()


def change(path, old, new):
    def edit(files):
        assert old in files[path]
        files[path] = files[path].replace(old, new, 1)

    return edit


def write(path, text):
    return lambda files: files.__setitem__(path, text)


def both(*edits):
    return lambda files: [edit(files) for edit in edits]


PYTHON_BUG, PYTHON_FIX = change(COMPILER, "FACTOR = 1", "FACTOR = 2"), change(COMPILER, "FACTOR = 2", "FACTOR = 1")
NATIVE_BUG, NATIVE_FIX = change(OPS, "SHIFT 0", "SHIFT 1"), change(OPS, "SHIFT 1", "SHIFT 0")
SLOWDOWN = change(COMPILER, "COST = 1", "COST = 1.2")
BREAK_BUILD, MEND_BUILD = change(OPS, "int op", "#error wip\nint op"), change(OPS, "#error wip\n", "")


def commit_trees(repo, trees, *, branch="main", parent=None, seconds=3600, start=START):
    """A tree maps paths to text, or to a tuple that holds a submodule's commit."""
    if not (repo / ".git").exists():
        repo.mkdir(parents=True, exist_ok=True)
        git(repo, "init", "-q", "-b", "main")
    stream, before, count = [], {}, 0
    for count, (message, files) in enumerate(trees, start=1):
        who = f"Test Author <a@example.com> {start + (count - 1) * seconds} +0000"
        stream += [f"commit refs/heads/{branch}", f"committer {who}", f"data {len(message.encode())}", message]
        stream += [f"from {parent}"] * bool(parent and count == 1)
        stream += [f"D {path}" for path in before if path not in files]
        for path, text in files.items():
            if text != before.get(path) and isinstance(text, tuple):
                stream.append(f"M 160000 {text[0]} {path}")
            elif text != before.get(path):
                stream += [f"M 644 inline {path}", f"data {len(text.encode())}", text]
        before = dict(files)
    git(repo, "fast-import", "--quiet", stdin="\n".join(stream) + "\n")
    return git(repo, "rev-list", "--reverse", f"-{count}", branch).split()


def make_wheel(folder, name, version, files=None, requires=(), tag="py3-none-any"):
    folder.mkdir(parents=True, exist_ok=True)
    stem = f"{name.replace('-', '_')}-{version}"
    rows = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}", *(f"Requires-Dist: {r}" for r in requires)]
    with zipfile.ZipFile(folder / f"{stem}-{tag}.whl", "w") as wheel:
        for path, text in (files or {f"{name}/__init__.py": f"VERSION = {version!r}\n"}).items():
            wheel.writestr(path, text)
        wheel.writestr(f"{stem}.dist-info/METADATA", "\n".join(rows) + "\n")
        wheel.writestr(f"{stem}.dist-info/WHEEL", f"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: {tag}\n")
        wheel.writestr(f"{stem}.dist-info/RECORD", "")
    return folder / f"{stem}-{tag}.whl"


class StandIn:
    """Odd commits are native and even ones Python, unless `edits` says otherwise. Each day has a nightly."""

    def __init__(self, root, edits, *, commits=24, per_day=8, nightlies=True, vendor_bug_from=None, messages=None):
        self.root, self.repo, self.wheels = root, root / "pytorch", root / "wheels"
        self.ledger, self.script, self.per_day = root / "ledger", root / "check.py", per_day
        self.wheels.mkdir(parents=True)
        self.ledger.write_text("")
        self.script.write_text(self._with_ledger(CHECK))
        trees = self._trees(edits, commits, messages or {})
        self.shas = commit_trees(self.repo, trees, seconds=86400 // per_day)
        git(self.repo, "reset", "-q", "--hard")
        self.nightly_commits = []
        for index in range(0, commits + 1, per_day) if nightlies else ():
            self._nightly(index, vendor_bug_from is not None and index >= vendor_bug_from)

    def _with_ledger(self, text):
        return text.replace("LEDGER", repr(str(self.ledger)))

    def _trees(self, edits, commits, messages):
        files = {path: self._with_ledger(text) for path, text in FILES.items()}
        for index in range(commits + 1):
            filler = (
                write("aten/other.cpp", files.get("aten/other.cpp", "") + f"int n{index};\n")
                if index % 2
                else write("torch/other.py", f"N = {index}\n")
            )
            edits.get(index, filler)(files)
            link = f"Pull Request resolved: https://github.com/pytorch/pytorch/pull/{500 + index}"
            yield messages.get(index, f"Commit {index} (#{500 + index})\n\n{link}\n"), files

    def _nightly(self, index, vendor_bug):
        day, parents = 1 + index // self.per_day, [word for sha in self.nightly_commits[-1:] for word in ("-p", sha)]
        subject = f"2026-03-{day:02} nightly release ({self.shas[index]})"
        self.nightly_commits.append(
            git(self.repo, "commit-tree", f"{self.shas[index]}^{{tree}}", *parents, "-m", subject)
        )
        git(self.repo, "update-ref", "refs/heads/nightly", self.nightly_commits[-1])
        self.publish(self.nightly_commits[-1], f"2.50.0.dev202603{day:02}+cpu", "-DVENDOR=1" * vendor_bug)

    def publish(self, commit, version, flags=""):
        with tempfile.TemporaryDirectory() as folder:
            subprocess.run(f"git -C '{self.repo}' archive {commit} | tar -x", shell=True, cwd=folder, check=True)
            env = os.environ | {"HEAD": commit, "PYTORCH_BUILD_VERSION": version, "VENDOR_FLAGS": flags}
            subprocess.run([sys.executable, "-S", "setup.py"], cwd=folder, env=env, capture_output=True)
            for wheel in Path(folder).glob("dist/*.whl"):
                (self.wheels / wheel.name).write_bytes(wheel.read_bytes())

    def printing_its_error(self):
        """Has the check print its error as PyTorch's runner does, which gives each bug a fingerprint."""
        line = 'print(f"RMSE (res-fp64): {abs(compiled(1) - 1) * 0.41873:.5f}, (ref-fp64): 0.00010")\n'
        self.script.write_text(self.script.read_text().replace("sys.exit(", f"{line}sys.exit("))
        return self

    def count(self, what):
        return self.ledger.read_text().split().count(what)

    @property
    def places(self):
        return ["--repo", self.repo, "--wheels", self.wheels]

    def flags(self, good=0, bad=-1, run=None):
        ends = [*(["--good", self.shas[good]] if good is not None else []), "--bad", self.shas[bad]]
        return [*self.places, *ends, "--run", run or f"python '{self.script}'", "--out", self.root / "out"]

    def own_build_flags(self):
        python = f"'{sys.executable}' -BS"
        commands = ["--build", f"{python} setup.py", "--run", f"PYTHONPATH=build/lib {python} '{self.script}'"]
        return ["--repo", self.repo, "--good", self.shas[0], "--bad", "main", *commands]

    def torchbench(self, models=("alexnet", "resnet18", "detectron2_fasterrcnn_r_50_fpn"), source=""):
        for model in models:
            folder = self.root / "benchmark" / "torchbenchmark" / "models" / model
            folder.mkdir(parents=True)
            (folder / "__init__.py").write_text(source)
        return self.root / "benchmark"
