"""Starts the built-in check and reads its result. payload/check.py is the part that runs in the environment."""

import json
import os
import shutil
from dataclasses import replace
from pathlib import Path
from typing import Any

from bisect_tool import payload
from bisect_tool.check.figures import finite_only
from bisect_tool.check.signature import failure
from bisect_tool.check.spec import CheckRun, CheckSpec
from bisect_tool.errors import InputError
from bisect_tool.model import Case, Outcome
from bisect_tool.model.environment import Environment
from bisect_tool.process import Finished
from bisect_tool.recipe import Device
from bisect_tool.recipe.schema import BuiltinCheck

# The payload's name in the environment under test.
PACKAGE = "_bisect_acc_payload"
# The payload prints this, so that a crash while loading can be told from a later one.
LOADED = "bisect-acc: the model is loaded"
# The seed of PyTorch's benchmark runner.
SEED = 1337
CUDA_GRAPHS_VARIABLE = "TORCHINDUCTOR_CUDAGRAPHS"
OPTIONS = ("tolerance",)
# The payload's folder takes the place of the working directory on the path, so that nothing there shadows a package.
_LAUNCH = f"import runpy, sys; sys.path[0] = sys.argv.pop(1); runpy.run_module('{PACKAGE}.check', None, '__main__')"


def device_settings(case: Case, device: Device) -> BuiltinCheck:
    """Returns the settings that PyTorch's benchmark runner would use on this device. A user's command gets none."""
    if not device.builtin_check or case.is_command:
        return BuiltinCheck()
    inductor = dict(device.builtin_check.inductor)
    if CUDA_GRAPHS_VARIABLE in {**os.environ, **dict(case.env)} or "--disable-cudagraphs" in case.runner_args:
        inductor.pop("triton.cudagraphs", None)
    # Only an accuracy check needs exact arithmetic. A timing should measure the model as it is really run.
    return BuiltinCheck(device.builtin_check.backends if case.scenario == "accuracy" else {}, inductor)


def _settings(spec: CheckSpec) -> dict[str, Any]:
    """Returns the case in the form that the payload reads."""
    case = spec.case
    return {
        **vars(case),
        "device": spec.device.torch_device,
        "threads": case.thread_count,
        "loaded_mark": LOADED,
        "options": dict(case.options),
        "seed": SEED,
        "reseed": False,
        "device_settings": vars(device_settings(case, spec.device)),
        "switches": {},
        "locate": False,
        **spec.probing,
    }


def _crash_outcome(spec: CheckSpec, environment: Environment, done: Finished) -> Outcome:
    outcome = failure(done, own_environment=environment.is_own)
    if LOADED in done.stdout:
        return outcome
    remedy = outcome.remedy or f"the model does not load; see {spec.log}"
    return replace(outcome, verdict="skip", remedy=remedy, unloaded=True)


def _read_outcome(result_file: Path) -> Outcome:
    result = json.loads(result_file.read_text())
    if "unusable" in result:
        raise InputError(result["unusable"])
    outcome = Outcome(**result)
    return replace(outcome, figures=finite_only(outcome.figures))


def importable_payload(environment: Environment) -> Path:
    """Copies the payload into the check's scratch folder, and returns the folder to put on `sys.path`."""
    folder = environment.scratch / "path"
    shutil.copytree(payload.FOLDER, folder / PACKAGE, ignore=shutil.ignore_patterns("__pycache__"), dirs_exist_ok=True)
    return folder


def run_builtin(spec: CheckSpec, environment: Environment) -> CheckRun:
    import_folder = importable_payload(environment)
    case_file = environment.scratch / "case.json"
    result_file = environment.scratch / "result.json"
    case_file.write_text(json.dumps(_settings(spec)))

    command = [environment.python, "-c", _LAUNCH, str(import_folder), str(case_file), str(result_file)]
    done = spec.start(environment, command)
    if done.code != 0 or not result_file.exists():
        return CheckRun(_crash_outcome(spec, environment, done), done.output)
    return CheckRun(_read_outcome(result_file), done.output)
