"""What this machine is, as far as it can change a verdict or a binary."""

import os
import platform
import re
import shutil
from pathlib import Path

from bisect_tool import process
from bisect_tool.errors import InputError
from bisect_tool.recipe import Device

_ISA = re.compile(r"avx2|avx512(f|_bf16|_fp16|_vnni)|avx_vnni|amx_\w+|asimd|sve2?|bf16")


def cxx() -> str | None:
    chosen = os.environ.get("CXX", "").split()
    return shutil.which(chosen[-1]) if chosen else shutil.which("g++") or shutil.which("c++")


def require_compiler(purpose: str) -> None:
    if not cxx():
        missing = f"CXX={os.environ['CXX']} was not found" if os.environ.get("CXX") else "no C++ compiler was found"
        raise InputError(f"{purpose} needs a compiler, and {missing}; install g++ or set CXX")


def cores() -> list[int]:
    return sorted(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else list(range(os.cpu_count() or 1))


def cards(device: Device) -> list[str]:
    return process.answer(device.cards).splitlines()


def toolkit(device: Device) -> str:
    """What the vendor's compiler says of itself, or nothing where there is none."""
    if not device.compiler:
        return ""
    return process.answer(f"{device.build_setup or ':'} && {device.compiler}")


def fingerprint(device: Device, slot: tuple[str, ...] = ()) -> dict[str, str]:
    info = Path("/proc/cpuinfo").read_text() if Path("/proc/cpuinfo").exists() else ""
    model = re.search(r"^(?:model name|CPU part)\s*:\s*(.*)", info, re.MULTILINE)
    flags = re.search(r"^(?:flags|Features)\s*:\s*(.*)", info, re.MULTILINE)
    compiler = cxx()
    facts = {
        "cpu": model[1] if model else platform.machine(),
        "isa": " ".join(sorted(filter(_ISA.fullmatch, flags[1].split() if flags else []))),
        "threads": str(len(slot if slot and not device.visible_env else cores())),
        "device": device.name,
        "gpu": ", ".join(sorted(set(cards(device)))),
        "driver": process.last_line(process.answer(device.driver)),
        "compiler": process.run([compiler, "--version"]).stdout.partition("\n")[0] if compiler else "",
    }
    return {name: value for name, value in facts.items() if value}
