"""The host's side of the built-in check."""

import json
import math
import shutil
from dataclasses import replace

from bisect_tool import payload
from bisect_tool.check.signature import failure
from bisect_tool.check.spec import CheckSpec
from bisect_tool.errors import InputError
from bisect_tool.model import Outcome
from bisect_tool.model.environment import Environment

PACKAGE = "_bisect_acc_payload"
LOADED = "bisect-acc: the model is loaded"
SEED = 1337
OPTIONS = ("tolerance",)


def run_builtin(spec: CheckSpec, environment: Environment) -> tuple[Outcome, str]:
    case, scratch = spec.case, environment.scratch
    settings = {**vars(case), "device": spec.device.torch_device, "threads": case.thread_count, "loaded_mark": LOADED}
    settings |= {"options": dict(case.options), "seed": SEED, "reseed": False, "switches": {}, "locate": False}
    (scratch / "case.json").write_text(json.dumps(settings | spec.probing))
    shutil.copytree(payload.FOLDER, scratch / "path" / PACKAGE, ignore=shutil.ignore_patterns("__pycache__"))
    launch = f"import runpy, sys; sys.path[0] = sys.argv.pop(1); runpy.run_module('{PACKAGE}.check', None, '__main__')"
    files = [str(scratch / name) for name in ("path", "case.json", "result.json")]
    done = spec.start(environment, [environment.python, "-c", launch, *files])
    if done.code != 0 or not (scratch / "result.json").exists():
        outcome = failure(done, own_environment=environment.is_own)
        if LOADED in done.stdout:
            return outcome, done.output
        remedy = outcome.remedy or f"the model does not load; see {spec.log}"
        return replace(outcome, verdict="skip", remedy=remedy, unloaded=True), done.output
    result = json.loads((scratch / "result.json").read_text())
    if "unusable" in result:
        raise InputError(result["unusable"])
    result["figures"] = {name: value for name, value in result.get("figures", {}).items() if math.isfinite(value)}
    return Outcome(**result), done.output
