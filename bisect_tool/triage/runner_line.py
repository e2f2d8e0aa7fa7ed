"""The arguments of PyTorch's benchmark runner: torchbench.py, huggingface.py or timm_models.py."""

import argparse
import re
from functools import cache
from typing import NoReturn

from bisect_tool.errors import InputError
from bisect_tool.triage.vocabulary import Settings, is_placeholder, written

# For each of a case's fields: the flags that set it, and the value that each gives.
_SWITCHES: dict[str, dict[str, object]] = {
    "scenario": {"--accuracy": "accuracy", "--performance": "performance"},
    "mode": {"--inference": "inference", "--training": "training"},
    "dtype": {"--float32": "float32", "--float16": "float16", "--bfloat16": "bfloat16", "--amp": "amp"},
    "backend": {"--inductor": "inductor", "--export-aot-inductor": "aot_inductor"},
    "shape": {"--dynamic-shapes": "dynamic", "--dynamic-batch-only": "dynamic"},
    "wrapper": {"--cpp-wrapper": "cpp"},
    "channels_last": {"--channels-last": True},
    "freezing": {"--freezing": True},
}
_AMP_DTYPES = {"bfloat16": "amp_bf16", "float16": "amp_fp16"}
# These flags and their values only say where a CI job writes, and which models it takes.
_DROPPED = (
    "--output", "--output-directory", "--total-partitions", "--partition-id",
    "--filter", "-k", "--exclude", "-x", "--exclude-exact",
)  # fmt: skip
# The flag at the start of an argument: `--Only` in `--Only=T5Small`, or `-D` in `-Dcuda`.
_FLAG = re.compile(r"^--[\w-]+|^-[A-Z]")


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"cannot read the runner's line: {message}")


@cache
def _parser() -> _Parser:
    parser = _Parser(allow_abbrev=False, add_help=False)
    for field, switches in _SWITCHES.items():
        for flag, value in switches.items():
            parser.add_argument(flag, dest=field, action="store_const", const=value)
    parser.add_argument("--only", dest="model")
    parser.add_argument("--devices", "--device", "-d", dest="device")
    parser.add_argument("--threads", "-t")
    parser.add_argument("--batch-size", "--batch_size", dest="batch_size")
    parser.add_argument("--backend")
    parser.add_argument("--amp-dtype")
    parser.add_argument("--inductor-compile-mode")
    for flag in _DROPPED:
        parser.add_argument(flag, dest="dropped")
    parser.add_argument("--disable-output", dest="dropped", action="store_true")
    return parser


def is_switch(flag: str) -> bool:
    """Whether the flag is known to take no value."""
    return any(flag in switches for switches in _SWITCHES.values()) or bool(
        written("runner_flags.harmless").fullmatch(flag)
    )


def runner_settings(suite: str, arguments: list[str]) -> Settings:
    """Arguments that stand for none of a case's fields become its `runner_args`."""
    arguments = [_FLAG.sub(lambda flag: flag[0].lower(), argument) for argument in arguments]
    parsed, runner_args = _parser().parse_known_args(arguments)

    # The runner freezes only when told to, while a case may do so by default.
    settings: Settings = {"suite": suite, "freezing": False}
    for name, value in vars(parsed).items():
        if name == "dropped" or value is None or is_placeholder(str(value)):
            continue
        if name in ("device", "backend", "amp_dtype"):
            value = value.lower()
        settings[name] = value

    amp_dtype = settings.pop("amp_dtype", None)
    if amp_dtype and settings.get("dtype") == "amp":
        if amp_dtype not in _AMP_DTYPES:
            raise InputError(f"cannot read the runner's line: --amp-dtype is bfloat16 or float16, not {amp_dtype!r}")
        settings["dtype"] = _AMP_DTYPES[amp_dtype]
    compile_mode = settings.pop("inductor_compile_mode", "default")
    if compile_mode == "max-autotune":
        settings["max_autotune"] = True
    elif compile_mode != "default":
        runner_args.append(f"--inductor-compile-mode={compile_mode}")
    # A dynamic shape by itself means a dynamic batch only. This flag alone asks for more, so it is passed on.
    if "--dynamic-shapes" in arguments and "--dynamic-batch-only" not in arguments:
        runner_args.append("--dynamic-shapes")
    if runner_args:
        settings["runner_args"] = runner_args
    return settings
