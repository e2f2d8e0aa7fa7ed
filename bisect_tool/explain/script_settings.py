"""Translates a case's settings into those of a standalone script. `payload/repro/script.py` writes them out."""

import ast
import re
from contextlib import suppress
from typing import Any, NamedTuple

from bisect_tool.check.builtin import device_settings
from bisect_tool.check.runner_flags import freezes
from bisect_tool.model import Case, Outcome
from bisect_tool.recipe import Device
from bisect_tool.request import variables

# The tolerances for a failure that reported none, such as a NaN.
FLOAT32_TOLERANCE = 1e-4
LOW_PRECISION_TOLERANCE = 1e-3
# The script is posted in issues, so it gets only torch's own switches, and no value that could be a path or a secret.
_SWITCH = re.compile(r"(TORCH|PYTORCH|TRITON|OMP|MKL|KMP|ONEDNN|DNNL|ATEN)\w*=[\w.,:+-]{0,32}")
_INDUCTOR_CONFIG = re.compile(r"(?:--inductor-config|-c)[= ]([\w.]+)=(\S+)")


class ScriptSetting(NamedTuple):
    scope: str
    name: str
    value: Any


def settings_of(case: Case, device: Device) -> list[ScriptSetting]:
    """Returns the script's settings, except autocast and dynamic shapes, which the recording already shows."""
    environ = {**variables.steering(), **dict(case.env)}
    settings = [ScriptSetting("environ", *pair) for pair in environ.items() if _SWITCH.fullmatch("=".join(pair))]
    of_the_device = device_settings(case, device)
    settings += [ScriptSetting("backends", *pair) for pair in of_the_device.backends.items()]
    settings += [ScriptSetting("inductor", *pair) for pair in (of_the_device.inductor | _inductor_config(case)).items()]
    if case.thread_count:
        settings.append(ScriptSetting("threads", "count", case.thread_count))
    if case.backend == "aot_inductor":
        settings.append(ScriptSetting("aot", "is_on", True))
    elif case.backend != "inductor":
        settings.append(ScriptSetting("compile", "backend", case.backend))
    return settings


def _inductor_config(case: Case) -> dict[str, Any]:
    is_frozen = case.freezing if case.freezing is not None else case.dtype == "int8"
    if case.uses_runner:
        is_frozen = freezes(case)
    switches = {"freezing": is_frozen, "cpp_wrapper": case.wrapper == "cpp", "max_autotune": case.max_autotune}
    config: dict[str, Any] = {name: True for name, is_on in switches.items() if is_on}
    for name, text in _INDUCTOR_CONFIG.findall(" ".join(case.runner_args)):
        config[name] = text
        with suppress(ValueError, SyntaxError):
            config[name] = ast.literal_eval(text.capitalize() if text in ("true", "false") else text)
    return config


def tolerance_of(case: Case, failure: Outcome) -> float:
    usual = FLOAT32_TOLERANCE if case.dtype == "float32" else LOW_PRECISION_TOLERANCE
    return failure.figures.get("tolerance", usual)
