"""A case in the flags of PyTorch's benchmark runner, for a runner of any age."""

from dataclasses import dataclass, field
from pathlib import Path

from bisect_tool.model import Case
from bisect_tool.recipe import Device


class UnhonouredError(Exception):
    """The commit has no way to apply a setting, and would ignore it without a word."""


@dataclass(frozen=True)
class Abilities:
    """Read from source. A flag that is not seen is passed all the same, since the runner refuses what it lacks."""

    runner: str = ""
    inductor_config: str | None = None

    @classmethod
    def read(cls, runner: Path, site: Path | None) -> "Abilities":
        config = site / "torch" / "_inductor" / "config.py" if site else None
        return cls(
            "\n".join(path.read_text("utf-8", "replace") for path in sorted(runner.glob("*.py"))),
            config.read_text("utf-8", "replace") if config and config.exists() else None,
        )

    def has(self, flag: str) -> bool:
        return f'"{flag}"' in self.runner or f"'{flag}'" in self.runner

    def lacks(self, flag: str) -> bool:
        return self.has("--accuracy") and not self.has(flag)

    def reads(self, variable: str) -> bool:
        return variable in (self.inductor_config or "")


@dataclass
class Invocation:
    flags: list[str] = field(default_factory=list)
    env: dict[str, str] = field(default_factory=dict)


def freezes(case: Case) -> bool:
    """By default, as the nightly CPU runs do."""
    usual = case.device == "cpu" and case.mode == "inference" and case.backend in ("inductor", "aot_inductor")
    return usual if case.freezing is None else case.freezing


def _precision(case: Case, device: Device, abilities: Abilities) -> list[str]:
    if case.dtype == "int8":
        raise UnhonouredError("the runner has no PT2E int8; use a model file or timm:, hf: or torchvision:")
    if not case.dtype.startswith("amp_"):
        return [f"--{case.dtype}"]
    wanted = "bfloat16" if case.dtype == "amp_bf16" else "float16"
    implied = "bfloat16" if device.torch_device == "cpu" else "float16"
    return ["--amp"] if abilities.lacks("--amp-dtype") and wanted == implied else ["--amp", "--amp-dtype", wanted]


def invocation(case: Case, device: Device, abilities: Abilities) -> Invocation:
    backend = "--export-aot-inductor" if case.backend == "aot_inductor" else f"--backend={case.backend}"
    call = Invocation([f"--{case.scenario}", f"--{case.mode}", *_precision(case, device, abilities)])
    call.flags += ["--inductor" if case.backend == "inductor" else backend, "-d", device.torch_device]
    if freezes(case):
        call.env["TORCHINDUCTOR_FREEZING"] = "1"
        if not (abilities.lacks("--freezing") and abilities.reads("TORCHINDUCTOR_FREEZING")):
            call.flags.append("--freezing")
    if case.wrapper == "cpp" and abilities.has("--cpp-wrapper"):
        call.flags.append("--cpp-wrapper")
    elif case.wrapper == "cpp":
        if abilities.inductor_config is not None and not abilities.reads("TORCHINDUCTOR_CPP_WRAPPER"):
            raise UnhonouredError("this commit has no way to turn on the C++ wrapper")
        call.env["TORCHINDUCTOR_CPP_WRAPPER"] = "1"
    if case.shape == "dynamic" and "--dynamic-shapes" not in case.runner_args:  # alone, it frees every dimension
        call.flags += ["--dynamic-shapes", "--dynamic-batch-only"]
    if case.channels_last:
        call.flags.append("--channels-last")
    if case.thread_count:
        call.flags += ["--threads", str(case.thread_count)]
    if batch := case.batch_size or (case.threads == "single" and 1):
        call.flags += [
            "--batch_size" if abilities.lacks("--batch-size") and abilities.has("--batch_size") else "--batch-size"
        ]
        call.flags.append(str(batch))
    call.flags += [*case.runner_args, f"--only={case.model}"]
    return call
