"""Facts about this machine that can affect a verdict or a build."""

import os
import platform
import re
import shutil
import sys
from pathlib import Path

import psutil

from bisect_tool import process
from bisect_tool.errors import InputError
from bisect_tool.recipe import Device

# The CPU flags, of x86 and Arm, that decide which kernels run: avx2, avx512_bf16, amx_tile, sve2.
_ISA = re.compile(r"avx2|avx512(f|_bf16|_fp16|_vnni)|avx_vnni|amx_\w+|asimd|sve2?|bf16")
_MEMORY_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def cxx() -> str | None:
    """The path of the C++ compiler, if there is one."""
    words = os.environ.get("CXX", "").split()
    if words:
        return shutil.which(words[-1])  # a launcher may come first, as in "ccache g++"
    return shutil.which("g++") or shutil.which("c++")


def require_compiler(purpose: str) -> None:
    if cxx():
        return
    missing = "no C++ compiler was found"
    if chosen := os.environ.get("CXX"):
        missing = f"CXX={chosen} was not found"
    raise InputError(f"{purpose} needs a compiler, and {missing}; install g++ or set CXX")


def cores() -> list[int]:
    """The cores that this process may run on."""
    if hasattr(os, "sched_getaffinity"):
        return sorted(os.sched_getaffinity(0))
    return list(range(os.cpu_count() or 1))


def jobs_that_fit(gigabytes_each: float) -> int:
    """Returns how many compile jobs fit the cores and memory. With too many, the OOM killer fails the build."""
    memory = psutil.virtual_memory().total
    # In a container, psutil reports the host's memory, so check the cgroup limit too.
    for limit in map(Path, _MEMORY_LIMITS):
        if limit.exists() and (text := limit.read_text().strip()).isdecimal():
            memory = min(memory, int(text))
    return max(1, min(len(cores()), int(memory / 2**30 / gigabytes_each)))


def lacks_library(soname: str) -> bool:
    return process.run([sys.executable, "-I", "-c", "import ctypes, sys; ctypes.CDLL(sys.argv[1])", soname]).code != 0


def cards(device: Device) -> list[str]:
    return process.answer(device.cards).splitlines()


def toolkit(device: Device) -> str:
    """Returns the version output of the vendor's compiler, such as nvcc, or "" if there is none."""
    if not device.compiler:
        return ""
    return process.answer(f"{device.build_setup or ':'} && {device.compiler}")


def fingerprint(device: Device, slot: tuple[str, ...] = ()) -> dict[str, str]:
    """Returns the facts that must match for two observations to be comparable. Unknown facts are left out."""
    cpu_info = _cpu_info()
    facts = {
        "cpu": _cpu_model(cpu_info),
        "isa": " ".join(_instruction_sets(cpu_info)),
        "threads": str(_thread_count(device, slot)),
        "device": device.name,
        "gpu": ", ".join(sorted(set(cards(device)))),
        "driver": process.last_line(process.answer(device.driver)),
        "compiler": _compiler_version(),
    }
    return {name: value for name, value in facts.items() if value}


def _cpu_info() -> str:
    path = Path("/proc/cpuinfo")
    if not path.exists():
        return ""
    return path.read_text()


def _cpu_model(cpu_info: str) -> str:
    # x86 has "model name : AMD EPYC 9654", and Arm has "CPU part : 0xd40".
    found = re.search(r"^(?:model name|CPU part)\s*:\s*(.*)", cpu_info, re.MULTILINE)
    if not found:
        return platform.machine()
    return found[1]


def _instruction_sets(cpu_info: str) -> list[str]:
    # x86 has "flags : fpu avx2 ...", and Arm has "Features : fp asimd ...".
    found = re.search(r"^(?:flags|Features)\s*:\s*(.*)", cpu_info, re.MULTILINE)
    if not found:
        return []
    return sorted(flag for flag in found[1].split() if _ISA.fullmatch(flag))


def _thread_count(device: Device, slot: tuple[str, ...]) -> int:
    """Returns the cores that a check can use. `slot` lists its cores, or its GPU on an accelerator."""
    if slot and not device.visible_env:
        return len(slot)
    return len(cores())


def _compiler_version() -> str:
    compiler = cxx()
    if not compiler:
        return ""
    return process.run([compiler, "--version"]).stdout.partition("\n")[0]
