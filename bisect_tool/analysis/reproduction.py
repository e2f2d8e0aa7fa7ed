"""The command that runs a probe again."""

import re
import shlex
from dataclasses import replace

from bisect_tool.engine.case_search import CaseSearch
from bisect_tool.model import Case
from bisect_tool.search import Probe
from bisect_tool.urls import without_password

_REPEATED = {"env": "--env", "options": "--option"}


def _case_flags(case: Case) -> list[str]:
    flags = []
    for name, value in replace(case, kind=None).as_dict().items():
        flag = f"--{name.replace('_', '-')}"
        if name in _REPEATED:
            flags += [word for key, text in value.items() for word in (_REPEATED[name], f"{key}={text}")]
        elif name == "runner_args":
            flags += [f"--runner-arg={argument}" for argument in value]
        else:
            flags += [flag] if value is True else [f"--no-{name}"] if value is False else [flag, str(value)]
    return flags


def reproduction(hunt: CaseSearch, probe: Probe) -> str:
    request, course, revision = hunt.session.request, hunt.course, hunt.course.line.revisions[probe.position]
    words = ["bisect-acc", "check", *_case_flags(hunt.subject.case), "--at", revision.commit]
    words += [word for path, sha in revision.pins for word in ("--pin", f"{path}={sha}")]
    if probe.base.key != course.line.keys[probe.position]:
        words += ["--over", probe.base.commit or course.line.revisions[probe.base.position].commit]
    words += [
        word for name, place in request.repos.items() for word in ("--repo", f"{name}={place}" if name else place)
    ]
    for flag in ("wheels", "python", "build", "runner", "torchbench"):
        words += [f"--{flag}", str(getattr(request, flag))] if getattr(request, flag) else []
    repeated = {"--with": request.requirements, "--patch": request.patches, "--recipe": request.recipes.files}
    words += [word for flag, values in repeated.items() for value in values for word in (flag, str(value))]
    words = [without_password(word) if re.match(r"(\S+=)?https?://", word) else word for word in words]
    switches = [name for name in ("wheels_only", "no_wheels", "own_packages") if getattr(request, name)]
    return shlex.join(words + [f"--{name.replace('_', '-')}" for name in switches])
