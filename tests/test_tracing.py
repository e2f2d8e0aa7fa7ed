"""What the trace of a check holds, and that the check cannot tell."""

import os
import signal
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from bisect_tool.engine.tracing import Tracing

LIBRARY = """
import functools, pathlib

def first(): pass
def second(): pass
def idle(): pass
def template(): return pathlib.Path(__file__).with_name("read.jinja").read_text()
def call(function): function()

class Graph:
    @functools.lru_cache(None)
    def lower(self):
        def inner(): yield
        def idle(): pass
        return [list(inner()) for _ in range(2)]

    def first(self): pass
"""
# Others than the one that runs the tests, as paths with `:` between them.
PYTHONS = [sys.executable, *filter(None, os.environ.get("MORE_PYTHONS", "").split(":"))]


@pytest.fixture(params=PYTHONS)
def traced(request, tmp_path):
    """Runs a script beside a small `torch`, and gives the process and its trace."""
    subprocess.run([request.param, "-m", "venv", "--without-pip", tmp_path / "env"], check=True)
    site = next(tmp_path.glob("env/lib/*/site-packages"))
    files = {"__init__.py": "", "lib.py": LIBRARY, "unused.py": "", "broken.py": "def (", "read.jinja": "x"}
    (site / "torch").mkdir()
    for name, text in {**files, "unread.jinja": "x"}.items():
        (site / "torch" / name).write_text(text)

    def run(script, *, is_traced=True):
        (tmp_path / "script.py").write_text(script)
        tracing = Tracing(site, tmp_path, ["torch"]) if is_traced else None
        command = [tmp_path / "env/bin/python", tmp_path / "script.py"]
        done = subprocess.run(command, cwd=tmp_path, text=True, capture_output=True, timeout=120)
        return done, tracing and tracing.result()

    return run


def test_it_holds_what_ran_and_nothing_else(traced):
    done, trace = traced("from torch import lib\nlib.first()\nlib.Graph().lower()\nlib.template()")
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
    ran = ["<module>", "Graph", "Graph.lower", "Graph.lower.inner", "first", "template"]
    assert trace.functions == {"torch/__init__.py": ["<module>"], "torch/lib.py": ran}
    assert trace.opened in (["torch/read.jinja"], None)  # None on a file system without times of access


@pytest.mark.parametrize(
    "how",
    [
        "threading.Thread(target=lib.second).start()",
        "multiprocessing.get_context('fork').Process(target=lib.second).start()",
        "multiprocessing.get_context('spawn').Process(target=lib.second).start()",
        "subprocess.run([sys.executable, '-I', '-c', 'from torch import lib; lib.second()'], env={})",
        "lib.second(); os._exit(0)",
        "lib.second(); os._exit = pickle.loads(pickle.dumps(os._exit))",
    ],
)
def test_it_follows_threads_children_and_sudden_exits(traced, how):
    imports = "import multiprocessing, os, pickle, subprocess, sys, threading\nfrom torch import lib"
    done, trace = traced(f"{imports}\nif __name__ == '__main__':\n    {how}\n")
    assert done.returncode == 0, done.stderr
    assert trace.has_run("torch/lib.py", "second") and not trace.has_run("torch/lib.py", "idle")


def test_a_process_that_is_killed_leaves_what_it_had_run(traced):
    hang = "while 'first' not in open('ran').read(): time.sleep(0.01)"
    done, trace = traced(f"import os, time\nfrom torch import lib\nlib.first()\n{hang}\nos.kill(os.getpid(), 9)")
    assert done.returncode == -signal.SIGKILL
    assert trace.has_run("torch/lib.py", "first") and not trace.has_run("torch/lib.py", "idle")


def test_a_crash_keeps_its_signal_and_leaves_its_stack(traced):
    done, trace = traced("import ctypes\nfrom torch import lib\nlib.call(lambda: ctypes.string_at(0))")
    assert (done.returncode, done.stderr) == (-signal.SIGSEGV, "")
    assert trace.has_run("torch/lib.py", "call") and not trace.has_run("torch/lib.py", "idle")


@pytest.mark.parametrize(
    "script", ["import torch.broken", "import torch.absent", "import torch.lib; torch.lib.call(1)"]
)
def test_a_failure_reads_the_same_with_and_without(traced, script):
    plain, _ = traced(script, is_traced=False)
    done, trace = traced(script)
    assert trace and plain.returncode == 1
    assert (done.returncode, done.stderr) == (plain.returncode, plain.stderr)


def test_a_check_that_never_imports_the_project_has_none(traced):
    assert traced("import json")[1] is None


COMPILE = """
import site, sys
site.addsitedir(sys.argv[1])
import torch
from torch._dynamo.utils import counters

model = torch.nn.Sequential(torch.nn.Linear(2, 2), torch.nn.Hardswish())
torch.compile(model, backend="eager", fullgraph=True)(torch.ones(2))
print(counters["stats"]["unique_graphs"], len(counters["graph_break"]))
"""


@pytest.mark.slow
def test_real_dynamo_compiles_one_whole_graph_under_it(tmp_path):
    site = tmp_path / "site"
    site.mkdir()
    (site / "torch").symlink_to(Path(sysconfig.get_path("purelib"), "torch"))
    tracing = Tracing(site, tmp_path, ["torch"])
    env = os.environ | {"PYTHONPATH": str(site)}
    done = subprocess.run([sys.executable, "-c", COMPILE, site], env=env, text=True, capture_output=True)
    assert done.stdout == "1 0\n", done.stderr

    trace = tracing.result()
    assert trace.has_run("torch/_dynamo/output_graph.py", "OutputGraph.compile_subgraph")
    assert trace.has_run("torch/nn/functional.py", "hardswish")
    assert not trace.has_run("torch/nn/functional.py", "hardtanh")


COUNT_FRAMES = """
import sys
if sys.argv[1]:
    from bisect_tool.payload import guard
    guard.install([], "", sys.argv[1], [])
import torch
from torch._dynamo.utils import counters

def forward(x):
    open(sys.executable, "rb").close()
    return x.sin()

torch.compile(forward, backend="eager")(torch.ones(2))
print(counters["frames"]["total"])
"""


@pytest.mark.slow
def test_recording_the_opened_files_adds_no_frame_to_dynamos_count(tmp_path):
    plain, recorded = (
        subprocess.check_output([sys.executable, "-c", COUNT_FRAMES, record]) for record in ("", tmp_path / "imported")
    )
    assert plain == recorded and os.fsencode(sys.executable) in (tmp_path / "opened").read_bytes()


def test_operators_are_read_from_the_generated_code(traced, tmp_path):
    (tmp_path / "torchinductor_cache_dir/ab").mkdir(parents=True)
    code = "extern_kernels.addmm(a, b)\ncpp_fused_hardswish_mul_12(a)\nb = torch.ops.aten.sort.default(a)\n"
    (tmp_path / "torchinductor_cache_dir/ab/cab.py").write_text(code)
    assert traced("import torch")[1].operators == ["addmm", "hardswish_mul", "sort"]
