"""Translates a case into flags for PyTorch's benchmark runner, of any version."""

from dataclasses import dataclass, field
from pathlib import Path

from bisect_tool.model import Case
from bisect_tool.recipe import Device

# The runner takes the median of its timed runs, so it needs a few even when latency is not measured.
FEWEST_TIMED_RUNS = 3


class UnhonouredError(Exception):
    """The commit has no way to apply a setting, and would silently ignore it."""


def _read_source(path: Path) -> str:
    return path.read_text("utf-8", "replace")


@dataclass(frozen=True)
class Abilities:
    """The flags that a commit's runner takes and the variables that its Inductor reads, going by their source.

    A flag that is not found in the source is still passed, since the runner rejects flags that it does not know.
    """

    runner: str = ""
    inductor_config: str | None = None

    @classmethod
    def read(cls, runner: Path, site: Path | None) -> "Abilities":
        source = "\n".join(_read_source(path) for path in sorted(runner.glob("*.py")))
        if not site:
            return cls(source)
        config = site / "torch" / "_inductor" / "config.py"
        if not config.exists():
            return cls(source)
        return cls(source, _read_source(config))

    def has(self, flag: str) -> bool:
        return f'"{flag}"' in self.runner or f"'{flag}'" in self.runner

    def lacks(self, flag: str) -> bool:
        """Returns whether the runner surely lacks `flag`.

        Every runner has --accuracy, so source in which that flag is not found proves nothing.
        """
        return self.has("--accuracy") and not self.has(flag)

    def reads(self, variable: str) -> bool:
        return variable in (self.inductor_config or "")


@dataclass
class Invocation:
    flags: list[str] = field(default_factory=list)
    env: dict[str, str] = field(default_factory=dict)


def freezes(case: Case) -> bool:
    """Returns whether the runner should freeze weights. The default follows the nightly CPU runs."""
    if case.freezing is not None:
        return case.freezing
    return case.device == "cpu" and case.mode == "inference" and case.backend in ("inductor", "aot_inductor")


def _precision_flags(case: Case, device: Device, abilities: Abilities) -> list[str]:
    if case.dtype == "int8":
        raise UnhonouredError("the runner has no PT2E int8; use a model file or timm:, hf: or torchvision:")
    if not case.dtype.startswith("amp_"):
        return [f"--{case.dtype}"]
    wanted = "bfloat16" if case.dtype == "amp_bf16" else "float16"
    autocast_default = "bfloat16" if device.torch_device == "cpu" else "float16"
    # --amp-dtype came in 2023-12.
    if abilities.lacks("--amp-dtype") and wanted == autocast_default:
        return ["--amp"]
    return ["--amp", "--amp-dtype", wanted]


def _backend_flag(case: Case) -> str:
    if case.backend == "inductor":
        return "--inductor"
    if case.backend == "aot_inductor":
        return "--export-aot-inductor"
    return f"--backend={case.backend}"


def _add_freezing(call: Invocation, abilities: Abilities) -> None:
    call.env["TORCHINDUCTOR_FREEZING"] = "1"
    # A runner that has the flag overrides the variable unless the flag is given too.
    variable_suffices = abilities.lacks("--freezing") and abilities.reads("TORCHINDUCTOR_FREEZING")
    if not variable_suffices:
        call.flags.append("--freezing")


def _add_cpp_wrapper(call: Invocation, abilities: Abilities) -> None:
    # The environment variable replaced the flag in 2024-01.
    if abilities.has("--cpp-wrapper"):
        call.flags.append("--cpp-wrapper")
        return
    if abilities.inductor_config is not None and not abilities.reads("TORCHINDUCTOR_CPP_WRAPPER"):
        raise UnhonouredError("this commit has no way to turn on the C++ wrapper")
    call.env["TORCHINDUCTOR_CPP_WRAPPER"] = "1"


def _batch_size_flags(case: Case, abilities: Abilities) -> list[str]:
    size = case.batch_size
    # In regression reports, "single" also means a batch of one.
    if not size and case.threads == "single":
        size = 1
    if not size:
        return []
    if abilities.lacks("--batch-size") and abilities.has("--batch_size"):
        return ["--batch_size", str(size)]
    return ["--batch-size", str(size)]


def invocation(case: Case, device: Device, abilities: Abilities) -> Invocation:
    call = Invocation([f"--{case.scenario}", f"--{case.mode}"])
    call.flags += _precision_flags(case, device, abilities)
    call.flags += [_backend_flag(case), "-d", device.torch_device]
    if freezes(case):
        _add_freezing(call, abilities)
    if case.wrapper == "cpp":
        _add_cpp_wrapper(call, abilities)
    # A user who passes --dynamic-shapes alone wants every dimension to be free, not just the batch.
    if case.shape == "dynamic" and "--dynamic-shapes" not in case.runner_args:
        call.flags += ["--dynamic-shapes", "--dynamic-batch-only"]
    if case.channels_last:
        call.flags.append("--channels-last")
    if case.thread_count:
        call.flags += ["--threads", str(case.thread_count)]
    call.flags += _batch_size_flags(case, abilities)
    # Metrics other than latency are measured before the timed runs begin, so keep those runs few.
    if case.measure not in (None, "latency") and not case.column and abilities.has("-n"):
        call.flags += ["-n", str(FEWEST_TIMED_RUNS)]
    call.flags += [*case.runner_args, f"--only={case.model}"]
    return call
