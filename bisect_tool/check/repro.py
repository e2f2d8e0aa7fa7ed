"""Starts the three steps that make a reproducer: record, shrink and verify. payload/repro does the work.

Each step leaves its files in a folder beside its log, which is also copied back from a cluster's node.
"""

import json
import os
import re
import shutil
from dataclasses import replace
from pathlib import Path

from bisect_tool.check.builtin import PACKAGE, importable_payload
from bisect_tool.check.command import run_script
from bisect_tool.check.signature import crash_cause
from bisect_tool.check.spec import CheckRun, CheckSpec
from bisect_tool.model import Outcome
from bisect_tool.model.environment import Environment
from bisect_tool.model.reproducer import SCRIPT

RECORDING_BACKEND = "bisect_acc_record"
SHRUNK = "result.json"
GENERATED_CODE = "generated_code.txt"
_A_PART = "a part with"
# /tmp/torchinductor/ab/cab12.py, or a hash by itself. They differ between any two runs.
_PATH_OR_HASH = re.compile(r"(?:/[\w.+@=-]+){2,}|\b[0-9a-zA-Z]{40,}\b")


def folder_beside(log: Path) -> Path:
    return log.with_suffix("")


def _new_folder(spec: CheckSpec) -> Path:
    folder = folder_beside(spec.log).absolute()
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def recording(spec: CheckSpec, environment: Environment) -> CheckSpec:
    """Returns the case's check with its compiler replaced by a backend that records the model's calls."""
    path = importable_payload(environment)
    # Register the backend as an entry point, since the benchmark runner takes a backend only by name.
    distribution = path / f"{RECORDING_BACKEND}-0.dist-info"
    distribution.mkdir()
    (distribution / "METADATA").write_text(f"Name: {RECORDING_BACKEND}\nVersion: 0\n")
    entry_point = f"{RECORDING_BACKEND} = {PACKAGE}.repro.record:backend"
    (distribution / "entry_points.txt").write_text(f"[torch_dynamo_backends]\n{entry_point}\n")

    env = dict(spec.case.env)
    usual_path = env.get("PYTHONPATH", environment.env.get("PYTHONPATH"))
    env["PYTHONPATH"] = os.pathsep.join(filter(None, [usual_path, str(path)]))
    env["BISECT_ACC_PROGRAMS"] = str(_new_folder(spec))
    return replace(spec, case=replace(spec.case, backend=RECORDING_BACKEND, env=tuple(env.items())))


def run_shrinker(spec: CheckSpec, environment: Environment) -> CheckRun:
    """Shrinks the recorded programs in the folder `case.inputs`. The verdict is "fail" if some part of them fails."""
    order = environment.scratch / "order.json"
    order.write_text(json.dumps({**spec.probing, "programs": spec.case.inputs}))
    folder = _new_folder(spec)
    command: list[str | Path] = [environment.python, "-m", f"{PACKAGE}.repro.shrink", order, folder]
    done = spec.start(environment, command, cwd=importable_payload(environment))
    if done.code != 0:
        return CheckRun(Outcome("skip", crash_cause(done).signature), done.output)
    drafts = json.loads((folder / SHRUNK).read_text())["drafts"]
    if not drafts:
        return CheckRun(Outcome("pass"), done.output)
    return CheckRun(Outcome("fail", f"{_A_PART} {len(drafts[0]['calls'])} of its calls fails"), done.output)


def is_a_part_that_fails(outcome: Outcome) -> bool:
    """Returns whether this is the outcome of a shrinker that has succeeded."""
    return outcome.signature.startswith(_A_PART)


def run_reproducer(spec: CheckSpec, environment: Environment) -> CheckRun:
    """Runs the case's script beside its `inputs`, away from the user's files, and saves Inductor's generated code."""
    folder = environment.scratch / "script"
    folder.mkdir()
    if spec.case.inputs:
        shutil.copy(spec.case.inputs, folder)
    if spec.probing.get("locate"):
        return _locate_in(folder / SCRIPT, spec, environment)
    run = run_script(replace(spec, cwd=folder), environment)
    (_new_folder(spec) / GENERATED_CODE).write_text(_generated_code(environment.scratch), "utf-8")
    return run


def _locate_in(script: Path, spec: CheckSpec, environment: Environment) -> CheckRun:
    """Runs the case's script under PyTorch's compiler bisector."""
    script.write_text(spec.case.script or "", "utf-8")
    result = environment.scratch / "location.json"
    command: list[str | Path] = [environment.python, "-m", f"{PACKAGE}.locate", script, result]
    done = spec.start(environment, command, cwd=importable_payload(environment))
    if done.code != 0:
        return CheckRun(Outcome("skip", crash_cause(done).signature), done.output)
    return CheckRun(Outcome("pass", location=json.loads(result.read_text())), done.output)


def _generated_code(scratch: Path) -> str:
    """Returns Inductor's wrapper code with its kernels, or AOTInductor's sources, in the order they were written."""
    cache = scratch / "torchinductor_cache_dir"
    files = [*cache.glob("*/*.py"), *cache.glob("*/*.wrapper.cpp"), *cache.glob("*/*.kernel.cpp")]
    texts = [path.read_text("utf-8", "replace") for path in sorted(files, key=lambda path: path.stat().st_mtime_ns)]
    generated = [text for text in texts if "def benchmark_compiled_module" in text or "#include" in text]
    return _PATH_OR_HASH.sub("...", "\n".join(generated))
